#include "base/memory.h"
#include "base/words.h"
#include "sentinel/commands/acl.h"
#include "sentinel/commands/catalog.h"
#include "tests/unit/unit.h"

static struct acl acl;
static struct words words;
static struct buffer text;
static struct error error;

static void set_up(void)
{
    acl_init(&acl, false);
}

static void tear_down(void)
{
    acl_free(&acl);
    words_free(&words);
    buffer_free(&text);
}

static bool set_rules(const char *rules)
{
    ck_assert(words_split(&words, slice_of(rules), &error));
    return acl_set_user(&acl, slice_of("u"), words.items, words.count, false, &error);
}

static const char *described(void)
{
    text.length = 0;
    user_describe(acl_find(&acl, slice_of("u")), &text);
    return buffer_text(&text) + strlen("user u ");
}

/* The request's first word is the command's full name. */
static enum denial check(const char *request)
{
    struct slice channel;
    ck_assert(words_split(&words, slice_of(request), &error));
    return user_check(acl_find(&acl, slice_of("u")), command_named(words.items[0]), words.items, words.count, &channel);
}

static const struct {
    const char *rules, *request;
    enum denial denial;
} decisions[] = {
    {"", "ping", DENIED_COMMAND},
    {"", "auth x", DENIED_NOTHING},
    {"+@all -@dangerous", "sentinel|masters", DENIED_COMMAND},
    {"+@all -@dangerous", "client|setname x", DENIED_NOTHING},
    {"-@admin +@all", "shutdown", DENIED_NOTHING},
    {"+sentinel -sentinel|remove", "sentinel|remove x", DENIED_COMMAND},
    {"-sentinel|remove +SENTINEL", "sentinel|remove x", DENIED_NOTHING},
    {"+sentinel|master", "sentinel|primary x", DENIED_NOTHING},
    {"+@all -sentinel|primaries", "sentinel|masters", DENIED_COMMAND},
    {"+info|cpu", "info CPU", DENIED_NOTHING},
    {"+info|cpu", "info server", DENIED_COMMAND},
    {"+info|cpu -@dangerous", "info cpu", DENIED_COMMAND},
    {"+@pubsub &+s*", "subscribe +sdown +slave", DENIED_NOTHING},
    {"+@pubsub &+s*", "subscribe +sdown -sdown", DENIED_CHANNEL},
    {"+@pubsub &+s*", "psubscribe +s*", DENIED_NOTHING},
    {"+@pubsub &+s*", "psubscribe +sd*", DENIED_CHANNEL},
    {"+@pubsub &a", "publish a text", DENIED_NOTHING},
    {"+@pubsub", "unsubscribe a", DENIED_NOTHING},
    {"+subscribe &a (+subscribe &b)", "subscribe b", DENIED_NOTHING},
    {"+subscribe &a (+subscribe &b)", "subscribe a b", DENIED_CHANNEL},
    {"(+ping) clearselectors", "ping", DENIED_COMMAND},
    {"allcommands allchannels reset", "ping", DENIED_COMMAND},
};

START_TEST(rules_decide_and_mean_the_same_once_written_out)
{
    ck_assert(set_rules(decisions[_i].rules));
    ck_assert_int_eq(check(decisions[_i].request), decisions[_i].denial);
    ck_assert(words_split(&words, slice_of(described()), &error));
    ck_assert(acl_set_user(&acl, slice_of("u"), words.items, words.count, true, &error));
    ck_assert_int_eq(check(decisions[_i].request), decisions[_i].denial);
}

static const char *const bad_rules[] = {"+ping nonsense", "+ping +@nonsense", "+ping -info|cpu", "+ping (+info",
                                        "+ping (on)",     "+ping #abc",       "+ping %X~a",      "+ping %~a",
                                        "+ping +",        "+ping \"&a b\"",   "+ping ~* ~a",     "+ping \"\\x00\""};

START_TEST(a_bad_rule_changes_nothing)
{
    ck_assert(set_rules("on +role"));
    ck_assert(!set_rules(bad_rules[_i]));
    ck_assert_str_eq(described(), "on resetchannels -@all +role");
}

static bool logs_in(const char *password)
{
    return acl_authenticate(&acl, slice_of("u"), slice_of(password));
}

START_TEST(a_login_needs_an_enabled_user_and_one_of_its_passwords)
{
    ck_assert(set_rules(">one >two") && !logs_in("one"));
    ck_assert(set_rules("on") && logs_in("one") && logs_in("two") && !logs_in("") && !logs_in("One"));
    ck_assert(set_rules("<one") && !logs_in("one") && logs_in("two"));
    ck_assert(set_rules("nopass") && logs_in("anything"));
    ck_assert(set_rules("resetpass") && !logs_in("anything") && !logs_in(""));
}

START_TEST(every_command_is_found_by_its_word)
{
    static struct catalog catalog;
    ck_assert(catalog_init(&catalog, &(struct directives){}, &error));
    FOR_EACH_COMMAND (command) {
        ck_assert_ptr_eq(catalog_find(&catalog, command_parent(command), slice_of(command_word(command))), command);
        ck_assert(command->run || (command_child_count(command) > 0 && !command_takes(command, 1)));
        ck_assert(!(command->flags & ALIAS) || command->run == command[-1].run);
    }
    ck_assert_ptr_null(catalog_find(&catalog, nullptr, slice_of("masters")));
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, rules_decide_and_mean_the_same_once_written_out, 0, COUNT_OF(decisions));
    tcase_add_loop_test(tests, a_bad_rule_changes_nothing, 0, COUNT_OF(bad_rules));
    tcase_add_test(tests, a_login_needs_an_enabled_user_and_one_of_its_passwords);
    tcase_add_test(tests, every_command_is_found_by_its_word);
}
