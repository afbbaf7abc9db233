#include "tests/sim/network.h"

#include <stddef.h>
#include <string.h>
#include <utlist.h>

constexpr int64_t RETRANSMIT_US = 200 * MS;
constexpr int64_t SYN_RETRY_US = SECOND;

static const char *const packet_names[] = {"opened",   "closed",    "ping",      "greeting", "info",     "rights",
                                           "order",    "salvage",   "subscribe", "hello",    "question", "psync",
                                           "continue", "full sync", "payload",   "stream"};

void packets_append(struct packets *packets, struct packet *packet)
{
    packet->next = nullptr;
    *(packets->first ? &packets->last->next : &packets->first) = packet;
    packets->last = packet;
}

struct packet *packets_take(struct packets *packets)
{
    struct packet *packet = packets->first;
    if (packet)
        packets->first = packet->next;
    return packet;
}

struct packet *packet_new(struct world *world, enum packet_type type)
{
    struct packet *packet = world->spare_packets;
    if (packet)
        world->spare_packets = packet->next;
    else
        packet = world_allocate(world, sizeof *packet);
    memset(packet, 0, offsetof(struct packet, text));
    packet->type = type;
    return packet;
}

static void packet_free(struct world *world, struct packet *packet)
{
    packet->next = world->spare_packets;
    world->spare_packets = packet;
}

static struct path *path_from(const struct socket *socket)
{
    return &socket->process->world->paths[socket->process->host][socket->other->process->host];
}

static bool is_cut_either_way(const struct socket *socket)
{
    return path_from(socket)->cuts > 0 || path_from(socket->other)->cuts > 0;
}

static int64_t latency_from(const struct socket *socket)
{
    struct world *world = socket->process->world;
    const struct path *path = path_from(socket);
    int64_t most_us = world->plan.latency_us + (path->slowdowns > 0 ? path->delay_us : 0);
    return random_between(world, most_us / 4, most_us);
}

static void unlist(struct socket *socket)
{
    socket->open = false;
    DL_DELETE(socket->process->sockets, socket);
}

static void read_one(struct world *world, void *subject)
{
    struct socket *socket = subject;
    struct packet *packet = packets_take(&socket->received);
    if (socket->open) {
        if (world->trace_packets)
            TRACE(socket->process, "  %s from %s %s", packet_names[packet->type], socket->other->process->name,
                  packet->type == PACKET_HELLO ? packet->text : "");
        if (packet->type == PACKET_CLOSED)
            unlist(socket);
        socket->receive(socket, packet);
    }
    packet_free(world, packet);
}

static void hand_over(struct socket *socket, struct packet *packet)
{
    struct process *process = socket->process;
    if (!socket->open) {
        packet_free(process->world, packet);
        return;
    }
    packets_append(&socket->received, packet);
    if (process->frozen)
        process_after(process, 0, read_one, socket);
    else
        read_one(process->world, socket);
}

static struct packet *closing(struct world *world, enum link_fault fault)
{
    struct packet *packet = packet_new(world, PACKET_CLOSED);
    packet->fault = fault;
    return packet;
}

/* What waits for a cut path, or in the sender's own buffer, goes with the connection. */
static void send_reset(struct socket *socket)
{
    struct world *world = socket->process->world;
    if (socket->stalled || socket->lag_us > 0)
        while (socket->sent.first)
            packet_free(world, packets_take(&socket->sent));
    socket->lag_us = 0;
    if (socket->other->open)
        socket_send(socket, closing(world, LINK_RESET));
}

static void ack_overdue(struct world *world, void *subject)
{
    struct socket *socket = subject;
    socket->awaits_ack = false;
    if (socket->open && is_cut_either_way(socket)) {
        send_reset(socket);
        hand_over(socket, closing(world, LINK_UNREACHABLE));
    }
}

static void arrive(struct world *world, void *subject)
{
    struct socket *socket = subject;
    if (socket->stalled || !socket->sent.first)
        return;
    if (socket->open && socket->ack_timeout_us > 0 && !socket->awaits_ack && is_cut_either_way(socket)) {
        socket->awaits_ack = true;
        world_after(world, socket->ack_timeout_us, ack_overdue, socket);
    }
    if (path_from(socket)->cuts > 0) {
        socket->stalled = true;
        LL_PREPEND2(world->stalled, socket, next_stalled);
        return;
    }
    while (socket->sent.first && socket->sent.first->due_us <= world->now_us)
        hand_over(socket->other, packets_take(&socket->sent));
}

void socket_send(struct socket *socket, struct packet *packet)
{
    struct world *world = socket->process->world;
    packet->due_us = world->now_us + latency_from(socket) + socket->lag_us;
    if (socket->sent.first && packet->due_us < socket->sent.last->due_us)
        packet->due_us = socket->sent.last->due_us;
    packets_append(&socket->sent, packet);
    world_after(world, packet->due_us - world->now_us, arrive, socket);
}

void socket_signal(struct socket *socket, enum packet_type type)
{
    socket_send(socket, packet_new(socket->process->world, type));
}

void socket_send_hello(struct socket *socket, const char *text)
{
    struct world *world = socket->process->world;
    struct packet *packet = packet_new(world, PACKET_HELLO);
    if (!slice_copy(slice_of(text), packet->text, sizeof packet->text))
        world_fail(world, "contract", "a hello does not fit a packet");
    socket_send(socket, packet);
}

static void connect_overdue(struct world *world, void *subject)
{
    hand_over(subject, closing(world, LINK_UNREACHABLE));
}

static void syn_arrives(struct world *world, void *subject)
{
    struct socket *socket = subject;
    struct socket *accepted = socket->other;
    struct process *listener = accepted->process;
    int64_t left_us = socket->connect_by_us - world->now_us;
    if (!socket->open)
        return;
    if (left_us < 0 || is_cut_either_way(socket)) {
        if (left_us > SYN_RETRY_US)
            world_after(world, SYN_RETRY_US, syn_arrives, socket);
        else
            world_after(world, left_us > 0 ? left_us : 0, connect_overdue, socket);
    } else if (listener->running && accepted->receive) {
        accepted->open = accepted->established = socket->established = true;
        DL_APPEND(listener->sockets, accepted);
        socket_signal(accepted, PACKET_OPENED);
    } else if (world->now_us < listener->accepts_until_us) {
        socket->established = true;
        socket_signal(accepted, PACKET_OPENED);
        socket_send(accepted, closing(world, LINK_RESET));
    } else {
        socket_send(accepted, closing(world, LINK_REFUSED));
    }
}

struct socket *socket_connect(struct process *from, struct process *to, int64_t timeout_us, receiver *receive,
                              void *owner)
{
    struct world *world = from->world;
    struct socket *ends = world_allocate(world, 2 * sizeof *ends);
    ends[0] = (struct socket){.process = from, .other = &ends[1], .open = true, .receive = receive, .owner = owner};
    ends[1] = (struct socket){.process = to ? to : from, .other = &ends[0], .receive = to ? to->serve : nullptr};
    ends[0].connect_by_us = world->now_us + timeout_us;
    DL_APPEND(from->sockets, &ends[0]);
    world_after(world, latency_from(&ends[0]), syn_arrives, &ends[0]);
    return &ends[0];
}

void socket_close(struct socket *socket)
{
    if (!socket || !socket->open)
        return;
    unlist(socket);
    send_reset(socket);
}

void socket_break(struct socket *socket)
{
    if (!socket->established)
        return;
    send_reset(socket);
    send_reset(socket->other);
    path_note_trouble(socket->process->world, path_from(socket));
}

void network_kill(struct process *process)
{
    process_stop(process);
    while (process->sockets)
        socket_close(process->sockets);
}

void path_note_trouble(struct world *world, struct path *path)
{
    bool lasts = path->cuts > 0 || path->slowdowns > 0;
    path->troubled_us = lasts ? NEVER : world->now_us + RETRANSMIT_US + path->delay_us;
}

void network_slow(struct world *world, int from, int to, int64_t delay_us)
{
    struct path *path = &world->paths[from][to];
    if (delay_us > path->delay_us)
        path->delay_us = delay_us;
    path->slowdowns++;
    path_note_trouble(world, path);
}

void network_clear(struct world *world, int from, int to)
{
    world->paths[from][to].slowdowns--;
    path_note_trouble(world, &world->paths[from][to]);
}

void network_cut(struct world *world, int from, int to)
{
    world->paths[from][to].cuts++;
    path_note_trouble(world, &world->paths[from][to]);
}

static void retransmit(struct world *world, void *subject)
{
    struct socket *socket = subject;
    socket->stalled = false;
    arrive(world, socket);
}

void network_mend(struct world *world, int from, int to)
{
    world->paths[from][to].cuts--;
    path_note_trouble(world, &world->paths[from][to]);
    for (struct socket **place = &world->stalled; *place;) {
        struct socket *socket = *place;
        if (path_from(socket)->cuts > 0) {
            place = &socket->next_stalled;
            continue;
        }
        *place = socket->next_stalled;
        world_after(world, random_between(world, 0, RETRANSMIT_US), retransmit, socket);
    }
}

bool network_is_calm(const struct process *a, const struct process *b, int64_t since_us)
{
    const struct world *world = a->world;
    return process_is_calm(a, since_us) && process_is_calm(b, since_us) &&
           world->paths[a->host][b->host].troubled_us <= since_us &&
           world->paths[b->host][a->host].troubled_us <= since_us;
}
