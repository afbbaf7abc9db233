/* The processes of a world: supervisors a to g, and for each group the servers n1 to n5. Each letter and each number
 * is a host, so the first servers of all groups share one. */
#pragma once

#include "tests/sim/server.h"

/* A supervisor: a Picket (picket.c) or a stock Sentinel (stock.c). */
struct watcher {
    struct process process; /* first, so that a process that is a supervisor converts to one */
    int index;
    char id[ID_SIZE];
    bool is_stock;
    bool replaced;         /* though it may come back */
    bool joining;          /* a spare that has not yet met every member, or been met by them all */
    int64_t current_epoch; /* on disk */
    int disk_failures;     /* faults now under way */
    int64_t disk_delay_us; /* while the disk is slow */
    int64_t disk_troubled_us;

    struct supervisor *core; /* null while it is not running */
    int64_t clock_base_ms;
    int64_t drift_ppm;
    int64_t alarm_us;
    struct commit *commit; /* under way, or null */

    struct stock *stock;
};

/* One supervisor's dealings with one group. */
struct view {
    struct group *group; /* in a running Picket */
    struct group_record disk;
    bool remembered;

    struct server *primary; /* as last announced */
    int64_t epoch;
    int64_t announced_us;

    /* For the checks. */
    bool save_was_held_up; /* around that announcement */
    unsigned deposed;      /* a bit for each server that it has switched from since it started */
    unsigned saw_deposed;  /* those of them that have not synced since */
    int64_t detected_us;   /* since when it has said +sdown of that primary, or 0 */
    int64_t ordered_us;    /* when it last took on a switchover */
    unsigned has_known;    /* a bit for each server that it has listed since it started; only with spares */
    int voters;            /* after its last step; only with spares */
    int64_t shrank_us;     /* when that last fell */
    int64_t estranged_us[MAX_WATCHERS]; /* when each would last not have been asked for its vote; only with spares */
    int64_t elected_us;
    struct writes *held_at_election;       /* by each server */
    struct vote *lease;                    /* the vote that it last granted, until that is released */
    int64_t released_epochs[MAX_WATCHERS]; /* by each candidate: a release may overtake an answer that awaits a save */
    int64_t released_us[MAX_WATCHERS];     /* a candidate that could not save may use that epoch again */
};

/* The truth about one group. */
struct shard {
    char name[16];
    struct server *servers;
    struct view views[MAX_WATCHERS];
    int write_count;
    int32_t write_offsets[MAX_WRITES];

    /* For the checks. */
    struct vote *votes;
    struct server *reigning; /* the primary of the highest epoch that anyone has announced */
    int64_t reigning_epoch;
    int64_t reign_began_us;
    unsigned reigning_life;
    struct writes line;      /* the group's data: what the reigning primary holds, or held before it restarted */
    bool line_broken;        /* it was a last resort, or a replica has synced from it since it restarted */
    struct writes uncounted; /* taken by a primary with no backlog */
    struct writes salvaged;
    int64_t stuck_since_us;
    int64_t stock_acted_us;
    bool was_reset, was_forced;
};

/* Three Pickets with quorum 2, and one group of three Redis 7 servers, on a fast network. */
struct plan plan_default(void);
struct plan plan_draw(struct world *world);
/* Four times the faults, all on one group for which every guarantee is in force. */
void plan_make_dense(struct plan *plan);
bool plan_can_pause(const struct plan *plan);

/* Starts every process, and returns when replication is up and the supervisors have been started. */
void fleet_start(struct world *world, const struct plan *plan);
/* Frees the world too. */
void fleet_free(struct world *world);

/* Null if there is none. */
struct server *fleet_server_at(struct world *world, const struct address *address);
struct watcher *fleet_watcher_at(struct world *world, const struct address *address);
struct watcher *fleet_watcher_with_id(struct world *world, const char *id);
struct shard *fleet_shard_named(struct world *world, struct slice name);

/* Whether a running Picket counts the other as a member of the group. */
bool fleet_has_met(const struct watcher *watcher, const struct shard *shard, const struct watcher *other);

/* Some running supervisor names it as the primary. */
bool fleet_announces(const struct server *server);

void watcher_start(struct watcher *watcher);
/* A spare, with no state and the primaries of the moment in its file. */
void watcher_join(struct watcher *watcher);
void watcher_kill(struct watcher *watcher);
void watcher_switch_over(struct watcher *watcher, struct shard *shard, const struct server *target);
/* A Picket only. */
void watcher_reset(struct watcher *watcher, struct shard *shard);

/* Questions and answers travel as the words that the wire has. */
struct packet *packet_of_question(struct world *world, const struct question *question);
bool packet_to_question(const struct packet *packet, struct question *question);
void packet_set_answer(struct packet *packet, const struct answer *answer);
bool packet_to_answer(const struct packet *packet, struct answer *answer);

/* picket.c */
void picket_serve(struct socket *socket, struct packet *packet);
void picket_start(struct watcher *watcher);
void picket_stop(struct watcher *watcher);
int64_t picket_now_ms(const struct watcher *watcher);
void picket_step(struct watcher *watcher, const struct input *input);
/* After any other call into the core. */
void picket_carry_out_effects(struct watcher *watcher);

/* transport.c: the effects that concern a link. */
void transport_carry_out(struct watcher *watcher, const struct effect *effect);

/* stock.c */
void stock_serve(struct socket *socket, struct packet *packet);
void stock_start(struct watcher *watcher);
void stock_force_failover(struct watcher *watcher, struct shard *shard);
