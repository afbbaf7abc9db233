/* Any INFO gives values that the core can use, and comes back from the cache byte for byte. */
#include "probe/info_cache.h"
#include "probe/info_parse.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    struct parsed_info parsed;
    info_parse(text, &parsed);
    const struct node_info *info = &parsed.reply.info;
    assert(info->keys >= 0 && info->offset >= -1 && info->fork_offset >= -1 && info->link_down_s >= -1);
    assert(strlen(info->run_id) % (ID_SIZE - 1) == 0 && strlen(info->history) % (ID_SIZE - 1) == 0);
    for (size_t i = 0; i < parsed.reply.follower_count; i++)
        assert(parsed.followers[i].address.host[0] && parsed.followers[i].address.port);

    struct info_names names = {};
    struct buffer packed = {};
    struct buffer unpacked = {};
    info_pack(&names, slice_after(text, size / 2), &packed);
    info_pack(&names, text, &packed);
    info_unpack(&names, buffer_slice(&packed), &unpacked);
    assert(unpacked.length == size && memcmp(buffer_slice(&unpacked).data, data, size) == 0);
    buffer_free(&packed);
    buffer_free(&unpacked);
    info_names_free(&names);
    return 0;
}
