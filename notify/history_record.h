/* One incident as JSON, and which events belong to it. Only history.c uses this. */
#pragma once

#include "election/group.h"

#include <jansson.h>

/* What is needed of an event, once the group has moved on. Owns its text, which may be null unless noted. */
struct sighting {
    struct sighting *prev, *next;
    enum event_type type;
    int64_t unix_ms;
    char *group;   /* never null */
    char *primary; /* the group's when this began, so before a switch; never null */
    char *primary_zone;
    char *subject; /* a node's or a peer's address; never null */
    char *subject_zone;
    char *text; /* never null */
    bool about_primary;
    bool of_shard;
    char *voters;            /* of EVENT_ELECTED: ids, separated by blanks */
    struct outcome *outcome; /* of EVENT_SWITCH */
};

/* Null for an event that no incident has a place for. */
struct sighting *sighting_take(const struct event *event);
void sighting_free(struct sighting *sighting);

/* Whether it can belong to an incident before the latest. */
bool sighting_may_be_late(const struct sighting *sighting);

/* Whether it belongs to this incident of its group. Only the latest can still be under way. */
bool incident_takes(const json_t *incident, bool is_latest, const struct sighting *sighting);

/* Null if such an event begins none. Add the sighting afterwards. */
json_t *incident_begin(int64_t id, const struct sighting *sighting);
void incident_add(json_t *incident, const struct sighting *sighting);

/* For one that an earlier process left. */
void incident_interrupt(json_t *incident);
