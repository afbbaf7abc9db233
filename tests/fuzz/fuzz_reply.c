/* Replies end at the same byte whole and a byte at a time, and a complete one can be walked to its end. */
#include "base/resp.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_BYTES = 512
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    struct error error;
    for (;;) {
        struct resp_progress progress = {};
        struct slice whole = {};
        enum resp_status status = resp_read_reply(&progress, input, MAX_BYTES, &whole, &error);
        progress = (struct resp_progress){};
        struct slice trickled = {};
        enum resp_status slow = RESP_INCOMPLETE;
        for (size_t i = 0; i <= input.length && slow == RESP_INCOMPLETE; i++)
            slow = resp_read_reply(&progress, (struct slice){input.data, i}, MAX_BYTES, &trickled, &error);
        assert(slow == status);
        if (status != RESP_COMPLETE)
            return 0;
        assert(whole.length == trickled.length && whole.length > 0 && whole.length <= MAX_BYTES);
        input = slice_after(input, whole.length);
        resp_skip(&whole, 1);
        assert(whole.length == 0);
    }
}
