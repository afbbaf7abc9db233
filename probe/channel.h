/* One connection to a node or a peer: it logs in, sends commands, and hands each reply to whoever asked. */
#pragma once

#include "election/io.h"
#include "net/connection.h"
#include "probe/command.h"

struct transport;

struct reply {
    struct resp_value value;
    struct slice elements; /* of an aggregate, for resp_next */
};

struct request;
typedef void reply_handler(struct transport *transport, const struct request *request, const struct reply *reply);

struct request {
    reply_handler *handler; /* if null, an error is reported and anything else is ignored */
    const char *command;    /* as an operator knows it; static */
    unsigned right;         /* the one that it needs, if any */
    struct ticket ticket;
};

struct channel_kind {
    const char *name; /* ends the connection's name */
    size_t max_reply_bytes;
    void (*opened)(struct transport *transport); /* may be null */
    /* May be null. Returns true for a message that answers no request. */
    bool (*intercept)(struct transport *transport, const struct reply *reply);
    /* The channel is closed by now. */
    void (*failed)(struct transport *transport, enum link_fault fault, const char *reason);
};

struct channel {
    const struct channel_kind *kind;
    struct transport *transport;
    struct connection *connection; /* null while closed */
    struct resp_progress progress;
    struct buffer requests; /* an array, oldest first */
    size_t answered;        /* how many at its front are over */
    bool logged_out;
};

void channel_open(struct channel *channel, struct transport *transport, const struct channel_kind *kind);

/* Forgets the requests. No handler is called. */
void channel_close(struct channel *channel);

/* Closes, and tells the kind. Only from a reply's handler. */
void channel_fail(struct channel *channel, enum link_fault fault, const char *reason);

/* request.command defaults to the first word. */
void channel_send(struct channel *channel, struct request request, const char *const *words);

/* For a command that the caller writes to the returned buffer. */
struct buffer *channel_expect(struct channel *channel, struct request request);

/* Sends the credentials again if they were refused, since the other end may have learnt them since. */
void channel_retry_login(struct channel *channel);

size_t channel_pending(const struct channel *channel);
