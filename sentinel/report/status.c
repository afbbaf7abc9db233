/* One group: its nodes and members, and what the core makes of them. */
#include "net/clock.h"
#include "notify/history.h"
#include "sentinel/report/parts.h"

#include <stdarg.h>

static const char *state_of_node(const struct node *node)
{
    const struct node_info *info = &node->info;
    if (node->stranger)
        return "stranger";
    if (node->sdown_ms)
        return "down";
    if (link_is_lost(&node->link))
        return "unreachable";
    if (node->info_refused)
        return "refusing";
    if (!node->info_ms)
        return "unknown";
    if (info->loading)
        return "loading";
    if (node_is_parked(node))
        return "parked";
    if (node == node->group->primary)
        return "ok";
    if (info->role == ROLE_PRIMARY)
        return "second-primary";
    return node_is_in_sync(node) ? "ok" : info->syncing ? "syncing" : "not-linked";
}

static bool is_ok(const struct node *node)
{
    return strcmp(state_of_node(node), "ok") == 0;
}

static const char *state_of_member(const struct member *member)
{
    if (member->sdown_ms)
        return "down";
    if (member->peer->link.state != LINK_UP)
        return "unreachable";
    return member->refusal == REFUSAL_CANNOT_SAVE ? "cannot-save" : "ok";
}

static json_t *number_if(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

static json_t *describe_node(const struct node *node, const struct survey *survey)
{
    bool is_primary = node == node->group->primary;
    json_t *json =
        json_pack("{so so? ss ss so so so so}", "address", node_address(node), "zone", json_text(node_zone(node)),
                  "role", is_primary ? "primary" : "replica", "state", state_of_node(node), "offset",
                  number_if(node->info_ms, node->info.offset), "lag_bytes",
                  number_if(!is_primary && is_ok(node) && node->attached && node->lag_bytes >= 0, node->lag_bytes),
                  "priority", number_if(node->info_ms && !is_primary, node->info.priority), "age_ms",
                  number_if(node->info_ms, clock_now_ms() - node->info_ms));
    if (survey_covers(survey, node)) {
        struct verdict verdict = survey_judge(survey, node);
        json_object_set_new(json, "verdict", json_string(replica_fault_name(verdict.fault)));
        json_object_set_new(json, "reason", json_string(verdict_describe(&verdict).text));
    }
    return json;
}

static json_t *describe_nodes(const struct group *group, const struct survey *survey)
{
    json_t *nodes = json_pack("[o]", describe_node(group->primary, survey));
    FOR_EACH (node, group->nodes)
        if (node != group->primary)
            json_array_append_new(nodes, describe_node(node, survey));
    return nodes;
}

static json_t *describe_members(const struct group *group)
{
    json_t *members = json_array();
    FOR_EACH (member, group->members)
        json_array_append_new(members, json_pack("{ss so ss}", "id", member->peer->id, "address",
                                                 json_text(link_name(group->supervisor, &member->peer->link).text),
                                                 "state", state_of_member(member)));
    return members;
}

static json_t *describe_prospect(const struct prospect *prospect)
{
    return json_pack("{sb ss ss so so si si}", "possible", !prospect->obstacle, "obstacle",
                     obstacle_name(prospect->obstacle), "reason", obstacle_describe(prospect->obstacle), "target",
                     node_address(prospect->target), "donor", node_address(prospect->donor), "voters_at_hand",
                     prospect->voters_at_hand, "votes_needed", prospect->votes_needed);
}

[[gnu::format(printf, 2, 3)]] static void add_problem(json_t *problems, const char *format, ...)
{
    struct buffer text = {};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    json_array_append_new(problems, json_text(buffer_text(&text)));
    buffer_free(&text);
}

/* The worst first. */
static json_t *list_problems(const struct group *group, const struct prospect *prospect)
{
    json_t *problems = json_array();
    if (group->doubt.cause)
        add_problem(problems, "%s", cause_describe(group->doubt.cause));
    if (prospect_is_at_risk(prospect, group))
        add_problem(problems, "no failover: %s", obstacle_describe(prospect->obstacle));
    FOR_EACH (node, group->nodes)
        if (!is_ok(node) && (node != group->primary || !group->doubt.cause))
            add_problem(problems, "%s %s: %s", node == group->primary ? "primary" : "replica",
                        link_name(group->supervisor, &node->link).text, state_of_node(node));
    FOR_EACH (member, group->members)
        if (strcmp(state_of_member(member), "ok") != 0)
            add_problem(problems, "member %s: %s", link_name(group->supervisor, &member->peer->link).text,
                        state_of_member(member));
    if (group->supervisor->cannot_save)
        add_problem(problems, "%s", obstacle_describe(OBSTACLE_CANNOT_SAVE));
    return problems;
}

json_t *group_summary(const struct group *group, const struct prospect *prospect)
{
    json_t *json =
        json_pack("{so so sI sb sb si sI ss}", "name", json_text(group->name), "primary", node_address(group->primary),
                  "epoch", (json_int_t)group_epoch(group), "down", group->doubt.cause != CAUSE_NONE, "held",
                  group_is_held(group), "voters", group_strength(group).voters, "quorum",
                  (json_int_t)group->settings.quorum, "obstacle", obstacle_name(prospect->obstacle));
    if (group->shard)
        describe_shard(json, group);
    return json;
}

static json_t *describe_doubt(const struct group *group)
{
    const struct doubt *doubt = &group->doubt;
    if (!doubt->cause)
        return json_null();
    return json_pack("{ss ss sI sb}", "cause", cause_name(doubt->cause), "reason", cause_describe(doubt->cause),
                     "for_ms", (json_int_t)(clock_now_ms() - group->primary->sdown_ms), "agreed", doubt->odown_ms != 0);
}

json_t *reports_group(const struct group *group)
{
    struct prospect prospect;
    prospect_of_failover(&prospect, group);
    json_t *json = group_summary(group, &prospect);
    json_t *problems = list_problems(group, &prospect);
    const char *health = group->doubt.cause                      ? "down"
                         : prospect.obstacle == OBSTACLE_HELD    ? "held"
                         : prospect_is_at_risk(&prospect, group) ? "at-risk"
                         : json_array_size(problems)             ? "degraded"
                                                                 : "ok";
    json_object_update_new(
        json,
        json_pack("{ss so so? so? ss sI so so ss? so so so}", "health", health, "problems", problems, "zone",
                  json_text(node_zone(group->primary)), "preferred_zone", json_text(group->settings.preferred_zone),
                  "failback", group->settings.failback == FAILBACK_AUTO ? "auto" : "manual", "down_after_ms",
                  (json_int_t)group->settings.down_after_ms, "hold_ms",
                  number_if(group_is_held(group), group->hold_until_ms - clock_now_ms()), "doubt",
                  describe_doubt(group), "step", group_failover_state(group), "failover", describe_prospect(&prospect),
                  "nodes", describe_nodes(group, &prospect.survey), "members", describe_members(group)));
    return json;
}

json_t *group_explanation(const struct group *group)
{
    json_t *json = reports_group(group);
    json_t *last = group->last.announced_ms ? history_describe_outcome(&group->last) : json_null();
    json_object_set_new(last, "ago_ms", json_integer(clock_now_ms() - group->last.announced_ms));
    json_object_set_new(json, "last_switch", last);
    return json;
}

json_t *reports_plan(const struct report_sources *sources, const struct group *group, const struct prospect *prospect)
{
    json_t *report = reports_begin(sources, "plan");
    json_t *plan = describe_prospect(prospect);
    json_object_update_new(plan, json_pack("{so so so? so? sb so}", "group", json_text(group->name), "primary",
                                           node_address(group->primary), "zone", json_text(node_zone(group->primary)),
                                           "target_zone", json_text(node_zone(prospect->target)), "lossless",
                                           prospect->lossless, "nodes", describe_nodes(group, &prospect->survey)));
    json_object_set_new(report, "plan", plan);
    return report;
}
