/* Subscriptions, and sending events to them. */
#pragma once

#include "sentinel/commands/state.h"

void pubsub_forget(struct client *client);

/* Whether its user may still hear all that it has subscribed to. */
bool pubsub_is_permitted(const struct client *client);
size_t pubsub_count_topics(const struct server *server, bool patterns);
