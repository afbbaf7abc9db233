#include "tests/sim/server.h"

#include "tests/sim/checks.h"
#include "tests/sim/fleet.h"

#include <inttypes.h>
#include <string.h>

enum {
    WRITE_BYTES = 30,
    PING_BYTES = 14,
    HELLO_BYTES = 130,
    STRANGER_KEYS = 1000,
};

static const struct plan *plan_of(const struct server *server)
{
    return &server->process.world->plan;
}

bool server_is_paused(const struct server *server)
{
    return server->process.world->now_us < server->paused_until_us;
}

bool server_is_writable(const struct server *server)
{
    return server->process.running && !server->process.frozen && !server->place.replica && !server->loading &&
           !server_is_paused(server);
}

/* A primary counts bytes only while it has a backlog. */
static void propagate(struct server *server, struct writes writes, int64_t bytes)
{
    replication_feed(server, writes, server->data.offset + (server->backlog_active ? bytes : 0));
}

/* Clients find a server through any supervisor, however stale, and stay until they are dropped. */
bool server_write(struct server *server)
{
    struct shard *shard = server->shard;
    if (!server_is_writable(server) || server->stranger || shard->write_count == MAX_WRITES)
        return false;
    server->has_clients = server->has_clients || fleet_announces(server);
    if (!server->has_clients)
        return false;
    int number = shard->write_count++;
    struct writes write = {};
    writes_add(&write, number);
    propagate(server, write, WRITE_BYTES);
    shard->write_offsets[number] = server->data.offset;
    TRACE(&server->process, "acknowledges write %d, at offset %" PRId64, number, server->data.offset);
    check_write(server, number);
    return true;
}

/* The writes that matter are those just before and just after a supervisor looks or acts. */
static void maybe_write(struct server *server)
{
    if (plan_of(server)->writers && random_percent(server->process.world, 40))
        server_write(server);
}

static void describe_replica(const struct server *server, struct node_info *info)
{
    static const struct address parking = {.host = "127.0.0.1"};
    info->role = ROLE_REPLICA;
    info->upstream = server->place.upstream ? server->place.upstream->process.address : parking;
    info->link_up = server->upstream_state == UPSTREAM_UP;
    info->syncing = server->upstream_state == UPSTREAM_SYNCING;
    if (!info->link_up)
        info->link_down_s = server->link_down_us ? (server->process.world->now_us - server->link_down_us) / SECOND : -1;
    info->priority = plan_of(server)->priorities[server->index];
    if (!server->can_resume)
        info->offset = 1;
}

static void describe(const struct server *server, struct report *report)
{
    const struct plan *plan = plan_of(server);
    int keys = server->loading ? 0 : writes_count(server->data.writes) + (server->stranger ? STRANGER_KEYS : 0);
    report->info = (struct node_info){
        .role = ROLE_PRIMARY,
        .uptime_s = (server->process.world->now_us - server->process.started_us) / SECOND,
        .loading = server->loading,
        .append_only = plan->persistence == PERSIST_APPEND_ONLY && !server->loading,
        .has_config_file = !plan->no_config_file,
        .keys = keys,
        .databases = keys > 0,
        .fork_offset = -1,
        .offset = server->data.offset,
        .backlog_active = server->backlog_active,
        .backlog_first_offset = server->backlog_active ? replication_backlog_first(server) : 0,
        .backlog_size = plan->backlog_size,
        .min_replicas_good = -1,
        .priority = 100,
        .announced = true,
    };
    struct node_info *info = &report->info;
    memcpy(info->run_id, server->run_id, ID_SIZE);
    if (plan->version != REDIS_3) {
        memcpy(info->history, server->data.history, ID_SIZE);
        memcpy(info->parent_history, server->parent_history, ID_SIZE);
        info->fork_offset = server->fork_offset;
    }
    if (server->place.replica)
        describe_replica(server, info);
    report->followers = 0;
    for (int i = 0; i < plan->servers; i++)
        report->followers |= server->followers[i] ? 1U << i : 0;
    report->online = server->online;
    report->outside_follower = server->stranger;
}

static struct packet *report_of(const struct server *server, enum packet_type type)
{
    const struct plan *plan = plan_of(server);
    struct packet *reply = packet_new(server->process.world, type);
    describe(server, &reply->report);
    reply->report.forbidden = plan->stock_acl ? RIGHT_PAUSE | RIGHT_SYNC : 0;
    reply->report.unsupported = plan->version == REDIS_3 ? RIGHT_PAUSE : 0;
    reply->report.result = ORDER_DONE;
    return reply;
}

static void pause_may_be_over(struct world *world, void *subject)
{
    (void)world;
    replication_apply_held(subject);
}

/* A pause cannot be shortened, except by CLIENT UNPAUSE. */
void server_pause(struct server *server, int64_t duration_us)
{
    int64_t until_us = server->process.world->now_us + duration_us;
    if (until_us > server->paused_until_us)
        server->paused_until_us = until_us;
    process_after(&server->process, duration_us, pause_may_be_over, server);
}

void server_drop_clients(struct server *server, const struct socket *except)
{
    server->has_clients = false;
    FOR_EACH_SAFE (socket, server->process.sockets)
        if (socket != except && socket->other->process->host < MAX_WATCHERS)
            socket_close(socket);
}

static void trace_order(struct server *server, const struct socket *socket, const struct order *order)
{
    static const char *const roles[] = {"", " promote", " follow ", " park"};
    const struct server *target =
        order->role == FOLLOW ? fleet_server_at(server->process.world, &order->target) : nullptr;
    char pause[32] = "";
    if (order->pause_ms)
        text_format(pause, sizeof pause, " pause %" PRId64, order->pause_ms);
    TRACE(&server->process, "obeys %s:%s%s%s%s%s%s%s (id %.4s, offset %" PRId64 ", %d keys)",
          socket->other->process->name, roles[order->role], target ? target->process.name : "", pause,
          order->unpause ? " unpause" : "", order->drop_clients ? " drop-clients" : "",
          order->drop_replicas ? " drop-replicas" : "", order->persist ? " persist" : "", server->data.history,
          server->data.offset, writes_count(server->data.writes));
}

static void carry_out(struct server *server, struct socket *socket, const struct order *order)
{
    struct world *world = server->process.world;
    if (order->role != KEEP_ROLE) {
        struct place place = {order->role != PROMOTE,
                              order->role == FOLLOW ? fleet_server_at(world, &order->target) : nullptr};
        check_role_change(server, (const struct watcher *)socket->other->process, place);
        replication_place(server, place);
    }
    if (order->pause_ms)
        server_pause(server, order->pause_ms * MS);
    if (order->unpause) {
        server->paused_until_us = 0;
        process_after(&server->process, 0, pause_may_be_over, server);
    }
    if (order->drop_clients)
        server_drop_clients(server, socket);
    if (order->drop_replicas)
        replication_drop_followers(server);
    if (order->persist && !world->plan.no_config_file)
        server->configured = server->place;
    if (world->trace)
        trace_order(server, socket, order);
}

/* One command that is forbidden, or not allowed while loading, aborts the whole transaction. */
static void obey(struct server *server, struct socket *socket, const struct order *order)
{
    enum order_result result = ORDER_DONE;
    if ((order->pause_ms || order->unpause) && !plan_can_pause(plan_of(server)))
        result = ORDER_FORBIDDEN;
    else if (server->loading && order->role != KEEP_ROLE)
        result = ORDER_LOADING;
    if (result == ORDER_DONE)
        carry_out(server, socket, order);
    else
        TRACE(&server->process, "refuses an order from %s", socket->other->process->name);
    struct packet *reply = report_of(server, PACKET_ORDER);
    reply->report.result = result;
    socket_send(socket, reply);

    /* The primary's own ping to its replicas moves the offset even during a pause. */
    if (!server->place.replica && random_percent(server->process.world, 5))
        propagate(server, (struct writes){}, PING_BYTES);
}

static void give_salvage(struct server *server, struct socket *socket, const struct salvage *salvage)
{
    struct packet *reply = packet_new(server->process.world, PACKET_SALVAGE);
    reply->salvaged.writes = server->data.writes;
    bool refuses = plan_of(server)->stock_acl || server->loading ||
                   (server->place.replica && server->upstream_state != UPSTREAM_UP);
    reply->salvaged.ok =
        !refuses && (salvage->snapshot || replication_read_backlog(server, salvage->history, salvage->from_offset,
                                                                   salvage->to_offset, &reply->salvaged.writes));
    socket_send(socket, reply);
}

/* A write pause blocks PUBLISH. The hello is dropped here, since a later one says the same. */
static void publish(struct server *server, const struct socket *sender, const char *text)
{
    if (server_is_paused(server))
        return;
    FOR_EACH (socket, server->process.sockets)
        if (socket->subscribed && socket != sender)
            socket_send_hello(socket, text);
    if (!server->place.replica)
        propagate(server, (struct writes){}, HELLO_BYTES);
}

static void answer_ping(struct server *server, struct socket *socket)
{
    struct packet *reply = packet_new(server->process.world, PACKET_PING);
    reply->pong = server->loading ? PONG_LOADING : PONG_OK;
    socket_send(socket, reply);
}

static void serve(struct socket *socket, struct packet *packet)
{
    struct server *server = (struct server *)socket->process;
    switch (packet->type) {
    case PACKET_PING:
        answer_ping(server, socket);
        break;
    case PACKET_INFO:
    case PACKET_RIGHTS:
        socket_send(socket, report_of(server, packet->type));
        maybe_write(server);
        break;
    case PACKET_ORDER:
        maybe_write(server);
        obey(server, socket, &packet->order);
        maybe_write(server);
        break;
    case PACKET_SALVAGE:
        give_salvage(server, socket, &packet->salvage);
        break;
    case PACKET_SUBSCRIBE:
        socket->subscribed = true;
        socket_signal(socket, PACKET_SUBSCRIBE);
        break;
    case PACKET_HELLO:
        publish(server, socket, packet->text);
        break;
    default:
        replication_serve(server, socket, packet);
    }
}

void server_init(struct server *server, struct shard *shard, int index)
{
    server->process.serve = serve;
    server->shard = shard;
    server->index = index;
    server->configured = (struct place){index > 0, index > 0 ? &shard->servers[0] : nullptr};
}

void server_save(struct server *server)
{
    if (!server->loading && !server->stranger)
        server->snapshot = server->data;
}

/* A snapshot tells a replica where to resume. Only from Redis 7 on does it tell a primary where it came from. */
static void load_snapshot(struct server *server)
{
    enum version version = plan_of(server)->version;
    server->data.writes = server->snapshot.writes;
    if (!server->snapshot.history[0] || version == REDIS_3)
        return;
    server->hidden_writes =
        writes_minus(server->data.writes, writes_minus(server->data.writes, server->shard->uncounted));
    if (server->place.replica) {
        server->data = server->snapshot;
        server->can_resume = true;
    } else if (version == REDIS_7) {
        memcpy(server->parent_history, server->snapshot.history, ID_SIZE);
        server->fork_offset = server->backlog_start = server->data.offset = server->snapshot.offset;
        server->backlog_active = true;
    }
}

static void finish_loading(struct world *world, void *subject)
{
    struct server *server = subject;
    server->loading = false;
    if (world->plan.persistence == PERSIST_APPEND_ONLY)
        server->data.writes = server->append_only_file;
    else
        load_snapshot(server);
    TRACE(&server->process, "is ready as %s%s, with %d keys (id %.4s, offset %" PRId64 ")",
          server->place.replica ? "a replica of " : "a primary",
          server->place.upstream ? server->place.upstream->process.name : "", writes_count(server->data.writes),
          server->data.history, server->data.offset);
    replication_connect(server);
}

static void begin_life(struct server *server)
{
    process_start(&server->process);
    random_id(server->process.world, server->run_id);
    random_id(server->process.world, server->data.history);
    server->fork_offset = -1;
}

void server_start_stranger(struct server *server)
{
    TRACE(&server->process, "is now another application's primary");
    begin_life(server);
    server->stranger = server->backlog_active = true;
}

void server_start(struct server *server)
{
    struct world *world = server->process.world;
    begin_life(server);
    server->place = server->configured;
    bool has_file = writes_first(writes_union(server->append_only_file, server->snapshot.writes)) >= 0;
    if (has_file && random_percent(world, 50)) {
        TRACE(&server->process, "starts loading");
        server->loading = true;
        process_after(&server->process, random_duration(world, MS, SECOND), finish_loading, server);
    } else {
        finish_loading(world, server);
    }
}

static void leave_on_disk(struct server *server, enum stop how)
{
    struct world *world = server->process.world;
    if (how == STOP_CLEAN && world->plan.persistence == PERSIST_SNAPSHOT)
        server_save(server);
    if (world->plan.persistence == PERSIST_APPEND_ONLY && !server->loading)
        server->append_only_file = server->data.writes;
    if (how == STOP_POWER_LOSS) {
        struct writes tail = {};
        for (int number = server->shard->write_count - 1; number > 0 && random_percent(world, 70); number--)
            writes_add(&tail, number);
        server->append_only_file = writes_minus(server->append_only_file, tail);
    }
    if (how == STOP_LOSE_DISK) {
        server->append_only_file = (struct writes){};
        server->snapshot = (struct dataset){};
    }
}

void server_stop(struct server *server, enum stop how)
{
    static const char *const ways[] = {"crashes", "shuts down", "loses power", "crashes and loses its disk"};
    struct world *world = server->process.world;
    TRACE(&server->process, "%s", ways[how]);
    if (!server->stranger)
        leave_on_disk(server, how);
    network_kill(&server->process);
    if (random_percent(world, 30))
        server->process.accepts_until_us = world->now_us + 3 * world->plan.latency_us;
    *server = (struct server){
        .process = server->process,
        .shard = server->shard,
        .index = server->index,
        .configured = server->configured,
        .snapshot = server->snapshot,
        .append_only_file = server->append_only_file,
        .lag_us = server->lag_us,
    };
}
