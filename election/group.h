/* One primary with its replicas, and the supervisors that watch them. Only the core writes here, except to settings. */
#pragma once

#include "election/lineage.h"
#include "election/node.h"
#include "election/outcome.h"
#include "election/peer.h"
#include "election/roster.h"
#include "election/settings.h"

#include <uthash.h>

#define FOR_EACH(item, list) for (typeof(&*(list)) item = (list); item; item = item->next)
#define FOR_EACH_SAFE(item, list) \
    for (typeof(&*(list)) item = (list), after_##item; item && (after_##item = item->next, true); item = after_##item)

/* What is held against the primary. */
struct doubt {
    enum cause cause;     /* not CAUSE_NONE exactly while the primary's sdown_ms is set */
    int64_t odown_ms;     /* since when a quorum agrees, or 0 */
    int64_t alive_ms;     /* when it last served as a primary, or 0 if we never saw that */
    uint64_t crash_stamp; /* replicas' reports count after this */
    bool crashed;
    bool wait_reported;
    uint64_t restart_stamp; /* a restart is being judged */
    int64_t restart_ms;
    bool restart_seen_loading;
    bool probation;      /* it restarted, and a node that may hold more has not shown what it has */
    bool followed;       /* only a replica's link to the old process delays our trust, and another has synced */
    int64_t evidence_ms; /* opinions asked for before this do not count */
    bool amnesia;
    bool run_id_guessed;         /* the switch did not say which process it promoted, and none has been trusted since */
    char former_run_id[ID_SIZE]; /* trusted before a restart, for as long as the new trust may be withdrawn */
    char former_history[ID_SIZE];
    bool intent_reported; /* by an observer */
    int64_t conflict_ms;  /* since when a peer names another primary in our epoch */
    enum obstacle obstacle;
    int64_t obstacle_ms;
    enum obstacle obstacle_reported;
};

/* Trusted in place of a run id, it has whatever process answers judged as a restart. */
#define UNKNOWN_RUN_ID "unknown"

/* This supervisor as a voter. */
struct ballot {
    int64_t epoch;
    char leader[ID_SIZE];
    uint64_t save; /* the number of the save that must finish before the vote counts; 0 once it has */
    int64_t granted_epoch;
    char granted_leader[ID_SIZE];
    int64_t lease_until_ms;
    int64_t opens_ms; /* a lease from before a restart, or before SENTINEL REMOVE, may be counted on until then */
};

enum phase {
    PHASE_IDLE,
    PHASE_STANDING,
    PHASE_SURVEY,
    PHASE_DONOR, /* promoting the donor */
    PHASE_CHASE, /* the target closes in on a source that still takes writes */
    PHASE_LEVEL, /* the source is paused */
    PHASE_PARKED,
    PHASE_ROLLBACK,
    PHASE_PROMOTING,
    PHASE_ANNOUNCING,
};

/* This supervisor as a candidate, and then as the leader. */
struct failover {
    enum phase phase;
    int64_t phase_ms;
    uint64_t stamp; /* reports count after this */
    uint64_t choice_stamp;
    int64_t epoch;
    int64_t asked_ms;
    int64_t declined_ms;   /* when the first member refused in this round */
    int rounds;            /* lost in a row */
    int64_t ready_ms;      /* since when it could have stood */
    int64_t not_before_ms; /* after a lost round or an abort */
    int64_t rival_epoch;   /* the highest in which a stock candidate has been given time */
    bool stands_last;
    bool found_none; /* no replica was usable, so it stands again only when it sees one */
    bool forced;
    struct outcome outcome;

    struct node *source; /* the primary or a donor, whose writes the target must first get */
    struct node *target;
    int64_t goal_offset;
    int64_t deadline_ms;
    int64_t goal_ms; /* when that offset was read */
    int attempts;
    bool order_sent;    /* of this phase */
    bool order_settled; /* it was carried out or refused */
    bool from_donor;
    char chosen_history[ID_SIZE]; /* the id of the node that is being promoted, when it was chosen */
    bool last_resort;             /* the target is one */
    bool parked;                  /* the source may be */
    const char *setback;          /* why the handover is being undone for good, or null */
};

/* An operator's order to move the primary, until it is carried out or given up. */
struct switchover {
    enum cause cause; /* CAUSE_NONE if there is none */
    int64_t ordered_ms;
    struct node *target; /* or null for the best */
    char zone[ZONE_SIZE];
    bool refused; /* by a member, or force by the operator: it is never forced */
};

/* Bringing the other nodes into line with the primary. */
struct repair {
    char holder[ID_SIZE]; /* who is at it */
    int64_t holder_until_ms;
    bool holder_confirmed; /* another member that holds it has a majority */
    int64_t needed_ms;     /* since when this supervisor has seen work to do */
    int64_t asked_ms;
    int64_t taken_ms;       /* when this supervisor took the claim */
    int64_t confirmed_ms;   /* when it last had a majority for it, or 0 */
    int64_t not_before_ms;  /* after a claim that found no majority */
    int64_t stock_until_ms; /* a stock leader is left to repoint the replicas */
    int64_t led_ms;         /* since when this supervisor is finishing its own failover, or 0 */
    int64_t switched_ms;
    bool forced; /* that failover had no majority, so its repairs cannot wait for one */
    char salvaged_history[ID_SIZE];
    int64_t salvaged_offset;
};

/* This supervisor's part in the next change of the roster. */
struct retiring {
    char subject[ID_SIZE]; /* whom it would retire or readmit */
    int64_t subject_ms;    /* since when, or 0 */
    int64_t asked_ms;
    uint64_t save; /* nothing is said about the roster before this save is done */
    char returned[ID_SIZE];
    int64_t returned_ms;
};

/* A new primary that is being saved before anyone is told. */
struct succession {
    struct node *node; /* null if there is none */
    uint64_t save;
    int64_t since_ms;
    bool run_id_guessed;
    char source[ID_SIZE]; /* the peer that told us */
    struct outcome outcome;
};

struct group {
    char *name;
    uint64_t serial;
    struct supervisor *supervisor;
    struct group_settings settings;
    struct cluster *cluster; /* at most one of these two is set: see cluster.h */
    struct cluster_shard *shard;

    struct node *nodes; /* all of them, the primary too */
    struct node *primary;
    struct member *members;
    int64_t config_epoch;
    struct lineage lineage;
    char trusted_run_id[ID_SIZE];
    struct outcome last; /* announced_ms is 0 before the first */
    struct outcome told; /* what the last leader's note says of its switch, which may be yet to come */
    uint64_t switch_stamp;
    int64_t hold_until_ms;
    int64_t failback_ms; /* the last automatic failback that was tried */
    int failbacks;       /* in quick succession */

    struct doubt doubt;
    struct ballot ballot;
    struct failover failover;
    struct switchover switchover;
    struct repair repair;
    struct succession succession;
    struct roster roster;
    struct retiring retiring;

    int64_t added_ms;
    bool blank; /* it began with no saved state, and the peers have not been heard yet */
    int64_t reset_ms;
    bool no_majority;
    bool limit_reported;
    bool cluster_node_reported;

    bool unsaved;
    int64_t wake_ms;
    size_t wake_index;
    bool touched;
    struct address_entry *addresses[2]; /* its primary's, by name and by number */
    UT_hash_handle by_name, by_serial;
};

/* What SENTINEL REPLICAS and SENTINELS count. */
bool group_lists(const struct group *group, const struct node *node);
int group_listed_replicas(const struct group *group);
int group_listed_members(const struct group *group);

struct strength {
    int voters; /* this supervisor and every member */
    int usable; /* those not down and able to save */
    int majority;
    int needed;    /* the larger of the quorum and the majority */
    int for_order; /* what an operator's switchover needs */
};

struct strength group_strength(const struct group *group);

/* Stock's failover-state, or null if this supervisor runs no failover. Null again from +switch-master on. */
const char *group_failover_state(const struct group *group);

/* Automatic failover is held off by the operator. */
bool group_is_held(const struct group *group);
struct node *group_find_node(const struct group *group, const struct address *address);
