/* The way in: every call notices stalls, applies its input, and advances the groups that this touched. */
#include "election/core.h"
#include "election/notes.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STALL_MS = 100, /* a wake-up that is later than this was our fault, and is not held against anyone */
    LONGEST_TILT_MS = 1000,
    TILT_CHECK_MS = 5,
};

struct supervisor *supervisor_new(const struct supervisor_options *options, int64_t current_epoch, uint64_t seed,
                                  int64_t now_ms)
{
    struct supervisor *supervisor = memory_new(sizeof *supervisor);
    supervisor->options = *options;
    supervisor->current_epoch = current_epoch;
    supervisor->random = seed;
    supervisor->now_ms = supervisor->wake_ms = now_ms;
    supervisor->lost_leases_ms = now_ms + LEASE_MS;
    return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
    while (supervisor->groups) {
        struct group *group = supervisor->groups;
        directory_remove(group);
        group_free(group);
    }
    FOR_EACH_SAFE (peer, supervisor->peers)
        free(peer);
    ballot_free_answers(supervisor);
    effects_free(supervisor);
    free(supervisor->schedule.items);
    free(supervisor->touched.items);
    free(supervisor->unsaved.items);
    free(supervisor->saving.items);
    free(supervisor);
}

static void discard_evidence(struct group *group)
{
    enum phase phase = group->failover.phase;
    if (phase != PHASE_IDLE && phase != PHASE_ANNOUNCING)
        failover_abort(group, EVENT_ABORT_NOT_ELECTED, "this supervisor stalled");
    opinions_discard(group);
    group->doubt.crash_stamp = 0;
    group->doubt.crashed = false;
    FOR_EACH (member, group->members)
        member->claims_until_ms = 0;
    FOR_EACH (node, group->nodes) {
        fence_cancel_salvage(node);
        /* What it said before the stall is treated as if it came over an earlier connection. */
        node->connect_stamp = group->supervisor->tilt_stamp;
        link_probe(group->supervisor, &node->link);
    }
    group_touch(group);
}

static void enter_tilt(struct supervisor *supervisor, int64_t gap_ms)
{
    if (!supervisor->tilt_ms) {
        supervisor->tilts++;
        announce_plain(supervisor, nullptr, EVENT_TILT, memory_copy_text("#tilt mode entered"),
                       memory_format("this process did not run for %" PRId64 " ms", gap_ms));
    }
    supervisor->tilt_ms = supervisor->now_ms;
    supervisor->tilt_stamp = supervisor_stamp(supervisor);
    for (struct group *group = supervisor->groups; group; group = group->by_name.next)
        discard_evidence(group);
    FOR_EACH (peer, supervisor->peers)
        link_probe(supervisor, &peer->link);
    supervisor->peers_wake_ms = 0;
}

static bool has_fresh_answers(const struct supervisor *supervisor)
{
    FOR_EACH (peer, supervisor->peers)
        if (peer->link.state == LINK_UP && (peer->link.pings_pending > 0 || peer->link.reply_ms < supervisor->tilt_ms))
            return false;
    for (const struct group *group = supervisor->groups; group; group = group->by_name.next)
        if (!node_is_current(group->primary) && !link_is_lost(&group->primary->link))
            return false;
    return true;
}

static void check_tilt(struct supervisor *supervisor)
{
    int64_t longest_ms = lesser(LONGEST_TILT_MS, supervisor->options.periods.tilt_ms);
    if (!supervisor->tilt_ms || supervisor->now_ms == supervisor->tilt_ms ||
        (supervisor->now_ms - supervisor->tilt_ms < longest_ms && !has_fresh_answers(supervisor)))
        return;
    supervisor->tilt_ms = 0;
    announce_plain(supervisor, nullptr, EVENT_TILT_OVER, memory_copy_text("#tilt mode exited"), nullptr);
    for (struct group *group = supervisor->groups; group; group = group->by_name.next)
        group_touch(group);
}

static void begin_step(struct supervisor *supervisor, int64_t now_ms)
{
    int64_t gap_ms = now_ms - supervisor->now_ms;
    int64_t late_ms = now_ms - greater(supervisor->wake_ms, supervisor->now_ms);
    supervisor->now_ms = greater(now_ms, supervisor->now_ms);
    if (late_ms > STALL_MS)
        supervisor->stalled_ms += late_ms;
    if (late_ms > 0 && gap_ms > supervisor->options.periods.tilt_trigger_ms)
        enter_tilt(supervisor, gap_ms);
}

static void end_step(struct supervisor *supervisor)
{
    schedule_run(supervisor);
    if (supervisor->peers_wake_ms <= supervisor->now_ms)
        peers_maintain(supervisor);
    /* A stall shows only as a late wake-up, so there always is one. */
    int64_t heartbeat_ms =
        supervisor->tilt_ms ? TILT_CHECK_MS : greater(supervisor->options.periods.tilt_trigger_ms / 2, 1);
    int64_t wake_ms = next_beat(supervisor->now_ms, heartbeat_ms, 0);
    wake_ms = lesser(wake_ms, lesser(schedule_next_ms(supervisor), supervisor->peers_wake_ms));
    wake_ms = lesser(wake_ms, ballot_release_answers(supervisor, false));
    supervisor->wake_ms = lesser(wake_ms, save_advance(supervisor));
}

int64_t supervisor_wake_ms(const struct supervisor *supervisor)
{
    return supervisor->wake_ms;
}

void supervisor_step(struct supervisor *supervisor, const struct input *input, int64_t now_ms)
{
    bool tilt_check_is_due = input->type == INPUT_TIME || now_ms >= supervisor->wake_ms;
    begin_step(supervisor, now_ms);
    if (input->type == INPUT_TIME)
        schedule_touch_due(supervisor);
    else if (input->type == INPUT_HELLO)
        gossip_receive(supervisor, input);
    else if (input->type == INPUT_QUESTION)
        ballot_question(supervisor, input->asked.question, input->asked.caller);
    else if (input->type == INPUT_SAVED)
        save_finish(supervisor, input->ok, input->text);
    else if (input->link->node)
        node_input(input->link->node, input);
    else
        peer_input(supervisor, input->link->peer, input);
    if (tilt_check_is_due)
        check_tilt(supervisor);
    end_step(supervisor);
}

struct group *supervisor_add_group(struct supervisor *supervisor, const char *name,
                                   const struct group_settings *settings, const struct group_record *record,
                                   bool remembered, int64_t now_ms, struct error *error)
{
    if (!name[0] || strlen(name) > MAX_GROUP_NAME) {
        error_set(error, "a group's name must have 1 to %d bytes", MAX_GROUP_NAME);
        return nullptr;
    }
    if (supervisor_find_group(supervisor, slice_of(name))) {
        error_set(error, "Duplicate master name.");
        return nullptr;
    }
    if (HASH_CNT(by_name, supervisor->groups) >= MAX_GROUPS) {
        error_set(error, "a supervisor watches at most %d groups", MAX_GROUPS);
        return nullptr;
    }
    begin_step(supervisor, now_ms);
    struct group *group = group_new(supervisor, memory_copy_text(name), settings);
    group->blank = !remembered || record->blank;
    group_restore(group, record);
    directory_add(group);
    schedule_add(group);
    announce_with(group, EVENT_MONITOR, &group->primary->link, "quorum %" PRId64, settings->quorum);
    save_request(supervisor, group);
    end_step(supervisor);
    return group;
}

void supervisor_remove_group(struct group *group, int64_t now_ms)
{
    struct supervisor *supervisor = group->supervisor;
    begin_step(supervisor, now_ms);
    announce(group, EVENT_MONITOR_OVER, &group->primary->link);
    group_discard(group);
    save_request(supervisor, nullptr);
    end_step(supervisor);
}

static void begin_order(struct group *group, int64_t now_ms)
{
    begin_step(group->supervisor, now_ms);
    group_touch(group);
}

void supervisor_reset_group(struct group *group, int64_t now_ms)
{
    begin_order(group, now_ms);
    announce(group, EVENT_RESET, &group->primary->link);
    /* Once a node has been given an order, the way out is to finish. */
    if (group->failover.phase <= PHASE_SURVEY && group_failover_state(group))
        failover_abort(group, EVENT_ABORT_PRIMARY, "the group was reset");
    group->failover.not_before_ms = 0;
    group->failover.found_none = group->limit_reported = false;
    group->reset_ms = group_now(group);
    FOR_EACH (node, group->nodes) {
        node->forgotten = !group->cluster && node != group->primary && node != group->succession.node;
        node->alias_count = 0;
    }
    FOR_EACH (member, group->members)
        member->forgotten = true;
    node_refresh(group->primary, supervisor_stamp(group->supervisor));
    save_request(group->supervisor, group);
    end_step(group->supervisor);
}

void supervisor_note_setting(struct group *group, const char *option, const char *shown, int64_t now_ms)
{
    begin_order(group, now_ms);
    announce_with(group, EVENT_SET, &group->primary->link, "%s %s", option, shown);
    if (group->cluster)
        cluster_share_settings(group);
    if (strcmp(option, "down-after-milliseconds") == 0)
        peers_retime(group->supervisor);
    save_request(group->supervisor, group);
    end_step(group->supervisor);
}

static void reconnect_nodes(struct group *group)
{
    FOR_EACH (node, group->nodes) {
        link_close(group->supervisor, &node->link);
        node->refusal_reported_ms = 0;
        node->order_failed = false;
    }
    group_touch(group);
}

void supervisor_reconnect(struct supervisor *supervisor, struct group *group, int64_t now_ms)
{
    begin_step(supervisor, now_ms);
    if (group)
        reconnect_nodes(group);
    if (group && group->cluster) {
        cluster_share_settings(group);
        FOR_EACH_SHARD (each, group)
            reconnect_nodes(each);
    }
    FOR_EACH (peer, group ? nullptr : supervisor->peers) {
        link_close(supervisor, &peer->link);
        peer->refusal_reported_ms = supervisor->peers_wake_ms = 0;
    }
    end_step(supervisor);
}

void supervisor_hold(struct group *group, int64_t duration_ms, int64_t now_ms)
{
    begin_order(group, now_ms);
    if (duration_ms > 0)
        announce_because(group, EVENT_HOLD, &group->primary->link, "no automatic failover for %" PRId64 " ms",
                         duration_ms);
    if (duration_ms > 0 || group->hold_until_ms)
        group->hold_until_ms = group_now(group) + clamp(duration_ms, 0, MAX_DURATION_MS);
    save_request(group->supervisor, group);
    end_step(group->supervisor);
}

static bool is_quiet(const struct group *group, struct error *error)
{
    return (!group_failover_state(group) && !group->succession.node) || error_set(error, "a failover is in progress");
}

bool supervisor_forget_replica(struct group *group, const struct address *address, int64_t now_ms, struct error *error)
{
    struct node *node = group_find_node(group, address);
    if (group->cluster)
        return error_set(error, "a cluster's nodes are dropped with CLUSTER FORGET on the other nodes");
    if (!node || node == group->primary)
        return error_set(error, "%s is not a replica of this group", address_format(address->host, address->port).text);
    if (!is_quiet(group, error))
        return false;
    begin_order(group, now_ms);
    group_drop_replica(node, "an operator dropped it");
    end_step(group->supervisor);
    return true;
}

bool supervisor_forget_member(struct group *group, const char *id, int64_t now_ms, struct error *error)
{
    struct member *member = member_find(group, id);
    if (!member)
        return error_set(error, "that supervisor is not a member of this group");
    if (!is_quiet(group, error))
        return false;
    begin_order(group, now_ms);
    group_drop_member(group, member, "an operator dropped it");
    end_step(group->supervisor);
    return true;
}

static enum switchover_reply switch_over(struct group *group, const struct address *target, const char *zone,
                                         bool may_force, int64_t now_ms, struct error *why_not)
{
    begin_order(group, now_ms);
    enum switchover_reply reply = switchover_order(group, CAUSE_SWITCHOVER, target, zone, why_not);
    if (reply == SWITCHOVER_STARTED)
        group->switchover.refused = !may_force;
    end_step(group->supervisor);
    return reply;
}

enum switchover_reply supervisor_switch_over(struct group *group, const struct address *target, const char *zone,
                                             int64_t now_ms, struct error *why_not)
{
    return switch_over(group, target, zone, true, now_ms, why_not);
}

enum switchover_reply supervisor_switch_over_unforced(struct group *group, const struct address *target,
                                                      const char *zone, int64_t now_ms, struct error *why_not)
{
    return switch_over(group, target, zone, false, now_ms, why_not);
}

void supervisor_send_note(struct group *group, const char *kind, const char *text, int64_t now_ms)
{
    begin_step(group->supervisor, now_ms);
    note_send(group, kind, text);
    end_step(group->supervisor);
}

uint64_t supervisor_request_save(struct supervisor *supervisor, struct group *group, int64_t now_ms)
{
    begin_step(supervisor, now_ms);
    uint64_t number = save_request(supervisor, group);
    end_step(supervisor);
    return number;
}
