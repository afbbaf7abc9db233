/* Commands that read the model and answer with something other than records. */
#include "base/memory.h"
#include "notify/scripts.h"
#include "probe/probe.h"
#include "sentinel/commands/call.h"

#include <stdlib.h>
#include <sys/param.h>

void run_role(struct call *call)
{
    const struct group *groups = call->supervisor->groups;
    resp_add_array(call->out, 2);
    resp_add_bulk_text(call->out, "sentinel");
    resp_add_array(call->out, call_ordinary_count(call));
    for (const struct group *group = groups; group; group = group->by_name.next)
        if (group_is_ordinary(group))
            resp_add_bulk_text(call->out, group->name);
}

void run_primary_address(struct call *call)
{
    const struct group *group = call_find_ordinary(call, 2);
    if (!group) {
        resp_add_null_array(call->out, call->version);
        return;
    }
    const struct link *link = &group->primary->link;
    resp_add_array(call->out, 2);
    resp_add_bulk_text(call->out, link_host(call->supervisor, link));
    resp_add_bulk_integer(call->out, link->address.port);
}

void run_myid(struct call *call)
{
    resp_add_bulk_text(call->out, call->supervisor->options.id);
}

void run_ckquorum(struct call *call)
{
    const struct group *group = call_group(call);
    if (!group)
        return;
    struct strength strength = group_strength(group);
    bool lacks_quorum = strength.usable < group->settings.quorum;
    bool lacks_majority = strength.usable < strength.majority;
    bool cannot_save = call->supervisor->cannot_save;
    if (!lacks_quorum && !lacks_majority) {
        struct buffer *text = call_scratch(call);
        buffer_format(text, "OK %d usable Sentinels. Quorum and failover authorization can be reached%s",
                      strength.usable, cannot_save ? ". This one cannot save its state, and is not counted" : "");
        resp_add_status(call->out, buffer_text(text));
        return;
    }
    resp_add_error(call->out, "NOQUORUM %d usable Sentinels. %s%s%s%s", strength.usable,
                   lacks_quorum ? "Not enough available Sentinels to reach the specified quorum for this master" : "",
                   lacks_quorum && lacks_majority ? ". " : "",
                   lacks_majority ? "Not enough available Sentinels to reach the majority and authorize a failover"
                                  : "",
                   cannot_save ? ". This one cannot save its state, and is not counted" : "");
}

static void write_cached_info(struct call *call, const struct node *node)
{
    struct buffer *text = call_scratch(call);
    resp_add_array(call->out, 2);
    resp_add_integer(call->out, node->info_ms ? MAX(call->now_ms - node->info_ms, 0) : 0);
    if (probe_cached_info(&node->link, text))
        resp_add_bulk(call->out, buffer_slice(text));
    else
        resp_add_null(call->out, call->version);
}

static void write_group_infos(struct call *call, const struct group *group)
{
    resp_add_bulk_text(call->out, group->name);
    resp_add_array(call->out, 1 + (size_t)group_listed_replicas(group));
    write_cached_info(call, group->primary);
    FOR_EACH (node, group->nodes)
        if (node != group->primary && group_lists(group, node) && !call_is_full(call))
            write_cached_info(call, node);
}

static int compare_serials(const void *a, const void *b)
{
    uint64_t first = (*(const struct group *const *)a)->serial, second = (*(const struct group *const *)b)->serial;
    return (first > second) - (first < second);
}

void run_info_cache(struct call *call)
{
    const struct group **groups = memory_resize(nullptr, call->count, sizeof(struct group *));
    size_t found = 0, distinct = 0;
    for (size_t i = 2; i < call->count; i++) {
        groups[found] = call_find_ordinary(call, i);
        found += groups[found] != nullptr;
    }
    qsort(groups, found, sizeof(struct group *), compare_serials);
    for (size_t i = 0; i < found; i++)
        if (distinct == 0 || groups[distinct - 1] != groups[i])
            groups[distinct++] = groups[i];

    resp_add_array(call->out, 2 * distinct);
    for (size_t i = 0; i < distinct && !call_is_full(call); i++)
        write_group_infos(call, groups[i]);
    free(groups);
}

static void write_script(struct call *call, const struct script_job *job)
{
    struct buffer *out = call->out;
    size_t arguments = 0;
    while (job->argv[arguments])
        arguments++;
    resp_add_map(out, call->version, 5);
    resp_add_bulk_text(out, "argv");
    resp_add_array(out, arguments);
    for (size_t i = 0; i < arguments; i++)
        resp_add_bulk_text(out, job->argv[i]);
    resp_add_bulk_text(out, "flags");
    resp_add_bulk_text(out, job->pid ? "running" : "scheduled");
    resp_add_bulk_text(out, "pid");
    resp_add_bulk_integer(out, job->pid);
    resp_add_bulk_text(out, job->pid ? "run-time" : "run-delay");
    resp_add_bulk_integer(out, MAX(job->pid ? call->now_ms - job->start_ms : job->start_ms - call->now_ms, 0));
    resp_add_bulk_text(out, "retry-num");
    resp_add_bulk_integer(out, job->runs);
}

void run_pending_scripts(struct call *call)
{
    const struct scripts *scripts = call->server->parts.scripts;
    resp_add_array(call->out, scripts->count);
    FOR_EACH (job, scripts->jobs)
        write_script(call, job);
}
