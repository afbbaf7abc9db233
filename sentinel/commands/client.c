#include "sentinel/commands/client.h"

#include "base/memory.h"
#include "net/clock.h"
#include "net/resolver.h"
#include "notify/log.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/pubsub.h"
#include "sentinel/commands/seats.h"
#include "sentinel/commands/slot.h"
#include "sentinel/commands/users.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

/* A turn of the loop first gives a slice each to a few clients that were left waiting, and serves others only until
 * TURN_US is spent. So however many are busy, nodes and peers are heard again within a millisecond or two.
 *
 * One peer speaks for thousands of nodes, so it may take as long as they took. Otherwise its votes and pings would
 * queue up just when every group has failed. Clients get a share of that time too, since they all look up then. */
enum {
    TURN_US = 500,
    LONGEST_TURN_US = 750,
    SLICE_US = 250,
    PEER_SLICE_US = 2000,
    CLIENTS_SHARE = 4, /* one part in this many */
    RESUMED_PER_TURN = 8,
    QUICK_PER_CLOCK_READING = 64,
    CLOSING_MS = 5000,
    KEPT_SCRATCH_BYTES = 64 << 10,
};

struct client *client_after(const struct server *server, const struct client *client)
{
    if (client && client->next)
        return client->next;
    for (int seat = client ? (int)client->seat + 1 : 0; seat < SEATS; seat++)
        if (server->clients[seat])
            return server->clients[seat];
    return nullptr;
}

struct client *client_with_id(const struct server *server, int64_t id)
{
    FOR_EACH_CLIENT (client, server)
        if (client->id == id)
            return client;
    return nullptr;
}

struct buffer *client_output(struct client *client)
{
    if (!client->connection)
        return &client->server->discarded;
    return client->slots ? &client->slots->prev->behind : connection_output(client->connection);
}

size_t client_backlog(const struct client *client)
{
    size_t held = client->slots ? client->held_bytes + client->slots->prev->behind.length : 0;
    return connection_unsent(client->connection) + held;
}

void client_wait(struct client *client, enum wait wait)
{
    if (!client->connection || client->waits & wait)
        return;
    if (!client->waits)
        connection_pause(client->connection);
    client->waits |= wait;
    if (wait != WAIT_TURN)
        return;
    ev_idle_start(client->server->loop, &client->server->busy);
    if (client->seat == SEAT_PEER || client->has_turn)
        DL_PREPEND2(client->server->waiting, client, prev_waiting, next_waiting);
    else
        DL_APPEND2(client->server->waiting, client, prev_waiting, next_waiting);
}

void client_stop_waiting(struct client *client, enum wait wait)
{
    if (!(client->waits & wait))
        return;
    client->waits &= ~(unsigned)wait;
    if (wait == WAIT_TURN)
        DL_DELETE2(client->server->waiting, client, prev_waiting, next_waiting);
    if (!client->waits && client->connection)
        connection_resume(client->connection);
}

/* Its subscriptions and slots stay until it is freed, since a caller may be walking them. */
static void retire(struct client *client)
{
    struct server *server = client->server;
    client->connection = nullptr;
    client_stop_waiting(client, WAIT_TURN);
    server->backlog -= client->charged;
    seats_leave(client);
    LL_PREPEND(server->closed, client);
}

void client_close(struct client *client)
{
    if (!client->connection)
        return;
    connection_close(client->connection);
    retire(client);
}

/* It keeps its seat until then, so that connections on their way out cannot use up the descriptors. */
void client_finish(struct client *client)
{
    if (client->waits & WAIT_CLOSING)
        return;
    client->active_ms = clock_now_ms();
    client_wait(client, WAIT_CLOSING);
    client_output_eased(client);
}

static void free_closed(struct server *server)
{
    while (server->closed) {
        struct client *client = server->closed;
        server->closed = client->next;
        pubsub_forget(client);
        slots_free(client);
        resolver_cancel(client->lookup);
        buffer_free(&client->tracking_prefixes);
        free(client->name);
        free(client->library_name);
        free(client->library_version);
        free(client);
    }
}

static void drop(struct client *client, const char *why)
{
    log_line(LEVEL_WARNING, "Closed client %" PRId64 ": %s.", client->id, why);
    client->server->stats.dropped_for_output++;
    connection_abort(client->connection);
    retire(client);
}

static void charge(struct client *client, size_t bytes)
{
    struct server *server = client->server;
    bool grew = bytes > client->charged;
    server->backlog += bytes - client->charged;
    client->charged = bytes;
    if (grew && server->backlog > MAX_TOTAL_BACKLOG && client->seat != SEAT_PEER &&
        bytes > MAX_TOTAL_BACKLOG / (size_t)server->stats.clients)
        drop(client, "clients hold too much memory in all, and it holds more than its share");
}

static bool breaks_output_limit(struct client *client, size_t backlog)
{
    const struct config *config = client->server->parts.config;
    const struct output_limit *limit = &config->output_limits[client->subscriptions ? OUTPUT_PUBSUB : OUTPUT_NORMAL];
    if (limit->hard_bytes > 0 && backlog >= (size_t)limit->hard_bytes)
        return true;
    if (limit->soft_bytes == 0 || backlog < (size_t)limit->soft_bytes) {
        client->backlogged_ms = 0;
        return false;
    }
    int64_t now_ms = clock_now_ms();
    if (!client->backlogged_ms)
        client->backlogged_ms = now_ms;
    return (now_ms - client->backlogged_ms) / 1000 > limit->soft_seconds;
}

void client_push(struct client *client, struct slice message)
{
    if (!client->connection || client->waits & WAIT_CLOSING)
        return;
    size_t backlog = client_backlog(client) + message.length;
    if (backlog > BACKLOG_TO_DROP || breaks_output_limit(client, backlog)) {
        drop(client, "it does not read its events");
        return;
    }
    buffer_add_slice(client_output(client), message);
    client->server->stats.bytes_out += (int64_t)message.length;
    charge(client, backlog + connection_unread(client->connection));
}

static bool is_congested(const struct client *client)
{
    return client->slot_count >= MAX_SLOTS || client_backlog(client) >= BACKLOG_TO_WAIT;
}

void client_output_eased(struct client *client)
{
    if (!client->connection)
        return;
    if (!client->slots)
        client_stop_waiting(client, WAIT_SLOTS);
    if (client->waits & WAIT_CLOSING && !client->slots && client_backlog(client) == 0)
        client_close(client);
    else if (client->waits & WAIT_OUTPUT && !is_congested(client))
        client_stop_waiting(client, WAIT_OUTPUT);
}

static void drained(void *owner)
{
    struct client *client = owner;
    client->backlogged_ms = 0;
    charge(client, client_backlog(client) + connection_unread(client->connection));
    client_output_eased(client);
}

static void ended(void *owner, enum connection_end end, const char *reason)
{
    struct client *client = owner;
    if (end == CONNECTION_REJECTED)
        log_line(LEVEL_VERBOSE, "A client's TLS handshake failed: %s", reason);
    retire(client);
}

/* Returns the length of the request at the front, with its words in the server's list, or 0 if there is none yet. */
static size_t read_request(struct client *client, struct slice input)
{
    static const struct resp_limits usual = {MAX_REQUEST_WORDS, MAX_REQUEST_BYTES, MAX_INLINE_BYTES};
    static const struct resp_limits anonymous = {MAX_ANONYMOUS_WORDS, MAX_ANONYMOUS_BYTES, MAX_ANONYMOUS_BYTES};
    struct error error;
    size_t used = 0;
    enum resp_status status =
        resp_read_request(&client->progress, input, users_must_log_in(client) ? &anonymous : &usual,
                          &client->server->words, &used, &error);
    if (status == RESP_INVALID) {
        resp_add_error(client_output(client), "ERR %s", error.message);
        client->server->stats.errors++;
        client_finish(client);
    }
    return status == RESP_COMPLETE ? used : 0;
}

static int64_t extra_us(const struct client *client)
{
    return client->server->nodes_took_us / (client->seat == SEAT_PEER ? 1 : CLIENTS_SHARE);
}

/* Runs requests until the input or the client's slice of time is used up. Returns the bytes consumed. */
static size_t serve(struct client *client, struct slice bytes, int64_t now_us)
{
    struct server *server = client->server;
    int64_t until_us = now_us + (client->seat == SEAT_PEER ? PEER_SLICE_US : SLICE_US) + extra_us(client);
    size_t consumed = 0;
    for (unsigned served = 1; consumed < bytes.length && client->connection && !client->waits; served++) {
        if (now_us >= until_us || is_congested(client)) {
            client_wait(client, now_us >= until_us ? WAIT_TURN : WAIT_OUTPUT);
            break;
        }
        size_t used = read_request(client, slice_after(bytes, consumed));
        if (used == 0)
            break;
        struct call call = {.server = server,
                            .supervisor = server->parts.supervisor,
                            .client = client,
                            .words = server->words.items,
                            .count = server->words.count,
                            .now_ms = now_us / 1000,
                            .version = client->version};
        if (call.count > 0)
            call_dispatch(&call);
        if (!call.again)
            consumed += used;
        if (served % QUICK_PER_CLOCK_READING == 0 || (call.command && !(call.command->flags & QUICK)))
            now_us = clock_now_us();
    }
    return consumed;
}

static size_t received(void *owner, struct slice bytes)
{
    struct client *client = owner;
    struct server *server = client->server;
    if (client->seat == SEAT_CLIENT &&
        server->spent_us >= (client->has_turn ? LONGEST_TURN_US : TURN_US) + extra_us(client)) {
        client_wait(client, WAIT_TURN);
        return 0;
    }
    client->has_turn = false;
    int64_t began_us = clock_now_us();
    size_t backlog_before = client_backlog(client);
    client->active_ms = began_us / 1000;
    size_t consumed = serve(client, bytes, began_us);
    *(client->seat == SEAT_PEER ? &server->peers_took_us : &server->spent_us) += clock_now_us() - began_us + 1;
    server->stats.bytes_in += (int64_t)consumed;
    if (!client->connection)
        return consumed;
    /* Reading on could find that it has closed its own half, as nc does, and end it before it has its replies. */
    if (client->slots && !client->waits && client->seat != SEAT_PEER)
        client_wait(client, WAIT_SLOTS);

    size_t backlog = client_backlog(client);
    server->stats.bytes_out += (int64_t)backlog - (int64_t)backlog_before;
    if (breaks_output_limit(client, backlog))
        drop(client, "its unread replies are over client-output-buffer-limit");
    else
        charge(client, backlog + bytes.length - consumed);
    return consumed;
}

void client_accept(struct server *server, int fd, struct tls *tls, bool over_unix_socket)
{
    static const struct connection_handler handler = {.received = received, .drained = drained, .ended = ended};
    struct client *client = memory_new(sizeof *client);
    client->server = server;
    client->id = ++server->last_client_id;
    client->created_ms = client->active_ms = clock_now_ms();
    client->over_tls = tls != nullptr;
    client->over_unix_socket = over_unix_socket;
    client->version = RESP2;
    client->user = server->acl.default_user;
    client->authenticated = users_are_open(server);
    client->connection = connection_accept(server->parts.network, fd, tls, &handler, client);
    server->stats.connections++;
    seats_admit(client);

    if (server->parts.config->protected_mode == PROTECTED_YES && client->authenticated &&
        !connection_is_local(client->connection)) {
        resp_add_error(client_output(client),
                       "DENIED Picket runs with 'protected-mode yes' and no password, so it serves only its own host. "
                       "Set 'requirepass', or remove that line to let other hosts look up, subscribe and vote.");
        server->stats.rejected_connections++;
        client_finish(client);
    }
}

static void end_pause(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    clients_pause(timer->data, 0);
}

void clients_pause(struct server *server, int64_t until_ms)
{
    int64_t left_ms = until_ms - clock_now_ms();
    ev_timer_stop(server->loop, &server->unpause);
    server->paused_until_ms = until_ms;
    if (left_ms > 0) {
        ev_timer_set(&server->unpause, (double)left_ms / 1000, 0);
        ev_timer_start(server->loop, &server->unpause);
        return;
    }
    FOR_EACH_CLIENT (client, server)
        client_stop_waiting(client, WAIT_PAUSE);
}

bool client_must_pause(struct client *client, const struct command *command, int64_t now_ms)
{
    if (now_ms >= client->server->paused_until_ms || client->seat == SEAT_PEER || command->run == run_client_unpause)
        return false;
    client_wait(client, WAIT_PAUSE);
    return true;
}

void clients_sweep(struct server *server, int64_t now_ms)
{
    int64_t timeout_s = server->parts.config->timeout_s;
    for (int seat = 0; seat < SEATS; seat++) {
        if (seat == SEAT_CLIENT && timeout_s == 0 && server->backlog == 0)
            continue;
        FOR_EACH_SAFE (client, server->clients[seat]) {
            int64_t idle_ms = now_ms - client->active_ms;
            bool waits_for_us = client->subscriptions || client->slots || client->waits & ~(unsigned)WAIT_OUTPUT;
            if (client->waits & WAIT_CLOSING ? idle_ms > CLOSING_MS
                                             : timeout_s > 0 && idle_ms / 1000 >= timeout_s && !waits_for_us)
                client_close(client);
        }
    }
}

static void trim(struct buffer *buffer)
{
    if (buffer->room > KEPT_SCRATCH_BYTES)
        buffer_free(buffer);
}

static void begin_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct server *server = watcher->data;
    if (server->woke_us)
        server->nodes_took_us = clock_now_us() - server->woke_us - server->spent_us - server->peers_took_us;
    server->spent_us = server->peers_took_us = 0;
    for (int i = 0; i < RESUMED_PER_TURN && server->waiting; i++) {
        server->waiting->has_turn = true;
        client_stop_waiting(server->waiting, WAIT_TURN);
    }
    if (!server->waiting)
        ev_idle_stop(loop, &server->busy);
    free_closed(server);
    trim(&server->scratch);
    trim(&server->discarded);
}

static void note_waking(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop, (void)events;
    struct server *server = watcher->data;
    server->woke_us = clock_now_us();
}

/* An active idle watcher keeps the loop from sleeping. */
static void stay_awake(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

void clients_start(struct server *server)
{
    ev_prepare_init(&server->turn, begin_turn);
    ev_idle_init(&server->busy, stay_awake);
    ev_init(&server->unpause, end_pause);
    ev_check_init(&server->waking, note_waking);
    ev_set_priority(&server->waking, EV_MAXPRI);
    server->turn.data = server->waking.data = server->unpause.data = server;
    ev_check_start(server->loop, &server->waking);
    ev_prepare_start(server->loop, &server->turn);
}

void clients_stop(struct server *server)
{
    FOR_EACH_CLIENT (client, server)
        client_close(client);
    free_closed(server);
    ev_check_stop(server->loop, &server->waking);
    ev_prepare_stop(server->loop, &server->turn);
    ev_idle_stop(server->loop, &server->busy);
    ev_timer_stop(server->loop, &server->unpause);
}
