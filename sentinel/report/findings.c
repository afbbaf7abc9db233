/* What will hurt later, as far as one supervisor can tell. picketctl adds what takes the whole fleet to see. */
#include "base/memory.h"
#include "base/words.h"
#include "conf/config.h"
#include "net/clock.h"
#include "notify/webhooks.h"
#include "sentinel/report/parts.h"

#include <inttypes.h>

enum {
    SMALL_BACKLOG_BYTES = 16 << 20,
    CERTIFICATE_WARNING_DAYS = 21,
    DAY_S = 24 * 3600,
};

struct examination {
    json_t *findings;
    const struct group *group; /* null for the supervisor itself */
    const char *word;          /* its name, as a word of a command */
};

/* Takes over both texts. The node may be null. */
static void find(const struct examination *exam, const char *severity, const char *check, const struct node *node,
                 char *text, char *fix)
{
    json_array_append_new(exam->findings,
                          json_pack("{ss ss so? so so so}", "check", check, "severity", severity, "group",
                                    json_text(exam->group ? exam->group->name : nullptr), "subject", node_address(node),
                                    "text", json_text(text), "fix", json_text(fix)));
    free(text);
    free(fix);
}

#define SAY memory_format

static void examine_rights(const struct examination *exam, const struct node *node)
{
    struct missing_rights missing = node_missing_rights(node);
    if (node->info_refused)
        find(exam, "problem", "refused", node, SAY("It refuses the supervisor's password, or INFO."),
             SAY("picketctl set %s auth-pass -x < <file with the password>", exam->word));
    if (missing.remedy[0])
        find(exam, node_may(node, RIGHT_ROLE) ? "warning" : "problem", "acl", node,
             SAY("The supervisor's user lacks rights%s.", missing.losses), SAY("On the node: %s", missing.remedy));
    if (node->unsupported & RIGHT_PAUSE)
        find(exam, "warning", "old-server", node,
             SAY("It cannot pause writes, so it is neither fenced nor salvaged if it is deposed."),
             SAY("Upgrade it to Redis 6.2 or later, or to Valkey."));
}

static void examine_shard_node(const struct examination *exam, const struct node *node)
{
    if (node->sdown_ms && node != exam->group->primary)
        find(exam, "warning", "replica-down", node, SAY("The replica is down."),
             SAY("Start it, or if it is gone for good, on every other node: CLUSTER FORGET %s", node->cluster_id));
}

static void examine_placement(const struct examination *exam)
{
    const struct group *group = exam->group;
    const char *zone = node_zone(group->primary);
    bool one_host = true, one_zone = zone != nullptr;
    FOR_EACH (node, group->nodes) {
        one_host &= strcmp(node->link.ip, group->primary->link.ip) == 0;
        one_zone &= node_is_in_zone(node, zone);
    }
    if (!group->nodes->next)
        return;
    if (one_host)
        find(exam, "warning", "one-host", nullptr,
             SAY("All the shard's nodes are on one host, %s.", group->primary->link.ip),
             SAY("On a node of another host: CLUSTER REPLICATE %s", group->primary->cluster_id));
    if (one_zone)
        find(exam, "warning", "one-zone", nullptr, SAY("All the shard's nodes are in one zone, %s.", zone),
             SAY("On a node of another zone: CLUSTER REPLICATE %s", group->primary->cluster_id));
}

static void examine_cluster(json_t *findings, const struct group *group)
{
    struct buffer word = {};
    words_quote(&word, slice_of(group->name));
    const struct examination exam = {findings, group, buffer_text(&word)};
    const struct cluster *cluster = group->cluster;
    if (!cluster->read_ms)
        find(&exam, "problem", "no-topology", group->primary, SAY("No node has given the cluster's topology."),
             SAY("Check the address and the password, that it has cluster-enabled yes, and that the supervisor's user "
                 "has +cluster|nodes."));
    else if (cluster->unassigned_slots)
        find(&exam, "problem", "slots-unassigned", nullptr, SAY("%d slots have no primary.", cluster->unassigned_slots),
             SAY("redis-cli --cluster fix <any node>"));
    struct electorate electorate = cluster_electorate(group);
    if (cluster->read_ms && electorate.size - 1 < electorate.needed &&
        group->settings.cluster_failover != CLUSTER_FAILOVER_TAKEOVER)
        find(&exam, "problem", "few-shards", nullptr,
             SAY("With fewer than three shards, too few primaries would be left to replace one that fails."),
             SAY("Add a shard, or: picketctl set %s cluster-failover takeover", exam.word));
    if (cluster->read_ms && group->settings.cluster_failover != CLUSTER_FAILOVER_OBSERVE &&
        group->settings.down_after_ms >= cluster->node_timeout_ms)
        find(&exam, "note", "node-timeout", nullptr,
             SAY("down-after is not below cluster-node-timeout, %" PRId64
                 " ms, so only a crash is handled sooner than the cluster would.",
                 cluster->node_timeout_ms),
             SAY("picketctl set %s down-after-milliseconds %" PRId64, exam.word, cluster->node_timeout_ms / 3 + 1));
    buffer_free(&word);
}

static void examine_node(const struct examination *exam, const struct node *node)
{
    const struct node_info *info = &node->info;
    examine_rights(exam, node);
    if (exam->group->shard) {
        examine_shard_node(exam, node);
        return;
    }
    if (info->cluster_enabled)
        find(exam, "problem", "cluster-node", node, SAY("It is a node of a Redis Cluster, and is never reconfigured."),
             SAY("In sentinel.conf, replace the group's \"sentinel monitor\" with \"sentinel monitor-cluster\"."));
    if (node->sdown_ms && node != exam->group->primary)
        find(exam, "warning", "replica-down", node, SAY("The replica is down."),
             SAY("Start it, or if it is gone for good: picketctl forget %s %s", exam->word,
                 link_name(exam->group->supervisor, &node->link).text));
    if (node->stranger)
        find(exam, "problem", "stranger", node, SAY("Another application's server has this address."),
             SAY("Move that server, or: picketctl forget %s %s", exam->word,
                 link_name(exam->group->supervisor, &node->link).text));
    if (!node->info_ms || node->sdown_ms || node->stranger)
        return;
    if (info->backlog_size > 0 && info->backlog_size < SMALL_BACKLOG_BYTES)
        find(exam, "warning", "backlog", node,
             SAY("Its replication backlog is under 16 MiB. Past it, a replica needs a full sync, and a salvage a "
                 "whole snapshot."),
             SAY("On the node: CONFIG SET repl-backlog-size 64mb, and CONFIG REWRITE"));
    if (!info->has_config_file)
        find(exam, "warning", "rewrite", node,
             SAY("It runs without a configuration file, so a restart undoes a change of role."),
             SAY("Start it with a configuration file that it may write."));
    else if (!node_may(node, RIGHT_REWRITE) || node->rewrite_failed)
        find(exam, "warning", "rewrite", node,
             SAY("It cannot rewrite its configuration file, so a restart undoes a change of role."),
             node->rewrite_failed ? SAY("Let it write the file and its directory.")
                                  : SAY("On the node, allow the supervisor's user +config|rewrite."));
}

static void examine_crash_path(const struct examination *exam)
{
    const struct group_settings *settings = &exam->group->settings;
    bool by_setting = settings->crash_failover == CRASH_FAILOVER_NO;
    if (by_setting || (settings->crash_failover == CRASH_FAILOVER_AUTO && exam->group->primary->info.append_only))
        find(exam, by_setting ? "warning" : "note", "crash-path", nullptr,
             SAY("A crashed primary is replaced only after %" PRId64 " ms, because %s.", settings->down_after_ms,
                 by_setting ? "crash-failover is no" : "it has an append-only file and may restart with every write"),
             SAY("To replace it at once: picketctl set %s crash-failover yes", exam->word));
}

static void examine_zones(const struct examination *exam)
{
    const struct group *group = exam->group;
    const char *preferred = group->settings.preferred_zone, *own = node_zone(group->primary);
    bool has_preferred = false, spans = false;
    FOR_EACH (node, group->nodes) {
        has_preferred |= node_is_in_zone(node, preferred);
        spans |= own && node_zone(node) && !node_is_in_zone(node, own);
    }
    if (preferred && !has_preferred)
        find(exam, "warning", "preferred-zone", nullptr, SAY("No node is in the preferred zone, %s.", preferred),
             SAY("Place its nodes in sentinel.conf: sentinel zone-nodes %s <CIDR or host pattern>", preferred));
    else if (preferred && !node_is_in_zone(group->primary, preferred))
        find(exam, "note", "away", nullptr, SAY("The primary is outside the preferred zone, %s.", preferred),
             SAY("picketctl failback %s", exam->word));
    else if (!preferred && group->settings.failback == FAILBACK_AUTO)
        find(exam, "warning", "preferred-zone", nullptr, SAY("Failback is automatic, but no zone is preferred."),
             SAY("picketctl set %s preferred-zone <zone>", exam->word));
    if (group->shard)
        examine_placement(exam);
    else if (spans && group->primary->info.min_replicas_good < 0)
        find(exam, "note", "partition", nullptr,
             SAY("If its zone is cut off, the primary goes on taking writes. They are salvaged to a file afterwards."),
             SAY("To have it stop instead, on every node: min-replicas-to-write 1, and min-replicas-max-lag below "
                 "down-after."));
    else if (spans)
        find(
            exam, "note", "partition", nullptr,
            SAY("The primary has min-replicas-to-write, so it refuses writes once it has lost its replicas."),
            SAY("Keep min-replicas-max-lag below down-after, which is %" PRId64 " ms.", group->settings.down_after_ms));
}

static void examine_votes(const struct examination *exam, const struct prospect *prospect)
{
    struct strength strength = group_strength(exam->group);
    if (strength.needed > strength.voters)
        find(exam, "problem", "quorum", nullptr,
             SAY("The quorum is %d, and the group has %d supervisors: it can never fail over.", strength.needed,
                 strength.voters),
             SAY("Add supervisors, or: picketctl set %s quorum %d", exam->word, strength.majority));
    else if (prospect->voters_at_hand < strength.needed)
        find(exam, "problem", "no-majority", nullptr,
             SAY("Only %d of %d supervisors can vote, and a failover needs %d.", prospect->voters_at_hand,
                 strength.voters, strength.needed),
             SAY("Start the others, or for each that is gone for good: picketctl forget %s <member>", exam->word));
    else if (strength.needed == strength.voters)
        find(exam, "warning", "no-spare-vote", nullptr,
             SAY("A failover needs every supervisor (%d), so the loss of one prevents it.", strength.voters),
             strength.voters < 3 ? SAY("Run three supervisors.")
                                 : SAY("picketctl set %s quorum %d", exam->word, strength.majority));
}

/* What members should have alike. Paths may differ by host, and a renamed command is as good as a password. */
static json_t *shared_settings(const struct group *group)
{
    json_t *settings = json_object();
    for (const struct setting *row = group_table.rows; row < group_table.rows + group_table.count; row++) {
        if (!(row->flags & SETTING_LIVE) || row->flags & SETTING_SECRET || row->type == SETTING_SCRIPT ||
            row->type == SETTING_RENAME)
            continue;
        char *value = setting_show(row, &group->settings);
        json_object_set_new(settings, row->name, json_text(value));
        free(value);
    }
    return settings;
}

static json_t *examine_group(const struct group *group, void *findings)
{
    struct buffer word = {};
    words_quote(&word, slice_of(group_owner(group)->name));
    struct examination exam = {findings, group, buffer_text(&word)};
    struct prospect prospect;
    prospect_of_failover(&prospect, group);
    if (group->doubt.cause)
        find(&exam, "problem", "down", nullptr, SAY("The primary is down: %s.", cause_describe(group->doubt.cause)),
             SAY("picketctl explain %s", exam.word));
    if (group->shard && !group->nodes->next)
        find(&exam, "problem", "no-replica", nullptr, SAY("The shard has no replica."),
             SAY("On an empty node of the cluster: CLUSTER REPLICATE %s", group->primary->cluster_id));
    else if (!prospect.target)
        find(&exam, "problem", "no-replica", nullptr, SAY("No replica could be promoted."),
             SAY("Add a replica, or see what is wrong with each: picketctl explain %s", exam.word));
    if (group_is_held(group))
        find(&exam, "warning", "held", nullptr, SAY("The group is held, so it will not fail over."),
             SAY("picketctl release %s", exam.word));
    examine_votes(&exam, &prospect);
    examine_crash_path(&exam);
    examine_zones(&exam);
    FOR_EACH (node, group->nodes)
        examine_node(&exam, node);
    buffer_free(&word);

    json_t *members = json_array(), *json = group_summary(group, &prospect);
    FOR_EACH (member, group->members)
        json_array_append_new(members, json_string(member->peer->id));
    json_object_update_new(json,
                           json_pack("{so? si so so}", "zone", json_text(node_zone(group->primary)), "votes_needed",
                                     prospect.votes_needed, "member_ids", members, "settings", shared_settings(group)));
    return json;
}

static bool listens_beyond_loopback(const struct config *config)
{
    for (size_t i = 0; i < config->bind.count && (config->port || config->tls_port); i++) {
        const char *address = config->bind.items[i] + (config->bind.items[i][0] == '-');
        if (!slice_starts_with(slice_of(address), "127.") && strcmp(address, "::1") != 0 &&
            strcmp(address, "localhost") != 0)
            return true;
    }
    return false;
}

static void examine_access(const struct examination *exam, const struct report_sources *sources)
{
    const struct config *config = sources->config;
    bool needs_certificate = !config->port && config->tls.auth_clients == TLS_AUTH_CLIENTS_YES;
    bool unguarded = config->protected_mode == PROTECTED_NO;
    if (listens_beyond_loopback(config) && !needs_certificate && sources->admits_anyone(sources->owner))
        find(exam, unguarded ? "problem" : "warning", "open-port", nullptr,
             SAY("The port needs no password: whoever reaches it can %s.",
                 unguarded ? "move a primary and read salvaged writes" : "read the topology and ask for votes"),
             SAY("On every supervisor, in sentinel.conf: sentinel requirepass-file <file>"));
    int64_t left_s = sources->tls ? tls_expiry_s(sources->tls) - clock_wall_ms() / 1000 : INT64_MAX;
    if (left_s < (int64_t)CERTIFICATE_WARNING_DAYS * DAY_S)
        find(exam, left_s < DAY_S ? "problem" : "warning", "certificate", nullptr,
             left_s <= 0 ? SAY("The certificate has expired.")
                         : SAY("The certificate expires within %" PRId64 " %s.", (left_s + DAY_S - 1) / DAY_S,
                               left_s <= DAY_S ? "day" : "days"),
             SAY("Replace the certificate's files, and send the process SIGHUP."));
}

static void examine_supervisor(const struct examination *exam, const struct report_sources *sources)
{
    examine_access(exam, sources);
    if (sources->supervisor->cannot_save)
        find(exam, "problem", "cannot-save", nullptr, SAY("State cannot be saved, so this supervisor gives no vote."),
             SAY("Its log names the file and the cause."));
    if (!sources->config->salvage_max_bytes)
        find(exam, "note", "salvage-off", nullptr, SAY("Salvage is off, so a deposed primary's last writes are wiped."),
             SAY("In sentinel.conf: sentinel salvage-max-size 256mb"));
    struct webhook_status status;
    for (size_t i = 0; webhooks_status(sources->webhooks, i, &status); i++)
        if (webhook_is_failing(&status))
            find(exam, "warning", "webhook", nullptr, SAY("Webhook %s is failing: %s", status.name, status.last_error),
                 SAY("Mend the receiver, then: picketctl webhooks test %s", status.name));
}

void fill_doctor(json_t *report, const struct report_sources *sources, const struct report_query *query)
{
    json_t *findings = json_array();
    if (!query->cursor)
        examine_supervisor(&(struct examination){findings, nullptr, ""}, sources);
    const struct group *group = query->cursor ? nullptr : query->group ? query->group : sources->supervisor->groups;
    for (; group; group = query->group ? nullptr : group->by_name.next)
        if (group->cluster)
            examine_cluster(findings, group);
    json_object_set_new(report, "findings", findings);
    page_groups(report, sources, query, examine_group, findings);
}
