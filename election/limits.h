/* The bounds of the model. docs/limits.md states each. */
#pragma once

#include <stdint.h>

enum {
    ID_SIZE = 41,   /* a supervisor id, a run id or a replication id, and its terminator */
    ZONE_SIZE = 64, /* a zone name and its terminator */
    MAX_GROUPS = 10000,
    MAX_GROUP_NAME = 256,
    MAX_CLUSTER_NAME = MAX_GROUP_NAME - ID_SIZE, /* a shard adds a slash and at most an id */
    MAX_CLUSTER_NODES = 4096,
    MAX_REPLICAS = 128, /* per group */
    MAX_MEMBERS = 64,   /* other supervisors per group */
    MAX_RETIRED = 16,   /* remembered per group */
    MAX_PEERS = 1024,   /* other supervisors in all */
    MAX_ALIASES = 4,    /* further addresses of one node */
    MAX_FORKS = 8,      /* remembered changes of replication id per group */
};

/* One message raises the epoch, or the number of a roster, by at most this, so that no sender can use the numbers up.
 */
constexpr int64_t MAX_EPOCH_STEP = INT64_C(1) << 32;
constexpr int64_t MAX_EPOCH = INT64_C(1) << 62;

/* The longest duration that a setting or a message may give: about 35 years. */
constexpr int64_t MAX_DURATION_MS = INT64_C(1) << 40;

/* The clock that the caller passes starts here, so a time of 0 means both "never" and "long ago". */
constexpr int64_t CLOCK_ORIGIN_MS = INT64_C(1) << 40;
constexpr int64_t FOREVER_MS = INT64_MAX;
