/* The records of primaries, replicas and peers. Tools read fields by position: add new ones only at the end. */
#include "probe/probe.h"
#include "sentinel/commands/call.h"

#include <assert.h>
#include <sys/param.h>

enum {
    MAX_FIELDS = 32,
    FLAGS_SIZE = 160,
};

/* Gathered before it is written, since the number of fields comes first. Texts are borrowed. */
struct record {
    struct field {
        struct slice name;
        const char *text; /* null for a number */
        int64_t number;
    } fields[MAX_FIELDS];
    size_t count;
    char flags[FLAGS_SIZE];
    size_t flags_length;
    int64_t now_ms;
};

static inline void add_field(struct record *record, const char *name, const char *text, int64_t number)
{
    assert(record->count < MAX_FIELDS);
    record->fields[record->count++] = (struct field){{name, strlen(name)}, text, number};
}

static inline void add_text(struct record *record, const char *name, const char *text)
{
    if (text)
        add_field(record, name, text, 0);
}

static inline void add_number(struct record *record, const char *name, int64_t number)
{
    add_field(record, name, nullptr, number);
}

/* 0 for what has not happened. */
static inline void add_age(struct record *record, const char *name, int64_t then_ms)
{
    add_number(record, name, then_ms > 0 && then_ms < record->now_ms ? record->now_ms - then_ms : 0);
}

static inline void add_flag(struct record *record, const char *flag, bool is_set)
{
    if (!is_set)
        return;
    size_t length = strlen(flag);
    assert(record->flags_length + length + 2 <= FLAGS_SIZE);
    if (record->flags_length > 0)
        record->flags[record->flags_length++] = ',';
    memcpy(record->flags + record->flags_length, flag, length + 1);
    record->flags_length += length;
}

static void begin_record(struct record *record, const struct call *call)
{
    record->count = 0;
    record->flags_length = 0;
    record->now_ms = call->now_ms;
}

static void write_record(struct call *call, const struct record *record)
{
    resp_add_map(call->out, call->version, record->count);
    for (const struct field *field = record->fields; field < record->fields + record->count; field++) {
        resp_add_bulk(call->out, field->name);
        if (field->text)
            resp_add_bulk_text(call->out, field->text);
        else
            resp_add_bulk_integer(call->out, field->number);
    }
}

struct subject {
    const struct group *group;
    const struct link *link;
    const char *name, *run_id;
    const char *failover_state; /* or null */
    int64_t known_ms;           /* ages count from here until there is a first reply */
    int64_t sdown_ms, odown_ms;
};

static void add_common_fields(struct record *record, const struct subject *subject)
{
    const struct link *link = subject->link;
    add_text(record, "name", subject->name);
    add_text(record, "ip", link_host(subject->group->supervisor, link));
    add_number(record, "port", link->address.port);
    add_text(record, "runid", subject->run_id);
    add_text(record, "flags", record->flags);
    add_number(record, "link-pending-commands", probe_pending_commands(link));
    add_number(record, "link-refcount", link->peer ? (int64_t)link->peer->groups : 1);
    add_text(record, "failover-state", subject->failover_state);
    add_age(record, "last-ping-sent", link->unanswered_ms);
    add_age(record, "last-ok-ping-reply", link->valid_reply_ms ? link->valid_reply_ms : subject->known_ms);
    add_age(record, "last-ping-reply", link->reply_ms ? link->reply_ms : subject->known_ms);
    if (subject->sdown_ms)
        add_age(record, "s-down-time", subject->sdown_ms);
    if (subject->odown_ms)
        add_age(record, "o-down-time", subject->odown_ms);
    add_number(record, "down-after-milliseconds", subject->group->settings.down_after_ms);
}

static struct subject node_subject(const struct node *node, const char *name)
{
    return (struct subject){.group = node->group,
                            .link = &node->link,
                            .name = name,
                            .run_id = node->info.run_id,
                            .known_ms = node->group->added_ms,
                            .sdown_ms = node->sdown_ms};
}

static void add_role_fields(struct record *record, const struct node *node)
{
    bool is_primary = node->info.role == ROLE_UNKNOWN ? node == node->group->primary : node->info.role == ROLE_PRIMARY;
    add_age(record, "info-refresh", node->info_ms);
    add_text(record, "role-reported", is_primary ? "master" : "slave");
    add_age(record, "role-reported-time", node->role_ms ? node->role_ms : node->group->added_ms);
}

static void write_primary(struct call *call, const struct group *group)
{
    const struct node *node = group->primary;
    const struct group_settings *settings = &group->settings;
    struct subject subject = node_subject(node, group->name);
    subject.odown_ms = group->doubt.odown_ms;
    subject.failover_state = group_failover_state(group);

    struct record record;
    begin_record(&record, call);
    add_flag(&record, "s_down", subject.sdown_ms);
    add_flag(&record, "o_down", subject.odown_ms);
    add_flag(&record, "master", true);
    add_flag(&record, "disconnected", node_is_disconnected(node));
    add_flag(&record, "failover_in_progress", subject.failover_state);
    add_flag(&record, "force_failover", subject.failover_state && group->failover.outcome.cause == CAUSE_FORCED);
    add_flag(&record, "script_kill_sent", node->script_kill_sent);
    add_flag(&record, "master_reboot", node->restarted_ms && settings->reboot_down_after_ms);
    add_common_fields(&record, &subject);
    add_role_fields(&record, node);
    add_number(&record, "config-epoch", group->config_epoch);
    add_number(&record, "num-slaves", group_listed_replicas(group));
    add_number(&record, "num-other-sentinels", group_listed_members(group));
    add_number(&record, "quorum", settings->quorum);
    add_number(&record, "failover-timeout", settings->failover_timeout_ms);
    add_number(&record, "parallel-syncs", settings->parallel_syncs);
    add_text(&record, "notification-script", settings->notification_script);
    add_text(&record, "client-reconfig-script", settings->reconfig_script);
    write_record(call, &record);
}

/* What address_format gives, without the cost of printf. */
static const char *replica_name(struct call *call, const struct link *link)
{
    const char *host = link_host(call->supervisor, link);
    bool is_ipv6 = strchr(host, ':');
    struct buffer *name = call_scratch(call);
    buffer_add_text(name, is_ipv6 ? "[" : "");
    buffer_add_text(name, host);
    buffer_add_text(name, is_ipv6 ? "]:" : ":");
    buffer_add_integer(name, link->address.port);
    return buffer_text(name);
}

static void write_replica(struct call *call, const struct node *node)
{
    const struct group *group = node->group;
    const struct node_info *info = &node->info;
    struct subject subject = node_subject(node, replica_name(call, &node->link));
    bool follows = info->role == ROLE_REPLICA;

    struct record record;
    begin_record(&record, call);
    add_flag(&record, "s_down", subject.sdown_ms);
    add_flag(&record, "slave", true);
    add_flag(&record, "disconnected", node_is_disconnected(node));
    add_flag(&record, "promoted", node == group->failover.target && group_failover_state(group));
    add_flag(&record, "reconf_sent", node->repoint == REPOINT_SENT);
    add_flag(&record, "reconf_inprog", node->repoint == REPOINT_SYNCING);
    add_flag(&record, "script_kill_sent", node->script_kill_sent);
    add_common_fields(&record, &subject);
    add_role_fields(&record, node);
    add_number(&record, "master-link-down-time",
               follows && info->link_down_s < MAX_DURATION_MS ? MAX(info->link_down_s, -1) * 1000 : 0);
    add_text(&record, "master-link-status", follows && info->link_up ? "ok" : "err");
    add_text(&record, "master-host", follows && info->upstream.host[0] ? info->upstream.host : "?");
    add_number(&record, "master-port", follows ? info->upstream.port : 0);
    add_number(&record, "slave-priority", info->priority);
    add_number(&record, "slave-repl-offset", follows ? info->offset : 0);
    add_number(&record, "replica-announced", 1);
    write_record(call, &record);
}

static void write_member(struct call *call, const struct group *group, const struct member *member)
{
    const struct peer *peer = member->peer;
    struct subject subject = {.group = group,
                              .link = &peer->link,
                              .name = peer->id,
                              .run_id = peer->id,
                              .known_ms = member->joined_ms,
                              .sdown_ms = member->sdown_ms};
    struct record record;
    begin_record(&record, call);
    add_flag(&record, "s_down", subject.sdown_ms);
    add_flag(&record, "sentinel", true);
    add_flag(&record, "disconnected", peer->link.state != LINK_UP);
    add_flag(&record, "master_down", member->says_down);
    add_common_fields(&record, &subject);
    add_age(&record, "last-hello-message", member->heard_ms ? member->heard_ms : member->joined_ms);
    add_text(&record, "voted-leader", member->voted_for[0] ? member->voted_for : "?");
    add_number(&record, "voted-leader-epoch", member->voted_epoch);
    write_record(call, &record);
}

void run_primary(struct call *call)
{
    const struct group *group = call_ordinary_group(call);
    if (group)
        write_primary(call, group);
}

void run_primaries(struct call *call)
{
    const struct group *groups = call->supervisor->groups;
    resp_add_array(call->out, call_ordinary_count(call));
    for (const struct group *group = groups; group && !call_is_full(call); group = group->by_name.next)
        if (group_is_ordinary(group))
            write_primary(call, group);
}

static bool is_announced(const struct node *node)
{
    return node != node->group->primary && group_lists(node->group, node) &&
           (node->info.announced || node->info.role != ROLE_REPLICA);
}

void run_replicas(struct call *call)
{
    const struct group *group = call_ordinary_group(call);
    if (!group)
        return;
    size_t count = 0;
    FOR_EACH (node, group->nodes)
        count += is_announced(node);
    resp_add_array(call->out, count);
    FOR_EACH (node, group->nodes)
        if (is_announced(node))
            write_replica(call, node);
}

void run_members(struct call *call)
{
    const struct group *group = call_ordinary_group(call);
    if (!group)
        return;
    size_t count = 0;
    FOR_EACH (member, group->members)
        count += !member->forgotten;
    resp_add_array(call->out, count);
    FOR_EACH (member, group->members)
        if (!member->forgotten)
            write_member(call, group, member);
}
