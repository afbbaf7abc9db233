/* Asking things of one data node. What it answers is in reports.c. */
#include "election/core.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    DEFAULT_PRIORITY = 100,
    JUST_READ_MS = 200,
    WATCHFUL_INFO_MS = 1000,
    ORDER_RETRY_MS = 1000,
    LONG_DEAD_MS = 60000,
};

struct node *node_new(struct group *group, const struct address *address)
{
    int count;
    struct node *node;
    DL_COUNT(group->nodes, node, count);
    if (count > MAX_REPLICAS)
        return nullptr;
    node = memory_new(sizeof *node);
    link_init(group->supervisor, &node->link, address);
    node->link.node = node;
    node->group = group;
    node->info.priority = DEFAULT_PRIORITY;
    node->info.announced = true;
    node->info.min_replicas_good = node->info.fork_offset = -1;
    node->role_ms = node->hello_ms = group_now(group);
    DL_APPEND(group->nodes, node);
    return node;
}

void node_remove(struct node *node)
{
    struct group *group = node->group;
    assert(node != group->primary && node != group->succession.node);
    assert(node != group->failover.source && node != group->failover.target && node != group->switchover.target);
    effect_add(group->supervisor, EFFECT_FORGET, &node->link);
    DL_DELETE(group->nodes, node);
    FOR_EACH (member, group->members)
        if (member->rival == node)
            member->rival = nullptr;
    effect_keep(group->supervisor, node->aliases);
    effect_keep(group->supervisor, node);
    save_request(group->supervisor, group);
}

void node_free(struct node *node)
{
    free(node->aliases);
    free(node);
}

bool node_is_at(const struct node *node, const struct address *address)
{
    for (size_t i = 0; i < node->alias_count; i++)
        if (address_equals(&node->aliases[i], address))
            return true;
    return link_is_at(&node->link, address);
}

struct node *group_find_node(const struct group *group, const struct address *address)
{
    if (group->primary && node_is_at(group->primary, address))
        return group->primary;
    FOR_EACH (node, group->nodes)
        if (node_is_at(node, address))
            return node;
    return nullptr;
}

bool node_is_disconnected(const struct node *node)
{
    return link_is_lost(&node->link) || node->gossip_lost;
}

bool node_is_parked(const struct node *node)
{
    return node->info.role == ROLE_REPLICA && node->info.upstream.port == 0;
}

bool node_has_had_id(const struct node *node, const char *history)
{
    return strcmp(node->info.history, history) == 0 || strcmp(node->info.parent_history, history) == 0;
}

bool node_may(const struct node *node, enum right right)
{
    return !((node->forbidden | node->unsupported) & right);
}

struct node *node_upstream(const struct node *node)
{
    if (node->info.role != ROLE_REPLICA || node_is_parked(node))
        return nullptr;
    struct node *upstream = group_find_node(node->group, &node->info.upstream);
    /* It may know the primary by a name that we do not. */
    return !upstream && node->attached ? node->group->primary : upstream;
}

bool node_is_in_sync(const struct node *node)
{
    return node->info.link_up && node != node->group->primary && node_upstream(node) == node->group->primary;
}

struct kin node_kin(const struct node *node)
{
    return lineage_relate(&node->group->lineage, node->group->lineage.current, &node->info);
}

bool node_is_current(const struct node *node)
{
    return node->link.state == LINK_UP && node->info_stamp > node->connect_stamp;
}

bool node_refresh(struct node *node, uint64_t stamp)
{
    if (node_is_current(node) && node->info_stamp > stamp)
        return true;
    if (stamp > node->info_wanted)
        node->info_wanted = stamp;
    return false;
}

bool node_refresh_now(struct node *node)
{
    if (!node_refresh(node, node->group->switch_stamp))
        return false;
    if (group_now(node->group) - node->info_ms <= JUST_READ_MS)
        return true;
    return node_refresh(node, node->info_stamp);
}

void node_poll(struct node *node, int64_t since_ms, int64_t longest_gap_ms)
{
    int64_t last_ms = greater(node->info_asked_ms, node->order_ms);
    int64_t gap_ms = clamp((last_ms - since_ms) / 4, 1, longest_gap_ms);
    if (node->link.state == LINK_UP && !node->info_pending && !node->order_pending &&
        group_due(node->group, last_ms + gap_ms))
        node_refresh(node, node->info_stamp);
}

bool node_is_awaited(const struct node *node, int64_t since_ms)
{
    const struct link *link = &node->link;
    if (node->info_refused || (link->state != LINK_UP && link->failures > 1))
        return false;
    int64_t patience_ms = PATIENCE_MS + 2 * link_round_trip_ms(link) + group_crowd_ms(node->group);
    int64_t until_ms = since_ms + patience_ms;
    int64_t silent_ms = link_silent_since(node->group->supervisor, link);
    if (silent_ms)
        until_ms = lesser(until_ms, silent_ms + lesser(patience_ms, node->group->settings.down_after_ms));
    return !group_due(node->group, until_ms);
}

bool node_order(struct node *node, struct order order)
{
    struct supervisor *supervisor = node->group->supervisor;
    assert(!supervisor->options.observe);
    if (node->link.state != LINK_UP || node->order_pending || (node->info.cluster_enabled && !node->group->shard) ||
        (node->order_failed && !group_due(node->group, node->order_ms + ORDER_RETRY_MS)))
        return false;
    node->order_pending = supervisor_stamp(supervisor);
    node->order_ms = supervisor->now_ms;
    node->order_pause_ms = order.pause_ms;
    node->order_failed = false;
    node->rewrite_failed &= !order.persist;
    if (order.unpause)
        node->paused_until_ms = 0;
    const struct order *kept = effect_keep_copy(supervisor, &order, sizeof order);
    effect_add(supervisor, EFFECT_ORDER, &node->link)->order = kept;
    return true;
}

static int64_t info_period_ms(const struct node *node)
{
    const struct group *group = node->group;
    int64_t period_ms = group->supervisor->options.periods.info_ms;
    if (group->cluster)
        return period_ms;
    /* A primary takes a new replication id when its first replica attaches. */
    bool unsettled = node == group->primary ? !node->info.backlog_active || !group->nodes->next
                                            : !node_is_in_sync(node) && !node->stranger;
    return unsettled || group->doubt.cause || node->info.loading ? lesser(period_ms, WATCHFUL_INFO_MS) : period_ms;
}

static void maintain_info(struct node *node)
{
    struct group *group = node->group;
    if (node->link.state != LINK_UP || node->info_pending)
        return;
    bool wanted = !node_is_current(node) || node->info_stamp <= node->info_wanted;
    int64_t due_ms = node->info_refused ? node->info_asked_ms + WATCHFUL_INFO_MS
                     : wanted           ? 0
                                        : next_beat(node->info_asked_ms, info_period_ms(node), group_phase_ms(group));
    if (!group_due(group, due_ms))
        return;
    node->info_pending = supervisor_stamp(group->supervisor);
    node->info_asked_ms = group_now(group);
    effect_add(group->supervisor, EFFECT_INFO, &node->link);
}

/* A restarted primary must be seen before its replicas sync from it, and a deposed one before clients write much. */
static int64_t longest_retry_ms(const struct node *node)
{
    const struct group *group = node->group;
    int64_t groups = HASH_CNT(by_name, group->supervisor->groups);
    bool is_long_dead = node->link.unanswered_ms && group_now(group) - node->link.unanswered_ms > LONG_DEAD_MS;
    if ((node == group->primary || group->doubt.restart_stamp) && !is_long_dead)
        return clamp(groups / 2, 10, 250);
    if (node == group->primary || node->deposed)
        return clamp(groups, 100, 1000);
    return lesser(group->supervisor->options.periods.ping_ms, group->doubt.cause ? 250 : FOREVER_MS);
}

void node_maintain(struct node *node)
{
    struct group *group = node->group;
    /* INFO goes first, so that a new process is known for what it is before its PONG counts. */
    maintain_info(node);
    struct link_pace pace = {
        .down_after_ms = group->settings.down_after_ms,
        /* When a whole site is lost, dialling it again and again would take the time that the failovers need. */
        .shortest_retry_ms = group->supervisor->doubted_groups,
        .longest_retry_ms = longest_retry_ms(node),
        .phase_ms = group_phase_ms(group),
    };
    group_due(group, link_maintain(group->supervisor, &node->link, pace));
}
