#include "election/core.h"

#include <stdlib.h>

static void take_nodes(const struct group *group, const struct node *primary, struct group_record *record)
{
    size_t count = 0;
    FOR_EACH (node, group->nodes)
        count++;
    record->replicas = memory_resize(nullptr, count, sizeof *record->replicas);
    FOR_EACH (node, group->nodes)
        if (node != primary)
            record->replicas[record->replica_count++] =
                (struct replica_record){node->link.address, node->info.priority, node->forgotten};
}

static void take_members(const struct group *group, struct group_record *record)
{
    record->members = memory_resize(nullptr, (size_t)group_strength(group).voters, sizeof *record->members);
    FOR_EACH (member, group->members) {
        struct member_record *entry = &record->members[record->member_count++];
        *entry = (struct member_record){.address = member->peer->link.address, .forgotten = member->forgotten};
        entry->replaced = member->replaced;
        TEXT_SET(entry->id, member->peer->id);
    }
}

void group_record_take(const struct group *group, struct group_record *record)
{
    const struct node *heir = group->succession.node;
    const struct node *primary = heir ? heir : group->primary;
    *record = (struct group_record){
        .primary = primary->link.address,
        .primary_priority = primary->info.priority,
        .config_epoch = group_newest_epoch(group),
        .vote_epoch = group->ballot.epoch,
        .blank = group->blank,
        .cluster = group->cluster != nullptr,
    };
    const char *run_id = heir ? group->succession.outcome.run_id : group->trusted_run_id;
    bool is_guess = heir ? group->succession.run_id_guessed : group->doubt.run_id_guessed;
    TEXT_SET(record->primary_run_id, is_guess && run_id[0] ? UNKNOWN_RUN_ID : run_id);
    TEXT_SET(record->former_run_id, heir ? "" : group->doubt.former_run_id);
    TEXT_SET(record->former_history, heir ? "" : group->doubt.former_history);
    TEXT_SET(record->vote_leader, group->ballot.leader);
    if (group_is_held(group))
        record->hold_until_unix_ms = group->hold_until_ms + group->supervisor->options.unix_offset_ms;
    lineage_copy(&record->lineage, &group->lineage);
    roster_copy(&record->roster, &group->roster);
    if (heir && group->succession.outcome.history[0])
        TEXT_SET(record->lineage.current, group->succession.outcome.history);
    take_nodes(group, primary, record);
    take_members(group, record);
}

void group_record_free(struct group_record *record)
{
    lineage_free(&record->lineage);
    roster_free(&record->roster);
    free(record->replicas);
    free(record->members);
    *record = (struct group_record){};
}

static void restore_nodes(struct group *group, const struct group_record *record)
{
    group->primary = node_new(group, &record->primary);
    if (record->primary_run_id[0])
        group->primary->info.priority = record->primary_priority;
    for (size_t i = 0; i < record->replica_count; i++) {
        const struct replica_record *entry = &record->replicas[i];
        struct node *node = group_find_node(group, &entry->address) ? nullptr : node_new(group, &entry->address);
        if (node) {
            node->info.priority = entry->priority;
            node->forgotten = entry->forgotten;
        }
        if (entry->forgotten)
            group->reset_ms = group_now(group);
    }
}

static void restore_members(struct group *group, const struct group_record *record)
{
    for (size_t i = 0; i < record->member_count; i++) {
        const struct member_record *entry = &record->members[i];
        if (member_find(group, entry->id) || roster_has_retired(&group->roster, entry->id) ||
            strcmp(entry->id, group->supervisor->options.id) == 0)
            continue;
        struct member *member = member_add(group, entry->id, &entry->address);
        if (member) {
            member->forgotten = entry->forgotten;
            member->replaced = entry->replaced;
        }
        if (entry->forgotten)
            group->reset_ms = group_now(group);
    }
}

void group_restore(struct group *group, const struct group_record *record)
{
    struct supervisor *supervisor = group->supervisor;
    group->config_epoch = record->config_epoch;
    group->ballot.epoch = group->ballot.granted_epoch = record->vote_epoch;
    TEXT_SET(group->ballot.leader, record->vote_leader);
    TEXT_SET(group->ballot.granted_leader, record->vote_leader);
    TEXT_SET(group->trusted_run_id, record->primary_run_id);
    group->doubt.run_id_guessed = strcmp(record->primary_run_id, UNKNOWN_RUN_ID) == 0;
    TEXT_SET(group->doubt.former_run_id, record->former_run_id);
    TEXT_SET(group->doubt.former_history, record->former_history);
    supervisor->current_epoch = greater(supervisor->current_epoch, greater(record->config_epoch, record->vote_epoch));
    if (record->hold_until_unix_ms > 0)
        group->hold_until_ms = lesser(record->hold_until_unix_ms, MAX_EPOCH) - supervisor->options.unix_offset_ms;
    lineage_copy(&group->lineage, &record->lineage);
    roster_copy(&group->roster, &record->roster);
    restore_nodes(group, record);
    restore_members(group, record);
    if (record->cluster)
        cluster_begin(group);
}
