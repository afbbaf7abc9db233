/* A thread for work that may block, such as writing to disk. Jobs run one at a time, in order. */
#pragma once

#include <ev.h>

struct worker;

typedef void worker_step(void *job);

/* The thread starts with the first job, so a worker may be made before a fork. It takes no signals. */
struct worker *worker_new(struct ev_loop *loop);

/* Calls run(job) on the thread, and then done(job) from the loop. Either may be null. Leave the job's data alone in
 * between. */
void worker_submit(struct worker *worker, worker_step *run, worker_step *done, void *job);

/* Blocks until every job has run, and calls their done, also for jobs that those submit. Not from inside a done. */
void worker_drain(struct worker *worker);

/* Drains first. Null is allowed. */
void worker_free(struct worker *worker);
