/* Requests read the same whole and a byte at a time, and their words survive quoting and matching. */
#include "base/glob.h"
#include "base/resp.h"
#include "tests/fuzz/fuzz.h"

static const struct resp_limits limits = {.words = 32, .bytes = 1024, .inline_bytes = 256};

static void assert_same(const struct words *a, const struct words *b)
{
    assert(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        assert(a->items[i].length == b->items[i].length &&
               memcmp(a->items[i].data, b->items[i].data, a->items[i].length) == 0);
}

static void check_words(const struct words *words)
{
    struct buffer line = {};
    for (size_t i = 0; i < words->count; i++) {
        words_quote(&line, words->items[i]);
        buffer_add_byte(&line, ' ');
    }
    struct words again = {};
    struct error error;
    bool split = words_split(&again, buffer_slice(&line), &error);
    assert(split);
    assert_same(words, &again);
    if (words->count >= 2)
        glob_matches(words->items[0], words->items[1]);
    words_free(&again);
    buffer_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    struct words whole = {};
    struct words trickled = {};
    struct error error;
    for (;;) {
        struct resp_progress progress = {};
        size_t used = 0;
        enum resp_status status = resp_read_request(&progress, input, &limits, &whole, &used, &error);
        progress = (struct resp_progress){};
        size_t slowly_used = 0;
        enum resp_status slow = RESP_INCOMPLETE;
        for (size_t i = 0; i <= input.length && slow == RESP_INCOMPLETE; i++)
            slow =
                resp_read_request(&progress, (struct slice){input.data, i}, &limits, &trickled, &slowly_used, &error);
        assert(slow == status);
        assert(status != RESP_INCOMPLETE || input.length < limits.bytes + 16);
        if (status != RESP_COMPLETE)
            break;
        assert(used == slowly_used && used > 0 && whole.count <= limits.words);
        assert_same(&whole, &trickled);
        check_words(&whole);
        input = slice_after(input, used);
    }
    words_free(&whole);
    words_free(&trickled);
    return 0;
}
