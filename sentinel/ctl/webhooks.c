#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <inttypes.h>

enum {
    TRIAL_MS = 15000 /* what a supervisor gives a receiver */
};

static void add_queue(struct table *table, const json_t *webhook)
{
    text_cell(table, text_at(webhook, "name"));
    text_cell(table, text_at(webhook, "member"));
    text_cell(table, text_at(webhook, "format"));
    cell(table, PLAIN, "%" PRId64, number_at(webhook, "queued"));
    cell(table, PLAIN, "%" PRId64, number_at(webhook, "delivered"));
    cell(table, PLAIN, "%" PRId64, number_at(webhook, "dropped"));
    bool failing = true_at(webhook, "failing");
    cell(table, failing ? BAD : GOOD, "%s", failing ? "failing" : "ok");
}

static enum status show_queues(void)
{
    fleet_report("webhooks", "webhooks", nullptr, 0);
    json_t *webhooks = keep(json_array());
    bool failing = false;
    FOR_EACH_REMOTE (remote)
        FOR_EACH_JSON (webhook, json_object_get(remote->report, "webhooks")) {
            json_object_set_new(webhook, "member", json_text(remote->name.text));
            json_array_append(webhooks, webhook);
            failing |= true_at(webhook, "failing");
        }
    fleet_print_json(keep(json_pack("{ss sO}", "report", "webhooks", "webhooks", webhooks)));
    if (json_array_size(webhooks) == 0) {
        say("No member has a webhook. They are set in sentinel.conf.");
        return fleet_name_the_missing(false);
    }
    struct table table = table_with("WEBHOOK MEMBER FORMAT QUEUED SENT DROPPED STATE");
    FOR_EACH_JSON (webhook, webhooks)
        add_queue(&table, webhook);
    table_print(&table);
    FOR_EACH_JSON (webhook, webhooks)
        if (text_at(webhook, "last_error")[0])
            say_after(DOUBTFUL, "Last error: ", "%s on %s, at %s: %s", text_at(webhook, "name"),
                      text_at(webhook, "member"), time_phrase(text_at(webhook, "last_error_time")).text,
                      text_at(webhook, "last_error"));
    enum status status = fleet_name_the_missing(false);
    return failing ? STATUS_TROUBLE : status;
}

static enum status send_trials(const char *name)
{
    /* A member that is not there is found out in the usual time, before the long wait. */
    fleet_report("webhooks", "webhooks", nullptr, 0);
    FOR_EACH_REMOTE (remote) {
        remote->patience_ms += TRIAL_MS;
        if (!remote->trouble)
            SEND(remote, "SENTINEL", "TEST-WEBHOOK", name);
    }
    remotes_wait();
    json_t *trials = keep(json_array());
    bool failed = false;
    FOR_EACH_REMOTE (remote) {
        json_t *report = keep(remote_take_json(remote));
        if (!report)
            continue;
        json_array_append_new(trials,
                              json_pack("{so sO? sO? sO?}", "member", json_text(remote->name.text), "delivered",
                                        json_object_get(report, "delivered"), "status",
                                        json_object_get(report, "status"), "error", json_object_get(report, "error")));
        failed |= !true_at(report, "delivered");
        if (true_at(report, "delivered"))
            say_after(GOOD, "Delivered: ", "from %s, with HTTP status %" PRId64, remote->name.text,
                      number_at(report, "status"));
        else
            say_after(BAD, "Failed:    ", "from %s: %s", remote->name.text, text_at(report, "error"));
    }
    if (json_array_size(trials) == 0 && remotes->trouble == STATUS_UNKNOWN)
        fail(STATUS_UNKNOWN, "no member has a webhook named \"%s\". picketctl webhooks lists them", name);
    if (json_array_size(trials) == 0)
        remote_insist(remotes);
    fleet_print_json(keep(json_pack("{ss sO}", "report", "trials", "trials", trials)));
    enum status status = fleet_name_the_missing(false);
    return failed ? STATUS_TROUBLE : status;
}

enum status run_webhooks(void)
{
    if (options.word_count > 0 && (options.word_count != 2 || strcmp(options.words[0], "test") != 0))
        fail(STATUS_USAGE, "usage: picketctl webhooks [test <name>]");
    fleet_find(nullptr);
    return options.word_count ? send_trials(options.words[1]) : show_queues();
}
