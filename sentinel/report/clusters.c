/* A Redis Cluster as a whole, and the slots of its shards. */
#include "conf/setting.h"
#include "sentinel/report/parts.h"

#include <stdlib.h>

static json_t *describe_cluster(const struct group *group)
{
    const struct cluster *cluster = group->cluster;
    struct electorate electorate = cluster_electorate(group);
    char *mode = setting_show(setting_find(&group_table, slice_of("cluster-failover")), &group->settings);
    json_t *json = json_pack("{so sb ss si si si si}", "name", json_text(group->name), "discovered",
                             cluster->read_ms != 0, "cluster_failover", mode, "uncovered_slots",
                             cluster->read_ms ? cluster->uncovered_slots : CLUSTER_SLOTS, "shards", electorate.size,
                             "primaries_at_hand", electorate.present, "primaries_needed", electorate.needed);
    free(mode);
    return json;
}

json_t *describe_clusters(const struct report_sources *sources, const struct report_query *query)
{
    json_t *clusters = json_array();
    const struct group *group = query->cursor ? nullptr : query->group ? query->group : sources->supervisor->groups;
    for (; group; group = query->group ? nullptr : group->by_name.next)
        if (group->cluster)
            json_array_append_new(clusters, describe_cluster(group));
    return clusters;
}

void describe_shard(json_t *json, const struct group *group)
{
    const struct cluster_shard *shard = group->shard;
    json_t *slots = json_array();
    for (size_t i = 0; i < shard->range_count; i++)
        json_array_append_new(slots, json_pack("[ii]", shard->ranges[i].first, shard->ranges[i].last));
    json_object_update_new(json, json_pack("{so si so}", "cluster", json_text(shard->parent->name), "slot_count",
                                           shard->slots, "slots", slots));
}
