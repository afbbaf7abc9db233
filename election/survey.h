/* Judging the replicas, and choosing among them. A survey only reads the group. */
#pragma once

#include "election/group.h"

struct survey_terms {
    uint64_t stamp;            /* only INFO asked for after this counts; with 0, the last from any reachable node */
    bool planned;              /* the primary is alive, and a replica must be in sync with it */
    bool overlook_sync;        /* a replica that has begun a full sync still has its data, until it loads */
    const struct node *wanted; /* choose this one or none; may be null */
    const char *zone;          /* choose in this zone; may be null */
    const char *shunned_zone;  /* choose outside this one; may be null */
};

enum {
    MAX_SURVEY_FORKS = 3 /* promotions that earlier leaders made and did not announce */
};

/* Not to be copied. Any of its nodes may be null. */
struct survey {
    const struct group *group;
    struct survey_terms terms;
    struct node *best;              /* the eligible node to promote */
    struct node *last_resort;       /* if there is none */
    struct node *furthest;          /* of those whose offset is sound, whatever their priority */
    struct node *furthest_eligible; /* the same, without priority 0 */
    struct node *promoted;          /* by an earlier leader */

    int64_t alive_ms;
    struct lineage lineage; /* the group's, extended to the newest id that holds everything */
    struct fork forks[MAX_FORKS + MAX_SURVEY_FORKS];
};

void survey_take(struct survey *survey, const struct group *group, struct survey_terms terms);

/* Any node but the primary is a candidate, and the primary too once it has become a replica. */
bool survey_covers(const struct survey *survey, const struct node *node);
struct verdict survey_judge(const struct survey *survey, const struct node *node);
bool verdict_is_usable(const struct verdict *verdict);

/* Whether the terms let this node be chosen. */
bool survey_admits(const struct survey *survey, const struct node *node);

/* The node that must first hand its writes to the target, or null. */
struct node *survey_donor(const struct survey *survey, const struct node *target);
