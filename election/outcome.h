/* Decisions as data. The log, the webhooks and every command show these; none of them works a reason out again. */
#pragma once

#include "base/address.h"
#include "election/limits.h"

/* Why a primary is replaced. */
enum cause {
    CAUSE_NONE, /* it is healthy, or another supervisor knows why */
    CAUSE_SILENCE,
    CAUSE_CRASH,
    CAUSE_AMNESIA,
    CAUSE_LOADING,
    CAUSE_ABDICATION,
    CAUSE_STRANGER,
    CAUSE_CONFLICT, /* two primaries were announced in one epoch */
    CAUSE_SWITCHOVER,
    CAUSE_FORCED,
    CAUSE_FAILBACK,
    CAUSE_CLUSTER,
    CAUSES,
};

/* Why a primary that is down is not being replaced. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NO_QUORUM,
    OBSTACLE_NO_MAJORITY,
    OBSTACLE_NO_REPLICA,
    OBSTACLE_HELD,
    OBSTACLE_STARTING,
    OBSTACLE_CANNOT_SAVE,
    OBSTACLE_OTHER_LEADER,
    OBSTACLE_OBSERVING,
    OBSTACLE_CLUSTER_OBSERVED,
    OBSTACLE_CLUSTER_ELECTS,
    OBSTACLE_NO_PRIMARIES,
    OBSTACLES,
};

/* Why a replica is not chosen, mildest first. */
enum replica_fault {
    REPLICA_ELIGIBLE,
    REPLICA_FORKED, /* these three are a last resort */
    REPLICA_NEVER_LINKED,
    REPLICA_OTHER_HISTORY,
    REPLICA_PRIORITY_ZERO, /* may be a donor */
    REPLICA_FORGOTTEN,
    REPLICA_LINK_TOO_OLD,
    REPLICA_NOT_LINKED, /* a switchover needs it in sync */
    REPLICA_SYNCING,
    REPLICA_FORBIDDEN,
    REPLICA_TOO_SOON,
    REPLICA_CLUSTERED,
    REPLICA_STRANGER,
    REPLICA_NO_ANSWER,
    REPLICA_DOWN,
    REPLICA_FAULTS,
};

struct verdict {
    enum replica_fault fault;
    int64_t observed; /* the value that decided it, and the limit it broke */
    int64_t limit;
    int64_t priority;
    int64_t offset; /* how much of the group's history it holds */
    bool sound;     /* that offset can be relied on, whatever the priority */
};

/* A completed change of primary. Times are on the core's clock, and 0 where this supervisor did not see the step. */
struct outcome {
    struct address from, to; /* hosts as announced */
    int64_t epoch;
    enum cause cause;
    bool led;              /* by this supervisor */
    bool handed_over;      /* the old primary was parked until the new one had all its writes */
    char leader[ID_SIZE];  /* empty if unknown */
    char run_id[ID_SIZE];  /* of the process that was promoted; empty if unknown */
    char history[ID_SIZE]; /* the id that it took; likewise */
    int votes, votes_needed;
    int64_t began_ms; /* the primary was seen down, or the order was given */
    int64_t agreed_ms;
    int64_t elected_ms;
    int64_t promoted_ms;
    int64_t announced_ms;
};

enum {
    REASON_SIZE = 256
};

struct reason {
    char text[REASON_SIZE];
};

/* A name is one word for programs; a description is a clause for people. */
const char *cause_name(enum cause cause);
const char *cause_describe(enum cause cause);
const char *obstacle_name(enum obstacle obstacle);
const char *obstacle_describe(enum obstacle obstacle);
const char *replica_fault_name(enum replica_fault fault);
struct reason verdict_describe(const struct verdict *verdict);
