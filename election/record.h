/* The part of a group that must survive a restart, as plain data. */
#pragma once

#include "election/lineage.h"
#include "election/roster.h"

struct group;

struct replica_record {
    struct address address;
    int64_t priority; /* a promoted node no longer tells it; 100 if unknown */
    bool forgotten;   /* by SENTINEL RESET: kept in the state, left out of sentinel.conf */
};

struct member_record {
    char id[ID_SIZE];
    struct address address;
    bool forgotten;
    bool replaced;
};

/* Owns its arrays. All zeros but the primary is a group that nothing is known about. */
struct group_record {
    struct address primary;
    int64_t primary_priority;     /* as above; read only if primary_run_id is set */
    char primary_run_id[ID_SIZE]; /* of the process that was last trusted, or empty */
    char former_run_id[ID_SIZE];  /* see struct doubt */
    char former_history[ID_SIZE];
    bool cluster; /* the addresses are any of its nodes, and the run id is the cluster's id for one of them */
    int64_t config_epoch;
    int64_t vote_epoch;
    char vote_leader[ID_SIZE];  /* empty if unknown, as in a stock file */
    int64_t hold_until_unix_ms; /* 0 if there is no hold */
    bool blank;                 /* saved before the peers were heard, so earlier votes may be missing */
    struct lineage lineage;
    struct replica_record *replicas;
    size_t replica_count;
    struct member_record *members;
    size_t member_count;
    struct roster roster;
};

/* Addresses are as configured or discovered: a name stays a name. */
void group_record_take(const struct group *group, struct group_record *record);
void group_record_free(struct group_record *record);
