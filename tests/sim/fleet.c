#include "tests/sim/fleet.h"

#include "base/memory.h"
#include "tests/sim/checks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WATCHER_NETWORK "10.0.0."
#define SERVER_NETWORK "10.0.1."

enum {
    WATCHER_PORT = 26379,
    FIRST_SERVER_PORT = 7000,
};

struct plan plan_default(void)
{
    return (struct plan){
        .watchers = 3,
        .groups = 1,
        .servers = 3,
        .quorum = 2,
        .down_after_ms = 1000,
        .failover_timeout_ms = 10000,
        .parallel_syncs = 1,
        .version = REDIS_7,
        .priorities = {100, 100, 100, 100, 100},
        .backlog_size = 1 << 20,
        .latency_us = 200,
        .save_us = 2 * MS,
    };
}

static void draw_supervisors(struct world *world, struct plan *plan)
{
    plan->watchers = random_percent(world, 75) ? 3 : 5;
    if (random_percent(world, 15))
        plan->stock = (unsigned)random_between(world, 1, (1 << plan->watchers) - 2);
    plan->quorum = random_percent(world, 70) ? plan->watchers / 2 + 1 : (int)random_between(world, 1, plan->watchers);
    plan->down_after_ms = random_duration(world, 300, 3000);
    plan->failover_timeout_ms = random_between(world, 4000, 10000);
    plan->parallel_syncs = random_between(world, 1, 2);
    if (random_percent(world, 20))
        plan->crash_failover = random_percent(world, 50) ? CRASH_FAILOVER_YES : CRASH_FAILOVER_NO;
    plan->discover = random_percent(world, 5);
    plan->protected_mode = random_percent(world, 50);
    plan->save_us = random_duration(world, 500, 20 * MS);
    plan->drift_ppm = random_percent(world, 50) ? 20000 : 0;
    if (!plan->stock && plan->quorum == plan->watchers / 2 + 1 && random_percent(world, 8))
        plan->spares = (int)random_between(world, 1, MAX_WATCHERS - plan->watchers);
    plan->watchers += plan->spares;
}

static void draw_servers(struct world *world, struct plan *plan)
{
    static const enum version versions[] = {REDIS_3, REDIS_6, REDIS_6, REDIS_6, REDIS_7,
                                            REDIS_7, REDIS_7, REDIS_7, REDIS_7, REDIS_7};
    static const int64_t priorities[] = {0, 10, 50, 100};
    plan->groups = random_percent(world, 90) ? 1 : (int)random_between(world, 2, 3);
    plan->servers = random_percent(world, 70) ? 3 : (int)random_between(world, 2, MAX_SERVERS);
    plan->version = versions[random_between(world, 0, COUNT_OF(versions) - 1)];
    plan->persistence = (enum persistence)random_between(world, PERSIST_NOTHING, PERSIST_APPEND_ONLY);
    plan->stock_acl = plan->version != REDIS_3 && random_percent(world, 15);
    plan->no_config_file = random_percent(world, 20);
    if (random_percent(world, 50))
        for (int i = 0; i < plan->servers; i++)
            plan->priorities[i] = priorities[random_between(world, i < 2, COUNT_OF(priorities) - 1)];
    if (random_percent(world, 20))
        plan->backlog_size = 1000;
}

struct plan plan_draw(struct world *world)
{
    struct plan plan = plan_default();
    draw_supervisors(world, &plan);
    draw_servers(world, &plan);
    plan.latency_us = random_duration(world, 100, 10 * MS);
    plan.writers = true;
    return plan;
}

void plan_make_dense(struct plan *plan)
{
    plan->stock = 0;
    plan->stock_acl = plan->discover = false;
    plan->groups = 1;
    plan->version = plan->version == REDIS_3 ? REDIS_6 : plan->version;
    plan->extra_faults = 20;
}

bool plan_can_pause(const struct plan *plan)
{
    return plan->version != REDIS_3 && !plan->stock_acl;
}

static void trace_plan(struct world *world)
{
    static const char *const versions[] = {"3.2", "6.2", "7"};
    static const char *const persistences[] = {"no persistence", "snapshots", "append-only files"};
    static const char *const crash_failovers[] = {"auto", "yes", "no"};
    const struct plan *plan = &world->plan;
    world_trace(world, "plan",
                "quorum %d of %d, down-after %" PRId64 " ms, crash-failover %s, latency %" PRId64 " us%s", plan->quorum,
                plan->watchers - plan->spares, plan->down_after_ms, crash_failovers[plan->crash_failover],
                plan->latency_us, plan->protected_mode ? ", protected" : "");
    world_trace(world, "plan", "Redis %s, %s%s%s, backlog %" PRId64, versions[plan->version],
                persistences[plan->persistence], plan->stock_acl ? ", Sentinel's usual ACL" : "",
                plan->no_config_file ? ", no configuration files" : "", plan->backlog_size);
    for (int i = 0; i < plan->watchers; i++)
        TRACE(&world->watchers[i]->process, "is %s, id %.8s", world->watchers[i]->is_stock ? "stock" : "a Picket",
              world->watchers[i]->id);
    for (int i = 0; i < plan->servers; i++)
        world_trace(world, "plan", "n%d has priority %" PRId64, i + 1, plan->priorities[i]);
}

static void add_watcher(struct world *world, int index)
{
    struct watcher *watcher = world->watchers[index] = world_allocate(world, sizeof *watcher);
    watcher->index = index;
    watcher->is_stock = world->plan.stock & (1U << index);
    watcher->process = (struct process){.world = world,
                                        .name = {(char)('a' + index)},
                                        .host = index,
                                        .address.port = WATCHER_PORT,
                                        .troubled_us = NEVER,
                                        .serve = watcher->is_stock ? stock_serve : picket_serve};
    text_format(watcher->process.address.host, HOST_SIZE, WATCHER_NETWORK "%d", index + 1);
    random_id(world, watcher->id);
    watcher->drift_ppm = random_between(world, -world->plan.drift_ppm, world->plan.drift_ppm);
}

static void add_shard(struct world *world, int index)
{
    struct shard *shard = &world->shards[index];
    text_format(shard->name, sizeof shard->name, "g%d", index + 1);
    shard->servers = world_allocate(world, (size_t)world->plan.servers * sizeof *shard->servers);
    for (int i = 0; i < world->plan.servers; i++) {
        struct process *process = &shard->servers[i].process;
        *process = (struct process){
            .world = world, .host = MAX_WATCHERS + i, .address.port = (uint16_t)(FIRST_SERVER_PORT + index)};
        text_format(process->address.host, HOST_SIZE, SERVER_NETWORK "%d", i + 1);
        text_format(process->name, sizeof process->name, "n%d%s", i + 1, world->plan.groups > 1 ? shard->name : "");
        server_init(&shard->servers[i], shard, i);
    }
    for (int i = 0; i < world->plan.servers; i++)
        server_start(&shard->servers[i]);
    shard->reigning = &shard->servers[0];
    shard->reigning_life = shard->reigning->process.life;
}

/* As if the Picket had been running, and had saved what it knew. */
static void remember_fleet(struct watcher *watcher, const struct shard *shard, struct group_record *record)
{
    const struct world *world = watcher->process.world;
    record->replicas = memory_new(MAX_SERVERS * sizeof *record->replicas);
    for (int i = 1; i < world->plan.servers; i++)
        record->replicas[record->replica_count++] =
            (struct replica_record){.address = shard->servers[i].process.address, .priority = 100};
    record->members = memory_new(MAX_WATCHERS * sizeof *record->members);
    for (int i = 0; i < world->plan.watchers - world->plan.spares; i++) {
        if (i == watcher->index)
            continue;
        struct member_record *member = &record->members[record->member_count++];
        member->address = world->watchers[i]->process.address;
        memcpy(member->id, world->watchers[i]->id, ID_SIZE);
    }
}

static void configure(struct watcher *watcher, struct shard *shard)
{
    struct view *view = &shard->views[watcher->index];
    view->primary = &shard->servers[0];
    view->disk.primary = view->primary->process.address;
    view->remembered = !watcher->process.world->plan.discover;
    if (view->remembered)
        remember_fleet(watcher, shard, &view->disk);
}

void fleet_start(struct world *world, const struct plan *plan)
{
    world->plan = *plan;
    for (int i = 0; i < plan->watchers; i++)
        add_watcher(world, i);
    if (world->trace)
        trace_plan(world);
    world->shards = world_allocate(world, (size_t)plan->groups * sizeof *world->shards);
    for (int i = 0; i < plan->groups; i++)
        add_shard(world, i);
    world_run(world, 8 * SECOND);
    for (int i = 0; i < plan->watchers - plan->spares; i++) {
        for (int j = 0; j < plan->groups; j++)
            configure(world->watchers[i], &world->shards[j]);
        watcher_start(world->watchers[i]);
    }
    checks_start(world);
}

void fleet_free(struct world *world)
{
    for (int i = 0; i < world->plan.watchers; i++) {
        if (world->watchers[i]->core)
            picket_stop(world->watchers[i]);
        for (int j = 0; j < world->plan.groups; j++)
            group_record_free(&world->shards[j].views[i].disk);
    }
    world_free(world);
}

/* The host's number counted from 0, or -1 if it is not among the first `count` of that network. */
static int host_number(const struct address *address, const char *network, int count)
{
    size_t length = strlen(network);
    if (strncmp(address->host, network, length) != 0)
        return -1;
    int number = address->host[length] - '1';
    return number >= 0 && number < count ? number : -1;
}

struct server *fleet_server_at(struct world *world, const struct address *address)
{
    int number = host_number(address, SERVER_NETWORK, world->plan.servers);
    int group = address->port - FIRST_SERVER_PORT;
    return number >= 0 && group >= 0 && group < world->plan.groups ? &world->shards[group].servers[number] : nullptr;
}

struct watcher *fleet_watcher_at(struct world *world, const struct address *address)
{
    int number = host_number(address, WATCHER_NETWORK, world->plan.watchers);
    return number >= 0 && address->port == WATCHER_PORT ? world->watchers[number] : nullptr;
}

struct watcher *fleet_watcher_with_id(struct world *world, const char *id)
{
    for (int i = 0; i < world->plan.watchers; i++)
        if (strcmp(world->watchers[i]->id, id) == 0)
            return world->watchers[i];
    return nullptr;
}

struct shard *fleet_shard_named(struct world *world, struct slice name)
{
    int64_t number = 0;
    if (name.length < 2 || !slice_to_integer((struct slice){name.data + 1, name.length - 1}, &number))
        return nullptr;
    return number >= 1 && number <= world->plan.groups ? &world->shards[number - 1] : nullptr;
}

bool fleet_has_met(const struct watcher *watcher, const struct shard *shard, const struct watcher *other)
{
    const struct group *group = shard->views[watcher->index].group;
    FOR_EACH (member, group ? group->members : nullptr)
        if (strcmp(member->peer->id, other->id) == 0)
            return true;
    return group && watcher == other;
}

bool fleet_announces(const struct server *server)
{
    const struct world *world = server->process.world;
    for (int i = 0; i < world->plan.watchers; i++)
        if (world->watchers[i]->process.running && server->shard->views[i].primary == server)
            return true;
    return false;
}

void watcher_start(struct watcher *watcher)
{
    TRACE(&watcher->process, "starts");
    process_start(&watcher->process);
    if (watcher->is_stock)
        stock_start(watcher);
    else
        picket_start(watcher);
}

void watcher_join(struct watcher *watcher)
{
    struct world *world = watcher->process.world;
    for (int i = 0; i < world->plan.groups; i++) {
        struct view *view = &world->shards[i].views[watcher->index];
        view->primary = world->shards[i].reigning;
        view->disk.primary = view->primary->process.address;
    }
    watcher->joining = true;
    watcher_start(watcher);
}

void watcher_kill(struct watcher *watcher)
{
    TRACE(&watcher->process, "crashes");
    network_kill(&watcher->process);
    if (!watcher->is_stock)
        picket_stop(watcher);
}

void watcher_switch_over(struct watcher *watcher, struct shard *shard, const struct server *target)
{
    TRACE(&watcher->process, "is told to fail %s over %s", shard->name, target ? target->process.name : "");
    if (watcher->is_stock) {
        stock_force_failover(watcher, shard);
        return;
    }
    struct view *view = &shard->views[watcher->index];
    struct error why_not;
    if (supervisor_switch_over(view->group, target ? &target->process.address : nullptr, nullptr,
                               picket_now_ms(watcher), &why_not) == SWITCHOVER_STARTED)
        view->ordered_us = watcher->process.world->now_us;
    else
        TRACE(&watcher->process, "refuses: %s", why_not.message);
    picket_carry_out_effects(watcher);
}

void watcher_reset(struct watcher *watcher, struct shard *shard)
{
    TRACE(&watcher->process, "is told to reset %s", shard->name);
    shard->was_reset = true;
    supervisor_reset_group(shard->views[watcher->index].group, picket_now_ms(watcher));
    picket_carry_out_effects(watcher);
}

struct packet *packet_of_question(struct world *world, const struct question *question)
{
    struct packet *packet = packet_new(world, PACKET_QUESTION);
    struct question_words words;
    question_format(question, &words);
    packet->question.count = words.count;
    for (size_t i = 0; i < words.count; i++)
        if (!slice_copy(words.words[i], packet->question.words[i], DETAILS_SIZE))
            world_fail(world, "contract", "a question does not fit a packet");
    return packet;
}

bool packet_to_question(const struct packet *packet, struct question *question)
{
    struct slice words[QUESTION_WORDS];
    for (size_t i = 0; i < packet->question.count; i++)
        words[i] = slice_of(packet->question.words[i]);
    return question_parse(words, packet->question.count, question);
}

void packet_set_answer(struct packet *packet, const struct answer *answer)
{
    packet->answer.down = answer->down;
    packet->answer.leader_epoch = answer->leader_epoch;
    slice_copy(slice_of(answer->leader[0] ? answer->leader : "*"), packet->answer.leader, ID_SIZE);
    packet->answer.details[0] = '\0';
    if (answer->detailed)
        answer_format_details(answer, packet->answer.details);
}

bool packet_to_answer(const struct packet *packet, struct answer *answer)
{
    struct slice details = packet->answer.details[0] ? slice_of(packet->answer.details) : (struct slice){};
    return answer_parse(packet->answer.down, slice_of(packet->answer.leader), packet->answer.leader_epoch, details,
                        answer);
}
