/* What this supervisor knows, as JSON, for SENTINEL REPORT and the HTTP API alike. A report shows the core's decisions
 * and makes none. It holds no secret and no user data. docs/reports.md lists the fields.
 *
 * Every report is an object with version, report, time, unix_ms and supervisor, and then fields of its own. */
#pragma once

#include "election/prospect.h"

#include <jansson.h>

struct config;
struct history;
struct tls;
struct webhooks;

enum {
    REPORTS_VERSION = 1, /* rises only when a field is removed or changes its meaning */
    MAX_REPORT_PAGE = 50 /* groups or incidents: a page takes a few milliseconds to build */
};

/* All borrowed. */
struct report_sources {
    const struct supervisor *supervisor;
    const struct config *config;
    const struct tls *tls; /* null without TLS */
    struct history *history;
    struct webhooks *webhooks;
    const char *salvage_directory; /* null for an observer */

    /* Whether a caller who gives no password is logged in. */
    bool (*admits_anyone)(void *owner);
    void *owner;
};

/* All zeros asks for the first page of everything. */
struct report_query {
    const struct group *group; /* null for all */
    int64_t cursor;            /* the "next" of the page before, which is null on the last page */
    int64_t limit;             /* 0, or more than MAX_REPORT_PAGE, means MAX_REPORT_PAGE */
};

struct reporter {
    const char *name;
    void (*fill)(json_t *report, const struct report_sources *sources, const struct report_query *query);
};

/* members   members: the other supervisors
 * status    groups, next: nodes, members, health, and whether a failover could happen now
 * summary   groups, next: only what members are compared by
 * explain   groups, next: as status, with the last change of primary
 * doctor    findings, groups (their settings), next
 * history   incidents, next: the newest first
 * webhooks  webhooks: the queues
 *
 * Ends with a null name. */
extern const struct reporter reporters[];

/* In any letter case. Null if there is none. */
const struct reporter *reporter_named(struct slice name);

/* Each of these returns a new reference. */

json_t *reports_build(const struct reporter *reporter, const struct report_sources *sources,
                      const struct report_query *query);

/* The fields that all reports have. */
json_t *reports_begin(const struct report_sources *sources, const char *name);

/* One element of the status report's groups. */
json_t *reports_group(const struct group *group);

/* What a switchover would do, from prospect_of_switchover. */
json_t *reports_plan(const struct report_sources *sources, const struct group *group, const struct prospect *prospect);

/* An array of the salvage files' names, sizes and times, the newest first. It blocks, so call it on a worker. */
json_t *reports_salvage_files(const char *directory);

/* Whether a salvage file could have this name. Such a name leads nowhere outside the directory. */
bool reports_is_salvage_name(const char *name);
