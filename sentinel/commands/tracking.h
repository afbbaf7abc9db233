/* CLIENT TRACKING. A supervisor has no keys to invalidate, but some clients turn it on and insist on success. */
#pragma once

#include "sentinel/commands/state.h"

/* After each request of a client that has it on. */
void tracking_after(const struct call *call);

/* -1 if tracking is off, and 0 if it is not redirected. */
int64_t tracking_redirect(const struct client *client);
