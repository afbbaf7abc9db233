/* What webhooks tell: every type of report, declared once, and its JSON, {type, timestamp, data}. */
#pragma once

#include "base/text.h"

#include <jansson.h>

enum report_type {
    REPORT_FAILOVER,
    REPORT_BLOCKED,
    REPORT_NODE_DOWN,
    REPORT_MEMBER_DOWN,
    REPORT_NO_MAJORITY,
    REPORT_PROMISE_OFF,
    REPORT_STRANGER,
    REPORT_UNCOVERED,
    REPORT_CANNOT_SAVE,
    REPORT_SALVAGED,
    REPORT_SALVAGE_FAILED,
    REPORT_EVENT,
    REPORT_TRIAL,
    REPORT_TYPES,
};

struct report_kind {
    const char *name;
    const char *end_name; /* null unless it is a problem, which lasts until it ends */
    const char *alert;    /* Alertmanager's alertname */
    const char *severity;
    const char *phrase, *end_phrase; /* these follow the subject in a summary */
};

extern const struct report_kind report_kinds[REPORT_TYPES];

/* By either of its names. Null if there is none. */
const struct report_kind *report_kind_named(const char *name);

/* Whether any report has this field, at its top or in its data. */
bool report_has_field(struct slice name);

/* What an incident is about, the same on every member: a hash of the type, the group and the subject. */
struct topic {
    char text[sizeof "0123456789abcdef01234567"];
};

/* The group may be null. */
struct topic topic_of(enum report_type type, const char *group, const char *subject);
bool topic_parse(struct slice text, struct topic *topic);

enum report_status {
    REPORT_ONCE,
    REPORT_FIRING,
    REPORT_RESOLVED
};

struct report {
    enum report_type type;
    enum report_status status;
    struct topic topic;
    const char *group; /* that it is about, or null */
    const char *route; /* the group whose members have the same report; null if it is this member's alone */
    bool led;          /* this member knows it first and best, so it sends without asking */
    const char *event; /* the name of a raw event; else null */
    json_t *json;
};

/* Sets report->json, which the caller releases, from the other fields and a copy of the facts. The summary is made
 * from the facts group, role, address, zone, reason and duration_ms, and the phrase; null takes the kind's. */
void report_compose(struct report *report, const json_t *facts, const char *phrase, const char *supervisor_id,
                    int64_t wall_ms);
