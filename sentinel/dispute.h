/* When a `monitor` address was edited, the edit wins unless the saved primary still answers as one. */
#pragma once

#include "conf/store.h"
#include "probe/probe.h"

/* Asks all such primaries at once and tells the store. Runs the loop for two seconds at most, and only if there is a
 * dispute. The callback in the probe's options is not used. */
void disputes_settle(struct config *config, struct store *store, struct network *network, struct resolver *resolver,
                     const struct supervisor_options *supervisor_options, const struct probe_options *probe_options);
