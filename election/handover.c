/* Moving the primary role from a source to a target with no write lost: in a switchover, or from a donor.
 *
 *   chase   the target closes in while the source goes on taking writes
 *   level   the source is paused, if that is allowed, and the target draws level
 *   park    the source becomes a replica of nothing, which fixes its last offset
 *
 * Only a target that has reached that offset is promoted. Until then the source can be unparked. */
#include "election/core.h"
#include "election/notes.h"
#include "election/survey.h"

enum {
    PAUSE_MS = 2500, /* outlasts the two steps that need it */
    CLOSE_MS = 500,  /* a target that lags more would keep the writers waiting too long */
    DONOR_MS = 1000,
    RESORT_DONOR_MS = 30000, /* a last resort needs a full sync, and has little to offer without it */
    MAX_ATTEMPTS = 16,
    POLL_MS = 20,
    SOURCE_POLL_MS = 250,
};

static bool is_switchover(const struct group *group)
{
    return !group->failover.from_donor;
}

static void set_goal(struct group *group)
{
    struct failover *failover = &group->failover;
    failover->goal_offset = failover->source->info.offset;
    failover->goal_ms = group_now(group);
    failover->stamp = supervisor_stamp(group->supervisor);
}

static void begin_chase(struct group *group)
{
    failover_enter(group, PHASE_CHASE);
    set_goal(group);
}

void handover_begin(struct group *group, struct node *source, struct node *target)
{
    struct failover *failover = &group->failover;
    failover->source = source;
    if (group->shard) {
        failover_promote(group, target); /* the cluster hands the writes over itself */
        return;
    }
    failover->target = target;
    failover->attempts = 0;
    failover->setback = nullptr;
    failover->from_donor = source != group->primary || source->info.role != ROLE_PRIMARY;
    if (!failover->from_donor) {
        failover->deadline_ms = switchover_deadline_ms(group, PHASE_CHASE);
        begin_chase(group);
        return;
    }
    TEXT_SET(failover->chosen_history, source->info.history);
    bool is_resort = failover->last_resort && source->info.keys > 0;
    failover->deadline_ms = group_now(group) + (is_resort ? RESORT_DONOR_MS : DONOR_MS);
    failover_enter(group, PHASE_DONOR);
}

/* The donor's writes could not be handed over in time: take the eligible node that has the most of them. */
static void settle_for_furthest(struct group *group, const char *why)
{
    struct survey survey;
    survey_take(&survey, group, (struct survey_terms){.stamp = group->failover.choice_stamp, .overlook_sync = true});
    struct node *target = survey.furthest_eligible ? survey.furthest_eligible : survey.last_resort;
    if (!target) {
        failover_abort(group, EVENT_ABORT_REPLICA, "%s", why);
        return;
    }
    announce_because(group, EVENT_SELECTED, &target->link, "%s, and this is the furthest eligible node", why);
    group->failover.choice_stamp = supervisor_stamp(group->supervisor);
    failover_promote(group, target);
}

void handover_undo(struct group *group, const char *why)
{
    struct failover *failover = &group->failover;
    if (!is_switchover(group)) {
        settle_for_furthest(group, why);
    } else if (failover->phase == PHASE_CHASE) {
        failover_abort(group, EVENT_ABORT_PRIMARY, "%s", why);
    } else {
        failover->setback = why;
        failover_enter(group, PHASE_ROLLBACK);
    }
}

static bool shares_id(const struct node *node, const struct node *source)
{
    return strcmp(node->info.history, source->info.history) == 0;
}

static void read_again(struct group *group, struct node *node)
{
    if (node_refresh(node, group->failover.stamp))
        node_poll(node, group->failover.goal_ms, POLL_MS);
}

static bool target_is_level(struct group *group)
{
    const struct failover *failover = &group->failover;
    struct node *target = failover->target;
    if (node_is_current(target) && shares_id(target, failover->source) && !target->info.syncing &&
        !target->info.loading && target->info.offset >= failover->goal_offset)
        return true;
    read_again(group, target);
    return false;
}

static void promote_donor(struct group *group)
{
    struct node *donor = group->failover.source;
    enum progress progress = failover_order(group, donor, (struct order){.role = PROMOTE, .pause_ms = PAUSE_MS});
    if (progress == PROGRESS_DONE && failover_abort_if_wiped(group, donor))
        return;
    if (progress == PROGRESS_DONE) {
        note_fork(group, &donor->info);
        begin_chase(group);
    } else if (progress == PROGRESS_REFUSED || failover_step_is_late(group, donor)) {
        failover_abort(group, EVENT_ABORT_REPLICA, "the donor %s could not be promoted", node_name(donor).text);
    }
}

/* A last resort will be wiped, so what only it holds is saved first. */
static void point_at_donor(struct group *group, struct node *node)
{
    const struct failover *failover = &group->failover;
    bool salvages = node == failover->target && failover->last_resort && fence_is_needed(node);
    if (salvages && !fence_advance(node))
        return;
    struct address donor = link_announced(group->supervisor, &failover->source->link);
    node_order(node, (struct order){.role = FOLLOW, .target = donor, .unpause = salvages || node_is_parked(node)});
}

/* A server remembers one id back. A replica that misses the source's id would need a full sync after the next. */
static bool others_have_joined(struct group *group)
{
    const struct failover *failover = &group->failover;
    bool joined = true;
    FOR_EACH (node, group->nodes) {
        bool follows = node_upstream(node) == failover->source;
        if (failover->from_donor && node->gathered && !follows && node_is_current(node))
            point_at_donor(group, node);
        bool expected = failover->from_donor ? node->gathered : follows && failover->attempts > 0;
        if (!expected || (follows && node->info.link_up && shares_id(node, failover->source)) || node->info.syncing ||
            !node_is_awaited(node, failover->phase_ms + (failover->from_donor ? 0 : LEASE_MS)))
            continue;
        read_again(group, node);
        joined = false;
    }
    return joined;
}

static bool resort_is_worth_its_wait(const struct group *group)
{
    const struct failover *failover = &group->failover;
    struct survey survey;
    survey_take(&survey, group, (struct survey_terms){.stamp = failover->choice_stamp});
    return (!survey.best || survey.best == failover->target || survey.best == failover->source) &&
           link_seems_alive(group->supervisor, &failover->source->link) &&
           link_seems_alive(group->supervisor, &failover->target->link);
}

/* They could replace the primary, but for our leases. */
static bool others_see_it_down(const struct group *group)
{
    int count = 0;
    FOR_EACH (member, group->members)
        count += member->backs_as_down;
    return count >= group_strength(group).needed;
}

/* A member that has only now seen an earlier restart may park it, and our leases would hold up the failover. */
static bool source_has_abdicated(struct group *group)
{
    struct node *source = group->failover.source;
    if (group_due(group, source->info_asked_ms + SOURCE_POLL_MS))
        node_refresh(source, source->info_stamp);
    return source->info.role == ROLE_REPLICA;
}

static void chase(struct group *group)
{
    struct failover *failover = &group->failover;
    if (group_due(group, failover->deadline_ms)) {
        handover_undo(group, "the chosen replica did not catch up in time");
        return;
    }
    if (is_switchover(group) && others_see_it_down(group)) {
        handover_undo(group, "a majority of the supervisors sees the primary down");
        return;
    }
    if (is_switchover(group) && source_has_abdicated(group)) {
        handover_undo(group, "the primary has become a replica");
        return;
    }
    if (failover->from_donor && failover->last_resort && !resort_is_worth_its_wait(group)) {
        failover_abort(group, EVENT_ABORT_REPLICA, "a node failed or returned during the full sync of a last resort");
        return;
    }
    if (failover->goal_offset < 0) {
        if (!node_refresh(failover->source, failover->stamp))
            return;
        set_goal(group);
    }
    bool joined = others_have_joined(group);
    if (!target_is_level(group) || !joined)
        return;
    if (!failover->target->info.link_up)
        read_again(group, failover->target);
    else if (is_switchover(group) && group_now(group) - failover->goal_ms > CLOSE_MS)
        failover_enter(group, PHASE_CHASE);
    else
        failover_enter(group, node_may(failover->source, RIGHT_PAUSE) ? PHASE_LEVEL : PHASE_PARKED);
}

/* Gives the source its order, and takes the offset in the reply as the goal. False while there is none. */
static bool fix_goal(struct group *group, struct order order)
{
    struct failover *failover = &group->failover;
    if (failover->goal_offset >= 0)
        return true;
    enum progress progress = failover_order(group, failover->source, order);
    if (progress == PROGRESS_DONE) {
        set_goal(group);
    } else if (progress == PROGRESS_REFUSED) {
        failover->parked = false;
        handover_undo(group, "the node that has the writes refused to hand them over");
    } else if (failover_step_is_late(group, failover->source)) {
        handover_undo(group, "the node that has the writes did not answer in time");
    }
    return progress == PROGRESS_DONE;
}

static void level(struct group *group)
{
    if (!fix_goal(group, (struct order){.pause_ms = PAUSE_MS}))
        return;
    if (target_is_level(group))
        failover_enter(group, PHASE_PARKED);
    else if (failover_step_is_late(group, group->failover.target))
        handover_undo(group, "the chosen replica did not draw level while writes were paused");
}

static void park(struct group *group)
{
    struct failover *failover = &group->failover;
    const struct node *target = failover->target;
    failover->parked = true;
    if (!fix_goal(group, (struct order){.role = PARK}))
        return;
    /* Before Redis 4, a primary forgets its offset when it becomes a replica. */
    if (!failover->source->info.history[0] || target_is_level(group)) {
        failover_promote(group, failover->target);
        return;
    }
    /* Before Redis 7, parking drops the replicas, with whatever had not been sent to them. */
    bool dropped = node_is_current(target) && target->info_stamp > failover->stamp && !target->info.link_up;
    if (dropped && ++failover->attempts < MAX_ATTEMPTS && group_now(group) < failover->deadline_ms)
        failover_enter(group, PHASE_ROLLBACK);
    else if (dropped || failover_step_is_late(group, target))
        handover_undo(group, "the chosen replica did not get the last writes");
}

static void roll_back(struct group *group)
{
    struct failover *failover = &group->failover;
    struct order order = {.role = failover->parked ? PROMOTE : KEEP_ROLE, .unpause = is_switchover(group)};
    enum progress progress = failover_order(group, failover->source, order);
    if (progress == PROGRESS_DONE) {
        failover->parked = false;
        note_fork(group, &failover->source->info);
    }
    if (progress == PROGRESS_DONE && !failover->setback)
        begin_chase(group);
    else if (progress != PROGRESS_WAITING || failover_step_is_late(group, failover->source))
        failover_abort(group, EVENT_ABORT_PRIMARY, "%s",
                       failover->setback ? failover->setback : "the node that has the writes could not be unparked");
}

void handover_advance(struct group *group)
{
    /* It would not hear a rollback, and our leases keep the failover waiting. */
    if (is_switchover(group) && group->doubt.cause && group->failover.phase != PHASE_ROLLBACK) {
        failover_abort(group, EVENT_ABORT_PRIMARY, "the primary failed during the switchover");
        return;
    }
    switch (group->failover.phase) {
    case PHASE_DONOR:
        promote_donor(group);
        break;
    case PHASE_CHASE:
        chase(group);
        break;
    case PHASE_LEVEL:
        level(group);
        break;
    case PHASE_PARKED:
        park(group);
        break;
    default:
        roll_back(group);
        break;
    }
}
