/* Orders to move a healthy primary: the operator's, and automatic failback. */
#include "election/core.h"
#include "election/notes.h"
#include "election/prospect.h"
#include "election/zone.h"

enum {
    LONGEST_SWITCHOVER_MS = 20000,
    FAILBACK_TURN_MS = 2000,
    MAX_FAILBACK_DOUBLINGS = 6,
};

int64_t switchover_deadline_ms(const struct group *group, enum phase phase)
{
    int64_t limit_ms =
        phase <= PHASE_STANDING ? group->supervisor->options.periods.election_timeout_ms : LONGEST_SWITCHOVER_MS;
    return group->switchover.ordered_ms + lesser(limit_ms, greater(group->settings.failover_timeout_ms, 2 * LEASE_MS));
}

enum switchover_reply switchover_order(struct group *group, enum cause cause, const struct address *target,
                                       const char *zone, struct error *why_not)
{
    struct node *wanted = target ? group_find_node(group, target) : nullptr;
    if (group->switchover.cause || group->failover.phase != PHASE_IDLE || group->succession.node ||
        ballot_backs_another(group)) {
        error_set(why_not, "a failover is already in progress");
        return SWITCHOVER_IN_PROGRESS;
    }
    struct prospect prospect;
    if (!prospect_of_switchover(&prospect, group, (struct wish){.target = target, .zone = zone}, why_not))
        return SWITCHOVER_NO_REPLICA;
    group->switchover = (struct switchover){.cause = cause, .ordered_ms = group_now(group), .target = wanted};
    TEXT_SET(group->switchover.zone, zone ? zone : "");
    group->failover.rounds = 0;
    group->failover.stands_last = false;
    group_touch(group);
    return SWITCHOVER_STARTED;
}

static int64_t failback_wait_ms(const struct group *group)
{
    return greater(group->settings.failback_after_ms, LEASE_MS) << lesser(group->failbacks, MAX_FAILBACK_DOUBLINGS);
}

/* Each failback that follows closely on the last doubles the wait, so a node that keeps failing is soon left alone. */
void failback_count(struct group *group)
{
    bool is_close = group_now(group) - group->failback_ms < 4 * failback_wait_ms(group);
    group->failbacks = is_close ? (int)lesser(group->failbacks + 1, MAX_FAILBACK_DOUBLINGS) : 1;
    group->failback_ms = group_now(group);
}

static int64_t healthy_in_zone_since(const struct group *group, const char *zone)
{
    int64_t since_ms = FOREVER_MS;
    FOR_EACH (node, group->nodes)
        if (node->healthy_ms && node->info.priority != 0 && node_is_in_zone(node, zone))
            since_ms = lesser(since_ms, node->healthy_ms);
    return since_ms;
}

void failback_advance(struct group *group)
{
    const char *zone = group->settings.preferred_zone;
    /* Standing for it again and again would keep the failover waiting. */
    if (group->switchover.cause == CAUSE_FAILBACK && group->doubt.cause && group->failover.phase <= PHASE_SURVEY)
        failover_abort(group, EVENT_ABORT_PRIMARY, "the primary failed before the failback");
    if (group->settings.failback != FAILBACK_AUTO || !zone || !primary_is_sound(group) || group_is_held(group) ||
        (group->shard && shard_obstacle(group) == OBSTACLE_CLUSTER_OBSERVED) || group->no_majority ||
        group->switchover.cause || node_is_in_zone(group->primary, zone))
        return;
    int64_t healthy_ms = healthy_in_zone_since(group, zone);
    if (healthy_ms == FOREVER_MS)
        return;
    int64_t due_ms = greater(greater(healthy_ms, group->last.announced_ms) + group->settings.failback_after_ms,
                             group->failback_ms + failback_wait_ms(group));
    struct error why_not;
    if (group_due(group, due_ms + (int64_t)group_turn(group) * FAILBACK_TURN_MS) &&
        switchover_order(group, CAUSE_FAILBACK, nullptr, zone, &why_not) == SWITCHOVER_STARTED)
        failback_count(group);
}
