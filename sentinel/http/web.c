/* libmicrohttpd on the loop. All of its work happens in turns of about a millisecond, after the nodes have had theirs.
 */
#include "sentinel/http/web.h"

#include "base/memory.h"
#include "election/supervisor.h"
#include "net/clock.h"
#include "notify/log.h"
#include "notify/metrics.h"
#include "notify/timer.h"
#include "sentinel/http/gate.h"
#include "sentinel/http/limits.h"
#include "sentinel/http/site.h"
#include "sentinel/report/reports.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    TURN_US = 500,
    CHUNK_BYTES = 32 << 10,
    SHARE_OF_TIME = 4, /* one part in so many, once the savings are spent */
    SAVINGS_US = 250000,
    HEARTBEAT_S = 2, /* also how a suspended stream finds that its reader has gone */
};

/* clang-format off */
#define MHD_FUNCTIONS(X) \
    X(add_connection) X(add_response_header) X(basic_auth_get_username_password) X(create_response_from_buffer) \
    X(create_response_from_callback) X(destroy_response) X(free) X(get_connection_info) X(get_connection_values) \
    X(get_daemon_info) X(get_timeout) X(lookup_connection_value) X(queue_response) X(resume_connection) X(run) \
    X(start_daemon) X(stop_daemon) X(suspend_connection)
/* clang-format on */

#define DECLARE(name) typeof(MHD_##name) *name;
static struct {
    MHD_FUNCTIONS(DECLARE)
} mhd;

static const struct {
    unsigned status; /* 0 for all */
    const char *name, *value;
} headers[] = {
    {0, "Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
     "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {0, "X-Content-Type-Options", "nosniff"},
    {0, "Cross-Origin-Resource-Policy", "same-origin"},
    {0, "Referrer-Policy", "no-referrer"},
    {0, "Cache-Control", "no-store"},
    {401, "WWW-Authenticate", "Basic realm=\"Picket\", charset=\"UTF-8\""},
    {405, "Allow", "GET, HEAD"},
};

/* A body on its way out. While it is in one of the web's lists, its connection is suspended. */
struct transfer {
    struct web *web;
    struct MHD_Connection *connection;
    struct body *body;
    enum body_state state;
    struct buffer made;
    struct transfer *prev, *next;
};

struct web {
    struct site site;
    struct ev_loop *loop;
    struct gate *gate;
    struct MHD_Daemon *daemon;
    ev_io io;
    ev_timer turn, heartbeat;
    struct transfer *due, *waiting;
    int64_t credit_us, credited_us;
};

/* It brings GnuTLS with it, which a Picket with no http-port should not pay for. */
static bool load_library(struct error *error)
{
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);
    bool found = library != nullptr;
#define FIND(name) found = found && (mhd.name = dlsym(library, "MHD_" #name)) != nullptr;
    MHD_FUNCTIONS(FIND)
    return found || error_set(error, "http-port needs libmicrohttpd: %s", dlerror());
}

/* Turns. */

/* Without the watcher it is resting, and the timer is set for the end of that. */
static void ask_for_turn(struct web *web)
{
    if (ev_is_active(&web->io))
        timer_advance(web->loop, &web->turn, clock_now_ms());
}

static void make_bodies(struct web *web, int64_t until_us)
{
    while (web->due && clock_now_us() < until_us) {
        struct transfer *transfer = web->due;
        DL_DELETE(web->due, transfer);
        do
            transfer->state = transfer->body->more(transfer->body, &transfer->made);
        while (transfer->state == BODY_GOES_ON && transfer->made.length < CHUNK_BYTES && clock_now_us() < until_us);
        if (transfer->made.length > 0 || transfer->state == BODY_ENDED)
            mhd.resume_connection(transfer->connection);
        else if (transfer->state == BODY_WAITS)
            DL_APPEND(web->waiting, transfer);
        else
            DL_APPEND(web->due, transfer);
    }
}

/* Returns how long to rest. Time saved up while idle lets a scrape run at full speed, but not during a failover.
 * It is elapsed time: on a busy host, a share of processor time would keep the loop waiting for a processor. */
static int64_t pay_for_turn(struct web *web, int64_t began_us)
{
    int64_t now_us = clock_now_us();
    int64_t most_us = web->site.parts.reports->supervisor->doubted_groups ? 0 : SAVINGS_US;
    web->credit_us = MIN(web->credit_us + (began_us - web->credited_us) / SHARE_OF_TIME, most_us);
    web->credit_us -= MIN(now_us - began_us, SAVINGS_US); /* more than that was a stall, and no work */
    web->credited_us = began_us;
    return web->credit_us < 0 ? -web->credit_us * (SHARE_OF_TIME - 1) / 1000 : 0;
}

static void take_turn(struct web *web)
{
    int64_t began_us = clock_now_us();
    make_bodies(web, began_us + TURN_US);
    mhd.run(web->daemon);
    int64_t rest_ms = pay_for_turn(web, began_us);
    MHD_UNSIGNED_LONG_LONG wait_ms = rest_ms;
    if (rest_ms > 0)
        ev_io_stop(web->loop, &web->io);
    else
        ev_io_start(web->loop, &web->io);
    bool has_work = rest_ms > 0 || web->due || mhd.get_timeout(web->daemon, &wait_ms) == MHD_YES;
    timer_set(web->loop, &web->turn, has_work ? clock_now_ms() + (int64_t)wait_ms : INT64_MAX);
}

static void on_readable(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    take_turn(io->data);
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    take_turn(timer->data);
}

static void wake_streams(struct web *web)
{
    if (!web->waiting)
        return;
    DL_CONCAT(web->due, web->waiting);
    web->waiting = nullptr;
    ask_for_turn(web);
}

static void on_heartbeat(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct web *web = timer->data;
    if (feed_beat(web->site.feed))
        wake_streams(web);
}

void web_note_event(struct web *web, const struct event *event)
{
    if (!web)
        return;
    metrics_note_event(web->site.metrics, event);
    if (feed_note_event(web->site.feed, event))
        wake_streams(web);
}

/* Responses. */

static ssize_t read_transfer(void *owner, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct transfer *transfer = owner;
    size_t length = MIN(room, transfer->made.length);
    if (length > 0) {
        memcpy(out, transfer->made.data, length);
        buffer_drop(&transfer->made, length);
        return (ssize_t)length;
    }
    if (transfer->state == BODY_ENDED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    mhd.suspend_connection(transfer->connection);
    DL_APPEND(transfer->web->due, transfer);
    return 0;
}

static void free_transfer(void *owner)
{
    struct transfer *transfer = owner;
    transfer->body->free(transfer->body);
    buffer_free(&transfer->made);
    free(transfer);
}

static struct MHD_Response *wrap(struct web *web, struct MHD_Connection *connection, struct web_response *response)
{
    if (response->asset)
        return mhd.create_response_from_buffer(strlen(response->asset), (void *)response->asset,
                                               MHD_RESPMEM_PERSISTENT);
    if (!response->body)
        return mhd.create_response_from_buffer(response->text.length, response->text.data, MHD_RESPMEM_MUST_COPY);
    struct transfer *transfer = memory_new(sizeof *transfer);
    *transfer = (struct transfer){.web = web, .connection = connection, .body = response->body};
    return mhd.create_response_from_callback(MHD_SIZE_UNKNOWN, CHUNK_BYTES, read_transfer, transfer, free_transfer);
}

static enum MHD_Result send_response(struct web *web, struct MHD_Connection *connection, struct web_response response)
{
    struct MHD_Response *wrapped = memory_checked(wrap(web, connection, &response));
    buffer_free(&response.text);
    mhd.add_response_header(wrapped, "Content-Type", response.type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (!headers[i].status || headers[i].status == response.status)
            mhd.add_response_header(wrapped, headers[i].name, headers[i].value);
    enum MHD_Result result = mhd.queue_response(connection, response.status, wrapped);
    mhd.destroy_response(wrapped);
    return result;
}

/* Requests. */

static enum MHD_Result add_argument(void *owner, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct web_request *request = owner;
    request->arguments[request->argument_count++] = (struct query_argument){name, value ? value : ""};
    return request->argument_count < MAX_QUERY_ARGUMENTS ? MHD_YES : MHD_NO;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result on_request(void *owner, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *upload, size_t *upload_size, void **begun)
{
    (void)version, (void)upload, (void)upload_size;
    struct web *web = owner;
    const char *length = header(connection, "Content-Length");
    bool has_body = (length && strcmp(length, "0") != 0) || header(connection, "Transfer-Encoding");
    /* An answer to the first call closes the connection, which is right only when a body is to go unread. */
    if (!*begun && !has_body) {
        *begun = web;
        return MHD_YES;
    }
    char *password = nullptr, *user = mhd.basic_auth_get_username_password(connection, &password);
    const union MHD_ConnectionInfo *caller = mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    struct web_request request = {.method = method,
                                  .path = path,
                                  .host = header(connection, "Host"),
                                  .user = user && *user ? user : nullptr,
                                  .password = password,
                                  .is_local = caller->client_addr->sa_family == AF_UNIX,
                                  .has_body = has_body};
    mhd.get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &request);
    struct web_response response = site_respond(&web->site, &request);
    mhd.free(user);
    mhd.free(password);
    return send_response(web, connection, response);
}

/* All that a request needs to know of the caller's address travels as its family. */
static void on_admitted(void *owner, int fd, bool is_local)
{
    struct web *web = owner;
    struct sockaddr caller = {.sa_family = is_local ? AF_UNIX : AF_UNSPEC};
    mhd.add_connection(web->daemon, fd, &caller, sizeof caller);
}

/* Starting and stopping. */

static bool start_daemon(struct web *web, struct error *error)
{
    web->daemon =
        mhd.start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, nullptr, nullptr,
                         on_request, web, MHD_OPTION_CONNECTION_LIMIT, (unsigned)WEB_MAX_INNER_CONNECTIONS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)WEB_REQUEST_BYTES, MHD_OPTION_END);
    if (!web->daemon)
        return error_set(error, "http-port: libmicrohttpd did not start; the process may be out of descriptors");
    ev_io_init(&web->io, on_readable, mhd.get_daemon_info(web->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EV_READ);
    ev_init(&web->turn, on_turn);
    ev_timer_init(&web->heartbeat, on_heartbeat, HEARTBEAT_S, HEARTBEAT_S);
    ev_set_priority(&web->io, EV_MINPRI);
    ev_set_priority(&web->turn, EV_MINPRI);
    web->io.data = web->turn.data = web->heartbeat.data = web;
    ev_io_start(web->loop, &web->io);
    ev_timer_start(web->loop, &web->heartbeat);
    return true;
}

bool web_check(const struct config *config, struct error *error)
{
    return !config->http_port || load_library(error);
}

bool web_start(const struct web_parts *parts, struct web **started, struct error *error)
{
    const struct config *config = parts->reports->config;
    *started = nullptr;
    if (!config->http_port)
        return true;
    struct web *web = memory_new(sizeof *web);
    web->site = (struct site){.parts = *parts, .metrics = metrics_new(), .feed = feed_new(parts->server)};
    web->loop = network_loop(parts->network);
    if (load_library(error) && start_daemon(web, error))
        web->gate = gate_open(parts->network, config, parts->tls, on_admitted, web, error);
    if (!web->gate) {
        web_stop(web);
        return false;
    }
    log_line(LEVEL_NOTICE, "Serving %s on port %" PRId64, parts->tls ? "HTTPS" : "HTTP", config->http_port);
    *started = web;
    return true;
}

void web_stop(struct web *web)
{
    if (!web)
        return;
    gate_close(web->gate);
    if (web->daemon) {
        wake_streams(web);
        FOR_EACH (transfer, web->due)
            mhd.resume_connection(transfer->connection);
        ev_io_stop(web->loop, &web->io);
        ev_timer_stop(web->loop, &web->turn);
        ev_timer_stop(web->loop, &web->heartbeat);
        mhd.stop_daemon(web->daemon);
    }
    feed_free(web->site.feed);
    metrics_free(web->site.metrics);
    free(web);
}
