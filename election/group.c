/* One pass over a group, and the upkeep that belongs to no other part. */
#include "election/core.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    RELEARN_HELLOS = 3 /* after SENTINEL RESET, whatever is still there has shown itself by then */
};

bool group_lists(const struct group *group, const struct node *node)
{
    return node != group->primary && !node->forgotten;
}

int group_listed_replicas(const struct group *group)
{
    int count = 0;
    FOR_EACH (node, group->nodes)
        count += group_lists(group, node);
    return count;
}

struct group *group_new(struct supervisor *supervisor, char *name, const struct group_settings *settings)
{
    struct group *group = memory_new(sizeof *group);
    group->name = name;
    group->serial = ++supervisor->serials;
    group->supervisor = supervisor;
    group->added_ms = supervisor->now_ms;
    group->ballot.opens_ms = supervisor->lost_leases_ms;
    group_settings_copy(&group->settings, settings);
    return group;
}

static void discard(struct group *group)
{
    struct supervisor *supervisor = group->supervisor;
    campaign_end(group);
    supervisor->lost_leases_ms = greater(supervisor->lost_leases_ms, group->ballot.lease_until_ms);
    FOR_EACH (node, group->nodes)
        effect_add(supervisor, EFFECT_FORGET, &node->link);
    while (group->members)
        member_remove(group, group->members);
    supervisor->doubted_groups -= group->doubt.cause != CAUSE_NONE;
    directory_remove(group);
    schedule_remove(group);
    pointers_remove(&supervisor->unsaved, group);
    pointers_remove(&supervisor->saving, group);
    pointers_add(&supervisor->removed_groups, group);
}

void group_discard(struct group *group)
{
    if (group->cluster) {
        FOR_EACH_SHARD (each, group)
            discard(each);
        group->cluster->shards = nullptr;
    }
    if (group->shard)
        DL_DELETE2(group->shard->parent->cluster->shards, group, shard->prev, shard->next);
    discard(group);
}

void group_free(struct group *group)
{
    if (group->shard)
        free(group->shard->ranges);
    free(group->shard);
    free(group->cluster);
    FOR_EACH_SAFE (node, group->nodes)
        node_free(node);
    FOR_EACH_SAFE (member, group->members)
        free(member);
    group_settings_free(&group->settings);
    lineage_free(&group->lineage);
    roster_free(&group->roster);
    free(group->name);
    free(group);
}

void group_drop_replica(struct node *node, const char *why)
{
    announce_because(node->group, EVENT_FORGOTTEN, &node->link, "%s", why);
    node_remove(node);
}

void group_drop_member(struct group *group, struct member *member, const char *why)
{
    announce_because(group, EVENT_FORGOTTEN, &member->peer->link, "%s", why);
    member_remove(group, member);
    save_request(group->supervisor, group);
}

bool group_finds_silent(struct group *group, const struct link *link)
{
    int64_t silent_ms = link_silent_since(group->supervisor, link);
    return silent_ms && group_due(group, silent_ms + group->settings.down_after_ms + 1);
}

void group_watch(struct group *group, const struct link *link, int64_t *sdown_ms, bool listed)
{
    bool down = group_finds_silent(group, link);
    if (down == (*sdown_ms != 0))
        return;
    *sdown_ms = down ? group_now(group) : 0;
    if (listed && down)
        announce_because(group, EVENT_SDOWN, link, "no valid reply for %" PRId64 " ms",
                         group_now(group) - link_silent_since(group->supervisor, link));
    else if (listed)
        announce(group, EVENT_SDOWN_OVER, link);
}

static void watch_replica(struct group *group, struct node *node)
{
    group_watch(group, &node->link, &node->sdown_ms, !node->forgotten);
    bool healthy = node_is_in_sync(node) && !node->sdown_ms && !link_is_lost(&node->link);
    node->healthy_ms = !healthy ? 0 : node->healthy_ms ? node->healthy_ms : group_now(group);
    node->deposed &= !healthy || node->info_stamp < group->switch_stamp;
    /* It may be back at only one of its other addresses, which must then be learnt as a node. */
    if (link_is_lost(&node->link))
        node->alias_count = 0;
}

/* Forgotten replicas stay while they might be needed, and members until a majority of them all has been heard. */
static void finish_reset(struct group *group)
{
    int64_t end_ms = group->reset_ms + RELEARN_HELLOS * group->supervisor->options.periods.publish_ms;
    if (!group->reset_ms || !group_due(group, end_ms) || group->failover.phase != PHASE_IDLE ||
        group->switchover.cause || ballot_backs_another(group))
        return;
    bool may_shrink = group_listed_members(group) + 1 >= group_strength(group).majority;
    bool may_drop = group->cluster || (primary_is_sound(group) && group->primary->info_ms >= end_ms);
    if (!may_drop && primary_is_sound(group))
        node_refresh(group->primary, group->primary->info_stamp);
    FOR_EACH_SAFE (member, group->members)
        if (member->forgotten && may_shrink)
            group_drop_member(group, member, "it has not been heard since SENTINEL RESET");
    FOR_EACH_SAFE (node, group->nodes)
        if (node->forgotten && may_drop)
            group_drop_replica(node, "the primary has not listed it since SENTINEL RESET");
    if (may_shrink)
        roster_drop_unmet(&group->roster, nullptr);
    if (may_shrink && may_drop)
        group->reset_ms = 0;
}

void group_decide(struct group *group)
{
    bool is_ordinary = !group->shard;
    FOR_EACH (node, group->nodes) {
        if (node == group->primary)
            continue;
        watch_replica(group, node);
        if (is_ordinary)
            stranger_judge(node);
    }
    if (group->succession.node || (group->shard && group->shard->heir))
        return;
    if (is_ordinary)
        restart_advance(group);
    doubt_advance(group);
    opinions_advance(group);
    finish_reset(group);
    if (is_ordinary)
        roster_advance(group);
    failback_advance(group);
    campaign_advance(group);
    failover_advance(group);
    if (is_ordinary && !group->primary->info.cluster_enabled)
        repair_advance(group);
}

static void advance_cluster(struct group *group)
{
    if (!group->supervisor->tilt_ms) {
        finish_reset(group);
        roster_advance(group);
    }
    cluster_advance(group);
    gossip_advance(group);
}

void group_advance(struct group *group)
{
    if (group->shard) {
        members_recheck(group);
        shard_advance(group);
        return;
    }
    if (group->hold_until_ms && group_due(group, group->hold_until_ms)) {
        group->hold_until_ms = 0;
        announce_because(group, EVENT_HOLD_OVER, &group->primary->link, "automatic failover is allowed again");
    }
    members_advance(group);
    if (group->cluster) {
        advance_cluster(group);
        return;
    }
    succession_advance(group);
    if (!group->supervisor->tilt_ms)
        group_decide(group);
    gossip_advance(group);
    FOR_EACH (node, group->nodes)
        node_maintain(node);
}
