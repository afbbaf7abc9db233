#include "tests/sim/scale.h"

#include "tests/sim/checks.h"

#include <inttypes.h>
#include <malloc.h>

#define IDLE_S 10

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* The time spent in the core alone, in microseconds. */
static double run_timed(struct world *world, int64_t duration_us)
{
    world->core_ns = 0;
    world_run(world, world->now_us + duration_us);
    return (double)world->core_ns / 1000;
}

bool scale_run(int groups)
{
    struct world *world = world_new(1);
    struct plan plan = plan_default();
    plan.groups = groups;
    plan.down_after_ms = 5000;
    world->time_core = true;
    fleet_start(world, &plan);
    world_run(world, world->now_us + 3 * SECOND);
    double idle_us = run_timed(world, IDLE_S * SECOND) / plan.watchers / IDLE_S;

    size_t bytes = heap_in_use();
    picket_stop(world->watchers[0]);
    bytes -= heap_in_use();
    network_kill(&world->watchers[0]->process);
    int64_t lost_us = world->now_us;
    for (int i = 0; i < groups; i++)
        server_stop(&world->shards[i].servers[0], STOP_CRASH);
    double failover_us = run_timed(world, 2 * SECOND) / (plan.watchers - 1);

    const char *amiss = checks_unsettled(world);
    if (amiss)
        world_fail(world, "settling", "2 s after the loss, %s", amiss);
    int64_t last_us = 0;
    for (int i = 0; i < groups; i++)
        last_us = world->shards[i].reign_began_us > last_us ? world->shards[i].reign_began_us : last_us;
    bool passed = !world->failed_check;
    if (passed)
        printf("%d groups of %d servers. For each group, in one Picket:\n"
               "%9.1f us of CPU a second at rest\n"
               "%9.1f us of CPU in the 2 s after every primary and one Picket are lost\n"
               "%9zu bytes\n"
               "The last group had a primary after %" PRId64 " ms of simulated time.\n",
               groups, plan.servers, idle_us / groups, failover_us / groups, bytes / (size_t)groups,
               (last_us - lost_us) / MS);
    else
        printf("%d groups fail %s: %s\n", groups, world->failed_check, world->failure);
    fleet_free(world);
    return passed;
}
