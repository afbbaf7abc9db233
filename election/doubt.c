/* Whether this supervisor, by itself, sees the primary down. */
#include "election/core.h"

enum {
    LINK_CLOCK_ERROR_MS = 2000, /* a replica counts whole seconds, on a clock that it may read only once a second */
    LONGEST_POLL_MS = 1000,
};

static bool is_own_replica(const struct node *node)
{
    const struct node *upstream = node_upstream(node);
    return node != node->group->primary && node->info.role == ROLE_REPLICA && !node->stranger &&
           (!upstream || upstream == node->group->primary);
}

bool replicas_are_cut_off(const struct group *group)
{
    bool any = false;
    FOR_EACH (node, group->nodes) {
        if (!is_own_replica(node) || !node_is_current(node) || node->sdown_ms)
            continue;
        if (node->info.link_up)
            return false;
        any = true;
    }
    return any;
}

static bool was_linked_to_the_end(const struct node *node)
{
    int64_t lost_ms = node->info_ms - node->info.link_down_s * 1000;
    /* Under load we may read of the drop late, but it was after our last ping that was answered. */
    const struct link *link = &node->group->primary->link;
    int64_t end_ms = lesser(link->dropped_ms - LINK_CLOCK_ERROR_MS, link->proven_ms - LINK_CLOCK_ERROR_MS / 2);
    return node->info.link_down_s >= 0 && !node->info.syncing && lost_ms >= end_ms;
}

static void explain_wait(struct group *group, const char *why)
{
    if (!group->doubt.wait_reported && !group->doubt.cause)
        announce_because(group, EVENT_WAITING, &group->primary->link,
                         "it refuses connections, but down-after-milliseconds must pass: %s", why);
    group->doubt.wait_reported = true;
}

/* Asks the replicas what they see. True once all that will answer have lost the primary. */
static bool replicas_confirm_crash(struct group *group, bool *linked)
{
    int64_t dropped_ms = group->primary->link.dropped_ms;
    bool confirmed = true;
    bool any = false;
    FOR_EACH (node, group->nodes) {
        if (!is_own_replica(node))
            continue;
        if (!node_refresh(node, group->doubt.crash_stamp)) {
            confirmed &= !node_is_awaited(node, dropped_ms);
        } else if (node->info.link_up) {
            node_poll(node, dropped_ms, LONGEST_POLL_MS);
            confirmed = false;
        } else {
            any = true;
            *linked |= was_linked_to_the_end(node);
        }
    }
    return confirmed && any;
}

static bool has_crashed(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    const struct node *primary = group->primary;
    if (!primary->link.dropped_ms) {
        doubt->crash_stamp = 0;
        doubt->crashed = doubt->wait_reported = false;
        return false;
    }
    /* A new process may answer INFO before PING, and shows no append-only file while it loads one. */
    if (doubt->crashed || primary->link.fault != LINK_REFUSED || primary->link.state == LINK_UP)
        return doubt->crashed;
    if (!doubt->crash_stamp)
        doubt->crash_stamp = supervisor_stamp(group->supervisor);
    bool linked = false;
    if (!replicas_confirm_crash(group, &linked))
        return false;
    enum crash_failover setting = group->settings.crash_failover;
    if (setting == CRASH_FAILOVER_NO)
        explain_wait(group, "crash-failover is no");
    else if (setting == CRASH_FAILOVER_AUTO && primary->info.append_only)
        explain_wait(group, "it has an append-only file, so a quick restart would lose nothing");
    else if (setting == CRASH_FAILOVER_AUTO && !linked)
        explain_wait(group, "no replica was linked to it until the end");
    else
        doubt->crashed = true;
    return doubt->crashed;
}

static bool has_abdicated(struct group *group)
{
    struct node *primary = group->primary;
    /* A leader that has gone quiet may have left it parked. */
    int64_t lease_end_ms = group->ballot.lease_until_ms;
    if (lease_end_ms && group_due(group, lease_end_ms) && primary->info_asked_ms < lease_end_ms)
        node_refresh(primary, primary->info_stamp);
    if (primary->info.role != ROLE_REPLICA || primary->info_stamp < group->switch_stamp)
        return false;
    node_poll(primary, primary->upstream_ms, LONGEST_POLL_MS);
    if (!node_is_parked(primary) && !group_find_node(group, &primary->info.upstream))
        return group_due(group, primary->role_ms + group->settings.down_after_ms +
                                    2 * group->supervisor->options.periods.info_ms);
    if (group->doubt.cause)
        return true;
    /* A leader parks the primary for a moment. It counts only if it is still so when no leader is at work. */
    if (group->failover.phase != PHASE_IDLE || !group_due(group, group->ballot.lease_until_ms))
        return false;
    if (primary->info_ms > group->ballot.lease_until_ms)
        return true;
    node_poll(primary, group->ballot.lease_until_ms, LONGEST_POLL_MS);
    return false;
}

static bool loads_too_long(struct group *group)
{
    const struct node *primary = group->primary;
    int64_t period_ms = group->settings.reboot_down_after_ms;
    return period_ms && primary->restarted_ms && group_due(group, primary->restarted_ms + period_ms);
}

static enum cause find_cause(struct group *group)
{
    const struct doubt *doubt = &group->doubt;
    bool crashed = has_crashed(group);
    if (group->primary->stranger)
        return CAUSE_STRANGER;
    if (doubt->amnesia)
        return CAUSE_AMNESIA;
    if (crashed)
        return CAUSE_CRASH;
    if (group_finds_silent(group, &group->primary->link))
        return CAUSE_SILENCE;
    if (!group->shard && has_abdicated(group))
        return node_is_parked(group->primary) && group->trusted_run_id[0] && !primary_is_trusted(group)
                   ? CAUSE_AMNESIA
                   : CAUSE_ABDICATION;
    if (loads_too_long(group))
        return CAUSE_LOADING;
    /* A process that has replaced a dead one does not end the doubt before we know what it holds. */
    return doubt->restart_stamp && !doubt->probation ? doubt->cause : CAUSE_NONE;
}

bool doubt_is_ripe(struct group *group)
{
    const struct node *primary = group->primary;
    int64_t silent_ms = link_silent_since(group->supervisor, &primary->link);
    int64_t since_ms = silent_ms ? lesser(silent_ms, primary->sdown_ms) : primary->sdown_ms;
    return primary->sdown_ms && group_due(group, since_ms + group->settings.down_after_ms);
}

void doubt_clear(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    obstacle_clear(group);
    opinions_discard(group);
    group->supervisor->doubted_groups -= doubt->cause != CAUSE_NONE;
    doubt->cause = CAUSE_NONE;
    doubt->odown_ms = group->primary->sdown_ms = 0;
    doubt->intent_reported = false;
    group->failover.rounds = 0;
    group->failover.not_before_ms = 0;
    group->failover.stands_last = group->failover.found_none = false;
}

void doubt_advance(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    struct node *primary = group->primary;
    enum cause cause = find_cause(group);
    if (cause && !doubt->cause) {
        primary->sdown_ms = group_now(group);
        group->supervisor->doubted_groups++;
        opinions_discard(group);
        announce_because(group, EVENT_SDOWN, &primary->link, "%s", cause_describe(cause));
    } else if (!cause && doubt->cause) {
        announce(group, EVENT_SDOWN_OVER, &primary->link);
        if (doubt->odown_ms)
            announce(group, EVENT_ODOWN_OVER, &primary->link);
        doubt_clear(group);
    }
    doubt->cause = cause;
    if (primary_is_sound(group))
        doubt->alive_ms = greater(primary->link.valid_reply_ms, primary->info_ms);
}
