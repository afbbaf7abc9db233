/* An order as one transaction, and what its replies mean. */
#include "base/memory.h"
#include "probe/transport.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MAX_PARTS = 6,
    OPTIONAL_RIGHTS = RIGHT_PAUSE | RIGHT_KILL
};

struct part {
    const char *command;
    unsigned right;
    bool pauses;
};

struct order_run {
    struct order order;
    struct part parts[MAX_PARTS]; /* as sent, but for INFO */
    size_t part_count;
    unsigned refused; /* rights that this attempt found lacking */
    bool repeated;
    char failure[sizeof(struct safe_text) + 32]; /* the first error that no second attempt can avoid, or empty */
};

static void send_transaction(struct transport *transport);

void order_forget(struct transport *transport)
{
    free(transport->order);
    transport->order = NULL;
}

static void note_failure(struct transport *transport, const char *command, const struct resp_value *reply)
{
    struct order_run *run = transport->order;
    if (!run->failure[0])
        text_format(run->failure, sizeof run->failure, "%s: %s", command,
                    reply_reason(transport->link, command, reply).text);
}

static void queued(struct transport *transport, const struct request *request, const struct reply *reply)
{
    if (reply->value.type != RESP_ERROR)
        return;
    bool forbidden = reply_forbids(&reply->value);
    if (forbidden)
        transport->order->refused |= request->right;
    if (!forbidden || !(request->right & OPTIONAL_RIGHTS) || transport->order->repeated)
        note_failure(transport, request->command, &reply->value);
    transport_report(transport, request->command, &reply->value);
}

/* Takes the parts' results, up to INFO's. False if the link closed meanwhile. */
static bool read_results(struct transport *transport, struct slice *results, bool *paused)
{
    struct order_run *run = transport->order;
    for (size_t i = 0; i < run->part_count; i++) {
        struct part part = run->parts[i];
        struct resp_value result;
        struct slice peek = *results;
        resp_next(&peek, &result);
        resp_skip(results, 1);
        if (result.type != RESP_ERROR) {
            *paused |= part.pauses;
            continue;
        }
        if (part.right == RIGHT_ROLE)
            note_failure(transport, part.command, &result);
        if (!transport_report(transport, part.command, &result))
            return false;
    }
    return true;
}

static void finish(struct transport *transport, struct slice info, bool paused)
{
    /* The core may give the next order from inside the step. */
    struct order_run run = *transport->order;
    order_forget(transport);
    struct input done = {.type = INPUT_ORDER_DONE, .ok = paused};
    if (run.failure[0]) {
        done.text = run.failure;
        transport_deliver(transport, done);
        return;
    }
    transport->persist_due |= run.order.persist;
    if (control_deliver_info(transport, info, done) && run.order.persist)
        order_persist(transport);
}

static void executed(struct transport *transport, const struct request *request, const struct reply *reply)
{
    struct order_run *run = transport->order;
    if (run->refused) {
        transport->rights.forbidden |= run->refused;
        if (!rights_tell(transport))
            return;
    }
    if (run->refused && !run->failure[0] && reply_is_error(&reply->value, "EXECABORT")) {
        run->repeated = true;
        send_transaction(transport);
        return;
    }
    bool paused = false;
    struct resp_value info = reply->value;
    struct slice results = reply->elements;
    bool ran = reply->value.type == RESP_ARRAY && reply->value.number == (int64_t)run->part_count + 1;
    if (ran && !read_results(transport, &results, &paused))
        return;
    if (ran)
        resp_next(&results, &info);
    if (!ran || info.type != RESP_BULK)
        note_failure(transport, ran ? "INFO" : request->command, &info);
    finish(transport, info.text, paused);
}

static void add(struct transport *transport, struct part part, const char *const *words)
{
    if (part.right & OPTIONAL_RIGHTS & rights_lacking(&transport->rights))
        return;
    transport->order->parts[transport->order->part_count++] = part;
    channel_send(&transport->control, (struct request){.handler = queued, .command = part.command, .right = part.right},
                 words);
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
}

static void add_kill(struct transport *transport, const char *type)
{
    add(transport, (struct part){.command = "CLIENT KILL", .right = RIGHT_KILL}, WORDS("CLIENT", "KILL", "TYPE", type));
}

static void send_transaction(struct transport *transport)
{
    struct channel *control = &transport->control;
    const struct order *order = &transport->order->order;
    transport->order->part_count = 0;
    transport->order->refused = 0;
    channel_send(control, (struct request){.handler = queued, .right = RIGHT_ROLE}, WORDS("MULTI"));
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
    channel_send(control, (struct request){.handler = queued}, WORDS("INFO"));
    channel_send(control, (struct request){.handler = executed}, WORDS("EXEC"));
}

void order_start(struct transport *transport, const struct order *order)
{
    assert(!transport->order);
    transport->order = memory_new(sizeof *transport->order);
    transport->order->order = *order;
    send_transaction(transport);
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
