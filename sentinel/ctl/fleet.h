/* The supervisors together: finding them, asking them all, and comparing what they say. */
#pragma once

#include "sentinel/ctl/remote.h"

/* Only the one on the command line. */
struct remote *fleet_first(void);

/* Also the members that it knows, of one group or with null of any, unless --only was given. Exits if it fails. */
void fleet_find(const char *group);

/* Sets each remote's report, with its pages joined, or its trouble. The first supervisor is asked for `first`, and its
 * trouble ends the program; the others are asked for `others`. `most` bounds the incidents; 0 is no bound. */
void fleet_report(const char *first, const char *others, const char *group, int64_t most);

/* Gives stock Sentinels a summary report, made of their own records. */
void fleet_summarise_stock(const char *group);

/* Null if there is none. */
struct remote *remote_with_id(const char *id);
struct remote *remote_at(const struct address *address);

/* That group's part of its report, or null. */
const json_t *remote_group(struct remote *remote, const char *name);

/* Sentences on how a member's summary of a group differs from the first supervisor's, as a new array. */
json_t *fleet_disagreements(const json_t *group, const char *member_id);

/* Names each remote that had trouble, and returns STATUS_PARTIAL if any did. */
enum status fleet_name_the_missing(bool with_stock);

/* With --json: adds the version and the members to the result, and prints it. */
void fleet_print_json(json_t *result);
