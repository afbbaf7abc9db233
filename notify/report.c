#include "notify/report.h"

#include "base/memory.h"
#include "notify/json_text.h"

#include <openssl/sha.h>

const struct report_kind report_kinds[REPORT_TYPES] = {
    [REPORT_FAILOVER] = {"failover.completed", nullptr, "PicketFailover", "warning", "has a new primary", nullptr},
    [REPORT_BLOCKED] = {"failover.blocked", "failover.unblocked", "PicketFailoverBlocked", "critical",
                        "cannot fail over", "has a working primary again"},
    [REPORT_NODE_DOWN] = {"node.down", "node.up", "PicketNodeDown", "warning", "is down", "is back"},
    [REPORT_MEMBER_DOWN] = {"member.down", "member.up", "PicketMemberDown", "warning", "is down", "is back"},
    [REPORT_NO_MAJORITY] = {"majority.lost", "majority.restored", "PicketNoMajority", "critical",
                            "has too few supervisors for a failover", "has enough supervisors again"},
    [REPORT_PROMISE_OFF] = {"promise.off", "promise.on", "PicketPromiseOff", "warning",
                            "lacks a command that a guarantee needs", "allows every command that is needed"},
    [REPORT_STRANGER] = {"stranger.found", "stranger.gone", "PicketStranger", "error",
                         "is another application's server", "is no longer a stranger"},
    [REPORT_UNCOVERED] = {"slots.uncovered", "slots.covered", "PicketSlotsUncovered", "critical",
                          "does not serve all its slots", "serves all its slots again"},
    [REPORT_CANNOT_SAVE] = {"state.failing", "state.saved", "PicketCannotSave", "error",
                            "cannot save its state, and grants no vote", "saves its state again"},
    [REPORT_SALVAGED] = {"writes.salvaged", nullptr, "PicketWritesSalvaged", "error",
                         "held writes that the group lacks, and they were saved to a file", nullptr},
    [REPORT_SALVAGE_FAILED] = {"writes.lost", nullptr, "PicketWritesLost", "critical",
                               "held writes that could not all be kept", nullptr},
    [REPORT_EVENT] = {"event", nullptr, "PicketEvent", "info", "raised an event", nullptr},
    [REPORT_TRIAL] = {"webhook.trial", nullptr, "PicketTrial", "info", "sent this trial message", nullptr},
};

const struct report_kind *report_kind_named(const char *name)
{
    for (const struct report_kind *kind = report_kinds; kind < report_kinds + REPORT_TYPES; kind++)
        if (strcmp(name, kind->name) == 0 || (kind->end_name && strcmp(name, kind->end_name) == 0))
            return kind;
    return nullptr;
}

bool report_has_field(struct slice name)
{
    static const char *const fields[] = {
        "type", "timestamp", "summary", "severity", "status", "incident",  "supervisor",  "group",
        "role", "address",   "zone",    "reason",   "since",  "from",      "duration_ms", "from_zone",
        "to",   "to_zone",   "epoch",   "cause",    "leader", "member_id", "event",       "payload",
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (slice_equals(name, fields[i]))
            return true;
    return false;
}

struct topic topic_of(enum report_type type, const char *group, const char *subject)
{
    struct buffer text = {};
    buffer_format(&text, "%s\n%s\n%s", report_kinds[type].name, subject, group ? group : "");
    unsigned char digest[SHA256_DIGEST_LENGTH] = {};
    SHA256((unsigned char *)text.data, text.length, digest);
    buffer_free(&text);
    struct topic topic = {};
    for (size_t i = 0; i + 1 < sizeof topic.text; i++)
        topic.text[i] = "0123456789abcdef"[digest[i] & 15];
    return topic;
}

bool topic_parse(struct slice text, struct topic *topic)
{
    return slice_copy(text, topic->text, sizeof topic->text) &&
           strspn(topic->text, "0123456789abcdef") == sizeof topic->text - 1;
}

static void add_duration(struct buffer *text, int64_t duration_ms)
{
    if (duration_ms < 2000)
        buffer_format(text, " after %d ms", (int)duration_ms);
    else if (duration_ms < 120000)
        buffer_format(text, " after %d s", (int)(duration_ms / 1000));
    else
        buffer_format(text, " after %d min", (int)(duration_ms / 60000));
}

static json_t *summarize(const json_t *facts, const char *phrase)
{
    const char *group = json_text_at(facts, "group"), *role = json_text_at(facts, "role");
    const char *zone = json_text_at(facts, "zone"), *reason = json_text_at(facts, "reason");
    json_t *duration = json_object_get(facts, "duration_ms");
    struct buffer text = {};
    if (*group)
        buffer_format(&text, "Group %s%s ", group, *role ? ":" : "");
    if (*role)
        buffer_format(&text, "%s %s ", *group ? role : "Supervisor", json_text_at(facts, "address"));
    if (*zone)
        buffer_format(&text, "in zone %s ", zone);
    buffer_format(&text, "%s%s", text.length ? "" : "Picket ", phrase);
    if (duration)
        add_duration(&text, json_integer_value(duration));
    if (*reason)
        buffer_format(&text, ": %s", reason);
    json_t *summary = json_text(buffer_text(&text));
    buffer_free(&text);
    return summary;
}

void report_compose(struct report *report, const json_t *facts, const char *phrase, const char *supervisor_id,
                    int64_t wall_ms)
{
    static const char *const statuses[] = {"once", "firing", "resolved"};
    const struct report_kind *kind = &report_kinds[report->type];
    bool over = report->status == REPORT_RESOLVED;
    if (!phrase)
        phrase = over ? kind->end_phrase : kind->phrase;
    json_t *data =
        json_pack("{s:o,s:s,s:s,s:s,s:o}", "summary", summarize(facts, phrase), "severity", kind->severity, "status",
                  statuses[report->status], "incident", report->topic.text, "supervisor", json_text(supervisor_id));
    json_object_update(data, (json_t *)facts);
    report->json = json_pack("{s:s,s:o,s:o}", "type", over ? kind->end_name : kind->name, "timestamp",
                             json_time(wall_ms), "data", data);
}
