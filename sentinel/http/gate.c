#include "sentinel/http/gate.h"

#include "base/memory.h"
#include "net/connection.h"
#include "net/listener.h"
#include "sentinel/http/limits.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

enum {
    PATIENCE_MS = WEB_PATIENCE_S * 1000,
    LINGER_MS = 1000,
};

struct visitor {
    struct gate *gate;
    struct connection *outer;
    struct connection *inner; /* null until it speaks, and again once it is dismissed */
    bool served;
    bool dismissed;
    struct visitor *prev, *next;
};

struct gate {
    struct network *network;
    struct tls *tls;
    gate_admitted *admitted;
    void *owner;
    struct listener **listeners;
    size_t listener_count;
    struct visitor *visitors; /* the one that has gone longest without an answer is first */
    size_t count;
};

static void remove_visitor(struct visitor *visitor)
{
    DL_DELETE(visitor->gate->visitors, visitor);
    visitor->gate->count--;
    connection_close(visitor->outer);
    connection_close(visitor->inner);
    free(visitor);
}

/* Nothing more is read from one side until the other has taken this, which bounds the memory. */
static size_t relay(struct connection *from, struct connection *to, struct slice bytes)
{
    buffer_add_slice(connection_output(to), bytes);
    connection_pause(from);
    return bytes.length;
}

/* A close with input unread could cost the caller its answer. connection_finish would hide the descriptor from the
 * count. */
static void linger(struct visitor *visitor)
{
    shutdown(connection_fd(visitor->outer), SHUT_WR);
    connection_set_deadline(visitor->outer, LINGER_MS);
}

static size_t inner_received(void *owner, struct slice bytes)
{
    struct visitor *visitor = owner;
    return relay(visitor->inner, visitor->outer, bytes);
}

static void inner_drained(void *owner)
{
    struct visitor *visitor = owner;
    connection_resume(visitor->outer);
}

static void inner_ended(void *owner, enum connection_end end, const char *reason)
{
    (void)end, (void)reason;
    struct visitor *visitor = owner;
    visitor->inner = nullptr;
    visitor->dismissed = true;
    connection_resume(visitor->outer);
    if (connection_unsent(visitor->outer) == 0)
        linger(visitor);
}

static bool admit(struct visitor *visitor)
{
    static const struct connection_handler handler = {
        .received = inner_received, .drained = inner_drained, .ended = inner_ended};
    struct gate *gate = visitor->gate;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
        return false;
    visitor->inner = connection_accept(gate->network, pair[0], nullptr, &handler, visitor);
    gate->admitted(gate->owner, pair[1], connection_is_local(visitor->outer));
    return true;
}

static void outer_opened(void *owner)
{
    struct visitor *visitor = owner;
    connection_set_deadline(visitor->outer, PATIENCE_MS);
}

static size_t outer_received(void *owner, struct slice bytes)
{
    struct visitor *visitor = owner;
    if (visitor->dismissed)
        return bytes.length;
    if (visitor->inner || admit(visitor))
        return relay(visitor->outer, visitor->inner, bytes);
    remove_visitor(visitor);
    return bytes.length;
}

/* Only taking an answer buys time. Sending does not, however slowly it goes on. */
static void outer_drained(void *owner)
{
    struct visitor *visitor = owner;
    if (visitor->dismissed) {
        linger(visitor);
    } else if (visitor->inner) {
        visitor->served = true;
        DL_DELETE(visitor->gate->visitors, visitor);
        DL_APPEND(visitor->gate->visitors, visitor);
        connection_set_deadline(visitor->outer, PATIENCE_MS);
        connection_resume(visitor->inner);
    }
}

static void outer_ended(void *owner, enum connection_end end, const char *reason)
{
    (void)end, (void)reason;
    struct visitor *visitor = owner;
    visitor->outer = nullptr;
    remove_visitor(visitor);
}

/* A crowd that asks for nothing displaces its own, and leaves half of the places to callers that have been served. */
static struct visitor *least_deserving(const struct gate *gate)
{
    struct visitor *oldest_unserved = nullptr;
    size_t unserved = 0;
    for (struct visitor *visitor = gate->visitors; visitor; visitor = visitor->next)
        if (!visitor->served && unserved++ == 0)
            oldest_unserved = visitor;
    return unserved > WEB_MAX_CONNECTIONS / 2 ? oldest_unserved : gate->visitors;
}

static void accepted(void *owner, int fd)
{
    static const struct connection_handler handler = {
        .opened = outer_opened, .received = outer_received, .drained = outer_drained, .ended = outer_ended};
    struct gate *gate = owner;
    if (gate->count == WEB_MAX_CONNECTIONS)
        remove_visitor(least_deserving(gate));
    struct visitor *visitor = memory_new(sizeof *visitor);
    visitor->gate = gate;
    visitor->outer = connection_accept(gate->network, fd, gate->tls, &handler, visitor);
    connection_set_deadline(visitor->outer, PATIENCE_MS);
    DL_APPEND(gate->visitors, visitor);
    gate->count++;
}

static bool listen_on(struct gate *gate, const struct config *config, struct error *error)
{
    struct listen_options options = {(int)config->tcp_backlog, 0, accepted, gate};
    for (size_t i = 0; i < config->http_bind.count; i++) {
        struct listener **listener = &gate->listeners[gate->listener_count];
        if (!listener_open_tcp(gate->network, config->http_bind.items[i], (uint16_t)config->http_port, &options,
                               listener, error))
            return error_set(error, "http-port: %s", error->message);
        gate->listener_count += *listener != nullptr;
    }
    return gate->listener_count > 0 || error_set(error, "http-bind names no address that this machine has");
}

struct gate *gate_open(struct network *network, const struct config *config, struct tls *tls, gate_admitted *admitted,
                       void *owner, struct error *error)
{
    struct gate *gate = memory_new(sizeof *gate);
    *gate = (struct gate){.network = network, .tls = tls, .admitted = admitted, .owner = owner};
    gate->listeners = memory_new((config->http_bind.count + 1) * sizeof(struct listener *));
    if (listen_on(gate, config, error))
        return gate;
    gate_close(gate);
    return nullptr;
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    for (struct visitor *visitor = gate->visitors, *next; visitor; visitor = next) {
        next = visitor->next;
        remove_visitor(visitor);
    }
    for (size_t i = 0; i < gate->listener_count; i++)
        listener_close(gate->listeners[i]);
    free(gate->listeners);
    free(gate);
}
