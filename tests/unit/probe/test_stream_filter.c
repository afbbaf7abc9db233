#include "base/resp.h"
#include "base/resp_write.h"
#include "probe/stream_filter.h"
#include "tests/unit/unit.h"

/* Commands are written as words, with a semicolon after each. */
static void encode(const char *text, struct buffer *out)
{
    struct words words = {};
    struct error error;
    for (struct slice rest = slice_of(text); rest.length > 0;) {
        ck_assert(words_split(&words, slice_cut(&rest, ';'), &error));
        resp_add_array(out, words.count);
        for (size_t i = 0; i < words.count; i++)
            resp_add_bulk(out, words.items[i]);
    }
    words_free(&words);
}

static const struct {
    int database;
    const char *stream, *kept;
    int64_t writes;
} cases[] = {
    {0, "ping; SELECT 2; PUBLISH c m; REPLCONF GETACK *; MULTI; PUBLISH c m; EXEC;", "", 0},
    {5, "SET a 1; SELECT 5; DEL b; SELECT 1; SELECT 2; SET c '';", "SELECT 5; SET a 1; DEL b; SELECT 2; SET c '';", 3},
    {0, "MULTI; SET a 1; PUBLISH c m; SELECT 1; SET b 2; EXEC;", "MULTI; SELECT 0; SET a 1; SELECT 1; SET b 2; EXEC;",
     2},
    {0, "SET a 1; MULTI; SET b 2;", "SELECT 0; SET a 1;", 1},
    {0, "SET a 1; EXEC;", "SELECT 0; SET a 1;", 1},
    {-1, "PING; SELECT 4; SET a 1;", "SELECT 4; SET a 1;", 1},
    {-1, "DEL a; SELECT 0; DEL b;",
     "ECHO 'picket: the database of the commands before the first SELECT is unknown'; DEL a; SELECT 0; DEL b;", 2},
};

START_TEST(only_whole_writes_are_kept_however_the_stream_is_cut)
{
    struct buffer stream = {};
    struct buffer expected = {};
    struct buffer out = {};
    encode(cases[_i].stream, &stream);
    encode(cases[_i].kept, &expected);
    for (size_t step = 1; step <= stream.length; step++) {
        struct stream_filter filter;
        stream_filter_init(&filter, cases[_i].database, 1000);
        out.length = 0;
        struct slice offered = {stream.data, 0};
        for (size_t given = 0; given < stream.length; given += step) {
            offered.length += given + step < stream.length ? step : stream.length - given;
            ck_assert(stream_filter_feed(&filter, &offered, &out));
        }
        ck_assert(offered.length == 0 && filter.whole.writes == cases[_i].writes);
        out.length = (size_t)filter.whole.bytes;
        ck_assert_str_eq(buffer_text(&out), buffer_text(&expected));
    }
    buffer_free(&stream);
    buffer_free(&expected);
    buffer_free(&out);
}

START_TEST(other_bytes_are_refused)
{
    struct stream_filter filter;
    stream_filter_init(&filter, 0, 1000);
    struct slice noise = {(char[1000]){}, 1000};
    struct buffer out = {};
    ck_assert(!stream_filter_feed(&filter, &noise, &out) && out.length == 0);
}

START_TEST(a_word_longer_than_it_says_is_not_kept)
{
    struct stream_filter filter;
    stream_filter_init(&filter, 0, 1000);
    struct slice stream = slice_of("*2\r\n$3\r\nDEL\r\n$1\r\nkey\r\n");
    struct buffer out = {};
    stream_filter_feed(&filter, &stream, &out);
    ck_assert(filter.whole.bytes == 0 && !stream_filter_is_settled(&filter));
    buffer_free(&out);
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, a_word_longer_than_it_says_is_not_kept);
    tcase_add_loop_test(tests, only_whole_writes_are_kept_however_the_stream_is_cut, 0, sizeof cases / sizeof *cases);
    tcase_add_test(tests, other_bytes_are_refused);
}
