/* Stories are told in the simulator's world, so every one of its checks holds in them too. The supervisors are "a" to
 * "e", and the servers "n1" to "n5"; n1 starts as the primary. */
#pragma once

#include "tests/sim/checks.h"
#include "tests/unit/unit.h"

/* Returns with the fleet at rest and nothing in the trace. One story runs at a time. */
void story_begin(struct plan plan);
/* n2 is the heir, and the group has five keys. */
void story_begin_with_keys(enum version version, enum persistence persistence, bool stock_acl);
void story_end(void);

struct world *the_world(void);
struct shard *the_group(void);
struct watcher *watcher(const char *name);
struct server *server(const char *name);

void pass_ms(int64_t duration_ms);
/* Until the trace has a line that starts so. */
void pass_until(const char *line);
void cut(const char *one, const char *other);
void mend(const char *one, const char *other);
#define ALL(...) ((const char *const[]){__VA_ARGS__, nullptr})
/* Cuts or mends the paths to ALL of the others. */
void between(const char *name, const char *const *others, void (*change)(const char *, const char *));
void slow(const char *from, const char *to, int64_t delay_us);
void clear(const char *from, const char *to);
void write_to(const char *name, int count);
void restart_watcher(const char *name);

/* Sends the question in the candidate's name, without its core knowing. */
void ask(const char *candidate, const char *voter, enum intent intent, int64_t epoch);

/* The trace has lines that start with these, in this order. What they cover is then dropped from it. */
void assert_trace(const char *lines);
void assert_not_in_trace(const char *text);
/* Waits until all name that primary and every running server follows it, with that many keys. */
void assert_settles_on(const char *name, int keys);
