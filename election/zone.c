#include "election/zone.h"

#include "base/glob.h"
#include "election/core.h"

#include <arpa/inet.h>
#include <strings.h>

struct block {
    int family;
    unsigned char bytes[sizeof(struct in6_addr)];
    int64_t bits;
};

static bool parse_block(const char *pattern, struct block *block)
{
    struct slice rest = slice_of(pattern);
    char first[IP_SIZE];
    if (!slice_copy(slice_cut(&rest, '/'), first, sizeof first))
        return false;
    block->family = strchr(first, ':') ? AF_INET6 : AF_INET;
    return inet_pton(block->family, first, block->bytes) == 1 &&
           count_parse(rest, block->family == AF_INET ? 32 : 128, &block->bits);
}

static bool block_holds(const struct block *block, const char *ip)
{
    unsigned char bytes[sizeof block->bytes];
    if (inet_pton(block->family, ip, bytes) != 1)
        return false;
    for (int64_t bit = 0; bit < block->bits; bit++)
        if ((bytes[bit / 8] ^ block->bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

bool zone_pattern_is_valid(const char *pattern)
{
    struct block block;
    return pattern[0] && (!strchr(pattern, '/') || parse_block(pattern, &block));
}

static bool host_matches(const char *pattern, const char *host, int port)
{
    return glob_matches_nocase(slice_of(pattern), slice_of(host)) ||
           slice_equals_nocase(slice_of(pattern), address_format(host, port).text);
}

static bool matches(const char *pattern, const struct link *link)
{
    struct block block;
    if (parse_block(pattern, &block))
        return block_holds(&block, link->ip);
    return host_matches(pattern, link->address.host, link->address.port) ||
           (link->ip[0] && host_matches(pattern, link->ip, link->address.port));
}

const char *link_zone(const struct supervisor *supervisor, const struct link *link)
{
    const struct supervisor_options *options = &supervisor->options;
    for (size_t i = 0; i < options->zone_rule_count; i++)
        if (matches(options->zone_rules[i].pattern, link))
            return options->zone_rules[i].zone;
    return nullptr;
}

const char *node_zone(const struct node *node)
{
    return link_zone(node->group->supervisor, &node->link);
}

bool node_is_in_zone(const struct node *node, const char *zone)
{
    const char *own = zone ? node_zone(node) : nullptr;
    return own && strcasecmp(own, zone) == 0;
}
