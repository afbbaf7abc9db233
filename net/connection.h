/* One stream, plain or TLS. Callbacks come only from the loop, never from inside a call below, and any of these calls
 * may be made from inside any callback. An idle plain connection holds no buffer.
 *
 * Connections that we dialled, and those marked urgent, are read and written before the others in each turn. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "net/network.h"

struct connection;
struct tls;

enum connection_end {
    CONNECTION_REFUSED,     /* nothing listens there */
    CONNECTION_RESET,       /* closed or reset from the other end */
    CONNECTION_UNREACHABLE, /* timed out, or no route */
    CONNECTION_REJECTED,    /* one side refused the other's TLS certificate or settings */
    CONNECTION_LOCAL,       /* our own trouble, such as no descriptor */
};

struct connection_handler {
    /* May be null. The TCP and TLS handshakes are over. Not called for a plain connection that was accepted. */
    void (*opened)(void *owner);

    /* Gets all bytes not yet consumed, and returns how many it consumed. The rest comes again, with more after it. The
     * owner bounds that rest by closing. The bytes are good until it returns, even if it closes the connection. */
    size_t (*received)(void *owner, struct slice bytes);

    /* May be null. Everything written so far has gone to the kernel. */
    void (*drained)(void *owner);

    /* The connection is gone: do not use or close it. Not called after connection_close or connection_finish. */
    void (*ended)(void *owner, enum connection_end end, const char *reason);
};

struct dial {
    const char *ip; /* numeric */
    uint16_t port;
    const char *source_ip;   /* null for any; ignored if it is of the other family */
    struct tls *tls;         /* null for plain */
    const char *server_name; /* sent in the TLS handshake; may be null */
    int64_t timeout_ms;      /* for the TCP handshake; 0 leaves it to the kernel */
    int64_t ack_timeout_ms;  /* TCP_USER_TIMEOUT; 0 leaves it to the kernel */
};

/* Never null: a failure comes through ended. It may be written to at once. The handler must outlive it. */
struct connection *connection_dial(struct network *network, const struct dial *dial,
                                   const struct connection_handler *handler, void *owner);

/* Takes over a socket from a listener. tls is null for plain. */
struct connection *connection_accept(struct network *network, int fd, struct tls *tls,
                                     const struct connection_handler *handler, void *owner);

/* Append to this, and only append. All that one turn of the loop adds goes out in one write. Ask again in each
 * callback: asking is what schedules the write. */
struct buffer *connection_output(struct connection *connection);

/* Bytes written and not yet taken by the kernel, and bytes received and not yet consumed. The owner bounds both. */
size_t connection_unsent(const struct connection *connection);
size_t connection_unread(const struct connection *connection);

/* While paused, nothing is received, and a close from the other end may go unnoticed. After resuming, bytes that were
 * left unconsumed come again without waiting for more. */
void connection_pause(struct connection *connection);
void connection_resume(struct connection *connection);

/* Ends an open connection as unreachable after this long, unless it is called again first. 0 is never. */
void connection_set_deadline(struct connection *connection, int64_t after_ms);

/* For an accepted connection that turns out to be a peer's. */
void connection_set_urgent(struct connection *connection);

/* Closes now and discards what is unsent. Null is allowed. No callback follows. */
void connection_close(struct connection *connection);

/* The same, and the kernel also discards what it has not yet delivered. */
void connection_abort(struct connection *connection);

/* Sends what is unsent, for a few seconds at most, and then closes. No callback follows; do not use it again. */
void connection_finish(struct connection *connection);

int connection_fd(const struct connection *connection);

/* Numeric. False for a unix socket, or if the socket is no longer connected. */
bool connection_local_address(const struct connection *connection, struct address *address);
bool connection_remote_address(const struct connection *connection, struct address *address);

/* From a loopback address or over a unix socket. */
bool connection_is_local(const struct connection *connection);
