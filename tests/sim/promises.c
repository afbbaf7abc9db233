/* The promises about data and liveness, judged from what the servers really hold. Each has conditions, which are the
 * limits that docs/guarantees.md states: a fault may excuse a loss only if it is named here. */
#include "tests/sim/checks.h"

#include <inttypes.h>
#include <string.h>

constexpr int64_t RECONNECT_US = 1500 * MS; /* after a fault, for a Picket to have a working link again */
constexpr int64_t SWITCH_US = 250 * MS;
constexpr int64_t FENCE_US = 500 * MS;
constexpr int64_t PATIENT_FENCE_US = 1300 * MS;
constexpr int64_t DONOR_US = 900 * MS;
constexpr int64_t OUTAGE_US = 2 * SECOND;
constexpr int64_t WATCH_PERIOD_US = 250 * MS;

static const struct node *node_of(const struct watcher *watcher, const struct server *server)
{
    const struct group *group = server->shard->views[watcher->index].group;
    return group ? group_find_node(group, &server->process.address) : nullptr;
}

static bool knows(const struct watcher *watcher, const struct server *server)
{
    const struct node *node = node_of(watcher, server);
    return node && (!node->forgotten || server->place.upstream == server->shard->reigning ||
                    strcmp(server->data.history, node->group->lineage.current) == 0);
}

/* Until a node has answered once, the path may be a slow one, so more attempts to connect are patient. */
static bool should_have_connected(const struct watcher *watcher, const struct server *server, int64_t since_us)
{
    return network_is_calm(&watcher->process, &server->process,
                           since_us - (node_of(watcher, server)->link.answered ? 0 : PATIENT_FENCE_US - FENCE_US));
}

/* A running Picket that has had the newest configuration since then. */
static bool is_informed(const struct watcher *watcher, const struct shard *shard, int64_t since_us)
{
    const struct view *view = &shard->views[watcher->index];
    return view->group && view->epoch == shard->reigning_epoch && view->primary == shard->reigning &&
           view->announced_us <= since_us;
}

/* The one would ask the other for its vote, and not be refused as an outsider. */
static bool are_colleagues(const struct watcher *a, const struct watcher *b, const struct shard *shard)
{
    const struct group *ours = shard->views[a->index].group;
    const struct group *theirs = shard->views[b->index].group;
    return fleet_has_met(a, shard, b) && fleet_has_met(b, shard, a) && !ours->blank && !theirs->blank &&
           roster_stage(&ours->roster) == roster_stage(&theirs->roster);
}

/* It has synced with the group since it started, or is the parked primary, and holds nothing but the group's data. */
static bool is_sound_replica(const struct server *server)
{
    bool was_the_source = server == server->shard->reigning && server->process.life == server->shard->reigning_life;
    return server->process.running && server->place.replica && !server->loading &&
           (server->has_synced || was_the_source) && server->upstream_state != UPSTREAM_SYNCING &&
           writes_within(server->data.writes, server->shard->line);
}

/* A restarted primary or a last resort begins a history that only those who saw it can place. Nor can a Picket that
 * missed the last switch tell the primary from a process that has replaced it. */
static bool can_place(const struct watcher *watcher, const struct server *replica)
{
    const struct shard *shard = replica->shard;
    const struct view *view = &shard->views[watcher->index];
    bool saw_switch = process_is_calm(&watcher->process, shard->reign_began_us) &&
                      view->announced_us < shard->reign_began_us + SWITCH_US;
    /* Only the leader's note or the primary tells the new id, unless the replica shows that it came from ours. */
    bool lacks_id = view->group->doubt.run_id_guessed &&
                    (!replica->parent_history[0] || strcmp(replica->parent_history, view->group->lineage.current) != 0);
    return (saw_switch && !lacks_id && !shard->line_broken) ||
           strcmp(replica->data.history, view->group->lineage.current) == 0;
}

/* By stock's rule, with a margin. */
static bool had_a_link_lately(const struct server *replica)
{
    const struct world *world = replica->process.world;
    return replica->upstream_state == UPSTREAM_UP ||
           replica->link_down_us > world->now_us - 9 * world->plan.down_after_ms * MS;
}

/* Promise 4: a planned switchover loses no acknowledged write. */

static void check_switchover(struct watcher *leader, struct shard *shard, const struct server *heir)
{
    struct world *world = leader->process.world;
    const struct server *old = shard->reigning;
    int64_t ordered_us = shard->views[leader->index].ordered_us;
    if (old->process.life != shard->reigning_life || old->process.started_us > ordered_us || !heir->process.running ||
        heir->process.started_us > ordered_us || shard->stock_acted_us > ordered_us || old == heir ||
        world->plan.version == REDIS_3)
        return;
    world->statistics[STAT_SWITCHOVERS_CHECKED]++;
    int lost = writes_first(writes_minus(old->data.writes, heir->data.writes));
    if (lost >= 0)
        world_fail(world, "switchover", "%s takes over from %s without write %d", heir->process.name, old->process.name,
                   lost);
    else if (!old->place.replica && old->ordered_by == leader)
        world_fail(world, "switchover", "%s and %s are both primaries", heir->process.name, old->process.name);
}

/* Promise 5: a failover loses no write that a reachable replica holds. */

void promises_note_election(struct watcher *leader, struct shard *shard)
{
    struct world *world = leader->process.world;
    struct view *view = &shard->views[leader->index];
    if (!view->held_at_election)
        view->held_at_election = world_allocate(world, (size_t)world->plan.servers * sizeof(struct writes));
    view->elected_us = world->now_us;
    for (int i = 0; i < world->plan.servers; i++) {
        const struct server *server = &shard->servers[i];
        view->held_at_election[i] =
            is_sound_replica(server) && knows(leader, server) ? server->data.writes : (struct writes){};
    }
}

static void check_failover(struct watcher *leader, struct shard *shard, const struct server *heir)
{
    struct world *world = leader->process.world;
    const struct view *view = &shard->views[leader->index];
    if (world->plan.stock || !plan_can_pause(&world->plan) || !heir->process.running ||
        heir->process.started_us > view->elected_us)
        return;
    world->statistics[STAT_FAILOVERS_CHECKED]++;
    /* A donor that could not hand its writes over in time is salvaged instead: check_wipe sees to that. */
    struct writes kept = heir->data.writes;
    for (int i = 0; i < world->plan.servers && world->now_us - view->elected_us > DONOR_US; i++)
        if (shard->servers[i].chosen_us >= view->elected_us)
            kept = writes_union(kept, shard->servers[i].data.writes);
    for (int i = 0; i < world->plan.servers; i++) {
        const struct server *holder = &shard->servers[i];
        int lost = writes_first(writes_minus(view->held_at_election[i], kept));
        bool reachable = network_is_calm(&leader->process, &holder->process, view->elected_us - RECONNECT_US);
        if (lost >= 0 && reachable && can_place(leader, holder))
            world_fail(world, "failover", "%s is promoted without write %d, which %s holds", heir->process.name, lost,
                       holder->process.name);
    }
}

void promises_check_promotion(struct watcher *leader, struct shard *shard, const struct server *heir, enum cause cause)
{
    if (!is_informed(leader, shard, NEVER) || shard->was_forced)
        return;
    if (cause == CAUSE_SWITCHOVER || cause == CAUSE_FAILBACK)
        check_switchover(leader, shard, heir);
    else
        check_failover(leader, shard, heir);
}

/* Nor does a primary that restarts with less, unless it has an append-only file and half the keys. */
static void check_amnesia(const struct server *replica, struct writes lost)
{
    struct world *world = replica->process.world;
    const struct shard *shard = replica->shard;
    const struct server *primary = replica->place.upstream;
    int64_t restart_us = primary->process.started_us;
    bool has_its_file = world->plan.persistence == PERSIST_APPEND_ONLY &&
                        writes_count(primary->data.writes) >= writes_count(replica->data.writes) / 2;
    if (primary != shard->reigning || primary->configured.replica || primary->process.life == shard->reigning_life ||
        !primary->process.running || has_its_file || world->plan.version != REDIS_7 || !replica->has_synced ||
        replica->link_down_us < restart_us - 9 * world->plan.down_after_ms * MS ||
        !writes_within(replica->data.writes, shard->line))
        return;
    for (int i = 0; i < world->plan.watchers; i++) {
        const struct watcher *watcher = world->watchers[i];
        if (is_informed(watcher, shard, restart_us) && knows(watcher, replica) &&
            network_is_calm(&watcher->process, &primary->process, restart_us) &&
            network_is_calm(&watcher->process, &replica->process, restart_us - RECONNECT_US))
            world_fail(world, "amnesia", "%s restarted with less, and wipes write %d from %s while %s looks on",
                       primary->process.name, writes_first(lost), replica->process.name, watcher->process.name);
    }
}

void check_sync(struct server *replica, const struct server *upstream)
{
    struct shard *shard = replica->shard;
    replica->has_synced =
        upstream == shard->reigning || upstream->has_synced || (upstream->promoted_us && !upstream->was_last_resort);
    replica->deposed = false;
    for (int i = 0; i < replica->process.world->plan.watchers; i++)
        shard->views[i].saw_deposed &= ~(1U << replica->index);
    replica->own_writes = (struct writes){};
    if (upstream == shard->reigning && upstream->process.running && !upstream->place.replica) {
        shard->line = upstream->data.writes;
        shard->line_broken |= shard->reigning_life != upstream->process.life;
        shard->reigning_life = upstream->process.life;
    }
}

/* Promise 6: a deposed primary stops taking writes at first contact, and what only it holds is saved. */

/* Without a majority to confirm its configuration, a Picket gives up pausing after a few seconds. */
static bool has_majority(const struct watcher *watcher, const struct shard *shard, int64_t since_us)
{
    const struct world *world = watcher->process.world;
    int count = 0;
    for (int i = 0; i < world->plan.watchers; i++)
        count += is_informed(world->watchers[i], shard, since_us) &&
                 are_colleagues(watcher, world->watchers[i], shard) &&
                 shard->views[watcher->index].estranged_us[i] <= since_us - RECONNECT_US &&
                 network_is_calm(&watcher->process, &world->watchers[i]->process, since_us - RECONNECT_US);
    int lately_retired = shard->views[watcher->index].shrank_us > since_us - RECONNECT_US;
    return count > (checks_voters(watcher, shard) + lately_retired) / 2;
}

static void check_fence(const struct server *deposed, int number)
{
    struct world *world = deposed->process.world;
    const struct shard *shard = deposed->shard;
    int64_t since_us = world->now_us - FENCE_US - 10 * world->plan.latency_us;
    if (world->plan.stock || !plan_can_pause(&world->plan) || shard->was_reset || !deposed->deposed ||
        deposed->promoted_us > shard->reign_began_us ||
        (deposed->chosen_us > deposed->promoted_us && deposed->chosen_us > since_us - RECONNECT_US))
        return;
    /* A node that branched from the primary's own id may have been promoted by someone who knows more. */
    if (strcmp(deposed->parent_history, shard->reigning->data.history) == 0)
        return;
    for (int i = 0; i < world->plan.watchers; i++) {
        const struct watcher *watcher = world->watchers[i];
        /* A Picket that did not see it deposed knows it only by its id, which a restart or a broken line takes away. */
        bool recognises =
            (shard->views[i].saw_deposed & (1U << deposed->index)) || (deposed->kept_its_id && !shard->line_broken);
        if (recognises && has_majority(watcher, shard, since_us) && is_informed(watcher, shard, since_us) &&
            knows(watcher, deposed) && should_have_connected(watcher, deposed, since_us) &&
            network_is_calm(&watcher->process, &shard->reigning->process, since_us - RECONNECT_US) &&
            !shard->reigning->place.replica && shard->reigning->process.life == shard->reigning_life)
            world_fail(world, "fence", "%s is deposed and within reach of %s, yet takes write %d",
                       deposed->process.name, watcher->process.name, number);
    }
}

void check_write(struct server *server, int number)
{
    struct shard *shard = server->shard;
    server->process.world->statistics[STAT_WRITES]++;
    if (!server->backlog_active)
        writes_add(&shard->uncounted, number);
    if (server != shard->reigning)
        check_fence(server, number);
    else if (server->process.life == shard->reigning_life)
        writes_add(&shard->line, number);
}

void check_role_change(struct server *server, const struct watcher *by, struct place place)
{
    struct world *world = server->process.world;
    if (server->stranger && !server->was_announced)
        world_fail(world, "stranger", "%s reconfigures another application's server", by->process.name);
    if (by->is_stock)
        server->shard->stock_acted_us = world->now_us;
    if (place.replica && !server->place.upstream)
        server->own_writes = writes_minus(server->data.writes, server->shard->line);
    if (!place.replica)
        server->chosen_us = world->now_us;
    /* Only an elected leader promotes a node that is a primary already. */
    if (!place.replica && !server->place.replica) {
        bool reigns = server == server->shard->reigning && server->process.life == server->shard->reigning_life;
        server->was_last_resort |= !reigns && server->promoted_us < server->process.started_us;
    }
    if (!place.replica && server->place.replica) {
        server->promoted_us = world->now_us;
        server->was_last_resort = !is_sound_replica(server);
        server->loss_reported = server->has_synced = false;
    }
    server->ordered_by = by;
}

static void check_salvage(const struct server *server, struct writes lost)
{
    struct world *world = server->process.world;
    struct shard *shard = server->shard;
    if (writes_first(server->own_writes) < 0 || world->plan.stock || !plan_can_pause(&world->plan) ||
        server->loss_reported)
        return;
    world->statistics[STAT_DEMOTIONS_CHECKED]++;
    struct writes unsaved = writes_minus(writes_minus(lost, shard->salvaged), shard->line);
    /* Its offset does not show writes that it took with no backlog, and once it has restarted nothing else does. */
    unsaved = writes_minus(unsaved, server->hidden_writes);
    unsaved = writes_minus(unsaved, writes_minus(unsaved, server->own_writes));
    /* Another server that holds them takes the debt over. */
    for (int i = 0; i < world->plan.servers; i++) {
        struct server *other = &shard->servers[i];
        struct writes rest = other == server ? unsaved : writes_minus(unsaved, other->data.writes);
        other->own_writes = writes_union(other->own_writes, writes_minus(unsaved, rest));
        unsaved = rest;
    }
    if (writes_first(unsaved) >= 0)
        world_fail(world, "salvage", "%s was demoted and is wiped, but write %d was never saved", server->process.name,
                   writes_first(unsaved));
}

void check_wipe(struct server *server, struct writes payload)
{
    struct writes lost = writes_minus(server->data.writes, payload);
    if (writes_first(lost) >= 0) {
        check_amnesia(server, lost);
        check_salvage(server, lost);
    }
}

/* Promise 7: with a majority and a usable replica, the group has a primary within 2 s of detection. */

static bool all_reach(const struct world *world, unsigned watchers, const struct process *process)
{
    for (int i = 0; i < world->plan.watchers; i++)
        if ((watchers & (1U << i)) && !network_is_calm(&world->watchers[i]->process, process, world->now_us))
            return false;
    return true;
}

static bool is_usable(const struct server *server, unsigned watchers)
{
    const struct world *world = server->process.world;
    bool usable = server != server->shard->reigning && is_sound_replica(server) &&
                  server->place.upstream == server->shard->reigning && world->plan.priorities[server->index] > 0 &&
                  had_a_link_lately(server) && all_reach(world, watchers, &server->process);
    for (int i = 0; i < world->plan.watchers; i++)
        usable = usable && (!(watchers & (1U << i)) ||
                            (knows(world->watchers[i], server) && can_place(world->watchers[i], server)));
    return usable;
}

static bool could_fail_over(const struct world *world, const struct shard *shard, unsigned watchers)
{
    int count = __builtin_popcount(watchers);
    for (int i = 0; i < world->plan.watchers; i++) {
        const struct watcher *watcher = world->watchers[i];
        if (!(watchers & (1U << i)))
            continue;
        if (count <= checks_voters(watcher, shard) / 2 || count < world->plan.quorum ||
            !all_reach(world, watchers, &watcher->process))
            return false;
        for (int j = 0; j < i; j++)
            if ((watchers & (1U << j)) && !are_colleagues(watcher, world->watchers[j], shard))
                return false;
    }
    for (int i = 0; i < world->plan.servers; i++)
        if (is_usable(&shard->servers[i], watchers))
            return true;
    return false;
}

/* A leader's death is a fault like any other: it starts the 2 s again. So does a slow path or disk, until it ends. */
static void check_outage(struct world *world, struct shard *shard)
{
    unsigned detected = 0;
    for (int i = 0; i < world->plan.watchers; i++) {
        const struct watcher *watcher = world->watchers[i];
        /* Whoever can reach a parked primary is expected to notice. */
        bool sees_parked = shard->reigning->place.replica && !shard->reigning->place.upstream &&
                           network_is_calm(&watcher->process, &shard->reigning->process, world->now_us);
        if ((shard->views[i].detected_us || sees_parked) && is_informed(watcher, shard, NEVER) &&
            watcher->disk_troubled_us < world->now_us)
            detected |= 1U << i;
    }
    bool could = false;
    for (unsigned some = detected; some && !could; some = (some - 1) & detected)
        could = could_fail_over(world, shard, some);
    if (!could || world->slowdowns > 0) {
        shard->stuck_since_us = 0;
    } else if (shard->stuck_since_us == 0 || shard->stuck_since_us < world->last_fault_us) {
        shard->stuck_since_us = world->now_us;
        world->statistics[STAT_OUTAGES_TIMED]++;
    } else if (world->now_us - shard->stuck_since_us >= OUTAGE_US) {
        world_fail(world, "stuck", "%s has had a majority and a usable replica for %" PRId64 " ms, and no primary",
                   shard->name, (world->now_us - shard->stuck_since_us) / MS);
    }
}

static void note_estrangements(const struct world *world, struct shard *shard)
{
    for (int i = 0; i < world->plan.watchers; i++)
        for (int j = 0; j < world->plan.watchers; j++)
            if (shard->views[i].group && shard->views[j].group &&
                !are_colleagues(world->watchers[i], world->watchers[j], shard))
                shard->views[i].estranged_us[j] = world->now_us;
}

static void watch_groups(struct world *world, void *subject)
{
    for (int i = 0; i < world->plan.groups; i++) {
        check_outage(world, &world->shards[i]);
        if (world->plan.spares > 0) {
            check_rosters(world, &world->shards[i]);
            note_estrangements(world, &world->shards[i]);
        }
    }
    world_after(world, WATCH_PERIOD_US, watch_groups, subject);
}

void checks_start(struct world *world)
{
    if (!world->plan.stock)
        watch_groups(world, nullptr);
}
