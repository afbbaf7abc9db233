/* Where a node stands, by the operator's rules. */
#pragma once

struct link;
struct node;
struct supervisor;

/* A CIDR block, a glob for the host, or one host:port. */
bool zone_pattern_is_valid(const char *pattern);

/* Null if no rule places it. */
const char *link_zone(const struct supervisor *supervisor, const struct link *link);
const char *node_zone(const struct node *node);

/* False if the zone is null. */
bool node_is_in_zone(const struct node *node, const char *zone);
