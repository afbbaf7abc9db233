#pragma once

#include "sentinel/ctl/ctl.h"

/* Asks every member, and gives each incident once, the newest first. The group may be null. */
json_t *fleet_incidents(const char *group, int64_t most);

/* Who decided a change of primary, and what became of the old one's writes. */
void print_aftermath(const json_t *incident, const char *indent);

/* One line of a timeline that began at that time. */
void print_step(const json_t *step, int64_t began_unix_ms);
