/* Who may stay connected. Clients get only the descriptors that nodes, peers and files cannot need, and peers have
 * seats of their own. A connection over the limit is kept until its first request shows which it is. */
#pragma once

#include "sentinel/commands/state.h"

/* Counts the seats again, and closes the newest clients if the nodes now need their descriptors. */
void seats_review(struct server *server, int64_t now_ms);

void seats_admit(struct client *client);
void seats_leave(struct client *client);

/* False, with no change, if none of that kind is free. */
bool seats_move(struct client *client, enum seat seat);

/* Says that the server is full, and closes. */
void seats_refuse(struct client *client);
