/* ACL LOG: the recent refusals. */
#pragma once

#include "sentinel/commands/state.h"

/* client is null for a request that came another way. */
void denials_note(struct server *server, const struct client *client, enum denial denial, struct slice user,
                  struct slice object);

/* Forgets all but that many of the newest. */
void denials_keep(struct server *server, int64_t count);
