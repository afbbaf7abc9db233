/* A Redis or Valkey server, as far as a supervisor or a writer can tell. docs/simulator.md lists what is modelled. */
#pragma once

#include "tests/sim/network.h"

enum upstream_state {
    UPSTREAM_DOWN,
    UPSTREAM_CONNECTING,
    UPSTREAM_SYNCING,
    UPSTREAM_UP
};

/* The role that a server has, or that its configuration file gives it. */
struct place {
    bool replica;
    struct server *upstream; /* null for a parked replica */
};

struct server {
    struct process process; /* first, so that a process that is a server converts to one */
    struct shard *shard;
    int index;
    char run_id[ID_SIZE];
    struct place place, configured;
    bool loading;
    int64_t paused_until_us;
    bool has_clients;
    bool stranger; /* the primary of another application, with a replica of its own, has the address for now */

    struct dataset data;
    char parent_history[ID_SIZE];
    int64_t fork_offset;
    bool can_resume; /* it has an id and offset worth offering to a primary */
    bool backlog_active;
    int64_t backlog_start; /* the offset just before its first byte, had it never been trimmed */
    struct writes backlog;

    struct socket *upstream_socket;
    enum upstream_state upstream_state;
    int64_t link_down_us; /* 0 if it has had no link since it started or was a primary */
    bool retry_set;
    struct dataset unapplied; /* received during a pause; offset 0 if nothing was */
    struct dataset incoming;  /* being loaded */
    int64_t lag_us;           /* of the stream to this replica */

    struct socket *followers[MAX_SERVERS];
    unsigned online, awaiting_payload; /* a bit for each follower */

    struct dataset snapshot; /* on disk; no history if there is none */
    struct writes append_only_file;

    /* For the checks. */
    const struct watcher *ordered_by; /* who gave it its place, or null if its configuration file did */
    int64_t promoted_us;
    int64_t chosen_us;           /* when it was last told to be a primary, even if it was one already */
    bool deposed;                /* it has reigned, and has not synced or stopped since */
    bool kept_its_id;            /* it had not restarted by the end of that reign */
    bool was_last_resort;        /* when it was last promoted */
    bool was_announced;          /* since it started */
    bool has_synced;             /* since it started */
    struct writes own_writes;    /* what it held beyond the group's data when it was last demoted */
    struct writes hidden_writes; /* loaded from a snapshot whose offset does not count them */
    bool loss_reported;
};

enum stop {
    STOP_CRASH,
    STOP_CLEAN,      /* saves first */
    STOP_POWER_LOSS, /* an append-only file loses its tail */
    STOP_LOSE_DISK,
};

void server_init(struct server *server, struct shard *shard, int index);
void server_start(struct server *server);
void server_start_stranger(struct server *server);
void server_stop(struct server *server, enum stop how);
void server_save(struct server *server);
void server_pause(struct server *server, int64_t duration_us);
void server_drop_clients(struct server *server, const struct socket *except);
bool server_is_paused(const struct server *server);
bool server_is_writable(const struct server *server);

/* A client tries one write. Returns whether it was acknowledged. */
bool server_write(struct server *server);

/* replication.c */

/* SLAVEOF. */
void replication_place(struct server *server, struct place place);
void replication_connect(struct server *server);
void replication_serve(struct server *server, struct socket *socket, const struct packet *packet);
void replication_drop_followers(struct server *server);
void replication_feed(struct server *server, struct writes writes, int64_t offset);
void replication_apply_held(struct server *server);
int64_t replication_backlog_first(const struct server *server);

/* False if the server would answer this PSYNC with a full sync. */
bool replication_read_backlog(const struct server *server, const char *history, int64_t from_offset, int64_t to_offset,
                              struct writes *writes);
