/* The header is {"picket": kind, "version": n, "entries": n}. Every other record is a list of steps, [key, value] to
 * put and [key] to remove. The first `entries` records were written with the header, so none of them can be torn. */
#include "net/journal.h"

#include "base/memory.h"
#include "net/file.h"
#include "net/journal_file.h"
#include "net/worker.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

/* Compaction waits for this much quiet, so that it rarely stands in a commit's way. */
static const double QUIET_S = 2.0;

struct entry {
    char *key;
    char *step; /* [key, value] */
    UT_hash_handle hh;
};

struct waiter {
    journal_done *done;
    void *context;
    struct waiter *prev, *next;
};

struct journal {
    char *kind;
    int version;
    size_t max_bytes;
    struct entry *entries;
    size_t bytes;

    struct buffer steps; /* since the last commit began, each after a comma */
    bool must_replace;   /* the file cannot be brought up to date by appending the steps */
    struct waiter *queued, *served;
    struct ev_loop *loop;
    struct worker *worker;
    ev_timer quiet;
    bool busy, closing;

    /* The thread's, while busy. */
    struct journal_file file;
    struct buffer records;
    bool replacing, written;
    struct error error;
};

static struct entry *find(const struct journal *journal, const char *key)
{
    struct entry *entry;
    HASH_FIND_STR(journal->entries, key, entry);
    return entry;
}

static char *encode_step(const char *key, json_t *value)
{
    json_t *step = json_pack("[so*]", key, value);
    char *text = json_dumps(step, JSON_COMPACT);
    assert(text);
    json_decref(step);
    return text;
}

static void log_step(struct journal *journal, const char *step)
{
    if (journal->steps.length > journal->max_bytes)
        journal->must_replace = true;
    if (journal->must_replace)
        return;
    buffer_add_byte(&journal->steps, ',');
    buffer_add_text(&journal->steps, step);
}

bool journal_put(struct journal *journal, const char *key, json_t *value)
{
    char *step = encode_step(key, value);
    struct entry *entry = find(journal, key);
    size_t bytes = journal->bytes + strlen(step) - (entry ? strlen(entry->step) : 0);
    if (bytes > journal->max_bytes || (entry && strcmp(entry->step, step) == 0)) {
        free(step);
        return bytes <= journal->max_bytes;
    }
    if (!entry) {
        entry = memory_new(sizeof *entry);
        entry->key = memory_copy_text(key);
        HASH_ADD_KEYPTR(hh, journal->entries, entry->key, strlen(key), entry);
    }
    free(entry->step);
    entry->step = step;
    journal->bytes = bytes;
    log_step(journal, step);
    return true;
}

static void free_entry(struct entry *entry)
{
    free(entry->key);
    free(entry->step);
    free(entry);
}

void journal_remove(struct journal *journal, const char *key)
{
    struct entry *entry = find(journal, key);
    if (!entry)
        return;
    char *step = encode_step(key, nullptr);
    log_step(journal, step);
    free(step);
    journal->bytes -= strlen(entry->step);
    HASH_DEL(journal->entries, entry);
    free_entry(entry);
}

json_t *journal_get(const struct journal *journal, const char *key)
{
    const struct entry *entry = find(journal, key);
    if (!entry)
        return nullptr;
    json_t *step = json_loads(entry->step, JSON_ALLOW_NUL, nullptr);
    json_t *value = json_incref(json_array_get(step, 1));
    json_decref(step);
    return value;
}

const char *journal_next_key(const struct journal *journal, const char *key)
{
    const struct entry *entry = key ? find(journal, key) : journal->entries;
    if (key && entry)
        entry = entry->hh.next;
    return entry ? entry->key : nullptr;
}

size_t journal_count(const struct journal *journal)
{
    return HASH_COUNT(journal->entries);
}

static bool replay(struct journal *journal, struct slice record)
{
    json_t *steps = json_loadb(record.data, record.length, JSON_ALLOW_NUL, nullptr);
    bool valid = json_is_array(steps);
    for (size_t i = 0; valid && i < json_array_size(steps); i++) {
        const char *key = json_string_value(json_array_get(json_array_get(steps, i), 0));
        json_t *value = json_array_get(json_array_get(steps, i), 1);
        valid = key && (!value || journal_put(journal, key, json_incref(value)));
        if (valid && !value)
            journal_remove(journal, key);
    }
    json_decref(steps);
    return valid;
}

static bool read_header(const struct journal *journal, struct slice record, int *entries, struct error *error)
{
    json_t *header = json_loadb(record.data, record.length, 0, nullptr);
    const char *kind = "";
    int version = 0;
    bool ours = json_unpack(header, "{ss si s?i}", "picket", &kind, "version", &version, "entries", entries) == 0 &&
                strcmp(kind, journal->kind) == 0;
    json_decref(header);
    if (!ours)
        return error_set(error, "%s is damaged: it does not begin as Picket's %s does", journal->file.path,
                         journal->kind);
    return version == journal->version || error_set(error, "%s has format version %d, and this Picket reads version %d",
                                                    journal->file.path, version, journal->version);
}

static bool read_records(struct journal *journal, struct slice rest, struct error *error)
{
    uint32_t checksum = 0;
    struct slice record;
    int entries = 0;
    if (journal_file_next(&rest, &checksum, &record) != JOURNAL_RECORD)
        record = slice_of("");
    if (!read_header(journal, record, &entries, error))
        return false;
    for (int done = 0;; done++) {
        enum journal_line line = journal_file_next(&rest, &checksum, &record);
        if (line == JOURNAL_END && done >= entries)
            return true;
        if (line != JOURNAL_RECORD || !replay(journal, record))
            return error_set(error, "%s is damaged at line %d", journal->file.path, done + 2);
    }
}

struct journal *journal_open(const struct journal_options *options, struct error *error)
{
    struct journal *journal = memory_new(sizeof *journal);
    journal->kind = memory_copy_text(options->kind);
    journal->version = options->version;
    journal->max_bytes = options->max_bytes;
    journal->must_replace = true;
    journal_file_init(&journal->file, options->path);

    struct buffer bytes = {};
    size_t max_file_bytes = 16 * options->max_bytes + ((size_t)1 << 20);
    bool loaded = file_read(options->path, max_file_bytes, &bytes, error)
                      ? read_records(journal, buffer_slice(&bytes), error)
                      : errno == ENOENT;
    buffer_free(&bytes);
    if (loaded)
        return journal;
    journal_close(journal);
    return nullptr;
}

static void take_records(struct journal *journal)
{
    struct buffer *records = &journal->records;
    journal->replacing = journal->must_replace || !journal_file_has_room(&journal->file, journal->steps.length + 2);
    journal->must_replace = false;
    if (journal->replacing) {
        buffer_format(records, "{\"picket\":\"%s\",\"version\":%d,\"entries\":%zu}\n", journal->kind, journal->version,
                      journal_count(journal));
        for (const struct entry *entry = journal->entries; entry; entry = entry->hh.next)
            buffer_format(records, "[%s]\n", entry->step);
    } else if (journal->steps.length > 0) {
        journal->steps.data[0] = '[';
        buffer_add_slice(records, buffer_slice(&journal->steps));
        buffer_add_text(records, "]\n");
    }
    buffer_free(&journal->steps);
}

static void write_records(void *job)
{
    struct journal *journal = job;
    struct slice records = buffer_slice(&journal->records);
    if (journal->replacing)
        journal->written = journal_file_replace(&journal->file, records, &journal->error);
    else
        journal->written = records.length == 0 || journal_file_append(&journal->file, records, &journal->error);
    buffer_free(&journal->records);
    if (journal->replacing)
        malloc_trim(0); /* or the heap would keep the copy of everything that it has just held */
}

static void finish_commit(void *job);

static void begin_commit(struct journal *journal)
{
    ev_timer_stop(journal->loop, &journal->quiet);
    journal->busy = true;
    journal->served = journal->queued;
    journal->queued = nullptr;
    take_records(journal);
    worker_submit(journal->worker, write_records, finish_commit, journal);
}

static void release(struct waiter *waiters, bool call, const char *error)
{
    while (waiters) {
        struct waiter waiter = *waiters;
        free(waiters);
        if (call && waiter.done)
            waiter.done(waiter.context, error);
        waiters = waiter.next;
    }
}

static void finish_commit(void *job)
{
    struct journal *journal = job;
    /* After a failed write or sync, nobody knows what the file holds. */
    journal->must_replace |= !journal->written;
    release(journal->served, !journal->closing, journal->written ? nullptr : journal->error.message);
    journal->busy = false;
    if (journal->closing)
        return;
    if (journal->queued)
        begin_commit(journal);
    else if (journal->written && !journal->replacing && journal->file.used > journal->file.size / 2)
        ev_timer_again(journal->loop, &journal->quiet);
}

void journal_commit(struct journal *journal, journal_done *done, void *context)
{
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.done = done, .context = context};
    DL_APPEND(journal->queued, waiter);
    if (!journal->busy)
        begin_commit(journal);
}

static void on_quiet(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct journal *journal = timer->data;
    journal->must_replace = true;
    begin_commit(journal);
}

bool journal_start(struct journal *journal, struct ev_loop *loop, struct error *error)
{
    take_records(journal);
    write_records(journal);
    journal->must_replace = !journal->written;
    journal->loop = loop;
    journal->worker = worker_new(loop);
    ev_timer_init(&journal->quiet, on_quiet, 0, QUIET_S);
    journal->quiet.data = journal;
    return journal->written || error_set(error, "%s", journal->error.message);
}

bool journal_has_changes(const struct journal *journal)
{
    return journal->must_replace || journal->steps.length > 0;
}

void journal_flush(struct journal *journal)
{
    if (!journal->loop)
        return;
    journal_commit(journal, nullptr, nullptr);
    worker_drain(journal->worker);
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    journal->closing = true;
    worker_free(journal->worker);
    if (journal->loop)
        ev_timer_stop(journal->loop, &journal->quiet);
    release(journal->queued, false, nullptr);
    struct entry *entry = journal->entries;
    HASH_CLEAR(hh, journal->entries);
    while (entry) {
        struct entry *next = entry->hh.next;
        free_entry(entry);
        entry = next;
    }
    buffer_free(&journal->steps);
    journal_file_close(&journal->file);
    free(journal->kind);
    free(journal);
}
