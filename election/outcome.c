#include "election/outcome.h"

#include <inttypes.h>

struct wording {
    const char *name;
    const char *description;
};

static const struct wording causes[CAUSES] = {
    [CAUSE_NONE] = {"unknown", "another supervisor announced a new primary"},
    [CAUSE_SILENCE] = {"silence", "the primary gave no valid reply for down-after-milliseconds"},
    [CAUSE_CRASH] = {"crash", "the primary refuses connections and its replicas have lost it"},
    [CAUSE_AMNESIA] = {"amnesia", "the primary restarted with less data than a replica holds"},
    [CAUSE_LOADING] = {"loading", "the primary restarted and was still loading after its reboot period"},
    [CAUSE_ABDICATION] = {"abdication", "the primary has become a replica"},
    [CAUSE_STRANGER] = {"stranger", "another application's server has the primary's address"},
    [CAUSE_CONFLICT] = {"conflict", "two primaries were announced in one epoch"},
    [CAUSE_SWITCHOVER] = {"switchover", "an operator ordered a switchover"},
    [CAUSE_FORCED] = {"forced", "an operator ordered a failover while no majority could vote"},
    [CAUSE_FAILBACK] = {"failback", "a node in the preferred zone has been healthy for long enough"},
    [CAUSE_CLUSTER] = {"cluster", "the cluster changed the primary with no order from a supervisor"},
};

static const struct wording obstacles[OBSTACLES] = {
    [OBSTACLE_NONE] = {"none", "nothing stands in the way"},
    [OBSTACLE_NO_QUORUM] = {"no-quorum", "too few supervisors see the primary down"},
    [OBSTACLE_NO_MAJORITY] = {"no-majority", "too few supervisors can vote"},
    [OBSTACLE_NO_REPLICA] = {"no-replica", "no replica is usable"},
    [OBSTACLE_HELD] = {"held", "an operator holds the group"},
    [OBSTACLE_STARTING] = {"starting", "this supervisor has only just started"},
    [OBSTACLE_CANNOT_SAVE] = {"cannot-save", "this supervisor cannot save its state"},
    [OBSTACLE_OTHER_LEADER] = {"other-leader", "another supervisor leads the failover"},
    [OBSTACLE_OBSERVING] = {"observing", "this supervisor only observes"},
    [OBSTACLE_CLUSTER_OBSERVED] = {"left-to-cluster", "cluster-failover is observe, which leaves it to the cluster"},
    [OBSTACLE_CLUSTER_ELECTS] = {"cluster-elects", "the cluster is holding an election of its own"},
    [OBSTACLE_NO_PRIMARIES] = {"no-primaries", "too few of the cluster's primaries are left to vote"},
};

static const struct wording faults[REPLICA_FAULTS] = {
    [REPLICA_ELIGIBLE] = {"eligible", "it is eligible"},
    [REPLICA_FORKED] = {"forked", "it has left the group's history, so it is a last resort"},
    [REPLICA_NEVER_LINKED] = {"never-linked", "it has not been linked since it started, so it is a last resort"},
    [REPLICA_OTHER_HISTORY] = {"other-history", "its data is from another history, so it is a last resort"},
    [REPLICA_PRIORITY_ZERO] = {"priority-zero", "its priority is 0"},
    [REPLICA_FORGOTTEN] = {"forgotten", "it was reset away and no longer follows the primary"},
    [REPLICA_LINK_TOO_OLD] = {"link-too-old", "it lost the primary too long before the failure"},
    [REPLICA_NOT_LINKED] = {"not-linked", "it is not in sync with the primary"},
    [REPLICA_SYNCING] = {"syncing", "it is still syncing or loading"},
    [REPLICA_FORBIDDEN] = {"forbidden", "it does not let this supervisor change its role"},
    [REPLICA_TOO_SOON] = {"too-soon",
                          "the cluster would not hold another election so soon after the last ones in this shard"},
    [REPLICA_CLUSTERED] = {"clustered", "it is a node of a Redis Cluster, which needs sentinel monitor-cluster"},
    [REPLICA_STRANGER] = {"stranger", "it belongs to another application"},
    [REPLICA_NO_ANSWER] = {"no-answer", "it did not answer in time"},
    [REPLICA_DOWN] = {"down", "it is down"},
};

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

const char *cause_describe(enum cause cause)
{
    return causes[cause].description;
}

const char *obstacle_name(enum obstacle obstacle)
{
    return obstacles[obstacle].name;
}

const char *obstacle_describe(enum obstacle obstacle)
{
    return obstacles[obstacle].description;
}

const char *replica_fault_name(enum replica_fault fault)
{
    return faults[fault].name;
}

struct reason verdict_describe(const struct verdict *verdict)
{
    struct reason reason;
    const char *description = faults[verdict->fault].description;
    if (verdict->fault == REPLICA_LINK_TOO_OLD)
        text_format(reason.text, sizeof reason.text, "%s (%" PRId64 " ms, and the limit is %" PRId64 " ms)",
                    description, verdict->observed, verdict->limit);
    else if (verdict->fault == REPLICA_FORKED)
        text_format(reason.text, sizeof reason.text, "%s (it left at offset %" PRId64 " and is at %" PRId64 ")",
                    description, verdict->limit, verdict->observed);
    else if (verdict->sound)
        text_format(reason.text, sizeof reason.text, "%s (priority %" PRId64 ", offset %" PRId64 ")", description,
                    verdict->priority, verdict->offset);
    else
        TEXT_SET(reason.text, description);
    return reason;
}
