/* An order as one transaction, and what its replies mean. */
#include "base/memory.h"
#include "probe/transport.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MAX_PARTS = 6,
    MAX_ATTEMPTS = 2,
    OPTIONAL_RIGHTS = RIGHT_PAUSE | RIGHT_KILL
};

struct part {
    const char *command;
    unsigned right;
    bool pauses;
};

/* What one sending of the order has met. */
struct attempt {
    struct part parts[MAX_PARTS]; /* as sent, but for INFO */
    size_t part_count, parts_answered;
    unsigned refused; /* rights that it found lacking */
    bool out_of_memory;
    bool bare; /* not in a transaction: each reply is a result */
    bool paused;
    char failure[sizeof(struct safe_text) + 32]; /* the first error that another attempt would meet too, or empty */
};

struct order_run {
    struct order order;
    struct attempt attempt;
    int attempts;
    struct buffer info;
};

static void send_order(struct transport *transport, bool bare);

void order_forget(struct transport *transport)
{
    if (transport->order)
        buffer_free(&transport->order->info);
    free(transport->order);
    transport->order = nullptr;
}

static void note_failure(struct transport *transport, const char *command, const struct resp_value *reply)
{
    struct attempt *attempt = &transport->order->attempt;
    if (!attempt->failure[0])
        text_format(attempt->failure, sizeof attempt->failure, "%s: %s", command,
                    reply_reason(transport->link, command, reply).text);
}

/* False if the link closed meanwhile. */
static bool note_result(struct transport *transport, struct part part, const struct resp_value *result)
{
    if (result->type != RESP_ERROR) {
        transport->order->attempt.paused |= part.pauses;
        return true;
    }
    if (!(part.right & OPTIONAL_RIGHTS))
        note_failure(transport, part.command, result);
    return transport_report(transport, part.command, result);
}

static void note_info(struct transport *transport, const struct resp_value *result)
{
    if (result->type == RESP_BULK)
        buffer_add_slice(&transport->order->info, result->text);
    else
        note_failure(transport, "INFO", result);
}

static void note_not_queued(struct transport *transport, const char *command, unsigned right,
                            const struct resp_value *reply)
{
    if (reply_is_error(reply, "OOM")) {
        transport->order->attempt.out_of_memory = true;
        return;
    }
    if (!reply_forbids(reply) || !(right & OPTIONAL_RIGHTS))
        note_failure(transport, command, reply);
    transport_report(transport, command, reply);
}

/* Before 6.0, a replica that serves no stale data refuses MULTI and then runs the rest. */
static void began(struct transport *transport, const struct request *request, const struct reply *reply)
{
    transport->order->attempt.bare = reply->value.type == RESP_ERROR;
    if (reply->value.type == RESP_ERROR)
        transport_report(transport, request->command, &reply->value);
}

static void part_answered(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    struct attempt *attempt = &transport->order->attempt;
    struct part part = attempt->parts[attempt->parts_answered++];
    if (reply_forbids(&reply->value))
        attempt->refused |= part.right;
    if (attempt->bare)
        note_result(transport, part, &reply->value);
    else if (reply->value.type == RESP_ERROR)
        note_not_queued(transport, part.command, part.right, &reply->value);
}

static void info_answered(struct transport *transport, const struct request *request, const struct reply *reply)
{
    if (transport->order->attempt.bare)
        note_info(transport, &reply->value);
    else if (reply->value.type == RESP_ERROR)
        note_not_queued(transport, request->command, 0, &reply->value);
}

/* False if the link closed meanwhile. */
static bool read_results(struct transport *transport, const struct reply *reply)
{
    const struct attempt *attempt = &transport->order->attempt;
    if (reply->value.type != RESP_ARRAY || reply->value.number != (int64_t)attempt->part_count + 1) {
        note_failure(transport, "EXEC", &reply->value);
        return true;
    }
    struct slice results = reply->elements;
    struct resp_value result;
    for (size_t i = 0; i < attempt->part_count; i++) {
        struct slice peek = results;
        resp_next(&peek, &result);
        resp_skip(&results, 1);
        if (!note_result(transport, attempt->parts[i], &result))
            return false;
    }
    resp_next(&results, &result);
    note_info(transport, &result);
    return true;
}

static void finish(struct transport *transport)
{
    /* The core may give the next order from inside the step. */
    struct order_run run = *transport->order;
    transport->order->info = (struct buffer){};
    order_forget(transport);
    struct input done = {.type = INPUT_ORDER_DONE, .ok = run.attempt.paused};
    if (run.attempt.failure[0]) {
        done.text = run.attempt.failure;
        transport_deliver(transport, done);
    } else {
        transport->persist_due |= run.order.persist;
        if (control_deliver_info(transport, buffer_slice(&run.info), done) && run.order.persist)
            order_persist(transport);
    }
    buffer_free(&run.info);
}

static void executed(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    const struct attempt *attempt = &transport->order->attempt;
    transport->rights.forbidden |= attempt->refused;
    if (attempt->refused && !rights_tell(transport))
        return;
    bool mendable = !attempt->bare && !attempt->failure[0] && (attempt->refused || attempt->out_of_memory);
    /* Past maxmemory, Redis 6.2 and 7.0 queue nothing, though they would run each of these commands. Sent in one write,
     * they still run back to back. */
    if (mendable && reply_is_error(&reply->value, "EXECABORT") && transport->order->attempts < MAX_ATTEMPTS)
        send_order(transport, attempt->out_of_memory);
    else if (attempt->bare || read_results(transport, reply))
        finish(transport);
}

static void last_answered(struct transport *transport, const struct request *request, const struct reply *reply)
{
    note_info(transport, &reply->value);
    executed(transport, request, reply);
}

static void add(struct transport *transport, struct part part, const char *const *words)
{
    if (part.right & OPTIONAL_RIGHTS & rights_lacking(&transport->rights))
        return;
    struct attempt *attempt = &transport->order->attempt;
    attempt->parts[attempt->part_count++] = part;
    channel_send(&transport->control, (struct request){.handler = part_answered}, words);
}

static void add_role_change(struct transport *transport, const struct order *order)
{
    const struct part part = {.command = "SLAVEOF", .right = RIGHT_ROLE};
    char port[INTEGER_SIZE];
    text_write_integer(port, order->target.port);
    if (order->role == PROMOTE)
        add(transport, part, WORDS("SLAVEOF", "NO", "ONE"));
    else if (order->role == FOLLOW)
        add(transport, part, WORDS("SLAVEOF", order->target.host, port));
    else if (order->role == PARK)
        add(transport, part, WORDS("SLAVEOF", "127.0.0.1", "0"));
    else if (order->role >= CLUSTER_HANDOVER)
        add(transport, (struct part){.command = "CLUSTER FAILOVER"},
            WORDS("CLUSTER", "FAILOVER",
                  order->role == CLUSTER_TAKEOVER ? "TAKEOVER"
                  : order->role == CLUSTER_FORCE  ? "FORCE"
                                                  : nullptr));
}

static void add_kill(struct transport *transport, const char *type)
{
    add(transport, (struct part){.command = "CLIENT KILL", .right = RIGHT_KILL}, WORDS("CLIENT", "KILL", "TYPE", type));
}

static void send_order(struct transport *transport, bool bare)
{
    struct channel *control = &transport->control;
    const struct order *order = &transport->order->order;
    transport->order->attempt = (struct attempt){.bare = bare};
    transport->order->attempts++;
    if (!bare)
        channel_send(control, (struct request){.handler = began}, WORDS("MULTI"));
    add_role_change(transport, order);
    char pause[INTEGER_SIZE];
    text_write_integer(pause, order->pause_ms);
    if (order->pause_ms > 0)
        add(transport, (struct part){.command = "CLIENT PAUSE", .right = RIGHT_PAUSE, .pauses = true},
            WORDS("CLIENT", "PAUSE", pause, "WRITE"));
    if (order->unpause)
        add(transport, (struct part){.command = "CLIENT UNPAUSE", .right = RIGHT_PAUSE}, WORDS("CLIENT", "UNPAUSE"));
    if (order->drop_clients) {
        add_kill(transport, "normal");
        add_kill(transport, "pubsub");
    }
    if (order->drop_replicas)
        add_kill(transport, "slave");
    channel_send(control, (struct request){.handler = bare ? last_answered : info_answered}, WORDS("INFO"));
    if (!bare)
        channel_send(control, (struct request){.handler = executed}, WORDS("EXEC"));
}

void order_start(struct transport *transport, const struct order *order)
{
    assert(!transport->order);
    transport->order = memory_new(sizeof *transport->order);
    transport->order->order = *order;
    send_order(transport, order->role >= CLUSTER_HANDOVER);
}

static void persisted(struct transport *transport, const struct request *request, const struct reply *reply)
{
    transport->persist_due = false;
    if (reply->value.type == RESP_ERROR && !reply_is_error(&reply->value, "ERR The server is running without"))
        transport_report(transport, request->command, &reply->value);
}

/* It stays due until it is answered, since another supervisor's CLIENT KILL may cut it off. */
void order_persist(struct transport *transport)
{
    if (transport->rights.forbidden & RIGHT_REWRITE)
        transport->persist_due = false;
    if (transport->persist_due)
        channel_send(&transport->control, (struct request){.handler = persisted, .command = "CONFIG REWRITE"},
                     WORDS("CONFIG", "REWRITE"));
}
