#include "probe/probe.h"

#include "base/memory.h"
#include "probe/transport.h"

#include <stdlib.h>
#include <utlist.h>

bool transport_deliver(struct transport *transport, struct input input)
{
    const struct probe_options *options = transport->probe->options;
    unsigned generation = transport->generation;
    input.link = transport->link;
    options->deliver(options->owner, &input);
    return transport->generation == generation;
}

bool transport_report(struct transport *transport, const char *command, const struct resp_value *reply)
{
    if (reply_is_passing(reply))
        return true;
    struct safe_text reason = reply_reason(transport->link, command, reply);
    return transport_deliver(transport, (struct input){.type = INPUT_REFUSED, .refused = {command, reason.text}});
}

struct connection *transport_dial(const struct transport *transport, const struct connection_handler *handler,
                                  void *owner)
{
    const struct link *link = transport->link;
    const struct dial dial = {.ip = link->ip[0] ? link->ip : link->address.host,
                              .port = link->address.port,
                              .source_ip = transport->probe->options->source_ip,
                              .tls = transport->probe->options->tls,
                              .server_name = link->address.host,
                              .timeout_ms = transport->timeout_ms,
                              .ack_timeout_ms = transport->ack_timeout_ms};
    return connection_dial(transport->probe->network, &dial, handler, owner);
}

bool transport_add_auth(const struct transport *transport, struct buffer *out)
{
    const struct link *link = transport->link;
    const struct probe_options *options = transport->probe->options;
    const char *user = link->node ? link->node->group->settings.auth_user : options->peer_user;
    const char *pass = link->node ? link->node->group->settings.auth_pass : options->peer_pass;
    if (!pass)
        return false;
    command_add(out, link, user ? WORDS("AUTH", user, pass) : WORDS("AUTH", pass));
    return true;
}

void transport_add_name(const struct transport *transport, const char *suffix, struct buffer *out)
{
    char name[32];
    text_format(name, sizeof name, "sentinel-%.8s-%s", transport->probe->options->id, suffix);
    command_add(out, transport->link, WORDS("CLIENT", "SETNAME", name));
}

static void bury(struct probe *probe)
{
    struct transport *transport;
    struct transport *next;
    DL_FOREACH_SAFE (probe->forgotten, transport, next)
        free(transport);
    probe->forgotten = nullptr;
    ev_timer_stop(network_loop(probe->network), &probe->burial);
}

static void burial_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    bury(timer->data);
}

static void forget(struct transport *transport)
{
    struct probe *probe = transport->probe;
    control_close(transport);
    salvage_cancel(transport);
    buffer_free(&transport->packed_info);
    transport->link = nullptr;
    DL_DELETE(probe->transports, transport);
    DL_APPEND(probe->forgotten, transport);
    ev_timer_again(network_loop(probe->network), &probe->burial);
}

static struct transport *transport_of(struct probe *probe, struct link *link)
{
    if (!link->transport) {
        struct transport *transport = memory_new(sizeof *transport);
        transport->probe = probe;
        transport->link = link;
        DL_APPEND(probe->transports, transport);
        link->transport = transport;
    }
    return link->transport;
}

static void request(struct transport *transport, const struct effect *effect)
{
    switch (effect->type) {
    case EFFECT_PING:
        control_ping(transport);
        break;
    case EFFECT_INFO:
        control_ask_info(transport);
        break;
    case EFFECT_TOPOLOGY:
        control_ask_topology(transport);
        break;
    case EFFECT_KILL_SCRIPT:
        control_kill_script(transport);
        break;
    case EFFECT_PUBLISH:
        (transport->link->node ? gossip_publish : control_publish)(transport, effect->text);
        break;
    case EFFECT_ORDER:
        order_start(transport, effect->order);
        break;
    default:
        control_ask(transport, effect->ask.question, effect->ask.ticket);
        break;
    }
}

bool probe_apply(struct probe *probe, const struct effect *effect)
{
    if (effect->type > EFFECT_ASK)
        return false;
    struct transport *transport = transport_of(probe, effect->link);
    switch (effect->type) {
    case EFFECT_CONNECT:
        transport->timeout_ms = effect->connect.timeout_ms;
        transport->ack_timeout_ms = effect->connect.ack_timeout_ms;
        control_connect(transport);
        break;
    case EFFECT_DISCONNECT:
        /* The credentials or the command names may have changed. */
        transport->rights.surveyed_ms = 0;
        transport->rights.forbidden = 0;
        control_close(transport);
        break;
    case EFFECT_FORGET:
        effect->link->transport = nullptr;
        forget(transport);
        break;
    case EFFECT_SALVAGE:
        salvage_start(transport, effect->salvage);
        break;
    case EFFECT_CANCEL_SALVAGE:
        salvage_cancel(transport);
        break;
    default:
        if (transport->up)
            request(transport, effect);
        break;
    }
    return true;
}

int probe_pending_commands(const struct link *link)
{
    const struct transport *transport = link->transport;
    return transport && transport->up ? (int)channel_pending(&transport->control) : 0;
}

bool probe_cached_info(const struct link *link, struct buffer *out)
{
    const struct transport *transport = link->transport;
    if (!transport || !transport->packed_info.data)
        return false;
    info_unpack(&transport->probe->info_names, buffer_slice(&transport->packed_info), out);
    return true;
}

struct probe *probe_new(struct network *network, struct resolver *resolver, const struct probe_options *options)
{
    struct probe *probe = memory_new(sizeof *probe);
    probe->network = network;
    probe->resolver = resolver;
    probe->options = options;
    ev_timer_init(&probe->burial, burial_due, 0, 0.001);
    probe->burial.data = probe;
    probe->salvager = salvager_new(probe);
    return probe;
}

void probe_free(struct probe *probe)
{
    while (probe->transports)
        forget(probe->transports);
    salvager_free(probe->salvager);
    bury(probe);
    info_names_free(&probe->info_names);
    free(probe);
}
