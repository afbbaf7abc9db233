/* Why a primary that is down is not being replaced by this supervisor. */
#include "election/core.h"
#include "election/survey.h"

enum {
    REPORT_AFTER_MS = 1500, /* most obstacles are gone in milliseconds */
    OTHER_LEADER_REPORT_MS = 5000,
};

bool group_is_held(const struct group *group)
{
    return group->hold_until_ms > group_now(group);
}

bool hold_applies(const struct group *group)
{
    return group_is_held(group) && !group->doubt.amnesia && !node_is_parked(group->primary);
}

static enum obstacle obstacle_of(enum refusal refusal)
{
    switch (refusal) {
    case REFUSAL_NONE:
        return OBSTACLE_NONE;
    case REFUSAL_OBSERVER:
        return OBSTACLE_OBSERVING;
    case REFUSAL_STARTING:
        return OBSTACLE_STARTING;
    case REFUSAL_HELD:
        return OBSTACLE_HELD;
    case REFUSAL_CANNOT_SAVE:
        return OBSTACLE_CANNOT_SAVE;
    default:
        return OBSTACLE_OTHER_LEADER;
    }
}

static int count_willing(const struct group *group)
{
    int willing = 1;
    FOR_EACH (member, group->members)
        willing += member->peer->link.state == LINK_UP && member->opinion_ms && member->refusal == REFUSAL_NONE;
    return willing;
}

/* Standing with no prospect would only use up epochs, and tie up the voters that we do reach. */
static enum obstacle obstacle_among_members(const struct group *group)
{
    if (count_willing(group) >= group_strength(group).needed)
        return OBSTACLE_NONE;
    FOR_EACH (member, group->members)
        if (member->opinion_ms && (member->refusal == REFUSAL_HELD || member->refusal == REFUSAL_LEASED))
            return obstacle_of(member->refusal);
    return OBSTACLE_NO_MAJORITY;
}

static enum obstacle find(struct group *group, enum cause cause)
{
    int64_t wait_ms = 0;
    bool by_hand = cause == CAUSE_SWITCHOVER || cause == CAUSE_CONFLICT;
    enum refusal own =
        ballot_refusal(group, group->supervisor->options.id, by_hand ? INTENT_SWITCHOVER : INTENT_FAILOVER, &wait_ms);
    if (wait_ms)
        group_due(group, group_now(group) + wait_ms);
    if (own == REFUSAL_CANNOT_SAVE && cause == CAUSE_SWITCHOVER)
        return group_due(group, ballot_backs_another(group) ? group->ballot.lease_until_ms : 0) ? OBSTACLE_NONE
                                                                                                : OBSTACLE_OTHER_LEADER;
    if (own == REFUSAL_OBSERVER && !group->supervisor->options.observe)
        return OBSTACLE_CLUSTER_OBSERVED;
    if (own || by_hand || cause == CAUSE_FAILBACK)
        return obstacle_of(own);
    if (!group->doubt.odown_ms)
        return group->no_majority ? OBSTACLE_NO_MAJORITY : OBSTACLE_NO_QUORUM;
    if (group->shard && shard_obstacle(group))
        return shard_obstacle(group);
    if (group->failover.found_none && !choice_is_possible(group))
        return OBSTACLE_NO_REPLICA;
    return obstacle_among_members(group);
}

static void describe_replicas(const struct group *group, char *out, size_t size)
{
    struct survey survey;
    survey_take(&survey, group, (struct survey_terms){});
    FOR_EACH (node, group->nodes) {
        struct verdict verdict = survey_judge(&survey, node);
        if (survey_covers(&survey, node))
            text_format(strchr(out, '\0'), size - strlen(out), "; %s: %s", node_name(node).text,
                        verdict_describe(&verdict).text);
    }
}

static void describe_electorate(const struct group *group, char *out, size_t size)
{
    struct electorate electorate = cluster_electorate(group->shard->parent);
    text_format(out, size, " (%d of %d, and %d are needed)%s", electorate.present, electorate.size, electorate.needed,
                group->settings.cluster_failover == CLUSTER_FAILOVER_FORCE
                    ? ". With cluster-failover takeover, a replica is promoted without them"
                    : "");
}

static void report(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    struct strength strength = group_strength(group);
    char details[3 * REASON_SIZE] = "";
    if (doubt->obstacle == OBSTACLE_NO_REPLICA)
        describe_replicas(group, details, sizeof details);
    else if (doubt->obstacle == OBSTACLE_NO_QUORUM)
        text_format(details, sizeof details, " (%d, and the quorum is %d)", opinions_agreeing(group),
                    (int)group->settings.quorum);
    else if (doubt->obstacle == OBSTACLE_NO_MAJORITY)
        text_format(details, sizeof details, " (%d of %d, and %d are needed)", count_willing(group), strength.voters,
                    strength.needed);
    else if (doubt->obstacle == OBSTACLE_NO_PRIMARIES)
        describe_electorate(group, details, sizeof details);
    doubt->obstacle_reported = doubt->obstacle;
    announce_because(group, EVENT_BLOCKED, &group->primary->link, "%s%s", obstacle_describe(doubt->obstacle), details);
}

static bool has_lasted(struct group *group)
{
    const struct doubt *doubt = &group->doubt;
    /* Stock peers need down-after to see even a crash. */
    if (doubt->obstacle == OBSTACLE_CLUSTER_ELECTS)
        return false;
    if (doubt->obstacle == OBSTACLE_NO_QUORUM && doubt->cause != CAUSE_SILENCE)
        return group_due(group, doubt->obstacle_ms + group->settings.down_after_ms + REPORT_AFTER_MS);
    return group_due(group, doubt->obstacle_ms +
                                (doubt->obstacle == OBSTACLE_OTHER_LEADER ? OTHER_LEADER_REPORT_MS : REPORT_AFTER_MS));
}

enum obstacle obstacle_find(struct group *group, enum cause cause)
{
    struct doubt *doubt = &group->doubt;
    enum obstacle obstacle = find(group, cause);
    if (!doubt->cause)
        return obstacle;
    if (obstacle != doubt->obstacle)
        doubt->obstacle_ms = group_now(group);
    doubt->obstacle = obstacle;
    if (obstacle && obstacle != OBSTACLE_OBSERVING && obstacle != doubt->obstacle_reported && has_lasted(group))
        report(group);
    return obstacle;
}

void obstacle_clear(struct group *group)
{
    if (group->doubt.obstacle_reported)
        announce_because(group, EVENT_BLOCKED_OVER, &group->primary->link, "the group has a primary");
    group->doubt.obstacle = group->doubt.obstacle_reported = OBSTACLE_NONE;
}
