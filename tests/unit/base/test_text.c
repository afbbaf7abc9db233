#include "base/address.h"
#include "base/buffer.h"
#include "tests/unit/unit.h"

START_TEST(integers_survive_writing_and_reading)
{
    const int64_t values[] = {0, 9, 10, -1, -10, 6379, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        char text[INTEGER_SIZE];
        size_t length = text_write_integer(text, values[i]);
        ck_assert_uint_eq(length, strlen(text));
        int64_t read;
        ck_assert(slice_to_integer(slice_of(text), &read));
        ck_assert_int_eq(read, values[i]);
    }
}

START_TEST(only_whole_decimal_numbers_are_integers)
{
    const char *texts[] = {"", "-", "+1", " 1", "5s", "1.0", "9223372036854775808"};
    int64_t read;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        ck_assert_msg(!slice_to_integer(slice_of(texts[i]), &read), "%s", texts[i]);
}

START_TEST(an_address_holds_nothing_that_could_break_a_message)
{
    struct address address;
    ck_assert(address_parse(&address, slice_of("fe80::1%eth0"), slice_of("6379")));
    ck_assert(address_is_numeric(address.host));
    auto formatted = address_format(address.host, address.port);
    ck_assert_str_eq(formatted.text, "[fe80::1%eth0]:6379");
    ck_assert(!address_set(&address, slice_of("a,b"), 1));
    ck_assert(!address_set(&address, slice_of("a b"), 1));
    ck_assert(!address_set(&address, (struct slice){"a\0b", 3}, 1));
    ck_assert(!address_set(&address, slice_of("a"), 0));
    ck_assert(!address_set(&address, slice_of("a"), 65536));
}

START_TEST(a_buffer_grows_and_holds_no_memory_once_emptied)
{
    struct buffer buffer = {};
    buffer_add_text(&buffer, "");
    ck_assert_ptr_null(buffer.data);
    buffer_format(&buffer, "%1000s|", "x");
    buffer_add_integer(&buffer, -42);
    buffer_drop(&buffer, 999);
    ck_assert_str_eq(buffer_text(&buffer), "x|-42");
    buffer_drop(&buffer, buffer.length);
    ck_assert_ptr_null(buffer.data);
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, integers_survive_writing_and_reading);
    tcase_add_test(tests, only_whole_decimal_numbers_are_integers);
    tcase_add_test(tests, an_address_holds_nothing_that_could_break_a_message);
    tcase_add_test(tests, a_buffer_grows_and_holds_no_memory_once_emptied);
}
