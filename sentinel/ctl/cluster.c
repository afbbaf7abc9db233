#include "sentinel/ctl/cluster.h"

#include "election/topology.h"
#include "sentinel/ctl/fleet.h"

#include <inttypes.h>

enum {
    RANGES_SHOWN = 4,
    CRC16_POLYNOMIAL = 0x1021, /* XMODEM */
};

bool print_clusters(const json_t *report)
{
    bool covered = true;
    FOR_EACH_JSON (cluster, json_object_get(report, "clusters")) {
        int64_t uncovered = number_at(cluster, "uncovered_slots");
        covered &= !uncovered;
        if (true_at(cluster, "discovered"))
            say_after(uncovered ? BAD : GOOD, "Cluster ",
                      "%s: %" PRId64 " of %d slots are served. %" PRId64 " of %" PRId64
                      " primaries can vote, and it takes %" PRId64 ". cluster-failover is %s.",
                      text_at(cluster, "name"), CLUSTER_SLOTS - uncovered, CLUSTER_SLOTS,
                      number_at(cluster, "primaries_at_hand"), number_at(cluster, "shards"),
                      number_at(cluster, "primaries_needed"), text_at(cluster, "cluster_failover"));
        else
            say_after(BAD, "Cluster ", "%s: no node has given its topology. See picketctl doctor.",
                      text_at(cluster, "name"));
        blank_line();
    }
    return covered;
}

static int64_t end_of(const json_t *range, size_t index)
{
    return json_integer_value(json_array_get(range, index));
}

struct phrase slots_phrase(const json_t *shard)
{
    struct buffer ranges = {};
    FOR_EACH_JSON (range, json_object_get(shard, "slots")) {
        if (index_range == RANGES_SHOWN) {
            buffer_add_text(&ranges, " and more");
            break;
        }
        buffer_format(&ranges, "%s%" PRId64, index_range ? ", " : "", end_of(range, 0));
        if (end_of(range, 1) != end_of(range, 0))
            buffer_format(&ranges, "-%" PRId64, end_of(range, 1));
    }
    struct phrase phrase;
    text_format(phrase.text, sizeof phrase.text, "%s (%" PRId64 " in all)", buffer_text(&ranges),
                number_at(shard, "slot_count"));
    buffer_free(&ranges);
    return phrase;
}

/* What stands between the first opening brace and the next closing one, unless that is nothing. */
static struct slice hashed_part(const char *key)
{
    const char *open = strchr(key, '{');
    const char *close = open ? strchr(open, '}') : nullptr;
    return close && close > open + 1 ? (struct slice){open + 1, (size_t)(close - open - 1)} : slice_of(key);
}

static int slot_of(const char *key)
{
    struct slice part = hashed_part(key);
    unsigned crc = 0;
    for (size_t i = 0; i < part.length; i++) {
        crc ^= (unsigned)(unsigned char)part.data[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc << 1 ^ (crc & 0x8000 ? CRC16_POLYNOMIAL : 0)) & 0xffff;
    }
    return (int)(crc % CLUSTER_SLOTS);
}

static const json_t *find_owner(const json_t *shards, int slot)
{
    FOR_EACH_JSON (shard, shards)
        FOR_EACH_JSON (range, json_object_get(shard, "slots"))
            if (slot >= end_of(range, 0) && slot <= end_of(range, 1))
                return shard;
    return nullptr;
}

enum status run_locate(void)
{
    const char *name = options.words[0];
    fleet_first();
    fleet_report("summary", nullptr, name, 0);
    if (json_array_size(json_object_get(remotes->report, "clusters")) == 0)
        fail(STATUS_UNKNOWN, "%s is not a cluster", name);
    int slot = slot_of(options.words[1]);
    const json_t *shard = find_owner(json_object_get(remotes->report, "groups"), slot);
    print_json(keep(json_pack("{si ss si sO? sO? sb}", "version", 1, "report", "location", "slot", slot, "shard",
                              json_object_get(shard, "name"), "primary", json_object_get(shard, "primary"), "down",
                              true_at(shard, "down"))));
    if (shard)
        say("slot %d, shard %s, node %s%s", slot, text_at(shard, "name"), text_at(shard, "primary"),
            true_at(shard, "down") ? " (down)" : "");
    else
        say("slot %d, which no shard is known to own", slot);
    return shard && !true_at(shard, "down") ? STATUS_OK : STATUS_TROUBLE;
}
