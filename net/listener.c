#include "net/listener.h"

#include "base/memory.h"
#include "net/internal.h"
#include "net/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 32,
    REST_MS = 50,
};

struct listener {
    ev_io io;
    ev_timer rest;
    struct ev_loop *loop;
    listener_accepted *accepted;
    void *owner;
    char *path; /* of a unix socket */
};

static void rested(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct listener *listener = timer->data;
    ev_io_start(loop, &listener->io);
}

static void ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)events;
    struct listener *listener = io->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(io->fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->accepted(listener->owner, fd);
            continue;
        }
        /* The caller stays in the backlog, so the socket would be ready again at once, for ever. */
        if (socket_classify(errno) == CONNECTION_LOCAL) {
            ev_io_stop(loop, io);
            ev_timer_set(&listener->rest, REST_MS / 1000.0, 0);
            ev_timer_start(loop, &listener->rest);
        }
        return;
    }
}

static struct listener *start(struct network *network, int fd, const struct listen_options *options)
{
    struct listener *listener = memory_new(sizeof *listener);
    listener->loop = network_loop(network);
    listener->accepted = options->accepted;
    listener->owner = options->owner;
    ev_init(&listener->rest, rested);
    listener->rest.data = listener;
    ev_io_init(&listener->io, ready, fd, EV_READ);
    ev_set_priority(&listener->io, PRIORITY_CLIENT);
    listener->io.data = listener;
    ev_io_start(listener->loop, &listener->io);
    return listener;
}

/* Accepted sockets inherit these. */
static void tune(int fd, int family, int keepalive_s)
{
    socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (family == AF_INET6)
        socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (keepalive_s > 0)
        socket_keep_alive(fd, keepalive_s);
}

/* Returns the descriptor, or minus an errno. */
static int listen_at(const struct addrinfo *at, const struct listen_options *options)
{
    int fd = socket_open(at->ai_family);
    if (fd < 0)
        return -errno;
    tune(fd, at->ai_family, options->keepalive_s);
    if (bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, options->backlog) == 0)
        return fd;
    int failure = errno;
    close(fd);
    return -failure;
}

bool listener_open_tcp(struct network *network, const char *host, uint16_t port, const struct listen_options *options,
                       struct listener **listener, struct error *error)
{
    *listener = nullptr;
    bool optional = host[0] == '-';
    host += optional;
    if (strcmp(host, "*") == 0)
        host = "0.0.0.0";
    else if (strcmp(host, "::*") == 0)
        host = "::";
    const struct addrinfo hints = {.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
    char service[INTEGER_SIZE];
    text_write_integer(service, port);
    struct addrinfo *found;
    int status = getaddrinfo(host, service, &hints, &found);
    if (status != 0)
        return optional ||
               error_set(error, "cannot listen on %s: %s", address_format(host, port).text, gai_strerror(status));
    int fd = listen_at(found, options);
    freeaddrinfo(found);
    if (fd < 0)
        return (optional && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT || fd == -EPROTONOSUPPORT)) ||
               error_set(error, "cannot listen on %s: %s", address_format(host, port).text, strerror(-fd));
    *listener = start(network, fd, options);
    return true;
}

static void remove_if_abandoned(const union socket_address *address)
{
    struct stat status;
    if (lstat(address->local.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int fd = socket_open(AF_UNIX);
    if (fd < 0)
        return;
    if (connect(fd, &address->any, sizeof address->local) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(fd);
}

bool listener_open_unix(struct network *network, const char *path, unsigned mode, const struct listen_options *options,
                        struct listener **listener, struct error *error)
{
    *listener = nullptr;
    union socket_address address = {.local.sun_family = AF_UNIX};
    if (!slice_copy(slice_of(path), address.local.sun_path, sizeof address.local.sun_path))
        return error_set(error, "cannot listen on %s: a socket's path may have at most %zu bytes", path,
                         sizeof address.local.sun_path - 1);
    remove_if_abandoned(&address);
    int fd = socket_open(AF_UNIX);
    if (fd < 0 || bind(fd, &address.any, sizeof address.local) != 0 || (mode && chmod(path, mode) != 0) ||
        listen(fd, options->backlog) != 0) {
        error_set(error, "cannot listen on %s: %s", path, strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    *listener = start(network, fd, options);
    (*listener)->path = realpath(path, nullptr);
    return true;
}

uint16_t listener_port(const struct listener *listener)
{
    struct address address;
    return socket_name(listener->io.fd, SOCKET_LOCAL, &address) ? address.port : 0;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    ev_io_stop(listener->loop, &listener->io);
    ev_timer_stop(listener->loop, &listener->rest);
    close(listener->io.fd);
    if (listener->path)
        unlink(listener->path);
    free(listener->path);
    free(listener);
}
