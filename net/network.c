#include "net/network.h"

#include "base/memory.h"
#include "net/clock.h"
#include "net/internal.h"
#include "net/worker.h"

#include <stdlib.h>
#include <utlist.h>

/* Each turn spends about this long on each queue but the first, so thousands of subscribers or handshakes delay a
 * failover's next step by a millisecond or two rather than by their total. */
enum {
    QUEUE_BUDGET_US = 1000,
    WRITES_PER_CLOCK_READ = 16
};

void network_enqueue(struct connection *connection, enum queue queue)
{
    struct connection **queues = connection->network->queues;
    if (connection->queue != QUEUE_NONE)
        DL_DELETE(queues[connection->queue], connection);
    connection->queue = queue;
    if (queue != QUEUE_NONE)
        DL_APPEND(queues[queue], connection);
}

void network_stay_awake(struct network *network)
{
    network->stay_awake = true;
    ev_idle_start(network->loop, &network->awake);
}

static void serve_some(struct network *network, enum queue queue, int count)
{
    for (int i = 0; i < count && network->queues[queue]; i++)
        connection_serve(network->queues[queue]);
}

static void serve_within_budget(struct network *network, enum queue queue, int batch)
{
    if (!network->queues[queue])
        return;
    int64_t deadline_us = clock_now_us() + QUEUE_BUDGET_US;
    do
        serve_some(network, queue, batch);
    while (network->queues[queue] && clock_now_us() < deadline_us);
}

/* Only those queued by now, since a connection that is served may queue itself again. */
static void serve_urgent_writes(struct network *network)
{
    int count;
    struct connection *connection;
    DL_COUNT(network->queues[QUEUE_URGENT_WRITES], connection, count);
    serve_some(network, QUEUE_URGENT_WRITES, count);
}

static void before_clients(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop, (void)events;
    serve_urgent_writes(watcher->data);
}

static void before_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct network *network = watcher->data;
    serve_urgent_writes(network);
    size_t pushed = crowd_write(network);
    if (pushed)
        serve_some(network, QUEUE_WRITES, (int)pushed);
    else
        serve_within_budget(network, QUEUE_WRITES, WRITES_PER_CLOCK_READ);
    serve_within_budget(network, QUEUE_URGENT_HANDSHAKES, 1);
    serve_within_budget(network, QUEUE_HANDSHAKES, 1);
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        network->stay_awake |= network->queues[queue] != nullptr;
    if (network->stay_awake)
        ev_idle_start(loop, &network->awake);
    else
        ev_idle_stop(loop, &network->awake);
    network->stay_awake = false;
}

/* Being active is its whole job: the loop does not sleep while an idle watcher is. */
static void awake(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

struct network *network_new(struct ev_loop *loop)
{
    /* Not zeroed, so that the read buffer's pages cost nothing until they are needed. */
    struct network *network = memory_resize(nullptr, 1, sizeof *network);
    memset(network, 0, offsetof(struct network, read_buffer));
    network->loop = loop;
    network->second_writer = worker_new(loop);
    ev_idle_init(&network->awake, awake);
    /* Within one priority, libev runs check watchers first. */
    ev_check_init(&network->before_clients, before_clients);
    ev_set_priority(&network->before_clients, PRIORITY_CLIENT);
    network->before_clients.data = network;
    ev_check_start(loop, &network->before_clients);
    ev_prepare_init(&network->before_sleep, before_sleep);
    ev_set_priority(&network->before_sleep, EV_MINPRI);
    network->before_sleep.data = network;
    ev_prepare_start(loop, &network->before_sleep);
    return network;
}

struct ev_loop *network_loop(const struct network *network)
{
    return network->loop;
}

void network_flush(struct network *network)
{
    struct connection *connection;
    for (int queue = QUEUE_URGENT_WRITES; queue <= QUEUE_WRITES; queue++)
        DL_FOREACH (network->queues[queue], connection)
            connection_send(connection);
}

void network_free(struct network *network)
{
    network_flush(network);
    while (network->finishing)
        connection_close(network->finishing);
    ev_idle_stop(network->loop, &network->awake);
    ev_check_stop(network->loop, &network->before_clients);
    ev_prepare_stop(network->loop, &network->before_sleep);
    worker_free(network->second_writer);
    free(network);
}
