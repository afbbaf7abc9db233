#include "sentinel/commands/session.h"

#include "base/memory.h"
#include "notify/log.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/peers.h"
#include "sentinel/commands/users.h"

#include <stdlib.h>

bool session_check_label(struct call *call, struct slice label, const char *what)
{
    for (size_t i = 0; i < label.length; i++) {
        if (label.data[i] < '!' || label.data[i] > '~') {
            resp_add_error(call->out, "ERR %s cannot contain spaces, newlines or special characters.", what);
            return false;
        }
    }
    return call_label_fits(call, label);
}

void session_set_label(char **field, struct slice label)
{
    free(*field);
    *field = label.length > 0 ? memory_format("%.*s", (int)label.length, label.data) : nullptr;
}

void run_ping(struct call *call)
{
    if (call->count > 2) {
        reply_wrong_arity(call, call->command);
    } else if (call->client->subscriptions && call->version == RESP2) {
        resp_add_array(call->out, 2);
        resp_add_bulk_text(call->out, "pong");
        resp_add_bulk(call->out, call->count == 2 ? call->words[1] : slice_of(""));
    } else if (call->count == 1) {
        resp_add_status(call->out, "PONG");
    } else if (peers_is_greeting(call)) {
        struct buffer *text = call_scratch(call);
        buffer_format(text, GREETING ":%s", call->supervisor->options.id);
        resp_add_bulk(call->out, buffer_slice(text));
    } else {
        resp_add_bulk(call->out, call->words[1]);
    }
}

static bool log_in(struct call *call, struct slice name, struct slice password)
{
    if (users_log_in(call->client, name, password))
        return true;
    resp_add_error(call->out, "WRONGPASS invalid username-password pair or user is disabled.");
    return false;
}

void run_auth(struct call *call)
{
    if (call->count > 3)
        reply_syntax_error(call);
    else if (call->count == 2 && call->server->acl.default_user->no_password)
        resp_add_error(call->out, "ERR AUTH <password> called without any password configured for the default user. "
                                  "Are you sure your configuration is correct?");
    else if (log_in(call, call->count == 3 ? call->words[1] : slice_of("default"), call->words[call->count - 1]))
        reply_ok(call);
}

static void describe_server(struct call *call)
{
    struct buffer *out = call->out;
    resp_add_map(out, call->client->version, 6);
    resp_add_bulk_text(out, "server");
    resp_add_bulk_text(out, "redis");
    resp_add_bulk_text(out, "version");
    resp_add_bulk_text(out, COMPATIBLE_VERSION);
    resp_add_bulk_text(out, "proto");
    resp_add_integer(out, call->client->version);
    resp_add_bulk_text(out, "id");
    resp_add_integer(out, call->client->id);
    resp_add_bulk_text(out, "mode");
    resp_add_bulk_text(out, "sentinel");
    resp_add_bulk_text(out, "modules");
    resp_add_array(out, 0);
}

struct hello_options {
    int64_t version;
    const struct slice *credentials, *name; /* null if not given */
};

static bool read_hello(struct call *call, struct hello_options *options)
{
    if (call->count > 1 && !slice_to_integer(call->words[1], &options->version)) {
        resp_add_error(call->out, "ERR Protocol version is not an integer or out of range");
        return false;
    }
    if (options->version != RESP2 && options->version != RESP3) {
        resp_add_error(call->out, "NOPROTO unsupported protocol version");
        return false;
    }
    for (size_t i = 2; i < call->count;) {
        if (call_has(call, i, "auth") && i + 2 < call->count) {
            options->credentials = &call->words[i + 1];
            i += 3;
        } else if (call_has(call, i, "setname") && i + 1 < call->count) {
            options->name = &call->words[i + 1];
            i += 2;
        } else {
            resp_add_error(call->out, "ERR Syntax error in HELLO option '%.*s'", QUOTED(call->words[i]));
            return false;
        }
    }
    return !options->name || session_check_label(call, *options->name, "Client names");
}

void run_hello(struct call *call)
{
    struct hello_options options = {.version = call->version};
    if (!read_hello(call, &options) ||
        (options.credentials && !log_in(call, options.credentials[0], options.credentials[1])))
        return;
    if (users_must_log_in(call->client)) {
        resp_add_error(call->out, "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
                                  "HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and "
                                  "select the RESP protocol version at the same time");
        return;
    }
    if (options.name)
        session_set_label(&call->client->name, *options.name);
    call->client->version = (enum resp_version)options.version;
    describe_server(call);
}

void run_quit(struct call *call)
{
    reply_ok(call);
    client_finish(call->client);
}

void run_shutdown(struct call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        if (call->count == 2 && call_has(call, i, "abort")) {
            resp_add_error(call->out, "ERR No shutdown in progress.");
            return;
        }
        if (!call_has(call, i, "nosave") && !call_has(call, i, "save") && !call_has(call, i, "now") &&
            !call_has(call, i, "force")) {
            reply_syntax_error(call);
            return;
        }
    }
    log_line(LEVEL_WARNING, "User %s has sent SHUTDOWN.", call->client->user->name);
    /* The caller takes the end of the connection for the end of the process, so it stays open until then. */
    client_wait(call->client, WAIT_TASK);
    call->server->parts.shutdown(call->server->parts.owner);
}
