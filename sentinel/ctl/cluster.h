/* What picketctl shows of a Redis Cluster. */
#pragma once

#include "sentinel/ctl/print.h"

/* A paragraph on each cluster in the report. Returns whether all of them serve every slot. */
bool print_clusters(const json_t *report);

/* A shard's first few ranges, and how many slots it has. */
struct phrase slots_phrase(const json_t *shard);
