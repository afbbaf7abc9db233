/* One data node of a group, whatever its role. Only the core writes here. */
#pragma once

#include "election/io.h"

enum repoint {
    REPOINT_NONE,
    REPOINT_DUE,
    REPOINT_SENT,
    REPOINT_SYNCING,
    REPOINT_DONE
};

/* The steps by which a node that holds writes of its own is made a replica. */
enum fence {
    FENCE_NONE,
    FENCE_PAUSED,
    FENCE_SALVAGING,
    FENCE_SALVAGED
};

struct node {
    struct link link;
    struct group *group;
    struct node *prev, *next;
    struct address *aliases;
    size_t alias_count;

    struct node_info info; /* the latest; role unknown and priority 100 before the first */
    int64_t info_ms;       /* 0 before the first */
    int64_t role_ms;       /* when the role was first seen */
    int64_t upstream_ms;   /* when the role or the upstream last changed */
    uint64_t info_stamp;   /* of the request that info answers: see supervisor_stamp */
    uint64_t info_pending; /* the stamp of an unanswered INFO, or 0 */
    uint64_t info_wanted;  /* info older than this stamp is to be read again */
    int64_t info_asked_ms;
    int64_t hello_ms;

    int64_t sdown_ms;     /* since when it is subjectively down, or 0 */
    int64_t restarted_ms; /* when a new run id was seen, until it has finished loading */
    int64_t healthy_ms;   /* since when it has been in sync with the primary, or 0 */
    bool gossip_lost;
    bool script_kill_sent;
    bool forgotten; /* by SENTINEL RESET: not listed, but still a candidate */
    bool deposed;   /* it was the primary, and has not been a replica in sync since */
    bool stranger;
    bool has_outside_follower;
    unsigned forbidden, unsupported; /* enum right */
    int64_t refusal_reported_ms;

    uint64_t order_pending; /* the stamp of an unanswered order, or 0 */
    int64_t order_ms;
    int64_t order_pause_ms;
    bool order_unpauses;
    bool order_failed; /* the last one was refused */
    int64_t paused_until_ms;
    enum repoint repoint;
    enum fence fence;
    struct salvage salvage;
};

/* Both connections must work, as in stock's flag of this name. */
bool node_is_disconnected(const struct node *node);
bool node_is_parked(const struct node *node);
bool node_may(const struct node *node, enum right right);
