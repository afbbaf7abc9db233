/* Reads the INFO of Redis 2.8 and later, and of Valkey. */
#pragma once

#include "election/info.h"

#define SERVER_VERSION(major, minor) ((major) * 1000 + (minor))

struct parsed_info {
    struct info_reply reply; /* its followers are the array below */
    int version;             /* as SERVER_VERSION gives it; 0 if not told */
    struct follower followers[MAX_REPLICAS];
};

/* Never fails: a line that makes no sense is passed over, and so are followers past MAX_REPLICAS. */
void info_parse(struct slice text, struct parsed_info *parsed);
