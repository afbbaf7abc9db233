/* CLIENT: looking at connections and controlling them. */
#pragma once

#include "sentinel/commands/state.h"

/* Appends its line of CLIENT LIST, without the line break. The client must be open. */
void client_describe(const struct client *client, int64_t now_ms, struct buffer *out);
