/* One simulated run: its clock, its randomness and its processes. Nothing here reads the real clock, so a seed gives
 * the same run every time. */
#pragma once

#include "election/supervisor.h"

#include <stdio.h>

constexpr int64_t MS = INT64_C(1000);
constexpr int64_t SECOND = 1000 * MS;
constexpr int64_t NEVER = INT64_MAX;

enum {
    MAX_WATCHERS = 7,
    MAX_SERVERS = 5, /* per group */
    HOSTS = MAX_WATCHERS + MAX_SERVERS,
};

struct world;
struct socket;
struct packet;

typedef void action(struct world *world, void *subject);
typedef void receiver(struct socket *socket, struct packet *packet);

struct process {
    struct world *world;
    char name[16];
    int host;
    struct address address;
    bool running, frozen;
    unsigned life;       /* counts starts and stops, so that the timers of an earlier life are dropped */
    int64_t started_us;  /* of this life */
    int64_t troubled_us; /* when its last fault ended; NEVER during one */
    int64_t accepts_until_us;
    receiver *serve; /* for the connections that it accepts */
    struct socket *sockets;
    struct overdue *overdue; /* what came due while it was frozen */
};

/* One direction between two hosts. */
struct path {
    int cuts;
    int slowdowns;
    int64_t delay_us; /* while slowed */
    int64_t troubled_us;
};

enum version {
    REDIS_3, /* no replication ids and no write pause */
    REDIS_6,
    REDIS_7, /* and everything later */
};

enum persistence {
    PERSIST_NOTHING,
    PERSIST_SNAPSHOT,
    PERSIST_APPEND_ONLY,
};

/* What is deployed. A seed draws one; a test may write its own. */
struct plan {
    int watchers;
    int spares;     /* the last so many of them start only to replace another */
    unsigned stock; /* a bit for each watcher that is a stock Sentinel */
    int groups;
    int servers; /* per group; the first starts as the primary */
    int quorum;
    int64_t down_after_ms;
    int64_t failover_timeout_ms;
    int64_t parallel_syncs;
    enum crash_failover crash_failover;
    bool discover;       /* the Pickets start knowing only the primary */
    bool protected_mode; /* the Pickets have no password, so a hello to the port introduces no address */
    enum version version;
    enum persistence persistence;
    bool stock_acl;      /* no CLIENT PAUSE and no PSYNC */
    bool no_config_file; /* so a restarted server takes its first role again */
    int64_t priorities[MAX_SERVERS];
    int64_t backlog_size;
    int64_t latency_us; /* the longest, one way, on a healthy path */
    int64_t save_us;    /* the longest on a healthy disk */
    int64_t drift_ppm;  /* the most that a clock is fast or slow */
    bool writers;
    int extra_faults;
};

enum statistic {
    STAT_STEPS,
    STAT_FAULTS,
    STAT_WRITES,
    STAT_PROMOTIONS,
    STAT_SWITCHOVERS_CHECKED,
    STAT_FAILOVERS_CHECKED,
    STAT_DEMOTIONS_CHECKED,
    STAT_SALVAGES,
    STAT_OUTAGES_TIMED,
    STAT_RETIREMENTS,
    STATISTICS,
};

struct world {
    struct plan plan;
    int64_t now_us;
    uint64_t random;
    struct watcher *watchers[MAX_WATCHERS];
    struct shard *shards;
    struct path paths[HOSTS][HOSTS];

    int64_t faults_end_us;
    int64_t last_fault_us; /* when one last began or ended */
    int slowdowns;         /* of paths and disks, and holds, now */
    unsigned fault_kinds;  /* a bit for each that this run uses */
    int ambush_percent;

    FILE *trace; /* or null */
    bool trace_packets;
    const char *failed_check; /* null until one fails, which ends the run */
    char failure[256];
    int64_t statistics[STATISTICS];
    bool time_core;
    int64_t core_ns;

    struct timer *timers; /* a heap */
    size_t timer_count, timer_room;
    uint64_t timers_set;
    struct block *blocks;
    struct packet *spare_packets;
    struct socket *stalled;
};

/* An empty world: see fleet.h for one with processes. */
struct world *world_new(uint64_t seed);
void world_free(struct world *world);

/* Zeroed, and freed with the world. */
[[gnu::returns_nonnull]] void *world_allocate(struct world *world, size_t size);

int64_t random_between(struct world *world, int64_t least, int64_t most);
bool random_percent(struct world *world, int percent);
/* Each doubling of the range is as likely as the next, so that microseconds and seconds both come up. */
int64_t random_duration(struct world *world, int64_t least_us, int64_t most_us);
void random_id(struct world *world, char id[ID_SIZE]);

void world_after(struct world *world, int64_t delay_us, action *act, void *subject);
/* Runs timers until then, or until a check fails. */
void world_run(struct world *world, int64_t until_us);

/* As world_after, but it waits while the process is frozen and is dropped if the process stops. */
void process_after(struct process *process, int64_t delay_us, action *act, void *subject);
void process_start(struct process *process);
void process_stop(struct process *process);
void process_freeze(struct process *process);
void process_thaw(struct process *process);

/* It has run with no fault since then. */
bool process_is_calm(const struct process *process, int64_t since_us);

[[gnu::format(printf, 3, 4)]] void world_fail(struct world *world, const char *check, const char *format, ...);
[[gnu::format(printf, 3, 4)]] void world_trace(struct world *world, const char *who, const char *format, ...);

/* The arguments are evaluated only when tracing, so they must not draw random numbers. */
#define TRACE(process, ...) \
    ((process)->world->trace ? world_trace((process)->world, (process)->name, __VA_ARGS__) : (void)0)
