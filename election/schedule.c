/* Which group advances when: a heap by wake-up time, and a list of those that an input has touched. */
#include "election/core.h"

enum {
    GROUPS_PER_BEAT = 128, /* more than this at once would keep a failover waiting */
    BEAT_SPACING_MS = 97,
};

static struct group *at(const struct supervisor *supervisor, size_t index)
{
    return supervisor->schedule.items[index];
}

static void place(struct group *group, size_t index)
{
    group->supervisor->schedule.items[index] = group;
    group->wake_index = index;
}

static void sift(struct group *group)
{
    const struct supervisor *supervisor = group->supervisor;
    size_t index = group->wake_index;
    while (index > 0 && at(supervisor, (index - 1) / 2)->wake_ms > group->wake_ms) {
        place(at(supervisor, (index - 1) / 2), index);
        index = (index - 1) / 2;
    }
    for (size_t child = 2 * index + 1; child < supervisor->schedule.count; child = 2 * index + 1) {
        if (child + 1 < supervisor->schedule.count &&
            at(supervisor, child + 1)->wake_ms < at(supervisor, child)->wake_ms)
            child++;
        if (at(supervisor, child)->wake_ms >= group->wake_ms)
            break;
        place(at(supervisor, child), index);
        index = child;
    }
    place(group, index);
}

void schedule_add(struct group *group)
{
    group->wake_ms = FOREVER_MS;
    group->wake_index = group->supervisor->schedule.count;
    pointers_add(&group->supervisor->schedule, group);
    group_touch(group);
}

void schedule_remove(struct group *group)
{
    struct supervisor *supervisor = group->supervisor;
    struct group *last = at(supervisor, --supervisor->schedule.count);
    if (last != group) {
        last->wake_index = group->wake_index;
        sift(last);
    }
    pointers_remove(&supervisor->touched, group);
}

int64_t schedule_next_ms(const struct supervisor *supervisor)
{
    return supervisor->schedule.count > 0 ? at(supervisor, 0)->wake_ms : FOREVER_MS;
}

void schedule_touch_due(struct supervisor *supervisor)
{
    while (schedule_next_ms(supervisor) <= supervisor->now_ms) {
        struct group *group = at(supervisor, 0);
        group->wake_ms = FOREVER_MS;
        sift(group);
        group_touch(group);
    }
}

void schedule_run(struct supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->touched.count; i++) {
        struct group *group = supervisor->touched.items[i];
        group->touched = false;
        group->wake_ms = FOREVER_MS;
        group_advance(group);
        sift(group);
    }
    supervisor->touched.count = 0;
}

void group_touch(struct group *group)
{
    if (!group->touched)
        pointers_add(&group->supervisor->touched, group);
    group->touched = true;
}

bool group_due(struct group *group, int64_t time_ms)
{
    if (time_ms <= group_now(group))
        return true;
    group->wake_ms = lesser(group->wake_ms, time_ms);
    return false;
}

int64_t group_crowd_ms(const struct group *group)
{
    return group->supervisor->doubted_groups / 2;
}

int64_t group_phase_ms(const struct group *group)
{
    return (int64_t)(group->serial / GROUPS_PER_BEAT) * BEAT_SPACING_MS;
}
