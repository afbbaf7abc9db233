#pragma once

#include "sentinel/ctl/ctl.h"

/* The node of a group or a plan at this address, or null. */
const json_t *node_at(const json_t *group, const char *address);

/* Adds the members' disagreements to a group of the first supervisor's report, and returns them. */
const json_t *note_disagreements(json_t *group);
void print_disagreements(const json_t *group);
