/* The process's dealings with whoever started it: a shell, an init script, upstart or systemd. */
#pragma once

#include "conf/config.h"

#include <ev.h>

struct process {
    const struct config *config;
    int parent_fd; /* to the parent that waits for a daemon to be ready, or -1 */
    char *notify_socket;
    bool upstart;
    bool wrote_pid_file;
    ev_timer watchdog;
};

/* Changes directory, raises the descriptor limit, and daemonizes if asked. The parent then stays in this call, and
 * exits with 0 at process_ready or with 1 if the daemon ends first. Call it before any thread or loop exists, and call
 * process_end whatever the result. */
bool process_begin(struct process *process, const struct config *config, struct error *error);

/* Writes the pid file, reports that the service is up, and starts feeding systemd's watchdog. */
void process_ready(struct process *process, struct ev_loop *loop);

/* Sends systemd a line such as "STOPPING=1", if it listens. */
void process_notify(const struct process *process, const char *state);

/* The loop must be gone. */
void process_end(struct process *process);
