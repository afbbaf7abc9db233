/* What is served, apart from how: a request goes in and a response comes out. */
#pragma once

#include "base/buffer.h"
#include "sentinel/http/web.h"

enum {
    MAX_QUERY_ARGUMENTS = 8
};

/* Good only until the response has been made. Text that is absent is null. */
struct web_request {
    const char *method, *path, *host;
    const char *user, *password;
    bool is_local;
    bool has_body;
    struct query_argument {
        const char *name, *value; /* never null */
    } arguments[MAX_QUERY_ARGUMENTS];
    size_t argument_count;
};

enum body_state {
    BODY_GOES_ON,
    BODY_WAITS, /* for an event or a heartbeat */
    BODY_ENDED,
};

/* A long answer, made a little at a time between the loop's other work. It is the first field of its maker's state. */
struct body {
    /* Appends what takes a fraction of a millisecond to make. */
    enum body_state (*more)(struct body *body, struct buffer *out);
    void (*free)(struct body *body);
};

/* Has one of asset, text and body. The receiver owns the last two. */
struct web_response {
    unsigned status;
    const char *type;
    const char *asset;
    struct buffer text;
    struct body *body;
};

struct site {
    struct web_parts parts;
    struct metrics *metrics;
    struct feed *feed;
    bool has_started;
};

/* routes.c */
struct web_response site_respond(struct site *site, const struct web_request *request);
[[gnu::format(printf, 2, 3)]] struct web_response site_refuse(unsigned status, const char *format, ...);

/* api.c: the report of that name. */
struct web_response api_respond(struct site *site, const struct web_request *request, const char *name);

/* feed.c: the event stream. */
struct feed *feed_new(struct server *server);
void feed_free(struct feed *feed);
struct web_response feed_respond(struct site *site, const struct web_request *request);

/* These two say whether a stream now has something to send. */
bool feed_note_event(struct feed *feed, const struct event *event);
bool feed_beat(struct feed *feed);

/* A slice with null data for null, as server_check_access wants it. */
static inline struct slice credential(const char *text)
{
    return text ? slice_of(text) : (struct slice){nullptr, 0};
}
