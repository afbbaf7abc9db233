/* What must hold in every run. The models report what happens; a check that fails calls world_fail with its name.
 * docs/simulator.md states each one. */
#pragma once

#include "tests/sim/fleet.h"

/* checks.c: elections and announcements. */

void check_vote_saved(struct watcher *voter, struct shard *shard, const char *leader, int64_t epoch);
/* In any answer, whoever asked. */
void check_vote_shown(struct watcher *voter, struct shard *shard, const char *leader, int64_t epoch);
/* Given or renewed, in the answer to a question that the voter heard then. */
void check_vote_granted(struct watcher *voter, struct shard *shard, int64_t epoch, int64_t heard_us);
void check_vote_released(struct watcher *voter, struct shard *shard, const struct watcher *candidate, int64_t epoch);
void check_elected(struct watcher *leader, struct shard *shard, int64_t epoch);
void check_order_sent(struct watcher *watcher, struct server *server, const struct order *order);
/* After each step of its core. */
void checks_note_knowledge(const struct watcher *watcher);
void check_rosters(struct world *world, struct shard *shard);
/* How many a majority is taken of, for this supervisor. */
int checks_voters(const struct watcher *watcher, const struct shard *shard);

void check_announcement(struct watcher *watcher, struct shard *shard, struct server *primary, int64_t epoch);
void check_hello(struct watcher *watcher, const char *text);
void check_restart(struct watcher *watcher, struct shard *shard);
/* The server that it is about may be null. */
void check_event(struct watcher *watcher, struct shard *shard, struct server *server, const struct event *event);

/* Null if every group has one primary that all name and every other server follows; else what is amiss. */
const char *checks_unsettled(struct world *world);

/* promises.c: data and liveness. */

void checks_start(struct world *world);
void check_write(struct server *server, int number);
void check_role_change(struct server *server, const struct watcher *by, struct place place);
void check_sync(struct server *replica, const struct server *upstream);
void check_wipe(struct server *server, struct writes payload);
void promises_note_election(struct watcher *leader, struct shard *shard);
void promises_check_promotion(struct watcher *leader, struct shard *shard, const struct server *heir, enum cause cause);
