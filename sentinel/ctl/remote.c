#include "sentinel/ctl/remote.h"

#include "base/resp_write.h"
#include "net/clock.h"
#include "net/connection.h"
#include "net/resolver.h"
#include "net/tls.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MAX_REPLY_BYTES = 64 << 20,
    MAX_DEPTH = 4,
    SUSPECT_TIMEOUT_MS = 500,
    TICK_MS = 50,
};

struct remote *remotes;

static struct ev_loop *loop;
static struct network *network;
static struct resolver *resolver;
static struct tls *tls;

static void start_network(void)
{
    loop = memory_checked(ev_loop_new(EVFLAG_NOENV));
    network = network_new(loop);
    resolver = resolver_new(loop);
    struct error error;
    tls = options.tls ? tls_new_client(&options.certificates, !options.insecure, &error) : nullptr;
    if (options.tls && !tls)
        fail(STATUS_USAGE, "%s", error.message);
}

static bool uses_socket(const struct remote *remote)
{
    return remote == remotes && options.socket;
}

struct remote *remote_add(const struct address *address)
{
    if (!loop)
        start_network();
    struct remote *remote = memory_new(sizeof *remote);
    *remote = (struct remote){.address = *address,
                              .name = address_format(address->host, address->port),
                              .supervisor = json_object(),
                              .replies = json_array(),
                              .patience_ms = options.timeout_ms};
    LL_APPEND(remotes, remote);
    if (uses_socket(remote))
        TEXT_SET(remote->name.text, options.socket);
    return remote;
}

static void hang_up(struct remote *remote)
{
    connection_close(remote->connection);
    resolver_cancel(remote->lookup);
    buffer_free(&remote->unsent);
    remote->connection = nullptr;
    remote->lookup = nullptr;
    remote->progress = (struct resp_progress){};
    remote->pending = 0;
    remote->lost = true;
    remote->subscribed = remote->has_answered = false;
}

void remote_drop(struct remote *remote)
{
    if (!remote)
        return;
    hang_up(remote);
    LL_DELETE(remotes, remote);
    json_decref(remote->supervisor);
    json_decref(remote->replies);
    free(remote);
}

static void lose(struct remote *remote, const char *cause, const char *remedy)
{
    remote->trouble = STATUS_UNREACHABLE;
    if (remote->has_answered)
        error_set(&remote->error, "lost the connection to %s: %s", remote->name.text, cause);
    else
        error_set(&remote->error, "cannot reach %s: %s%s%s", remote->name.text, cause, remote == remotes ? ". " : "",
                  remote == remotes ? remedy : "");
    hang_up(remote);
}

static const char *tls_remedy(void)
{
    return options.tls ? "Check --cacert, --cert and --key, and that this port has TLS"
                       : "If this port has TLS, give --tls";
}

static void explain_refusal(struct remote *remote, const char *text)
{
    const char *name = remote->name.text;
    struct slice code = slice_cut(&(struct slice){text, strlen(text)}, ' ');
    const char *rest = text + code.length + (text[code.length] != '\0');
    struct error *error = &remote->error;
    remote->trouble = STATUS_DENIED;
    if (slice_equals(code, "NOAUTH")) {
        error_set(error, "%s needs a password. Set REDISCLI_AUTH, or give --askpass", name);
    } else if (slice_equals(code, "WRONGPASS")) {
        error_set(error, "%s refused the password. Check REDISCLI_AUTH or -a, and --user", name);
    } else if (slice_equals(code, "NOPERM")) {
        error_set(error, "%s: %s. Grant it with ACL SETUSER, or give another --user", name, rest);
    } else if (slice_equals(code, "DENIED")) {
        error_set(error, "%s: %s", name, rest);
    } else if (strcasestr(text, "ERR unknown command") == text) {
        remote->trouble = STATUS_UNREACHABLE;
        error_set(error, "%s is not a supervisor. Give a Picket's port with -p, such as 26379", name);
    } else if (strcasestr(text, "ERR unknown") == text && strcasestr(text, " subcommand")) {
        remote->trouble = STATUS_UNREACHABLE;
        remote->stock = true;
        error_set(error, "%s is a stock Sentinel, which lacks this command%s", name,
                  remote == remotes ? ". Give a Picket's address with -h and -p" : "");
    } else if (strcmp(text, "ERR No such master with that name") == 0) {
        remote->trouble = STATUS_UNKNOWN;
        error_set(error, "%s has no group named \"%s\". picketctl status lists the groups", name,
                  options.words[0] ? options.words[0] : "");
    } else {
        remote->trouble = slice_starts_with(slice_of(text), "ERR No such") ? STATUS_UNKNOWN : STATUS_TROUBLE;
        error_set(error, "%s: %s", name, rest);
    }
}

/* An error becomes an object. */
static json_t *convert(struct slice *rest, int depth)
{
    struct resp_value value;
    if (!resp_next(rest, &value) || value.type == RESP_NULL)
        return json_null();
    if (value.type == RESP_INTEGER)
        return json_integer(value.number);
    if (value.type < RESP_ARRAY) {
        json_t *text = json_stringn_nocheck(value.text.data, value.text.length);
        return value.type == RESP_ERROR ? json_pack("{so}", "error", text) : text;
    }
    json_t *array = json_array();
    if (depth == MAX_DEPTH)
        resp_skip(rest, value.number);
    for (int64_t i = 0; depth < MAX_DEPTH && i < value.number; i++)
        json_array_append_new(array, convert(rest, depth + 1));
    return array;
}

static void accept_reply(struct remote *remote, json_t *reply)
{
    remote->has_answered = true;
    if (!remote->logging_in) {
        remote->pending -= remote->pending > 0;
        json_array_append_new(remote->replies, reply);
        return;
    }
    /* As with redis-cli, a password for a server that needs none does no harm. */
    remote->logging_in = false;
    if (slice_starts_with(slice_of(text_at(reply, "error")), "WRONGPASS")) {
        explain_refusal(remote, text_at(reply, "error"));
        hang_up(remote);
    }
    json_decref(reply);
}

static size_t on_received(void *owner, struct slice bytes)
{
    struct remote *remote = owner;
    remote->active_ms = clock_now_ms();
    size_t used = 0;
    while (remote->connection) {
        struct slice reply;
        struct error error;
        enum resp_status status =
            resp_read_reply(&remote->progress, slice_after(bytes, used), MAX_REPLY_BYTES, &reply, &error);
        if (status == RESP_INVALID)
            lose(remote, "its reply is not RESP", tls_remedy());
        if (status != RESP_COMPLETE)
            break;
        used += reply.length;
        accept_reply(remote, convert(&reply, 0));
    }
    return used;
}

static const char another_one[] = "Start it, or give another supervisor with -h and -p";

static void on_ended(void *owner, enum connection_end end, const char *reason)
{
    struct remote *remote = owner;
    remote->connection = nullptr;
    lose(remote, reason, end == CONNECTION_RESET || end == CONNECTION_REJECTED ? tls_remedy() : another_one);
}

static const struct connection_handler handler = {.received = on_received, .ended = on_ended};

static void on_resolved(void *owner, const char *ip, const char *reason)
{
    struct remote *remote = owner;
    remote->lookup = nullptr;
    if (!ip) {
        lose(remote, reason, "Check the name after -h");
        return;
    }
    struct dial dial = {.ip = ip,
                        .port = remote->address.port,
                        .tls = tls,
                        .server_name = options.server_name,
                        .timeout_ms = remote->suspected ? SUSPECT_TIMEOUT_MS : 0};
    remote->connection = connection_dial(network, &dial, &handler, remote);
    buffer_add_slice(connection_output(remote->connection), buffer_slice(&remote->unsent));
    buffer_free(&remote->unsent);
}

static void open_socket(struct remote *remote)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        fail(STATUS_UNREACHABLE, "cannot make a socket: %s", strerror(errno));
    errno = ENAMETOOLONG;
    if (slice_copy(slice_of(options.socket), place.sun_path, sizeof place.sun_path) &&
        connect(fd, (struct sockaddr *)&place, sizeof place) == 0) {
        remote->connection = connection_accept(network, fd, nullptr, &handler, remote);
        return;
    }
    lose(remote, strerror(errno), "Check the path after -s");
    close(fd);
}

static struct buffer *output_of(struct remote *remote)
{
    return remote->connection ? connection_output(remote->connection) : &remote->unsent;
}

static void connect_remote(struct remote *remote)
{
    if (uses_socket(remote))
        open_socket(remote);
    else
        remote->lookup = resolver_lookup(resolver, remote->address.host, on_resolved, remote);
    bool has_user = options.user && options.user[0];
    const char *password = options.password ? options.password : "";
    remote->logging_in = !remote->lost && (has_user || password[0]);
    if (remote->logging_in)
        RESP_ADD_COMMAND(output_of(remote), "AUTH", has_user ? options.user : password, has_user ? password : nullptr);
}

void remote_send(struct remote *remote, const char *const *words)
{
    if (!remote->lost && !remote->connection && !remote->lookup)
        connect_remote(remote);
    if (remote->lost)
        return;
    resp_add_command(output_of(remote), words);
    if (remote->pending++ == 0)
        remote->active_ms = clock_now_ms();
}

static void on_tick(struct ev_loop *ticking, ev_timer *timer, int events)
{
    (void)ticking;
    (void)timer;
    (void)events;
}

void remotes_listen(int64_t longest_ms)
{
    ev_timer tick;
    ev_timer_init(&tick, on_tick, (double)longest_ms / 1000, 0);
    ev_now_update(loop);
    ev_timer_start(loop, &tick);
    ev_run(loop, EVRUN_ONCE);
    ev_timer_stop(loop, &tick);
    FOR_EACH_REMOTE (remote)
        if (remote->pending && clock_now_ms() - remote->active_ms > remote->patience_ms)
            lose(remote, "no answer in time", "Give another supervisor with -h and -p, or more time with -t");
}

void remotes_wait(void)
{
    FOR_EACH_REMOTE (remote)
        while (remote->pending)
            remotes_listen(TICK_MS);
}

json_t *remote_take(struct remote *remote)
{
    json_t *reply = json_incref(json_array_get(remote->replies, 0));
    json_array_remove(remote->replies, 0);
    if (!json_is_object(reply))
        return reply;
    if (!remote->trouble)
        explain_refusal(remote, text_at(reply, "error"));
    json_decref(reply);
    return nullptr;
}

json_t *remote_take_json(struct remote *remote)
{
    json_t *reply = remote_take(remote);
    if (!reply)
        return nullptr;
    json_t *report = json_loadb(json_string_value(reply), json_string_length(reply), 0, nullptr);
    json_decref(reply);
    if (number_at(report, "version") == 1) {
        json_object_update(remote->supervisor, json_object_get(report, "supervisor"));
        return report;
    }
    json_decref(report);
    remote->trouble = STATUS_TROUBLE;
    error_set(&remote->error, "%s reports in a format that this picketctl does not know. Use the one of its release",
              remote->name.text);
    return nullptr;
}

void remote_forgive(struct remote *remote, bool redial)
{
    remote->lost &= !redial;
    if (!remote->lost)
        remote->trouble = STATUS_OK;
}

void remote_insist(const struct remote *remote)
{
    if (remote->trouble)
        fail(remote->trouble, "%s", remote->error.message);
}
