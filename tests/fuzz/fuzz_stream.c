/* Whatever a node streams, the part that salvage keeps is within the cap and ends outside any transaction. */
#include "base/resp.h"
#include "probe/stream_filter.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_BYTES = 400
};

static struct stream_mark filter_in_steps(struct slice stream, size_t step, struct buffer *out)
{
    struct stream_filter filter;
    stream_filter_init(&filter, -1, MAX_BYTES);
    struct slice offered = {stream.data, 0};
    while (stream.length > 0 && !filter.full) {
        size_t more = step < stream.length ? step : stream.length;
        offered.length += more;
        stream = slice_after(stream, more);
        if (!stream_filter_feed(&filter, &offered, out))
            break;
    }
    assert(out->length <= MAX_BYTES && filter.whole.bytes <= (int64_t)out->length);
    return filter.whole;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer out = {};
    struct stream_mark whole = filter_in_steps((struct slice){(const char *)data, size}, 7, &out);
    assert((whole.bytes == 0) == (whole.writes == 0));
    struct slice kept = {buffer_slice(&out).data, (size_t)whole.bytes};
    bool in_transaction = false;
    while (kept.length > 0) {
        struct slice head = kept;
        struct resp_value value;
        bool is_command = resp_next(&head, &value) && value.type == RESP_ARRAY && resp_next(&head, &value);
        assert(is_command);
        if (slice_equals(value.text, "MULTI") || slice_equals(value.text, "EXEC"))
            in_transaction = slice_equals(value.text, "MULTI");
        resp_skip(&kept, 1);
    }
    assert(!in_transaction);
    buffer_free(&out);
    return 0;
}
