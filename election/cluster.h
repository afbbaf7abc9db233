/* Redis Cluster. The configured cluster is a group that holds the settings, the members, the hold and every node's
 * address, and is saved. It reads the topology and exchanges hellos through one node, and decides nothing. Each shard
 * that owns slots is a group of its own, which is not saved: it doubts and elects as any group does, but its nodes and
 * its primary are whatever the cluster says. Only the core writes here. */
#pragma once

#include "election/group.h"
#include "election/topology.h"

/* The group's `primary` is the configured address, whatever its role. */
struct cluster {
    struct group *shards; /* follow shard->next */
    struct node *contact;
    int64_t contact_ms; /* since when it is that */
    bool contact_is_ours;
    int64_t read_ms; /* when a topology was last accepted, or 0 */
    int64_t node_timeout_ms;
    int unassigned_slots;
    bool reading_skipped;
    int uncovered_slots;     /* as last reported */
    int64_t rescue_until_ms; /* a takeover has restored the majority, and the other lost shards may follow it */
};

/* What the other shards were last woken for. */
struct shard_news {
    int64_t odown_ms;
    enum cause cause;
    bool lost;
};

struct cluster_shard {
    struct group *parent;
    struct group *prev, *next;
    struct slot_range *ranges;
    size_t range_count;
    int slots;
    int64_t epoch;     /* the cluster's configuration epoch of the primary */
    int64_t failed_ms; /* since when the cluster flags the primary as failed, or 0 */
    bool uncovered;
    struct shard_news news;
    struct node *heir; /* it owns the slots now, and the leader's note is awaited; or null */
    int64_t heir_epoch, heir_ms;

    /* Of this supervisor as the leader. */
    uint64_t roll_stamp; /* the other primaries' topologies count after this */
    int64_t roll_ms;
    int answered, willing; /* of them; those that are willing know the target as this shard's replica */
    enum role_change order;
};

#define FOR_EACH_SHARD(item, parent) \
    for (struct group *item = (parent)->cluster->shards; item; item = item->shard->next)

/* The only kind that Sentinel clients are told of. */
static inline bool group_is_ordinary(const struct group *group)
{
    return !group->cluster && !group->shard;
}

/* The cluster of a shard, and otherwise the group itself. */
static inline struct group *group_owner(const struct group *group)
{
    return group->shard ? group->shard->parent : (struct group *)group;
}

/* Rises with each change of primary. */
static inline int64_t group_epoch(const struct group *group)
{
    return group->shard ? group->shard->epoch : group->config_epoch;
}

/* The cluster's own voters are its primaries that own slots. */
struct electorate {
    int size;
    int needed;
    int present; /* not in doubt, and connected */
    int gone;    /* objectively down */
};

/* Of a cluster. */
struct electorate cluster_electorate(const struct group *group);

/* What the cluster puts in the way of a shard's failover, were its primary agreed to be down. */
enum obstacle shard_obstacle(const struct group *group);

/* For how much longer this node of a shard must not stand for election, or 0. */
int64_t shard_bar_ms(const struct node *node);

/* The cluster's part of a name that has the form of a shard's, and otherwise all of it. The shard may be gone. */
struct slice shard_name_cluster(const char *name);

/* The rest is for the core. */

/* cluster.c */

void cluster_begin(struct group *group);
void cluster_advance(struct group *group);

/* Gives the shards the cluster's settings. */
void cluster_share_settings(struct group *group);

/* The shard that has this node, or null. */
struct group *cluster_find_node(const struct group *group, const struct address *address);

/* Asks for CLUSTER NODES, unless an answer is due. */
void node_ask_topology(struct node *node);

/* discovery.c. The topology is null if it was refused. */

void topology_receive(struct node *node, const struct topology *topology);

/* shard.c */

void shard_advance(struct group *group);

/* Gives it the cluster's members, hold and standing as a voter. Returns whether that changed anything. */
bool shard_inherit(struct group *group);

/* The cluster says that this node owns the shard's slots now. */
void shard_note_heir(struct group *group, struct node *heir, int64_t epoch);

/* Another supervisor knows of a primary that we do not. */
void shard_look_again(struct group *group);

/* Counts a primary's topology in the roll call of each shard that has one open. `before` stamps its last one. */
void shards_count_voter(const struct node *voter, const struct topology *topology, uint64_t before);

/* The leader's last phase. */
void shard_promote(struct group *group);
