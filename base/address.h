/* Where a node or a supervisor listens. */
#pragma once

#include "base/text.h"

enum {
    HOST_SIZE = 254, /* the longest DNS name and its terminator */
    IP_SIZE = 64,    /* an IPv6 address with a scope */
};

struct address {
    char host[HOST_SIZE]; /* a name or a numeric address, never in brackets */
    uint16_t port;
};

/* Returned by value, so that it can stand in an argument list: address_format(host, port).text */
struct address_text {
    char text[HOST_SIZE + sizeof "[]:65535"];
};

/* False if the host is empty, too long or has a character that no name or address has, or the port is not 1 to 65535.
 */
bool address_set(struct address *address, struct slice host, int64_t port);
bool address_parse(struct address *address, struct slice host, struct slice port);
bool address_equals(const struct address *a, const struct address *b);
bool address_is_numeric(const char *host);

/* host:port, or [host]:port for IPv6. */
struct address_text address_format(const char *host, int port);
