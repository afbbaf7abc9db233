/* SENTINEL REPORT and TEST-WEBHOOK. */
#include "sentinel/commands/reporting.h"

#include "base/memory.h"
#include "notify/json_text.h"
#include "notify/webhooks.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/slot.h"
#include "sentinel/report/reports.h"

void reply_json(struct buffer *out, json_t *value)
{
    struct buffer text = {};
    json_append(&text, value);
    resp_add_bulk(out, buffer_slice(&text));
    buffer_free(&text);
}

static bool read_option(struct call *call, size_t index, struct report_query *query)
{
    if (index + 1 < call->count && call_has(call, index, "cursor"))
        return call_integer(call, index + 1, &query->cursor);
    if (index + 1 < call->count && call_has(call, index, "limit"))
        return call_integer(call, index + 1, &query->limit);
    if (index + 1 < call->count && call_has(call, index, "group"))
        return (query->group = call_group_at(call, index + 1)) != nullptr;
    reply_syntax_error(call);
    return false;
}

void run_report(struct call *call)
{
    const struct reporter *reporter = reporter_named(call->words[2]);
    if (!reporter) {
        struct buffer *names = call_scratch(call);
        for (reporter = reporters; reporter->name; reporter++)
            buffer_format(names, " %s", reporter->name);
        resp_add_error(call->out, "ERR No such report. There are:%s", buffer_text(names));
        return;
    }
    struct report_query query = {};
    for (size_t i = 3; i < call->count; i += 2)
        if (!read_option(call, i, &query))
            return;
    reply_json(call->out, reports_build(reporter, call->server->parts.reports, &query));
}

static void trial_done(void *owner, const struct http_result *result)
{
    struct server *server = owner;
    struct slot *slot = slot_find(server, server->trial_slot_id);
    server->trial_slot_id = 0;
    if (!slot)
        return;
    json_t *report = reports_begin(server->parts.reports, "trial");
    json_object_update_new(report, json_pack("{sb si so?}", "delivered", !result->error, "status", result->status,
                                             "error", json_text(result->error)));
    reply_json(&slot->reply, report);
    slot_finish(slot);
}

/* One at a time, so that no caller can flood a receiver or use up the descriptors. */
void run_test_webhook(struct call *call)
{
    struct server *server = call->server;
    if (!call_may_also(call, "sentinel|set"))
        return;
    if (server->trial_slot_id)
        resp_add_error(call->out, "INPROG Another trial is under way");
    else if (!webhooks_send_trial(server->parts.reports->webhooks, call->words[2], trial_done, server))
        resp_add_error(call->out, "ERR No such webhook");
    else
        server->trial_slot_id = call_defer(call)->id;
}
