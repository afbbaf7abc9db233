/* A node's control link, or the link to a peer. */
#include "base/resp_write.h"
#include "net/resolver.h"
#include "probe/info_parse.h"
#include "probe/topology_parse.h"
#include "probe/transport.h"

enum {
    MAX_NODE_REPLY = 4 * 1024 * 1024,
    MAX_PEER_REPLY = 64 * 1024,
    /* A hello is dropped when this many commands await their replies. A peer gets one hello for each group. */
    NODE_BACKLOG = 100,
    PEER_BACKLOG = 4 * MAX_GROUPS,
};

void control_close(struct transport *transport)
{
    transport->generation++;
    transport->up = false;
    resolver_cancel(transport->lookup);
    transport->lookup = nullptr;
    channel_close(&transport->control);
    gossip_close(transport);
    order_forget(transport);
    rights_note_close(&transport->rights);
}

static void failed(struct transport *transport, enum link_fault fault, const char *reason)
{
    control_close(transport);
    transport_deliver(transport, (struct input){.type = INPUT_LINK_DOWN, .fault = fault, .text = reason});
}

static bool come_up(struct transport *transport, const char *picket_id)
{
    struct address local = {};
    connection_local_address(transport->control.connection, &local);
    transport->up = true;
    return transport_deliver(transport, (struct input){.type = INPUT_LINK_UP, .up = {local.host, picket_id}});
}

/* A refusal is not reported: the default is then assumed. */
static void told_node_timeout(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    struct slice elements = reply->elements;
    struct resp_value name, value;
    if (reply->value.type != RESP_ARRAY || reply->value.number != 2 || !resp_next(&elements, &name) ||
        !resp_next(&elements, &value) || value.type != RESP_BULK ||
        !count_parse(value.text, MAX_DURATION_MS, &transport->node_timeout_ms))
        transport->node_timeout_ms = 0;
}

static void node_opened(struct transport *transport)
{
    if (transport->link->node->group->cluster)
        channel_send(&transport->control, (struct request){.handler = told_node_timeout},
                     WORDS("CONFIG", "GET", "cluster-node-timeout"));
    if (!come_up(transport, nullptr))
        return;
    if (!transport->link->node->group->shard) /* its cluster has the hellos */
        gossip_open(transport);
    order_persist(transport);
}

/* The core waits for the greeting without limit, and sends nothing that would show a cut link meanwhile. */
static void peer_opened(struct transport *transport)
{
    connection_set_deadline(transport->control.connection, transport->ack_timeout_ms);
}

static void greeted(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    const char *prefix = GREETING ":";
    char id[ID_SIZE];
    bool picket = reply->value.type == RESP_BULK && slice_starts_with(reply->value.text, prefix) &&
                  id_parse(slice_after(reply->value.text, strlen(prefix)), id);
    connection_set_deadline(transport->control.connection, 0);
    come_up(transport, picket ? id : nullptr);
}

static void dial(struct transport *transport)
{
    static const struct channel_kind node = {"cmd", MAX_NODE_REPLY, .opened = node_opened, .failed = failed};
    static const struct channel_kind peer = {"cmd", MAX_PEER_REPLY, .opened = peer_opened, .failed = failed};
    channel_open(&transport->control, transport, transport->link->node ? &node : &peer);
    if (transport->link->peer)
        channel_send(&transport->control, (struct request){.handler = greeted}, WORDS("PING", GREETING));
}

static void resolved(void *owner, const char *ip, const char *reason)
{
    struct transport *transport = owner;
    transport->lookup = nullptr;
    if (!ip && !transport->link->ip[0])
        failed(transport, LINK_UNRESOLVED, reason);
    else if (!ip || strcmp(ip, transport->link->ip) == 0 ||
             transport_deliver(transport, (struct input){.type = INPUT_RESOLVED, .text = ip}))
        dial(transport);
}

void control_connect(struct transport *transport)
{
    control_close(transport);
    const char *host = transport->link->address.host;
    if (address_is_numeric(host))
        dial(transport);
    else
        transport->lookup = resolver_lookup(transport->probe->resolver, host, resolved, transport);
}

/* An old server that refuses EXEC, as while a script runs, stays in the transaction and would queue every ping. */
static bool left_in_transaction(struct transport *transport, const struct resp_value *reply)
{
    if (reply->type != RESP_STATUS || !slice_equals(reply->text, "QUEUED"))
        return false;
    channel_fail(&transport->control, LINK_LOCAL, "the connection was left inside a transaction");
    return true;
}

static enum pong classify(const struct resp_value *reply)
{
    if ((reply->type == RESP_STATUS && slice_starts_with(reply->text, "PONG")) || reply_is_error(reply, "MASTERDOWN"))
        return PONG_OK;
    if (reply_is_error(reply, "LOADING"))
        return PONG_LOADING;
    if (reply_is_error(reply, "BUSY"))
        return PONG_BUSY;
    if (reply_wants_password(reply) || reply_is_error(reply, "NOPERM") || reply_is_error(reply, "DENIED"))
        return PONG_DENIED;
    return PONG_OTHER;
}

static void ponged(struct transport *transport, const struct request *request, const struct reply *reply)
{
    if (left_in_transaction(transport, &reply->value))
        return;
    enum pong pong = classify(&reply->value);
    if (pong == PONG_OK || transport_report(transport, request->command, &reply->value))
        transport_deliver(transport, (struct input){.type = INPUT_PONG, .pong = pong});
}

void control_ping(struct transport *transport)
{
    channel_retry_login(&transport->control);
    channel_send(&transport->control, (struct request){.handler = ponged}, WORDS("PING"));
    if (transport->link->node && !transport->link->node->group->shard)
        gossip_maintain(transport);
}

bool control_deliver_info(struct transport *transport, struct slice text, struct input input)
{
    struct parsed_info parsed;
    info_parse(text, &parsed);
    info_pack(&transport->probe->info_names, text, &transport->packed_info);
    rights_note_server(&transport->rights, parsed.reply.info.run_id, parsed.version);
    input.info = &parsed.reply;
    return transport_deliver(transport, input);
}

static void informed(struct transport *transport, const struct request *request, const struct reply *reply)
{
    const struct input input = {.type = INPUT_INFO};
    if (reply->value.type == RESP_BULK) {
        /* The survey of rights is about SLAVEOF, which a node of a cluster is never sent. */
        if (control_deliver_info(transport, reply->value.text, input) && !transport->link->node->info.cluster_enabled)
            rights_maintain(transport);
    } else if (!left_in_transaction(transport, &reply->value) &&
               transport_report(transport, request->command, &reply->value)) {
        transport_deliver(transport, input);
    }
}

void control_ask_info(struct transport *transport)
{
    channel_send(&transport->control, (struct request){.handler = informed}, WORDS("INFO"));
}

static void told_topology(struct transport *transport, const struct request *request, const struct reply *reply)
{
    struct topology topology = {};
    bool valid = reply->value.type == RESP_BULK && topology_parse(reply->value.text, &topology);
    topology.node_timeout_ms = transport->node_timeout_ms;
    const struct resp_value garbled = {.type = RESP_ERROR, .text = slice_of("its reply makes no sense")};
    if (valid ||
        transport_report(transport, request->command, reply->value.type == RESP_ERROR ? &reply->value : &garbled))
        transport_deliver(transport, (struct input){.type = INPUT_TOPOLOGY, .topology = valid ? &topology : nullptr});
    topology_free(&topology);
}

void control_ask_topology(struct transport *transport)
{
    channel_send(&transport->control, (struct request){.handler = told_topology, .command = "CLUSTER NODES"},
                 WORDS("CLUSTER", "NODES"));
}

static void script_killed(struct transport *transport, const struct request *request, const struct reply *reply)
{
    if (reply->value.type == RESP_ERROR && !reply_is_error(&reply->value, "NOTBUSY"))
        transport_report(transport, request->command, &reply->value);
}

void control_kill_script(struct transport *transport)
{
    channel_send(&transport->control, (struct request){.handler = script_killed, .command = "SCRIPT KILL"},
                 WORDS("SCRIPT", "KILL"));
}

void control_publish(struct transport *transport, const char *text)
{
    if (channel_pending(&transport->control) < (transport->link->node ? NODE_BACKLOG : PEER_BACKLOG))
        channel_send(&transport->control, (struct request){}, WORDS("PUBLISH", HELLO_CHANNEL, text));
}

static bool take(struct slice *elements, enum resp_type type, struct resp_value *value)
{
    return resp_next(elements, value) && value->type == type;
}

static bool read_answer(const struct reply *reply, struct answer *answer)
{
    struct slice elements = reply->elements;
    struct resp_value down;
    struct resp_value leader;
    struct resp_value epoch;
    struct resp_value details = {};
    return reply->value.type == RESP_ARRAY && take(&elements, RESP_INTEGER, &down) &&
           take(&elements, RESP_BULK, &leader) && take(&elements, RESP_INTEGER, &epoch) &&
           (reply->value.number == 3 || take(&elements, RESP_BULK, &details)) &&
           answer_parse(down.number, leader.text, epoch.number, details.text, answer);
}

static void answered(struct transport *transport, const struct request *request, const struct reply *reply)
{
    struct answer answer;
    bool valid = read_answer(reply, &answer);
    if (valid || transport_report(transport, request->command, &reply->value))
        transport_deliver(
            transport, (struct input){.type = INPUT_ANSWER, .answered = {request->ticket, valid ? &answer : nullptr}});
}

void control_ask(struct transport *transport, const struct question *question, struct ticket ticket)
{
    struct question_words words;
    question_format(question, &words);
    struct buffer *out = channel_expect(
        &transport->control,
        (struct request){.handler = answered, .command = "SENTINEL IS-MASTER-DOWN-BY-ADDR", .ticket = ticket});
    resp_add_array(out, 2 + words.count);
    resp_add_bulk_text(out, "SENTINEL");
    resp_add_bulk_text(out, "is-master-down-by-addr");
    for (size_t i = 0; i < words.count; i++)
        resp_add_bulk(out, words.words[i]);
}
