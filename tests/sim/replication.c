/* Replication between modelled servers: ids, offsets, the backlog, and partial and full syncs. */
#include "tests/sim/checks.h"
#include "tests/sim/fleet.h"

#include <string.h>

constexpr int64_t REPLICATION_TIMEOUT_US = 60 * SECOND;

static struct server *server_at_other_end(const struct socket *socket)
{
    return (struct server *)socket->other->process;
}

static void send_dataset(struct socket *socket, enum packet_type type, const struct dataset *dataset)
{
    struct packet *packet = packet_new(socket->process->world, type);
    packet->dataset = *dataset;
    socket->lag_us = server_at_other_end(socket)->lag_us;
    socket_send(socket, packet);
}

/* The primary's side. */

static void drop_follower(struct server *server, int index)
{
    socket_close(server->followers[index]);
    server->followers[index] = nullptr;
    server->online &= ~(1U << index);
    server->awaiting_payload &= ~(1U << index);
}

void replication_drop_followers(struct server *server)
{
    for (int i = 0; i < MAX_SERVERS; i++)
        drop_follower(server, i);
}

void replication_feed(struct server *server, struct writes writes, int64_t offset)
{
    server->data.writes = writes_union(server->data.writes, writes);
    server->data.offset = offset;
    if (server->backlog_active)
        server->backlog = writes_union(server->backlog, writes);
    for (int i = 0; i < MAX_SERVERS; i++)
        if (server->online & (1U << i))
            send_dataset(server->followers[i], PACKET_STREAM, &(struct dataset){.writes = writes, .offset = offset});
}

static void start_backlog(struct server *server)
{
    server->backlog_active = true;
    server->backlog_start = server->data.offset;
    server->backlog = (struct writes){};
}

int64_t replication_backlog_first(const struct server *server)
{
    int64_t trimmed = server->data.offset - server->process.world->plan.backlog_size;
    return (trimmed > server->backlog_start ? trimmed : server->backlog_start) + 1;
}

bool replication_read_backlog(const struct server *server, const char *history, int64_t from_offset, int64_t to_offset,
                              struct writes *writes)
{
    bool shares = strcmp(history, server->data.history) == 0 ||
                  (history[0] && strcmp(history, server->parent_history) == 0 && from_offset <= server->fork_offset);
    if (!shares || !server->backlog_active || from_offset + 1 < replication_backlog_first(server) ||
        from_offset > server->data.offset)
        return false;
    *writes = (struct writes){};
    for (int number = 0; number < server->shard->write_count; number++) {
        int64_t offset = server->shard->write_offsets[number];
        if (writes_has(&server->backlog, number) && offset > from_offset && offset <= to_offset)
            writes_add(writes, number);
    }
    return true;
}

/* Neither a pause nor, from Redis 7 on, a change of role stops a sync that is queued. */
static void send_payload(struct world *world, void *subject)
{
    struct socket *socket = subject;
    struct server *server = (struct server *)socket->process;
    unsigned bit = 1U << server_at_other_end(socket)->index;
    if (!socket->open || !(server->awaiting_payload & bit))
        return;
    server->awaiting_payload &= ~bit;
    server->online |= bit;
    if (world->plan.version != REDIS_7)
        server_save(server);
    socket_signal(socket, PACKET_FULL_SYNC);
    send_dataset(socket, PACKET_PAYLOAD, &server->data);
}

static void queue_full_sync(struct server *server, struct socket *socket)
{
    struct world *world = server->process.world;
    if (!server->backlog_active) {
        random_id(world, server->data.history);
        server->parent_history[0] = '\0';
        server->fork_offset = -1;
        start_backlog(server);
    }
    TRACE(&server->process, "queues a full sync for %s", socket->other->process->name);
    server->awaiting_payload |= 1U << server_at_other_end(socket)->index;
    int64_t delay_us = world->plan.version == REDIS_7 ? 5 * SECOND : random_between(world, 20 * MS, 100 * MS);
    process_after(&server->process, delay_us, send_payload, socket);
}

void replication_serve(struct server *server, struct socket *socket, const struct packet *packet)
{
    if (socket->other->process->host < MAX_WATCHERS)
        return;
    int index = server_at_other_end(socket)->index;
    if (packet->type == PACKET_CLOSED) {
        if (server->followers[index] == socket)
            drop_follower(server, index);
        return;
    }
    if (server->loading || server->stranger || (server->place.replica && server->upstream_state != UPSTREAM_UP)) {
        socket_close(socket);
        return;
    }
    drop_follower(server, index);
    server->followers[index] = socket;
    struct dataset missing = server->data;
    if (replication_read_backlog(server, packet->dataset.history, packet->dataset.offset, INT64_MAX, &missing.writes)) {
        server->online |= 1U << index;
        send_dataset(socket, PACKET_CONTINUE, &missing);
    } else {
        queue_full_sync(server, socket);
    }
}

/* The replica's side. */

static void shift_history(struct server *server, const char *history)
{
    if (server->process.world->plan.version != REDIS_3) {
        memcpy(server->parent_history, server->data.history, ID_SIZE);
        server->fork_offset = server->data.offset;
    }
    memcpy(server->data.history, history, ID_SIZE);
    replication_drop_followers(server);
}

/* A paused replica applies nothing, and what it has not applied goes with the link. */
void replication_apply_held(struct server *server)
{
    if (server->unapplied.offset == 0 || server->loading || server_is_paused(server))
        return;
    replication_feed(server, server->unapplied.writes, server->unapplied.offset);
    server->unapplied = (struct dataset){};
}

static void receive_stream(struct server *server, const struct dataset *stream)
{
    server->unapplied.writes = writes_union(server->unapplied.writes, stream->writes);
    server->unapplied.offset = stream->offset;
    replication_apply_held(server);
}

static void resume(struct server *server, const struct dataset *missing)
{
    TRACE(&server->process, "resumes from %s", server->place.upstream->process.name);
    if (strcmp(missing->history, server->data.history) != 0)
        shift_history(server, missing->history);
    if (!server->backlog_active)
        start_backlog(server);
    server->upstream_state = UPSTREAM_UP;
    check_sync(server, server->place.upstream);
    receive_stream(server, missing);
}

static void finish_full_sync(struct world *world, void *subject)
{
    struct server *server = subject;
    server->loading = false;
    server->data = server->incoming;
    server->parent_history[0] = '\0';
    server->fork_offset = -1;
    server->can_resume = true;
    start_backlog(server);
    TRACE(&server->process, "has loaded %d keys from %s (id %.4s)", writes_count(server->data.writes),
          server->place.upstream->process.name, server->data.history);
    if (server->upstream_socket) {
        server->upstream_state = UPSTREAM_UP;
        replication_apply_held(server);
    } else {
        server->upstream_state = UPSTREAM_DOWN;
        server->link_down_us = world->now_us;
        replication_connect(server);
    }
}

/* The payload is written to disk whatever the persistence, so a replica may later restart with an old copy. */
static void wipe_and_load(struct server *server, const struct dataset *payload)
{
    struct world *world = server->process.world;
    TRACE(&server->process, "wipes %d keys", writes_count(server->data.writes));
    check_wipe(server, payload->writes);
    check_sync(server, server->place.upstream);
    replication_drop_followers(server);
    server->data.writes = (struct writes){};
    server->snapshot = server->incoming = *payload;
    if (world->plan.persistence == PERSIST_APPEND_ONLY)
        server->append_only_file = payload->writes;
    server->loading = true;
    process_after(&server->process, random_duration(world, 100, 200 * MS), finish_full_sync, server);
}

static void leave_upstream(struct server *server)
{
    if (server->upstream_state == UPSTREAM_UP)
        server->link_down_us = server->process.world->now_us;
    socket_close(server->upstream_socket);
    server->upstream_socket = nullptr;
    server->unapplied = (struct dataset){};
    if (!server->loading)
        server->upstream_state = UPSTREAM_DOWN;
}

static void retry(struct world *world, void *subject)
{
    (void)world;
    struct server *server = subject;
    server->retry_set = false;
    replication_connect(server);
}

/* A working link is tried again at once, and after that on the server's one-second timer. */
static void lose_upstream(struct server *server)
{
    struct world *world = server->process.world;
    bool worked = server->upstream_state == UPSTREAM_UP;
    leave_upstream(server);
    if (worked)
        TRACE(&server->process, "loses its link");
    if (worked && world->plan.version != REDIS_3) {
        replication_connect(server);
    } else if (!server->retry_set) {
        server->retry_set = true;
        process_after(&server->process, SECOND - (world->now_us - server->process.started_us) % SECOND, retry, server);
    }
}

static void hear_upstream(struct socket *socket, struct packet *packet)
{
    struct server *server = socket->owner;
    switch (packet->type) {
    case PACKET_OPENED:
        send_dataset(socket, PACKET_PSYNC, server->can_resume ? &server->data : &(struct dataset){});
        break;
    case PACKET_CONTINUE:
        resume(server, &packet->dataset);
        break;
    case PACKET_FULL_SYNC:
        server->upstream_state = UPSTREAM_SYNCING;
        break;
    case PACKET_PAYLOAD:
        wipe_and_load(server, &packet->dataset);
        break;
    case PACKET_STREAM:
        receive_stream(server, &packet->dataset);
        break;
    default:
        lose_upstream(server);
    }
}

void replication_connect(struct server *server)
{
    if (!server->place.upstream || server->upstream_socket || server->loading)
        return;
    server->upstream_state = UPSTREAM_CONNECTING;
    server->upstream_socket = socket_connect(&server->process, &server->place.upstream->process, REPLICATION_TIMEOUT_US,
                                             hear_upstream, server);
}

void replication_place(struct server *server, struct place place)
{
    struct world *world = server->process.world;
    if (place.replica == server->place.replica && place.upstream == server->place.upstream)
        return;
    leave_upstream(server);
    if (!place.replica) {
        char history[ID_SIZE];
        random_id(world, history);
        shift_history(server, history);
        server->link_down_us = 0;
    } else if (!server->place.replica) {
        server->can_resume = world->plan.version != REDIS_3;
    }
    /* From Redis 7 on, followers stay and drain what was already written. */
    if (world->plan.version != REDIS_7)
        replication_drop_followers(server);
    server->place = place;
    replication_connect(server);
}
