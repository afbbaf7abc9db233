/* One data node of a group, whatever its role. Only the core writes here. */
#pragma once

#include "election/io.h"
#include "election/lineage.h"
#include "election/outcome.h"

enum repoint {
    REPOINT_NONE,
    REPOINT_DUE,
    REPOINT_SENT,
    REPOINT_SYNCING
};

/* The steps by which a node that holds writes of its own is made a replica. */
enum fence {
    FENCE_NONE,
    FENCE_PAUSED,  /* by every member that sees it */
    FENCE_CLEARED, /* of clients, by the member that will salvage it */
    FENCE_SALVAGING,
    FENCE_SALVAGED,
    FENCE_ABANDONED, /* its writes cannot be saved */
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
    uint64_t parked_stamp; /* when it was last seen parked */
    uint64_t connect_stamp;
    uint64_t restart_stamp;
    bool proven; /* this process has been seen in sync, or as the primary */
    int64_t info_asked_ms;
    bool info_refused;
    bool subscribed; /* its hellos have been heard at some time */
    int64_t hello_ms;
    int64_t named_ms; /* as the primary, in a member's hello with an older epoch */

    int64_t sdown_ms;     /* since when it is subjectively down, or 0 */
    int64_t restarted_ms; /* when a new run id was seen, until it has finished loading */
    int64_t healthy_ms;   /* since when it has been in sync with the primary, or 0 */
    bool gossip_lost;
    bool script_kill_sent;
    bool forgotten;                /* by SENTINEL RESET: not listed, but still a candidate */
    bool deposed;                  /* it was the primary, and has not been a replica in sync since */
    char deposed_history[ID_SIZE]; /* its id then */
    bool stranger;
    uint64_t stranger_stamp; /* a restart after this ends the verdict */
    bool has_outside_follower;
    bool attached;     /* the primary lists it as its replica */
    int64_t lag_bytes; /* while attached: what it had not acknowledged at the primary's last INFO, or -1 */
    bool gathered;     /* it is to follow the donor */
    bool promise_off;
    bool rewrite_failed;             /* the last CONFIG REWRITE did */
    bool intent_reported;            /* by an observer */
    unsigned forbidden, unsupported; /* enum right */
    int64_t refusal_reported_ms;

    uint64_t order_pending; /* the stamp of an unanswered order, or 0 */
    int64_t order_ms;
    int64_t order_pause_ms;
    bool order_failed;       /* the last one was refused */
    int64_t paused_until_ms; /* our own pause lasts at least so long */
    enum repoint repoint;
    int64_t repoint_ms;
    enum fence fence;
    int64_t fence_ms;
    uint64_t cleared_stamp;
    int salvage_attempts;
    bool salvage_deferred; /* the other members have had their turn since our disk failed */
    struct salvage salvage;

    /* In a Redis Cluster. */
    char cluster_id[ID_SIZE];
    bool no_failover;                          /* it never stands for election by itself */
    uint64_t topology_stamp, topology_pending; /* as for INFO */
    int64_t topology_asked_ms;
    int64_t elected_ms;   /* when this process last won an election there, or 0 */
    int64_t voted_out_ms; /* when it was last replaced by one, or 0 */
};

/* Both connections must work, as in stock's flag of this name. */
bool node_is_disconnected(const struct node *node);
bool node_is_parked(const struct node *node);
/* As its replication id now, or the one before. */
bool node_has_had_id(const struct node *node, const char *history);
bool node_may(const struct node *node, enum right right);

/* Both are empty if it forbids nothing that a guarantee needs. */
struct missing_rights {
    char losses[2 * REASON_SIZE]; /* clauses, each after "; " */
    char remedy[2 * REASON_SIZE]; /* a command */
};

struct missing_rights node_missing_rights(const struct node *node);

/* The node of the group that it is set to replicate, or null. */
struct node *node_upstream(const struct node *node);
bool node_is_in_sync(const struct node *node);

/* The rest is for the core. */

struct node *node_new(struct group *group, const struct address *address);
void node_remove(struct node *node);
void node_free(struct node *node);

/* How its data relates to the primary's, as that was last trusted. */
struct kin node_kin(const struct node *node);

/* It has a part in something, and may not be removed. */
bool node_is_in_use(const struct node *node);
bool node_is_at(const struct node *node, const struct address *address);

/* Its INFO came over the present connection, so it describes the process that an order would reach. */
bool node_is_current(const struct node *node);

/* Whether its INFO is current and was asked for after the stamp. If not, it is asked for. */
bool node_refresh(struct node *node, uint64_t stamp);

/* Whether its INFO is current and only just read, with no switch since. If not, it is asked for. */
bool node_refresh_now(struct node *node);

/* Reads INFO again and again while something is expected of the node: at first every millisecond, then less often. */
void node_poll(struct node *node, int64_t since_ms, int64_t longest_gap_ms);

/* Whether its answer is still worth waiting for, in a step that began at since_ms. */
bool node_is_awaited(const struct node *node, int64_t since_ms);

/* False, with nothing sent, if the link is down, an order is outstanding, or one was only just refused. */
bool node_order(struct node *node, struct order order);

/* Connects, pings and polls when due. */
void node_maintain(struct node *node);
