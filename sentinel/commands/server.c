#include "sentinel/commands/server.h"

#include "base/memory.h"
#include "net/clock.h"
#include "net/listener.h"
#include "net/worker.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/denials.h"
#include "sentinel/commands/seats.h"
#include "sentinel/commands/users.h"

#include <stdlib.h>

static void accept_plain(void *owner, int fd)
{
    client_accept(owner, fd, nullptr, false);
}

static void accept_tls(void *owner, int fd)
{
    struct server *server = owner;
    client_accept(server, fd, server->parts.tls, false);
}

static void accept_unix(void *owner, int fd)
{
    client_accept(owner, fd, nullptr, true);
}

static struct listen_options listen_options(struct server *server, listener_accepted *accepted)
{
    const struct config *config = server->parts.config;
    return (struct listen_options){(int)config->tcp_backlog, (int)config->tcp_keepalive_s, accepted, server};
}

static void keep_listener(struct server *server, struct listener *listener)
{
    if (!listener)
        return;
    server->listeners = memory_resize(server->listeners, server->listener_count + 1, sizeof(struct listener *));
    server->listeners[server->listener_count++] = listener;
}

static bool listen_on_port(struct server *server, int64_t port, listener_accepted *accepted, struct error *error)
{
    const struct names *hosts = &server->parts.config->bind;
    struct listen_options options = listen_options(server, accepted);
    for (size_t i = 0; port != 0 && i < hosts->count; i++) {
        struct listener *listener = nullptr;
        if (hosts->items[i][0] &&
            !listener_open_tcp(server->parts.network, hosts->items[i], (uint16_t)port, &options, &listener, error))
            return false;
        keep_listener(server, listener);
    }
    return true;
}

static bool listen_everywhere(struct server *server, struct error *error)
{
    const struct config *config = server->parts.config;
    if (!listen_on_port(server, config->port, accept_plain, error) ||
        !listen_on_port(server, config->tls_port, accept_tls, error))
        return false;
    if (config->unix_socket) {
        struct listener *listener = nullptr;
        struct listen_options options = listen_options(server, accept_unix);
        if (!listener_open_unix(server->parts.network, config->unix_socket, (unsigned)config->unix_socket_mode,
                                &options, &listener, error))
            return false;
        keep_listener(server, listener);
    }
    return server->listener_count > 0 ||
           error_set(error, "%s: there is nothing to listen on: set port, tls-port or unixsocket, and check bind",
                     config->path);
}

static void sweep(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    int64_t now_ms = clock_now_ms();
    seats_review(timer->data, now_ms);
    clients_sweep(timer->data, now_ms);
}

struct server *server_start(const struct server_parts *parts, struct error *error)
{
    struct server *server = memory_new(sizeof *server);
    server->parts = *parts;
    server->loop = network_loop(parts->network);
    server->started_ms = clock_now_ms();
    server->worker = worker_new(server->loop);
    random_hex(server->run_id, ID_SIZE - 1);
    clients_start(server);
    ev_timer_init(&server->sweep, sweep, 1, 1);
    server->sweep.data = server;
    if (!catalog_init(&server->catalog, &parts->config->renames, error) || !users_start(server, error) ||
        !listen_everywhere(server, error)) {
        server_stop(server);
        return nullptr;
    }
    seats_review(server, server->started_ms);
    ev_timer_start(server->loop, &server->sweep);
    return server;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    worker_free(server->worker);
    network_flush(server->parts.network);
    for (size_t i = 0; i < server->listener_count; i++)
        listener_close(server->listeners[i]);
    free(server->listeners);
    ev_timer_stop(server->loop, &server->sweep);
    clients_stop(server);
    denials_keep(server, 0);
    acl_free(&server->acl);
    free(server->required_password);
    words_free(&server->words);
    buffer_free(&server->scratch);
    buffer_free(&server->discarded);
    free(server);
}

bool server_check(const struct config *config, struct error *error)
{
    struct catalog catalog;
    return catalog_init(&catalog, &config->renames, error) && users_check(config, error);
}

const struct server_stats *server_stats(const struct server *server)
{
    return &server->stats;
}

bool server_admits_anyone(const struct server *server)
{
    return users_are_open(server);
}
