/* Where a shard differs from a group: what it takes from its cluster, the promotion, and how its primary changes. */
#include "election/core.h"
#include "election/notes.h"

enum {
    OWN_ELECTION_MS = 5000, /* a replica stands within a second of the cluster's verdict, and a second more per rank */
    ORDER_LIFE_MS = 5500,   /* a node gives CLUSTER FAILOVER up after 5 s */
    RESCUE_MS = 2000,
    TURN_MS = 500, /* a node acts on the order at its next tick, within 100 ms */
    NOTE_MS = 250,
    ROLL_MS = 100,
    SHORTEST_BAR_MS = 4000,
    POLL_MS = 5,
};

static bool inherit_members(struct group *group, const struct group *parent)
{
    bool changed = false;
    FOR_EACH_SAFE (member, group->members)
        if (!member_of(parent, member->peer)) {
            member_remove(group, member);
            changed = true;
        }
    FOR_EACH (model, parent->members) {
        struct member *member = member_of(group, model->peer);
        changed |= !member || member->sdown_ms != model->sdown_ms;
        member = member ? member : member_add(group, model->peer->id, &model->peer->link.address);
        if (member)
            member->sdown_ms = model->sdown_ms;
    }
    return changed;
}

bool shard_inherit(struct group *group)
{
    const struct group *parent = group->shard->parent;
    bool changed = group->blank != parent->blank || group->no_majority != parent->no_majority ||
                   group->hold_until_ms != parent->hold_until_ms;
    /* The cluster saves only the highest epoch in which any shard has voted, so a shard starts above that. */
    if (group->blank)
        group->ballot.epoch = group->ballot.granted_epoch = parent->ballot.epoch;
    group->blank = parent->blank;
    group->no_majority = parent->no_majority;
    group->hold_until_ms = parent->hold_until_ms;
    return inherit_members(group, parent) || changed;
}

/* Which order, if any. */

static bool majority_is_gone(const struct group *parent)
{
    struct electorate electorate = cluster_electorate(parent);
    return electorate.size - electorate.gone < electorate.needed;
}

static bool may_take_over(const struct group *group)
{
    const struct group *parent = group->shard->parent;
    int64_t rescue_until_ms = parent->cluster->rescue_until_ms;
    bool lost_with_them = group_now(group) < rescue_until_ms && group->doubt.odown_ms <= rescue_until_ms - RESCUE_MS;
    return group->settings.cluster_failover == CLUSTER_FAILOVER_TAKEOVER && group->doubt.odown_ms &&
           (lost_with_them || majority_is_gone(parent));
}

/* Redis keeps the votes of a replica's last election for four node timeouts. Told to stand again, it takes the role on
 * those, in an epoch that is out of date, and loses it again with whatever was written meanwhile. And for two node
 * timeouts no voter helps to replace the same primary again: asking would cost the replica its turn for four. */
int64_t shard_bar_ms(const struct node *node)
{
    const struct group *group = node->group;
    if (node->info.elects_afresh || may_take_over(group))
        return 0;
    int64_t timeout_ms = group->shard->parent->cluster->node_timeout_ms;
    int64_t stands_ms = node->elected_ms ? node->elected_ms + greater(4 * timeout_ms, SHORTEST_BAR_MS) : 0;
    int64_t is_heard_ms = group->primary->voted_out_ms ? group->primary->voted_out_ms + 2 * timeout_ms : 0;
    return greater(greater(stands_ms, is_heard_ms) - group_now(group), 0);
}

/* Until when the cluster is left to an election of its own, or 0. Another candidate could split its votes. */
static int64_t own_election_ms(const struct group *group)
{
    FOR_EACH (node, group->shard->failed_ms && group->doubt.cause ? group->nodes : nullptr)
        if (node != group->primary && !node->no_failover && !link_is_lost(&node->link))
            return greater(group->shard->failed_ms, group->primary->sdown_ms) + OWN_ELECTION_MS;
    return 0;
}

enum obstacle shard_obstacle(const struct group *group)
{
    struct electorate electorate = cluster_electorate(group->shard->parent);
    bool counts_itself = !group->doubt.cause && !link_is_lost(&group->primary->link);
    bool takes_over = group->settings.cluster_failover == CLUSTER_FAILOVER_TAKEOVER;
    if (group->settings.cluster_failover == CLUSTER_FAILOVER_OBSERVE)
        return OBSTACLE_CLUSTER_OBSERVED;
    if (may_take_over(group) || (takes_over && !group->doubt.cause))
        return OBSTACLE_NONE;
    if (electorate.present - counts_itself < electorate.needed)
        return OBSTACLE_NO_PRIMARIES;
    return own_election_ms(group) > group_now(group) ? OBSTACLE_CLUSTER_ELECTS : OBSTACLE_NONE;
}

/* The leader. */

void shards_count_voter(const struct node *voter, const struct topology *topology, uint64_t before)
{
    FOR_EACH_SHARD (each, voter->group->shard->parent) {
        struct cluster_shard *shard = each->shard;
        if (each->failover.phase != PHASE_PROMOTING || each->failover.order_sent)
            continue;
        group_touch(each);
        if (before > shard->roll_stamp || voter->topology_stamp < shard->roll_stamp)
            continue;
        const struct topology_node *entry = topology_find(topology, each->failover.target->cluster_id);
        shard->answered++;
        shard->willing += entry && strcmp(entry->primary_id, each->primary->cluster_id) == 0;
    }
}

/* An election that finds no majority bars its replica from the next for four node timeouts, so the voters are asked
 * first. They may have died with this primary, or not have heard yet that the target is its replica. */
static bool call_roll(struct group *group)
{
    struct cluster_shard *shard = group->shard;
    int needed = cluster_electorate(shard->parent).needed;
    if (shard->roll_stamp < group->failover.stamp ||
        (shard->answered >= needed && shard->willing < needed && group_due(group, shard->roll_ms + ROLL_MS))) {
        shard->roll_stamp = supervisor_stamp(group->supervisor);
        shard->roll_ms = group_now(group);
        shard->answered = shard->willing = 0;
    }
    FOR_EACH_SHARD (each, shard->parent)
        if (!each->doubt.cause && each->primary->topology_stamp < shard->roll_stamp)
            node_ask_topology(each->primary);
    return shard->willing >= needed;
}

/* Nodes hear from each other at least every half node timeout. */
static void give_up_on_voters(struct group *group)
{
    const struct cluster_shard *shard = group->shard;
    const struct node *target = group->failover.target;
    if (shard->answered < cluster_electorate(shard->parent).needed) {
        if (group_due(group, shard->roll_ms + 2 * PATIENCE_MS))
            failover_abort(group, EVENT_ABORT_PRIMARY, "%s", obstacle_describe(OBSTACLE_NO_PRIMARIES));
    } else if (group_due(group, group->failover.phase_ms + shard->parent->cluster->node_timeout_ms)) {
        failover_abort(group, EVENT_ABORT_REPLICA, "the cluster's primaries do not know %s as this shard's replica",
                       node_name(target).text);
    }
}

/* A primary votes once in an epoch, and replicas that stand together choose the same one. So shards take turns. */
static bool has_turn(struct group *group)
{
    FOR_EACH_SHARD (each, group->shard->parent) {
        const struct failover *other = &each->failover;
        bool ours_is_out = other->phase == PHASE_PROMOTING && other->order_sent &&
                           !group_due(group, other->target->order_ms + TURN_MS);
        bool theirs_is_first = ballot_backs_another(each) && strcmp(each->name, group->name) < 0 &&
                               !group_due(group, group->failover.phase_ms + TURN_MS);
        if (each != group && (ours_is_out || theirs_is_first))
            return false;
    }
    return true;
}

static bool claims_the_slots(const struct node *node)
{
    return node != node->group->primary && node_is_current(node) && node->info.role == ROLE_PRIMARY &&
           node->topology_stamp < node->info_stamp;
}

/* Whether the cluster has been seen, since the choice, not to have replaced the primary by itself. */
static bool view_is_fresh(struct group *group)
{
    struct node *target = group->failover.target;
    bool fresh = target->topology_stamp > group->failover.choice_stamp;
    if (!fresh)
        node_ask_topology(target);
    FOR_EACH (node, group->nodes)
        fresh &= !claims_the_slots(node);
    return fresh;
}

static void send_order(struct group *group, enum role_change role)
{
    struct failover *failover = &group->failover;
    if (!node_order(failover->target, (struct order){.role = role}))
        return;
    failover->order_sent = true;
    group->shard->order = role;
    announce_because(group, EVENT_CLUSTER_ORDER, &failover->target->link, "%s",
                     role == CLUSTER_TAKEOVER ? "CLUSTER FAILOVER TAKEOVER, since no majority of primaries is left"
                     : role == CLUSTER_FORCE  ? "CLUSTER FAILOVER FORCE"
                                              : "CLUSTER FAILOVER");
}

static void prepare_order(struct group *group)
{
    struct failover *failover = &group->failover;
    bool takes_over = !failover->source && may_take_over(group);
    bool has_voters = takes_over || call_roll(group);
    bool is_fresh = view_is_fresh(group);
    if (!failover->source && !group->switchover.cause && !group->doubt.odown_ms)
        failover_abort(group, EVENT_ABORT_PRIMARY, "the quorum no longer sees the primary down");
    else if (is_fresh && !takes_over && own_election_ms(group) > group_now(group))
        failover_abort(group, EVENT_ABORT_PRIMARY, "%s", obstacle_describe(OBSTACLE_CLUSTER_ELECTS));
    else if (failover->target->restart_stamp > failover->choice_stamp)
        failover_abort(group, EVENT_ABORT_REPLICA, "the chosen replica restarted");
    else if (!has_turn(group))
        return;
    else if (is_fresh && has_voters && node_is_current(failover->target))
        send_order(group, takes_over ? CLUSTER_TAKEOVER : failover->source ? CLUSTER_HANDOVER : CLUSTER_FORCE);
    else if (!has_voters)
        give_up_on_voters(group);
    else if (failover_step_is_late(group, failover->target))
        failover_abort(group, EVENT_ABORT_REPLICA, "%s did not answer in time", node_name(failover->target).text);
}

void shard_promote(struct group *group)
{
    struct failover *failover = &group->failover;
    struct node *target = failover->target;
    if (!failover->order_sent) {
        prepare_order(group);
    } else if (target->order_failed) {
        failover->order_settled = true;
        failover_abort(group, EVENT_ABORT_REPLICA, "%s refused CLUSTER FAILOVER", node_name(target).text);
    } else if (group->shard->order == CLUSTER_FORCE && may_take_over(group)) {
        failover_enter(group, PHASE_PROMOTING);
    } else if (group->shard->order == CLUSTER_HANDOVER && group->doubt.cause) {
        failover_abort(group, EVENT_ABORT_PRIMARY, "the primary failed during the switchover");
    } else if (link_is_lost(&target->link) || group_due(group, target->order_ms + ORDER_LIFE_MS)) {
        failover_abort(group, EVENT_ABORT_REPLICA, "the cluster did not elect %s. That node's log says why",
                       node_name(target).text);
    } else {
        node_poll(target, target->order_ms, group_now(group) - target->order_ms < TURN_MS ? POLL_MS : 10 * POLL_MS);
    }
}

/* A new primary. */

void shard_note_heir(struct group *group, struct node *heir, int64_t epoch)
{
    struct cluster_shard *shard = group->shard;
    shard->heir_ms = shard->heir ? shard->heir_ms : group_now(group);
    shard->heir = heir;
    shard->heir_epoch = epoch;
    group_touch(group);
}

void shard_look_again(struct group *group)
{
    FOR_EACH (node, group->nodes)
        node_refresh(node, supervisor_stamp(group->supervisor));
    group_touch(group);
}

static struct outcome find_outcome(struct group *group)
{
    const struct cluster_shard *shard = group->shard;
    const struct failover *failover = &group->failover;
    struct outcome outcome = {.cause = CAUSE_CLUSTER};
    if (failover->phase == PHASE_PROMOTING && failover->order_sent && failover->target == shard->heir) {
        outcome = failover->outcome;
        outcome.promoted_ms = group_now(group);
        outcome.handed_over = shard->order == CLUSTER_HANDOVER;
        announce(group, EVENT_PROMOTED, &shard->heir->link);
    } else if (group->told.epoch == shard->heir_epoch) {
        outcome = group->told;
    } else if (ballot_backs_another(group)) {
        outcome.cause = CAUSE_NONE;
        TEXT_SET(outcome.leader, group->ballot.leader);
    }
    outcome.epoch = shard->heir_epoch;
    return outcome;
}

static void take_heir(struct group *group)
{
    struct cluster_shard *shard = group->shard;
    if (ballot_backs_another(group) && group->told.epoch != shard->heir_epoch &&
        !group_due(group, shard->heir_ms + NOTE_MS))
        return;
    if (majority_is_gone(shard->parent))
        shard->parent->cluster->rescue_until_ms = group_now(group) + RESCUE_MS;
    struct outcome outcome = find_outcome(group);
    struct node *heir = shard->heir;
    if (!may_take_over(group))
        heir->elected_ms = group->primary->voted_out_ms = group_now(group);
    shard->epoch = shard->heir_epoch;
    shard->failed_ms = 0;
    shard->heir = nullptr;
    succession_follow(group, heir, outcome);
    shard->news.lost = true; /* so that a shard which waits for its turn is woken */
}

/* The cluster reports coverage, and a shard that is down waits on the other primaries. */
static void tell_the_others(struct group *group)
{
    struct cluster_shard *shard = group->shard;
    bool uncovered = group->doubt.odown_ms || (group->doubt.cause && shard->failed_ms);
    if (uncovered != shard->uncovered)
        group_touch(shard->parent);
    shard->uncovered = uncovered;
    struct shard_news news = {group->doubt.odown_ms, group->doubt.cause, link_is_lost(&group->primary->link)};
    bool is_news =
        news.odown_ms != shard->news.odown_ms || news.cause != shard->news.cause || news.lost != shard->news.lost;
    shard->news = news;
    if (!is_news)
        return;
    FOR_EACH_SHARD (each, shard->parent)
        if (each != group && (each->doubt.cause || each->failover.phase == PHASE_PROMOTING))
            group_touch(each);
}

void shard_advance(struct group *group)
{
    if (group->shard->heir)
        take_heir(group);
    if (!group->supervisor->tilt_ms)
        group_decide(group);
    group_due(group, own_election_ms(group));
    tell_the_others(group);
    const struct node *primary = group->primary;
    FOR_EACH (node, group->nodes) {
        if (claims_the_slots(node))
            node_ask_topology(node);
        if (node != primary && primary->info.role == ROLE_REPLICA && primary->info_stamp > group->switch_stamp)
            node_refresh(node, primary->info_stamp);
        node_maintain(node);
    }
}
