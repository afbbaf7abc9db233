#include "notify/incidents.h"

#include "base/memory.h"
#include "election/zone.h"
#include "net/clock.h"
#include "net/journal.h"
#include "notify/json_text.h"
#include "notify/timer.h"

#include <inttypes.h>

#define KEY_PREFIX "problem "

enum {
    SETTLE_MS = 500,
    SWEEP_MS = 1000,
    RELEARN_MS = 5000, /* after down-after: by then a restarted supervisor has found a lasting problem again */
    KEY_SIZE = 64,
};

struct problem {
    struct topic topic;
    enum report_type type;
    char *group;            /* where it was seen; null if it is about this supervisor */
    struct address address; /* of the node or the member, as its link has it */
    int64_t began_ms;       /* 0 if before this process started */
    int64_t began_wall_ms;
    bool reported;
    json_t *facts;
    UT_hash_handle hh;
};

struct incidents {
    struct ev_loop *loop;
    const struct supervisor *supervisor;
    struct journal *journal;
    report_handler *on_report;
    void *owner;
    struct problem *problems;
    ev_timer timer;
};

/* Facts. */

static void set_text(json_t *facts, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new(facts, key, json_text(text));
}

static struct address_text shown_address(const struct supervisor *supervisor, const struct link *link)
{
    return address_format(link_host(supervisor, link), link->address.port);
}

static const struct node *find_node(const struct group *group, const struct address *address)
{
    FOR_EACH (node, group->nodes)
        if (link_is_at(&node->link, address))
            return node;
    return nullptr;
}

/* A member serves many groups, and is reported once for all of them. */
static const char *group_of(enum report_type type, const char *seen_in)
{
    return type == REPORT_MEMBER_DOWN ? nullptr : seen_in;
}

static const char *group_name(const struct event *event)
{
    return event->group ? event->group->name : nullptr;
}

static json_t *facts_of(const struct incidents *incidents, enum report_type type, const struct event *event)
{
    json_t *facts = json_object();
    const struct link *link = event->link;
    set_text(facts, "group", group_of(type, group_name(event)));
    bool is_of_whole_cluster = (type == REPORT_NO_MAJORITY || type == REPORT_UNCOVERED) && event->group->cluster;
    if (link && !is_of_whole_cluster) {
        set_text(facts, "role",
                 link->peer                                 ? "member"
                 : link->node == link->node->group->primary ? "primary"
                                                            : "replica");
        set_text(facts, "address", shown_address(incidents->supervisor, link).text);
        set_text(facts, "member_id", link->peer ? link->peer->id : nullptr);
        set_text(facts, "zone", link_zone(incidents->supervisor, link));
    }
    set_text(facts, "reason", event->reason);
    return facts;
}

/* Takes over the facts. */
static void send_report(const struct incidents *incidents, struct report *report, json_t *facts, const char *phrase)
{
    report_compose(report, facts, phrase, incidents->supervisor->options.id, clock_wall_ms());
    incidents->on_report(incidents->owner, report);
    json_decref(report->json);
    json_decref(facts);
}

/* What happens once. */

static void set_side(json_t *facts, const struct group *group, const char *key, const struct address *address)
{
    char zone_key[KEY_SIZE];
    const struct node *node = find_node(group, address);
    set_text(facts, key, address_format(address->host, address->port).text);
    set_text(facts, text_format(zone_key, sizeof zone_key, "%s_zone", key), node ? node_zone(node) : nullptr);
}

static void report_failover(const struct incidents *incidents, const struct event *event)
{
    const struct outcome *outcome = event->outcome;
    const struct group *group = event->group;
    json_t *facts = json_object();
    set_text(facts, "group", group->name);
    set_side(facts, group, "from", &outcome->from);
    set_side(facts, group, "to", &outcome->to);
    json_object_set_new(facts, "epoch", json_integer(outcome->epoch));
    set_text(facts, "cause", outcome->cause ? cause_name(outcome->cause) : "unknown");
    set_text(facts, "reason", outcome->cause ? cause_describe(outcome->cause) : "another supervisor led the failover");
    set_text(facts, "leader", outcome->leader);
    if (outcome->began_ms)
        json_object_set_new(facts, "duration_ms", json_integer(outcome->announced_ms - outcome->began_ms));

    char *subject = memory_format("%" PRId64 " %s", outcome->epoch, json_text_at(facts, "to"));
    char *phrase = memory_format("moved from %s to %s", json_text_at(facts, "from"), json_text_at(facts, "to"));
    struct report report = {.type = REPORT_FAILOVER,
                            .topic = topic_of(REPORT_FAILOVER, group->name, subject),
                            .group = group->name,
                            .route = group->name,
                            .led = outcome->led};
    send_report(incidents, &report, facts, phrase);
    free(subject);
    free(phrase);
}

/* For what only this member knows. Its clock makes the topic new, and the count tells apart those of one instant. */
static struct report own_report(const struct supervisor *supervisor, enum report_type type, const struct event *event)
{
    static uint64_t count;
    char subject[2 * KEY_SIZE];
    text_format(subject, sizeof subject, "%s %" PRId64 " %" PRIu64, supervisor->options.id, clock_wall_ms(), ++count);
    return (struct report){.type = type, .topic = topic_of(type, nullptr, subject), .group = group_name(event)};
}

static void report_salvage(const struct incidents *incidents, enum report_type type, const struct event *event)
{
    struct report report = own_report(incidents->supervisor, type, event);
    json_t *facts = facts_of(incidents, type, event);
    set_text(facts, "payload", event->payload);
    send_report(incidents, &report, facts, nullptr);
}

void incidents_describe_event(const struct supervisor *supervisor, const struct event *event, struct report *report)
{
    *report = own_report(supervisor, REPORT_EVENT, event);
    report->event = event_kinds[event->type].name;
    json_t *facts = json_object();
    set_text(facts, "group", report->group);
    set_text(facts, "event", report->event);
    set_text(facts, "payload", event->payload);
    set_text(facts, "reason", event->reason);
    char *phrase = memory_format("raised %s %s", report->event, event->payload);
    report_compose(report, facts, phrase, supervisor->options.id, clock_wall_ms());
    free(phrase);
    json_decref(facts);
}

/* What lasts. */

static struct report report_on(const struct problem *problem, enum report_status status)
{
    return (struct report){.type = problem->type,
                           .status = status,
                           .topic = problem->topic,
                           .group = group_of(problem->type, problem->group),
                           .route = problem->group};
}

static const char *key_of(const struct problem *problem, char key[KEY_SIZE])
{
    return text_format(key, KEY_SIZE, KEY_PREFIX "%s", problem->topic.text);
}

static struct problem *find_problem(const struct incidents *incidents, const struct topic *topic)
{
    struct problem *problem;
    HASH_FIND(hh, incidents->problems, topic, sizeof *topic, problem);
    return problem;
}

static void add_problem(struct incidents *incidents, const struct problem *model)
{
    struct problem *problem = memory_new(sizeof *problem);
    *problem = *model;
    HASH_ADD(hh, incidents->problems, topic, sizeof problem->topic, problem);
    timer_advance(incidents->loop, &incidents->timer, clock_now_ms() + SETTLE_MS);
}

static void free_problem(struct problem *problem)
{
    json_decref(problem->facts);
    free(problem->group);
    free(problem);
}

static void report_problem(struct incidents *incidents, struct problem *problem)
{
    char key[KEY_SIZE];
    problem->reported = true;
    json_object_set_new(problem->facts, "since", json_time(problem->began_wall_ms));
    journal_put(incidents->journal, key_of(problem, key),
                json_pack("{s:s,s:o*,s:s,s:i,s:I,s:O}", "type", report_kinds[problem->type].name, "group",
                          json_from_bytes(problem->group), "host", problem->address.host, "port", problem->address.port,
                          "began", (json_int_t)problem->began_wall_ms, "facts", problem->facts));
    struct report report = report_on(problem, REPORT_FIRING);
    send_report(incidents, &report, json_incref(problem->facts), nullptr);
}

static void restore_problem(struct incidents *incidents, const char *key)
{
    json_t *saved = journal_get(incidents->journal, key);
    const struct report_kind *kind = report_kind_named(json_text_at(saved, "type"));
    struct problem problem = {.reported = true, .facts = json_object_get(saved, "facts")};
    if (kind && kind->end_name && json_is_object(problem.facts) &&
        topic_parse(slice_of(key + strlen(KEY_PREFIX)), &problem.topic)) {
        problem.type = (enum report_type)(kind - report_kinds);
        problem.group = json_to_bytes(json_object_get(saved, "group"));
        TEXT_SET(problem.address.host, json_text_at(saved, "host"));
        problem.address.port = (uint16_t)json_integer_value(json_object_get(saved, "port"));
        problem.began_wall_ms = json_integer_value(json_object_get(saved, "began"));
        json_incref(problem.facts);
        add_problem(incidents, &problem);
    }
    json_decref(saved);
}

/* `gone` says that what it was about is no longer watched. */
static void end_problem(struct incidents *incidents, struct problem *problem, bool gone)
{
    if (problem->reported) {
        char key[KEY_SIZE];
        journal_remove(incidents->journal, key_of(problem, key));
        int64_t duration_ms = clock_wall_ms() - problem->began_wall_ms;
        json_object_del(problem->facts, "reason");
        json_object_set_new(problem->facts, "duration_ms", json_integer(duration_ms > 0 ? duration_ms : 0));
        struct report report = report_on(problem, REPORT_RESOLVED);
        send_report(incidents, &report, json_incref(problem->facts), gone ? "is no longer watched" : nullptr);
    }
    HASH_DEL(incidents->problems, problem);
    free_problem(problem);
}

enum standing {
    LASTS,
    OVER,
    GONE
};

static bool has_answered(const struct link *link, const struct problem *problem)
{
    return link->state == LINK_UP && link->answered && link->valid_reply_ms > problem->began_ms;
}

static enum standing member_standing(const struct supervisor *supervisor, const struct problem *problem)
{
    enum standing standing = GONE;
    FOR_EACH (peer, supervisor->peers)
        if (link_is_at(&peer->link, &problem->address) && standing != OVER)
            standing = has_answered(&peer->link, problem) ? OVER : LASTS;
    return standing;
}

/* `informed` says that a flag which is not set means that there is no such problem. */
static enum standing node_standing(const struct node *node, const struct problem *problem, bool informed)
{
    if (!node)
        return GONE;
    if (problem->type == REPORT_STRANGER)
        return informed && node->info_ms && !node->stranger ? OVER : LASTS;
    if (problem->type == REPORT_PROMISE_OFF)
        return informed && node->info_ms && !node->forbidden && !node->unsupported ? OVER : LASTS;
    return !node->sdown_ms && has_answered(&node->link, problem) ? OVER : LASTS;
}

static enum standing standing_of(const struct supervisor *supervisor, const struct problem *problem, int64_t now_ms)
{
    if (problem->type == REPORT_CANNOT_SAVE)
        return supervisor->cannot_save ? LASTS : OVER;
    if (problem->type == REPORT_MEMBER_DOWN)
        return member_standing(supervisor, problem);
    const struct group *group = problem->group ? supervisor_find_group(supervisor, slice_of(problem->group)) : nullptr;
    if (!group)
        return GONE;
    bool informed = problem->began_ms || now_ms > group->added_ms + group->settings.down_after_ms + RELEARN_MS;
    if (problem->type == REPORT_NO_MAJORITY)
        return informed && !group->no_majority ? OVER : LASTS;
    if (problem->type == REPORT_UNCOVERED)
        return !group->cluster ? GONE : informed && !group->cluster->uncovered_slots ? OVER : LASTS;
    const struct node *node = problem->type == REPORT_BLOCKED ? group->primary : find_node(group, &problem->address);
    return node_standing(node, problem, informed);
}

static void sweep(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct incidents *incidents = timer->data;
    int64_t now_ms = clock_now_ms(), wake_ms = FOREVER_MS;
    struct problem *problem, *next;
    HASH_ITER (hh, incidents->problems, problem, next) {
        enum standing standing = standing_of(incidents->supervisor, problem, now_ms);
        if (standing != LASTS) {
            end_problem(incidents, problem, standing == GONE);
            continue;
        }
        if (!problem->reported && now_ms >= problem->began_ms + SETTLE_MS)
            report_problem(incidents, problem);
        wake_ms = earliest(wake_ms, now_ms + (problem->reported ? SWEEP_MS : SETTLE_MS / 5));
    }
    timer_set(loop, timer, wake_ms);
}

static struct topic problem_topic(const struct incidents *incidents, enum report_type type, const struct event *event)
{
    if (type == REPORT_CANNOT_SAVE)
        return topic_of(type, nullptr, incidents->supervisor->options.id);
    const struct link *link = event->link ? event->link : &event->group->primary->link;
    /* Each member may have been given another of a cluster's nodes. */
    if (link->node && event->group->cluster)
        return topic_of(type, event->group->name, "");
    return topic_of(type, group_of(type, group_name(event)), shown_address(incidents->supervisor, link).text);
}

static void begin_problem(struct incidents *incidents, enum report_type type, const struct event *event)
{
    struct topic topic = problem_topic(incidents, type, event);
    if (find_problem(incidents, &topic))
        return;
    add_problem(incidents,
                &(struct problem){.topic = topic,
                                  .type = type,
                                  .group = memory_copy_text(group_name(event)),
                                  .address = event->link ? event->link->address : (struct address){.port = 0},
                                  .began_ms = clock_now_ms(),
                                  .began_wall_ms = clock_wall_ms(),
                                  .facts = facts_of(incidents, type, event)});
}

static void note_promise_on(struct incidents *incidents, const struct event *event)
{
    struct topic topic = problem_topic(incidents, REPORT_PROMISE_OFF, event);
    struct problem *problem = find_problem(incidents, &topic);
    if (problem)
        end_problem(incidents, problem, false);
}

void incidents_note_event(struct incidents *incidents, const struct event *event)
{
    switch (event->type) {
    case EVENT_SWITCH:
        report_failover(incidents, event);
        break;
    case EVENT_DIVERGED:
        report_salvage(incidents, REPORT_SALVAGED, event);
        break;
    case EVENT_SALVAGE_FAILED:
        report_salvage(incidents, REPORT_SALVAGE_FAILED, event);
        break;
    case EVENT_SDOWN:
        begin_problem(incidents, event->link->peer ? REPORT_MEMBER_DOWN : REPORT_NODE_DOWN, event);
        break;
    case EVENT_BLOCKED:
        begin_problem(incidents, REPORT_BLOCKED, event);
        break;
    case EVENT_NO_MAJORITY:
        begin_problem(incidents, REPORT_NO_MAJORITY, event);
        break;
    case EVENT_PROMISE_OFF:
        begin_problem(incidents, REPORT_PROMISE_OFF, event);
        break;
    case EVENT_PROMISE_ON:
        note_promise_on(incidents, event);
        break;
    case EVENT_UNCOVERED:
        begin_problem(incidents, REPORT_UNCOVERED, event);
        break;
    case EVENT_STRANGER:
        begin_problem(incidents, REPORT_STRANGER, event);
        break;
    case EVENT_CANNOT_SAVE:
        begin_problem(incidents, REPORT_CANNOT_SAVE, event);
        break;
    default:
        break;
    }
}

struct topic *incidents_list(const struct incidents *incidents, size_t *count)
{
    struct topic *topics = memory_new((HASH_COUNT(incidents->problems) + 1) * sizeof *topics);
    *count = 0;
    for (const struct problem *problem = incidents->problems; problem; problem = problem->hh.next)
        if (problem->reported)
            topics[(*count)++] = problem->topic;
    return topics;
}

json_t *incidents_recall(const struct incidents *incidents, const struct topic *topic)
{
    const struct problem *problem = find_problem(incidents, topic);
    if (!problem || !problem->reported)
        return nullptr;
    struct report report = report_on(problem, REPORT_FIRING);
    report_compose(&report, problem->facts, nullptr, incidents->supervisor->options.id, clock_wall_ms());
    return report.json;
}

struct incidents *incidents_new(struct ev_loop *loop, const struct supervisor *supervisor, struct journal *journal,
                                report_handler *on_report, void *owner)
{
    struct incidents *incidents = memory_new(sizeof *incidents);
    *incidents = (struct incidents){
        .loop = loop, .supervisor = supervisor, .journal = journal, .on_report = on_report, .owner = owner};
    ev_init(&incidents->timer, sweep);
    incidents->timer.data = incidents;
    for (const char *key = nullptr; (key = journal_next_key(journal, key));)
        if (slice_starts_with(slice_of(key), KEY_PREFIX))
            restore_problem(incidents, key);
    return incidents;
}

void incidents_free(struct incidents *incidents)
{
    if (!incidents)
        return;
    struct problem *first = incidents->problems;
    HASH_CLEAR(hh, incidents->problems);
    for (struct problem *problem = first, *next; problem; problem = next) {
        next = problem->hh.next;
        free_problem(problem);
    }
    ev_timer_stop(incidents->loop, &incidents->timer);
    free(incidents);
}
