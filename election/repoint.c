/* Pointing nodes at the primary, parallel-syncs at a time. */
#include "election/core.h"

enum {
    LONGEST_POLL_MS = 1000
};

void repoint_begin(struct group *group, const struct node *former)
{
    group->repair.led_ms = group_now(group);
    FOR_EACH (node, group->nodes)
        if (node != former && group_lists(group, node) && !node->stranger && node->info.role == ROLE_REPLICA)
            node->repoint = REPOINT_DUE;
}

static bool is_overdue(struct group *group)
{
    int64_t since_ms = group->repair.led_ms ? group->repair.led_ms : group->repair.needed_ms;
    return since_ms && group_due(group, since_ms + group->settings.failover_timeout_ms);
}

static bool has_room(struct group *group)
{
    int64_t busy = 0;
    FOR_EACH (node, group->nodes)
        busy += node->repoint == REPOINT_SENT || node->repoint == REPOINT_SYNCING ||
                (!node->deposed && node->info.syncing && node_upstream(node) == group->primary && !node->sdown_ms);
    return busy < group->settings.parallel_syncs;
}

void repoint(struct node *node)
{
    struct group *group = node->group;
    /* These serve nobody as they are, and may have paused clients waiting. */
    bool is_demotion = node->info.role == ROLE_PRIMARY || node_is_parked(node);
    bool in_turn = is_demotion || has_room(group);
    if (node->repoint == REPOINT_SENT || (!in_turn && !is_overdue(group)))
        return;
    struct order order = {
        .role = FOLLOW,
        .target = link_announced(group->supervisor, &group->primary->link),
        .unpause = is_demotion || node->paused_until_ms > group_now(group),
        .drop_clients = true,
        .persist = true,
    };
    if (!node_order(node, order))
        return;
    bool ours = node->repoint == REPOINT_DUE;
    announce(group,
             !ours     ? (is_demotion ? EVENT_CONVERT : EVENT_FIX)
             : in_turn ? EVENT_REPOINT_SENT
                       : EVENT_REPOINT_RUSHED,
             &node->link);
    node->repoint = ours || !is_demotion ? REPOINT_SENT : REPOINT_NONE;
    node->repoint_ms = group_now(group);
}

static void step(struct node *node, enum repoint next, enum event_type type)
{
    node->repoint = next;
    if (node->group->repair.led_ms)
        announce(node->group, type, &node->link);
}

static void follow(struct node *node)
{
    struct group *group = node->group;
    bool follows = node_upstream(node) == group->primary;
    int64_t timeout_ms = group->supervisor->options.periods.replica_reconf_timeout_ms;
    if (follows && !node->info.link_up && node->repoint_ms)
        node_poll(node, node->repoint_ms, LONGEST_POLL_MS);
    if (node->repoint == REPOINT_NONE)
        return;
    if (node->stranger || !link_seems_alive(group->supervisor, &node->link) ||
        (follows && node->repoint == REPOINT_DUE))
        node->repoint = REPOINT_NONE;
    if (node->repoint == REPOINT_SENT && follows)
        step(node, REPOINT_SYNCING, EVENT_REPOINT_BEGUN);
    if (node->repoint == REPOINT_SYNCING && follows && node->info.link_up)
        step(node, REPOINT_NONE, EVENT_REPOINT_DONE);
    if (node->repoint != REPOINT_SENT && node->repoint != REPOINT_SYNCING)
        return;
    if (!follows && !node->order_pending && (node->order_failed || node_is_current(node)))
        node->repoint = REPOINT_NONE; /* the order was refused or lost: an ordinary repair tries again */
    else if (!node->info.syncing && !node->info.loading && group_due(group, node->repoint_ms + timeout_ms))
        step(node, REPOINT_NONE, EVENT_REPOINT_TIMEOUT);
}

void repoint_advance(struct group *group)
{
    bool unfinished = false;
    bool unsent = false;
    FOR_EACH (node, group->nodes) {
        if (node != group->primary)
            follow(node);
        unfinished |= node->repoint != REPOINT_NONE;
        unsent |= node->repoint == REPOINT_DUE;
    }
    if (!group->repair.led_ms)
        return;
    int64_t timeout_ms = group->repair.led_ms + group->settings.failover_timeout_ms;
    if (unfinished && !group_due(group, timeout_ms + (unsent ? LEASE_MS : 0)))
        return;
    if (unfinished)
        announce(group, EVENT_END_TIMEOUT, &group->primary->link);
    announce(group, EVENT_END, &group->primary->link);
    group->repair.led_ms = 0;
}
