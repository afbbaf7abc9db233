#include "base/buffer.h"
#include "base/glob.h"
#include "tests/unit/unit.h"

static const struct {
    const char *pattern, *text;
    bool matches;
} cases[] = {
    {"*", "", true},
    {"", "", true},
    {"", "a", false},
    {"?", "", false},
    {"+s*n", "+sdown", true},
    {"*down", "+sdown!", false},
    {"a*b*c", "aXbXbXc", true},
    {"a**", "a", true},
    {"[+-]sdown", "+sdown", false},
    {"[-+]sdown", "-sdown", true},
    {"[a-c]", "b", true},
    {"[c-a]", "b", true},
    {"[^a-c]", "b", false},
    {"[^a-c]", "d", true},
    {"[\\]]", "]", true},
    {"[ab", "b", true},
    {"[]", "]", false},
    {"\\*", "*", true},
    {"\\*", "a", false},
    {"a\\", "a\\", true},
    {"A", "a", false},
};

START_TEST(patterns_match_as_in_redis)
{
    ck_assert_msg(glob_matches(slice_of(cases[_i].pattern), slice_of(cases[_i].text)) == cases[_i].matches,
                  "%s against %s", cases[_i].pattern, cases[_i].text);
}

START_TEST(case_can_be_ignored)
{
    ck_assert(glob_matches_nocase(slice_of("ANNOUNCE-[H-J]*"), slice_of("announce-ip")));
}

START_TEST(many_stars_do_not_take_for_ever)
{
    struct buffer pattern = {};
    struct buffer text = {};
    for (int i = 0; i < 500; i++) {
        buffer_add_text(&pattern, "a*");
        buffer_add_text(&text, "aa");
    }
    buffer_add_byte(&pattern, 'b');
    ck_assert(!glob_matches(buffer_slice(&pattern), buffer_slice(&text)));
    buffer_free(&pattern);
    buffer_free(&text);
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, patterns_match_as_in_redis, 0, sizeof cases / sizeof *cases);
    tcase_add_test(tests, case_can_be_ignored);
    tcase_add_test(tests, many_stars_do_not_take_for_ever);
}
