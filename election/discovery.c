/* Bringing a cluster's shards, and their nodes, into line with what CLUSTER NODES says. */
#include "election/core.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    SHORT_ID = 8
};

struct reading {
    struct group *parent;
    const struct topology *topology;
    const struct node *via;
    struct place {
        struct group *shard; /* that the node of this index belongs to, or null */
        bool taken;          /* that shard has it already */
    } *places;
};

static int compare_id(const void *id, const void *entry)
{
    return strcmp(id, ((const struct topology_node *)entry)->id);
}

const struct topology_node *topology_find(const struct topology *topology, const char *id)
{
    return bsearch(id, topology->nodes, topology->node_count, sizeof *topology->nodes, compare_id);
}

static struct place *place_of(const struct reading *reading, const struct topology_node *entry)
{
    return &reading->places[entry - reading->topology->nodes];
}

/* A node that has met no other does not know its own address. */
static const struct address *address_of(const struct reading *reading, const struct topology_node *entry)
{
    return entry->address.port ? &entry->address : entry->myself ? &reading->via->link.address : nullptr;
}

/* Whose cluster it is. */

static bool lists_address(const struct topology *topology, const struct node *node)
{
    for (size_t i = 0; i < topology->node_count; i++)
        if (link_is_at(&node->link, &topology->nodes[i].address))
            return true;
    return false;
}

/* A node that has left, or whose address another cluster has taken, must not replace what we know. Its own id proves
 * nothing, since a reset may keep it. Addresses count too, for a cluster that was built again in place. */
static bool is_same_cluster(const struct group *group, const struct topology *topology)
{
    const struct topology_node *anchor = topology_find(topology, group->trusted_run_id);
    if (!group->trusted_run_id[0] || !group->nodes->next || (anchor && !anchor->myself))
        return true;
    FOR_EACH_SHARD (each, group)
        FOR_EACH (node, each->nodes) {
            const struct topology_node *entry = topology_find(topology, node->cluster_id);
            if (entry && !entry->myself)
                return true;
        }
    int known = 0, listed = 0;
    FOR_EACH (node, group->nodes) {
        known++;
        listed += lists_address(topology, node);
    }
    return 2 * listed > known;
}

/* What a restart needs to find the cluster again: addresses, and one id to know it by. */
static void remember_nodes(const struct reading *reading)
{
    struct group *group = reading->parent;
    const struct topology *topology = reading->topology;
    FOR_EACH_SAFE (node, group->nodes)
        if (node != group->primary && node != reading->via && !lists_address(topology, node))
            node_remove(node);
    for (size_t i = 0; i < topology->node_count && i < MAX_REPLICAS; i++) {
        const struct address *address = &topology->nodes[i].address;
        if (address->port && !group_find_node(group, address) && node_new(group, address))
            save_request(group->supervisor, group);
    }
    if (strcmp(group->trusted_run_id, topology->nodes[0].id) != 0) {
        TEXT_SET(group->trusted_run_id, topology->nodes[0].id);
        save_request(group->supervisor, group);
    }
}

/* Shards. */

static char *make_name(const struct group *parent, const struct group *group, const char *id)
{
    char *name = memory_format("%s/%.*s", parent->name, SHORT_ID, id);
    const struct group *holder = supervisor_find_group(parent->supervisor, slice_of(name));
    if (!holder || holder == group)
        return name;
    free(name);
    return memory_format("%s/%s", parent->name, id);
}

struct slice shard_name_cluster(const char *name)
{
    const char *slash = strrchr(name, '/');
    size_t digits = slash ? strspn(slash + 1, "0123456789abcdef") : 0;
    bool is_shard = (digits == SHORT_ID || digits == ID_SIZE - 1) && !slash[1 + digits];
    return is_shard ? (struct slice){name, (size_t)(slash - name)} : slice_of(name);
}

/* Every member comes to the same name, and a failover keeps it. So do the open alerts of a node that is down. */
static void settle_name(struct group *group)
{
    const char *smallest = group->primary->cluster_id;
    FOR_EACH (node, group->nodes) {
        if (node->sdown_ms)
            return;
        smallest = strcmp(node->cluster_id, smallest) < 0 ? node->cluster_id : smallest;
    }
    char *name = make_name(group->shard->parent, group, smallest);
    if (supervisor_find_group(group->supervisor, slice_of(name)))
        free(name);
    else
        directory_rename(group, name);
}

static struct group *add_shard(const struct reading *reading, const struct topology_node *entry)
{
    struct group *parent = reading->parent;
    if (HASH_CNT(by_name, parent->supervisor->groups) >= MAX_GROUPS) {
        if (!parent->limit_reported)
            announce_because(parent, EVENT_LIMIT, &parent->primary->link, "shards beyond %d groups in all are ignored",
                             MAX_GROUPS);
        parent->limit_reported = true;
        return nullptr;
    }
    struct group *group = group_new(parent->supervisor, make_name(parent, nullptr, entry->id), &parent->settings);
    group->shard = memory_new(sizeof *group->shard);
    group->shard->parent = parent;
    group->blank = true;
    group->primary = node_new(group, address_of(reading, entry));
    TEXT_SET(group->primary->cluster_id, entry->id);
    DL_APPEND2(parent->cluster->shards, group, shard->prev, shard->next);
    directory_add(group);
    schedule_add(group);
    shard_inherit(group);
    return group;
}

static void take_slots(struct group *group, const struct topology *topology, const struct topology_node *entry)
{
    struct cluster_shard *shard = group->shard;
    shard->ranges = memory_resize(shard->ranges, entry->range_count, sizeof *shard->ranges);
    memcpy(shard->ranges, topology->ranges + entry->first_range, entry->range_count * sizeof *shard->ranges);
    shard->range_count = entry->range_count;
    shard->slots = entry->slots;
}

static void take_primary(struct group *group, const struct topology *topology, const struct topology_node *entry)
{
    struct cluster_shard *shard = group->shard;
    take_slots(group, topology, entry);
    shard->epoch = greater(shard->epoch, entry->config_epoch);
    if (entry->failed != (shard->failed_ms != 0))
        group_touch(group);
    shard->failed_ms = !entry->failed ? 0 : shard->failed_ms ? shard->failed_ms : group_now(group);
}

/* A node may be behind what another has told us, so a lower epoch counts only if both nodes have changed roles. */
static void consider_heir(struct node *heir, const struct topology *topology, const struct topology_node *entry)
{
    struct group *group = heir->group;
    if (entry->config_epoch <= group->shard->epoch &&
        (group->primary->info.role != ROLE_REPLICA || group->primary->info_stamp < group->switch_stamp ||
         heir->info.role != ROLE_PRIMARY))
        return;
    take_slots(group, topology, entry);
    shard_note_heir(group, heir, entry->config_epoch);
}

/* Follows the shard's slots to its primary or to another of its nodes. Null if none of them owns any. */
static const struct topology_node *follow_owner(struct group *group, const struct topology *topology)
{
    const struct topology_node *entry = topology_find(topology, group->primary->cluster_id);
    if (entry && entry->slots) {
        take_primary(group, topology, entry);
        return entry;
    }
    FOR_EACH (node, group->nodes) {
        entry = topology_find(topology, node->cluster_id);
        if (entry && entry->slots) {
            consider_heir(node, topology, entry);
            return entry;
        }
    }
    return nullptr;
}

static void place_owners(const struct reading *reading)
{
    const struct topology *topology = reading->topology;
    for (struct group *group = reading->parent->cluster->shards, *next; group; group = next) {
        next = group->shard->next;
        const struct topology_node *entry = follow_owner(group, topology);
        if (entry && !place_of(reading, entry)->shard) {
            place_of(reading, entry)->shard = group;
        } else {
            announce_because(group, EVENT_MONITOR_OVER, &group->primary->link, "it owns no slot any more");
            group_discard(group);
        }
    }
    for (const struct topology_node *entry = topology->nodes; entry < topology->nodes + topology->node_count; entry++) {
        struct place *place = place_of(reading, entry);
        if (!entry->slots || place->shard || !address_of(reading, entry))
            continue;
        place->shard = add_shard(reading, entry);
        if (place->shard)
            take_primary(place->shard, topology, entry);
    }
}

/* Nodes. */

/* The shard that the entry owns or replicates, or null. */
static struct group *home_of(const struct reading *reading, const struct topology_node *entry)
{
    const struct topology_node *owner = entry->slots ? entry : topology_find(reading->topology, entry->primary_id);
    return owner ? place_of(reading, owner)->shard : nullptr;
}

/* A deposed primary belongs to no shard until it has learnt of its successor, and nor do those that still follow it. */
static bool stays(const struct reading *reading, const struct node *node, const struct topology_node *entry)
{
    const struct group *home = home_of(reading, entry);
    if (home)
        return home == node->group;
    FOR_EACH (other, node->group->nodes)
        if (strcmp(other->cluster_id, entry->primary_id) == 0)
            return true;
    /* The contact may hear of its new role many seconds after we have. */
    return node->deposed || node_upstream(node);
}

static void move_node(struct node *node, const struct address *address)
{
    struct supervisor *supervisor = node->group->supervisor;
    link_close(supervisor, &node->link);
    void *transport = node->link.transport;
    link_init(supervisor, &node->link, address);
    node->link.node = node;
    node->link.transport = transport;
    group_touch(node->group);
}

static void review_node(const struct reading *reading, struct node *node)
{
    const struct topology_node *entry = topology_find(reading->topology, node->cluster_id);
    if (!node_is_in_use(node) && (!entry || !stays(reading, node, entry))) {
        group_touch(node->group);
        group_drop_replica(node, entry ? "it has left this shard" : "it has left the cluster");
        return;
    }
    if (!entry)
        return;
    place_of(reading, entry)->taken |= home_of(reading, entry) == node->group;
    node->no_failover = entry->no_failover;
    /* The cluster drops an address when another node answers there. */
    const struct address *address = address_of(reading, entry);
    if (node->stranger != !address)
        group_touch(node->group);
    node->stranger = !address;
    if (address && !link_is_at(&node->link, address))
        move_node(node, address);
}

static void add_replicas(const struct reading *reading, uint64_t known_serial)
{
    const struct topology *topology = reading->topology;
    for (const struct topology_node *entry = topology->nodes; entry < topology->nodes + topology->node_count; entry++) {
        struct group *home = place_of(reading, entry)->taken ? nullptr : home_of(reading, entry);
        struct node *node = home && address_of(reading, entry) ? node_new(home, address_of(reading, entry)) : nullptr;
        if (!node)
            continue;
        TEXT_SET(node->cluster_id, entry->id);
        node->no_failover = entry->no_failover;
        group_touch(home);
        if (home->serial <= known_serial)
            announce(home, EVENT_REPLICA, &node->link);
    }
}

static void introduce(struct group *group)
{
    announce_with(group, EVENT_MONITOR, &group->primary->link, "quorum %d", (int)group->settings.quorum);
    FOR_EACH (node, group->nodes)
        if (node != group->primary)
            announce(group, EVENT_REPLICA, &node->link);
}

static void read_cluster(struct node *via, const struct topology *topology)
{
    struct group *parent = via->group;
    struct reading reading = {parent, topology, via, memory_new(topology->node_count * sizeof *reading.places)};
    uint64_t known_serial = parent->supervisor->serials;
    remember_nodes(&reading);
    place_owners(&reading);
    FOR_EACH_SHARD (group, parent)
        FOR_EACH_SAFE (node, group->nodes)
            review_node(&reading, node);
    add_replicas(&reading, known_serial);
    FOR_EACH_SHARD (group, parent) {
        settle_name(group);
        if (group->serial > known_serial)
            introduce(group);
    }
    /* The slots of a primary with no address are as good as nobody's. */
    parent->cluster->unassigned_slots = CLUSTER_SLOTS;
    FOR_EACH_SHARD (group, parent)
        parent->cluster->unassigned_slots -= group->shard->slots;
    parent->cluster->unassigned_slots = (int)greater(parent->cluster->unassigned_slots, 0);
    free(reading.places);
}

static void hear_contact(struct node *contact, const struct topology *topology)
{
    struct group *group = contact->group;
    struct cluster *cluster = group->cluster;
    cluster->contact_is_ours = topology && is_same_cluster(group, topology);
    if (topology && !cluster->contact_is_ours)
        announce_refusal(group, &contact->link, "Its topology", "it is no longer a node of this cluster");
    if (!cluster->contact_is_ours)
        return;
    /* A node that hears of a demotion before it hears of the promotion shows the slots as nobody's for a moment. */
    cluster->reading_skipped = cluster->read_ms && !cluster->reading_skipped &&
                               CLUSTER_SLOTS - topology->assigned_slots > cluster->unassigned_slots;
    cluster->read_ms = group_now(group);
    if (topology->node_timeout_ms)
        cluster->node_timeout_ms = topology->node_timeout_ms;
    if (!cluster->reading_skipped)
        read_cluster(contact, topology);
}

/* A shard's node is asked whether it has been promoted, what it knows before it is, or whom it would vote for. */
static void hear_shard_node(struct node *node, const struct topology *topology, uint64_t before)
{
    const struct topology_node *entry = topology ? topology_find(topology, node->cluster_id) : nullptr;
    if (!entry || !entry->myself)
        return;
    follow_owner(node->group, topology);
    if (entry->slots)
        shards_count_voter(node, topology, before);
}

void topology_receive(struct node *node, const struct topology *topology)
{
    uint64_t before = node->topology_stamp;
    node->topology_stamp = node->topology_pending;
    node->topology_pending = 0;
    if (node->group->cluster)
        hear_contact(node, topology);
    else
        hear_shard_node(node, topology, before);
}
