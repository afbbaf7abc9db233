/* The operator's orders: which groups are watched, and moving a primary. */
#include "base/glob.h"
#include "base/memory.h"
#include "conf/store.h"
#include "net/resolver.h"
#include "notify/log.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"

void run_failover(struct call *call)
{
    if (call->count > 4) {
        reply_wrong_arity(call, call->command);
        return;
    }
    struct group *group = call_group_to_move(call);
    if (!group)
        return;
    /* Every switchover is coordinated, so the word changes nothing. */
    if (call->count == 4 && !call_has(call, 3, "coordinated")) {
        resp_add_error(call->out, "ERR Unknown failover option specified");
        return;
    }
    if (call->supervisor->options.observe) {
        resp_add_error(call->out, "ERR This Picket only observes. Send SENTINEL FAILOVER to a supervisor that votes");
        return;
    }
    struct error why_not = {""};
    enum switchover_reply reply = supervisor_switch_over(group, nullptr, nullptr, call->now_ms, &why_not);
    if (reply == SWITCHOVER_NO_REPLICA)
        log_line(LEVEL_WARNING, "Refused SENTINEL FAILOVER %s: %s", group->name, why_not.message);
    call_settle(call);
    if (reply == SWITCHOVER_STARTED)
        reply_ok(call);
    else if (reply == SWITCHOVER_IN_PROGRESS)
        resp_add_error(call->out, "INPROG Failover already in progress");
    else
        resp_add_error(call->out, "NOGOODSLAVE No suitable replica to promote");
}

static void resolved(void *owner, const char *ip, const char *reason)
{
    (void)reason;
    struct client *client = owner;
    client->lookup = nullptr;
    client->resolution = ip ? RESOLVED : UNRESOLVABLE;
    client_stop_waiting(client, WAIT_TASK);
}

/* Returns stock's complaint about SENTINEL MONITOR, or null. It may instead start a lookup, and set call->again. */
static const char *read_monitor(struct call *call, struct address *address, int64_t *quorum)
{
    struct client *client = call->client;
    enum resolution resolution = client->resolution;
    client->resolution = NOT_RESOLVED;
    int64_t port;
    if (!slice_to_integer(call->words[5], quorum) || *quorum > INT32_MAX)
        return "Invalid quorum";
    if (!slice_to_integer(call->words[4], &port))
        return "Invalid port";
    if (*quorum <= 0)
        return "Quorum must be 1 or greater.";
    if (!address_set(address, call->words[3], 1) || resolution == UNRESOLVABLE ||
        (!address_is_numeric(address->host) && !call->supervisor->options.resolve_hostnames))
        return "Invalid IP address or hostname specified";
    if (!address_set(address, call->words[3], port))
        return "Invalid port number.";
    if (supervisor_find_group(call->supervisor, call->words[2]))
        return "Duplicate master name.";
    if (!address_is_numeric(address->host) && resolution == NOT_RESOLVED) {
        client->lookup = resolver_lookup(call->server->parts.resolver, address->host, resolved, client);
        client_wait(client, WAIT_TASK);
        call->again = true;
    }
    return nullptr;
}

void run_monitor(struct call *call)
{
    struct group_record record = {};
    int64_t quorum = 0;
    char name[MAX_GROUP_NAME + 1];
    const char *complaint = read_monitor(call, &record.primary, &quorum);
    if (complaint) {
        resp_add_error(call->out, "ERR %s", complaint);
        return;
    }
    if (call->again)
        return;
    if (!slice_copy(call->words[2], name, sizeof name)) {
        resp_add_error(call->out, "ERR A group's name has at most %d bytes, and no zero byte", MAX_GROUP_NAME);
        return;
    }
    struct group_settings settings;
    struct error error;
    group_settings_init(&settings, &call->supervisor->options.periods);
    settings.quorum = quorum;
    struct group *group = supervisor_add_group(call->supervisor, name, &settings, &record, false, call->now_ms, &error);
    group_settings_free(&settings);
    if (!group) {
        call_settle(call);
        resp_add_error(call->out, "ERR %s", error.message);
        return;
    }
    store_note_added(call->server->parts.store, group);
    call_save(call, false, nullptr);
}

void run_remove(struct call *call)
{
    struct group *group = call_group(call);
    if (!group)
        return;
    store_note_removed(call->server->parts.store, group);
    supervisor_remove_group(group, call->now_ms);
    call_settle(call);
    call_save(call, false, nullptr);
}

void run_reset(struct call *call)
{
    if (!call_label_fits(call, call->words[2]))
        return;
    int64_t count = 0;
    for (struct group *group = call->supervisor->groups; group; group = group->by_name.next) {
        if (group->shard || !glob_matches(call->words[2], slice_of(group->name)))
            continue;
        supervisor_reset_group(group, call->now_ms);
        call_settle(call);
        count++;
    }
    resp_add_integer(call->out, count);
}

void run_flushconfig(struct call *call)
{
    call_save(call, true, nullptr);
}

void run_simulate_failure(struct call *call)
{
    static const struct {
        const char *name;
        enum simulated_failure flag;
    } failures[] = {{"crash-after-election", CRASH_AFTER_ELECTION}, {"crash-after-promotion", CRASH_AFTER_PROMOTION}};
    unsigned *flags = &call->supervisor->options.simulated_failures;
    *flags = 0;
    for (size_t i = 2; i < call->count; i++) {
        if (call_has(call, i, "help")) {
            resp_add_array(call->out, COUNT_OF(failures));
            for (size_t j = 0; j < COUNT_OF(failures); j++)
                resp_add_bulk_text(call->out, failures[j].name);
            return;
        }
        size_t j = 0;
        while (j < COUNT_OF(failures) && !call_has(call, i, failures[j].name))
            j++;
        if (j == COUNT_OF(failures)) {
            resp_add_error(call->out, "ERR Unknown failure simulation specified");
            return;
        }
        if (!(*flags & failures[j].flag))
            log_line(LEVEL_WARNING, "SENTINEL SIMULATE-FAILURE has armed %s.", failures[j].name);
        *flags |= failures[j].flag;
    }
    reply_ok(call);
}
