/* A cluster as a whole: the node that it is read through, its voters, and which slots are served. */
#include "election/core.h"

#include <stdlib.h>

enum {
    NEXT_CONTACT_MS = 50, /* between attempts, when node after node fails */
    SILENT_CONTACT_MS = 2000,
};

void cluster_begin(struct group *group)
{
    group->cluster = memory_new(sizeof *group->cluster);
    group->cluster->contact = group->primary;
    group->cluster->node_timeout_ms = DEFAULT_NODE_TIMEOUT_MS;
    group->cluster->contact_ms = group_now(group);
}

struct group *cluster_find_node(const struct group *group, const struct address *address)
{
    FOR_EACH_SHARD (each, group)
        if (group_find_node(each, address))
            return each;
    return nullptr;
}

struct electorate cluster_electorate(const struct group *group)
{
    struct electorate electorate = {};
    FOR_EACH_SHARD (each, group) {
        electorate.size++;
        electorate.present += !each->doubt.cause && !link_is_lost(&each->primary->link);
        electorate.gone += each->doubt.odown_ms != 0;
    }
    electorate.needed = electorate.size / 2 + 1;
    return electorate;
}

void cluster_share_settings(struct group *group)
{
    FOR_EACH_SHARD (each, group) {
        group_settings_free(&each->settings);
        group_settings_copy(&each->settings, &group->settings);
        group_touch(each);
    }
}

void node_ask_topology(struct node *node)
{
    if (node->link.state != LINK_UP || node->topology_pending)
        return;
    node->topology_pending = supervisor_stamp(node->group->supervisor);
    node->topology_asked_ms = group_now(node->group);
    effect_add(node->group->supervisor, EFFECT_TOPOLOGY, &node->link);
}

static bool contact_has_failed(struct group *group)
{
    const struct cluster *cluster = group->cluster;
    const struct node *contact = cluster->contact;
    if (contact->link.failures > 1 || (contact->topology_stamp > contact->connect_stamp && !cluster->contact_is_ours))
        return group_due(group, cluster->contact_ms + NEXT_CONTACT_MS);
    return group_due(group, greater(cluster->contact_ms, cluster->read_ms) +
                                group->supervisor->options.periods.ping_ms + SILENT_CONTACT_MS);
}

static void change_contact(struct group *group)
{
    struct cluster *cluster = group->cluster;
    struct node *former = cluster->contact;
    link_close(group->supervisor, &former->link);
    former->link.failures = 0;
    former->link.answered = former->subscribed = false;
    former->topology_stamp = 0;
    former->topology_asked_ms = 0;
    cluster->contact = former->next ? former->next : group->nodes;
    cluster->contact_ms = group_now(group);
    cluster->contact_is_ours = false;
}

static void maintain_contact(struct group *group)
{
    if (group->nodes->next && contact_has_failed(group))
        change_contact(group);
    struct node *contact = group->cluster->contact;
    node_maintain(contact);
    if (contact->link.state == LINK_UP && !contact->topology_pending &&
        group_due(group, next_beat(contact->topology_asked_ms, group->supervisor->options.periods.ping_ms,
                                   group_phase_ms(group))))
        node_ask_topology(contact);
}

static void report_coverage(struct group *group)
{
    struct cluster *cluster = group->cluster;
    int down = 0;
    FOR_EACH_SHARD (each, group)
        down += each->shard->uncovered ? each->shard->slots : 0;
    bool unknown = !cluster->read_ms && group_due(group, group->added_ms + group->settings.down_after_ms);
    int uncovered = unknown ? CLUSTER_SLOTS : down + cluster->unassigned_slots;
    const struct link *link = &group->primary->link;
    if (uncovered > cluster->uncovered_slots && unknown)
        announce_because(group, EVENT_UNCOVERED, link, "no node of the cluster has given its topology");
    else if (uncovered > cluster->uncovered_slots)
        announce_because(group, EVENT_UNCOVERED, link,
                         "%d of %d slots are not served: %d have a primary that is down, and %d have none", uncovered,
                         CLUSTER_SLOTS, down, cluster->unassigned_slots);
    else if (!uncovered && cluster->uncovered_slots)
        announce_because(group, EVENT_UNCOVERED_OVER, link, "all %d slots are served", CLUSTER_SLOTS);
    cluster->uncovered_slots = uncovered;
}

void cluster_advance(struct group *group)
{
    maintain_contact(group);
    FOR_EACH_SHARD (each, group)
        if (shard_inherit(each))
            group_touch(each);
    if (!group->supervisor->tilt_ms)
        report_coverage(group);
}
