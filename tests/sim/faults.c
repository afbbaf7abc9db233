#include "tests/sim/faults.h"

#include "base/memory.h"
#include "tests/sim/checks.h"

#include <stdlib.h>

struct fault {
    struct shard *shard;
    struct watcher *watcher;
    struct server *server;
    struct process *process; /* of one of those two */
    int64_t duration_us;

    /* What to undo. */
    unsigned life;
    unsigned from_hosts, to_hosts;
    bool both_ways;
    action *undo;
};

static void fault_ends(struct world *world, void *subject)
{
    struct fault *fault = subject;
    world->last_fault_us = world->now_us;
    fault->undo(world, fault);
}

static void undo_later(struct world *world, const struct fault *fault, action *undo)
{
    struct fault *copy = world_allocate(world, sizeof *copy);
    *copy = *fault;
    copy->undo = undo;
    int64_t left_us = world->faults_end_us - world->now_us;
    world_after(world, fault->duration_us < left_us ? fault->duration_us : left_us, fault_ends, copy);
}

static bool is_awake(const struct process *process)
{
    return process->running && !process->frozen;
}

/* Processes. */

static void restart_watcher(struct world *world, void *subject)
{
    (void)world;
    watcher_start(((struct fault *)subject)->watcher);
}

static void kill_watcher(struct world *world, struct fault *fault)
{
    if (!fault->watcher->process.running)
        return;
    watcher_kill(fault->watcher);
    undo_later(world, fault, restart_watcher);
}

static void restart_server(struct world *world, void *subject)
{
    (void)world;
    server_start(((struct fault *)subject)->server);
}

static void kill_server(struct world *world, struct fault *fault)
{
    static const enum stop ways[] = {STOP_CRASH, STOP_CRASH, STOP_CRASH, STOP_CLEAN, STOP_POWER_LOSS, STOP_LOSE_DISK};
    if (!fault->server->process.running || fault->server->stranger)
        return;
    server_stop(fault->server, ways[random_between(world, 0, COUNT_OF(ways) - 1)]);
    undo_later(world, fault, restart_server);
}

/* The host of that server: its like in every group. */
static void kill_host(struct world *world, struct fault *fault)
{
    int index = fault->server->index;
    for (int i = 0; i < world->plan.groups; i++) {
        fault->server = &world->shards[i].servers[index];
        kill_server(world, fault);
    }
}

static void kill_group(struct world *world, struct fault *fault)
{
    for (int i = 0; i < world->plan.servers; i++) {
        fault->server = &fault->shard->servers[i];
        fault->duration_us = random_duration(world, MS, 2 * SECOND);
        if (random_percent(world, 80))
            kill_server(world, fault);
    }
}

static void reclaim_address(struct world *world, void *subject)
{
    server_stop(((struct fault *)subject)->server, STOP_CRASH);
    restart_server(world, subject);
}

/* Stock would wipe the stranger, and a Picket that has never seen the group's data could not tell. */
static void lose_address(struct world *world, struct fault *fault)
{
    struct server *server = fault->server;
    if (!server->process.running || server->stranger || world->plan.stock || world->plan.version == REDIS_3 ||
        server == fault->shard->reigning || fleet_announces(server))
        return;
    server_stop(server, STOP_CRASH);
    server_start_stranger(server);
    undo_later(world, fault, reclaim_address);
}

static void thaw(struct world *world, void *subject)
{
    (void)world;
    struct fault *fault = subject;
    if (fault->process->life == fault->life)
        process_thaw(fault->process);
}

static void freeze(struct world *world, struct fault *fault)
{
    if (!is_awake(fault->process))
        return;
    process_freeze(fault->process);
    fault->life = fault->process->life;
    undo_later(world, fault, thaw);
}

/* The network. */

static void trace_paths(struct world *world, const struct fault *fault, const char *what)
{
    char sides[2][4 * HOSTS] = {"", ""};
    size_t lengths[2] = {0, 0};
    for (int host = 0; host < HOSTS; host++) {
        bool exists = host < MAX_WATCHERS ? host < world->plan.watchers : host - MAX_WATCHERS < world->plan.servers;
        if (!exists || !((fault->from_hosts | fault->to_hosts) & (1U << host)))
            continue;
        int side = !(fault->from_hosts & (1U << host));
        sides[side][lengths[side]++] = ' ';
        sides[side][lengths[side]++] = (char)(host < MAX_WATCHERS ? 'a' + host : 'n');
        if (host >= MAX_WATCHERS)
            sides[side][lengths[side]++] = (char)('1' + host - MAX_WATCHERS);
    }
    world_trace(world, "network", "%s%s %s%s", what, sides[0], fault->both_ways ? "<->" : "->", sides[1]);
}

static void change_paths(struct world *world, const struct fault *fault, const char *what,
                         void (*change)(struct world *world, int from, int to))
{
    if (world->trace)
        trace_paths(world, fault, what);
    for (int from = 0; from < HOSTS; from++) {
        for (int to = 0; to < HOSTS; to++) {
            if (!(fault->from_hosts & (1U << from)) || !(fault->to_hosts & (1U << to)))
                continue;
            change(world, from, to);
            if (fault->both_ways)
                change(world, to, from);
        }
    }
}

/* One host from all, one host from some, or the whole fleet in two. */
static void draw_sides(struct world *world, struct fault *fault)
{
    unsigned all = (1U << HOSTS) - 1;
    unsigned some = (unsigned)random_between(world, 0, all);
    unsigned inside = 1U << fault->process->host | (random_percent(world, 35) ? some : 0);
    unsigned outside = all & ~inside & (random_percent(world, 35) ? (unsigned)random_between(world, 0, all) : all);
    bool outward = random_percent(world, 50);
    fault->from_hosts = outward ? inside : outside;
    fault->to_hosts = outward ? outside : inside;
    fault->both_ways = random_percent(world, 65);
}

static void mend(struct world *world, void *subject)
{
    change_paths(world, subject, "mends", network_mend);
}

static void partition(struct world *world, struct fault *fault)
{
    draw_sides(world, fault);
    change_paths(world, fault, "cuts", network_cut);
    undo_later(world, fault, mend);
}

static void slow_path(struct world *world, int from, int to)
{
    network_slow(world, from, to, random_duration(world, 5 * MS, 1500 * MS));
}

static void end_congestion(struct world *world, void *subject)
{
    world->slowdowns--;
    change_paths(world, subject, "clears", network_clear);
}

static void congest(struct world *world, struct fault *fault)
{
    world->slowdowns++;
    draw_sides(world, fault);
    change_paths(world, fault, "slows", slow_path);
    undo_later(world, fault, end_congestion);
}

static void break_connections(struct world *world, struct fault *fault)
{
    TRACE(fault->process, "loses some connections");
    FOR_EACH (socket, fault->process->sockets)
        if (random_percent(world, 50))
            socket_break(socket);
}

/* Disks and replication. */

static void note_disk_trouble(struct watcher *watcher)
{
    bool lasts = watcher->disk_failures > 0 || watcher->disk_delay_us > 0;
    watcher->disk_troubled_us = lasts ? NEVER : watcher->process.world->now_us + 2 * SECOND;
}

static void repair_disk(struct world *world, void *subject)
{
    (void)world;
    struct watcher *watcher = ((struct fault *)subject)->watcher;
    TRACE(&watcher->process, "has room on its disk");
    watcher->disk_failures--;
    note_disk_trouble(watcher);
}

static void fail_disk(struct world *world, struct fault *fault)
{
    TRACE(&fault->watcher->process, "has a full disk");
    fault->watcher->disk_failures++;
    note_disk_trouble(fault->watcher);
    undo_later(world, fault, repair_disk);
}

static void restore_disk(struct world *world, void *subject)
{
    struct watcher *watcher = ((struct fault *)subject)->watcher;
    TRACE(&watcher->process, "has a fast disk");
    world->slowdowns--;
    watcher->disk_delay_us = 0;
    note_disk_trouble(watcher);
}

static void slow_disk(struct world *world, struct fault *fault)
{
    TRACE(&fault->watcher->process, "has a slow disk");
    world->slowdowns++;
    fault->watcher->disk_delay_us = random_duration(world, 20 * MS, 2 * SECOND);
    note_disk_trouble(fault->watcher);
    undo_later(world, fault, restore_disk);
}

static void end_lag(struct world *world, void *subject)
{
    (void)world;
    struct server *server = ((struct fault *)subject)->server;
    TRACE(&server->process, "no longer lags");
    server->lag_us = 0;
}

static void lag(struct world *world, struct fault *fault)
{
    fault->server = &fault->shard->servers[random_between(world, 0, world->plan.servers - 1)];
    fault->server->lag_us = random_duration(world, 5 * MS, 3 * SECOND);
    TRACE(&fault->server->process, "lags by %d ms", (int)(fault->server->lag_us / MS));
    fault->duration_us += SECOND;
    undo_later(world, fault, end_lag);
}

/* Operators. */

static void switch_over(struct world *world, struct fault *fault)
{
    const struct server *target = &fault->shard->servers[random_between(world, 0, world->plan.servers - 1)];
    if (is_awake(&fault->watcher->process))
        watcher_switch_over(fault->watcher, fault->shard, random_percent(world, 30) ? target : nullptr);
}

static void reset(struct world *world, struct fault *fault)
{
    struct watcher *watcher = fault->watcher;
    if (is_awake(&watcher->process) && !watcher->is_stock && world->plan.spares == 0)
        watcher_reset(watcher, fault->shard);
}

static struct group *group_of(const struct fault *fault)
{
    return is_awake(&fault->watcher->process) ? fault->shard->views[fault->watcher->index].group : nullptr;
}

static void end_failback(struct world *world, void *subject)
{
    (void)world;
    const struct fault *fault = subject;
    struct group *group = fault->shard->views[fault->watcher->index].group;
    if (group)
        group->settings.failback = FAILBACK_MANUAL;
}

/* Each server is a zone of its own. */
static void fail_back(struct world *world, struct fault *fault)
{
    struct group *group = group_of(fault);
    if (!group)
        return;
    free(group->settings.preferred_zone);
    group->settings.preferred_zone = memory_format("n%d", (int)random_between(world, 1, world->plan.servers));
    group->settings.failback = FAILBACK_AUTO;
    group->settings.failback_after_ms = 1;
    TRACE(&fault->watcher->process, "is set to fail %s back to %s", group->name, group->settings.preferred_zone);
    undo_later(world, fault, end_failback);
}

static void change_password(struct world *world, struct fault *fault)
{
    struct group *group = group_of(fault);
    if (!group)
        return;
    TRACE(&fault->watcher->process, "is given a new password");
    supervisor_reconnect(group->supervisor, random_percent(world, 50) ? group : nullptr, picket_now_ms(fault->watcher));
    fault->watcher->process.troubled_us = world->now_us;
    picket_carry_out_effects(fault->watcher);
}

static void end_hold(struct world *world, void *subject)
{
    (void)subject;
    world->slowdowns--;
}

/* On most members, or on all. It ends by itself. */
static void hold(struct world *world, struct fault *fault)
{
    int64_t left_us = world->faults_end_us - world->now_us;
    for (int i = 0; i < world->plan.watchers; i++) {
        fault->watcher = world->watchers[i];
        if (!group_of(fault) || random_percent(world, 20))
            continue;
        TRACE(&fault->watcher->process, "is told to hold %s", fault->shard->name);
        supervisor_hold(group_of(fault), (fault->duration_us < left_us ? fault->duration_us : left_us) / MS,
                        picket_now_ms(fault->watcher));
        picket_carry_out_effects(fault->watcher);
    }
    world->slowdowns++;
    undo_later(world, fault, end_hold);
}

static void meddle(struct world *world, struct fault *fault)
{
    struct server *server = fault->server;
    if (!is_awake(&server->process))
        return;
    if (random_percent(world, 50)) {
        TRACE(&server->process, "has its clients killed by an operator");
        server_drop_clients(server, nullptr);
    } else if (world->plan.version != REDIS_3) {
        TRACE(&server->process, "is paused by an operator for %d ms", (int)(fault->duration_us / MS / 2));
        server_pause(server, fault->duration_us / 2);
    }
}

static void (*const faults[])(struct world *world, struct fault *fault) = {
    kill_watcher,
    kill_server,
    kill_server,
    kill_host,
    kill_group,
    freeze,
    freeze,
    partition,
    partition,
    congest,
    break_connections,
    fail_disk,
    slow_disk,
    lag,
    lag,
    switch_over,
    switch_over,
    reset,
    meddle,
    lose_address,
    fail_back,
    change_password,
    hold,
};

static void strike(struct world *world, void *subject)
{
    struct fault *fault = subject;
    if (world->now_us >= world->faults_end_us)
        return;
    int64_t kind = 0;
    do
        kind = random_between(world, 0, COUNT_OF(faults) - 1);
    while (!(world->fault_kinds & (1U << kind)));
    fault->process = random_percent(world, 50) ? &fault->watcher->process : &fault->server->process;
    fault->duration_us =
        random_percent(world, 50) ? random_duration(world, MS, 6 * SECOND) : random_between(world, SECOND, 6 * SECOND);
    world->last_fault_us = world->now_us;
    world->statistics[STAT_FAULTS]++;
    faults[kind](world, fault);
}

/* For long enough that the others must take over. */
static void strike_leader(struct world *world, void *subject)
{
    struct fault *fault = subject;
    if (world->now_us >= world->faults_end_us)
        return;
    fault->process = &fault->watcher->process;
    fault->duration_us = random_between(world, 3 * SECOND, 6 * SECOND);
    world->last_fault_us = world->now_us;
    world->statistics[STAT_FAULTS]++;
    (random_percent(world, 50) ? kill_watcher : freeze)(world, fault);
}

/* Supervisors are replaced one at a time: each is met by all before the next comes. */
static bool has_joined(struct world *world, struct watcher *newcomer)
{
    bool met = true;
    for (int i = 0; i < world->plan.watchers && newcomer->joining; i++) {
        const struct watcher *other = world->watchers[i];
        for (int j = 0; j < world->plan.groups && other->process.life > 0 && !other->replaced; j++)
            met = met && fleet_has_met(newcomer, &world->shards[j], other) &&
                  fleet_has_met(other, &world->shards[j], newcomer) && !other->core->save_under_way &&
                  !other->core->save_wanted;
    }
    newcomer->joining &= !met;
    return met;
}

/* Nor does the next come before the last one is retired. */
static bool can_spare_one(const struct world *world)
{
    for (int i = 0; i < world->plan.watchers; i++) {
        const struct watcher *watcher = world->watchers[i];
        for (int j = 0; j < world->plan.groups && watcher->process.life > 0 && !watcher->replaced; j++) {
            const struct group *group = world->shards[j].views[i].group;
            if (!group || group_strength(group).voters > world->plan.watchers - world->plan.spares)
                return false;
        }
    }
    return true;
}

static void replace_watcher(struct world *world, void *subject)
{
    int next = world->plan.watchers - world->plan.spares;
    while (next < world->plan.watchers && world->watchers[next]->process.life > 0)
        next++;
    if (world->now_us >= world->faults_end_us)
        return;
    world_after(world, random_between(world, 100 * MS, 2 * SECOND), replace_watcher, subject);
    struct fault fault = {.watcher = world->watchers[random_between(world, 0, next - 1)]};
    if (!has_joined(world, world->watchers[next - 1]) || next == world->plan.watchers || !can_spare_one(world) ||
        fault.watcher->replaced || world->now_us > world->faults_end_us - SECOND)
        return;
    TRACE(&fault.watcher->process, "is replaced by %s", world->watchers[next]->process.name);
    world->last_fault_us = world->now_us;
    fault.watcher->replaced = true;
    watcher_kill(fault.watcher);
    watcher_join(world->watchers[next]);
    fault.duration_us = random_between(world, SECOND, 20 * SECOND);
    if (random_percent(world, 60))
        undo_later(world, &fault, restart_watcher);
}

static struct server *draw_server(struct world *world, struct shard *shard)
{
    return random_percent(world, 50) ? shard->reigning
                                     : &shard->servers[random_between(world, 0, world->plan.servers - 1)];
}

static void strike_at_random(struct world *world, void *subject)
{
    (void)subject;
    struct fault fault = {.shard = &world->shards[random_between(world, 0, world->plan.groups - 1)]};
    fault.watcher = world->watchers[random_between(world, 0, world->plan.watchers - 1)];
    fault.server = draw_server(world, fault.shard);
    strike(world, &fault);
}

void faults_ambush(struct watcher *watcher, struct shard *shard, struct server *server, enum event_type step)
{
    struct world *world = watcher->process.world;
    bool matters = step == EVENT_VOTE || step == EVENT_ELECTED || step == EVENT_SELECTED || step == EVENT_DONOR ||
                   step == EVENT_STATE_PROMOTE || step == EVENT_PROMOTED || step == EVENT_SWITCH ||
                   step == EVENT_FENCED || step == EVENT_AMNESIA || step == EVENT_DIVERGED;
    if (!matters || world->now_us >= world->faults_end_us || !random_percent(world, world->ambush_percent))
        return;
    struct fault *fault = world_allocate(world, sizeof *fault);
    *fault = (struct fault){.shard = shard, .watcher = watcher};
    fault->server = server && random_percent(world, 60) ? server : draw_server(world, shard);
    world_after(world, random_duration(world, 10, 10 * world->plan.latency_us),
                random_percent(world, 25) ? strike_leader : strike, fault);
}

static void keep_writing(struct world *world, void *subject)
{
    struct shard *shard = subject;
    for (int i = 0; i < world->plan.servers; i++) {
        struct server *server = &shard->servers[i];
        server_write(server);
        if (world->plan.persistence == PERSIST_SNAPSHOT && is_awake(&server->process) && random_percent(world, 5))
            server_save(server);
    }
    if (world->now_us < world->faults_end_us + 2 * SECOND)
        world_after(world, random_between(world, MS, 400 * MS), keep_writing, shard);
}

/* A run with few kinds of fault goes deeper into each than one with all of them. */
void faults_start(struct world *world, int64_t duration_us)
{
    world->faults_end_us = world->now_us + duration_us;
    int percent = (int)random_between(world, 15, 90);
    while (world->fault_kinds == 0)
        for (size_t kind = 0; kind < COUNT_OF(faults); kind++)
            world->fault_kinds |= random_percent(world, percent) ? 1U << kind : 0;
    world->ambush_percent = random_percent(world, 60) ? (int)random_between(world, 2, 20) : 0;
    for (int64_t count = random_between(world, 1, 12) + world->plan.extra_faults; count > 0; count--)
        world_after(world, random_between(world, 0, duration_us), strike_at_random, nullptr);
    if (world->plan.spares > 0)
        replace_watcher(world, nullptr);
    for (int i = 0; i < world->plan.groups; i++)
        keep_writing(world, &world->shards[i]);
}
