#include "tests/unit/net/pair.h"

struct end client, server;
struct listener *pair_listener;
struct tls *pair_server_tls;

static void opened(void *owner)
{
    ((struct end *)owner)->opened = true;
}

static size_t received(void *owner, struct slice bytes)
{
    struct end *end = owner;
    if (end->unit)
        bytes.length -= bytes.length % end->unit;
    end->deliveries++;
    if (end->after_receiving)
        end->after_receiving(end);
    buffer_add_slice(&end->heard, bytes);
    return bytes.length;
}

static void drained(void *owner)
{
    ((struct end *)owner)->drains++;
}

static void ended(void *owner, enum connection_end how, const char *reason)
{
    struct end *end = owner;
    end->connection = nullptr;
    end->ended = true;
    end->how = how;
    TEXT_SET(end->reason, reason);
}

static const struct connection_handler handler = {opened, received, drained, ended};

static void accepted(void *owner, int fd)
{
    (void)owner;
    server.connection = connection_accept(test_network, fd, pair_server_tls, &handler, &server);
}

const struct listen_options pair_listen_options = {.backlog = 8, .keepalive_s = 300, .accepted = accepted};

static void clear(struct end *end)
{
    connection_close(end->connection);
    buffer_free(&end->heard);
    *end = (struct end){};
}

void pair_set_up(void)
{
    loop_set_up();
    struct error error;
    ck_assert(listener_open_tcp(test_network, "127.0.0.1", 0, &pair_listen_options, &pair_listener, &error));
}

void pair_tear_down(void)
{
    clear(&client);
    clear(&server);
    listener_close(pair_listener);
    loop_tear_down();
}

void pair_dial(struct dial dial)
{
    clear(&client);
    clear(&server);
    dial.ip = dial.ip ? dial.ip : "127.0.0.1";
    dial.port = dial.port ? dial.port : listener_port(pair_listener);
    client.connection = connection_dial(test_network, &dial, &handler, &client);
}

void pair_say(struct end *end, const char *text)
{
    buffer_add_text(connection_output(end->connection), text);
}

void pair_transfer(size_t bytes)
{
    struct buffer sent = {};
    for (int64_t i = 0; sent.length < bytes; i++)
        buffer_add(&sent, &i, sizeof i);
    buffer_free(&server.heard);
    buffer_add_slice(connection_output(client.connection), buffer_slice(&sent));
    RUN_UNTIL(server.heard.length >= sent.length);
    ck_assert(server.heard.length == sent.length &&
              memcmp(buffer_text(&server.heard), buffer_text(&sent), sent.length) == 0);
    ck_assert_uint_eq(connection_unsent(client.connection), 0);
    buffer_free(&sent);
}
