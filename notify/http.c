#include "notify/http.h"

#include "base/memory.h"
#include "net/resolver.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    CONNECT_TIMEOUT_MS = 5000,
    TIMEOUT_MS = 15000,
    MAX_ANSWER_BYTES = 1 << 20,
    MAX_RETRY_AFTER_S = 3600,
};

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(easy_cleanup) X(easy_getinfo) X(easy_init) X(easy_setopt) X(easy_strerror) X(free) X(global_cleanup) \
    X(global_init) X(multi_add_handle) X(multi_assign) X(multi_cleanup) X(multi_info_read) X(multi_init) \
    X(multi_remove_handle) X(multi_setopt) X(multi_socket_action) X(slist_append) X(slist_free_all) X(url) \
    X(url_cleanup) X(url_get) X(url_set)
/* clang-format on */

#define DECLARE(name) typeof(curl_##name) *name;
static struct {
    CURL_FUNCTIONS(DECLARE)
    bool loaded;
} curl;

struct post {
    struct http *http;
    struct address server;
    struct lookup *lookup;
    CURL *easy;
    struct curl_slist *headers, *addresses;
    size_t answer_bytes;
    char error[CURL_ERROR_SIZE];
    http_done *done;
    void *owner;
    struct post *prev, *next;
};

struct socket_watch {
    ev_io io;
    struct socket_watch *prev, *next;
};

struct http {
    struct ev_loop *loop;
    struct resolver *resolver;
    CURLM *multi;
    ev_timer timer;
    struct post *posts;
    struct socket_watch *sockets;
};

static bool load_curl(struct error *error)
{
    if (curl.loaded)
        return true;
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    bool found = library != nullptr;
#define FIND(name) found = found && (curl.name = dlsym(library, "curl_" #name)) != nullptr;
    CURL_FUNCTIONS(FIND)
    if (!found)
        return error_set(error, "webhooks need libcurl: %s", dlerror());
    curl.loaded = true;
    return true;
}

static bool read_server(CURLU *parts, struct address *server)
{
    char *scheme = nullptr, *host = nullptr, *port = nullptr;
    bool valid = curl.url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
                 curl.url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 curl.url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;
    if (valid) {
        struct slice name = host[0] == '[' ? (struct slice){host + 1, strlen(host) - 2} : slice_of(host);
        valid = address_parse(server, name, slice_of(port));
    }
    curl.free(scheme);
    curl.free(host);
    curl.free(port);
    return valid;
}

bool http_parse_url(const char *url, struct address *server, struct error *error)
{
    if (!load_curl(error))
        return false;
    CURLU *parts = curl.url();
    bool valid = parts && curl.url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK && read_server(parts, server);
    curl.url_cleanup(parts);
    return valid || error_set(error, "the URL must have the form http://host[:port]/path or https://host[:port]/path");
}

static void free_post(struct post *post)
{
    DL_DELETE(post->http->posts, post);
    resolver_cancel(post->lookup);
    curl.multi_remove_handle(post->http->multi, post->easy);
    curl.easy_cleanup(post->easy);
    curl.slist_free_all(post->headers);
    curl.slist_free_all(post->addresses);
    free(post);
}

static void finish(struct post *post, const struct http_result *result)
{
    post->done(post->owner, result);
    free_post(post);
}

/* A status counts even if the rest of the answer never came: the receiver has spoken. */
static void finish_transfer(CURL *easy, CURLcode code)
{
    char *private;
    long status = 0;
    curl_off_t retry_after_s = 0;
    curl.easy_getinfo(easy, CURLINFO_PRIVATE, &private);
    curl.easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    struct post *post = (struct post *)private;

    struct http_result result = {.status = status >= 200 ? (int)status : 0};
    if (retry_after_s > 0)
        result.retry_after_ms = 1000 * (retry_after_s < MAX_RETRY_AFTER_S ? retry_after_s : MAX_RETRY_AFTER_S);
    if (!result.status)
        result.error = post->error[0] ? post->error : curl.easy_strerror(code);
    else if (status >= 300)
        result.error = text_format(post->error, sizeof post->error, "HTTP status %ld%s", status,
                                   status < 400 ? ", and redirects are not followed" : "");
    finish(post, &result);
}

static void act(struct http *http, curl_socket_t fd, int events)
{
    int count;
    curl.multi_socket_action(http->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl.multi_info_read(http->multi, &count));)
        if (message->msg == CURLMSG_DONE)
            finish_transfer(message->easy_handle, message->data.result);
}

static void on_io(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    act(io->data, io->fd, (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void forget_socket(struct http *http, struct socket_watch *watch)
{
    ev_io_stop(http->loop, &watch->io);
    DL_DELETE(http->sockets, watch);
    free(watch);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *socket_context)
{
    (void)easy;
    struct http *http = context;
    if (socket_context)
        forget_socket(http, socket_context);
    if (what == CURL_POLL_REMOVE)
        return 0;
    struct socket_watch *watch = memory_new(sizeof *watch);
    ev_io_init(&watch->io, on_io, fd, (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0));
    ev_set_priority(&watch->io, EV_MINPRI);
    watch->io.data = http;
    ev_io_start(http->loop, &watch->io);
    DL_APPEND(http->sockets, watch);
    curl.multi_assign(http->multi, fd, watch);
    return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct http *http = context;
    ev_timer_stop(http->loop, &http->timer);
    if (timeout_ms >= 0) {
        ev_now_update(http->loop);
        ev_timer_set(&http->timer, (ev_tstamp)timeout_ms / 1000, 0);
        ev_timer_start(http->loop, &http->timer);
    }
    return 0;
}

struct http *http_new(struct ev_loop *loop, struct resolver *resolver, struct error *error)
{
    if (!load_curl(error))
        return nullptr;
    CURLM *multi = curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl.multi_init() : nullptr;
    if (!multi) {
        error_set(error, "libcurl, which webhooks need, failed to start");
        return nullptr;
    }
    struct http *http = memory_new(sizeof *http);
    *http = (struct http){.loop = loop, .resolver = resolver, .multi = multi};
    ev_init(&http->timer, on_timer);
    ev_set_priority(&http->timer, EV_MINPRI);
    http->timer.data = http;
    curl.multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl.multi_setopt(multi, CURLMOPT_SOCKETDATA, http);
    curl.multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl.multi_setopt(multi, CURLMOPT_TIMERDATA, http);
    return http;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    struct post *post, *next;
    DL_FOREACH_SAFE (http->posts, post, next)
        free_post(post);
    curl.multi_cleanup(http->multi);
    while (http->sockets)
        forget_socket(http, http->sockets);
    ev_timer_stop(http->loop, &http->timer);
    curl.global_cleanup();
    free(http);
}

/* libcurl is given the address, because its own resolver blocks the loop when a transfer times out during a lookup. */
static void on_resolved(void *owner, const char *ip, const char *reason)
{
    struct post *post = owner;
    post->lookup = nullptr;
    if (!ip) {
        text_format(post->error, sizeof post->error, "cannot resolve %s: %s", post->server.host, reason);
        finish(post, &(struct http_result){.error = post->error});
        return;
    }
    if (!address_is_numeric(post->server.host)) {
        char *entry =
            memory_format(strchr(ip, ':') ? "%s:%d:[%s]" : "%s:%d:%s", post->server.host, post->server.port, ip);
        post->addresses = curl.slist_append(nullptr, entry);
        free(entry);
        curl.easy_setopt(post->easy, CURLOPT_RESOLVE, post->addresses);
    }
    if (curl.multi_add_handle(post->http->multi, post->easy) != CURLM_OK)
        finish(post, &(struct http_result){.error = "libcurl refused the request"});
}

static size_t discard_answer(const char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    struct post *post = context;
    post->answer_bytes += size * count;
    return post->answer_bytes > MAX_ANSWER_BYTES ? 0 : size * count;
}

/* A directory of authorities is read on demand, but a bundle is parsed whole, on the loop, for each connection. */
static void set_authorities(CURL *easy, const char *ca_file)
{
    char *directory = nullptr;
    curl.easy_getinfo(easy, CURLINFO_CAPATH, &directory);
    if (ca_file || directory)
        curl.easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    if (ca_file)
        curl.easy_setopt(easy, CURLOPT_CAPATH, nullptr);
}

void http_post(struct http *http, const struct http_request *request, http_done *done, void *owner)
{
    struct post *post = memory_new(sizeof *post);
    CURL *easy = curl.easy_init();
    *post = (struct post){.http = http, .server = request->server, .easy = easy, .done = done, .owner = owner};
    DL_APPEND(http->posts, post);
    post->headers = curl.slist_append(nullptr, "Expect:");
    for (struct slice rest = request->headers; rest.length;) {
        struct slice line = slice_cut(&rest, '\n');
        char *header = memory_format("%.*s", (int)line.length, line.data);
        curl.slist_append(post->headers, header);
        free(header);
    }
    curl.easy_setopt(easy, CURLOPT_URL, request->url);
    curl.easy_setopt(easy, CURLOPT_PROXY, "");
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, post->headers);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "Picket/" PICKET_VERSION);
    curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)request->body.length);
    curl.easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body.data);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl.easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard_answer);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, post);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, post->error);
    curl.easy_setopt(easy, CURLOPT_PRIVATE, post);
    set_authorities(easy, request->ca_file);
    post->lookup = resolver_lookup(http->resolver, post->server.host, on_resolved, post);
}
