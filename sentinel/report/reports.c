#include "conf/config.h"
#include "net/clock.h"
#include "notify/history.h"
#include "notify/webhooks.h"
#include "sentinel/report/parts.h"

struct address_text link_name(const struct supervisor *supervisor, const struct link *link)
{
    return address_format(link_host(supervisor, link), link->address.port);
}

json_t *node_address(const struct node *node)
{
    return node ? json_text(link_name(node->group->supervisor, &node->link).text) : json_null();
}

static size_t page_size(const struct report_query *query)
{
    return query->limit > 0 && query->limit < MAX_REPORT_PAGE ? (size_t)query->limit : MAX_REPORT_PAGE;
}

static const struct group *next_group(const struct report_query *query, const struct group *group)
{
    return !query->group ? group->by_name.next : query->group->cluster ? group->shard->next : nullptr;
}

/* Groups are in the order of their serials, so a cursor stays good while groups come and go. */
void page_groups(json_t *report, const struct report_sources *sources, const struct report_query *query,
                 json_t *(*describe)(const struct group *group, void *context), void *context)
{
    json_t *groups = json_array();
    const struct group *group = query->group && query->group->cluster ? query->group->cluster->shards
                                : query->group
                                    ? query->group
                                    : supervisor_group_from(sources->supervisor, query->cursor > 0 ? query->cursor : 0);
    for (; group && json_array_size(groups) < page_size(query); group = next_group(query, group))
        if ((int64_t)group->serial >= query->cursor && !group->cluster)
            json_array_append_new(groups, describe(group, context));
    json_object_set_new(report, "groups", groups);
    json_object_set_new(report, "clusters", describe_clusters(sources, query));
    json_object_set_new(report, "next", group ? json_integer((json_int_t)group->serial) : json_null());
}

static json_t *status_of(const struct group *group, void *context)
{
    (void)context;
    return reports_group(group);
}

static json_t *summary_of(const struct group *group, void *context)
{
    (void)context;
    struct prospect prospect;
    prospect_of_failover(&prospect, group);
    return group_summary(group, &prospect);
}

static json_t *explanation_of(const struct group *group, void *context)
{
    (void)context;
    return group_explanation(group);
}

static void fill_status(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    page_groups(report, sources, query, status_of, nullptr);
}

static void fill_summary(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    page_groups(report, sources, query, summary_of, nullptr);
}

static void fill_explain(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    page_groups(report, sources, query, explanation_of, nullptr);
}

static void add_peer(json_t *members, const struct supervisor *supervisor, const struct peer *peer)
{
    if (!peer->displaced)
        json_array_append_new(members, json_pack("{ss so si sb}", "id", peer->id, "host",
                                                 json_text(link_host(supervisor, &peer->link)), "port",
                                                 peer->link.address.port, "connected", peer->link.state == LINK_UP));
}

static void fill_members(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    json_t *members = json_array();
    FOR_EACH (member, query->group ? query->group->members : nullptr)
        add_peer(members, sources->supervisor, member->peer);
    FOR_EACH (peer, query->group ? nullptr : sources->supervisor->peers)
        add_peer(members, sources->supervisor, peer);
    json_object_set_new(report, "members", members);
}

static void fill_history(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    bool more;
    json_t *incidents = history_read(sources->history, query->group, query->cursor, page_size(query), &more);
    json_t *last = json_array_get(incidents, json_array_size(incidents) - 1);
    json_object_set_new(report, "incidents", incidents);
    json_object_set(report, "next", more ? json_object_get(last, "id") : json_null());
}

static json_t *time_or_null(int64_t wall_ms)
{
    return wall_ms ? json_time(wall_ms) : json_null();
}

static void fill_webhooks(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    (void)query;
    json_t *webhooks = json_array();
    struct webhook_status status;
    for (size_t i = 0; webhooks_status(sources->webhooks, i, &status); i++)
        json_array_append_new(webhooks,
                              json_pack("{so ss sI sI sI sI so so so so? sb}", "name", json_text(status.name), "format",
                                        status.format, "queued", (json_int_t)status.queued, "delivered",
                                        (json_int_t)status.delivered, "dropped", (json_int_t)status.dropped,
                                        "failed_attempts", (json_int_t)status.failed_attempts, "oldest_queued",
                                        time_or_null(status.oldest_queued_wall_ms), "last_delivery",
                                        time_or_null(status.last_delivery_wall_ms), "last_error_time",
                                        time_or_null(status.last_error_wall_ms), "last_error",
                                        json_text(status.last_error_wall_ms ? status.last_error : nullptr), "failing",
                                        webhook_is_failing(&status)));
    json_object_set_new(report, "webhooks", webhooks);
}

const struct reporter reporters[] = {
    {"members", fill_members}, {"status", fill_status},   {"summary", fill_summary},   {"explain", fill_explain},
    {"doctor", fill_doctor},   {"history", fill_history}, {"webhooks", fill_webhooks}, {nullptr, nullptr},
};

const struct reporter *reporter_named(struct slice name)
{
    for (const struct reporter *reporter = reporters; reporter->name; reporter++)
        if (slice_equals_nocase(name, reporter->name))
            return reporter;
    return nullptr;
}

json_t *reports_begin(const struct report_sources *sources, const char *name)
{
    const struct supervisor *supervisor = sources->supervisor;
    int64_t wall_ms = clock_wall_ms();
    return json_pack("{si ss so sI s{ss so? ss sb sb sb si}}", "version", REPORTS_VERSION, "report", name, "time",
                     json_time(wall_ms), "unix_ms", (json_int_t)wall_ms, "supervisor", "id", supervisor->options.id,
                     "zone", json_text(sources->config->zone), "release", PICKET_VERSION, "observing",
                     supervisor->options.observe, "tilt", supervisor->tilt_ms != 0, "cannot_save",
                     supervisor->cannot_save, "groups", (int)HASH_CNT(by_name, supervisor->groups));
}

json_t *reports_build(const struct reporter *reporter, const struct report_sources *sources,
                      const struct report_query *query)
{
    json_t *report = reports_begin(sources, reporter->name);
    reporter->fill(report, sources, query);
    return report;
}
