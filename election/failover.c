/* The leader's phases, from the election to the promotion. */
#include "election/core.h"
#include "election/notes.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    STEP_MS = 1000,
    PROMOTION_MS = 750, /* the leases outlast it by a second, and the group must have a primary within two */
    ABORT_PAUSE_MS = 20,
};

const char *group_failover_state(const struct group *group)
{
    switch (group->failover.phase) {
    case PHASE_IDLE:
        return group->switchover.cause ? "wait_start" : nullptr;
    case PHASE_STANDING:
        return "wait_start";
    case PHASE_SURVEY:
        return "select_slave";
    case PHASE_PROMOTING:
        return "wait_promotion";
    case PHASE_ANNOUNCING:
        return "update_config";
    default:
        return "send_slaveof_noone";
    }
}

void failover_enter(struct group *group, enum phase phase)
{
    struct failover *failover = &group->failover;
    failover->phase = phase;
    failover->phase_ms = group_now(group);
    failover->stamp = supervisor_stamp(group->supervisor);
    failover->order_sent = failover->order_settled = false;
    failover->goal_offset = -1;
    group_touch(group);
}

void failover_abort(struct group *group, enum event_type type, const char *reason, ...)
{
    struct failover *failover = &group->failover;
    char text[2 * REASON_SIZE];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    announce_because(group, type, &group->primary->link, "%s", text);
    group->switchover = (struct switchover){};
    failover->stands_last = true;
    failover->not_before_ms = group_now(group) + (ABORT_PAUSE_MS << lesser(failover->rounds++, 5));
    campaign_end(group);
    group_touch(group);
}

static bool crashes_here(struct group *group, enum simulated_failure point)
{
    bool crashes = group->supervisor->options.simulated_failures & point;
    if (crashes)
        effect_add(group->supervisor, EFFECT_EXIT, nullptr);
    return crashes;
}

void failover_begin(struct group *group)
{
    struct failover *failover = &group->failover;
    const struct outcome *outcome = &failover->outcome;
    failover->outcome.elected_ms = group_now(group);
    failover->parked = false;
    announce_because(group, EVENT_ELECTED, &group->primary->link, "%s %d in favour and %d needed",
                     failover->forced ? "forced, with" : "with", outcome->votes, outcome->votes_needed);
    crashes_here(group, CRASH_AFTER_ELECTION);
    announce(group, EVENT_STATE_SELECT, &group->primary->link);
    failover_enter(group, PHASE_SURVEY);
}

static bool has_role(const struct node *node, enum role_change role)
{
    return role == KEEP_ROLE || (role == PARK ? node_is_parked(node) : node->info.role == ROLE_PRIMARY);
}

enum progress failover_order(struct group *group, struct node *node, struct order order)
{
    struct failover *failover = &group->failover;
    if (failover->order_settled)
        return node->order_failed ? PROGRESS_REFUSED : PROGRESS_DONE;
    if (node->order_pending || !node_refresh(node, failover->order_sent ? failover->stamp : 0)) {
        failover->order_settled = failover->order_sent && node->order_failed;
        return failover->order_settled ? PROGRESS_REFUSED : PROGRESS_WAITING;
    }
    if (failover->order_sent && (node->order_failed || has_role(node, order.role))) {
        failover->order_settled = true;
        return node->order_failed ? PROGRESS_REFUSED : PROGRESS_DONE;
    }
    /* With no leases, only the loss of its link keeps another member from wiping the node on what it last read. */
    order.drop_clients |= failover->forced && (order.role == PROMOTE || order.unpause);
    failover->stamp = supervisor_stamp(group->supervisor);
    failover->order_sent |= node_order(node, order);
    return PROGRESS_WAITING;
}

bool failover_step_is_late(struct group *group, const struct node *node)
{
    int64_t step_ms = group->failover.phase == PHASE_PROMOTING ? PROMOTION_MS : STEP_MS;
    return group_due(group,
                     group->failover.phase_ms + step_ms + 4 * link_round_trip_ms(&node->link) + group_crowd_ms(group));
}

bool failover_abort_if_wiped(struct group *group, const struct node *node)
{
    if (node_has_had_id(node, group->failover.chosen_history))
        return false;
    failover_abort(group, EVENT_ABORT_REPLICA, "%s has synced from another history since it was chosen",
                   node_name(node).text);
    return true;
}

void failover_promote(struct group *group, struct node *target)
{
    group->failover.target = target;
    TEXT_SET(group->failover.chosen_history, target->info.history);
    fence_reset(target); /* a salvage does not cover the writes that it will take now */
    announce(group, EVENT_STATE_PROMOTE, &target->link);
    announce(group, EVENT_STATE_WAIT, &target->link);
    failover_enter(group, PHASE_PROMOTING);
}

static void promoted(struct group *group)
{
    struct failover *failover = &group->failover;
    failover->outcome.promoted_ms = group_now(group);
    failover->outcome.handed_over = failover->source && !failover->from_donor && !failover->forced;
    TEXT_SET(failover->outcome.run_id, failover->target->info.run_id);
    TEXT_SET(failover->outcome.history, failover->target->info.history);
    announce(group, EVENT_PROMOTED, &failover->target->link);
    if (crashes_here(group, CRASH_AFTER_PROMOTION))
        return;
    announce(group, EVENT_STATE_REPOINT, &group->primary->link);
    note_fork(group, &failover->target->info);
    failover_enter(group, PHASE_ANNOUNCING);
    succession_begin(group, failover->target, &failover->outcome, nullptr);
}

static void promote(struct group *group)
{
    struct failover *failover = &group->failover;
    struct node *target = failover->target;
    /* An earlier leader may have left it paused. A primary that only stays one keeps its clients. */
    struct order order = {.role = PROMOTE, .unpause = true, .drop_clients = target != group->primary, .persist = true};
    enum progress progress = failover_order(group, target, order);
    if (progress == PROGRESS_DONE && failover_abort_if_wiped(group, target))
        return;
    if (progress == PROGRESS_DONE)
        promoted(group);
    else if (progress == PROGRESS_REFUSED && failover->source && !failover->from_donor)
        handover_undo(group, "the chosen replica refused the promotion");
    else if (progress == PROGRESS_REFUSED || failover_step_is_late(group, target))
        failover_abort(group, EVENT_ABORT_REPLICA, "%s %s", node_name(target).text,
                       progress == PROGRESS_REFUSED ? "refused the promotion"
                                                    : "did not confirm its promotion in time");
}

static bool has_restarted(const struct group *group, const struct node *node)
{
    return node && node->restart_stamp > group->failover.choice_stamp;
}

/* Leases are for giving orders. When a renewal is merely late, giving up on a promotion that is already under way would
 * only leave it to be found a second later. */
static bool only_awaits_result(const struct group *group)
{
    const struct failover *failover = &group->failover;
    return failover->phase == PHASE_PROMOTING && failover->order_sent && !failover->source && !failover->declined_ms &&
           !group->shard && (failover->target->order_pending || failover->target->info.role == ROLE_PRIMARY);
}

void failover_advance(struct group *group)
{
    struct failover *failover = &group->failover;
    if (failover->phase < PHASE_SURVEY || failover->phase == PHASE_ANNOUNCING)
        return;
    if (!campaign_renew(group) && !only_awaits_result(group))
        failover_abort(group, EVENT_ABORT_NOT_ELECTED, "this supervisor no longer holds a majority's leases");
    else if (failover->phase == PHASE_SURVEY)
        choice_advance(group);
    else if (group->shard)
        shard_promote(group);
    else if (failover->phase < PHASE_ROLLBACK && !failover->from_donor && has_restarted(group, failover->target))
        handover_undo(group, "the chosen replica restarted");
    else if ((failover->phase != PHASE_ROLLBACK && has_restarted(group, failover->target)) ||
             (failover->phase != PHASE_PROMOTING && has_restarted(group, failover->source)))
        failover_abort(group, EVENT_ABORT_REPLICA, "a node restarted during the failover");
    else if (failover->phase == PHASE_PROMOTING)
        promote(group);
    else
        handover_advance(group);
}
