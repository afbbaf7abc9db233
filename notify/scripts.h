/* Runs the notification and client reconfiguration scripts, with stock's retries and time limit. */
#pragma once

#include "election/event.h"
#include "election/settings.h"

#include <ev.h>
#include <sys/types.h>

enum {
    SCRIPT_ARGUMENTS = 8
};

struct script_job {
    char *argv[SCRIPT_ARGUMENTS + 1]; /* ends with null */
    pid_t pid;                        /* 0 while it waits */
    int runs;                         /* begun so far */
    int64_t start_ms;                 /* when it began, or the earliest that it may */
    bool killed;
    struct script_job *prev, *next;
};

/* Reports the -script-* and +script-* events. */
typedef void script_event_handler(void *context, const struct event *event);

/* Everyone may read the first three fields. */
struct scripts {
    struct script_job *jobs; /* oldest first */
    size_t count, running;

    struct ev_loop *loop;
    const struct periods *periods;
    script_event_handler *on_event;
    void *context;
    size_t dropped;
    ev_timer timer;
    ev_child child;
};

/* The loop must be the default one, which alone sees children end. The periods are borrowed. */
void scripts_init(struct scripts *scripts, struct ev_loop *loop, const struct periods *periods,
                  script_event_handler *on_event, void *context);

/* Forgets what waits. What runs is left to finish. */
void scripts_free(struct scripts *scripts);

/* Queues the scripts that this event calls for. They start in a later iteration of the loop. */
void scripts_note_event(struct scripts *scripts, const struct event *event);
