/* Which path gives what, and to whom. */
#include "base/glob.h"
#include "base/memory.h"
#include "conf/config.h"
#include "net/tls.h"
#include "notify/json_text.h"
#include "notify/metrics.h"
#include "sentinel/commands/server.h"
#include "sentinel/http/site.h"
#include "sentinel/report/reports.h"

#include <stdlib.h>

#define API_PREFIX "/api/v1/"
#define PLAIN_TEXT "text/plain; charset=utf-8"

static const unsigned char page_html[] = {
#embed "page/index.html" suffix(, 0)
};
static const unsigned char page_css[] = {
#embed "page/page.css" suffix(, 0)
};
static const unsigned char page_js[] = {
#embed "page/page.js" suffix(, 0)
};
static const unsigned char page_icon[] = {
#embed "page/icon.svg" suffix(, 0)
};

struct web_response site_refuse(unsigned status, const char *format, ...)
{
    struct buffer reason = {};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&reason, format, arguments);
    va_end(arguments);
    struct web_response response = {.status = status, .type = "application/json"};
    json_append(&response.text, json_pack("{so}", "error", json_text(buffer_text(&reason))));
    buffer_add_byte(&response.text, '\n');
    buffer_free(&reason);
    return response;
}

/* Losing the majority or a primary leaves it ready: lookups are needed most then, and peers must find each other. */
static const char *why_not_ready(struct site *site)
{
    const struct supervisor *supervisor = site->parts.reports->supervisor;
    for (const struct group *group = supervisor->groups; group && !site->has_started; group = group->by_name.next)
        if (group->blank)
            return "it has no saved state, and has not yet listened for its peers";
    site->has_started = true;
    if (supervisor->cannot_save)
        return "it cannot save its state, so it grants no vote";
    return supervisor->tilt_ms ? "it stalled, and waits for fresh answers" : nullptr;
}

static struct web_response respond_ready(struct site *site, const struct web_request *request)
{
    (void)request;
    const char *reason = why_not_ready(site);
    if (reason)
        return site_refuse(503, "Not ready: %s.", reason);
    return (struct web_response){.status = 200, .type = PLAIN_TEXT, .asset = "ready\n"};
}

struct scrape {
    struct body body;
    const struct site *site;
    struct metrics_cursor cursor;
};

static enum body_state continue_scrape(struct body *body, struct buffer *out)
{
    struct scrape *scrape = (struct scrape *)body;
    const struct web_parts *parts = &scrape->site->parts;
    const struct server_stats *stats = server_stats(parts->server);
    struct metric_sources sources = {.supervisor = parts->reports->supervisor,
                                     .webhooks = parts->reports->webhooks,
                                     .zone = parts->reports->config->zone,
                                     .certificate_expiry_s =
                                         parts->reports->tls ? tls_expiry_s(parts->reports->tls) : 0,
                                     .clients = stats->clients,
                                     .rejected_connections = stats->rejected_connections,
                                     .commands = stats->commands,
                                     .denied_logins = stats->denied_logins};
    return metrics_write(scrape->site->metrics, &sources, &scrape->cursor, out) ? BODY_GOES_ON : BODY_ENDED;
}

static void free_scrape(struct body *body)
{
    free(body);
}

static struct web_response respond_metrics(struct site *site, const struct web_request *request)
{
    (void)request;
    struct scrape *scrape = memory_new(sizeof *scrape);
    *scrape = (struct scrape){.body = {continue_scrape, free_scrape}, .site = site};
    return (struct web_response){
        .status = 200, .type = "text/plain; version=0.0.4; charset=utf-8", .body = &scrape->body};
}

static struct web_response respond_report(struct site *site, const struct web_request *request)
{
    return api_respond(site, request, request->path + strlen(API_PREFIX));
}

static const struct route {
    const char *pattern;
    const char *right; /* the command that the user must be allowed; null if it is open to all */
    struct web_response (*respond)(struct site *site, const struct web_request *request);
    const char *type;
    const void *asset;
} routes[] = {
    {"/healthz", nullptr, .type = PLAIN_TEXT, .asset = "ok\n"},
    {"/readyz", nullptr, .respond = respond_ready},
    {"/metrics", "info", .respond = respond_metrics},
    {API_PREFIX "events", "subscribe", .respond = feed_respond},
    {API_PREFIX "*", "sentinel|report", .respond = respond_report},
    {"/", "sentinel|report", .type = "text/html; charset=utf-8", .asset = page_html},
    {"/page.css", "sentinel|report", .type = "text/css; charset=utf-8", .asset = page_css},
    {"/page.js", "sentinel|report", .type = "text/javascript; charset=utf-8", .asset = page_js},
    {"/icon.svg", "sentinel|report", .type = "image/svg+xml", .asset = page_icon},
};

/* Any site can point a name of its own at this port, and so have a visitor's browser read it. No one can do that with
 * an address, with localhost or with the operator's names. A browser always sends the header. */
static bool is_our_name(const struct config *config, const char *header)
{
    if (!header)
        return true;
    bool bracketed = header[0] == '[';
    struct slice rest = slice_of(header + bracketed);
    struct slice name = slice_cut(&rest, bracketed ? ']' : ':');
    char host[HOST_SIZE];
    if (!slice_copy(name, host, sizeof host))
        return false;
    if (address_is_numeric(host) || slice_equals_nocase(name, "localhost") ||
        (config->announce_ip && slice_equals_nocase(name, config->announce_ip)))
        return true;
    for (size_t i = 0; i < config->http_hosts.count; i++)
        if (glob_matches_nocase(slice_of(config->http_hosts.items[i]), name))
            return true;
    return false;
}

/* A status of 0 lets the caller in. */
static struct web_response check_caller(const struct site *site, const struct web_request *request, const char *right)
{
    const struct config *config = site->parts.reports->config;
    if (server_admits_anyone(site->parts.server)) {
        if (config->protected_mode == PROTECTED_YES && !request->is_local)
            return site_refuse(403, "Picket runs with 'protected-mode yes' and no password, so it serves only its own "
                                    "host. Set requirepass.");
        if (!site->parts.tls && !is_our_name(config, request->host))
            return site_refuse(421, "With no password, Picket answers only to its address and to names that it knows. "
                                    "Add this name to 'sentinel http-hosts', or set requirepass.");
    }
    switch (server_check_access(site->parts.server, credential(request->user), credential(request->password), right)) {
    case ACCESS_BAD_CREDENTIALS:
        return site_refuse(401, "Give the name and password of one of Picket's users. For requirepass the name is "
                                "'default'.");
    case ACCESS_FORBIDDEN:
        return site_refuse(403, "This user lacks the right +%s.", right);
    default:
        return (struct web_response){};
    }
}

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (glob_matches(slice_of(routes[i].pattern), slice_of(path)))
            return &routes[i];
    return nullptr;
}

struct web_response site_respond(struct site *site, const struct web_request *request)
{
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        return site_refuse(405, "This port only reads. Make changes with picketctl.");
    if (request->has_body)
        return site_refuse(413, "A request may not have a body.");
    const struct route *route = find_route(request->path);
    if (!route)
        return site_refuse(404, "No such path. There are /, /metrics, /healthz, /readyz, " API_PREFIX
                                "events and " API_PREFIX "<report>.");
    struct web_response refusal = route->right ? check_caller(site, request, route->right) : (struct web_response){};
    if (refusal.status)
        return refusal;
    if (route->respond)
        return route->respond(site, request);
    return (struct web_response){.status = 200, .type = route->type, .asset = route->asset};
}
