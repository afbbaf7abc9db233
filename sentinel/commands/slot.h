/* Replies that wait, mostly for the disk. The client's later requests still run, so that many changes share one
 * commit, and their replies queue behind the slot. */
#pragma once

#include "sentinel/commands/state.h"

/* The slot goes with the client: work that cannot be cancelled keeps only the id. */
struct slot *slot_open(struct client *client, bool muted);

/* Null if the client is gone. */
struct slot *slot_find(struct server *server, uint64_t id);

/* Call once slot->reply is written. Do not use the slot afterwards. */
void slot_finish(struct slot *slot);
void slots_free(struct client *client);
