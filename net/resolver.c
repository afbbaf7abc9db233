#include "net/resolver.h"

#include "base/memory.h"
#include "net/socket.h"

#include <ares.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum {
    PATIENCE_MS = 25, /* how long a fresh answer is awaited when an older one is at hand */
    TRY_TIMEOUT_MS = 1000,
    TRIES = 2,
    TICK_MS = 100,
    MAX_NAMES = 16384, /* remembered; then the one unused for longest is forgotten */
};

struct name {
    struct resolver *resolver;
    struct lookup *waiting;
    ev_timer patience;
    char ip[IP_SIZE];   /* the last good one, or empty */
    const char *reason; /* why the last query failed */
    bool querying;
    bool slow; /* the last query outlasted the patience, so nobody waits for the next */
    UT_hash_handle hh;
    char host[];
};

struct lookup {
    struct lookup **list;
    struct lookup *prev, *next;
    resolver_done *done;
    void *owner;
    char ip[IP_SIZE];
    const char *reason;
};

struct dns_socket {
    ev_io io;
    struct dns_socket *prev, *next;
};

struct resolver {
    struct ev_loop *loop;
    char *servers;
    ares_channel channel; /* only while there are queries, so that each burst reads resolv.conf afresh */
    size_t queries;
    struct dns_socket *sockets;
    ev_timer tick, delivery;
    struct name *names;
    struct lookup *answered;
};

static void move_lookup(struct lookup *lookup, struct lookup **list)
{
    if (lookup->list)
        DL_DELETE(*lookup->list, lookup);
    lookup->list = list;
    if (list)
        DL_APPEND(*list, lookup);
}

static void deliver(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct resolver *resolver = timer->data;
    /* Those that the callbacks add wait for the next turn. */
    struct lookup *batch = nullptr;
    while (resolver->answered)
        move_lookup(resolver->answered, &batch);
    while (batch) {
        struct lookup *lookup = batch;
        DL_DELETE(batch, lookup);
        lookup->done(lookup->owner, lookup->ip[0] ? lookup->ip : nullptr, lookup->ip[0] ? nullptr : lookup->reason);
        free(lookup);
    }
}

static void answer(struct resolver *resolver, struct lookup *lookup, const char *ip, const char *reason)
{
    TEXT_SET(lookup->ip, ip);
    lookup->reason = reason;
    move_lookup(lookup, &resolver->answered);
    if (!ev_is_active(&resolver->delivery) && !ev_is_pending(&resolver->delivery)) {
        ev_timer_set(&resolver->delivery, 0, 0);
        ev_timer_start(resolver->loop, &resolver->delivery);
    }
}

static void answer_all(struct name *name)
{
    while (name->waiting)
        answer(name->resolver, name->waiting, name->ip, name->reason);
}

static void lose_patience(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct name *name = timer->data;
    name->slow = true;
    if (name->ip[0])
        answer_all(name);
}

/* The address that it had; else the first IPv4 one, as stock chooses; else the first. */
static void choose_address(struct name *name, const struct ares_addrinfo *found)
{
    char best[IP_SIZE] = "";
    for (const struct ares_addrinfo_node *node = found->nodes; node; node = node->ai_next) {
        struct address address;
        if (!socket_format(node->ai_addr, &address))
            continue;
        if (strcmp(address.host, name->ip) == 0)
            return;
        if (!best[0] || (node->ai_family == AF_INET && strchr(best, ':')))
            TEXT_SET(best, address.host);
    }
    if (best[0])
        TEXT_SET(name->ip, best);
}

static void query_done(void *argument, int status, int timeouts, struct ares_addrinfo *found)
{
    (void)timeouts;
    struct name *name = argument;
    name->querying = false;
    name->slow = !ev_is_active(&name->patience);
    name->reason = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    name->resolver->queries--;
    ev_timer_stop(name->resolver->loop, &name->patience);
    if (found) {
        choose_address(name, found);
        ares_freeaddrinfo(found);
    }
    answer_all(name);
}

static void socket_ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    struct resolver *resolver = io->data;
    ares_process_fd(resolver->channel, events & EV_READ ? io->fd : ARES_SOCKET_BAD,
                    events & EV_WRITE ? io->fd : ARES_SOCKET_BAD);
}

static void socket_changed(void *argument, ares_socket_t fd, int readable, int writable)
{
    struct resolver *resolver = argument;
    struct dns_socket *watched;
    DL_SEARCH_SCALAR(resolver->sockets, watched, io.fd, fd);
    if (watched) {
        ev_io_stop(resolver->loop, &watched->io);
        DL_DELETE(resolver->sockets, watched);
        free(watched);
    }
    if (!readable && !writable)
        return;
    watched = memory_new(sizeof *watched);
    ev_io_init(&watched->io, socket_ready, fd, (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    watched->io.data = resolver;
    ev_io_start(resolver->loop, &watched->io);
    DL_APPEND(resolver->sockets, watched);
}

static void close_channel(struct resolver *resolver)
{
    if (resolver->channel)
        ares_destroy(resolver->channel);
    resolver->channel = nullptr;
    ev_timer_stop(resolver->loop, &resolver->tick);
}

static void tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct resolver *resolver = timer->data;
    ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (resolver->queries == 0)
        close_channel(resolver);
}

static int open_channel(struct resolver *resolver)
{
    struct ares_options options = {
        .timeout = TRY_TIMEOUT_MS, .tries = TRIES, .sock_state_cb = socket_changed, .sock_state_cb_data = resolver};
    ares_channel channel;
    int status = ares_init_options(&channel, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS)
        return status;
    resolver->channel = channel;
    ev_timer_again(resolver->loop, &resolver->tick);
    if (resolver->servers)
        status = ares_set_servers_ports_csv(channel, resolver->servers);
    if (status != ARES_SUCCESS)
        close_channel(resolver);
    return status;
}

static void query(struct name *name)
{
    struct resolver *resolver = name->resolver;
    name->querying = true;
    resolver->queries++;
    ev_timer_set(&name->patience, PATIENCE_MS / 1000.0, 0);
    ev_timer_start(resolver->loop, &name->patience);
    const struct ares_addrinfo_hints hints = {
        .ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    int status = resolver->channel ? ARES_SUCCESS : open_channel(resolver);
    if (status == ARES_SUCCESS)
        ares_getaddrinfo(resolver->channel, name->host, nullptr, &hints, query_done, name);
    else
        query_done(name, status, 0, nullptr);
}

static void forget_name(struct resolver *resolver, struct name *name)
{
    HASH_DEL(resolver->names, name);
    free(name);
}

/* The table is kept in order of last use. */
static struct name *use_name(struct resolver *resolver, const char *host)
{
    struct name *name;
    HASH_FIND_STR(resolver->names, host, name);
    if (name) {
        HASH_DEL(resolver->names, name);
    } else {
        if (HASH_COUNT(resolver->names) >= MAX_NAMES && !resolver->names->querying)
            forget_name(resolver, resolver->names);
        size_t size = strlen(host) + 1;
        name = memory_new(sizeof *name + size);
        memcpy(name->host, host, size);
        name->resolver = resolver;
        ev_init(&name->patience, lose_patience);
        name->patience.data = name;
    }
    HASH_ADD_STR(resolver->names, host, name);
    return name;
}

struct lookup *resolver_lookup(struct resolver *resolver, const char *host, resolver_done *done, void *owner)
{
    struct lookup *lookup = memory_new(sizeof *lookup);
    lookup->done = done;
    lookup->owner = owner;
    if (address_is_numeric(host)) {
        answer(resolver, lookup, host, nullptr);
        return lookup;
    }
    struct name *name = use_name(resolver, host);
    move_lookup(lookup, &name->waiting);
    if (!name->querying)
        query(name);
    if (name->slow && name->ip[0])
        answer_all(name);
    return lookup;
}

void resolver_cancel(struct lookup *lookup)
{
    if (!lookup)
        return;
    move_lookup(lookup, nullptr);
    free(lookup);
}

struct resolver *resolver_new(struct ev_loop *loop)
{
    struct resolver *resolver = memory_new(sizeof *resolver);
    resolver->loop = loop;
    ev_timer_init(&resolver->tick, tick, 0, TICK_MS / 1000.0);
    resolver->tick.data = resolver;
    ev_init(&resolver->delivery, deliver);
    resolver->delivery.data = resolver;
    return resolver;
}

void resolver_use_servers(struct resolver *resolver, const char *servers)
{
    free(resolver->servers);
    resolver->servers = memory_copy_text(servers);
}

void resolver_free(struct resolver *resolver)
{
    /* This ends every query, which moves its lookups to the answered ones. */
    close_channel(resolver);
    ev_timer_stop(resolver->loop, &resolver->delivery);
    struct lookup *lookup;
    struct lookup *next_lookup;
    DL_FOREACH_SAFE (resolver->answered, lookup, next_lookup)
        free(lookup);
    struct name *name = resolver->names;
    HASH_CLEAR(hh, resolver->names);
    while (name) {
        struct name *next = name->hh.next;
        free(name);
        name = next;
    }
    free(resolver->servers);
    free(resolver);
}
