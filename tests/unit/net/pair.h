/* A fixture: a listener on loopback and the two ends of one connection to it, each recording what happens. */
#pragma once

#include "net/connection.h"
#include "net/listener.h"
#include "tests/unit/net/loop.h"

struct end {
    struct connection *connection;
    struct buffer heard;
    size_t unit; /* it consumes only multiples of this, unless 0 */
    int deliveries, drains;
    bool opened, ended;
    enum connection_end how;
    char reason[200];
    void (*after_receiving)(struct end *end);
};

extern struct end client, server;
extern struct listener *pair_listener;
extern struct tls *pair_server_tls;
extern const struct listen_options pair_listen_options;

void pair_set_up(void);
void pair_tear_down(void);

/* Closes and clears both ends, and dials the listener. */
void pair_dial(struct dial dial);
void pair_say(struct end *end, const char *text);

/* Sends that many bytes from the client, and checks that they arrive whole. */
void pair_transfer(size_t bytes);
