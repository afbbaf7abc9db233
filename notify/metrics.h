/* Prometheus's text format, from one table of metrics. */
#pragma once

#include "base/buffer.h"
#include "election/event.h"

struct metrics;
struct supervisor;
struct webhooks;

/* All borrowed. */
struct metric_sources {
    const struct supervisor *supervisor;
    const struct webhooks *webhooks;
    const char *zone;             /* may be null */
    int64_t certificate_expiry_s; /* 0 without TLS */
    int64_t clients, rejected_connections, commands, denied_logins;
};

/* All zeros is the beginning. It stays good while groups come and go. */
struct metrics_cursor {
    size_t metric;
    uint64_t group_serial;
};

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);
void metrics_note_event(struct metrics *metrics, const struct event *event);

/* Appends a few dozen groups' samples of one metric, and says whether there is more. */
bool metrics_write(const struct metrics *metrics, const struct metric_sources *sources, struct metrics_cursor *cursor,
                   struct buffer *out);
