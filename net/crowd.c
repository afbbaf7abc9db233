/* Writing to thousands of clients at once. Nearly all of that time is spent in the kernel, one send for each, so a
 * second thread takes half of them. */
#include "base/memory.h"
#include "net/internal.h"
#include "net/worker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    BATCH = 256 /* about a millisecond for the two threads */
};

struct batch {
    struct connection *connections[BATCH];
    atomic_size_t taken;
    pthread_mutex_t helping;
};

static void push(struct batch *batch)
{
    for (size_t i; (i = atomic_fetch_add(&batch->taken, 1)) < BATCH;)
        connection_push(batch->connections[i]);
}

static void help(void *job)
{
    struct batch *batch = job;
    pthread_mutex_lock(&batch->helping);
    push(batch);
    pthread_mutex_unlock(&batch->helping);
}

size_t crowd_write(struct network *network)
{
    size_t count = 0;
    for (struct connection *each = network->queues[QUEUE_WRITES]; each && count < BATCH; each = each->next)
        count++;
    if (count < BATCH)
        return 0;
    struct batch *batch = memory_new(sizeof *batch);
    pthread_mutex_init(&batch->helping, nullptr);
    batch->connections[0] = network->queues[QUEUE_WRITES];
    for (size_t i = 1; i < BATCH; i++)
        batch->connections[i] = batch->connections[i - 1]->next;
    worker_submit(network->second_writer, help, free, batch);
    push(batch);
    /* On a busy machine the other thread may not have started. Then it will find nothing left, and need not be awaited.
     */
    pthread_mutex_lock(&batch->helping);
    pthread_mutex_unlock(&batch->helping);
    return BATCH;
}
