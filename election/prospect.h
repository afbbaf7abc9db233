/* What would happen if the primary failed now, or were ordered to move, going by what was last read. It only reads. */
#pragma once

#include "base/error.h"
#include "election/survey.h"

/* Not to be copied. */
struct prospect {
    enum obstacle obstacle;
    int voters_at_hand; /* connected and able to save, this supervisor included */
    int votes_needed;
    const struct node *target; /* null if no replica is usable */
    const struct node *donor;  /* null unless another replica would first hand its writes to the target */
    bool lossless;             /* a switchover from a live primary, with a majority */
    struct survey survey;      /* for each node's verdict */
};

/* Where an operator wants the primary. Any of these may be null. */
struct wish {
    const struct address *target;
    const char *zone;
    const char *shunned_zone;
};

void prospect_of_failover(struct prospect *prospect, const struct group *group);

/* False if no replica can meet the wish. The only obstacle is OBSTACLE_NO_MAJORITY: the order would have to be forced.
 */
bool prospect_of_switchover(struct prospect *prospect, const struct group *group, struct wish wish,
                            struct error *why_not);

/* Whether it has an obstacle, other than a healthy shard's being left to its cluster. */
bool prospect_is_at_risk(const struct prospect *prospect, const struct group *group);
