/* The operator's orders that stock lacks: a switchover to a chosen place, holds, and forgetting. */
#include "sentinel/commands/call.h"
#include "sentinel/commands/reporting.h"
#include "sentinel/report/reports.h"

enum {
    LONGEST_HOLD_DAYS = 30
};

struct switchover_request {
    struct wish wish;
    struct address target;
    char zone[ZONE_SIZE], shunned_zone[ZONE_SIZE];
    bool force, dry_run;
};

static bool read_zone(const struct call *call, size_t index, char zone[ZONE_SIZE])
{
    return index < call->count && call->words[index].length > 0 && slice_copy(call->words[index], zone, ZONE_SIZE);
}

static bool read_address(const struct call *call, size_t index, struct address *address)
{
    return index + 1 < call->count && address_parse(address, call->words[index], call->words[index + 1]);
}

static bool read_switchover(const struct call *call, struct switchover_request *request)
{
    for (size_t i = 3; i < call->count; i++) {
        if (call_has(call, i, "to") && read_address(call, i + 1, &request->target)) {
            request->wish.target = &request->target;
            i += 2;
        } else if (call_has(call, i, "zone") && read_zone(call, i + 1, request->zone)) {
            request->wish.zone = request->zone;
            i++;
        } else if (call_has(call, i, "avoid") && read_zone(call, i + 1, request->shunned_zone)) {
            request->wish.shunned_zone = request->shunned_zone;
            i++;
        } else if (call_has(call, i, "force")) {
            request->force = true;
        } else if (call_has(call, i, "dryrun")) {
            request->dry_run = true;
        } else {
            return false;
        }
    }
    return true;
}

static bool order_switchover(struct call *call, struct group *group, const struct switchover_request *request,
                             const struct prospect *prospect)
{
    if (prospect->obstacle && !request->force) {
        resp_add_error(call->out, "NOQUORUM %s (%d, and %d are needed). FORCE overrides this, and may lose writes",
                       obstacle_describe(prospect->obstacle), prospect->voters_at_hand, prospect->votes_needed);
        return false;
    }
    /* The leader keeps to a node or to a zone, so a zone is avoided by naming a node outside it. */
    struct address target = request->wish.shunned_zone ? prospect->target->link.address : request->target;
    const struct address *wanted = request->wish.shunned_zone || request->wish.target ? &target : nullptr;
    struct error why_not;
    enum switchover_reply reply = (request->force ? supervisor_switch_over : supervisor_switch_over_unforced)(
        group, wanted, request->wish.zone, call->now_ms, &why_not);
    call_settle(call);
    if (reply != SWITCHOVER_STARTED)
        resp_add_error(call->out, "%s %s", reply == SWITCHOVER_IN_PROGRESS ? "INPROG" : "NOGOODSLAVE", why_not.message);
    return reply == SWITCHOVER_STARTED;
}

void run_switchover(struct call *call)
{
    struct switchover_request request = {};
    struct group *group = call_may_also(call, "sentinel|failover") ? call_group_to_move(call) : nullptr;
    if (!group)
        return;
    if (!read_switchover(call, &request)) {
        reply_syntax_error(call);
        return;
    }
    struct prospect prospect;
    struct error why_not;
    if (!prospect_of_switchover(&prospect, group, request.wish, &why_not)) {
        resp_add_error(call->out, "NOGOODSLAVE %s", why_not.message);
        return;
    }
    json_t *plan = reports_plan(call->server->parts.reports, group, &prospect);
    if (request.dry_run || order_switchover(call, group, &request, &prospect))
        reply_json(call->out, plan);
    else
        json_decref(plan);
}

static void hold(struct call *call, int64_t duration_ms)
{
    struct group *group = call_may_also(call, "sentinel|set") ? call_group(call) : nullptr;
    if (!group)
        return;
    supervisor_hold(group, duration_ms, call->now_ms);
    call_settle(call);
    call_save(call, false, nullptr);
}

void run_hold(struct call *call)
{
    int64_t duration_ms;
    if (!call_integer(call, 3, &duration_ms))
        return;
    if (duration_ms <= 0 || duration_ms > INT64_C(86400000) * LONGEST_HOLD_DAYS)
        resp_add_error(call->out, "ERR A hold lasts from 1 ms to %d days", LONGEST_HOLD_DAYS);
    else
        hold(call, duration_ms);
}

void run_release(struct call *call)
{
    hold(call, 0);
}

void run_forget(struct call *call)
{
    struct group *group = call_may_also(call, "sentinel|reset") ? call_group(call) : nullptr;
    if (!group)
        return;
    struct address address;
    char id[ID_SIZE];
    struct error error;
    bool forgotten;
    if (call->count == 6 && call_has(call, 3, "replica") && read_address(call, 4, &address)) {
        forgotten = supervisor_forget_replica(group, &address, call->now_ms, &error);
    } else if (call->count == 5 && call_has(call, 3, "member") && slice_copy(call->words[4], id, sizeof id)) {
        forgotten = supervisor_forget_member(group, id, call->now_ms, &error);
    } else {
        reply_syntax_error(call);
        return;
    }
    call_settle(call);
    if (forgotten)
        call_save(call, false, nullptr);
    else
        resp_add_error(call->out, "ERR %s", error.message);
}
