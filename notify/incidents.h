/* Turns events into reports. A problem is reported once it has lasted half a second, and again when it ends. Its end is
 * read from the model, because a switch or a restart ends problems without any event. */
#pragma once

#include "election/supervisor.h"
#include "notify/report.h"

#include <ev.h>

struct incidents;
struct journal;

/* The report is borrowed. */
typedef void report_handler(void *owner, const struct report *report);

/* Takes up the problems that the journal holds, and keeps them there. Whoever takes a report commits the journal. */
struct incidents *incidents_new(struct ev_loop *loop, const struct supervisor *supervisor, struct journal *journal,
                                report_handler *on_report, void *owner);

/* Null is allowed. */
void incidents_free(struct incidents *incidents);

void incidents_note_event(struct incidents *incidents, const struct event *event);

/* Sets report->json to the event as it is. The caller releases that. */
void incidents_describe_event(const struct supervisor *supervisor, const struct event *event, struct report *report);

/* The topics of the problems that have been reported and have not ended. The caller frees the array. */
struct topic *incidents_list(const struct incidents *incidents, size_t *count);

/* A new report of such a problem, or null if it has ended. */
json_t *incidents_recall(const struct incidents *incidents, const struct topic *topic);
