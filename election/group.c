/* One pass over a group, and the upkeep that belongs to no other part. */
#include "election/core.h"

#include <inttypes.h>
#include <stdlib.h>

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

void group_free(struct group *group)
{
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

static void watch_replica(struct group *group, struct node *node)
{
    int64_t silent_ms = link_silent_since(group->supervisor, &node->link);
    bool down = silent_ms && group_due(group, silent_ms + group->settings.down_after_ms + 1);
    bool healthy = node_is_in_sync(node) && !down && !link_is_lost(&node->link);
    node->healthy_ms = !healthy ? 0 : node->healthy_ms ? node->healthy_ms : group_now(group);
    node->deposed &= !healthy || node->info_stamp < group->switch_stamp;
    /* It may be back at only one of its other addresses, which must then be learnt as a node. */
    if (link_is_lost(&node->link))
        node->alias_count = 0;
    if (down == (node->sdown_ms != 0))
        return;
    node->sdown_ms = down ? group_now(group) : 0;
    if (node->forgotten)
        return;
    if (down)
        announce_because(group, EVENT_SDOWN, &node->link, "no valid reply for %" PRId64 " ms",
                         group_now(group) - silent_ms);
    else
        announce(group, EVENT_SDOWN_OVER, &node->link);
}

/* Forgotten replicas stay while they might be needed, and members until a majority of them all has been heard. */
static void finish_reset(struct group *group)
{
    int64_t end_ms = group->reset_ms + RELEARN_HELLOS * group->supervisor->options.periods.publish_ms;
    if (!group->reset_ms || !group_due(group, end_ms) || group->failover.phase != PHASE_IDLE ||
        group->switchover.cause || ballot_backs_another(group))
        return;
    bool may_shrink = group_listed_members(group) + 1 >= group_strength(group).majority;
    bool may_drop = primary_is_sound(group) && group->primary->info_ms >= end_ms;
    if (!may_drop && primary_is_sound(group))
        node_refresh(group->primary, group->primary->info_stamp);
    FOR_EACH_SAFE (member, group->members)
        if (member->forgotten && may_shrink)
            group_drop_member(group, member, "it has not been heard since SENTINEL RESET");
    FOR_EACH_SAFE (node, group->nodes)
        if (node->forgotten && may_drop)
            group_drop_replica(node, "the primary has not listed it since SENTINEL RESET");
    if (may_shrink)
        roster_drop_unmet(&group->roster, NULL);
    if (may_shrink && may_drop)
        group->reset_ms = 0;
}

static void decide(struct group *group)
{
    FOR_EACH (node, group->nodes) {
        if (node == group->primary)
            continue;
        watch_replica(group, node);
        stranger_judge(node);
    }
    if (group->succession.node)
        return;
    restart_advance(group);
    doubt_advance(group);
    opinions_advance(group);
    finish_reset(group);
    roster_advance(group);
    failback_advance(group);
    campaign_advance(group);
    failover_advance(group);
    repair_advance(group);
}

void group_advance(struct group *group)
{
    if (group->hold_until_ms && group_due(group, group->hold_until_ms)) {
        group->hold_until_ms = 0;
        announce_because(group, EVENT_HOLD_OVER, &group->primary->link, "automatic failover is allowed again");
    }
    members_advance(group);
    succession_advance(group);
    if (!group->supervisor->tilt_ms)
        decide(group);
    gossip_advance(group);
    FOR_EACH (node, group->nodes)
        node_maintain(node);
}
