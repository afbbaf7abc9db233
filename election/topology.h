/* What one CLUSTER NODES reply says. */
#pragma once

#include "base/address.h"
#include "election/limits.h"

enum {
    CLUSTER_SLOTS = 16384,
    DEFAULT_NODE_TIMEOUT_MS = 15000
};

struct slot_range {
    uint16_t first, last;
};

struct topology_node {
    char id[ID_SIZE];
    char primary_id[ID_SIZE]; /* of the node that it replicates, or empty */
    struct address address;   /* port 0 if the cluster knows none */
    int64_t config_epoch;
    bool myself;
    bool failed;      /* most primaries agree, so its replicas hold an election of their own */
    bool no_failover; /* as a replica, it holds none */
    int slots;        /* that it owns, whether or not they are being migrated */
    size_t first_range, range_count;
};

/* Borrowed for the length of one step. No slot has two owners. */
struct topology {
    struct topology_node *nodes; /* sorted by id, each once */
    size_t node_count;
    struct slot_range *ranges;
    int assigned_slots;
    int64_t node_timeout_ms; /* the server's cluster-node-timeout, or 0 if it did not say */
};

/* Null if there is none. */
const struct topology_node *topology_find(const struct topology *topology, const char *id);
