/* Opening, saving and closing. */
#include "base/memory.h"
#include "conf/directory.h"
#include "conf/reconcile.h"
#include "conf/records.h"
#include "conf/rewriter.h"
#include "conf/source.h"
#include "conf/store_private.h"
#include "net/worker.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define STATE_FULL "the state has reached its limit of 256 MiB"

enum {
    STATE_VERSION = 1,
    MAX_STATE_BYTES = 256 << 20,
    /* Up to here a command's reply waits for the file too, as with stock. Beyond, adding groups would be quadratic. */
    FEW_GROUPS = 64,
};

struct sync {
    store_done *done;
    void *context;
    bool needs_file;
    bool flush;
    struct sync *prev, *next;
};

struct journal *store_load(struct config *config, const char *directory, struct ledger *ledger, struct error *error)
{
    char *path = source_resolve(directory, "state");
    struct journal *journal =
        journal_open(&(struct journal_options){path, "state", STATE_VERSION, MAX_STATE_BYTES}, error);
    if (journal && journal_count(journal) == 0)
        config_note(config, "There is no saved state in %s", directory);
    else if (journal)
        config_note(config, "Reading the saved state in %s", directory);
    if (journal && !reconcile(config, ledger, journal, error)) {
        error_set(error, "%s: %s", path, error->message);
        journal_close(journal);
        journal = nullptr;
    }
    if (!journal)
        error_set(error,
                  "%s. If that cannot be put right, move the file away: Picket then starts from its "
                  "configuration and learns the rest from its peers, but loses the changes made by command that the "
                  "configuration lacks",
                  error->message);
    free(path);
    /* A template that failed leaves an empty file, which must not pass for an order to drop every group. */
    if (journal && ledger->dropped > 0 && !config->text[0]) {
        error_set(error,
                  "%s is empty, which would drop its groups from the saved state; restore it, or put a comment in "
                  "it if that is what you want",
                  config->path);
        journal_close(journal);
        return nullptr;
    }
    return journal;
}

static char *new_id(void)
{
    return memory_format("%08x%08x%08x%08x%08x", arc4random(), arc4random(), arc4random(), arc4random(), arc4random());
}

struct store *store_open(struct config *config, bool observe, struct error *error)
{
    struct store *store = memory_new(sizeof *store);
    store->config = config;
    store->lock_fd = -1;
    ledger_init(&store->ledger, config, !observe && directory_allows_rewrite(config));
    if (observe) {
        free(config->id);
        config->id = new_id();
        return store;
    }
    store->directory = directory_choose(config);
    store->lock_fd = directory_claim(config, store->directory, error);
    if (store->lock_fd >= 0)
        store->journal = store_load(config, store->directory, &store->ledger, error);
    if (!store->journal) {
        store_close(store);
        return nullptr;
    }
    if (!config->id)
        config->id = new_id();
    if (config->rewrite_config && !store->ledger.rewriting)
        config_note(config, "%s or its directory is read-only, so changes are kept in the state alone", config->path);
    return store;
}

const char *store_directory(const struct store *store)
{
    return store->directory;
}

void store_settle(struct store *store, struct group_config *group, bool saved_primary_answers_as_one)
{
    reconcile_settle(store->config, group, saved_primary_answers_as_one);
}

struct account *store_touch(struct store *store, const char *name)
{
    if (store->rewriter)
        rewriter_note(store->rewriter, name);
    return ledger_touch(&store->ledger, name);
}

static bool put_group(struct store *store, const struct group *group)
{
    struct group_record record;
    group_record_take(group, &record);
    char *key = ledger_group_key(group->name);
    bool fits = journal_put(store->journal, key, record_encode(&record));
    free(key);
    group_record_free(&record);
    if (store->rewriter)
        rewriter_note(store->rewriter, group->name);
    return fits;
}

static bool put_supervisor(struct store *store, int64_t current_epoch)
{
    json_t *json = json_pack("{ss sI}", "id", store->supervisor->options.id, "epoch", (json_int_t)current_epoch);
    return journal_put(store->journal, SUPERVISOR_KEY, json) && ledger_write(&store->ledger, store->journal);
}

/* One at a time, because a callback may cancel others. A change that is in the state is safe, so only a flush fails
 * with the file. */
static void call_due(struct store *store, const char *state_error, const char *file_error)
{
    while (store->due) {
        struct sync *first = store->due;
        struct sync sync = *first;
        DL_DELETE(store->due, first);
        free(first);
        sync.done(sync.context, sync.flush && file_error ? file_error : state_error);
    }
}

static void move_all(struct sync **to, struct sync **from)
{
    DL_CONCAT(*to, *from);
    *from = nullptr;
}

static void warn(struct store *store, const char *what, const char *cause)
{
    struct error message;
    error_set(&message, "%s %s: %s", store->config->path, what, cause);
    store->hooks.warn(store->hooks.context, message.message);
}

static void on_rewrite_began(void *context)
{
    struct store *store = context;
    move_all(&store->in_rewrite, &store->before_rewrite);
}

/* A removal that the file now shows needs no record, unless a template may bring the group back. */
static void note_rewritten(struct store *store, int64_t revision)
{
    store->ledger.file_revision = revision;
    for (struct account *account = store->ledger.accounts, *next; account; account = next) {
        next = account->hh.next;
        if (account->presence == PRESENCE_REMOVED && account->stamp.revision <= revision && account->listed.port == 0)
            ledger_drop(&store->ledger, store_touch(store, account->name));
    }
}

static void on_rewrite_ended(void *context, int64_t revision, const char *error)
{
    struct store *store = context;
    if (error && !store->rewrite_failing)
        warn(store, "is falling behind the state", error);
    store->rewrite_failing = error != nullptr;
    if (!error && revision > store->ledger.file_revision) {
        note_rewritten(store, revision);
        /* Only the revision: an account must be committed together with its group's record. */
        ledger_write_revisions(&store->ledger, store->journal);
        journal_commit(store->journal, nullptr, nullptr);
    }
    move_all(&store->due, &store->in_rewrite);
    call_due(store, nullptr, error);
}

static void start_rewriting(struct store *store, struct ev_loop *loop)
{
    struct error error;
    struct rewriter_hooks hooks = {on_rewrite_began, on_rewrite_ended, store};
    store->rewriter = rewriter_start(store->config, &store->ledger, store->supervisor, loop, &hooks, &error);
    if (!store->rewriter) {
        warn(store, "cannot be rewritten, so changes are kept in the state alone", error.message);
        ledger_stop_rewriting(&store->ledger);
    } else if (!store->rewrite_failing) {
        note_rewritten(store, store->ledger.revision);
    }
}

bool store_start(struct store *store, struct supervisor *supervisor, struct ev_loop *loop,
                 const struct store_hooks *hooks, struct error *error)
{
    store->supervisor = supervisor;
    store->hooks = *hooks;
    store->worker = worker_new(loop);
    config_free_groups(store->config);
    if (!store->journal)
        return true;
    bool fits = true;
    for (const struct group *group = supervisor->groups; group; group = group->by_name.next)
        fits &= put_group(store, group);
    if (store->ledger.rewriting)
        start_rewriting(store, loop);
    free(store->config->text);
    store->config->text = nullptr;
    if (!fits || !put_supervisor(store, supervisor->current_epoch))
        return error_set(error, STATE_FULL);
    store->started = journal_start(store->journal, loop, error);
    return store->started;
}

static void on_saved(void *context, const char *error)
{
    struct store *store = context;
    if (store->closing)
        return;
    while (store->in_save) {
        struct sync *sync = store->in_save;
        struct sync **next_list = !error && sync->needs_file ? &store->before_rewrite : &store->due;
        DL_DELETE(store->in_save, sync);
        DL_APPEND(*next_list, sync);
    }
    if (store->rewriter && !error)
        rewriter_schedule(store->rewriter, store->before_rewrite != nullptr);
    store->hooks.saved(store->hooks.context, error);
    call_due(store, error, nullptr);
}

static void on_saved_without_disk(void *job)
{
    struct store *store = job;
    on_saved(store, store->full ? STATE_FULL : nullptr);
}

void store_save(struct store *store)
{
    struct save save = supervisor_begin_save(store->supervisor);
    move_all(&store->in_save, &store->before_save);
    store->full = store->journal && !put_supervisor(store, save.current_epoch);
    for (size_t i = 0; store->journal && i < save.group_count; i++)
        store->full |= !put_group(store, save.groups[i]);
    if (store->journal && !store->full)
        journal_commit(store->journal, on_saved, store);
    else
        worker_submit(store->worker, nullptr, on_saved_without_disk, store);
}

void store_sync(struct store *store, bool flush, int64_t now_ms, store_done *done, void *context)
{
    struct sync *sync = memory_new(sizeof *sync);
    bool few = HASH_CNT(by_name, store->supervisor->groups) <= FEW_GROUPS && !store->rewrite_failing;
    *sync = (struct sync){
        .done = done, .context = context, .needs_file = store->rewriter && (flush || few), .flush = flush};
    DL_APPEND(store->before_save, sync);
    supervisor_request_save(store->supervisor, nullptr, now_ms);
}

static void drop_syncs(struct store *store, bool all, const void *context)
{
    struct sync **lists[] = {&store->before_save, &store->in_save, &store->before_rewrite, &store->in_rewrite,
                             &store->due};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct sync *rest = *lists[i];
        *lists[i] = nullptr;
        while (rest) {
            struct sync *sync = rest;
            rest = rest->next;
            if (all || sync->context == context)
                free(sync);
            else
                DL_APPEND(*lists[i], sync);
        }
    }
}

void store_cancel(struct store *store, void *context)
{
    drop_syncs(store, false, context);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->closing = true;
    worker_free(store->worker);
    if (store->started)
        journal_flush(store->journal);
    journal_close(store->journal);
    rewriter_close(store->rewriter);
    drop_syncs(store, true, nullptr);
    ledger_free(&store->ledger);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    free(store->directory);
    free(store);
}
