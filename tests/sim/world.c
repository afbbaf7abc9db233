#include "tests/sim/world.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 64 * 1024,
    MOST_STEPS_AT_ONE_INSTANT = 1000000,
};

struct timer {
    int64_t due_us;
    uint64_t order; /* among those due together */
    action *act;
    void *subject;
    struct process *process; /* or null */
    unsigned life;
};

struct overdue {
    action *act;
    void *subject;
    struct overdue *next;
};

struct block {
    struct block *next;
    size_t used, size;
    _Alignas(16) char bytes[];
};

struct world *world_new(uint64_t seed)
{
    struct world *world = memory_new(sizeof *world);
    world->random = seed * UINT64_C(0xd1342543de82ef95);
    return world;
}

void world_free(struct world *world)
{
    FOR_EACH_SAFE (block, world->blocks)
        free(block);
    free(world->timers);
    free(world);
}

void *world_allocate(struct world *world, size_t size)
{
    size = (size + 15) & ~(size_t)15;
    struct block *block = world->blocks;
    if (!block || block->used + size > block->size) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = memory_resize(nullptr, 1, sizeof *block + room);
        *block = (struct block){.next = world->blocks, .size = room};
        world->blocks = block;
    }
    block->used += size;
    return memset(block->bytes + block->used - size, 0, size);
}

/* SplitMix64. */
static uint64_t random_bits(struct world *world)
{
    world->random += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = world->random;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

int64_t random_between(struct world *world, int64_t least, int64_t most)
{
    return least + (int64_t)(((unsigned __int128)random_bits(world) * (uint64_t)(most - least + 1)) >> 64);
}

bool random_percent(struct world *world, int percent)
{
    return random_between(world, 0, 99) < percent;
}

int64_t random_duration(struct world *world, int64_t least_us, int64_t most_us)
{
    int doublings = 63 - __builtin_clzll((uint64_t)(most_us / least_us));
    int64_t ceiling_us = most_us >> random_between(world, 0, doublings);
    return random_between(world, ceiling_us / 2 > least_us ? ceiling_us / 2 : least_us, ceiling_us);
}

void random_id(struct world *world, char id[ID_SIZE])
{
    uint64_t bits = random_bits(world);
    for (int i = 0; i < ID_SIZE - 1; i++)
        id[i] = "0123456789abcdef"[(bits >> (i % 16 * 4)) & 15];
    id[ID_SIZE - 1] = '\0';
}

static bool is_earlier(const struct timer *a, const struct timer *b)
{
    return a->due_us < b->due_us || (a->due_us == b->due_us && a->order < b->order);
}

static void set_timer(struct world *world, struct timer timer)
{
    if (world->timer_count == world->timer_room) {
        world->timer_room = world->timer_room * 2 + 128;
        world->timers = memory_resize(world->timers, world->timer_room, sizeof timer);
    }
    timer.order = world->timers_set++;
    size_t at = world->timer_count++;
    for (; at > 0 && is_earlier(&timer, &world->timers[(at - 1) / 2]); at = (at - 1) / 2)
        world->timers[at] = world->timers[(at - 1) / 2];
    world->timers[at] = timer;
}

static struct timer take_timer(struct world *world)
{
    struct timer *heap = world->timers;
    struct timer first = heap[0];
    struct timer last = heap[--world->timer_count];
    size_t at = 0;
    for (size_t child = 1; child < world->timer_count; at = child, child = 2 * at + 1) {
        child += child + 1 < world->timer_count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void world_after(struct world *world, int64_t delay_us, action *act, void *subject)
{
    set_timer(world, (struct timer){.due_us = world->now_us + delay_us, .act = act, .subject = subject});
}

void process_after(struct process *process, int64_t delay_us, action *act, void *subject)
{
    struct world *world = process->world;
    set_timer(world, (struct timer){world->now_us + delay_us, 0, act, subject, process, process->life});
}

static void fire(struct world *world, const struct timer *timer)
{
    struct process *process = timer->process;
    if (process && process->life != timer->life)
        return;
    if (process && process->frozen) {
        struct overdue *overdue = world_allocate(world, sizeof *overdue);
        *overdue = (struct overdue){timer->act, timer->subject, process->overdue};
        process->overdue = overdue;
        return;
    }
    timer->act(world, timer->subject);
}

void world_run(struct world *world, int64_t until_us)
{
    int at_this_instant = 0;
    while (!world->failed_check && world->timer_count > 0 && world->timers[0].due_us <= until_us) {
        struct timer timer = take_timer(world);
        at_this_instant = timer.due_us == world->now_us ? at_this_instant + 1 : 0;
        if (at_this_instant > MOST_STEPS_AT_ONE_INSTANT)
            world_fail(world, "contract", "time does not advance");
        world->now_us = timer.due_us;
        fire(world, &timer);
    }
    if (!world->failed_check)
        world->now_us = until_us;
}

void process_start(struct process *process)
{
    process->running = true;
    process->life++;
    process->started_us = process->troubled_us = process->world->now_us;
}

void process_stop(struct process *process)
{
    process->running = process->frozen = false;
    process->life++;
    process->overdue = nullptr;
    process->troubled_us = NEVER;
}

void process_freeze(struct process *process)
{
    TRACE(process, "freezes");
    process->frozen = true;
    process->troubled_us = NEVER;
}

/* A process that wakes finds its timers and its connections ready in no particular order. */
void process_thaw(struct process *process)
{
    TRACE(process, "wakes");
    process->frozen = false;
    process->troubled_us = process->world->now_us;
    FOR_EACH (overdue, process->overdue)
        process_after(process, random_between(process->world, 0, 200), overdue->act, overdue->subject);
    process->overdue = nullptr;
}

bool process_is_calm(const struct process *process, int64_t since_us)
{
    return process->troubled_us <= since_us;
}

void world_fail(struct world *world, const char *check, const char *format, ...)
{
    if (world->failed_check)
        return;
    world->failed_check = check;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(world->failure, sizeof world->failure, format, arguments);
    va_end(arguments);
    if (world->trace)
        world_trace(world, "FAILED", "%s: %s", check, world->failure);
}

void world_trace(struct world *world, const char *who, const char *format, ...)
{
    (void)fprintf(world->trace, "%6" PRId64 ".%03d %s: ", world->now_us / MS, (int)(world->now_us % MS), who);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(world->trace, format, arguments);
    va_end(arguments);
    (void)fputc('\n', world->trace);
}
