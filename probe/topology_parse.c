/* A line is: <id> <ip:port@bus port[,more]> <flags> <primary's id or -> <ping> <pong> <epoch> <link> <slots>... */
#include "probe/topology_parse.h"

#include "base/memory.h"
#include "election/message.h"

#include <stdlib.h>
#include <string.h>

struct parser {
    struct topology *topology;
    size_t range_count;
    bool owned[CLUSTER_SLOTS];
};

static bool has_flag(struct slice flags, const char *flag)
{
    while (flags.length > 0)
        if (slice_equals(slice_cut(&flags, ','), flag))
            return true;
    return false;
}

/* An IPv6 address comes without brackets. */
static void read_address(struct slice word, struct address *address)
{
    struct slice front = slice_cut(&word, '@');
    const char *colon = memrchr(front.data, ':', front.length);
    size_t length = colon ? (size_t)(colon - front.data) : 0;
    if (!colon || !address_parse(address, (struct slice){front.data, length}, slice_after(front, length + 1)))
        *address = (struct address){.port = 0};
}

static bool read_range(struct parser *parser, struct slice word, struct topology_node *node)
{
    struct topology *topology = parser->topology;
    bool is_single = !memchr(word.data, '-', word.length);
    struct slice front = slice_cut(&word, '-');
    int64_t first, last;
    if (!count_parse(front, CLUSTER_SLOTS - 1, &first) ||
        !count_parse(is_single ? front : word, CLUSTER_SLOTS - 1, &last) || first > last)
        return false;
    for (int64_t slot = first; slot <= last; slot++) {
        if (parser->owned[slot])
            return false;
        parser->owned[slot] = true;
    }
    topology->ranges[parser->range_count++] = (struct slot_range){(uint16_t)first, (uint16_t)last};
    topology->assigned_slots += (int)(last - first + 1);
    node->slots += (int)(last - first + 1);
    node->range_count++;
    return true;
}

static bool read_line(struct parser *parser, struct slice line)
{
    struct topology *topology = parser->topology;
    struct topology_node node = {.first_range = parser->range_count};
    struct slice words[8];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = slice_cut(&line, ' ');
    if (has_flag(words[2], "handshake"))
        return true;
    if (!id_parse(words[0], node.id) || !(slice_equals(words[3], "-") || id_parse(words[3], node.primary_id)) ||
        !count_parse(words[6], MAX_EPOCH, &node.config_epoch) || topology->node_count == MAX_CLUSTER_NODES)
        return false;
    if (!has_flag(words[2], "noaddr"))
        read_address(words[1], &node.address);
    node.myself = has_flag(words[2], "myself");
    node.failed = has_flag(words[2], "fail");
    node.no_failover = has_flag(words[2], "nofailover");
    while (line.length > 0) {
        struct slice word = slice_cut(&line, ' ');
        if (word.length > 0 && word.data[0] != '[' && !read_range(parser, word, &node))
            return false;
    }
    topology->nodes = memory_resize(topology->nodes, topology->node_count + 1, sizeof node);
    topology->nodes[topology->node_count++] = node;
    return true;
}

static int compare_nodes(const void *a, const void *b)
{
    return strcmp(((const struct topology_node *)a)->id, ((const struct topology_node *)b)->id);
}

bool topology_parse(struct slice text, struct topology *topology)
{
    *topology = (struct topology){.ranges = memory_resize(nullptr, CLUSTER_SLOTS, sizeof *topology->ranges)};
    struct parser parser = {.topology = topology};
    bool valid = true;
    while (valid && text.length > 0) {
        struct slice line = slice_cut(&text, '\n');
        line = slice_cut(&line, '\r');
        valid = line.length == 0 || read_line(&parser, line);
    }
    valid &= topology->node_count > 0;
    if (valid)
        qsort(topology->nodes, topology->node_count, sizeof *topology->nodes, compare_nodes);
    for (size_t i = 1; valid && i < topology->node_count; i++)
        valid = compare_nodes(&topology->nodes[i - 1], &topology->nodes[i]) != 0;
    if (!valid)
        topology_free(topology);
    return valid;
}

void topology_free(struct topology *topology)
{
    free(topology->nodes);
    free(topology->ranges);
    *topology = (struct topology){};
}
