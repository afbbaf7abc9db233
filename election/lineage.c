#include "election/lineage.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* One id on the way back from a tip, and the last offset of it that leads to that tip. */
struct stretch {
    const char *id;
    int64_t limit;
};

enum {
    MAX_STRETCHES = MAX_FORKS + 2
};

const struct fork *lineage_fork_of(const struct lineage *lineage, const char *child)
{
    for (size_t i = 0; i < lineage->fork_count; i++)
        if (strcmp(lineage->forks[i].child, child) == 0)
            return &lineage->forks[i];
    return nullptr;
}

bool lineage_mentions(const struct lineage *lineage, const char *id)
{
    for (size_t i = 0; i < lineage->fork_count; i++)
        if (strcmp(lineage->forks[i].parent, id) == 0)
            return true;
    return lineage_fork_of(lineage, id) != nullptr;
}

bool lineage_add(struct lineage *lineage, const char *parent, const char *child, int64_t offset)
{
    if (!parent[0] || !child[0] || offset < 0 || strcmp(parent, child) == 0 || lineage_fork_of(lineage, child))
        return false;
    if (lineage->fork_count >= MAX_FORKS)
        memmove(lineage->forks, lineage->forks + 1, --lineage->fork_count * sizeof(struct fork));
    lineage->forks = memory_resize(lineage->forks, lineage->fork_count + 1, sizeof(struct fork));
    struct fork *fork = &lineage->forks[lineage->fork_count++];
    TEXT_SET(fork->parent, parent);
    TEXT_SET(fork->child, child);
    fork->offset = offset;
    return true;
}

static size_t walk_back(const struct lineage *lineage, struct stretch line[MAX_STRETCHES], size_t count)
{
    for (const struct fork *fork; count < MAX_STRETCHES && (fork = lineage_fork_of(lineage, line[count - 1].id));
         count++) {
        int64_t limit = line[count - 1].limit;
        line[count] = (struct stretch){fork->parent, fork->offset < limit ? fork->offset : limit};
    }
    return count;
}

/* A replica gives the offset at which it joined its new id, which may be before the fork. So a known fork is preferred.
 */
static size_t walk_node(const struct lineage *lineage, const struct node_info *info, struct stretch line[MAX_STRETCHES])
{
    size_t count = 0;
    line[count++] = (struct stretch){info->history, info->offset};
    if (info->parent_history[0] && info->fork_offset >= 0 && !lineage_fork_of(lineage, info->history))
        line[count++] = (struct stretch){info->parent_history, info->fork_offset};
    return walk_back(lineage, line, count);
}

struct kin lineage_relate(const struct lineage *lineage, const char *tip, const struct node_info *info)
{
    if (!tip[0] || !info->history[0])
        return (struct kin){.kinship = KIN_UNKNOWN, .reach = info->offset};
    if (strcmp(tip, info->history) == 0)
        return (struct kin){.kinship = KIN_SAME, .reach = info->offset};
    struct stretch ours[MAX_STRETCHES] = {{tip, INT64_MAX}};
    struct stretch theirs[MAX_STRETCHES];
    size_t our_count = walk_back(lineage, ours, 1);
    size_t their_count = walk_node(lineage, info, theirs);
    for (size_t t = 0; t < their_count; t++)
        for (size_t o = 0; o < our_count; o++) {
            if (strcmp(theirs[t].id, ours[o].id) != 0)
                continue;
            int64_t reach = theirs[t].limit < ours[o].limit ? theirs[t].limit : ours[o].limit;
            enum kinship kinship = t == 0 ? KIN_OLDER : o == 0 ? KIN_LATER : KIN_SIBLING;
            return (struct kin){kinship, reach, info->offset > reach};
        }
    return (struct kin){.kinship = KIN_FOREIGN, .reach = -1};
}

void lineage_copy(struct lineage *to, const struct lineage *from)
{
    *to = *from;
    to->forks = nullptr;
    if (from->fork_count == 0)
        return;
    to->forks = memory_resize(nullptr, from->fork_count, sizeof(struct fork));
    memcpy(to->forks, from->forks, from->fork_count * sizeof(struct fork));
}

void lineage_free(struct lineage *lineage)
{
    free(lineage->forks);
    *lineage = (struct lineage){};
}
