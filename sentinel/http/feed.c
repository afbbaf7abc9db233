/* Server-sent events. An event is only copied when it happens; each stream puts it into words at its own pace. */
#include "base/memory.h"
#include "net/clock.h"
#include "notify/json_text.h"
#include "sentinel/commands/server.h"
#include "sentinel/http/limits.h"
#include "sentinel/http/site.h"

#include <inttypes.h>
#include <stdlib.h>

struct entry {
    enum event_type type;
    int64_t wall_ms;
    char *payload, *group, *reason;
};

struct feed {
    struct server *server;
    struct entry *ring; /* of WEB_EVENTS_KEPT, while there is a stream */
    int64_t events, beats;
    size_t streams;
};

struct stream {
    struct body body;
    struct feed *feed;
    char *user, *password; /* checked again as it goes on, since the user may lose the right */
    int64_t events, beats; /* the feed's, as far as they have been sent */
};

static void clear_entry(struct entry *entry)
{
    free(entry->payload);
    free(entry->group);
    free(entry->reason);
}

bool feed_note_event(struct feed *feed, const struct event *event)
{
    if (!feed->streams || event_kinds[event->type].level == LEVEL_DEBUG)
        return false;
    struct entry *entry = &feed->ring[feed->events++ % WEB_EVENTS_KEPT];
    clear_entry(entry);
    *entry =
        (struct entry){event->type, clock_wall_ms(), memory_copy_text(event->payload),
                       memory_copy_text(event->group ? event->group->name : nullptr), memory_copy_text(event->reason)};
    return true;
}

bool feed_beat(struct feed *feed)
{
    feed->beats++;
    return feed->streams > 0;
}

static void write_entry(const struct entry *entry, struct buffer *out)
{
    buffer_add_text(out, "data: ");
    json_append(out, json_pack("{so ss so? so so?}", "time", json_time(entry->wall_ms), "event",
                               event_kinds[entry->type].name, "group", json_text(entry->group), "payload",
                               json_text(entry->payload), "reason", json_text(entry->reason)));
    buffer_add_text(out, "\n\n");
}

static enum body_state continue_stream(struct body *body, struct buffer *out)
{
    struct stream *stream = (struct stream *)body;
    struct feed *feed = stream->feed;
    struct slice user = credential(stream->user);
    if (server_check_access(feed->server, user, credential(stream->password), "subscribe") != ACCESS_GRANTED)
        return BODY_ENDED;
    if (stream->beats != feed->beats) {
        stream->beats = feed->beats;
        buffer_add_text(out, ":\n\n");
    }
    if (feed->events - stream->events > WEB_EVENTS_KEPT) {
        buffer_format(out, "event: gap\ndata: {\"missed\":%" PRId64 "}\n\n", feed->events - stream->events);
        stream->events = feed->events;
    }
    if (stream->events == feed->events)
        return BODY_WAITS;
    const struct entry *entry = &feed->ring[stream->events++ % WEB_EVENTS_KEPT];
    if (server_may_hear(feed->server, user, event_kinds[entry->type].name))
        write_entry(entry, out);
    return BODY_GOES_ON;
}

static void free_stream(struct body *body)
{
    struct stream *stream = (struct stream *)body;
    struct feed *feed = stream->feed;
    if (--feed->streams == 0) {
        for (size_t i = 0; i < WEB_EVENTS_KEPT; i++)
            clear_entry(&feed->ring[i]);
        free(feed->ring);
        feed->ring = nullptr;
    }
    free(stream->user);
    free(stream->password);
    free(stream);
}

struct web_response feed_respond(struct site *site, const struct web_request *request)
{
    struct feed *feed = site->feed;
    if (feed->streams == WEB_MAX_STREAMS)
        return site_refuse(503, "%d event streams are open, which is the limit.", WEB_MAX_STREAMS);
    if (feed->streams++ == 0)
        feed->ring = memory_new(WEB_EVENTS_KEPT * sizeof *feed->ring);
    struct stream *stream = memory_new(sizeof *stream);
    *stream = (struct stream){.body = {continue_stream, free_stream},
                              .feed = feed,
                              .user = memory_copy_text(request->user),
                              .password = memory_copy_text(request->password),
                              .events = feed->events,
                              .beats = -1};
    return (struct web_response){.status = 200, .type = "text/event-stream", .body = &stream->body};
}

struct feed *feed_new(struct server *server)
{
    struct feed *feed = memory_new(sizeof *feed);
    feed->server = server;
    return feed;
}

void feed_free(struct feed *feed)
{
    free(feed);
}
