#include "notify/webhooks.h"

#include "base/glob.h"
#include "base/memory.h"
#include "election/cluster.h"
#include "net/clock.h"
#include "notify/expendable.h"
#include "notify/incidents.h"
#include "notify/log.h"
#include "notify/timer.h"

#include <inttypes.h>

enum {
    JOURNAL_VERSION = 1,
    JOURNAL_BYTES = 32 << 20, /* for each webhook, and once more for the problems */
    COMMIT_RETRY_MS = 5000,
};

struct webhook {
    struct courier courier;
    struct patterns events, groups;
};

struct webhooks {
    struct depot depot;
    void (*settle)(void *owner);
    void *owner;
    struct journal *journal;
    bool cannot_save;
    bool wants_event[EVENT_TYPES];
    struct webhook *all;
    size_t count;
};

/* A pattern that starts like an event's name selects raw events, and any other selects incidents. */
static bool selects(struct patterns patterns, const char *name, bool raw)
{
    for (size_t i = 0; name && i < patterns.count; i++) {
        const char *glob = patterns.globs[i];
        if ((glob[0] == '+' || glob[0] == '-') == raw && glob_matches_nocase(slice_of(glob), slice_of(name)))
            return true;
    }
    return false;
}

static bool selects_kind(struct patterns patterns, enum report_type type)
{
    return type < REPORT_EVENT &&
           (selects(patterns, report_kinds[type].name, false) || selects(patterns, report_kinds[type].end_name, false));
}

static bool wants_group(const struct webhook *webhook, const char *group)
{
    for (size_t i = 0; group && i < webhook->groups.count; i++)
        if (glob_matches(slice_of(webhook->groups.globs[i]), slice_of(group)) ||
            glob_matches(slice_of(webhook->groups.globs[i]), shard_name_cluster(group)))
            return true;
    return !group || !webhook->groups.count;
}

/* A problem's end goes wherever its beginning went, which the outbox knows. */
static bool wants(const struct webhook *webhook, const struct report *report)
{
    if (report->status == REPORT_RESOLVED)
        return true;
    if (!wants_group(webhook, report->group))
        return false;
    if (report->event)
        return selects(webhook->events, report->event, true);
    return !webhook->events.count || selects_kind(webhook->events, report->type);
}

static void on_report(void *owner, const struct report *report)
{
    struct webhooks *webhooks = owner;
    for (size_t i = 0; i < webhooks->count; i++)
        if (wants(&webhooks->all[i], report))
            courier_add(&webhooks->all[i].courier, report);
    timer_advance(webhooks->depot.loop, &webhooks->depot.stir, 0);
}

void webhooks_note_event(struct webhooks *webhooks, const struct event *event)
{
    if (!webhooks->count)
        return;
    incidents_note_event(webhooks->depot.incidents, event);
    if (webhooks->wants_event[event->type]) {
        struct report report;
        incidents_describe_event(webhooks->depot.turns.supervisor, event, &report);
        on_report(webhooks, &report);
        json_decref(report.json);
    }
}

void webhooks_take_note(struct webhooks *webhooks, const struct group *group, const char *kind, const char *text)
{
    if (strcmp(kind, TURNS_NOTE_KIND) != 0)
        return;
    struct courier *courier = nullptr;
    for (size_t i = 0; i < webhooks->count; i++)
        if (slice_equals(turns_note_tag(text), webhooks->all[i].courier.outbox.tag))
            courier = &webhooks->all[i].courier;
    int64_t now_ms = clock_now_ms();
    if (turns_receive(&webhooks->depot.turns, courier ? &courier->outbox : nullptr, group, text, now_ms))
        courier_note_peer_delivery(courier, now_ms);
    timer_advance(webhooks->depot.loop, &webhooks->depot.stir, 0);
}

static void on_committed(void *context, const char *error)
{
    struct webhooks *webhooks = context;
    if (error && !webhooks->cannot_save)
        log_line(LEVEL_WARNING, "The webhook queues are held only in memory for now: %s", error);
    webhooks->cannot_save = error != nullptr;
    if (error)
        timer_advance(webhooks->depot.loop, &webhooks->depot.stir, clock_now_ms() + COMMIT_RETRY_MS);
}

static void on_stir(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct webhooks *webhooks = timer->data;
    int64_t now_ms = clock_now_ms(), wake_ms = FOREVER_MS;
    for (size_t i = 0; i < webhooks->count; i++)
        wake_ms = earliest(wake_ms, courier_work(&webhooks->all[i].courier, now_ms));
    if (turns_flush(&webhooks->depot.turns, clock_now_ms()))
        wake_ms = earliest(wake_ms, now_ms + 1);
    webhooks->settle(webhooks->owner);
    if (webhooks->journal && journal_has_changes(webhooks->journal))
        journal_commit(webhooks->journal, on_committed, webhooks);
    timer_advance(loop, timer, wake_ms);
}

/* A filter with a misspelt name would silently keep an alert from going out. */
static bool check_filter(const struct webhook_options *options, struct error *error)
{
    for (size_t i = 0; i < options->events.count; i++) {
        struct patterns one = {&options->events.globs[i], 1};
        bool used = false;
        for (int type = 0; type < REPORT_TYPES; type++)
            used = used || selects_kind(one, (enum report_type)type);
        for (int type = 0; type < EVENT_TYPES; type++)
            used = used || selects(one, event_kinds[type].name, true);
        if (!used)
            return error_set(error,
                             "%s: webhook %s: \"%s\" matches no incident, such as failover.completed, "
                             "and no event, such as +sdown",
                             options->place, options->name, one.globs[0]);
    }
    return true;
}

bool webhooks_check(const struct webhook_options *options, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct endpoint endpoint;
        if (!check_filter(&options[i], error) || !endpoint_init(&endpoint, &options[i], error))
            return false;
        endpoint_free(&endpoint);
    }
    return true;
}

bool webhooks_reload(struct webhooks *webhooks, const struct webhook_options *options, struct error *error)
{
    bool all_valid = true;
    for (size_t i = 0; i < webhooks->count; i++) {
        struct endpoint endpoint;
        if (endpoint_init(&endpoint, &options[i], error)) {
            endpoint_free(&webhooks->all[i].courier.endpoint);
            webhooks->all[i].courier.endpoint = endpoint;
        } else {
            all_valid = false;
        }
    }
    return all_valid;
}

static bool open_journal(struct webhooks *webhooks, const struct webhook_setup *setup, struct error *error)
{
    struct journal_options options = {nullptr, "webhooks", JOURNAL_VERSION, (setup->count + 1) * JOURNAL_BYTES};
    webhooks->journal = expendable_open(setup->directory, options, "webhook queues", error);
    return webhooks->journal != nullptr;
}

static void add_webhook(struct webhooks *webhooks, const struct webhook_options *options)
{
    struct webhook *webhook = &webhooks->all[webhooks->count++];
    webhook->events = options->events;
    webhook->groups = options->groups;
    webhook->courier.depot = &webhooks->depot;
    webhook->courier.status = (struct webhook_status){.name = options->name, .format = format_name(options->format)};
    outbox_init(&webhook->courier.outbox, webhooks->journal, options->name);
    for (int type = 0; type < EVENT_TYPES; type++)
        webhooks->wants_event[type] |=
            event_kinds[type].level > LEVEL_DEBUG && selects(options->events, event_kinds[type].name, true);
}

static void drop_other_queues(struct webhooks *webhooks)
{
    struct outbox **outboxes = memory_new(webhooks->count * sizeof *outboxes);
    for (size_t i = 0; i < webhooks->count; i++)
        outboxes[i] = &webhooks->all[i].courier.outbox;
    size_t dropped = outbox_remove_others(webhooks->journal, outboxes, webhooks->count);
    if (dropped)
        log_line(LEVEL_WARNING, "Dropped %zu messages for webhooks that are no longer configured", dropped);
    free(outboxes);
}

static bool load(struct webhooks *webhooks, const struct webhook_setup *setup, struct error *error)
{
    struct depot *depot = &webhooks->depot;
    if (!webhooks_check(setup->options, setup->count, error) || !open_journal(webhooks, setup, error))
        return false;
    webhooks->all = memory_new(setup->count * sizeof *webhooks->all);
    for (size_t i = 0; i < setup->count; i++)
        add_webhook(webhooks, &setup->options[i]);
    drop_other_queues(webhooks);
    depot->incidents = incidents_new(setup->loop, setup->supervisor, webhooks->journal, on_report, webhooks);
    depot->http = http_new(setup->loop, setup->resolver, error);
    timer_set(setup->loop, &depot->stir, 0);
    return depot->http && webhooks_reload(webhooks, setup->options, error);
}

static void release(struct webhooks *webhooks)
{
    ev_timer_stop(webhooks->depot.loop, &webhooks->depot.stir);
    http_free(webhooks->depot.http);
    incidents_free(webhooks->depot.incidents);
    turns_free(&webhooks->depot.turns);
    for (size_t i = 0; i < webhooks->count; i++)
        courier_free(&webhooks->all[i].courier);
    journal_close(webhooks->journal);
    free(webhooks->all);
    free(webhooks);
}

struct webhooks *webhooks_new(const struct webhook_setup *setup, struct error *error)
{
    struct webhooks *webhooks = memory_new(sizeof *webhooks);
    webhooks->settle = setup->settle;
    webhooks->owner = setup->owner;
    webhooks->depot = (struct depot){.loop = setup->loop, .turns = {.supervisor = setup->supervisor}};
    ev_init(&webhooks->depot.stir, on_stir);
    ev_set_priority(&webhooks->depot.stir, EV_MINPRI);
    webhooks->depot.stir.data = webhooks;
    if (setup->count == 0 || load(webhooks, setup, error))
        return webhooks;
    release(webhooks);
    return nullptr;
}

void webhooks_start(struct webhooks *webhooks)
{
    struct error left_to_the_first_commit;
    if (webhooks->journal)
        journal_start(webhooks->journal, webhooks->depot.loop, &left_to_the_first_commit);
}

void webhooks_free(struct webhooks *webhooks)
{
    if (!webhooks)
        return;
    if (webhooks->journal)
        journal_flush(webhooks->journal);
    release(webhooks);
}

bool webhooks_status(const struct webhooks *webhooks, size_t index, struct webhook_status *status)
{
    if (index >= webhooks->count)
        return false;
    const struct courier *courier = &webhooks->all[index].courier;
    *status = courier->status;
    status->queued = (int64_t)courier->outbox.count;
    status->oldest_queued_wall_ms = courier->outbox.messages ? courier->outbox.messages->created_wall_ms : 0;
    return true;
}

bool webhooks_send_trial(struct webhooks *webhooks, struct slice name, http_done *done, void *owner)
{
    for (size_t i = 0; i < webhooks->count; i++) {
        struct courier *courier = &webhooks->all[i].courier;
        if (!slice_equals(name, courier->status.name))
            continue;
        const char *own_id = webhooks->depot.turns.supervisor->options.id;
        struct report report = {.type = REPORT_TRIAL, .topic = topic_of(REPORT_TRIAL, nullptr, own_id)};
        report_compose(&report, nullptr, nullptr, own_id, clock_wall_ms());
        char id[MESSAGE_ID_SIZE];
        courier_post(courier, stage_id(&(struct stage){report.topic, clock_wall_ms()}, id),
                     json_pack("[o]", report.json), done, owner);
        return true;
    }
    return false;
}
