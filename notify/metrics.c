#include "notify/metrics.h"

#include "base/memory.h"
#include "election/prospect.h"
#include "election/supervisor.h"
#include "election/zone.h"
#include "net/clock.h"
#include "notify/webhooks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    GROUPS_PER_STEP = 32
};

/* A value for which there is no sample. */
constexpr int64_t UNKNOWN = INT64_MIN;

static const int64_t bucket_bounds_ms[] = {5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000};

struct metrics {
    int64_t started_wall_ms;
    int64_t events[EVENT_TYPES];
    int64_t switches[CAUSES];
    int64_t buckets[COUNT_OF(bucket_bounds_ms)], timed_switches, switching_ms;
};

/* One metric being written. */
struct sheet {
    const struct metrics *metrics;
    const struct metric_sources *sources;
    const struct metric *metric;
    struct buffer *out;
    bool has_labels;
};

enum unit {
    WHOLE,
    MS_AS_SECONDS
};

/* Has one of the functions, which decides its labels. */
struct metric {
    const char *name, *type, *help;
    enum unit unit;
    int64_t (*of_process)(const struct sheet *sheet);
    int64_t (*of_group)(const struct group *group);
    int64_t (*of_cluster)(const struct group *group);
    int64_t (*of_node)(const struct node *node);
    int64_t (*of_peer)(const struct peer *peer);
    int64_t (*of_webhook)(const struct webhook_status *status);
    void (*write)(struct sheet *sheet);
    void (*write_group)(struct sheet *sheet, const struct group *group);
};

/* Samples. */

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string != nullptr;
}

/* Prometheus refuses a whole scrape for one byte that is not UTF-8. Such bytes are spelled out, not replaced, so that
 * two names stay two series. */
static void add_escaped(struct buffer *out, const char *text)
{
    int valid = -1;
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte >= 0x80 && valid < 0)
            valid = is_utf8(text);
        if (byte >= 0x80 && !valid)
            buffer_format(out, "\\\\x%02x", byte);
        else if (byte == '"' || byte == '\\' || byte == '\n')
            buffer_add(out, (char[]){'\\', byte == '\n' ? 'n' : *at}, 2);
        else
            buffer_add_byte(out, *at);
    }
}

static void begin(struct sheet *sheet, const char *suffix)
{
    buffer_add_text(sheet->out, sheet->metric->name);
    buffer_add_text(sheet->out, suffix);
    sheet->has_labels = false;
}

/* A null value is no label. */
static void label(struct sheet *sheet, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_add_byte(sheet->out, sheet->has_labels ? ',' : '{');
    buffer_add_text(sheet->out, name);
    buffer_add_text(sheet->out, "=\"");
    add_escaped(sheet->out, value);
    buffer_add_byte(sheet->out, '"');
    sheet->has_labels = true;
}

static void end(struct sheet *sheet, int64_t value, enum unit unit)
{
    buffer_add_text(sheet->out, sheet->has_labels ? "} " : " ");
    if (unit == MS_AS_SECONDS)
        buffer_format(sheet->out, "%" PRId64 ".%03d", value / 1000, (int)(value % 1000));
    else
        buffer_add_integer(sheet->out, value);
    buffer_add_byte(sheet->out, '\n');
}

static void sample(struct sheet *sheet, const char *name, const char *text, int64_t value)
{
    if (value == UNKNOWN)
        return;
    begin(sheet, "");
    label(sheet, name, text);
    end(sheet, value, sheet->metric->unit);
}

static void label_link(struct sheet *sheet, const char *name, const struct link *link)
{
    label(sheet, name, address_format(link_host(sheet->sources->supervisor, link), link->address.port).text);
}

static void begin_node(struct sheet *sheet, const struct node *node)
{
    begin(sheet, "");
    label(sheet, "group", node->group->name);
    label_link(sheet, "node", &node->link);
}

/* The process. */

static void write_identity(struct sheet *sheet)
{
    begin(sheet, "");
    label(sheet, "version", PICKET_VERSION);
    label(sheet, "id", sheet->sources->supervisor->options.id);
    label(sheet, "zone", sheet->sources->zone);
    end(sheet, 1, WHOLE);
}

static int64_t cpu_ms(const struct sheet *sheet)
{
    (void)sheet;
    return clock() / (CLOCKS_PER_SEC / 1000);
}

static int64_t resident_bytes(const struct sheet *sheet)
{
    (void)sheet;
    char text[128];
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UNKNOWN;
    ssize_t length = read(fd, text, sizeof text);
    close(fd);
    struct slice fields = {text, length > 0 ? (size_t)length : 0};
    slice_cut(&fields, ' ');
    int64_t pages;
    return slice_to_integer(slice_cut(&fields, ' '), &pages) ? pages * sysconf(_SC_PAGESIZE) : UNKNOWN;
}

static void write_events(struct sheet *sheet)
{
    for (size_t type = 0; type < EVENT_TYPES; type++)
        if (event_kinds[type].level != LEVEL_DEBUG)
            sample(sheet, "event", event_kinds[type].name, sheet->metrics->events[type]);
}

static void write_switches(struct sheet *sheet)
{
    for (enum cause cause = 0; cause < CAUSES; cause++)
        sample(sheet, "cause", cause ? cause_name(cause) : "unknown", sheet->metrics->switches[cause]);
}

static void write_switch_times(struct sheet *sheet)
{
    const struct metrics *metrics = sheet->metrics;
    for (size_t i = 0; i <= COUNT_OF(bucket_bounds_ms); i++) {
        char bound[INTEGER_SIZE] = "+Inf";
        bool bounded = i < COUNT_OF(bucket_bounds_ms);
        if (bounded)
            text_format(bound, sizeof bound, "%g", (double)bucket_bounds_ms[i] / 1000);
        begin(sheet, "_bucket");
        label(sheet, "le", bound);
        end(sheet, bounded ? metrics->buckets[i] : metrics->timed_switches, WHOLE);
    }
    begin(sheet, "_sum");
    end(sheet, metrics->switching_ms, MS_AS_SECONDS);
    begin(sheet, "_count");
    end(sheet, metrics->timed_switches, WHOLE);
}

/* Groups. */

static void write_primary(struct sheet *sheet, const struct group *group)
{
    begin_node(sheet, group->primary);
    label(sheet, "zone", node_zone(group->primary));
    end(sheet, 1, WHOLE);
}

static void write_obstacle(struct sheet *sheet, const struct group *group)
{
    struct prospect prospect;
    prospect_of_failover(&prospect, group);
    if (!prospect_is_at_risk(&prospect, group))
        return;
    begin(sheet, "");
    label(sheet, "group", group->name);
    label(sheet, "obstacle", obstacle_name(prospect.obstacle));
    end(sheet, 1, WHOLE);
}

static bool is_synced_replica(const struct node *node)
{
    return node != node->group->primary && !node->sdown_ms && !link_is_lost(&node->link) && node_is_in_sync(node);
}

static int64_t synced_replicas(const struct group *group)
{
    int64_t count = 0;
    FOR_EACH (node, group->nodes)
        count += is_synced_replica(node);
    return count;
}

static int64_t strangers(const struct group *group)
{
    int64_t count = 0;
    FOR_EACH (node, group->nodes)
        count += node->stranger;
    return count;
}

static int64_t restricted_nodes(const struct group *group)
{
    int64_t count = 0;
    FOR_EACH (node, group->nodes)
        count += node->promise_off;
    return count;
}

static int64_t duration_of(const struct outcome *outcome)
{
    return outcome->began_ms && outcome->announced_ms >= outcome->began_ms ? outcome->announced_ms - outcome->began_ms
                                                                           : UNKNOWN;
}

static int64_t last_switch_ms(const struct group *group)
{
    return group->last.announced_ms ? group->last.announced_ms + clock_wall_ms() - clock_now_ms() : UNKNOWN;
}

static int64_t displacement(const struct group *group)
{
    const char *zone = group->settings.preferred_zone;
    return zone && *zone ? !node_is_in_zone(group->primary, zone) : UNKNOWN;
}

/* The table. */

/* clang-format off */
#define OF_PROCESS(name, value) static int64_t name(const struct sheet *sheet) { return value; }
#define OF_GROUP(name, value) static int64_t name(const struct group *group) { return value; }
#define OF_NODE(name, value) static int64_t name(const struct node *node) { return value; }
#define OF_PEER(name, value) static int64_t name(const struct peer *peer) { return value; }
#define OF_WEBHOOK(name, value) static int64_t name(const struct webhook_status *status) { return value; }

OF_PROCESS(started_ms, sheet->metrics->started_wall_ms)
OF_PROCESS(group_count, HASH_CNT(by_name, sheet->sources->supervisor->groups))
OF_PROCESS(observing, sheet->sources->supervisor->options.observe)
OF_PROCESS(tilted, sheet->sources->supervisor->tilt_ms != 0)
OF_PROCESS(cannot_save, sheet->sources->supervisor->cannot_save)
OF_PROCESS(expiry_s, sheet->sources->certificate_expiry_s ? sheet->sources->certificate_expiry_s : UNKNOWN)
OF_PROCESS(clients, sheet->sources->clients)
OF_PROCESS(rejected, sheet->sources->rejected_connections)
OF_PROCESS(commands, sheet->sources->commands)
OF_PROCESS(denied_logins, sheet->sources->denied_logins)
OF_GROUP(primary_up, group->doubt.cause == CAUSE_NONE)
OF_GROUP(epoch, group_epoch(group))
OF_GROUP(usable_voters, group_strength(group).usable)
OF_GROUP(needed_votes, group_strength(group).needed)
OF_GROUP(last_duration_ms, duration_of(&group->last))
OF_GROUP(shard_slots, group->shard ? group->shard->slots : UNKNOWN)
OF_GROUP(uncovered_slots, group->cluster->uncovered_slots)
OF_GROUP(primaries_up, cluster_electorate(group).present)
OF_GROUP(primaries_needed, cluster_electorate(group).needed)
OF_NODE(node_up, !node->sdown_ms && !link_is_lost(&node->link))
OF_NODE(lag_bytes, is_synced_replica(node) && node->attached && node->lag_bytes >= 0 ? node->lag_bytes : UNKNOWN)
OF_PEER(peer_up, peer->link.state == LINK_UP && !peer->suspected)
OF_PEER(round_trip_ms, peer->link.round_trip_ms >= 0 ? peer->link.round_trip_ms : UNKNOWN)
OF_WEBHOOK(queued, status->queued)
OF_WEBHOOK(failing, webhook_is_failing(status))
OF_WEBHOOK(delivered, status->delivered)
OF_WEBHOOK(dropped, status->dropped)

static const struct metric table[] = {
    {"picket_info", "gauge", "The release, id and zone of this supervisor.", .write = write_identity},
    {"picket_groups", "gauge", "Groups that it watches.", .of_process = group_count},
    {"picket_observing", "gauge", "1 if it only observes.", .of_process = observing},
    {"picket_tilt", "gauge", "1 while it waits for fresh answers after a stall.", .of_process = tilted},
    {"picket_cannot_save", "gauge", "1 while it cannot save, and so grants no vote.", .of_process = cannot_save},
    {"picket_certificate_expiry_timestamp_seconds", "gauge", "When the first of its certificates expires.",
     .of_process = expiry_s},
    {"picket_clients", "gauge", "Connections to the main port.", .of_process = clients},
    {"picket_rejected_connections_total", "counter", "Connections refused for lack of room.", .of_process = rejected},
    {"picket_commands_total", "counter", "Commands served.", .of_process = commands},
    {"picket_denied_logins_total", "counter", "Wrong passwords.", .of_process = denied_logins},
    {"picket_events_total", "counter", "Events published.", .write = write_events},
    {"picket_switches_total", "counter", "Changes of primary, planned or not.", .write = write_switches},
    {"picket_switch_duration_seconds", "histogram", "Time from detection, or from the order, to the announcement.",
     .write = write_switch_times},
    {"picket_group_primary_info", "gauge", "The node that it names as the primary.", .write_group = write_primary},
    {"picket_group_primary_up", "gauge", "0 while it sees the primary down.", .of_group = primary_up},
    {"picket_group_failover_obstacle", "gauge", "Present while a failover could not happen, with the reason.",
     .write_group = write_obstacle},
    {"picket_group_outside_preferred_zone", "gauge", "1 if the primary is not in the preferred zone.",
     .of_group = displacement},
    {"picket_group_epoch", "gauge", "The configuration epoch.", .of_group = epoch},
    {"picket_group_voters_usable", "gauge", "Supervisors that are up and can save, this one included.",
     .of_group = usable_voters},
    {"picket_group_votes_needed", "gauge", "The larger of the quorum and the majority.", .of_group = needed_votes},
    {"picket_group_replicas_in_sync", "gauge", "Replicas that are up and in sync.", .of_group = synced_replicas},
    {"picket_group_strangers", "gauge", "Addresses that another application's server has taken.",
     .of_group = strangers},
    {"picket_group_restricted_nodes", "gauge", "Nodes that forbid a command which a guarantee needs.",
     .of_group = restricted_nodes},
    {"picket_group_last_switch_timestamp_seconds", "gauge", "When the primary last changed, since this start.",
     MS_AS_SECONDS, .of_group = last_switch_ms},
    {"picket_group_last_switch_duration_seconds", "gauge", "How long that took.", MS_AS_SECONDS,
     .of_group = last_duration_ms},
    {"picket_group_slots", "gauge", "Slots that a cluster's shard owns.", .of_group = shard_slots},
    {"picket_cluster_uncovered_slots", "gauge", "Slots with no primary, or with one that is down.",
     .of_cluster = uncovered_slots},
    {"picket_cluster_primaries_up", "gauge", "Primaries that can vote in the cluster's elections.",
     .of_cluster = primaries_up},
    {"picket_cluster_primaries_needed", "gauge", "How many of them an election takes.", .of_cluster = primaries_needed},
    {"picket_node_up", "gauge", "0 while the data node is down or unreachable.", .of_node = node_up},
    {"picket_node_lag_bytes", "gauge", "What a replica in sync had not acknowledged at the primary's last INFO.",
     .of_node = lag_bytes},
    {"picket_member_up", "gauge", "0 while the other supervisor is down or unreachable.", .of_peer = peer_up},
    {"picket_member_round_trip_seconds", "gauge", "The time that it takes to answer.", MS_AS_SECONDS,
     .of_peer = round_trip_ms},
    {"picket_webhook_queued", "gauge", "Messages that wait.", .of_webhook = queued},
    {"picket_webhook_failing", "gauge", "1 if messages wait and the last attempt failed.", .of_webhook = failing},
    {"picket_webhook_delivered_total", "counter", "Messages that this supervisor delivered.", .of_webhook = delivered},
    {"picket_webhook_dropped_total", "counter", "Messages that it gave up.", .of_webhook = dropped},
    {"process_start_time_seconds", "gauge", "When the process started.", MS_AS_SECONDS, .of_process = started_ms},
    {"process_cpu_seconds_total", "counter", "Processor time used.", MS_AS_SECONDS, .of_process = cpu_ms},
    {"process_resident_memory_bytes", "gauge", "Resident memory.", .of_process = resident_bytes},
};
/* clang-format on */

static void write_group(struct sheet *sheet, const struct group *group)
{
    const struct metric *metric = sheet->metric;
    if (group->cluster) {
        if (metric->of_cluster)
            sample(sheet, "group", group->name, metric->of_cluster(group));
        return;
    }
    if (metric->write_group)
        metric->write_group(sheet, group);
    if (metric->of_group)
        sample(sheet, "group", group->name, metric->of_group(group));
    FOR_EACH (node, metric->of_node ? group->nodes : nullptr) {
        int64_t value = metric->of_node(node);
        if (value != UNKNOWN) {
            begin_node(sheet, node);
            end(sheet, value, metric->unit);
        }
    }
}

/* Returns the serial to go on from, or 0 at the end. */
static uint64_t write_groups(struct sheet *sheet, uint64_t serial)
{
    const struct group *group = supervisor_group_from(sheet->sources->supervisor, serial);
    for (int count = 0; group && count < GROUPS_PER_STEP; count++, group = group->by_name.next)
        write_group(sheet, group);
    return group ? group->serial : 0;
}

static void write_others(struct sheet *sheet)
{
    const struct metric *metric = sheet->metric;
    if (metric->write)
        metric->write(sheet);
    if (metric->of_process)
        sample(sheet, nullptr, nullptr, metric->of_process(sheet));
    FOR_EACH (peer, metric->of_peer ? sheet->sources->supervisor->peers : nullptr) {
        int64_t value = metric->of_peer(peer);
        if (value != UNKNOWN && !peer->displaced) {
            begin(sheet, "");
            label_link(sheet, "member", &peer->link);
            label(sheet, "id", peer->id);
            end(sheet, value, metric->unit);
        }
    }
    struct webhook_status status;
    for (size_t i = 0; metric->of_webhook && webhooks_status(sheet->sources->webhooks, i, &status); i++)
        sample(sheet, "webhook", status.name, metric->of_webhook(&status));
}

bool metrics_write(const struct metrics *metrics, const struct metric_sources *sources, struct metrics_cursor *cursor,
                   struct buffer *out)
{
    const struct metric *metric = &table[cursor->metric];
    struct sheet sheet = {.metrics = metrics, .sources = sources, .metric = metric, .out = out};
    if (!cursor->group_serial)
        buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name, metric->type);
    if (metric->write_group || metric->of_group || metric->of_cluster || metric->of_node)
        cursor->group_serial = write_groups(&sheet, cursor->group_serial);
    else
        write_others(&sheet);
    cursor->metric += !cursor->group_serial;
    return cursor->metric < COUNT_OF(table);
}

void metrics_note_event(struct metrics *metrics, const struct event *event)
{
    metrics->events[event->type]++;
    if (event->type != EVENT_SWITCH)
        return;
    metrics->switches[event->outcome->cause]++;
    int64_t duration_ms = duration_of(event->outcome);
    if (duration_ms == UNKNOWN)
        return;
    metrics->timed_switches++;
    metrics->switching_ms += duration_ms;
    for (size_t i = 0; i < COUNT_OF(bucket_bounds_ms); i++)
        metrics->buckets[i] += duration_ms <= bucket_bounds_ms[i];
}

struct metrics *metrics_new(void)
{
    struct metrics *metrics = memory_new(sizeof *metrics);
    metrics->started_wall_ms = clock_wall_ms();
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    free(metrics);
}
