/* The process's one log, in stock's format. Call it from the loop's thread only.
 *
 * A line is only appended to memory. log_flush hands the lines to a thread, so a slow disk, a full pipe or a stuck
 * syslog never stops the loop. Before log_open and after log_close, lines go straight to standard error. */
#pragma once

#include "base/error.h"
#include "election/event.h"

/* One above LEVEL_WARNING: `loglevel nothing`. */
#define LEVEL_NOTHING ((enum level)(LEVEL_WARNING + 1))

struct log_options {
    const char *file; /* null or empty for standard output; reopened for each batch, so it can be rotated */
    enum level level;
    bool syslog;
    const char *syslog_ident;
    int syslog_facility; /* LOG_LOCAL0 and the like */
};

/* Copies the options. Call it after daemonizing. */
bool log_open(const struct log_options *options, struct error *error);

/* Writes what is left, waiting at most a few seconds. */
void log_close(void);

void log_set_level(enum level level);
enum level log_level(void);

/* Control characters are escaped, so any text may be an argument. Never pass a secret. */
[[gnu::format(printf, 2, 3)]] void log_line(enum level level, const char *format, ...);

/* "<name> <payload>", and the reason on a line of its own unless the payload ends with it. */
void log_event(const struct event *event);

/* The main loop calls this once per iteration. */
void log_flush(void);
