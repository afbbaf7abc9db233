/* A node's second connection, which subscribes to hellos and publishes ours. A write pause holds up PUBLISH and all
 * that is behind it, so publishing stays off the control link wherever the node has RESP3. */
#include "base/memory.h"
#include "net/clock.h"
#include "probe/transport.h"

#include <stdlib.h>

enum {
    MAX_MESSAGE = 64 * 1024,
    BACKLOG = 100,
    QUICK_TRIES = 4, /* between two pings: each supervisor's role change may kill the connection once */
    SILENT_PERIODS = 3,
};

static void open_channel(struct transport *transport);

static void tell(struct transport *transport, bool ok)
{
    transport_deliver(transport, (struct input){.type = INPUT_GOSSIP, .ok = ok});
}

static void failed(struct transport *transport, enum link_fault fault, const char *reason)
{
    (void)reason;
    struct gossip *gossip = &transport->gossip;
    gossip->subscribed = false;
    gossip->route = ROUTE_UNKNOWN;
    if (fault == LINK_RESET && gossip->quick_tries > 0) {
        gossip->quick_tries--;
        open_channel(transport);
    } else {
        tell(transport, false);
    }
}

static bool take_word(struct slice *elements, const char *word)
{
    struct resp_value value;
    return resp_next(elements, &value) && value.type == RESP_BULK && slice_equals(value.text, word);
}

static bool is_about_hellos(const struct reply *reply, const char *kind, struct slice *rest)
{
    *rest = reply->elements;
    return (reply->value.type == RESP_PUSH || reply->value.type == RESP_ARRAY) && take_word(rest, kind) &&
           take_word(rest, HELLO_CHANNEL);
}

static bool intercept(struct transport *transport, const struct reply *reply)
{
    struct slice rest;
    struct resp_value text;
    if (!is_about_hellos(reply, "message", &rest))
        return reply->value.type == RESP_PUSH && !is_about_hellos(reply, "subscribe", &rest);
    transport->gossip.heard_ms = clock_now_ms();
    if (resp_next(&rest, &text) && text.type == RESP_BULK)
        transport_deliver(transport, (struct input){.type = INPUT_HELLO, .hello = {text.text, true}});
    return true;
}

static void subscribed(struct transport *transport, const struct request *request, const struct reply *reply)
{
    struct gossip *gossip = &transport->gossip;
    struct slice rest;
    bool ok = is_about_hellos(reply, "subscribe", &rest);
    gossip->subscribed = ok;
    gossip->refused |= !ok;
    if (ok || transport_report(transport, request->command, &reply->value))
        tell(transport, ok);
}

static void negotiated(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    struct gossip *gossip = &transport->gossip;
    bool no_resp3 = reply_forbids(&reply->value) || reply_is_error(&reply->value, "NOPROTO");
    if (reply->value.type != RESP_MAP && !no_resp3) {
        gossip->refused = true;
        return;
    }
    gossip->route = no_resp3 ? ROUTE_CONTROL : ROUTE_GOSSIP;
    char *held = gossip->held;
    gossip->held = nullptr;
    if (held)
        gossip_publish(transport, held);
    free(held);
    bool changed = transport->rights.no_resp3 != no_resp3;
    transport->rights.no_resp3 = no_resp3;
    if (changed && transport->rights.told)
        rights_tell(transport);
}

static void open_channel(struct transport *transport)
{
    static const struct channel_kind kind = {"pubsub", MAX_MESSAGE, .intercept = intercept, .failed = failed};
    struct gossip *gossip = &transport->gossip;
    channel_close(&gossip->channel);
    gossip->route = ROUTE_UNKNOWN;
    gossip->subscribed = gossip->refused = false;
    gossip->opened_ms = gossip->heard_ms = clock_now_ms();
    channel_open(&gossip->channel, transport, &kind);
    channel_send(&gossip->channel, (struct request){.handler = negotiated}, WORDS("HELLO", "3"));
    channel_send(&gossip->channel, (struct request){.handler = subscribed}, WORDS("SUBSCRIBE", HELLO_CHANNEL));
}

void gossip_open(struct transport *transport)
{
    transport->gossip.quick_tries = QUICK_TRIES;
    if (!transport->gossip.channel.connection)
        open_channel(transport);
}

void gossip_close(struct transport *transport)
{
    struct gossip *gossip = &transport->gossip;
    channel_close(&gossip->channel);
    free(gossip->held);
    *gossip = (struct gossip){};
}

void gossip_publish(struct transport *transport, const char *text)
{
    struct gossip *gossip = &transport->gossip;
    if (gossip->route == ROUTE_CONTROL) {
        control_publish(transport, text);
    } else if (gossip->route == ROUTE_UNKNOWN) {
        free(gossip->held);
        gossip->held = memory_copy_text(text);
    } else if (channel_pending(&gossip->channel) < BACKLOG) {
        channel_send(&gossip->channel, (struct request){}, WORDS("PUBLISH", HELLO_CHANNEL, text));
    }
}

void gossip_maintain(struct transport *transport)
{
    struct gossip *gossip = &transport->gossip;
    const struct periods *periods = &transport->link->node->group->supervisor->options.periods;
    int64_t now_ms = clock_now_ms();
    if (gossip->subscribed)
        gossip->quick_tries = QUICK_TRIES;
    /* Under suspicion, pings come every few milliseconds. */
    bool retry = (!gossip->channel.connection || gossip->refused) && now_ms - gossip->opened_ms >= periods->ping_ms / 2;
    bool silent = now_ms - gossip->heard_ms > SILENT_PERIODS * periods->publish_ms &&
                  now_ms - gossip->opened_ms > periods->min_link_reconnect_ms;
    if (retry || silent)
        open_channel(transport);
}
