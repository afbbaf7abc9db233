/* What the files of this directory share. Nothing outside includes it. */
#pragma once

#include "base/resp.h"
#include "base/resp_write.h"
#include "conf/config.h"
#include "net/connection.h"
#include "sentinel/commands/acl.h"
#include "sentinel/commands/catalog.h"
#include "sentinel/commands/server.h"

/* docs/limits.md states each. Together they keep one client below 16 MiB. */
enum {
    MAX_REQUEST_WORDS = 4096,
    MAX_REQUEST_BYTES = 1 << 20,
    MAX_INLINE_BYTES = 64 << 10,
    MAX_ANONYMOUS_WORDS = 10,
    MAX_ANONYMOUS_BYTES = 16 << 10,
    MAX_REPLY_BYTES = 10 << 20,
    BACKLOG_TO_WAIT = 2 << 20, /* requests wait while this much output is unread */
    BACKLOG_TO_DROP = 7 << 20, /* of events, which cannot wait */
    MAX_TOTAL_BACKLOG = 256 << 20,
    MAX_SLOTS = 4096,
    MAX_SUBSCRIPTIONS = 256,
    MAX_LABEL_BYTES = 256, /* a channel, a pattern, a client's name or a tracking prefix */
};

/* Which share of the descriptors a connection takes. */
enum seat {
    SEAT_CLIENT,
    SEAT_PEER,
    SEAT_PROBATION, /* over the limit, and kept only until it shows whether it is a peer */
    SEATS
};

/* Why a client's requests are not being read. */
enum wait {
    WAIT_TURN = 1 << 0,
    WAIT_OUTPUT = 1 << 1,
    WAIT_TASK = 1 << 2, /* later requests depend on work in the background */
    WAIT_PAUSE = 1 << 3,
    WAIT_CLOSING = 1 << 4,
    WAIT_SLOTS = 1 << 5,
};

enum reply_mode {
    REPLY_ON,
    REPLY_OFF,
    REPLY_SKIP_NEXT
};

enum resolution {
    NOT_RESOLVED,
    RESOLVED,
    UNRESOLVABLE
};

struct client {
    struct server *server;
    struct connection *connection; /* null once it is closed; it is freed before the loop next sleeps */
    struct client *prev, *next;    /* among its seat's, oldest first, or among the closed */
    struct client *prev_waiting, *next_waiting;
    struct resp_progress progress;
    int64_t id;
    int64_t created_ms, active_ms;
    enum seat seat;
    unsigned waits;
    bool has_turn;
    bool over_tls, over_unix_socket;

    struct user *user;
    bool authenticated;
    bool vouched; /* its login lifts the protected default */
    enum resp_version version;
    enum reply_mode reply_mode;
    const struct command *last_command;
    char *name, *library_name, *library_version;
    bool no_evict;
    unsigned tracking; /* see tracking.c */
    int64_t tracking_redirect;
    struct buffer tracking_prefixes;

    struct subscription *subscriptions;
    int channels, patterns;
    int64_t backlogged_ms; /* since when its output has been over the soft limit, or 0 */
    size_t charged;        /* its part of the server's backlog */

    struct slot *slots; /* oldest first */
    size_t slot_count;
    size_t held_bytes;     /* behind all slots but the last */
    struct lookup *lookup; /* of the host in SENTINEL MONITOR */
    enum resolution resolution;
};

/* The place of a reply that is not ready. Whatever the client is sent later queues behind it. */
struct slot {
    uint64_t id;
    struct client *client;
    bool ready, muted, awaits_store;
    struct buffer reply, behind;
    struct slot *prev, *next;
    UT_hash_handle hh;
};

struct server {
    struct server_parts parts;
    struct ev_loop *loop;
    struct server_stats stats;
    char run_id[ID_SIZE];
    int64_t started_ms;
    struct catalog catalog;
    struct listener **listeners;
    size_t listener_count;
    struct worker *worker;

    struct client *clients[SEATS];
    int64_t seated[SEATS], seats[SEATS];
    struct client *closed;
    int64_t last_client_id;
    size_t backlog;

    struct client *waiting; /* for a turn */
    int64_t spent_us;       /* on clients, in this turn of the loop */
    int64_t peers_took_us;  /* in this turn too */
    int64_t nodes_took_us;  /* the rest of the last turn */
    int64_t woke_us, paused_until_ms;
    ev_check waking;
    ev_prepare turn;
    ev_idle busy;
    ev_timer sweep, unpause;

    struct slot *slots;
    uint64_t last_slot_id;
    uint64_t trial_slot_id; /* of the webhook trial that is under way, or 0 */

    struct topic *channels, *patterns;
    struct match *matches[EVENT_TYPES];

    struct acl acl;
    char *required_password; /* the requirepass that the users were given */
    struct denial_record *denials;
    int64_t denial_count, denials_ever;

    struct words words;
    struct buffer scratch, discarded;
};

#define FOR_EACH_CLIENT(client, server) \
    for (struct client *client = client_after(server, nullptr), *after_##client; \
         (client) && (after_##client = client_after(server, client), true); (client) = after_##client)

/* The first for null. Only the client at hand may be closed while walking. */
struct client *client_after(const struct server *server, const struct client *client);

/* One request being answered. Its words are good until the handler returns. */
struct call {
    struct server *server;
    struct supervisor *supervisor;
    struct client *client;
    const struct command *command;
    const struct slice *words; /* the command's names included */
    size_t count;
    int64_t now_ms;
    enum resp_version version;
    struct buffer *out; /* do not keep it across call_settle or call_defer, which change it */
    size_t out_start;
    bool muted;
    bool again; /* set by a handler that has made the client wait: the request is run once more afterwards */
};

/* For "%.*s", cut to a length that suits an error message. */
#define QUOTED(slice) (int)((slice).length < 128 ? (slice).length : 128), (slice).data
