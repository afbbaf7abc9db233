#include "sentinel/commands/tracking.h"

#include "base/memory.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"

/* In the order of their names. */
enum tracking {
    TRACKING_ON = 1 << 0,
    TRACKING_BCAST = 1 << 1,
    TRACKING_OPTIN = 1 << 2,
    TRACKING_OPTOUT = 1 << 3,
    TRACKING_CACHING_YES = 1 << 4,
    TRACKING_CACHING_NO = 1 << 5,
    TRACKING_NOLOOP = 1 << 6,

    TRACKING_OPT = TRACKING_OPTIN | TRACKING_OPTOUT,
    TRACKING_OPTIONS = TRACKING_BCAST | TRACKING_OPT | TRACKING_NOLOOP,
};

static const char *const names[] = {"on", "bcast", "optin", "optout", "caching-yes", "caching-no", "noloop"};

enum {
    MAX_PREFIX_BYTES = 16384
};

struct request {
    unsigned mode;
    int64_t redirect;
    struct buffer *prefixes; /* as bulks, ready for TRACKINGINFO */
};

void tracking_after(const struct call *call)
{
    if (call->command && command_parent(call->command) != command_named(slice_of("client")))
        call->client->tracking &= ~(unsigned)(TRACKING_CACHING_YES | TRACKING_CACHING_NO);
}

int64_t tracking_redirect(const struct client *client)
{
    return client->tracking ? client->tracking_redirect : -1;
}

static unsigned option_at(const struct call *call, size_t index)
{
    for (unsigned bit = 0; bit < COUNT_OF(names); bit++)
        if (call_has(call, index, names[bit]))
            return 1U << bit & TRACKING_OPTIONS;
    return 0;
}

/* These two return stock's complaint, or null. */
static const char *read_options(const struct call *call, struct request *request)
{
    for (size_t i = 3; i < call->count; i++) {
        if (call_has(call, i, "redirect") && i + 1 < call->count) {
            if (request->redirect)
                return "A client can only redirect to a single other client";
            if (!slice_to_integer(call->words[++i], &request->redirect))
                return "value is not an integer or out of range";
            if (!client_with_id(call->server, request->redirect))
                return "The client ID you want redirect to does not exist";
        } else if (call_has(call, i, "prefix") && i + 1 < call->count) {
            resp_add_bulk(request->prefixes, call->words[++i]);
        } else if (option_at(call, i)) {
            request->mode |= option_at(call, i);
        } else {
            return "syntax error";
        }
    }
    return nullptr;
}

static const char *turn_on(struct client *client, const struct request *request)
{
    unsigned mode = request->mode, old = client->tracking;
    if (request->prefixes->length > 0 && !(mode & TRACKING_BCAST))
        return "PREFIX option requires BCAST mode to be enabled";
    if (old && (old ^ mode) & TRACKING_BCAST)
        return "You can't switch BCAST mode on/off before disabling tracking for this client, and then re-enabling it "
               "with a different mode.";
    if (mode & TRACKING_BCAST && mode & TRACKING_OPT)
        return "OPTIN and OPTOUT are not compatible with BCAST";
    if ((mode & TRACKING_OPT) == TRACKING_OPT)
        return "You can't specify both OPTIN mode and OPTOUT mode";
    if (((mode | old) & TRACKING_OPT) == TRACKING_OPT)
        return "You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then re-enabling it "
               "with a different mode.";
    if (client->tracking_prefixes.length + request->prefixes->length > MAX_PREFIX_BYTES)
        return "a connection's tracking prefixes may take at most 16 KiB";
    client->tracking = mode;
    client->tracking_redirect = request->redirect;
    buffer_add_slice(&client->tracking_prefixes, buffer_slice(request->prefixes));
    return nullptr;
}

static void reply(struct call *call, const char *complaint)
{
    if (complaint)
        resp_add_error(call->out, "ERR %s", complaint);
    else
        reply_ok(call);
}

void run_client_tracking(struct call *call)
{
    struct request request = {.mode = TRACKING_ON, .prefixes = call_scratch(call)};
    const char *complaint = read_options(call, &request);
    if (!complaint && call_has(call, 2, "off")) {
        call->client->tracking = 0;
        buffer_free(&call->client->tracking_prefixes);
    } else if (!complaint) {
        complaint = call_has(call, 2, "on") ? turn_on(call->client, &request) : "syntax error";
    }
    reply(call, complaint);
}

void run_client_caching(struct call *call)
{
    unsigned *mode = &call->client->tracking;
    bool yes = call_has(call, 2, "yes");
    const char *complaint = nullptr;
    if (!*mode)
        complaint = "CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode "
                    "enabled";
    else if (!yes && !call_has(call, 2, "no"))
        complaint = "syntax error";
    else if (yes && !(*mode & TRACKING_OPTIN))
        complaint = "CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.";
    else if (!yes && !(*mode & TRACKING_OPTOUT))
        complaint = "CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.";
    else
        *mode |= yes ? TRACKING_CACHING_YES : TRACKING_CACHING_NO;
    reply(call, complaint);
}

void run_client_getredir(struct call *call)
{
    resp_add_integer(call->out, tracking_redirect(call->client));
}

void run_client_trackinginfo(struct call *call)
{
    const struct client *client = call->client;
    struct buffer *out = call->out;
    resp_add_map(out, call->version, 3);
    resp_add_bulk_text(out, "flags");
    resp_add_set(out, call->version, client->tracking ? (size_t)__builtin_popcount(client->tracking) : 1);
    if (!client->tracking)
        resp_add_bulk_text(out, "off");
    for (unsigned bit = 0; bit < COUNT_OF(names); bit++)
        if (client->tracking & 1U << bit)
            resp_add_bulk_text(out, names[bit]);
    resp_add_bulk_text(out, "redirect");
    resp_add_integer(out, tracking_redirect(client));

    size_t prefixes = 0;
    struct resp_value value;
    for (struct slice rest = buffer_slice(&client->tracking_prefixes); resp_next(&rest, &value);)
        prefixes++;
    resp_add_bulk_text(out, "prefixes");
    resp_add_array(out, prefixes);
    buffer_add_slice(out, buffer_slice(&client->tracking_prefixes));
}
