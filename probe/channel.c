#include "probe/channel.h"

#include "probe/transport.h"

size_t channel_pending(const struct channel *channel)
{
    return channel->requests.length / sizeof(struct request) - channel->answered;
}

struct buffer *channel_expect(struct channel *channel, struct request request)
{
    buffer_add(&channel->requests, &request, sizeof request);
    return connection_output(channel->connection);
}

void channel_send(struct channel *channel, struct request request, const char *const *words)
{
    if (!request.command)
        request.command = words[0];
    command_add(channel_expect(channel, request), channel->transport->link, words);
}

static struct request take_request(struct channel *channel)
{
    struct request request;
    memcpy(&request, channel->requests.data + channel->answered++ * sizeof request, sizeof request);
    if (channel->answered >= channel_pending(channel)) {
        buffer_drop(&channel->requests, channel->answered * sizeof request);
        channel->answered = 0;
    }
    return request;
}

void channel_close(struct channel *channel)
{
    /* An order that is still in the kernel must not reach the node when a partition heals. */
    connection_abort(channel->connection);
    buffer_free(&channel->requests);
    *channel = (struct channel){.kind = channel->kind, .transport = channel->transport};
}

void channel_fail(struct channel *channel, enum link_fault fault, const char *reason)
{
    channel_close(channel);
    channel->kind->failed(channel->transport, fault, reason);
}

static void dispatch(struct channel *channel, struct slice bytes)
{
    struct transport *transport = channel->transport;
    struct reply reply = {.elements = bytes};
    resp_next(&reply.elements, &reply.value);
    if (channel->kind->intercept && channel->kind->intercept(transport, &reply))
        return;
    if (channel_pending(channel) == 0) {
        channel_fail(channel, LINK_GARBLED, "it sent a reply that nothing asked for");
        return;
    }
    struct request request = take_request(channel);
    channel->logged_out |= reply_wants_password(&reply.value);
    if (request.handler)
        request.handler(transport, &request, &reply);
    else if (reply.value.type == RESP_ERROR)
        transport_report(transport, request.command, &reply.value);
}

static size_t received(void *owner, struct slice bytes)
{
    struct channel *channel = owner;
    const struct connection *connection = channel->connection;
    size_t used = 0;
    while (channel->connection == connection && used < bytes.length) {
        struct slice reply;
        struct error error;
        enum resp_status status = resp_read_reply(&channel->progress, slice_after(bytes, used),
                                                  channel->kind->max_reply_bytes, &reply, &error);
        if (status == RESP_INVALID)
            channel_fail(channel, LINK_GARBLED, error.message);
        if (status != RESP_COMPLETE)
            break;
        used += reply.length;
        dispatch(channel, reply);
    }
    return used;
}

static void opened(void *owner)
{
    struct channel *channel = owner;
    if (channel->kind->opened)
        channel->kind->opened(channel->transport);
}

static void ended(void *owner, enum connection_end end, const char *reason)
{
    static const enum link_fault faults[] = {
        [CONNECTION_REFUSED] = LINK_REFUSED,
        [CONNECTION_RESET] = LINK_RESET,
        [CONNECTION_UNREACHABLE] = LINK_UNREACHABLE,
        [CONNECTION_REJECTED] = LINK_REJECTED,
        [CONNECTION_LOCAL] = LINK_LOCAL,
    };
    struct channel *channel = owner;
    channel->connection = nullptr;
    channel_fail(channel, faults[end], reason);
}

static void log_in(struct channel *channel, reply_handler *handler)
{
    channel->logged_out = false;
    if (transport_add_auth(channel->transport, connection_output(channel->connection)))
        channel_expect(channel, (struct request){.handler = handler, .command = "AUTH"});
}

void channel_open(struct channel *channel, struct transport *transport, const struct channel_kind *kind)
{
    static const struct connection_handler handler = {.opened = opened, .received = received, .ended = ended};
    *channel = (struct channel){.kind = kind, .transport = transport};
    channel->connection = transport_dial(transport, &handler, channel);
    log_in(channel, nullptr);
    transport_add_name(transport, kind->name, channel_expect(channel, (struct request){.command = "CLIENT SETNAME"}));
}

static void logged_in_late(struct transport *transport, const struct request *request, const struct reply *reply)
{
    if (reply->value.type == RESP_ERROR)
        transport_report(transport, request->command, &reply->value);
    else if (transport->link->peer)
        channel_fail(&transport->control, LINK_LOCAL, "the password is accepted now, so the greeting is repeated");
}

void channel_retry_login(struct channel *channel)
{
    if (channel->logged_out)
        log_in(channel, logged_in_late);
}
