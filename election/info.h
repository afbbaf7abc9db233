/* What one INFO reply says about a data node. A field that the server does not give keeps the value noted. */
#pragma once

#include "base/address.h"
#include "election/limits.h"

enum role {
    ROLE_UNKNOWN,
    ROLE_PRIMARY,
    ROLE_REPLICA
};

struct node_info {
    enum role role;
    char run_id[ID_SIZE];
    int64_t uptime_s;
    bool loading;
    bool append_only;
    bool cluster_enabled;
    bool elects_afresh; /* CLUSTER FAILOVER always starts a new election, as on Valkey 9 */
    bool has_config_file;
    int64_t keys;  /* in all databases */
    int databases; /* how many have keys */
    int first_database;

    char history[ID_SIZE];        /* master_replid; empty before Redis 4 */
    char parent_history[ID_SIZE]; /* master_replid2; empty if all zeros */
    int64_t fork_offset;          /* the last offset shared with the parent: second_repl_offset - 1, else -1 */
    int64_t offset;               /* master_repl_offset of a primary, slave_repl_offset of a replica */
    bool backlog_active;
    int64_t backlog_first_offset;
    int64_t backlog_size;
    int64_t min_replicas_good; /* min_slaves_good_slaves, given only under min-replicas-to-write; else -1 */

    /* Of a replica. */
    struct address upstream; /* port 0 when parked */
    bool link_up;
    bool syncing;        /* master_sync_in_progress */
    int64_t link_down_s; /* 0 while up; -1 if it has had no link since it started or was a primary */
    int64_t priority;    /* else 100 */
    bool announced;      /* else true */
};

/* One slave<n> line. Those with no usable address, such as a backup tool's, are left out. */
struct follower {
    struct address address;
    bool online;
    int64_t offset; /* the last that it acknowledged, or 0 */
};

/* Borrowed for the length of one step. */
struct info_reply {
    struct node_info info;
    const struct follower *followers;
    size_t follower_count;
};
