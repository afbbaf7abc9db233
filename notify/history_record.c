#include "notify/history_record.h"

#include "base/memory.h"
#include "election/supervisor.h"
#include "election/zone.h"
#include "net/clock.h"
#include "notify/history.h"
#include "notify/json_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_STEPS = 200,
    FIRST_STEPS_KEPT = 40, /* the evidence: past the limit, it is the steps after these that go */
    MAX_SALVAGES = 16,
    ELECTION_MS = 30000, /* after which a vote that led to nothing is no longer part of what follows */
};

enum part {
    BEGINS = 1 << 0,  /* if no incident takes it */
    DURING = 1 << 1,  /* an incident that is under way */
    AFTER = 1 << 2,   /* a switch, until the replicas follow */
    RETURNS = 1 << 3, /* about the primary that a switch deposed */
};

static const unsigned char parts[EVENT_TYPES] = {
    [EVENT_WAITING] = BEGINS | DURING,
    [EVENT_SDOWN] = BEGINS | DURING,
    [EVENT_SDOWN_OVER] = DURING | RETURNS,
    [EVENT_ODOWN] = DURING,
    [EVENT_ODOWN_OVER] = DURING,
    [EVENT_AMNESIA] = BEGINS | DURING,
    [EVENT_REBOOT] = DURING | RETURNS,
    [EVENT_RESTART_TRUSTED] = BEGINS | DURING,
    [EVENT_BLOCKED] = DURING,
    [EVENT_NO_MAJORITY] = DURING,
    [EVENT_NO_MAJORITY_OVER] = DURING,
    [EVENT_HOLD] = DURING,
    [EVENT_HOLD_OVER] = DURING,
    [EVENT_WOULD] = DURING,
    [EVENT_REFUSED] = DURING,
    [EVENT_MONITOR_OVER] = DURING,
    [EVENT_VOTE] = BEGINS | DURING,
    [EVENT_TRY_FAILOVER] = BEGINS | DURING,
    [EVENT_ELECTED] = DURING,
    [EVENT_SELECTED] = DURING,
    [EVENT_PASSED_OVER] = DURING,
    [EVENT_DONOR] = DURING,
    [EVENT_PROMOTED] = DURING,
    [EVENT_ABORT_NOT_ELECTED] = BEGINS | DURING,
    [EVENT_ABORT_NO_REPLICA] = BEGINS | DURING,
    [EVENT_ABORT_REPLICA] = BEGINS | DURING,
    [EVENT_ABORT_PRIMARY] = BEGINS | DURING,
    [EVENT_SWITCH] = BEGINS | DURING,
    [EVENT_REPOINT_DONE] = AFTER,
    [EVENT_REPOINT_RUSHED] = AFTER,
    [EVENT_REPOINT_TIMEOUT] = AFTER,
    [EVENT_END_TIMEOUT] = AFTER,
    [EVENT_END] = AFTER,
    [EVENT_FENCED] = BEGINS | RETURNS,
    [EVENT_DIVERGED] = BEGINS | DURING | RETURNS,
    [EVENT_SALVAGE_FAILED] = BEGINS | DURING | RETURNS,
    [EVENT_CONVERT] = RETURNS,
    [EVENT_CLUSTER_ORDER] = DURING,
    [EVENT_UNCOVERED] = BEGINS | DURING,
    [EVENT_UNCOVERED_OVER] = DURING,
};

static char *describe(const struct event *event)
{
    const struct ballot *ballot = &event->group->ballot;
    if (event->type == EVENT_VOTE)
        return memory_format("voted for %.8s in epoch %" PRId64, ballot->granted_leader, ballot->granted_epoch);
    if (event->type == EVENT_ODOWN)
        return memory_format("enough supervisors agree (%s)", strrchr(event->payload, '#') + 1);
    const char *help = event_kinds[event->type].help;
    return event->reason ? memory_copy_text(event->reason)
                         : memory_format("%c%.*s", tolower((unsigned char)help[0]), (int)strlen(help) - 2, help + 1);
}

static char *name_voters(const struct group *group)
{
    struct buffer ids = {};
    if (!group->supervisor->cannot_save)
        buffer_format(&ids, "%s ", group->supervisor->options.id);
    FOR_EACH (member, group->members)
        if (member->backs_until_ms)
            buffer_format(&ids, "%s ", member->peer->id);
    return buffer_text(&ids);
}

/* What befalls a cluster as a whole is about none of its nodes. */
static char *name_link(const struct group *group, const struct link *link)
{
    if (group->cluster && link->node)
        return memory_copy_text(group->name);
    return memory_copy_text(address_format(link_host(group->supervisor, link), link->address.port).text);
}

struct sighting *sighting_take(const struct event *event)
{
    const struct group *group = event->group;
    if (!group || !parts[event->type])
        return nullptr;
    const struct node *former = event->outcome ? group_find_node(group, &event->outcome->from) : nullptr;
    const struct node *primary = former ? former : group->primary;
    const struct link *link = event->link ? event->link : &primary->link;
    struct sighting *sighting = memory_new(sizeof *sighting);
    *sighting = (struct sighting){.type = event->type,
                                  .unix_ms = clock_wall_ms(),
                                  .group = memory_copy_text(group->name),
                                  .primary = name_link(group, &primary->link),
                                  .primary_zone = memory_copy_text(group->cluster ? nullptr : node_zone(primary)),
                                  .subject = name_link(group, link),
                                  .subject_zone = memory_copy_text(link->node ? node_zone(link->node) : nullptr),
                                  .text = describe(event),
                                  .about_primary = link == &primary->link,
                                  .of_shard = group->shard != nullptr,
                                  .voters = event->type == EVENT_ELECTED ? name_voters(group) : nullptr};
    if (event->outcome) {
        sighting->outcome = memory_new(sizeof *sighting->outcome);
        *sighting->outcome = *event->outcome;
    }
    return sighting;
}

void sighting_free(struct sighting *sighting)
{
    free(sighting->group);
    free(sighting->primary);
    free(sighting->primary_zone);
    free(sighting->subject);
    free(sighting->subject_zone);
    free(sighting->text);
    free(sighting->voters);
    free(sighting->outcome);
    free(sighting);
}

static bool has(const json_t *incident, const char *key, const char *text)
{
    return strcmp(json_text_at(incident, key), text) == 0;
}

static void set(json_t *incident, const char *key, const char *text)
{
    json_object_set_new(incident, key, text ? json_text(text) : json_null());
}

static int64_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool is_under_way(const json_t *incident, const struct sighting *sighting)
{
    return has(incident, "result", "down") || has(incident, "result", "uncovered") ||
           (has(incident, "result", "election") &&
            sighting->unix_ms - number_at(incident, "last_unix_ms") < ELECTION_MS);
}

static bool is_about_salvage(const struct sighting *sighting)
{
    return parts[sighting->type] & BEGINS && parts[sighting->type] & RETURNS;
}

bool sighting_may_be_late(const struct sighting *sighting)
{
    return parts[sighting->type] & (AFTER | RETURNS) && !sighting->about_primary;
}

bool incident_takes(const json_t *incident, bool is_latest, const struct sighting *sighting)
{
    unsigned part = parts[sighting->type];
    bool switched = has(incident, "result", "switched");
    if (part & DURING && is_latest && is_under_way(incident, sighting))
        return true;
    if (part & AFTER)
        return switched && has(incident, "to", sighting->primary);
    return part & RETURNS && (switched || has(incident, "result", "repair")) && !sighting->about_primary &&
           has(incident, "from", sighting->subject) && !json_is_true(json_object_get(incident, "rejoined")) &&
           !has(incident, "loss", "none");
}

json_t *incident_begin(int64_t id, const struct sighting *sighting)
{
    bool repair = is_about_salvage(sighting);
    if (!(parts[sighting->type] & BEGINS) || (sighting->type == EVENT_SDOWN && !sighting->about_primary))
        return nullptr;
    return json_pack("{sI so so sI ss so so? s[] s[] s[] si}", "id", (json_int_t)id, "group",
                     json_text(sighting->group), "began", json_time(sighting->unix_ms), "began_unix_ms",
                     (json_int_t)sighting->unix_ms, "result", repair ? "repair" : "election", "from",
                     json_text(repair ? sighting->subject : sighting->primary), "from_zone",
                     json_text(repair ? sighting->subject_zone : sighting->primary_zone), "replicas", "salvage",
                     "timeline", "steps_omitted", 0);
}

static void add_step(json_t *incident, const struct sighting *sighting)
{
    json_t *timeline = json_object_get(incident, "timeline");
    if (json_array_size(timeline) >= MAX_STEPS) {
        json_array_remove(timeline, FIRST_STEPS_KEPT);
        json_object_set_new(incident, "steps_omitted", json_integer(number_at(incident, "steps_omitted") + 1));
    }
    json_array_append_new(timeline, json_pack("{sI ss so so}", "unix_ms", (json_int_t)sighting->unix_ms, "event",
                                              event_kinds[sighting->type].name, "subject", json_text(sighting->subject),
                                              "text", json_text(sighting->text)));
    json_object_set_new(incident, "last_unix_ms", json_integer(sighting->unix_ms));
}

static void note_election(json_t *incident, const struct sighting *sighting)
{
    json_t *voters = json_array();
    for (struct slice rest = slice_of(sighting->voters); rest.length > 0;) {
        struct slice id = slice_cut(&rest, ' ');
        json_array_append_new(voters, json_stringn(id.data, id.length));
    }
    json_object_set_new(incident, "voters", voters);
    json_array_clear(json_object_get(incident, "replicas"));
}

/* A leader may think again, so a node's later verdict replaces its earlier one. */
static void note_verdict(json_t *incident, const struct sighting *sighting)
{
    json_t *replicas = json_object_get(incident, "replicas");
    bool chosen = sighting->type == EVENT_SELECTED;
    for (size_t i = json_array_size(replicas); i-- > 0;) {
        json_t *replica = json_array_get(replicas, i);
        if (has(replica, "address", sighting->subject))
            json_array_remove(replicas, i);
        else if (chosen)
            json_object_set_new(replica, "chosen", json_false());
    }
    json_array_append_new(replicas, json_pack("{so so? sb so}", "address", json_text(sighting->subject), "zone",
                                              json_text(sighting->subject_zone), "chosen", chosen, "reason",
                                              json_text(sighting->text)));
}

static json_t *time_since(int64_t began_ms, int64_t step_ms)
{
    return began_ms && step_ms >= began_ms ? json_integer(step_ms - began_ms) : json_null();
}

static void note_switch(json_t *incident, const struct sighting *sighting)
{
    const struct outcome *outcome = sighting->outcome;
    json_object_update_new(incident, history_describe_outcome(outcome));
    set(incident, "result", "switched");
    set(incident, "to_zone", sighting->subject_zone);
    if (sighting->of_shard)
        json_object_set_new(incident, "shard", json_true());
    if (!json_object_get(incident, "loss"))
        set(incident, "loss", outcome->handed_over ? "none" : "possible");
}

json_t *history_describe_outcome(const struct outcome *outcome)
{
    int64_t began_ms = outcome->began_ms;
    return json_pack(
        "{so so sI ss ss ss? sb si si s{so so so so}}", "from",
        json_text(address_format(outcome->from.host, outcome->from.port).text), "to",
        json_text(address_format(outcome->to.host, outcome->to.port).text), "epoch", (json_int_t)outcome->epoch,
        "cause", cause_name(outcome->cause), "reason", cause_describe(outcome->cause), "leader",
        outcome->leader[0] ? outcome->leader : nullptr, "led", outcome->led, "votes", outcome->votes, "votes_needed",
        outcome->votes_needed, "timings", "agreed_ms", time_since(began_ms, outcome->agreed_ms), "elected_ms",
        time_since(began_ms, outcome->elected_ms), "promoted_ms", time_since(began_ms, outcome->promoted_ms),
        "announced_ms", time_since(began_ms, outcome->announced_ms));
}

static void note_salvage(json_t *incident, const struct sighting *sighting)
{
    bool kept = sighting->type == EVENT_DIVERGED;
    json_t *salvage = json_object_get(incident, "salvage");
    if (json_array_size(salvage) < MAX_SALVAGES)
        json_array_append_new(salvage, json_pack("{so sb so}", "node", json_text(sighting->subject), "kept", kept,
                                                 "text", json_text(sighting->text)));
    if (!has(incident, "loss", "lost"))
        set(incident, "loss", kept ? "salvaged" : "lost");
}

static void conclude(json_t *incident, const char *result, const struct sighting *sighting)
{
    set(incident, "result", result);
    if (!json_object_get(incident, "reason") || strcmp(result, "recovered") != 0)
        set(incident, "reason", sighting->text);
}

void incident_add(json_t *incident, const struct sighting *sighting)
{
    add_step(incident, sighting);
    switch (sighting->type) {
    case EVENT_WAITING:
    case EVENT_SDOWN:
    case EVENT_AMNESIA:
        if (sighting->about_primary)
            conclude(incident, "down", sighting);
        break;
    case EVENT_SDOWN_OVER:
    case EVENT_RESTART_TRUSTED:
        if (sighting->about_primary)
            conclude(incident, "recovered", sighting);
        break;
    case EVENT_ABORT_NOT_ELECTED:
    case EVENT_ABORT_NO_REPLICA:
    case EVENT_ABORT_REPLICA:
    case EVENT_ABORT_PRIMARY:
        if (has(incident, "result", "election"))
            conclude(incident, "aborted", sighting);
        break;
    case EVENT_UNCOVERED:
        conclude(incident, "uncovered", sighting);
        break;
    case EVENT_UNCOVERED_OVER:
        set(incident, "result", "covered");
        break;
    case EVENT_MONITOR_OVER:
        incident_interrupt(incident);
        break;
    case EVENT_ELECTED:
        note_election(incident, sighting);
        break;
    case EVENT_SELECTED:
    case EVENT_PASSED_OVER:
        note_verdict(incident, sighting);
        break;
    case EVENT_SWITCH:
        note_switch(incident, sighting);
        break;
    case EVENT_DIVERGED:
    case EVENT_SALVAGE_FAILED:
        note_salvage(incident, sighting);
        break;
    case EVENT_CONVERT:
        json_object_set_new(incident, "rejoined", json_true());
        break;
    default:
        break;
    }
}

void incident_interrupt(json_t *incident)
{
    if (has(incident, "result", "down") || has(incident, "result", "uncovered"))
        set(incident, "result", "interrupted");
}
