#include "notify/outbox.h"

#include "base/memory.h"
#include "net/clock.h"
#include "net/journal.h"
#include "notify/json_text.h"

#include <inttypes.h>
#include <utlist.h>

constexpr int64_t LEDGER_KEEP_MS = INT64_C(30) * 24 * 3600 * 1000;

enum {
    KEY_SIZE = 96,
    STEP_ONCE = 2,
    PRUNE_EVERY = 1024,
    PRUNE_ABOVE = 100000, /* keys in the journal */
};

struct ledger_entry {
    int64_t step; /* the last that this member has reached */
    int64_t delivered;
    int64_t changed_wall_ms;
};

struct key {
    char text[KEY_SIZE];
};

static struct key ledger_key(const struct outbox *outbox, const struct topic *topic)
{
    struct key key;
    text_format(key.text, sizeof key.text, "ledger %s %s", outbox->tag, topic->text);
    return key;
}

static struct key message_key(const struct outbox *outbox, const struct stage *stage)
{
    struct key key;
    text_format(key.text, sizeof key.text, "message %s %s %" PRId64, outbox->tag, stage->topic.text, stage->step);
    return key;
}

const char *stage_id(const struct stage *stage, char id[MESSAGE_ID_SIZE])
{
    return text_format(id, MESSAGE_ID_SIZE, "msg_%s_%" PRId64, stage->topic.text, stage->step);
}

static bool is_open(int64_t step)
{
    return step % 2 == 1;
}

static struct ledger_entry read_entry(const struct journal *journal, const char *key)
{
    json_t *saved = journal_get(journal, key);
    struct ledger_entry entry = {json_integer_value(json_array_get(saved, 0)),
                                 json_integer_value(json_array_get(saved, 1)),
                                 json_integer_value(json_array_get(saved, 2))};
    json_decref(saved);
    return entry;
}

/* Entries lie in the order of their last change, so the first that is young enough ends the search. */
static void prune_ledgers(struct journal *journal)
{
    int64_t oldest_wall_ms = clock_wall_ms() - LEDGER_KEEP_MS;
    for (const char *key = journal_next_key(journal, nullptr), *next; key; key = next) {
        next = journal_next_key(journal, key);
        if (!slice_starts_with(slice_of(key), "ledger "))
            continue;
        struct ledger_entry entry = read_entry(journal, key);
        if (entry.changed_wall_ms > oldest_wall_ms && journal_count(journal) <= PRUNE_ABOVE)
            return;
        if (!is_open(entry.step))
            journal_remove(journal, key);
    }
}

static void write_entry(struct outbox *outbox, const struct topic *topic, struct ledger_entry entry)
{
    struct key key = ledger_key(outbox, topic);
    journal_remove(outbox->journal, key.text);
    journal_put(outbox->journal, key.text,
                json_pack("[III]", (json_int_t)entry.step, (json_int_t)entry.delivered, (json_int_t)clock_wall_ms()));
    if (outbox->ledger_writes++ % PRUNE_EVERY == 0)
        prune_ledgers(outbox->journal);
}

int64_t outbox_delivered(const struct outbox *outbox, const struct topic *topic)
{
    return read_entry(outbox->journal, ledger_key(outbox, topic).text).delivered;
}

bool outbox_is_open(const struct outbox *outbox, const struct topic *topic)
{
    return is_open(read_entry(outbox->journal, ledger_key(outbox, topic).text).step);
}

void outbox_note_delivered(struct outbox *outbox, const struct stage *stage)
{
    struct ledger_entry entry = read_entry(outbox->journal, ledger_key(outbox, &stage->topic).text);
    if (stage->step <= entry.delivered)
        return;
    entry.delivered = stage->step;
    if (is_open(entry.step) && is_open(stage->step) && stage->step > entry.step)
        entry.step = stage->step; /* the same problem, and the other member has counted more of its kind */
    write_entry(outbox, &stage->topic, entry);
}

static int64_t next_step(struct ledger_entry entry, enum report_status status)
{
    if (status == REPORT_ONCE)
        return STEP_ONCE;
    if (is_open(entry.step))
        return status == REPORT_RESOLVED ? entry.step + 1 : entry.step;
    if (status == REPORT_RESOLVED)
        return entry.step;
    return (entry.delivered > entry.step ? entry.delivered : entry.step) | 1;
}

struct message *outbox_find(const struct outbox *outbox, const struct topic *topic)
{
    struct message *message;
    HASH_FIND(hh, outbox->by_topic, topic, sizeof *topic, message);
    return message;
}

static struct message *enlist(struct outbox *outbox, const struct stage *stage, const json_t *saved)
{
    const json_t *report = json_object_get(saved, "report");
    const char *type = json_text_at(report, "type"), *group = json_text_at(json_object_get(report, "data"), "group");
    const struct report_kind *kind = report_kind_named(type);
    if (!kind)
        return nullptr;
    struct message *message = memory_new(sizeof *message), *first = outbox_find(outbox, &stage->topic);
    message->stage = *stage;
    message->type = strcmp(type, kind->name) == 0 ? kind->name : kind->end_name;
    message->route = json_to_bytes(json_object_get(saved, "route"));
    message->created_wall_ms = json_integer_value(json_object_get(saved, "created"));
    HASH_VALUE(group, strlen(group), message->lane);
    DL_APPEND(outbox->messages, message);
    if (first)
        LL_APPEND2(first, message, same_topic);
    else
        HASH_ADD(hh, outbox->by_topic, stage.topic, sizeof stage->topic, message);
    outbox->count++;
    return message;
}

static void delist(struct outbox *outbox, struct message *message)
{
    struct message *first = outbox_find(outbox, &message->stage.topic), *second = first->same_topic;
    if (first == message) {
        HASH_DEL(outbox->by_topic, message);
        if (second)
            HASH_ADD(hh, outbox->by_topic, stage.topic, sizeof second->stage.topic, second);
    } else {
        LL_DELETE2(first, message, same_topic);
    }
    DL_DELETE(outbox->messages, message);
    outbox->count--;
    free(message->route);
    free(message);
}

struct message *outbox_add(struct outbox *outbox, const struct report *report, bool *full)
{
    struct ledger_entry entry = read_entry(outbox->journal, ledger_key(outbox, &report->topic).text);
    struct stage stage = {report->topic, next_step(entry, report->status)};
    *full = false;
    if (stage.step == entry.step)
        return nullptr;
    entry.step = stage.step;
    if (report->route || report->status != REPORT_ONCE)
        write_entry(outbox, &stage.topic, entry);
    if (stage.step <= entry.delivered)
        return nullptr;

    json_t *saved = json_pack("{s:o*,s:I,s:O}", "route", json_from_bytes(report->route), "created",
                              (json_int_t)clock_wall_ms(), "report", report->json);
    *full = !journal_put(outbox->journal, message_key(outbox, &stage).text, json_incref(saved));
    struct message *message = *full ? nullptr : enlist(outbox, &stage, saved);
    json_decref(saved);
    return message;
}

void outbox_remove(struct outbox *outbox, struct message *message)
{
    journal_remove(outbox->journal, message_key(outbox, &message->stage).text);
    delist(outbox, message);
}

json_t *outbox_read(const struct outbox *outbox, const struct message *message)
{
    json_t *saved = journal_get(outbox->journal, message_key(outbox, &message->stage).text);
    json_t *report = json_incref(json_object_get(saved, "report"));
    json_decref(saved);
    return report;
}

void outbox_init(struct outbox *outbox, struct journal *journal, const char *name)
{
    *outbox = (struct outbox){.journal = journal};
    TEXT_SET(outbox->tag, topic_of(REPORT_TRIAL, nullptr, name).text);
    for (const char *key = nullptr; (key = journal_next_key(journal, key));) {
        struct slice rest = slice_of(key);
        struct stage stage = {};
        if (slice_equals(slice_cut(&rest, ' '), "message") && slice_equals(slice_cut(&rest, ' '), outbox->tag) &&
            topic_parse(slice_cut(&rest, ' '), &stage.topic) && slice_to_integer(rest, &stage.step)) {
            json_t *saved = journal_get(journal, key);
            enlist(outbox, &stage, saved);
            json_decref(saved);
        }
    }
}

void outbox_free(struct outbox *outbox)
{
    while (outbox->messages)
        delist(outbox, outbox->messages);
}

size_t outbox_remove_others(struct journal *journal, struct outbox *const *outboxes, size_t count)
{
    size_t messages = 0;
    for (const char *key = journal_next_key(journal, nullptr), *next; key; key = next) {
        next = journal_next_key(journal, key);
        struct slice rest = slice_of(key), kind = slice_cut(&rest, ' '), tag = slice_cut(&rest, ' ');
        bool keep = !slice_equals(kind, "message") && !slice_equals(kind, "ledger");
        for (size_t i = 0; i < count; i++)
            keep = keep || slice_equals(tag, outboxes[i]->tag);
        if (!keep) {
            messages += slice_equals(kind, "message");
            journal_remove(journal, key);
        }
    }
    return messages;
}
