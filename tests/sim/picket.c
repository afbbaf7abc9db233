/* A Picket process: the real core, with a clock, a disk and a port for its peers. */
#include "base/memory.h"
#include "tests/sim/checks.h"
#include "tests/sim/faults.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

constexpr int64_t MILLION = INT64_C(1000000);

/* A save on its way to the disk. */
struct commit {
    int64_t current_epoch;
    size_t count;
    struct {
        struct shard *shard;
        struct group_record record;
    } groups[];
};

/* A question whose answer is still to come. Its address is the caller that the core is given. */
struct call {
    struct socket *socket;
    struct packet *reply;
    struct shard *shard; /* or null */
    struct watcher *asker;
    enum intent intent;
    int64_t epoch;
    int64_t heard_us;
};

int64_t picket_now_ms(const struct watcher *watcher)
{
    return watcher->clock_base_ms + watcher->process.world->now_us * (MILLION + watcher->drift_ppm) / (MILLION * MS);
}

static int64_t real_ns(const struct world *world)
{
    struct timespec now = {};
    if (world->time_core)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MILLION * 1000 + now.tv_nsec;
}

void picket_step(struct watcher *watcher, const struct input *input)
{
    struct world *world = watcher->process.world;
    world->statistics[STAT_STEPS]++;
    world->core_ns -= real_ns(world);
    supervisor_step(watcher->core, input, picket_now_ms(watcher));
    world->core_ns += real_ns(world);
    checks_note_knowledge(watcher);
    picket_carry_out_effects(watcher);
}

static void alarm_rings(struct world *world, void *subject)
{
    struct watcher *watcher = subject;
    if (world->now_us < watcher->alarm_us)
        return;
    watcher->alarm_us = NEVER;
    if (picket_now_ms(watcher) >= supervisor_wake_ms(watcher->core))
        picket_step(watcher, &(struct input){.type = INPUT_TIME});
    else
        picket_carry_out_effects(watcher);
}

static void set_alarm(struct watcher *watcher)
{
    int64_t now_us = watcher->process.world->now_us;
    int64_t wake_ms = supervisor_wake_ms(watcher->core);
    if (wake_ms == FOREVER_MS)
        return;
    int64_t wake_us = now_us;
    if (wake_ms > picket_now_ms(watcher))
        wake_us = (wake_ms - watcher->clock_base_ms) * MILLION * MS / (MILLION + watcher->drift_ppm) + 1;
    if (wake_us < watcher->alarm_us) {
        watcher->alarm_us = wake_us;
        process_after(&watcher->process, wake_us - now_us, alarm_rings, watcher);
    }
}

static void end_commit(struct watcher *watcher, bool lands)
{
    struct commit *commit = watcher->commit;
    if (lands)
        watcher->current_epoch = commit->current_epoch;
    for (size_t i = 0; i < commit->count; i++) {
        struct view *view = &commit->groups[i].shard->views[watcher->index];
        struct group_record *record = &commit->groups[i].record;
        group_record_free(lands ? &view->disk : record);
        if (!lands)
            continue;
        view->disk = *record;
        view->remembered = true;
        check_vote_saved(watcher, commit->groups[i].shard, record->vote_leader, record->vote_epoch);
    }
    free(commit);
    watcher->commit = nullptr;
}

/* A write that is reported as failed may have reached the disk all the same. */
static void finish_save(struct world *world, void *subject)
{
    struct watcher *watcher = subject;
    bool ok = watcher->disk_failures == 0;
    TRACE(&watcher->process, ok ? "saved" : "save failed");
    end_commit(watcher, ok || random_percent(world, 10));
    picket_step(watcher, &(struct input){.type = INPUT_SAVED, .ok = ok, .text = ok ? nullptr : "the disk is full"});
}

static void begin_save(struct world *world, void *subject)
{
    struct watcher *watcher = subject;
    if (watcher->commit) {
        world_fail(world, "contract", "%s asked for a save during another", watcher->process.name);
        return;
    }
    struct save save = supervisor_begin_save(watcher->core);
    struct commit *commit = memory_new(sizeof *commit + save.group_count * sizeof commit->groups[0]);
    commit->current_epoch = save.current_epoch;
    commit->count = save.group_count;
    for (size_t i = 0; i < save.group_count; i++) {
        commit->groups[i].shard = fleet_shard_named(world, slice_of(save.groups[i]->name));
        group_record_take(save.groups[i], &commit->groups[i].record);
    }
    watcher->commit = commit;
    int64_t most_us = world->plan.save_us + watcher->disk_delay_us;
    process_after(&watcher->process, random_between(world, most_us / 4, most_us), finish_save, watcher);
}

/* Replies leave in the order of their requests, so one that waits for a save holds back the rest. */
static void send_ready_replies(struct socket *socket)
{
    while (socket->open && socket->replies.first && socket->replies.first->ready)
        socket_send(socket, packets_take(&socket->replies));
}

static struct packet *queue_reply(struct socket *socket, enum packet_type type)
{
    struct packet *reply = packet_new(socket->process->world, type);
    packets_append(&socket->replies, reply);
    return reply;
}

static void answer_call(struct watcher *watcher, const struct call *call, const struct answer *answer)
{
    struct world *world = watcher->process.world;
    if (call->intent != INTENT_OPINION || world->trace_packets) {
        const struct watcher *leader = world->trace ? fleet_watcher_with_id(world, answer->leader) : nullptr;
        TRACE(&watcher->process, "answers %s: %s, vote %s in epoch %" PRId64 "%s%s", call->socket->other->process->name,
              answer->down ? "down" : "up", leader ? leader->process.name : "*", answer->leader_epoch,
              answer->refusal ? ", refused: " : "", answer->refusal ? refusal_describe(answer->refusal) : "");
    }
    if (call->shard) {
        bool wanted = call->intent == INTENT_FAILOVER || call->intent == INTENT_SWITCHOVER;
        check_vote_shown(watcher, call->shard, answer->leader, answer->leader_epoch);
        if (wanted && call->asker && answer->refusal == REFUSAL_NONE && answer->leader_epoch == call->epoch &&
            strcmp(answer->leader, call->asker->id) == 0)
            check_vote_granted(watcher, call->shard, call->epoch, call->heard_us);
    }
    packet_set_answer(call->reply, answer);
    call->reply->ready = true;
    send_ready_replies(call->socket);
}

static void hear_question(struct watcher *watcher, struct socket *socket, const struct packet *packet)
{
    struct world *world = watcher->process.world;
    struct question question;
    if (!packet_to_question(packet, &question)) {
        world_fail(world, "contract", "%s cannot parse a question", watcher->process.name);
        return;
    }
    const struct server *primary = fleet_server_at(world, &question.primary);
    struct call *call = world_allocate(world, sizeof *call);
    *call = (struct call){.socket = socket,
                          .reply = queue_reply(socket, PACKET_QUESTION),
                          .shard = primary ? primary->shard : nullptr,
                          .asker = fleet_watcher_with_id(world, question.asker),
                          .intent = question.intent,
                          .epoch = question.epoch,
                          .heard_us = world->now_us};
    call->reply->ticket = packet->ticket;
    if (call->shard && question.intent == INTENT_RELEASE)
        check_vote_released(watcher, call->shard, call->asker, question.epoch);
    picket_step(watcher, &(struct input){.type = INPUT_QUESTION, .asked = {&question, (uintptr_t)call}});
}

void picket_serve(struct socket *socket, struct packet *packet)
{
    struct watcher *watcher = (struct watcher *)socket->process;
    if (packet->type == PACKET_QUESTION) {
        hear_question(watcher, socket, packet);
    } else if (packet->type == PACKET_HELLO) {
        bool trusted = !watcher->process.world->plan.protected_mode;
        picket_step(watcher, &(struct input){.type = INPUT_HELLO, .hello = {slice_of(packet->text), trusted}});
    } else if (packet->type != PACKET_CLOSED) {
        struct packet *reply = queue_reply(socket, packet->type);
        reply->pong = PONG_OK;
        reply->ready = true;
        send_ready_replies(socket);
    }
}

/* Puts the names of processes in place of their addresses and ids. */
static void trace_event(struct watcher *watcher, const struct event *event, const struct shard *shard,
                        const struct process *about)
{
    struct world *world = watcher->process.world;
    const char *what = about ? about->name : event->payload;
    char text[64];
    if (event->type == EVENT_SWITCH) {
        what = text_format(text, sizeof text, "%s %s epoch %" PRId64,
                           fleet_server_at(world, &event->outcome->from)->process.name,
                           fleet_server_at(world, &event->outcome->to)->process.name, event->outcome->epoch);
    } else if (event->type == EVENT_VOTE) {
        struct slice rest = slice_of(event->payload);
        slice_copy(slice_cut(&rest, ' '), text, sizeof text);
        const struct watcher *leader = fleet_watcher_with_id(world, text);
        what = text_format(text, sizeof text, "%s epoch %.*s %s", leader ? leader->process.name : "?", (int)rest.length,
                           rest.data, shard && world->plan.groups > 1 ? shard->name : "");
    }
    TRACE(&watcher->process, "%s %s%s%s%s", event_kinds[event->type].name, what, event->reason ? " (" : "",
          event->reason ? event->reason : "", event->reason ? ")" : "");
}

static void observe_event(struct watcher *watcher, const struct event *event)
{
    struct world *world = watcher->process.world;
    struct shard *shard = event->group ? fleet_shard_named(world, slice_of(event->group->name)) : nullptr;
    struct server *server = event->link ? fleet_server_at(world, &event->link->address) : nullptr;
    struct watcher *peer = event->link ? fleet_watcher_at(world, &event->link->address) : nullptr;
    if (world->trace && (world->trace_packets || event_kinds[event->type].level > LEVEL_VERBOSE))
        trace_event(watcher, event, shard, server ? &server->process : (struct process *)peer);
    if (shard && event->type == EVENT_TRY_FAILOVER && event->group->switchover.cause == CAUSE_FAILBACK)
        shard->views[watcher->index].ordered_us = world->now_us;
    if (shard) {
        check_event(watcher, shard, server, event);
        faults_ambush(watcher, shard, server, event->type);
    }
}

void picket_carry_out_effects(struct watcher *watcher)
{
    struct effect effect;
    while (supervisor_next_effect(watcher->core, &effect)) {
        if (effect.type == EFFECT_SAVE)
            process_after(&watcher->process, random_between(watcher->process.world, 0, 100), begin_save, watcher);
        else if (effect.type == EFFECT_ANSWER)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the core hands back the number that it was given */
            answer_call(watcher, (const struct call *)(uintptr_t)effect.reply.caller, effect.reply.answer);
        else if (effect.type == EFFECT_EVENT)
            observe_event(watcher, effect.event);
        else if (effect.type != EFFECT_NOTE)
            transport_carry_out(watcher, &effect);
    }
    set_alarm(watcher);
}

static void add_group(struct watcher *watcher, struct shard *shard, const struct group_settings *settings)
{
    struct view *view = &shard->views[watcher->index];
    struct error error;
    view->group = supervisor_add_group(watcher->core, shard->name, settings, &view->disk, view->remembered,
                                       picket_now_ms(watcher), &error);
    if (!view->group) {
        (void)fprintf(stderr, "%s\n", error.message);
        abort();
    }
    check_restart(watcher, shard);
    picket_carry_out_effects(watcher);
}

void picket_start(struct watcher *watcher)
{
    struct world *world = watcher->process.world;
    static const struct zone_rule zones[] = {{"n1", "*.1"}, {"n2", "*.2"}, {"n3", "*.3"}, {"n4", "*.4"}, {"n5", "*.5"}};
    struct supervisor_options options = {
        .announce_port = watcher->process.address.port, .zone_rules = zones, .zone_rule_count = COUNT_OF(zones)};
    memcpy(options.id, watcher->id, ID_SIZE);
    periods_init(&options.periods);
    watcher->clock_base_ms = CLOCK_ORIGIN_MS + random_between(world, 0, MILLION);
    options.unix_offset_ms = -watcher->clock_base_ms;
    watcher->alarm_us = NEVER;
    watcher->core = supervisor_new(&options, watcher->current_epoch, (uint64_t)random_between(world, 1, INT64_MAX - 1),
                                   picket_now_ms(watcher));

    struct group_settings settings;
    group_settings_init(&settings, &options.periods);
    settings.quorum = world->plan.quorum;
    settings.down_after_ms = world->plan.down_after_ms;
    settings.failover_timeout_ms = world->plan.failover_timeout_ms;
    settings.parallel_syncs = world->plan.parallel_syncs;
    settings.crash_failover = world->plan.crash_failover;
    for (int i = 0; i < world->plan.groups; i++)
        add_group(watcher, &world->shards[i], &settings);
    group_settings_free(&settings);
}

void picket_stop(struct watcher *watcher)
{
    struct world *world = watcher->process.world;
    if (watcher->commit)
        end_commit(watcher, random_percent(world, 50));
    supervisor_free(watcher->core);
    watcher->core = nullptr;
    for (int i = 0; i < world->plan.groups; i++)
        world->shards[i].views[watcher->index].group = nullptr;
}
