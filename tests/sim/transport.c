/* What probe/ does for the daemon: a Picket's links to servers and peers, under the contract of election/link.h. */
#include "tests/sim/checks.h"

#include <inttypes.h>
#include <string.h>

struct transport {
    struct watcher *watcher;
    struct link *link;
    struct server *server; /* one of these two, unless nothing has the address */
    struct watcher *peer;
    struct socket *control, *gossip, *salvage;
    int64_t connect_timeout_us;
    bool gossip_worked;
    bool lacks_pause; /* as far as it knows */
    struct order order;
    struct salvage wanted;
};

static void report(struct transport *transport, struct input input)
{
    input.link = transport->link;
    picket_step(transport->watcher, &input);
}

static void disconnect(struct transport *transport)
{
    socket_close(transport->control);
    socket_close(transport->gossip);
    transport->control = transport->gossip = nullptr;
}

static struct socket *connect_to(struct transport *transport, receiver *receive)
{
    struct process *target = transport->server ? &transport->server->process : (struct process *)transport->peer;
    return socket_connect(&transport->watcher->process, target, transport->connect_timeout_us, receive, transport);
}

static void hear_gossip(struct socket *socket, struct packet *packet);

static void open_gossip(struct world *world, void *subject)
{
    (void)world;
    struct transport *transport = subject;
    if (!transport->control || transport->gossip)
        return;
    transport->gossip_worked = false;
    transport->gossip = connect_to(transport, hear_gossip);
    transport->gossip->ack_timeout_us = transport->control->ack_timeout_us;
}

static void hear_gossip(struct socket *socket, struct packet *packet)
{
    struct transport *transport = socket->owner;
    if (packet->type == PACKET_OPENED) {
        socket_signal(socket, PACKET_SUBSCRIBE);
    } else if (packet->type == PACKET_SUBSCRIBE) {
        transport->gossip_worked = true;
        report(transport, (struct input){.type = INPUT_GOSSIP, .ok = true});
    } else if (packet->type == PACKET_HELLO) {
        report(transport, (struct input){.type = INPUT_HELLO, .hello = {slice_of(packet->text), true}});
    } else {
        transport->gossip = nullptr;
        process_after(socket->process, transport->gossip_worked ? 0 : 100 * MS, open_gossip, transport);
        if (!transport->gossip_worked)
            report(transport, (struct input){.type = INPUT_GOSSIP, .ok = false});
    }
}

static void send_order(struct transport *transport)
{
    struct packet *packet = packet_new(transport->watcher->process.world, PACKET_ORDER);
    if (transport->lacks_pause) {
        transport->order.pause_ms = 0;
        transport->order.unpause = false;
    }
    packet->order = transport->order;
    socket_send(transport->control, packet);
}

static void report_info(struct transport *transport, const struct report *reply, struct input input)
{
    struct follower followers[MAX_SERVERS + 1];
    struct info_reply info = {.info = reply->info, .followers = followers};
    for (int i = 0; i < MAX_SERVERS; i++)
        if (reply->followers & (1U << i))
            followers[info.follower_count++] = (struct follower){
                .address = transport->server->shard->servers[i].process.address, .online = reply->online & (1U << i)};
    /* No two strangers share a replica. */
    uint16_t port = (uint16_t)(1 + transport->server->process.life * MAX_SERVERS + (unsigned)transport->server->index);
    if (reply->outside_follower)
        followers[info.follower_count++] = (struct follower){.address = {"10.0.2.1", port}, .online = true};
    input.info = &info;
    report(transport, input);
}

static void hear_order_reply(struct transport *transport, const struct report *reply)
{
    if (reply->result == ORDER_DONE) {
        report_info(transport, reply, (struct input){.type = INPUT_ORDER_DONE, .ok = transport->order.pause_ms > 0});
    } else if (reply->result == ORDER_FORBIDDEN) {
        transport->lacks_pause = true;
        send_order(transport);
    } else {
        report(transport, (struct input){.type = INPUT_ORDER_DONE, .text = "LOADING the dataset is being loaded"});
    }
}

static void hear_answer(struct transport *transport, const struct packet *packet)
{
    struct answer answer;
    if (packet_to_answer(packet, &answer))
        report(transport, (struct input){.type = INPUT_ANSWER, .answered = {packet->ticket, &answer}});
    else
        world_fail(transport->watcher->process.world, "contract", "an answer cannot be parsed");
}

static void report_up(struct transport *transport)
{
    const char *picket_id = transport->peer && !transport->peer->is_stock ? transport->peer->id : nullptr;
    report(transport,
           (struct input){.type = INPUT_LINK_UP, .up = {transport->watcher->process.address.host, picket_id}});
}

static void opened(struct transport *transport, struct socket *socket)
{
    if (transport->peer) {
        socket_signal(socket, PACKET_GREETING);
        return;
    }
    open_gossip(socket->process->world, transport);
    report_up(transport);
    if (socket->open)
        socket_signal(socket, PACKET_RIGHTS);
}

static void hear_control(struct socket *socket, struct packet *packet)
{
    struct transport *transport = socket->owner;
    const struct report *reply = &packet->report;
    switch (packet->type) {
    case PACKET_OPENED:
        opened(transport, socket);
        break;
    case PACKET_GREETING:
        report_up(transport);
        break;
    case PACKET_PING:
        report(transport, (struct input){.type = INPUT_PONG, .pong = packet->pong});
        break;
    case PACKET_INFO:
        report_info(transport, reply, (struct input){.type = INPUT_INFO});
        break;
    case PACKET_RIGHTS:
        transport->lacks_pause = (reply->forbidden | reply->unsupported) & RIGHT_PAUSE;
        report(transport, (struct input){.type = INPUT_RIGHTS, .rights = {reply->forbidden, reply->unsupported}});
        break;
    case PACKET_ORDER:
        hear_order_reply(transport, reply);
        break;
    case PACKET_QUESTION:
        hear_answer(transport, packet);
        break;
    default:
        disconnect(transport);
        report(transport, (struct input){.type = INPUT_LINK_DOWN, .fault = packet->fault});
    }
}

static void hear_salvage(struct socket *socket, struct packet *packet)
{
    struct transport *transport = socket->owner;
    struct world *world = socket->process->world;
    if (packet->type == PACKET_OPENED) {
        struct packet *request = packet_new(world, PACKET_SALVAGE);
        request->salvage = transport->wanted;
        socket_send(socket, request);
        return;
    }
    socket_close(socket);
    transport->salvage = nullptr;
    struct salvage_result result = {};
    if (packet->type == PACKET_CLOSED) {
        result.error = "the connection was lost";
    } else if (!packet->salvaged.ok) {
        result.error = "the node did not give the stream";
    } else if (transport->watcher->disk_failures > 0) {
        result.error = "the disk is full";
    } else {
        struct shard *shard = transport->server->shard;
        shard->salvaged = writes_union(shard->salvaged, packet->salvaged.writes);
        result.bytes = result.writes = writes_count(packet->salvaged.writes);
        result.path = result.writes > 0 || transport->wanted.snapshot ? "salvage/file" : nullptr;
        world->statistics[STAT_SALVAGES] += result.writes > 0;
    }
    report(transport, (struct input){.type = INPUT_SALVAGED, .salvaged = result});
}

static void start_salvage(struct transport *transport, const struct salvage *salvage)
{
    TRACE(&transport->watcher->process, "salvages %s from %s: id %.4s, %" PRId64 " to %" PRId64,
          salvage->snapshot ? "a snapshot" : "the stream", transport->server->process.name, salvage->history,
          salvage->from_offset, salvage->to_offset);
    if (transport->salvage)
        world_fail(transport->watcher->process.world, "contract", "two salvages of one node at once");
    transport->wanted = *salvage;
    transport->salvage = connect_to(transport, hear_salvage);
    transport->salvage->ack_timeout_us = SECOND;
}

static void open_control(struct watcher *watcher, const struct effect *effect)
{
    struct world *world = watcher->process.world;
    struct link *link = effect->link;
    if (!link->transport)
        link->transport = world_allocate(world, sizeof(struct transport));
    struct transport *transport = link->transport;
    if (transport->control)
        world_fail(world, "contract", "%s connects a link that is open", watcher->process.name);
    transport->watcher = watcher;
    transport->link = link;
    transport->server = fleet_server_at(world, &link->address);
    transport->peer = fleet_watcher_at(world, &link->address);
    transport->connect_timeout_us = effect->connect.timeout_ms * MS;
    transport->control = connect_to(transport, hear_control);
    transport->control->ack_timeout_us = effect->connect.ack_timeout_ms * MS;
}

static void publish(struct transport *transport, const char *text)
{
    struct socket *socket = transport->peer ? transport->control : transport->gossip;
    check_hello(transport->watcher, text);
    if (socket && (transport->peer || transport->gossip_worked))
        socket_send_hello(socket, text);
}

static void ask(struct transport *transport, const struct effect *effect)
{
    static const char *const intents[] = {"an opinion", "a vote", "a vote to switch over", "a release", "a claim"};
    const struct question *question = effect->ask.question;
    struct process *process = &transport->watcher->process;
    if (question->intent != INTENT_OPINION || process->world->trace_packets)
        TRACE(process, "asks %s for %s in epoch %" PRId64, transport->peer->process.name, intents[question->intent],
              question->epoch);
    struct packet *packet = packet_of_question(process->world, question);
    packet->ticket = effect->ask.ticket;
    socket_send(transport->control, packet);
}

static void request(struct transport *transport, const struct effect *effect)
{
    switch (effect->type) {
    case EFFECT_PING:
        socket_signal(transport->control, PACKET_PING);
        break;
    case EFFECT_INFO:
        socket_signal(transport->control, PACKET_INFO);
        break;
    case EFFECT_PUBLISH:
        publish(transport, effect->text);
        break;
    case EFFECT_ORDER:
        check_order_sent(transport->watcher, transport->server, effect->order);
        transport->order = *effect->order;
        send_order(transport);
        break;
    case EFFECT_ASK:
        ask(transport, effect);
        break;
    default:
        world_fail(transport->watcher->process.world, "contract", "effect %d has no cause here", effect->type);
    }
}

void transport_carry_out(struct watcher *watcher, const struct effect *effect)
{
    if (effect->type == EFFECT_CONNECT) {
        open_control(watcher, effect);
        return;
    }
    struct transport *transport = effect->link->transport;
    bool ends_salvage = effect->type == EFFECT_FORGET || effect->type == EFFECT_CANCEL_SALVAGE;
    bool ends_link = effect->type == EFFECT_FORGET || effect->type == EFFECT_DISCONNECT;
    if (transport && ends_salvage) {
        socket_close(transport->salvage);
        transport->salvage = nullptr;
    }
    if (transport && ends_link)
        disconnect(transport);
    if (ends_salvage || ends_link)
        return;
    if (transport && effect->type == EFFECT_SALVAGE)
        start_salvage(transport, effect->salvage);
    else if (transport && transport->control && transport->control->established)
        request(transport, effect);
    else if (!transport || transport->control) /* one for a link that has just gone down is dropped */
        world_fail(watcher->process.world, "contract", "%s makes a request on a closed link", watcher->process.name);
}
