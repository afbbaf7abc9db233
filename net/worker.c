#include "net/worker.h"

#include "base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct task {
    worker_step *run, *done;
    void *job;
    struct task *prev, *next;
};

struct worker {
    struct ev_loop *loop;
    ev_async finished_signal;
    pthread_t thread;
    bool started;
    size_t outstanding; /* submitted, and done not yet called */

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    struct task *waiting, *finished;
    bool stopping;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        struct task *task = worker->waiting;
        if (!task) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        DL_DELETE(worker->waiting, task);
        pthread_mutex_unlock(&worker->lock);
        if (task->run)
            task->run(task->job);
        pthread_mutex_lock(&worker->lock);
        DL_APPEND(worker->finished, task);
        pthread_cond_broadcast(&worker->changed);
        /* Unlocked, or the loop would wake only to wait for the lock. */
        pthread_mutex_unlock(&worker->lock);
        ev_async_send(worker->loop, &worker->finished_signal);
        pthread_mutex_lock(&worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return nullptr;
}

static void collect(struct worker *worker, bool wait)
{
    pthread_mutex_lock(&worker->lock);
    while (wait && !worker->finished)
        pthread_cond_wait(&worker->changed, &worker->lock);
    struct task *task = worker->finished;
    worker->finished = nullptr;
    pthread_mutex_unlock(&worker->lock);
    while (task) {
        struct task *next = task->next;
        worker->outstanding--;
        if (task->done)
            task->done(task->job);
        free(task);
        task = next;
    }
}

static void signalled(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    collect(watcher->data, false);
}

struct worker *worker_new(struct ev_loop *loop)
{
    struct worker *worker = memory_new(sizeof *worker);
    worker->loop = loop;
    pthread_mutex_init(&worker->lock, nullptr);
    pthread_cond_init(&worker->changed, nullptr);
    ev_async_init(&worker->finished_signal, signalled);
    worker->finished_signal.data = worker;
    ev_async_start(loop, &worker->finished_signal);
    return worker;
}

static void start_thread(struct worker *worker)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&worker->thread, nullptr, work, worker);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (failure) {
        fprintf(stderr, "picket: cannot start a thread: %s\n", strerror(failure));
        abort();
    }
    worker->started = true;
}

void worker_submit(struct worker *worker, worker_step *run, worker_step *done, void *job)
{
    if (!worker->started)
        start_thread(worker);
    struct task *task = memory_new(sizeof *task);
    *task = (struct task){.run = run, .done = done, .job = job};
    worker->outstanding++;
    pthread_mutex_lock(&worker->lock);
    DL_APPEND(worker->waiting, task);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
}

void worker_drain(struct worker *worker)
{
    while (worker->outstanding > 0)
        collect(worker, true);
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    worker_drain(worker);
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
    if (worker->started)
        pthread_join(worker->thread, nullptr);
    ev_async_stop(worker->loop, &worker->finished_signal);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}
