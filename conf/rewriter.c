#include "conf/rewriter.h"

#include "base/memory.h"
#include "conf/rewrite.h"
#include "conf/source.h"
#include "net/file.h"
#include "net/worker.h"

#include <errno.h>
#include <stdlib.h>

/* Long enough for a failover to be over, so that its commits have the disk to themselves. The share for each group
 * keeps the cost of rewriting a constant part of the time. */
static const double DELAY_S = 0.1;
static const double DELAY_PER_GROUP_S = 0.001;
static const double RETRY_S = 5.0;

struct rewriter {
    const struct ledger *ledger;
    const struct supervisor *supervisor;
    struct rewriter_hooks hooks;
    struct ev_loop *loop;
    struct worker *worker;
    ev_timer timer;
    json_t *stale; /* a set of names */
    bool busy, closing;
    bool wanted, urgent;

    /* The thread's, while busy. */
    char *path;
    char *last_text;
    struct plan plan;
    bool written, disk_full;
    struct error error;
};

void rewriter_note(struct rewriter *rewriter, const char *name)
{
    json_object_set_new_nocheck(rewriter->stale, name, json_null());
}

static void refresh_group(struct rewriter *rewriter, const char *name)
{
    const struct account *account = ledger_find(rewriter->ledger, name);
    const struct group *group = supervisor_find_group(rewriter->supervisor, slice_of(name));
    if (account && account->presence == PRESENCE_REMOVED) {
        plan_set_group(&rewriter->plan, rewriter->ledger, account, nullptr, nullptr);
    } else if (account && group) {
        struct group_record record;
        group_record_take(group, &record);
        plan_set_group(&rewriter->plan, rewriter->ledger, account, &record, &group->settings);
        group_record_free(&record);
    } else {
        plan_drop_group(&rewriter->plan, name);
    }
}

static void refresh(struct rewriter *rewriter)
{
    const struct supervisor *supervisor = rewriter->supervisor;
    for (void *at = json_object_iter(rewriter->stale); at; at = json_object_iter_next(rewriter->stale, at))
        if (json_object_iter_key(at)[0])
            refresh_group(rewriter, json_object_iter_key(at));
    json_decref(rewriter->stale);
    rewriter->stale = json_object();
    plan_set_supervisor(&rewriter->plan, rewriter->ledger, supervisor->options.id, supervisor->current_epoch);
    rewriter->wanted = false;
    rewriter->urgent = false;
}

/* It starts from the file as it is now, which the operator may have edited for the next start. */
static void write_file(void *job)
{
    struct rewriter *rewriter = job;
    struct error *error = &rewriter->error;
    struct buffer old = {};
    struct buffer new = {};
    size_t number;
    rewriter->written = (file_read(rewriter->path, MAX_CONFIG_BYTES, &old, error) || errno == ENOENT) &&
                        line_check_encoding(buffer_slice(&old), &number, error);
    if (rewriter->written) {
        rewrite_text(&rewriter->plan, old.length ? buffer_slice(&old) : slice_of(rewriter->last_text), &new);
        rewriter->written = slice_equals(buffer_slice(&old), buffer_text(&new)) ||
                            file_replace(rewriter->path, buffer_slice(&new), 0600, error);
        rewriter->disk_full = !rewriter->written && (errno == ENOSPC || errno == EDQUOT);
        free(rewriter->last_text);
        rewriter->last_text = memory_copy_text(buffer_text(&new));
    }
    buffer_free(&old);
    buffer_free(&new);
}

static void arm(struct rewriter *rewriter, double delay_s)
{
    ev_timer_stop(rewriter->loop, &rewriter->timer);
    ev_timer_set(&rewriter->timer, delay_s, 0);
    ev_timer_start(rewriter->loop, &rewriter->timer);
}

void rewriter_schedule(struct rewriter *rewriter, bool urgent)
{
    rewriter->wanted = true;
    rewriter->urgent |= urgent;
    if (rewriter->busy)
        return;
    if (urgent)
        arm(rewriter, 0);
    else if (!ev_is_active(&rewriter->timer))
        arm(rewriter, DELAY_S + DELAY_PER_GROUP_S * HASH_COUNT(rewriter->ledger->accounts));
}

static void finish(void *job)
{
    struct rewriter *rewriter = job;
    rewriter->busy = false;
    rewriter->wanted |= !rewriter->written;
    if (rewriter->closing)
        return;
    if (!rewriter->written)
        arm(rewriter, RETRY_S);
    if (rewriter->wanted)
        rewriter_schedule(rewriter, rewriter->urgent);
    rewriter->hooks.ended(rewriter->hooks.context, rewriter->plan.revision,
                          rewriter->written ? nullptr : rewriter->error.message);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct rewriter *rewriter = timer->data;
    refresh(rewriter);
    rewriter->busy = true;
    rewriter->hooks.began(rewriter->hooks.context);
    worker_submit(rewriter->worker, write_file, finish, rewriter);
}

struct rewriter *rewriter_start(struct config *config, const struct ledger *ledger, const struct supervisor *supervisor,
                                struct ev_loop *loop, const struct rewriter_hooks *hooks, struct error *error)
{
    struct rewriter *rewriter = memory_new(sizeof *rewriter);
    *rewriter = (struct rewriter){.ledger = ledger,
                                  .supervisor = supervisor,
                                  .hooks = *hooks,
                                  .loop = loop,
                                  .worker = worker_new(loop),
                                  .stale = json_object(),
                                  .path = config->path,
                                  .last_text = config->text};
    config->text = nullptr;
    ev_timer_init(&rewriter->timer, on_timer, 0, 0);
    rewriter->timer.data = rewriter;
    for (const struct account *account = ledger->accounts; account; account = account->hh.next)
        rewriter_note(rewriter, account->name);
    refresh(rewriter);
    write_file(rewriter);
    if (rewriter->disk_full)
        finish(rewriter);
    if (rewriter->written || rewriter->disk_full)
        return rewriter;
    *error = rewriter->error;
    rewriter_close(rewriter);
    return nullptr;
}

void rewriter_close(struct rewriter *rewriter)
{
    if (!rewriter)
        return;
    rewriter->closing = true;
    worker_free(rewriter->worker);
    ev_timer_stop(rewriter->loop, &rewriter->timer);
    if (rewriter->wanted || json_object_size(rewriter->stale) > 0) {
        refresh(rewriter);
        write_file(rewriter);
    }
    plan_free(&rewriter->plan);
    json_decref(rewriter->stale);
    free(rewriter->last_text);
    free(rewriter);
}
