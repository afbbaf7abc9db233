/* Listening sockets. When descriptors run out, a listener rests briefly and callers wait in the backlog. */
#pragma once

#include "base/error.h"
#include "net/network.h"

#include <stdint.h>

struct listener;

/* The callee owns fd, which does not block: pass it to connection_accept, or close it. */
typedef void listener_accepted(void *owner, int fd);

struct listen_options {
    int backlog;
    int keepalive_s; /* for accepted TCP connections; 0 is off */
    listener_accepted *accepted;
    void *owner;
};

/* host is written as in `bind`: an address, a name, * for all of IPv4 or ::* for all of IPv6. With a leading "-", an
 * address or family that this machine lacks is no error: the result is true and *listener is null. A name is resolved
 * here and now, so call this only at start-up. */
bool listener_open_tcp(struct network *network, const char *host, uint16_t port, const struct listen_options *options,
                       struct listener **listener, struct error *error);

/* Replaces a socket file that nothing listens on. A mode of 0 leaves it to the umask. */
bool listener_open_unix(struct network *network, const char *path, unsigned mode, const struct listen_options *options,
                        struct listener **listener, struct error *error);

/* The port in use, which the kernel chose if 0 was asked for. */
uint16_t listener_port(const struct listener *listener);

/* Null is allowed. Removes a unix socket's file. */
void listener_close(struct listener *listener);
