/* CLUSTER NODES as data. */
#pragma once

#include "election/topology.h"

/* False, with nothing to free, if a line makes no sense, no node is listed, or there are more than MAX_CLUSTER_NODES.
 * Nodes in a handshake, and slots that are being imported, are left out. */
bool topology_parse(struct slice text, struct topology *topology);
void topology_free(struct topology *topology);
