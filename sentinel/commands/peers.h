/* What other supervisors send to this one. */
#pragma once

#include "sentinel/commands/state.h"

/* For a command marked FOR_PEERS: whether this request is one that only a supervisor makes. */
bool peers_recognise(const struct call *call);
bool peers_is_greeting(const struct call *call);
