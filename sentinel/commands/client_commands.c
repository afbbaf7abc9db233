#include "sentinel/commands/client_commands.h"

#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/session.h"
#include "sentinel/commands/tracking.h"

#include <inttypes.h>
#include <sys/param.h>

enum client_type {
    TYPE_ANY,
    TYPE_NORMAL,
    TYPE_PUBSUB,
    TYPE_REPLICATION, /* a valid name that no connection here has */
};

struct filter {
    enum client_type type;
    int64_t id, max_age_s; /* 0 for any */
    const struct user *user;
    const struct slice *address, *local_address;
    bool skips_caller;
};

static struct address_text end_of(const struct client *client, bool local)
{
    struct address address;
    if (client->over_unix_socket)
        return address_format(client->server->parts.config->unix_socket, 0);
    if (local ? connection_local_address(client->connection, &address)
              : connection_remote_address(client->connection, &address))
        return address_format(address.host, address.port);
    return address_format("?", 0);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void client_describe(const struct client *client, int64_t now_ms, struct buffer *out)
{
    char flags[8];
    text_format(flags, sizeof flags, "%s%s%s%s", client->subscriptions ? "P" : "", client->tracking ? "t" : "",
                client->over_unix_socket ? "U" : "", client->no_evict ? "e" : "");
    size_t unread = connection_unread(client->connection), backlog = client_backlog(client);
    buffer_format(out,
                  "id=%" PRId64 " addr=%s laddr=%s fd=%d name=%s age=%" PRId64 " idle=%" PRId64
                  " flags=%s db=0 sub=%d psub=%d ssub=0 multi=-1 qbuf=%zu qbuf-free=0 argv-mem=0 multi-mem=0 obl=0 "
                  "oll=%zu omem=%zu tot-mem=%zu events=r cmd=%s user=%s redir=%" PRId64
                  " resp=%d lib-name=%s lib-ver=%s",
                  client->id, end_of(client, false).text, end_of(client, true).text, connection_fd(client->connection),
                  or_empty(client->name), (now_ms - client->created_ms) / 1000, (now_ms - client->active_ms) / 1000,
                  flags[0] ? flags : "N", client->channels, client->patterns, unread, client->slot_count, backlog,
                  sizeof *client + unread + backlog, client->last_command ? client->last_command->name : "NULL",
                  client->user->name, tracking_redirect(client), client->version, or_empty(client->library_name),
                  or_empty(client->library_version));
}

void run_client_id(struct call *call)
{
    resp_add_integer(call->out, call->client->id);
}

void run_client_getname(struct call *call)
{
    if (call->client->name)
        resp_add_bulk_text(call->out, call->client->name);
    else
        resp_add_null(call->out, call->version);
}

static void set_label(struct call *call, char **field, const char *what)
{
    struct slice label = call->words[call->count - 1];
    if (!session_check_label(call, label, what))
        return;
    session_set_label(field, label);
    reply_ok(call);
}

void run_client_setname(struct call *call)
{
    set_label(call, &call->client->name, "Client names");
}

void run_client_setinfo(struct call *call)
{
    if (call_has(call, 2, "lib-name"))
        set_label(call, &call->client->library_name, "lib-name");
    else if (call_has(call, 2, "lib-ver"))
        set_label(call, &call->client->library_version, "lib-ver");
    else
        resp_add_error(call->out, "ERR Unrecognized option '%.*s'", QUOTED(call->words[2]));
}

static void add_line(const struct call *call, const struct client *client, struct buffer *text)
{
    client_describe(client, call->now_ms, text);
    buffer_add_byte(text, '\n');
}

void run_client_info(struct call *call)
{
    struct buffer *text = call_scratch(call);
    add_line(call, call->client, text);
    resp_add_verbatim(call->out, call->version, buffer_slice(text));
}

static bool read_type(const struct call *call, size_t index, enum client_type *type, struct error *error)
{
    if (call_has(call, index, "normal"))
        *type = TYPE_NORMAL;
    else if (call_has(call, index, "pubsub"))
        *type = TYPE_PUBSUB;
    else if (call_has(call, index, "master") || call_has(call, index, "primary") || call_has(call, index, "slave") ||
             call_has(call, index, "replica"))
        *type = TYPE_REPLICATION;
    else
        return error_set(error, "Unknown client type '%.*s'", QUOTED(call->words[index]));
    return true;
}

static bool passes(const struct call *call, const struct filter *filter, const struct client *client)
{
    return (filter->type == TYPE_ANY || filter->type == (client->subscriptions ? TYPE_PUBSUB : TYPE_NORMAL)) &&
           (!filter->id || filter->id == client->id) && (!filter->user || filter->user == client->user) &&
           (!filter->max_age_s || (call->now_ms - client->created_ms) / 1000 >= filter->max_age_s) &&
           (!filter->skips_caller || client != call->client) &&
           (!filter->address || slice_equals(*filter->address, end_of(client, false).text)) &&
           (!filter->local_address || slice_equals(*filter->local_address, end_of(client, true).text));
}

static bool list_clients(struct call *call, struct buffer *text, struct error *error)
{
    enum {
        MAX_IDS = 256 /* each costs a walk over the clients */
    };
    if (call->count > 3 && call_has(call, 2, "id")) {
        if (call->count - 3 > MAX_IDS)
            return error_set(error, "CLIENT LIST takes at most %d ids", MAX_IDS);
        for (size_t i = 3; i < call->count; i++) {
            int64_t id;
            if (!slice_to_integer(call->words[i], &id))
                return error_set(error, "Invalid client ID");
            const struct client *client = client_with_id(call->server, id);
            if (client)
                add_line(call, client, text);
        }
        return true;
    }
    struct filter filter = {};
    if (call->count != 2 && (call->count != 4 || !call_has(call, 2, "type")))
        return error_set(error, "syntax error");
    if (call->count == 4 && !read_type(call, 3, &filter.type, error))
        return false;
    FOR_EACH_CLIENT (client, call->server) {
        if (passes(call, &filter, client))
            add_line(call, client, text);
        if (text->length > MAX_REPLY_BYTES / 2)
            return error_set(error, "the list would exceed %d MiB: narrow it with TYPE or ID", MAX_REPLY_BYTES >> 21);
    }
    return true;
}

void run_client_list(struct call *call)
{
    struct buffer *text = call_scratch(call);
    struct error error;
    if (list_clients(call, text, &error))
        resp_add_verbatim(call->out, call->version, buffer_slice(text));
    else
        resp_add_error(call->out, "ERR %s", error.message);
}

static bool read_condition(const struct call *call, size_t index, struct filter *filter, struct error *error)
{
    if (index + 1 == call->count)
        return error_set(error, "syntax error");
    const struct slice *value = &call->words[index + 1];
    if (call_has(call, index, "id"))
        return (slice_to_integer(*value, &filter->id) && filter->id > 0) ||
               error_set(error, "client-id should be greater than 0");
    if (call_has(call, index, "maxage")) {
        if (!slice_to_integer(*value, &filter->max_age_s))
            return error_set(error, "maxage is not an integer or out of range");
        return filter->max_age_s > 0 || error_set(error, "maxage should be greater than 0");
    }
    if (call_has(call, index, "type"))
        return read_type(call, index + 1, &filter->type, error);
    if (call_has(call, index, "user")) {
        filter->user = acl_find(&call->server->acl, *value);
        return filter->user || error_set(error, "No such user '%.*s'", QUOTED(*value));
    }
    if (call_has(call, index, "addr"))
        filter->address = value;
    else if (call_has(call, index, "laddr"))
        filter->local_address = value;
    else if (call_has(call, index, "skipme") && (call_has(call, index + 1, "yes") || call_has(call, index + 1, "no")))
        filter->skips_caller = call_has(call, index + 1, "yes");
    else
        return error_set(error, "syntax error");
    return true;
}

void run_client_kill(struct call *call)
{
    bool by_address = call->count == 3;
    struct filter filter = {.address = by_address ? &call->words[2] : nullptr, .skips_caller = !by_address};
    struct error error;
    for (size_t i = 2; !by_address && i < call->count; i += 2) {
        if (!read_condition(call, i, &filter, &error)) {
            resp_add_error(call->out, "ERR %s", error.message);
            return;
        }
    }
    bool kills_caller = passes(call, &filter, call->client);
    int64_t killed = kills_caller;
    FOR_EACH_CLIENT (client, call->server) {
        if (client != call->client && passes(call, &filter, client)) {
            client_close(client);
            killed++;
        }
    }
    if (!by_address)
        resp_add_integer(call->out, killed);
    else if (killed > 0)
        reply_ok(call);
    else
        resp_add_error(call->out, "ERR No such client");
    if (kills_caller)
        client_finish(call->client);
}

void run_client_pause(struct call *call)
{
    int64_t duration_ms;
    if (call->count > 4) {
        reply_extra_arguments(call);
    } else if (call->count == 4 && !call_has(call, 3, "write") && !call_has(call, 3, "all")) {
        resp_add_error(call->out, "ERR CLIENT PAUSE mode must be WRITE or ALL");
    } else if (!slice_to_integer(call->words[2], &duration_ms) || duration_ms > MAX_DURATION_MS) {
        resp_add_error(call->out, "ERR timeout is not an integer or out of range");
    } else if (duration_ms < 0) {
        resp_add_error(call->out, "ERR timeout is negative");
    } else {
        /* Only peers write here, and they are never paused. */
        if (!call_has(call, 3, "write"))
            clients_pause(call->server, MAX(call->now_ms + duration_ms, call->server->paused_until_ms));
        reply_ok(call);
    }
}

void run_client_unpause(struct call *call)
{
    clients_pause(call->server, 0);
    reply_ok(call);
}

void run_client_unblock(struct call *call)
{
    int64_t id;
    if (call->count > 4)
        reply_extra_arguments(call);
    else if (call->count == 4 && !call_has(call, 3, "timeout") && !call_has(call, 3, "error"))
        resp_add_error(call->out, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
    else if (call_integer(call, 2, &id))
        resp_add_integer(call->out, 0);
}

void run_client_reply(struct call *call)
{
    struct client *client = call->client;
    if (call_has(call, 2, "on")) {
        client->reply_mode = REPLY_ON;
        resp_add_status(client_output(client), "OK");
    } else if (call_has(call, 2, "off")) {
        client->reply_mode = REPLY_OFF;
    } else if (!call_has(call, 2, "skip")) {
        reply_syntax_error(call);
    } else if (client->reply_mode != REPLY_OFF) {
        client->reply_mode = REPLY_SKIP_NEXT;
    }
}

void run_client_no_evict(struct call *call)
{
    if (!call_has(call, 2, "on") && !call_has(call, 2, "off")) {
        reply_syntax_error(call);
        return;
    }
    call->client->no_evict = call_has(call, 2, "on");
    reply_ok(call);
}
