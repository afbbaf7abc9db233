/* A stock Sentinel, as its peers and the servers see it: one epoch for all groups, votes with no lease, a step for each
 * tick, and no waiting for the reply to an order. It knows every server and peer from the start. */
#include "tests/sim/checks.h"

#include <inttypes.h>
#include <string.h>

constexpr int64_t PING_US = SECOND;
constexpr int64_t INFO_US = 10 * SECOND;
constexpr int64_t HELLO_US = 2 * SECOND;
constexpr int64_t TILT_TRIGGER_US = 2 * SECOND;
constexpr int64_t TILT_US = 30 * SECOND;

struct contact {
    struct socket *socket;
    bool up;
    int64_t connected_us;
    int64_t pinged_us, hello_us, info_asked_us;
    int64_t silent_us; /* since when a ping has gone unanswered, or 0 */

    struct node_info info;
    int64_t info_us, role_us;
};

struct opinion {
    bool down;
    int64_t asked_us, heard_us;
    char leader[ID_SIZE];
    int64_t epoch;
};

enum stock_state {
    STOCK_IDLE,
    STOCK_STANDING,
    STOCK_SELECTING,
    STOCK_PROMOTING
};

struct stock_group {
    struct watcher *watcher;
    struct shard *shard;
    struct view *view; /* its primary and epoch; the vote's epoch is on its disk */
    struct contact servers[MAX_SERVERS];
    struct opinion opinions[MAX_WATCHERS];
    char leader[ID_SIZE];
    bool down;
    enum stock_state state;
    int64_t epoch;
    int64_t attempt_us; /* its last attempt, or its last vote for another */
    struct server *chosen;
};

struct stock {
    struct contact peers[MAX_WATCHERS];
    struct stock_group *groups;
    int64_t ticked_us;
    int64_t tilt_until_us;
};

static struct stock_group *group_of(struct watcher *watcher, const struct shard *shard)
{
    return &watcher->stock->groups[shard - watcher->process.world->shards];
}

static bool is_tilted(const struct watcher *watcher)
{
    return watcher->process.world->now_us < watcher->stock->tilt_until_us;
}

static void order(struct stock_group *group, const struct server *server, const struct server *upstream)
{
    struct contact *contact = &group->servers[server->index];
    if (!contact->up)
        return;
    struct packet *packet = packet_new(server->process.world, PACKET_ORDER);
    packet->order = (struct order){.role = upstream ? FOLLOW : PROMOTE, .drop_clients = true, .persist = true};
    if (upstream)
        packet->order.target = upstream->process.address;
    socket_send(contact->socket, packet);
    contact->role_us = server->process.world->now_us;
}

static void switch_to(struct stock_group *group, struct server *primary, int64_t epoch)
{
    TRACE(&group->watcher->process, "+switch-master %s %s epoch %" PRId64, group->view->primary->process.name,
          primary->process.name, epoch);
    check_announcement(group->watcher, group->shard, primary, epoch);
    group->state = STOCK_IDLE;
    group->down = false;
    group->attempt_us = 0;
    memset(group->opinions, 0, sizeof group->opinions);
    for (int i = 0; i < MAX_SERVERS; i++) {
        group->servers[i].hello_us = group->servers[i].info_asked_us = 0;
        group->servers[i].role_us = primary->process.world->now_us;
    }
}

static void hear_hello(struct watcher *watcher, const char *text)
{
    struct world *world = watcher->process.world;
    struct hello hello;
    if (!hello_parse(slice_of(text), &hello)) {
        world_fail(world, "contract", "stock was sent something that is not a hello: %s", text);
        return;
    }
    struct stock_group *group = group_of(watcher, fleet_shard_named(world, hello.group));
    if (hello.current_epoch > watcher->current_epoch)
        watcher->current_epoch = hello.current_epoch;
    if (hello.config_epoch > group->view->epoch)
        switch_to(group, fleet_server_at(world, &hello.primary), hello.config_epoch);
}

static void vote(struct stock_group *group, const char *candidate, int64_t epoch)
{
    struct watcher *watcher = group->watcher;
    struct world *world = watcher->process.world;
    if (epoch > watcher->current_epoch)
        watcher->current_epoch = epoch;
    if (epoch <= group->view->disk.vote_epoch || epoch < watcher->current_epoch)
        return;
    TRACE(&watcher->process, "+vote-for-leader %s epoch %" PRId64,
          fleet_watcher_with_id(world, candidate)->process.name, epoch);
    memcpy(group->leader, candidate, ID_SIZE);
    group->view->disk.vote_epoch = epoch;
    check_vote_saved(watcher, group->shard, candidate, epoch);
    if (strcmp(candidate, watcher->id) != 0)
        group->attempt_us = world->now_us + random_between(world, 0, SECOND);
}

static void answer_question(struct watcher *watcher, struct socket *socket, const struct packet *packet)
{
    struct world *world = watcher->process.world;
    struct question question;
    if (packet->question.count != 4 || !packet_to_question(packet, &question)) {
        world_fail(world, "contract", "stock was asked a question that it does not know");
        return;
    }
    const struct server *primary = fleet_server_at(world, &question.primary);
    struct stock_group *group = group_of(watcher, primary->shard);
    struct answer answer = {};
    if (group->view->primary == primary) {
        answer.down = group->down && !is_tilted(watcher);
        if (question.asker[0]) {
            vote(group, question.asker, question.epoch);
            memcpy(answer.leader, group->leader, ID_SIZE);
            answer.leader_epoch = group->view->disk.vote_epoch;
        }
    }
    struct packet *reply = packet_new(world, PACKET_QUESTION);
    reply->ticket = packet->ticket;
    packet_set_answer(reply, &answer);
    socket_send(socket, reply);
}

void stock_serve(struct socket *socket, struct packet *packet)
{
    struct watcher *watcher = (struct watcher *)socket->process;
    if (packet->type == PACKET_QUESTION) {
        answer_question(watcher, socket, packet);
    } else if (packet->type == PACKET_HELLO) {
        hear_hello(watcher, packet->text);
    } else if (packet->type != PACKET_CLOSED) {
        struct packet *reply = packet_new(watcher->process.world, packet->type);
        reply->pong = PONG_OK;
        socket_send(socket, reply);
    }
}

static void hear_answer(struct watcher *watcher, const struct watcher *peer, const struct packet *packet)
{
    struct opinion *opinion = &watcher->stock->groups[packet->ticket.group_serial].opinions[peer->index];
    struct answer answer;
    if (!packet_to_answer(packet, &answer) || answer.detailed) {
        world_fail(watcher->process.world, "contract", "stock was given an answer that it does not know");
        return;
    }
    opinion->down = answer.down;
    opinion->heard_us = watcher->process.world->now_us;
    if (answer.leader[0]) {
        memcpy(opinion->leader, answer.leader, ID_SIZE);
        opinion->epoch = answer.leader_epoch;
    }
}

static void complete_failover(struct stock_group *group)
{
    struct world *world = group->watcher->process.world;
    const struct server *old = group->view->primary;
    switch_to(group, group->chosen, group->epoch);
    for (struct server *server = group->shard->servers; server < group->shard->servers + world->plan.servers; server++)
        if (server != old && server != group->chosen)
            order(group, server, group->chosen);
}

static void correct(struct stock_group *group, const struct server *server)
{
    struct world *world = server->process.world;
    const struct server *primary = group->view->primary;
    const struct contact *contact = &group->servers[server->index];
    const struct contact *trusted = &group->servers[primary->index];
    if (server == primary || group->down || trusted->info.role != ROLE_PRIMARY ||
        world->now_us - trusted->info_us > 2 * INFO_US)
        return;
    bool rival = contact->info.role == ROLE_PRIMARY;
    int64_t patience_us = rival ? 4 * HELLO_US : world->plan.failover_timeout_ms * MS;
    if ((rival || !address_equals(&contact->info.upstream, &primary->process.address)) &&
        world->now_us - contact->role_us > patience_us)
        order(group, server, primary);
}

static void hear_info(struct watcher *watcher, const struct server *server, const struct node_info *info)
{
    struct stock_group *group = group_of(watcher, server->shard);
    struct contact *contact = &group->servers[server->index];
    contact->info_us = watcher->process.world->now_us;
    if (info->role != contact->info.role || !address_equals(&info->upstream, &contact->info.upstream))
        contact->role_us = contact->info_us;
    contact->info = *info;
    if (is_tilted(watcher))
        return;
    if (group->state == STOCK_PROMOTING && server == group->chosen && info->role == ROLE_PRIMARY)
        complete_failover(group);
    else
        correct(group, server);
}

static void hear(struct socket *socket, struct packet *packet)
{
    struct watcher *watcher = (struct watcher *)socket->process;
    struct contact *contact = socket->owner;
    if (packet->type == PACKET_OPENED) {
        contact->up = true;
        contact->pinged_us = contact->info_asked_us = 0;
        if (socket->other->process->host >= MAX_WATCHERS)
            socket_signal(socket, PACKET_SUBSCRIBE);
    } else if (packet->type == PACKET_CLOSED) {
        contact->socket = nullptr;
        contact->up = false;
    } else if (packet->type == PACKET_PING) {
        contact->silent_us = 0;
    } else if (packet->type == PACKET_INFO) {
        hear_info(watcher, (const struct server *)socket->other->process, &packet->report.info);
    } else if (packet->type == PACKET_HELLO) {
        hear_hello(watcher, packet->text);
    } else if (packet->type == PACKET_QUESTION) {
        hear_answer(watcher, (const struct watcher *)socket->other->process, packet);
    }
}

/* True, and the time is noted, if the period has passed. */
static bool is_due(const struct world *world, int64_t *last_us, int64_t period_us)
{
    if (world->now_us - *last_us < period_us && *last_us != 0)
        return false;
    *last_us = world->now_us;
    return true;
}

static void keep_up(struct watcher *watcher, struct contact *contact, struct process *process)
{
    struct world *world = watcher->process.world;
    int64_t down_after_us = world->plan.down_after_ms * MS;
    if (!contact->socket && is_due(world, &contact->connected_us, PING_US))
        contact->socket = socket_connect(&watcher->process, process, 15 * SECOND, hear, contact);
    if (!is_due(world, &contact->pinged_us, down_after_us < PING_US ? down_after_us : PING_US))
        return;
    if (contact->silent_us == 0)
        contact->silent_us = world->now_us;
    if (contact->up)
        socket_signal(contact->socket, PACKET_PING);
}

static void say_hello(const struct stock_group *group, const struct contact *contact)
{
    const struct watcher *watcher = group->watcher;
    const struct address *self = &watcher->process.address;
    const struct address *primary = &group->view->primary->process.address;
    char text[256];
    if (contact->up)
        socket_send_hello(contact->socket,
                          text_format(text, sizeof text, "%s,%d,%s,%" PRId64 ",%s,%s,%d,%" PRId64, self->host,
                                      self->port, watcher->id, watcher->current_epoch, group->shard->name,
                                      primary->host, primary->port, group->view->epoch));
}

static bool is_silent(const struct world *world, const struct contact *contact)
{
    return contact->silent_us != 0 && world->now_us - contact->silent_us > world->plan.down_after_ms * MS;
}

static void watch_servers(struct stock_group *group)
{
    struct world *world = group->watcher->process.world;
    bool hello_due = is_due(world, &group->servers[0].hello_us, HELLO_US);
    for (int i = 0; i < world->plan.servers; i++) {
        struct contact *contact = &group->servers[i];
        keep_up(group->watcher, contact, &group->shard->servers[i].process);
        bool urgent =
            group->down || group->state != STOCK_IDLE || (contact->info.role == ROLE_REPLICA && !contact->info.link_up);
        if (contact->up && is_due(world, &contact->info_asked_us, urgent ? SECOND : INFO_US))
            socket_signal(contact->socket, PACKET_INFO);
        if (hello_due)
            say_hello(group, contact);
    }
    for (int i = 0; hello_due && i < world->plan.watchers; i++)
        say_hello(group, &group->watcher->stock->peers[i]);
}

/* Returns how many agree that the primary is down. */
static int ask_peers(struct stock_group *group)
{
    struct watcher *watcher = group->watcher;
    struct world *world = watcher->process.world;
    struct question question = {.primary = group->view->primary->process.address, .epoch = watcher->current_epoch};
    if (group->state != STOCK_IDLE) {
        memcpy(question.asker, watcher->id, ID_SIZE);
        question.intent = INTENT_FAILOVER;
    }
    int agreeing = 1;
    for (int i = 0; i < world->plan.watchers; i++) {
        struct opinion *opinion = &group->opinions[i];
        agreeing += opinion->down && world->now_us - opinion->heard_us < 5 * SECOND;
        if (!watcher->stock->peers[i].up || !is_due(world, &opinion->asked_us, SECOND))
            continue;
        struct packet *packet = packet_of_question(world, &question);
        packet->ticket.group_serial = (uint64_t)(group - watcher->stock->groups);
        socket_send(watcher->stock->peers[i].socket, packet);
    }
    return agreeing;
}

static void stand(struct stock_group *group, enum stock_state state)
{
    struct world *world = group->watcher->process.world;
    group->state = state;
    group->epoch = ++group->watcher->current_epoch;
    group->attempt_us = world->now_us + random_between(world, 0, SECOND);
    for (int i = 0; i < MAX_WATCHERS; i++)
        group->opinions[i].asked_us = 0;
    TRACE(&group->watcher->process, "+try-failover %s in epoch %" PRId64, group->shard->name, group->epoch);
}

static int votes_for(const struct stock_group *group, const char *id)
{
    int votes = group->view->disk.vote_epoch == group->epoch && strcmp(group->leader, id) == 0;
    for (int i = 0; i < MAX_WATCHERS; i++)
        votes += group->opinions[i].epoch == group->epoch && strcmp(group->opinions[i].leader, id) == 0;
    return votes;
}

/* Its own vote goes to whoever it has heard is ahead. */
static void count_votes(struct stock_group *group)
{
    struct watcher *watcher = group->watcher;
    const struct world *world = watcher->process.world;
    const char *ahead = watcher->id;
    for (int i = 0; i < world->plan.watchers; i++)
        if (votes_for(group, world->watchers[i]->id) > votes_for(group, ahead))
            ahead = world->watchers[i]->id;
    vote(group, ahead, group->epoch);
    int votes = votes_for(group, watcher->id);
    if (votes > world->plan.watchers / 2 && votes >= world->plan.quorum) {
        TRACE(&watcher->process, "+elected-leader %s", group->shard->name);
        check_elected(watcher, group->shard, group->epoch);
        group->state = STOCK_SELECTING;
    }
}

static bool is_preferred(const struct node_info *a, const struct node_info *b)
{
    if (a->priority != b->priority)
        return a->priority < b->priority;
    return a->offset != b->offset ? a->offset > b->offset : strcmp(a->run_id, b->run_id) < 0;
}

static void select_replica(struct stock_group *group)
{
    const struct world *world = group->watcher->process.world;
    group->chosen = nullptr;
    for (int i = 0; i < world->plan.servers; i++) {
        const struct contact *contact = &group->servers[i];
        bool eligible = &group->shard->servers[i] != group->view->primary && contact->up &&
                        !is_silent(world, contact) && contact->info.priority > 0 &&
                        world->now_us - contact->info_us < 3 * INFO_US;
        if (eligible && (!group->chosen || is_preferred(&contact->info, &group->servers[group->chosen->index].info)))
            group->chosen = &group->shard->servers[i];
    }
    group->state = group->chosen ? STOCK_PROMOTING : STOCK_IDLE;
    if (group->chosen)
        order(group, group->chosen, nullptr);
}

static void decide(struct stock_group *group)
{
    struct world *world = group->watcher->process.world;
    const struct contact *primary = &group->servers[group->view->primary->index];
    int64_t timeout_us = world->plan.failover_timeout_ms * MS;
    group->down =
        is_silent(world, primary) || (primary->info.role == ROLE_REPLICA &&
                                      world->now_us - primary->role_us > world->plan.down_after_ms * MS + 2 * INFO_US);
    bool agreed = group->down && ask_peers(group) >= world->plan.quorum;
    if (group->state != STOCK_IDLE && world->now_us - group->attempt_us > timeout_us) {
        group->state = STOCK_IDLE;
    } else if (group->state == STOCK_STANDING) {
        count_votes(group);
    } else if (group->state == STOCK_SELECTING) {
        select_replica(group);
    } else if (group->state == STOCK_IDLE && agreed &&
               (group->attempt_us == 0 || world->now_us - group->attempt_us > 2 * timeout_us)) {
        stand(group, STOCK_STANDING);
        ask_peers(group);
    }
}

static void tick(struct world *world, void *subject)
{
    struct watcher *watcher = subject;
    struct stock *stock = watcher->stock;
    if (world->now_us - stock->ticked_us > TILT_TRIGGER_US) {
        TRACE(&watcher->process, "+tilt");
        stock->tilt_until_us = world->now_us + TILT_US;
    }
    stock->ticked_us = world->now_us;
    for (int i = 0; i < world->plan.watchers; i++)
        if (i != watcher->index)
            keep_up(watcher, &stock->peers[i], &world->watchers[i]->process);
    for (int i = 0; i < world->plan.groups; i++) {
        watch_servers(&stock->groups[i]);
        if (!is_tilted(watcher))
            decide(&stock->groups[i]);
    }
    process_after(&watcher->process, random_between(world, 53 * MS, 100 * MS), tick, watcher);
}

/* Only the epoch of its vote survives a restart. */
void stock_start(struct watcher *watcher)
{
    struct world *world = watcher->process.world;
    struct stock *stock = watcher->stock = world_allocate(world, sizeof *stock);
    stock->groups = world_allocate(world, (size_t)world->plan.groups * sizeof *stock->groups);
    stock->ticked_us = world->now_us;
    for (int i = 0; i < world->plan.groups; i++) {
        stock->groups[i].watcher = watcher;
        stock->groups[i].shard = &world->shards[i];
        stock->groups[i].view = &world->shards[i].views[watcher->index];
    }
    tick(world, watcher);
}

void stock_force_failover(struct watcher *watcher, struct shard *shard)
{
    struct stock_group *group = group_of(watcher, shard);
    if (group->state != STOCK_IDLE)
        return;
    shard->was_forced = true;
    stand(group, STOCK_SELECTING);
}
