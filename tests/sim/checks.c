#include "tests/sim/checks.h"

#include <inttypes.h>
#include <string.h>

/* As documented, less the drift that a clock may have. */
constexpr int64_t LEASE_US = 970 * MS;

/* One voter's vote in one epoch, from when it is on disk. */
struct vote {
    int64_t epoch;
    const struct watcher *voter, *leader;
    int64_t asked_us;     /* when the voter last heard a request that it granted, or 0 */
    int64_t config_epoch; /* the voter's, then */
    bool won;
    struct vote *next; /* newest first */
};

static struct vote *find_vote(const struct shard *shard, const struct watcher *voter, int64_t epoch)
{
    FOR_EACH (vote, shard->votes)
        if (vote->voter == voter && vote->epoch == epoch)
            return vote;
    return nullptr;
}

void check_vote_saved(struct watcher *voter, struct shard *shard, const char *leader_id, int64_t epoch)
{
    struct world *world = voter->process.world;
    const struct watcher *leader = fleet_watcher_with_id(world, leader_id);
    struct vote *vote = find_vote(shard, voter, epoch);
    if (!leader || (vote && vote->leader == leader))
        return;
    if (vote && vote->asked_us)
        world_fail(world, "one-leader", "%s votes for %s in epoch %" PRId64 " after voting for %s", voter->process.name,
                   leader->process.name, epoch, vote->leader->process.name);
    vote = world_allocate(world, sizeof *vote);
    *vote = (struct vote){.epoch = epoch, .voter = voter, .leader = leader, .next = shard->votes};
    shard->votes = vote;
}

void check_vote_shown(struct watcher *voter, struct shard *shard, const char *leader, int64_t epoch)
{
    const struct vote *vote = leader[0] ? find_vote(shard, voter, epoch) : nullptr;
    if (leader[0] && (!vote || strcmp(vote->leader->id, leader) != 0))
        world_fail(voter->process.world, "saved-vote", "%s shows a vote in epoch %" PRId64 " that is not on its disk",
                   voter->process.name, epoch);
}

/* A lease ends with its time, with its candidate's release, or when the voter learns a result. */
void check_vote_granted(struct watcher *voter, struct shard *shard, int64_t epoch, int64_t heard_us)
{
    struct world *world = voter->process.world;
    struct view *view = &shard->views[voter->index];
    struct vote *vote = find_vote(shard, voter, epoch);
    const struct vote *lease = view->lease;
    if (!vote ||
        (view->released_epochs[vote->leader->index] >= epoch && view->released_us[vote->leader->index] >= heard_us))
        return;
    /* A result that keeps the primary is not announced. */
    int64_t known_epoch = view->group ? view->group->config_epoch : view->epoch;
    if (lease && lease->leader != vote->leader && lease->config_epoch == view->epoch && known_epoch < lease->epoch &&
        world->now_us - lease->asked_us < LEASE_US)
        world_fail(world, "lease", "%s backs %s only %" PRId64 " ms after it backed %s", voter->process.name,
                   vote->leader->process.name, (world->now_us - lease->asked_us) / MS, lease->leader->process.name);
    /* Stock asks again long after it has lost, which renews nothing. */
    if (!vote->leader->is_stock || !vote->asked_us)
        vote->asked_us = heard_us;
    vote->config_epoch = view->epoch;
    view->lease = vote;
}

void check_vote_released(struct watcher *voter, struct shard *shard, const struct watcher *candidate, int64_t epoch)
{
    struct view *view = &shard->views[voter->index];
    if (epoch > view->released_epochs[candidate->index])
        view->released_epochs[candidate->index] = epoch;
    if (epoch > 0) /* else it gives up a claim */
        view->released_us[candidate->index] = voter->process.world->now_us;
    if (view->lease && view->lease->leader == candidate && view->lease->epoch <= epoch)
        view->lease = nullptr;
}

/* SENTINEL RESET and replacements change whom a Picket counts. check_rosters judges the second kind. */
int checks_voters(const struct watcher *watcher, const struct shard *shard)
{
    const struct plan *plan = &watcher->process.world->plan;
    const struct group *group = shard->views[watcher->index].group;
    return group && (shard->was_reset || plan->spares > 0) ? group_strength(group).voters : plan->watchers;
}

/* No event tells when a newcomer stops counting a member that it never met. */
void checks_note_knowledge(const struct watcher *watcher)
{
    const struct world *world = watcher->process.world;
    for (int i = 0; i < world->plan.groups && world->plan.spares > 0; i++) {
        struct view *view = &world->shards[i].views[watcher->index];
        int voters = group_strength(view->group).voters;
        if (voters < view->voters)
            view->shrank_us = world->now_us;
        view->voters = voters;
        FOR_EACH (node, view->group->nodes) {
            const struct server *server = fleet_server_at(watcher->process.world, &node->link.address);
            view->has_known |= server ? 1U << server->index : 0;
        }
    }
}

static const struct roster *roster_of(const struct shard *shard, int index)
{
    const struct view *view = &shard->views[index];
    return view->group ? &view->group->roster : &view->disk.roster;
}

/* A bit for each supervisor whose vote it could get. */
static unsigned possible_backers(const struct watcher *candidate, const struct shard *shard)
{
    const struct world *world = candidate->process.world;
    unsigned backers = 0;
    for (int i = 0; i < world->plan.watchers; i++)
        if (fleet_has_met(candidate, shard, world->watchers[i]) &&
            roster_stage(roster_of(shard, i)) <= roster_stage(roster_of(shard, candidate->index)) &&
            !roster_has_retired(roster_of(shard, i), candidate->id))
            backers |= 1U << i;
    return backers;
}

static bool could_both_lead(const struct watcher *a, const struct watcher *b, const struct shard *shard)
{
    unsigned for_a = possible_backers(a, shard) & ~(1U << b->index);
    unsigned for_b = possible_backers(b, shard) & ~(1U << a->index);
    int a_needs = checks_voters(a, shard) / 2 + 1;
    int b_needs = checks_voters(b, shard) / 2 + 1;
    return __builtin_popcount(for_a) >= a_needs && __builtin_popcount(for_b) >= b_needs &&
           __builtin_popcount(for_a | for_b) >= a_needs + b_needs;
}

/* Two elections at once are too rare to wait for, so this looks for two majorities that need not overlap. Members at
 * the same stage differ only by whom they have met, and joining is not agreed on. */
void check_rosters(struct world *world, struct shard *shard)
{
    for (int i = 0; i < world->plan.watchers; i++) {
        for (int j = 0; j < world->plan.watchers; j++) {
            const struct watcher *a = world->watchers[i];
            const struct watcher *b = world->watchers[j];
            if (a->core && b->core && !a->joining && !b->joining &&
                roster_stage(roster_of(shard, i)) < roster_stage(roster_of(shard, j)) && could_both_lead(a, b, shard))
                world_fail(world, "retirement", "%s and %s could each be elected without the other's voters",
                           a->process.name, b->process.name);
        }
    }
}

/* An operator's order stands in for the quorum. */
static int votes_needed(const struct watcher *leader, const struct shard *shard)
{
    int majority = checks_voters(leader, shard) / 2 + 1;
    bool ordered = shard->views[leader->index].group->switchover.cause == CAUSE_SWITCHOVER;
    int quorum = ordered ? 0 : leader->process.world->plan.quorum;
    return quorum > majority ? quorum : majority;
}

void check_elected(struct watcher *leader, struct shard *shard, int64_t epoch)
{
    struct world *world = leader->process.world;
    FOR_EACH (vote, shard->votes) {
        if (vote->epoch != epoch)
            continue;
        if (vote->leader == leader)
            vote->won = true;
        else if (vote->won)
            world_fail(world, "one-leader", "%s and %s both lead epoch %" PRId64, vote->leader->process.name,
                       leader->process.name, epoch);
    }
}

/* Stock gives no lease, and a leader needs none from itself. */
static bool still_backs(const struct vote *vote, const struct shard *shard)
{
    const struct view *view = &shard->views[vote->voter->index];
    return vote->voter->is_stock || vote->voter == vote->leader ||
           (vote->asked_us && (view->lease == vote || !view->lease || view->epoch != vote->config_epoch) &&
            vote->voter->process.world->now_us - vote->asked_us < SECOND * 103 / 100);
}

/* Some changes of role need no election: parking a primary that has restarted, or a replica of a deposed one that has,
 * and promoting a replica under a pause so that its own writes can be read. None gives the group a new primary. */
static bool needs_election(const struct view *view, const struct server *server, const struct order *order)
{
    if (view->group->failover.phase != PHASE_IDLE)
        return order->role == PROMOTE || (order->role == PARK && !order->drop_replicas);
    if (order->role == PARK)
        return (server != view->primary && !view->deposed) || !order->drop_replicas;
    return order->role == PROMOTE && (server == view->primary || order->pause_ms == 0);
}

void check_order_sent(struct watcher *watcher, struct server *server, const struct order *order)
{
    struct world *world = watcher->process.world;
    struct shard *shard = server->shard;
    const struct failover *failover = &shard->views[watcher->index].group->failover;
    if (!needs_election(&shard->views[watcher->index], server, order))
        return;
    world->statistics[STAT_PROMOTIONS] += order->role == PROMOTE;
    if (failover->outcome.cause == CAUSE_FORCED && shard->views[watcher->index].ordered_us) {
        shard->was_forced = true;
        return;
    }
    int votes = 0;
    int leases = 0;
    FOR_EACH (vote, shard->votes) {
        votes += vote->epoch == failover->epoch && vote->leader == watcher;
        leases += vote->epoch == failover->epoch && vote->leader == watcher && still_backs(vote, shard);
    }
    const char *verb = order->role == PROMOTE ? "promotes" : "parks";
    if (votes < votes_needed(watcher, shard))
        world_fail(world, "majority", "%s %s %s with %d of the %d votes needed", watcher->process.name, verb,
                   server->process.name, votes, votes_needed(watcher, shard));
    else if (leases <= checks_voters(watcher, shard) / 2)
        world_fail(world, "lease", "%s %s %s with only %d leases", watcher->process.name, verb, server->process.name,
                   leases);
}

static void crown(struct shard *shard, struct server *primary, int64_t epoch)
{
    /* Promoting a last resort again does not make its history known. */
    bool stays_broken = primary == shard->reigning && shard->line_broken;
    shard->reigning->deposed = true;
    shard->reigning->kept_its_id = shard->reigning->process.life == shard->reigning_life && !shard->line_broken;
    primary->deposed = false;
    shard->reigning = primary;
    shard->reigning_epoch = epoch;
    bool has_stopped_since = !primary->ordered_by || primary->chosen_us < primary->process.started_us;
    shard->reigning_life = has_stopped_since ? 0 : primary->process.life;
    shard->reign_began_us = primary->process.world->now_us;
    shard->line = primary->data.writes;
    shard->line_broken = primary->was_last_resort || stays_broken;
    shard->stuck_since_us = 0;
}

/* Only a forced failover can name a second primary in one epoch. */
void check_announcement(struct watcher *watcher, struct shard *shard, struct server *primary, int64_t epoch)
{
    struct world *world = watcher->process.world;
    struct view *view = &shard->views[watcher->index];
    if (epoch == view->epoch && primary == view->primary)
        return;
    if (epoch <= view->epoch)
        world_fail(world, "announcements", "%s names %s in epoch %" PRId64 " after %s in epoch %" PRId64,
                   watcher->process.name, primary->process.name, epoch, view->primary->process.name, view->epoch);
    if (epoch == shard->reigning_epoch && primary != shard->reigning && !shard->was_forced)
        world_fail(world, "one-leader", "epoch %" PRId64 " has two primaries, %s and %s", epoch,
                   shard->reigning->process.name, primary->process.name);
    if (primary != view->primary) {
        view->detected_us = 0;
        view->deposed |= 1U << view->primary->index;
        view->saw_deposed |= 1U << view->primary->index;
    }
    primary->was_announced = true;
    view->primary = primary;
    view->epoch = epoch;
    view->announced_us = world->now_us;
    view->save_was_held_up =
        watcher->disk_troubled_us > world->now_us || !process_is_calm(&watcher->process, world->now_us - SECOND);
    if (epoch > shard->reigning_epoch)
        crown(shard, primary, epoch);
}

/* What a client that asked now would be told. */
static void check_lookup(struct watcher *watcher, struct shard *shard)
{
    const struct group *group = shard->views[watcher->index].group;
    check_announcement(watcher, shard, fleet_server_at(watcher->process.world, &group->primary->link.address),
                       group->config_epoch);
}

void check_hello(struct watcher *watcher, const char *text)
{
    struct world *world = watcher->process.world;
    struct hello hello;
    if (strncmp(text, "picket ", strlen("picket ")) == 0)
        return;
    if (!hello_parse(slice_of(text), &hello)) {
        world_fail(world, "contract", "%s sends a malformed hello: %s", watcher->process.name, text);
        return;
    }
    check_announcement(watcher, fleet_shard_named(world, hello.group), fleet_server_at(world, &hello.primary),
                       hello.config_epoch);
}

/* A switch that nobody remembers any more is undone. */
static void recrown(const struct world *world, struct shard *shard)
{
    const struct view *newest = &shard->views[0];
    for (const struct view *view = newest; view < shard->views + world->plan.watchers; view++)
        if (view->epoch > newest->epoch || (view->epoch == newest->epoch && view->primary == shard->reigning))
            newest = view;
    if (newest->epoch < shard->reigning_epoch || newest->primary != shard->reigning) {
        crown(shard, newest->primary, newest->epoch);
        shard->line_broken = true;
    }
}

/* A Picket whose save fails or stalls announces without saving, and so may come back with an older view. */
void check_restart(struct watcher *watcher, struct shard *shard)
{
    struct view *view = &shard->views[watcher->index];
    view->detected_us = view->ordered_us = 0;
    view->deposed = view->saw_deposed = view->has_known = 0;
    if (view->save_was_held_up && view->disk.config_epoch < view->epoch) {
        view->epoch = view->disk.config_epoch;
        view->primary = fleet_server_at(watcher->process.world, &view->disk.primary);
        recrown(watcher->process.world, shard);
    }
    check_lookup(watcher, shard);
}

void check_event(struct watcher *watcher, struct shard *shard, struct server *server, const struct event *event)
{
    struct view *view = &shard->views[watcher->index];
    const struct failover *failover = &view->group->failover;
    if (event->type == EVENT_ELECTED) {
        if (failover->outcome.cause != CAUSE_FORCED)
            check_elected(watcher, shard, failover->epoch);
        promises_note_election(watcher, shard);
    } else if (event->type == EVENT_PROMOTED && server) {
        /* With a disk that has failed, the switch is announced in the same step, and the failover is over. */
        promises_check_promotion(watcher, shard, server,
                                 failover->outcome.cause ? failover->outcome.cause : view->group->told.cause);
    } else if (event->type == EVENT_SWITCH) {
        check_lookup(watcher, shard);
    } else if (event->type == EVENT_SDOWN && server == view->primary) {
        view->detected_us = watcher->process.world->now_us;
    } else if (event->type == EVENT_SDOWN_OVER && server == view->primary) {
        view->detected_us = 0;
    } else if (event->type == EVENT_RETIRED) {
        watcher->process.world->statistics[STAT_RETIREMENTS]++;
    } else if (event->type == EVENT_SALVAGE_FAILED && server) {
        server->loss_reported = true;
    }
}

/* A server that does not follow the primary is never found again after SENTINEL RESET, nor by a newcomer. */
static bool is_known(const struct world *world, const struct server *server)
{
    for (int i = 0; i < world->plan.watchers; i++) {
        const struct group *group = server->shard->views[i].group;
        if (group && (server->shard->views[i].has_known & (1U << server->index)))
            return true;
        FOR_EACH (node, group ? group->nodes : nullptr)
            if (address_equals(&node->link.address, &server->process.address))
                return true;
    }
    return !server->shard->was_reset && world->plan.spares == 0;
}

/* A server in sync with one that SENTINEL RESET has dropped cannot be told from another application's. */
static bool is_with_an_outsider(struct world *world, const struct server *server)
{
    const struct shard *shard = server->shard;
    if (server->place.replica)
        return server->upstream_state == UPSTREAM_UP && !is_known(world, server->place.upstream);
    for (const struct server *other = shard->servers; other < shard->servers + world->plan.servers; other++)
        if (other->place.upstream == server && !is_known(world, other))
            return true;
    return false;
}

static const char *shard_unsettled(struct world *world, struct shard *shard)
{
    const struct server *primary = shard->reigning;
    for (int i = 0; i < world->plan.watchers; i++) {
        if (shard->views[i].group)
            check_lookup(world->watchers[i], shard);
        if (world->watchers[i]->process.running && shard->views[i].primary != primary)
            return "the supervisors name different primaries";
        if (shard->views[i].group && shard->views[i].group->failover.phase != PHASE_IDLE)
            return "a failover is under way";
    }
    if (!server_is_writable(primary))
        return "the primary takes no writes";
    for (const struct server *server = shard->servers; server < shard->servers + world->plan.servers; server++) {
        if (server == primary || !server->process.running || !is_known(world, server) ||
            is_with_an_outsider(world, server))
            continue;
        if (server->place.upstream != primary || server->upstream_state != UPSTREAM_UP)
            return "a server does not follow the primary";
        if (memcmp(&server->data.writes, &primary->data.writes, sizeof(struct writes)) != 0)
            return "a replica's data differs from the primary's";
    }
    return nullptr;
}

const char *checks_unsettled(struct world *world)
{
    const char *amiss = nullptr;
    for (int i = 0; i < world->plan.groups && !amiss; i++)
        amiss = shard_unsettled(world, &world->shards[i]);
    return amiss;
}
