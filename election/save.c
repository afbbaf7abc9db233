/* Which groups have changed, and the one save that is under way. */
#include "election/core.h"

enum {
    SAVE_RETRY_MS = 250
};

uint64_t save_request(struct supervisor *supervisor, struct group *group)
{
    group = group ? group_owner(group) : nullptr;
    if (group && !group->unsaved) {
        group->unsaved = true;
        pointers_add(&supervisor->unsaved, group);
    }
    supervisor->save_wanted = true;
    return supervisor->saves_begun + 1;
}

int64_t save_advance(struct supervisor *supervisor)
{
    if (!supervisor->save_wanted || supervisor->save_under_way)
        return FOREVER_MS;
    if (supervisor->now_ms < supervisor->save_retry_ms)
        return supervisor->save_retry_ms;
    supervisor->save_under_way = true;
    effect_add(supervisor, EFFECT_SAVE, nullptr);
    return FOREVER_MS;
}

struct save supervisor_begin_save(struct supervisor *supervisor)
{
    struct pointers empty = supervisor->saving;
    supervisor->saving = supervisor->unsaved;
    supervisor->unsaved = empty;
    supervisor->save_wanted = false;
    for (size_t i = 0; i < supervisor->saving.count; i++)
        ((struct group *)supervisor->saving.items[i])->unsaved = false;
    return (struct save){
        .number = ++supervisor->saves_begun,
        .current_epoch = supervisor->current_epoch,
        .groups = (struct group *const *)supervisor->saving.items,
        .group_count = supervisor->saving.count,
    };
}

static void report_disk(struct supervisor *supervisor, bool ok, const char *why)
{
    if (supervisor->cannot_save != ok)
        return;
    supervisor->cannot_save = !ok;
    const char *reason = ok ? "state is being saved again" : why ? why : "state cannot be saved";
    announce_plain(supervisor, nullptr, ok ? EVENT_CANNOT_SAVE_OVER : EVENT_CANNOT_SAVE, memory_format("#%s", reason),
                   memory_copy_text(reason));
    for (struct group *group = supervisor->groups; group; group = group->by_name.next)
        group_touch(group);
}

void save_finish(struct supervisor *supervisor, bool ok, const char *why)
{
    supervisor->save_under_way = false;
    if (ok) {
        supervisor->saves_done = supervisor->saves_begun;
    } else {
        supervisor->save_wanted = true;
        supervisor->save_retry_ms = supervisor->now_ms + SAVE_RETRY_MS;
    }
    for (size_t i = 0; i < supervisor->saving.count; i++) {
        struct group *group = supervisor->saving.items[i];
        if (!ok)
            save_request(supervisor, group);
        ballot_advance(group);
        group_touch(group);
        for (struct group *each = group->cluster ? group->cluster->shards : nullptr; each; each = each->shard->next) {
            ballot_advance(each);
            group_touch(each);
        }
    }
    supervisor->saving.count = 0;
    report_disk(supervisor, ok, why);
    ballot_release_answers(supervisor, !ok);
}
