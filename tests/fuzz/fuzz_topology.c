/* Any CLUSTER NODES that is accepted gives nodes that can be found, and each slot at most once. */
#include "probe/topology_parse.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct topology topology;
    if (!topology_parse((struct slice){(const char *)data, size}, &topology))
        return 0;
    int slots = 0;
    for (const struct topology_node *node = topology.nodes; node < topology.nodes + topology.node_count; node++) {
        assert(topology_find(&topology, node->id) == node && !node->address.port == !node->address.host[0]);
        for (size_t i = 0; i < node->range_count; i++) {
            struct slot_range range = topology.ranges[node->first_range + i];
            assert(range.first <= range.last && range.last < CLUSTER_SLOTS);
            slots += range.last - range.first + 1;
        }
    }
    assert(slots == topology.assigned_slots && slots <= CLUSTER_SLOTS);
    topology_free(&topology);
    return 0;
}
