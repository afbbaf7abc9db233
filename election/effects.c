#include "election/core.h"

#include <stdlib.h>
#include <string.h>

void pointers_add(struct pointers *pointers, void *item)
{
    if (pointers->count == pointers->room) {
        pointers->room = pointers->room ? 2 * pointers->room : 2;
        pointers->items = memory_resize(pointers->items, pointers->room, sizeof(void *));
    }
    pointers->items[pointers->count++] = item;
}

void pointers_remove(struct pointers *pointers, const void *item)
{
    size_t kept = 0;
    for (size_t i = 0; i < pointers->count; i++)
        if (pointers->items[i] != item)
            pointers->items[kept++] = pointers->items[i];
    pointers->count = kept;
}

struct effect *effect_add(struct supervisor *supervisor, enum effect_type type, struct link *link)
{
    if (supervisor->effect_count == supervisor->effect_room) {
        supervisor->effect_room = supervisor->effect_room ? 2 * supervisor->effect_room : 32;
        supervisor->effects = memory_resize(supervisor->effects, supervisor->effect_room, sizeof(struct effect));
    }
    struct effect *effect = &supervisor->effects[supervisor->effect_count++];
    *effect = (struct effect){.type = type, .link = link};
    return effect;
}

void *effect_keep(struct supervisor *supervisor, void *block)
{
    if (block)
        pointers_add(&supervisor->garbage, block);
    return block;
}

void *effect_keep_copy(struct supervisor *supervisor, const void *data, size_t size)
{
    return effect_keep(supervisor, memcpy(memory_resize(nullptr, 1, size), data, size));
}

static void collect_garbage(struct supervisor *supervisor)
{
    supervisor->effect_count = supervisor->effects_taken = 0;
    while (supervisor->removed_groups.count > 0)
        group_free(supervisor->removed_groups.items[--supervisor->removed_groups.count]);
    while (supervisor->garbage.count > 0)
        free(supervisor->garbage.items[--supervisor->garbage.count]);
}

bool supervisor_next_effect(struct supervisor *supervisor, struct effect *effect)
{
    if (supervisor->effects_taken == supervisor->effect_count) {
        collect_garbage(supervisor);
        return false;
    }
    *effect = supervisor->effects[supervisor->effects_taken++];
    return true;
}

void effects_free(struct supervisor *supervisor)
{
    collect_garbage(supervisor);
    free(supervisor->effects);
    free(supervisor->garbage.items);
    free(supervisor->removed_groups.items);
}

uint64_t supervisor_stamp(struct supervisor *supervisor)
{
    return ++supervisor->stamps;
}

int64_t supervisor_random(struct supervisor *supervisor, int64_t below)
{
    /* Only for jitter, so a linear congruential generator will do. */
    supervisor->random = supervisor->random * UINT64_C(6364136223846793005) + 1;
    return (int64_t)(supervisor->random >> 33) % below;
}
