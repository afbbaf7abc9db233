/* What the files of this directory share. Functions that return JSON return a new reference. */
#pragma once

#include "election/supervisor.h"
#include "election/zone.h"
#include "notify/json_text.h"
#include "sentinel/report/reports.h"

struct address_text link_name(const struct supervisor *supervisor, const struct link *link);

/* Null gives JSON's null. */
json_t *node_address(const struct node *node);

/* Sets the report's groups and next. */
void page_groups(json_t *report, const struct report_sources *sources, const struct report_query *query,
                 json_t *(*describe)(const struct group *group, void *context), void *context);

/* status.c */
json_t *group_summary(const struct group *group, const struct prospect *prospect);
json_t *group_explanation(const struct group *group);

/* clusters.c */

/* The query's cluster, or all of them; empty after the first page. */
json_t *describe_clusters(const struct report_sources *sources, const struct report_query *query);

/* Adds what a shard has and a group lacks. */
void describe_shard(json_t *json, const struct group *group);

/* findings.c */
void fill_doctor(json_t *report, const struct report_sources *sources, const struct report_query *query);
