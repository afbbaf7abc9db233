/* The names of events are fixed, so a channel or a pattern is matched against them once, when it is first subscribed
 * to. Publishing then costs only what it delivers. */
#include "sentinel/commands/pubsub.h"

#include "base/glob.h"
#include "base/memory.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

/* A topic's place among those that one event goes to. */
struct match {
    struct topic *topic;
    enum event_type type;
    struct match *prev, *next;
};

/* A channel or a pattern that has subscribers. */
struct topic {
    bool is_pattern;
    struct subscription *subscriptions;
    struct match *matches;
    size_t match_count;
    UT_hash_handle hh;
    size_t length;
    char name[];
};

struct subscription {
    struct topic *topic;
    struct client *client;
    struct subscription *prev, *next; /* of the topic */
    struct subscription *next_of_client;
};

static struct slice topic_name(const struct topic *topic)
{
    return (struct slice){topic->name, topic->length};
}

static struct topic **topics_of(struct server *server, bool is_pattern)
{
    return is_pattern ? &server->patterns : &server->channels;
}

static struct topic *find_topic(struct server *server, struct slice name, bool is_pattern)
{
    struct topic *topic;
    HASH_FIND(hh, *topics_of(server, is_pattern), name.data, name.length, topic);
    return topic;
}

static void match_events(struct server *server, struct topic *topic)
{
    enum event_type types[EVENT_TYPES];
    size_t count = 0;
    for (enum event_type type = 0; type < EVENT_TYPES; type++) {
        const char *name = event_kinds[type].name;
        if (topic->is_pattern ? glob_matches(topic_name(topic), slice_of(name)) : slice_equals(topic_name(topic), name))
            types[count++] = type;
    }
    if (count > 0)
        topic->matches = memory_resize(nullptr, count, sizeof *topic->matches);
    topic->match_count = count;
    for (size_t i = 0; i < count; i++) {
        struct match *match = &topic->matches[i];
        *match = (struct match){.topic = topic, .type = types[i]};
        /* A client that has both gets the message before the pmessage, as from stock. */
        if (topic->is_pattern)
            DL_APPEND(server->matches[match->type], match);
        else
            DL_PREPEND(server->matches[match->type], match);
    }
}

static struct topic *add_topic(struct server *server, struct slice name, bool is_pattern)
{
    struct topic *topic = memory_new(sizeof *topic + name.length);
    topic->is_pattern = is_pattern;
    topic->length = name.length;
    memcpy(topic->name, name.data, name.length);
    struct topic **topics = topics_of(server, is_pattern);
    HASH_ADD_KEYPTR(hh, *topics, topic->name, topic->length, topic);
    match_events(server, topic);
    return topic;
}

static void remove_topic(struct server *server, struct topic *topic)
{
    for (size_t i = 0; i < topic->match_count; i++) {
        struct match *match = &topic->matches[i];
        DL_DELETE(server->matches[match->type], match);
    }
    struct topic **topics = topics_of(server, topic->is_pattern);
    assert(*topics);
    HASH_DEL(*topics, topic);
    free(topic->matches);
    free(topic);
}

/* The link that points to the client's subscription to that topic, or the null one at the end of its list. */
static struct subscription **find_subscription(struct client *client, const struct topic *topic)
{
    struct subscription **link = &client->subscriptions;
    while (*link && (*link)->topic != topic)
        link = &(*link)->next_of_client;
    return link;
}

static int *counter(struct client *client, bool is_pattern)
{
    return is_pattern ? &client->patterns : &client->channels;
}

/* False at the limit. */
static bool subscribe(struct client *client, struct slice name, bool is_pattern)
{
    struct topic *topic = find_topic(client->server, name, is_pattern);
    struct subscription **link = find_subscription(client, topic);
    if (*link)
        return true;
    if (client->channels + client->patterns >= MAX_SUBSCRIPTIONS)
        return false;
    struct subscription *subscription = memory_new(sizeof *subscription);
    subscription->client = client;
    subscription->topic = topic ? topic : add_topic(client->server, name, is_pattern);
    DL_APPEND(subscription->topic->subscriptions, subscription);
    client->server->stats.subscribers += !client->subscriptions;
    *link = subscription;
    ++*counter(client, is_pattern);
    return true;
}

static void unsubscribe(struct client *client, struct subscription **link)
{
    struct subscription *subscription = *link;
    struct topic *topic = subscription->topic;
    *link = subscription->next_of_client;
    client->server->stats.subscribers -= !client->subscriptions;
    --*counter(client, topic->is_pattern);
    DL_DELETE(topic->subscriptions, subscription);
    free(subscription);
    if (!topic->subscriptions)
        remove_topic(client->server, topic);
}

void pubsub_forget(struct client *client)
{
    while (client->subscriptions)
        unsubscribe(client, &client->subscriptions);
}

bool pubsub_is_permitted(const struct client *client)
{
    for (const struct subscription *each = client->subscriptions; each; each = each->next_of_client)
        if (!user_may_hear(client->user, topic_name(each->topic), each->topic->is_pattern))
            return false;
    return true;
}

size_t pubsub_count_topics(const struct server *server, bool patterns)
{
    return patterns ? HASH_COUNT(server->patterns) : HASH_COUNT(server->channels);
}

/* Confirmations are pushes, which CLIENT REPLY does not silence. */
static void confirm(struct call *call, const struct slice *name, int remaining)
{
    struct buffer *out = client_output(call->client);
    resp_add_push(out, call->version, 3);
    resp_add_bulk_text(out, call->command->name);
    if (name)
        resp_add_bulk(out, *name);
    else
        resp_add_null(out, call->version);
    resp_add_integer(out, remaining);
}

static int subscription_count(const struct client *client)
{
    return client->channels + client->patterns;
}

static void subscribe_each(struct call *call, bool is_pattern)
{
    for (size_t i = 1; i < call->count; i++)
        if (!call_label_fits(call, call->words[i]))
            return;
    for (size_t i = 1; i < call->count; i++) {
        if (!subscribe(call->client, call->words[i], is_pattern)) {
            resp_add_error(call->out, "ERR a connection may have at most %d subscriptions", MAX_SUBSCRIPTIONS);
            return;
        }
        confirm(call, &call->words[i], subscription_count(call->client));
    }
}

static void unsubscribe_each(struct call *call, bool is_pattern)
{
    struct client *client = call->client;
    for (size_t i = 1; i < call->count; i++) {
        struct subscription **link = find_subscription(client, find_topic(call->server, call->words[i], is_pattern));
        if (*link)
            unsubscribe(client, link);
        confirm(call, &call->words[i], subscription_count(client));
    }
    if (call->count > 1)
        return;
    if (*counter(client, is_pattern) == 0)
        confirm(call, nullptr, subscription_count(client));
    for (struct subscription **link = &client->subscriptions; *link;) {
        if ((*link)->topic->is_pattern != is_pattern) {
            link = &(*link)->next_of_client;
            continue;
        }
        struct slice name = topic_name((*link)->topic);
        confirm(call, &name, subscription_count(client) - 1);
        unsubscribe(client, link);
    }
}

void run_subscribe(struct call *call)
{
    subscribe_each(call, false);
}

void run_psubscribe(struct call *call)
{
    subscribe_each(call, true);
}

void run_unsubscribe(struct call *call)
{
    unsubscribe_each(call, false);
}

void run_punsubscribe(struct call *call)
{
    unsubscribe_each(call, true);
}

void server_publish(struct server *server, const struct event *event)
{
    const struct event_kind *kind = &event_kinds[event->type];
    if (kind->level == LEVEL_DEBUG)
        return;
    struct buffer *message = &server->scratch;
    FOR_EACH (match, server->matches[event->type]) {
        const struct topic *topic = match->topic;
        message->length = 0;
        resp_add_array(message, topic->is_pattern ? 4 : 3);
        resp_add_bulk_text(message, topic->is_pattern ? "pmessage" : "message");
        if (topic->is_pattern)
            resp_add_bulk(message, topic_name(topic));
        resp_add_bulk_text(message, kind->name);
        resp_add_bulk_text(message, event->payload);
        FOR_EACH (subscription, topic->subscriptions) {
            /* The two protocols differ only in the first byte. */
            message->data[0] = subscription->client->version == RESP3 ? '>' : '*';
            client_push(subscription->client, buffer_slice(message));
        }
    }
}
