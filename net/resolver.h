/* Host names to addresses, without blocking. It remembers the last good address of each name that is in use. */
#pragma once

#include "base/address.h"

#include <ev.h>

struct resolver;
struct lookup;

/* ip is the fresh address; or the last good one if DNS fails or is slow; or null, with a reason, if there has never
 * been one. A name with several addresses keeps the one that it had for as long as that is among them. */
typedef void resolver_done(void *owner, const char *ip, const char *reason);

/* Follows /etc/hosts and /etc/resolv.conf. Costs nothing until a name is looked up. */
struct resolver *resolver_new(struct ev_loop *loop);

/* Asks these servers instead, such as "127.0.0.1:5353". Call it before the first lookup. */
void resolver_use_servers(struct resolver *resolver, const char *servers);

/* Calls done once, from the loop and never from inside this call; the lookup is gone by then. A numeric host is its own
 * answer. Lookups of one name share one query. */
struct lookup *resolver_lookup(struct resolver *resolver, const char *host, resolver_done *done, void *owner);

/* Null is allowed. done is not called. */
void resolver_cancel(struct lookup *lookup);

/* Cancels the lookups that remain. */
void resolver_free(struct resolver *resolver);
