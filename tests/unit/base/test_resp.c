#include "base/resp.h"
#include "base/resp_write.h"
#include "tests/unit/unit.h"

static const struct resp_limits limits = {.words = 3, .bytes = 64, .inline_bytes = 16};

/* The words, each followed by a bar, or the error. */
static const char *const requests[][2] = {
    {"*2\r\n$4\r\nPING\r\n$3\r\na\r\n\r\n", "PING|a\r\n|"},
    {"*1\r\n$0\r\n\r\n", "|"},
    {"PING \"a b\"\r\n", "PING|a b|"},
    {"PING\n", "PING|"},
    {"\r\n", ""},
    {"*0\r\n", ""},
    {"*-1\r\n", ""},
    {"*4\r\n", "Protocol error: invalid multibulk length"},
    {"*x", "Protocol error: invalid multibulk length"},
    {"*00000000000", "Protocol error: invalid multibulk length"},
    {"a b c d\n", "Protocol error: invalid multibulk length"},
    {"*1\r\n:", "Protocol error: expected '$', got ':'"},
    {"*1\r\n$-1\r\n", "Protocol error: invalid bulk length"},
    {"*1\r\n$60\r\n", "Protocol error: invalid bulk length"},
    {"*1\r\n$1\r\nabc", "Protocol error: invalid CRLF in request"},
    {"\"a\n", "Protocol error: unbalanced quotes in request"},
    {"aaaaaaaaaaaaaaaaa", "Protocol error: too big inline request"},
};

START_TEST(a_request_is_decided_by_its_last_byte_wherever_it_lies)
{
    const char *text = requests[_i][0];
    struct resp_progress progress = {};
    struct words words = {};
    struct error error;
    struct buffer input = {};
    size_t used = 0;
    enum resp_status status = RESP_INCOMPLETE;
    for (size_t length = 1; length <= strlen(text); length++) {
        ck_assert_int_eq(status, RESP_INCOMPLETE);
        struct buffer moved = {};
        buffer_add(&moved, text, length);
        buffer_free(&input);
        input = moved;
        status = resp_read_request(&progress, buffer_slice(&input), &limits, &words, &used, &error);
    }
    ck_assert_int_ne(status, RESP_INCOMPLETE);
    struct buffer joined = {};
    for (size_t i = 0; status == RESP_COMPLETE && i < words.count; i++)
        buffer_format(&joined, "%.*s|", (int)words.items[i].length, words.items[i].data);
    ck_assert_str_eq(status == RESP_COMPLETE ? buffer_text(&joined) : error.message, requests[_i][1]);
    ck_assert(status == RESP_INVALID || (used == input.length && progress.checked == 0));
    buffer_free(&joined);
    buffer_free(&input);
    words_free(&words);
}

/* Reading from the start each time would take some 10^11 steps. */
START_TEST(a_long_message_that_trickles_in_is_read_once)
{
    enum {
        WORDS = 200000
    };
    struct buffer input = {};
    resp_add_array(&input, WORDS);
    for (int i = 0; i < WORDS; i++)
        resp_add_bulk_text(&input, "a");
    const struct resp_limits wide = {.words = WORDS, .bytes = input.length};
    struct resp_progress request_progress = {};
    struct resp_progress reply_progress = {};
    struct words words = {};
    struct error error;
    struct slice reply = {};
    size_t used = 0;
    for (struct slice part = {input.data, 0}; part.length <= input.length; part.length++) {
        resp_read_request(&request_progress, part, &wide, &words, &used, &error);
        resp_read_reply(&reply_progress, part, input.length, &reply, &error);
    }
    ck_assert(words.count == WORDS && used == input.length && reply.length == input.length);
    words_free(&words);
    buffer_free(&input);
}

static enum resp_status read_reply(const char *text, struct slice *reply)
{
    struct resp_progress progress = {};
    struct error error;
    return resp_read_reply(&progress, slice_of(text), 100, reply, &error);
}

static void assert_next(struct slice *reply, enum resp_type type, const char *text, int64_t number)
{
    struct resp_value value;
    ck_assert(resp_next(reply, &value));
    ck_assert(value.type == type && slice_equals(value.text, text) && value.number == number);
}

START_TEST(a_nested_reply_is_walked_value_by_value)
{
    struct slice reply;
    ck_assert_int_eq(
        read_reply(">6\r\n%1\r\n+k\r\n*1\r\n:7\r\n=6\r\ntxt:hi\r\n#t\r\n$-1\r\n!1\r\nE\r\n:-3\r\n+next", &reply),
        RESP_COMPLETE);
    assert_next(&reply, RESP_PUSH, "", 6);
    resp_skip(&reply, 1);
    assert_next(&reply, RESP_BULK, "hi", 0);
    assert_next(&reply, RESP_INTEGER, "", 1);
    assert_next(&reply, RESP_NULL, "", 0);
    assert_next(&reply, RESP_ERROR, "E", 0);
    assert_next(&reply, RESP_INTEGER, "", -3);
    ck_assert_uint_eq(reply.length, 0);
}

START_TEST(a_bad_or_oversized_reply_is_refused_before_its_body)
{
    const char *texts[] = {"HTTP/1.1", "$101\r\n", "*9999999999\r\n", "$-2\r\n",
                           ":1x\r\n",  "+OK\rX",   "=1\r\n",          "#x\r\n"};
    struct slice reply;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        ck_assert_msg(read_reply(texts[i], &reply) == RESP_INVALID, "%s", texts[i]);
}

static void assert_written(enum resp_version version, const char *expected)
{
    struct buffer out = {};
    resp_add_map(&out, version, 6);
    resp_add_set(&out, version, 1);
    resp_add_push(&out, version, 2);
    resp_add_null(&out, version);
    resp_add_null_array(&out, version);
    resp_add_verbatim(&out, version, slice_of("hi"));
    ck_assert_str_eq(buffer_text(&out), expected);
    buffer_free(&out);
}

START_TEST(each_protocol_gets_its_own_types)
{
    assert_written(RESP2, "*12\r\n*1\r\n*2\r\n$-1\r\n*-1\r\n$2\r\nhi\r\n");
    assert_written(RESP3, "%6\r\n~1\r\n>2\r\n_\r\n_\r\n=6\r\ntxt:hi\r\n");
}

START_TEST(a_line_break_cannot_forge_a_reply)
{
    struct buffer out = {};
    resp_add_error(&out, "ERR no '%s'", "a\r\n+OK");
    resp_add_status(&out, "b\nc");
    ck_assert_str_eq(buffer_text(&out), "-ERR no 'a  +OK'\r\n+b c\r\n");
    buffer_free(&out);
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_request_is_decided_by_its_last_byte_wherever_it_lies, 0,
                        sizeof requests / sizeof *requests);
    tcase_add_test(tests, a_long_message_that_trickles_in_is_read_once);
    tcase_add_test(tests, a_nested_reply_is_walked_value_by_value);
    tcase_add_test(tests, a_bad_or_oversized_reply_is_refused_before_its_body);
    tcase_add_test(tests, each_protocol_gets_its_own_types);
    tcase_add_test(tests, a_line_break_cannot_forge_a_reply);
}
