#include "base/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

bool address_set(struct address *address, struct slice host, int64_t port)
{
    if (host.length == 0 || port < 1 || port > UINT16_MAX)
        return false;
    for (size_t i = 0; i < host.length; i++)
        if (!isalnum((unsigned char)host.data[i]) && !strchr(".-_:%", host.data[i]))
            return false;
    if (!slice_copy(host, address->host, sizeof address->host))
        return false;
    address->port = (uint16_t)port;
    return true;
}

bool address_parse(struct address *address, struct slice host, struct slice port)
{
    int64_t number;
    return slice_to_integer(port, &number) && address_set(address, host, number);
}

bool address_equals(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcasecmp(a->host, b->host) == 0;
}

bool address_is_numeric(const char *host)
{
    struct slice scoped = slice_of(host);
    char bare[IP_SIZE];
    struct in6_addr bytes;
    return inet_pton(AF_INET, host, &bytes) == 1 ||
           (slice_copy(slice_cut(&scoped, '%'), bare, sizeof bare) && inet_pton(AF_INET6, bare, &bytes) == 1);
}

struct address_text address_format(const char *host, int port)
{
    struct address_text out;
    text_format(out.text, sizeof out.text, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
    return out;
}
