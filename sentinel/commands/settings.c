/* SENTINEL SET, CONFIG and DEBUG. The names, types and ranges come from the tables in conf/. */
#include "base/glob.h"
#include "conf/store.h"
#include "sentinel/commands/call.h"

#include <stdlib.h>

static const char hidden[] = "******";

static struct slice shown_value(const struct setting *setting, struct slice value)
{
    return setting->flags & SETTING_SECRET ? slice_of(hidden) : value;
}

static bool refuse_value(const struct setting *setting, const struct slice *words, struct error *error)
{
    if (setting->type == SETTING_SCRIPT)
        return error_set(error, "%s script seems non existing or non executable",
                         strcmp(setting->name, "notification-script") == 0 ? "Notification" : "Client reconfiguration");
    struct slice value = shown_value(setting, words[setting_arity(setting) == 2 && words[1].length > 0 ? 2 : 1]);
    return error_set(error, "Invalid argument '%.*s' for SENTINEL SET '%.*s'", QUOTED(value), QUOTED(words[0]));
}

static void announce_setting(struct call *call, struct group *group, const struct setting *setting,
                             const struct slice *words)
{
    struct buffer shown = {};
    for (size_t i = 1; i <= setting_arity(setting); i++)
        buffer_format(&shown, "%s%.*s", i > 1 ? " " : "", QUOTED(shown_value(setting, words[i])));
    supervisor_note_setting(group, setting->name, buffer_text(&shown), call->now_ms);
    call_settle(call);
    buffer_free(&shown);
}

/* Applies the option at that word and returns it, or returns null. */
static const struct setting *set_option(struct call *call, struct group *group, size_t index, struct error *error)
{
    const struct slice *words = call->words + index;
    const struct setting *setting = setting_find(&group_table, words[0]);
    if (!setting || !(setting->flags & SETTING_LIVE) || index + setting_arity(setting) >= call->count) {
        error_set(error, "Unknown option or number of arguments for SENTINEL SET '%.*s'", QUOTED(words[0]));
    } else if (setting->type == SETTING_SCRIPT && call->server->parts.config->deny_scripts_reconfig) {
        error_set(error, "Reconfiguration of scripts path is denied for security reasons. Check the "
                         "deny-scripts-reconfig configuration directive in your Sentinel configuration");
    } else if (setting->offset == offsetof(struct group_settings, cluster_failover) && !group->cluster) {
        error_set(error, "cluster-failover applies only to a cluster");
    } else if (!store_set(call->server->parts.store, group, setting, words + 1, setting_arity(setting), error)) {
        refuse_value(setting, words, error);
    } else {
        announce_setting(call, group, setting, words);
        return setting;
    }
    return nullptr;
}

void run_set(struct call *call)
{
    struct group *group = call_group(call);
    if (!group)
        return;
    struct error error;
    bool reconnects = false;
    size_t index = 3;
    for (const struct setting *setting; index < call->count && (setting = set_option(call, group, index, &error));) {
        reconnects |= (setting->flags & SETTING_RECONNECTS) != 0;
        index += 1 + setting_arity(setting);
    }
    if (reconnects) {
        supervisor_reconnect(call->supervisor, group, call->now_ms);
        call_settle(call);
    }
    if (index == 3)
        resp_add_error(call->out, "ERR %s", error.message);
    else
        call_save(call, false, index < call->count ? error.message : nullptr);
}

static void add_setting_value(struct call *call, const struct setting *setting, const void *object)
{
    char *value = setting_show(setting, object);
    bool hides = setting->flags & SETTING_SECRET && value[0] && !call_is_trusted(call);
    resp_add_bulk_text(call->out, hides ? hidden : value);
    free(value);
}

static void get_config(struct call *call)
{
    const struct setting *found[MAX_TABLE_ROWS];
    bool taken[MAX_TABLE_ROWS] = {false};
    size_t count = 0;
    for (size_t i = 3; i < call->count; i++) {
        if (!call_label_fits(call, call->words[i]))
            return;
        const struct setting *setting;
        for (size_t row = 0; row < MAX_TABLE_ROWS && (setting = setting_live_global(row)); row++) {
            if (!taken[row] && glob_matches_nocase(call->words[i], slice_of(setting->name))) {
                taken[row] = true;
                found[count++] = setting;
            }
        }
    }
    resp_add_map(call->out, call->version, count);
    for (size_t i = 0; i < count; i++) {
        resp_add_bulk_text(call->out, found[i]->name);
        add_setting_value(call, found[i], call->server->parts.config);
    }
}

static const struct setting *find_global(struct slice name)
{
    const struct setting *setting = setting_live_global(0);
    for (size_t row = 1; setting && !slice_equals_nocase(name, setting->name); row++)
        setting = setting_live_global(row);
    return setting;
}

static bool check_config(const struct call *call, struct error *error)
{
    for (size_t i = 3; i < call->count; i += 2) {
        struct slice name = call->words[i];
        const struct setting *setting = find_global(name);
        if (!setting)
            return error_set(error, "Invalid argument '%.*s' to SENTINEL CONFIG SET", QUOTED(name));
        for (size_t earlier = 3; earlier < i; earlier += 2)
            if (call_has(call, earlier, setting->name))
                return error_set(error, "Duplicate argument '%.*s' to SENTINEL CONFIG SET", QUOTED(name));
        if (i + 1 == call->count)
            return error_set(error, "Missing argument '%.*s' value", QUOTED(name));
        if (!setting_check(setting, &call->words[i + 1], 1, error))
            return error_set(error, "Invalid value '%.*s' to SENTINEL CONFIG SET '%.*s'",
                             QUOTED(shown_value(setting, call->words[i + 1])), QUOTED(name));
    }
    return true;
}

static void set_config(struct call *call)
{
    const struct server_parts *parts = &call->server->parts;
    struct error error;
    if (!check_config(call, &error)) {
        resp_add_error(call->out, "ERR %s", error.message);
        return;
    }
    bool ok = true, reconnects = false;
    for (size_t i = 3; ok && i < call->count; i += 2) {
        const struct setting *setting = find_global(call->words[i]);
        ok = store_set(parts->store, nullptr, setting, &call->words[i + 1], 1, &error);
        reconnects |= (setting->flags & SETTING_RECONNECTS) != 0;
    }
    parts->reconfigured(parts->owner);
    if (reconnects)
        supervisor_reconnect(call->supervisor, nullptr, call->now_ms);
    call_settle(call);
    call_save(call, false, ok ? nullptr : error.message);
}

void run_config(struct call *call)
{
    if (call_has(call, 2, "get"))
        get_config(call);
    else if (!call_has(call, 2, "set") || call->count < 5)
        resp_add_error(call->out, "ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET <param> <value> "
                                  "[<param> <value> ...] are supported.");
    else if (call_guard(call))
        set_config(call);
}

static void show_periods(struct call *call)
{
    resp_add_map(call->out, call->version, period_table.count);
    for (const struct setting *row = period_table.rows; row < period_table.rows + period_table.count; row++) {
        resp_add_bulk(call->out, buffer_slice(call_capitals(call, row->name)));
        add_setting_value(call, row, &call->supervisor->options.periods);
    }
}

static bool set_periods(struct call *call, struct error *error)
{
    for (size_t i = 2; i < call->count; i += 2) {
        const struct slice *words = call->words + i;
        const struct setting *setting = setting_find(&period_table, words[0]);
        if (!setting || i + 1 == call->count)
            return error_set(error, "Unknown option or number of arguments for SENTINEL DEBUG '%.*s'",
                             QUOTED(words[0]));
        if (!setting_parse(setting, &call->supervisor->options.periods, words + 1, 1, error))
            return error_set(error, "Invalid argument '%.*s' for SENTINEL DEBUG '%.*s'", QUOTED(words[1]),
                             QUOTED(words[0]));
    }
    return true;
}

void run_debug(struct call *call)
{
    struct error error;
    if (call->count == 2)
        show_periods(call);
    else if (!call_guard(call))
        return;
    else if (set_periods(call, &error))
        reply_ok(call);
    else
        resp_add_error(call->out, "ERR %s", error.message);
}
