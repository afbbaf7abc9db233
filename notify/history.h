/* A bounded, durable record of what happened to each group's primary, as this supervisor saw it. */
#pragma once

#include "base/error.h"
#include "election/event.h"

#include <ev.h>
#include <jansson.h>

struct history;

/* docs/limits.md states each. */
enum {
    MAX_INCIDENTS = 4096,
    MAX_INCIDENTS_OF_GROUP = 100,
    MAX_HISTORY_BYTES = 8 << 20,
};

/* With a null directory, or one that cannot be written, the history is kept in memory only. */
struct history *history_new(struct ev_loop *loop, const char *directory);

/* Takes its space on the disk. Call it before the loop runs. */
void history_start(struct history *history);

/* Saves what is left, waiting for the disk. Null is allowed. */
void history_free(struct history *history);

/* Only copies the event: the record is built and saved once the group has had its turn. Never calls the core. */
void history_note_event(struct history *history, const struct event *event);

/* A new array of up to `limit` incidents with an id below `before`, the newest first. A `before` of 0 is no bound, and
 * a null group is every group. A cluster includes its shards. *more says whether older ones remain. Do not change the
 * incidents. */
json_t *history_read(struct history *history, const struct group *group, int64_t before, size_t limit, bool *more);

/* A new object with the fields that an incident gets from a change of primary. */
json_t *history_describe_outcome(const struct outcome *outcome);
