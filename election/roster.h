/* Retiring members that have been replaced, and readmitting those that return.
 *
 * Changes are numbered, and each concerns one member, so the majorities before and after it overlap. A member saves
 * at most one pending change for the next number, and the change takes effect once a majority has saved it. A voter
 * refuses a candidate whose roster is behind its own, so nobody is elected on a roster that is two changes old. */
#pragma once

#include "base/text.h"
#include "election/limits.h"

struct group;
struct member;

struct roster_entry {
    char id[ID_SIZE];
    bool retired; /* else a member that has yet to be met: it counts, but cannot be asked */
};

/* The part that is saved. Owns its array. */
struct roster {
    int64_t number;
    char pending[ID_SIZE]; /* to be readmitted if it is retired, else to be retired; or empty */
    struct roster_entry *entries;
    size_t entry_count;
};

void roster_copy(struct roster *to, const struct roster *from);
void roster_free(struct roster *roster);

/* The rest is for the core. */

/* Rises with every pending change and every finished one. */
int64_t roster_stage(const struct roster *roster);
bool roster_has_retired(const struct roster *roster, const char *id);
int roster_unmet(const struct roster *roster);

/* Drops an entry for a member that has now been met, or with a null id, for all that have not. */
void roster_drop_unmet(struct roster *roster, const char *id);

void roster_hear_retired(struct group *group, const char *id);
void roster_receive(struct group *group, struct member *sender, struct slice text);
void roster_advance(struct group *group);
