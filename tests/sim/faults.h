/* What goes wrong, and what operators do meanwhile. Every fault is over by world->faults_end_us. */
#pragma once

#include "tests/sim/fleet.h"

/* Draws the kinds of fault that this run has, and sets them and the writers going for that long. */
void faults_start(struct world *world, int64_t duration_us);

/* The windows that matter last a millisecond, so some faults are aimed: at a supervisor that has just taken a step, or
 * at the server that the step is about (which may be null). */
void faults_ambush(struct watcher *watcher, struct shard *shard, struct server *server, enum event_type step);
