/* What the files of probe/ share: all that is kept for one link. */
#pragma once

#include "election/supervisor.h"
#include "probe/channel.h"
#include "probe/info_cache.h"
#include "probe/probe.h"

struct probe {
    struct network *network;
    struct resolver *resolver;
    const struct probe_options *options;
    struct transport *transports;
    struct transport *forgotten; /* a callback may still be using them */
    ev_timer burial;
    struct info_names info_names;
    struct salvager *salvager;
};

enum publish_route {
    ROUTE_UNKNOWN,
    ROUTE_GOSSIP,
    ROUTE_CONTROL, /* the node has no RESP3, so a subscribed connection cannot publish */
};

struct gossip {
    struct channel channel;
    enum publish_route route;
    char *held;      /* the latest hello that could not be sent yet, or null */
    int quick_tries; /* left, to reopen without waiting for a ping */
    bool subscribed;
    bool refused;
    int64_t opened_ms, heard_ms;
};

struct rights {
    unsigned forbidden;
    unsigned found; /* forbidden, so far in this survey */
    int version;    /* of the server; 0 until known */
    bool surveying;
    bool interrupted;    /* the node could not answer this survey */
    bool sync_undecided; /* PSYNC has to be tried outside a transaction */
    bool no_resp3;
    bool told;           /* the core has heard on this connection */
    int64_t surveyed_ms; /* 0 if a survey is due */
    char run_id[ID_SIZE];
};

struct transport {
    struct probe *probe;
    struct link *link;
    struct transport *prev, *next;
    unsigned generation; /* changes whenever the control link closes */
    bool up;
    int64_t timeout_ms, ack_timeout_ms;
    struct lookup *lookup;
    struct channel control;

    /* Of a node. */
    struct gossip gossip;
    struct rights rights;
    struct order_run *order; /* outstanding, or null */
    bool persist_due;
    int64_t node_timeout_ms; /* of a cluster, or 0 */
    struct buffer packed_info;
    struct salvage_run *salvage;
};

/* probe.c */

/* False if the core closed or forgot the link in that step: the caller must then stop, and not touch the link. */
bool transport_deliver(struct transport *transport, struct input input);

/* Reports an error reply, unless it only says that the node is busy. Returns as transport_deliver does. */
bool transport_report(struct transport *transport, const char *command, const struct resp_value *reply);

struct connection *transport_dial(const struct transport *transport, const struct connection_handler *handler,
                                  void *owner);

/* False, with nothing added, if the link has no password. */
bool transport_add_auth(const struct transport *transport, struct buffer *out);
void transport_add_name(const struct transport *transport, const char *suffix, struct buffer *out);

/* control.c */

void control_connect(struct transport *transport);
void control_close(struct transport *transport);
void control_ping(struct transport *transport);
void control_ask_info(struct transport *transport);
void control_ask_topology(struct transport *transport);
void control_kill_script(struct transport *transport);
void control_publish(struct transport *transport, const char *text);
void control_ask(struct transport *transport, const struct question *question, struct ticket ticket);

/* Parses and keeps an INFO reply, and delivers it with the rest of the input. */
bool control_deliver_info(struct transport *transport, struct slice text, struct input input);

/* gossip.c */

void gossip_open(struct transport *transport);
void gossip_close(struct transport *transport);
void gossip_publish(struct transport *transport, const char *text);

/* Reopens a subscription that is lost, refused or silent. Called with each ping. */
void gossip_maintain(struct transport *transport);

/* rights.c */

/* Starts a survey if one is due, or else tells the core what is known. Called after each INFO. */
bool rights_maintain(struct transport *transport);
void rights_note_server(struct rights *rights, const char *run_id, int version);
void rights_note_close(struct rights *rights);
unsigned rights_lacking(const struct rights *rights);
bool rights_tell(struct transport *transport);

/* order.c */

void order_start(struct transport *transport, const struct order *order);
void order_forget(struct transport *transport);

/* Sends the CONFIG REWRITE that an order asked for, if it is still due. */
void order_persist(struct transport *transport);

/* salvage.c */

struct salvager *salvager_new(struct probe *probe);
void salvager_free(struct salvager *salvager);
void salvage_start(struct transport *transport, const struct salvage *salvage);
void salvage_cancel(struct transport *transport);
