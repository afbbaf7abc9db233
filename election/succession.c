/* Taking a new primary: it is saved first, and then every view changes in one step. */
#include "election/core.h"
#include "election/notes.h"

#include <inttypes.h>

enum {
    LONGEST_SAVE_MS = 250 /* clients must not wait on a bad disk: the peers can tell us again after a restart */
};

int64_t group_newest_epoch(const struct group *group)
{
    return group->succession.node ? group->succession.outcome.epoch : group->config_epoch;
}

void succession_begin(struct group *group, struct node *node, const struct outcome *outcome, const char *source)
{
    struct succession *succession = &group->succession;
    if (source)
        campaign_end(group);
    if (!succession->node)
        succession->since_ms = group_now(group);
    succession->node = node;
    succession->outcome = *outcome;
    /* If the leader has not said which process it promoted, it was the one that we last saw. A stranger, or one that we
     * saw start and never saw linked, may have come since, and is judged like any restart. */
    bool is_doubtful = node->stranger || (node->restart_stamp && !node->proven);
    succession->run_id_guessed = !outcome->run_id[0];
    if (succession->run_id_guessed)
        TEXT_SET(succession->outcome.run_id, is_doubtful ? UNKNOWN_RUN_ID : node->info.run_id);
    TEXT_SET(succession->source, source ? source : "");
    succession->save = save_request(group->supervisor, group);
    if (node != group->primary)
        fence_in_advance(group->primary);
    group_touch(group);
}

void succession_identify(struct group *group, const struct outcome *told)
{
    struct succession *succession = &group->succession;
    if (told->epoch != group_newest_epoch(group) || !told->run_id[0] || succession->outcome.led)
        return;
    if (succession->node) {
        succession->outcome = *told; /* its hello came first, through a node */
        succession->run_id_guessed = false;
    } else if (group->doubt.run_id_guessed) {
        group->doubt.run_id_guessed = false;
        TEXT_SET(group->trusted_run_id, told->run_id);
        TEXT_SET(group->lineage.current, told->history);
    }
    save_request(group->supervisor, group);
    group_touch(group);
}

static void announce_switch(struct group *group)
{
    const struct outcome *outcome = &group->last;
    char *payload = memory_format("%s %s %d %s %d", group->name, outcome->from.host, outcome->from.port,
                                  outcome->to.host, outcome->to.port);
    char *reason = memory_format("epoch %" PRId64 ": %s", outcome->epoch, cause_describe(outcome->cause));
    struct event *event = announce_plain(group->supervisor, group, EVENT_SWITCH, payload, reason);
    event->link = &group->primary->link;
    event->outcome = effect_keep_copy(group->supervisor, outcome, sizeof *outcome);
    FOR_EACH (node, group->nodes)
        if (group_lists(group, node))
            announce(group, EVENT_REPLICA, &node->link);
}

static void complete_outcome(struct group *group, struct outcome *outcome, const struct node *heir)
{
    outcome->from = link_announced(group->supervisor, &group->primary->link);
    outcome->to = link_announced(group->supervisor, &heir->link);
    outcome->announced_ms = group_now(group);
    if (!outcome->cause)
        outcome->cause = group->doubt.cause;
    if (!outcome->began_ms)
        outcome->began_ms = group->primary->sdown_ms;
    if (!outcome->agreed_ms)
        outcome->agreed_ms = group->doubt.odown_ms;
}

static void change_primary(struct group *group, struct node *heir)
{
    struct node *former = group->primary;
    FOR_EACH (node, group->nodes) {
        if (node == heir || node_upstream(node) == former)
            node->forgotten = false;
        node->attached = false;
        node->healthy_ms = 0;
    }
    former->deposed = true;
    /* The attempt may be a patient one, which would put off the fence. */
    if (former->link.state == LINK_CONNECTING)
        link_close(group->supervisor, &former->link);
    TEXT_SET(former->deposed_history, group->lineage.current);
    heir->deposed = heir->stranger = false;
    heir->sdown_ms = heir->hello_ms = 0;
    group->primary = heir;
    directory_update(group);
}

/* The voters' leases become the leader's claim to repair the group, so that it need not ask again. */
static void hand_over_repairs(struct group *group, const struct outcome *outcome)
{
    const struct member *leader = member_find(group, outcome->leader[0] ? outcome->leader : group->succession.source);
    struct repair *repair = &group->repair;
    *repair = (struct repair){};
    if (leader && !leader->peer->picket) {
        repair->stock_until_ms = group_now(group) + STOCK_LEASE_MS;
    } else if (outcome->leader[0]) {
        TEXT_SET(repair->holder, outcome->leader);
        repair->holder_confirmed = true;
        repair->holder_until_ms = group_now(group) + LEASE_MS;
        repair->taken_ms = repair->asked_ms = group_now(group);
    }
    FOR_EACH (member, group->members) {
        member->claims_until_ms = outcome->led ? member->backs_until_ms : 0;
        member->hello_ms = 0;
        member->rival = nullptr;
    }
    FOR_EACH (node, group->nodes) {
        fence_reset(node);
        node->repoint = REPOINT_NONE;
        node_refresh(node, group->switch_stamp);
    }
}

static void apply(struct group *group)
{
    struct node *former = group->primary;
    struct node *heir = group->succession.node;
    struct outcome outcome = group->succession.outcome;
    const struct member *source = member_find(group, group->succession.source);
    complete_outcome(group, &outcome, heir);
    if (outcome.led)
        note_switch(group, &outcome);
    if (source && heir != former)
        announce(group, EVENT_CONFIG_UPDATE, &source->peer->link);
    if (heir == former && group->doubt.cause)
        announce(group, EVENT_SDOWN_OVER, &former->link);
    if (outcome.cause == CAUSE_FAILBACK && !outcome.led)
        failback_count(group);
    doubt_clear(group);
    group->doubt = (struct doubt){.alive_ms = group_now(group), .evidence_ms = group_now(group)};
    group->doubt.run_id_guessed = group->succession.run_id_guessed;
    group->config_epoch = outcome.epoch;
    group->switch_stamp = supervisor_stamp(group->supervisor);
    if (group->ballot.epoch <= outcome.epoch)
        group->ballot.lease_until_ms = 0;
    TEXT_SET(group->trusted_run_id, outcome.run_id);
    hand_over_repairs(group, &outcome);
    group->failover = (struct failover){.rival_epoch = group->failover.rival_epoch};
    group->succession = (struct succession){};
    if (heir != former || outcome.led)
        group->switchover = (struct switchover){};
    if (heir != former) {
        change_primary(group, heir);
        group->last = outcome;
        gossip_advance(group);
        announce_switch(group);
    }
    if (outcome.history[0])
        TEXT_SET(group->lineage.current, outcome.history);
    if (outcome.led)
        repoint_begin(group, former);
    group->repair.forced = outcome.led && outcome.cause == CAUSE_FORCED;
    group->repair.switched_ms = group_now(group);
}

void succession_follow(struct group *group, struct node *heir, struct outcome outcome)
{
    complete_outcome(group, &outcome, heir);
    if (outcome.led)
        note_switch(group, &outcome);
    if (outcome.cause == CAUSE_FAILBACK && !outcome.led)
        failback_count(group);
    campaign_end(group);
    doubt_clear(group);
    group->doubt = (struct doubt){.alive_ms = group_now(group), .evidence_ms = group_now(group)};
    group->switch_stamp = supervisor_stamp(group->supervisor);
    group->ballot.lease_until_ms = 0;
    group->failover = (struct failover){};
    group->switchover = (struct switchover){};
    group->told = (struct outcome){};
    change_primary(group, heir);
    group->last = outcome;
    announce_switch(group);
    if (outcome.led)
        announce(group, EVENT_END, &heir->link); /* the cluster repoints the other nodes */
    shard_look_again(group);
}

void succession_advance(struct group *group)
{
    const struct succession *succession = &group->succession;
    if (succession->node && (group->supervisor->saves_done >= succession->save || group->supervisor->cannot_save ||
                             group_due(group, succession->since_ms + LONGEST_SAVE_MS)))
        apply(group);
}
