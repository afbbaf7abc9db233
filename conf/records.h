/* Building group records, and their form in the state. */
#pragma once

#include "election/record.h"

#include <jansson.h>

enum {
    DEFAULT_PRIORITY = 100
};

/* These skip one that is already there, and return false if the list is full. */
bool record_add_replica(struct group_record *record, const struct replica_record *replica);
bool record_add_member(struct group_record *record, const struct member_record *member);

/* Null if there is none. */
const struct replica_record *record_find_replica(const struct group_record *record, const struct address *address);
void record_remove_member(struct group_record *record, const char *id);

json_t *record_encode(const struct group_record *record);

/* Into a zeroed record, which must be freed even after a failure. */
bool record_decode(const json_t *json, struct group_record *record);
