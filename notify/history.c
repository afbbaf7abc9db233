#include "notify/history.h"

#include "base/memory.h"
#include "election/cluster.h"
#include "net/clock.h"
#include "notify/expendable.h"
#include "notify/history_record.h"
#include "notify/json_text.h"
#include "notify/log.h"
#include "notify/timer.h"

#include <inttypes.h>
#include <utlist.h>

enum {
    JOURNAL_VERSION = 1,
    DELAY_MS = 200, /* a failover is over by then, so the disk is not shared with its votes */
    RETRY_MS = 5000,
    SIGHTINGS_PER_TURN = 256,
    RECORDS_PER_TURN = 32,
    MAX_SIGHTINGS = 200000,
    LOOK_BACK = 8, /* incidents of a group in which a late event may still find its place */
};

/* The journal's key is "<id> <group>", so the index is built without reading the records. */
struct entry {
    int64_t id;
    char *key;
    struct shelf *shelf;
    json_t *changed; /* the record, while it is newer than the journal's */
    struct entry *prev, *next;
    struct entry *prev_of_group, *next_of_group;
    struct entry *prev_changed, *next_changed;
};

/* One group's incidents. Every list here has the oldest first. */
struct shelf {
    char *group;
    struct entry *entries;
    size_t count;
    UT_hash_handle hh;
};

struct history {
    struct ev_loop *loop;
    struct journal *journal;
    bool durable, cannot_save;
    ev_timer timer;
    struct sighting *sightings;
    size_t sighting_count;
    struct entry *entries, *changed;
    size_t count;
    struct shelf *shelves;
    int64_t last_id, last_inherited_id;
};

static struct shelf *find_shelf(const struct history *history, const char *group)
{
    struct shelf *shelf;
    HASH_FIND_STR(history->shelves, group, shelf);
    return shelf;
}

static void drop(struct history *history, struct entry *entry)
{
    struct shelf *shelf = entry->shelf;
    journal_remove(history->journal, entry->key);
    DL_DELETE(history->entries, entry);
    DL_DELETE2(shelf->entries, entry, prev_of_group, next_of_group);
    if (entry->changed)
        DL_DELETE2(history->changed, entry, prev_changed, next_changed);
    history->count--;
    json_decref(entry->changed);
    free(entry->key);
    free(entry);
    if (--shelf->count > 0)
        return;
    HASH_DEL(history->shelves, shelf);
    free(shelf->group);
    free(shelf);
}

static struct entry *add_entry(struct history *history, int64_t id, const char *group)
{
    struct shelf *shelf = find_shelf(history, group);
    if (!shelf) {
        shelf = memory_new(sizeof *shelf);
        shelf->group = memory_copy_text(group);
        HASH_ADD_KEYPTR(hh, history->shelves, shelf->group, strlen(group), shelf);
    }
    json_t *name = json_from_bytes(group);
    struct entry *entry = memory_new(sizeof *entry);
    *entry = (struct entry){id, memory_format("%" PRId64 " %s", id, json_string_value(name)), .shelf = shelf};
    json_decref(name);
    DL_APPEND(history->entries, entry);
    DL_APPEND2(shelf->entries, entry, prev_of_group, next_of_group);
    shelf->count++;
    history->count++;
    history->last_id = id;
    return entry;
}

/* A new reference. */
static json_t *load(const struct history *history, const struct entry *entry)
{
    if (entry->changed)
        return json_incref(entry->changed);
    json_t *incident = journal_get(history->journal, entry->key);
    if (entry->id <= history->last_inherited_id)
        incident_interrupt(incident);
    return incident;
}

static struct entry *older(const struct entry *entry, const struct entry *oldest, bool of_group)
{
    return entry == oldest ? nullptr : of_group ? entry->prev_of_group : entry->prev;
}

/* Takes over the reference. */
static void amend(struct history *history, struct entry *entry, json_t *incident, const struct sighting *sighting)
{
    incident_add(incident, sighting);
    if (entry->changed) {
        json_decref(incident);
        return;
    }
    entry->changed = incident;
    DL_APPEND2(history->changed, entry, prev_changed, next_changed);
}

static void file(struct history *history, const struct sighting *sighting)
{
    const struct shelf *shelf = find_shelf(history, sighting->group);
    struct entry *entry = shelf ? shelf->entries->prev_of_group : nullptr;
    for (int age = 0; entry && age < LOOK_BACK; age++, entry = older(entry, shelf->entries, true)) {
        json_t *incident = load(history, entry);
        if (incident_takes(incident, age == 0, sighting)) {
            amend(history, entry, incident, sighting);
            return;
        }
        json_decref(incident);
        if (!sighting_may_be_late(sighting))
            break;
    }
    json_t *incident = incident_begin(history->last_id + 1, sighting);
    if (!incident)
        return;
    if (shelf && shelf->count >= MAX_INCIDENTS_OF_GROUP)
        drop(history, shelf->entries);
    else if (history->count >= MAX_INCIDENTS)
        drop(history, history->entries);
    amend(history, add_entry(history, history->last_id + 1, sighting->group), incident, sighting);
}

static void file_sightings(struct history *history)
{
    int64_t until_ms = clock_now_ms() + 2;
    for (int i = 0; i < SIGHTINGS_PER_TURN && history->sightings && (i < 32 || clock_now_ms() < until_ms); i++) {
        struct sighting *sighting = history->sightings;
        DL_DELETE(history->sightings, sighting);
        history->sighting_count--;
        file(history, sighting);
        sighting_free(sighting);
    }
}

/* Each round stores a record, or makes room for it. */
static void store_records(struct history *history)
{
    for (int i = 0; i < RECORDS_PER_TURN && history->changed; i++) {
        struct entry *entry = history->changed;
        if (!journal_put(history->journal, entry->key, json_incref(entry->changed))) {
            drop(history, history->entries);
            continue;
        }
        DL_DELETE2(history->changed, entry, prev_changed, next_changed);
        json_decref(entry->changed);
        entry->changed = nullptr;
    }
}

/* Returns whether more is left. */
static bool work(struct history *history)
{
    if (history->sightings)
        file_sightings(history);
    if (!history->sightings)
        store_records(history);
    return history->sightings || history->changed;
}

static void on_committed(void *context, const char *error)
{
    struct history *history = context;
    if (error && !history->cannot_save)
        log_line(LEVEL_WARNING, "The history is held only in memory for now: %s", error);
    history->cannot_save = error != nullptr;
    if (error)
        timer_advance(history->loop, &history->timer, clock_now_ms() + RETRY_MS);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct history *history = timer->data;
    if (work(history))
        timer_set(loop, timer, clock_now_ms() + 1);
    else if (history->durable && journal_has_changes(history->journal))
        journal_commit(history->journal, on_committed, history);
}

void history_note_event(struct history *history, const struct event *event)
{
    struct sighting *sighting = history->sighting_count < MAX_SIGHTINGS ? sighting_take(event) : nullptr;
    if (!sighting)
        return;
    DL_APPEND(history->sightings, sighting);
    if (history->sighting_count++ == 0)
        timer_advance(history->loop, &history->timer, clock_now_ms() + DELAY_MS);
}

json_t *history_read(struct history *history, const struct group *group, int64_t before, size_t limit, bool *more)
{
    file_sightings(history);
    bool has_one_shelf = group && !group->cluster;
    const struct shelf *shelf = has_one_shelf ? find_shelf(history, group->name) : nullptr;
    const struct entry *oldest = shelf ? shelf->entries : has_one_shelf ? nullptr : history->entries;
    const struct entry *entry = !oldest ? nullptr : shelf ? oldest->prev_of_group : oldest->prev;
    json_t *incidents = json_array();
    for (; entry && json_array_size(incidents) < limit; entry = older(entry, oldest, shelf != nullptr))
        if ((!before || entry->id < before) &&
            (!group || shelf || slice_equals(shard_name_cluster(entry->shelf->group), group->name)))
            json_array_append_new(incidents, load(history, entry));
    *more = entry != nullptr;
    return incidents;
}

static void index_journal(struct history *history)
{
    for (const char *key = nullptr; (key = journal_next_key(history->journal, key));) {
        struct slice rest = slice_of(key);
        int64_t id;
        if (!slice_to_integer(slice_cut(&rest, ' '), &id) || id <= history->last_id)
            continue;
        json_t *name = json_string(rest.data);
        char *group = json_to_bytes(name);
        add_entry(history, id, group);
        free(group);
        json_decref(name);
    }
    history->last_inherited_id = history->last_id;
}

struct history *history_new(struct ev_loop *loop, const char *directory)
{
    struct history *history = memory_new(sizeof *history);
    history->loop = loop;
    ev_init(&history->timer, on_timer);
    ev_set_priority(&history->timer, EV_MINPRI);
    history->timer.data = history;

    struct error error;
    struct journal_options options = {"", "history", JOURNAL_VERSION, MAX_HISTORY_BYTES};
    history->journal = directory ? expendable_open(directory, options, "past incidents", &error) : nullptr;
    history->durable = history->journal != nullptr;
    if (directory && !history->durable)
        log_line(LEVEL_WARNING, "The history is held only in memory until the next start: %s", error.message);
    if (!history->journal)
        history->journal = memory_checked(journal_open(&options, &error)); /* of no file, and never started */
    index_journal(history);
    return history;
}

void history_start(struct history *history)
{
    struct error left_to_the_first_commit;
    if (history->durable)
        journal_start(history->journal, history->loop, &left_to_the_first_commit);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    while (work(history))
        continue;
    if (history->durable)
        journal_flush(history->journal);
    ev_timer_stop(history->loop, &history->timer);
    while (history->entries)
        drop(history, history->entries); /* never committed */
    journal_close(history->journal);
    free(history);
}
