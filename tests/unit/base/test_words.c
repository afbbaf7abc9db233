#include "base/words.h"
#include "tests/unit/unit.h"

/* The words, each followed by a bar; null if the line is refused. */
static const char *const cases[][2] = {
    {"", ""},
    {" \tset  a\r\n", "set|a|"},
    {"\"a b\" '' c", "a b||c|"},
    {"\"\\x41\\n\\\"\\q\\xZ\"", "A\n\"qxZ|"},
    {"'it\\'s \\n'", "it's \\n|"},
    {"pre\"fix ed\" #", "prefix ed|#|"},
    {"\"open", nullptr},
    {"\"open\\\"", nullptr},
    {"'a'b", nullptr},
};

START_TEST(lines_split_as_in_redis)
{
    struct words words = {};
    struct error error;
    struct buffer joined = {};
    bool split = words_split(&words, slice_of(cases[_i][0]), &error);
    for (size_t i = 0; split && i < words.count; i++)
        buffer_format(&joined, "%s|", words.items[i].data);
    ck_assert_pstr_eq(split ? buffer_text(&joined) : nullptr, cases[_i][1]);
    buffer_free(&joined);
    words_free(&words);
}

START_TEST(every_byte_survives_quoting)
{
    struct words words = {};
    struct error error;
    for (int byte = 0; byte < 256; byte++) {
        const char word[] = {(char)byte, 'x', (char)byte};
        struct buffer line = {};
        words_quote(&line, (struct slice){word, sizeof word});
        ck_assert(line.data[0] != '#' && !memchr(line.data, '\n', line.length));
        ck_assert(words_split(&words, buffer_slice(&line), &error));
        ck_assert(words.count == 1 && words.items[0].length == sizeof word);
        ck_assert_mem_eq(words.items[0].data, word, sizeof word);
        buffer_free(&line);
    }
    words_free(&words);
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, lines_split_as_in_redis, 0, sizeof cases / sizeof *cases);
    tcase_add_test(tests, every_byte_survives_quoting);
}
