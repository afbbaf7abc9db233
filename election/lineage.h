/* Which replication ids are this group's, and where each branched from the one before. Servers remember only one step
 * back, and a deposed primary may return after several. */
#pragma once

#include "election/info.h"

struct fork {
    char parent[ID_SIZE];
    char child[ID_SIZE];
    int64_t offset; /* the last one that they share */
};

struct lineage {
    char current[ID_SIZE]; /* the primary's id when it was last trusted; empty if unknown */
    struct fork *forks;    /* oldest first; owned */
    size_t fork_count;
};

enum kinship {
    KIN_UNKNOWN, /* one side has no id */
    KIN_FOREIGN,
    KIN_SAME,
    KIN_OLDER,   /* on an id that the line has left */
    KIN_SIBLING, /* branched from such an id */
    KIN_LATER,   /* branched from the line's own id */
};

/* How a node's data relates to the line that ends in one id. */
struct kin {
    enum kinship kinship;
    int64_t reach; /* the last offset that it shares with the line; -1 if foreign */
    bool diverged; /* it has gone on from there by itself */
};

/* Returns whether the fork is new. The oldest one makes room. */
bool lineage_add(struct lineage *lineage, const char *parent, const char *child, int64_t offset);
/* The fork that began this id, or null if it is not remembered. */
const struct fork *lineage_fork_of(const struct lineage *lineage, const char *child);
/* Whether the id is on either side of a remembered fork. */
bool lineage_mentions(const struct lineage *lineage, const char *id);
struct kin lineage_relate(const struct lineage *lineage, const char *tip, const struct node_info *info);
void lineage_copy(struct lineage *to, const struct lineage *from);
void lineage_free(struct lineage *lineage);
