#include "base/memory.h"
#include "election/message.h"
#include "tests/unit/unit.h"

#define ID "0123456789abcdef0123456789abcdef01234567"

/* The words are separated by '|', since the details hold blanks. */
static bool parse_question(const char *line, struct question *question)
{
    struct slice words[QUESTION_WORDS];
    size_t count = 0;
    for (struct slice rest = slice_of(line); rest.length > 0 && count < QUESTION_WORDS;)
        words[count++] = slice_cut(&rest, '|');
    return question_parse(words, count, question);
}

START_TEST(stock_asks_for_an_opinion_with_a_star_and_for_a_vote_with_its_id)
{
    struct question question;
    ck_assert(parse_question("10.0.0.1|6379|7|*", &question));
    ck_assert_int_eq(question.intent, INTENT_OPINION);
    ck_assert_str_eq(question.primary.host, "10.0.0.1");
    ck_assert_int_eq(question.primary.port, 6379);
    ck_assert(parse_question("10.0.0.1|6379|7|" ID, &question));
    ck_assert_int_eq(question.intent, INTENT_FAILOVER);
    ck_assert_str_eq(question.asker, ID);
    ck_assert_int_eq(question.epoch, 7);
    ck_assert(!question.detailed);
}

START_TEST(a_question_to_stock_has_only_the_four_words_that_it_knows)
{
    struct question question = {.primary = {"::1", 6379}, .epoch = 3, .asker = ID, .intent = INTENT_OPINION};
    struct question_words words;
    question_format(&question, &words);
    ck_assert_uint_eq(words.count, 4);
    ck_assert_msg(slice_equals(words.words[3], "*"), "stock would take an id as a request for its vote");
}

START_TEST(a_question_between_pickets_arrives_whole)
{
    struct question sent = {.primary = {"db.example", 6380},
                            .epoch = 9,
                            .asker = ID,
                            .intent = (enum intent)_i,
                            .detailed = true,
                            .group = "my group",
                            .config_epoch = 8,
                            .roster_stage = 3,
                            .down = true};
    struct question_words words;
    struct question heard;
    question_format(&sent, &words);
    ck_assert(question_parse(words.words, words.count, &heard));
    ck_assert(address_equals(&heard.primary, &sent.primary));
    ck_assert(heard.detailed && heard.down && heard.epoch == 9 && heard.config_epoch == 8 && heard.roster_stage == 3);
    ck_assert_int_eq(heard.intent, sent.intent);
    ck_assert_str_eq(heard.asker, ID);
    ck_assert_str_eq(heard.group, "my group");
}

START_TEST(a_bad_number_is_an_error_but_a_bad_id_only_asks_for_no_vote)
{
    struct question question;
    ck_assert(!parse_question("10.0.0.1|port|7|*", &question));
    ck_assert(!parse_question("10.0.0.1|6379|7x|*", &question));
    ck_assert(!parse_question("10.0.0.1|6379|99999999999999999999|*", &question));
    ck_assert(!parse_question("10.0.0.1|6379|7|*|nonsense|group", &question));
    ck_assert(parse_question("10.0.0.1|6379|7|short", &question));
    ck_assert_int_eq(question.intent, INTENT_OPINION);
}

START_TEST(an_answer_arrives_whole_and_a_newer_picket_may_add_to_it)
{
    struct answer sent = {.detailed = true, .refusal = (enum refusal)_i, .wait_ms = 250, .config_epoch = 4};
    struct answer heard;
    char details[DETAILS_SIZE];
    char longer[2 * DETAILS_SIZE];
    answer_format_details(&sent, details);
    text_format(longer, sizeof longer, "%s more", details);
    ck_assert(answer_parse(1, slice_of(ID), 5, slice_of(longer), &heard));
    ck_assert(heard.down && heard.detailed && heard.leader_epoch == 5);
    ck_assert(heard.wait_ms == 250 && heard.config_epoch == 4);
    ck_assert_int_eq(heard.refusal, sent.refusal);
    ck_assert_str_eq(heard.leader, ID);
}

START_TEST(a_star_in_an_answer_is_no_leader)
{
    struct answer answer;
    ck_assert(answer_parse(0, slice_of("*"), 0, (struct slice){}, &answer));
    ck_assert(!answer.down && !answer.detailed);
    ck_assert_str_eq(answer.leader, "");
}

START_TEST(a_hello_has_eight_fields)
{
    struct hello hello;
    ck_assert(hello_parse(slice_of("10.0.0.2,26379," ID ",12,cache,fd00::1,6379,11"), &hello));
    ck_assert_str_eq(hello.sender.host, "10.0.0.2");
    ck_assert_str_eq(hello.id, ID);
    ck_assert_str_eq(hello.primary.host, "fd00::1");
    ck_assert(slice_equals(hello.group, "cache"));
    ck_assert(hello.sender.port == 26379 && hello.primary.port == 6379);
    ck_assert(hello.current_epoch == 12 && hello.config_epoch == 11);
}

START_TEST(the_name_of_a_group_may_hold_commas)
{
    struct hello hello;
    ck_assert(hello_parse(slice_of("10.0.0.2,26379," ID ",12,eu,,cache,10.0.0.1,6379,11"), &hello));
    ck_assert(slice_equals(hello.group, "eu,,cache"));
    ck_assert_str_eq(hello.primary.host, "10.0.0.1");
    ck_assert(hello.primary.port == 6379 && hello.config_epoch == 11);
}

static const char *const not_hellos[] = {
    "",
    "10.0.0.2,26379," ID ",12,cache,10.0.0.1,6379",
    "10.0.0.2,26379," ID ",12,cache,10.0.0.1,6379,11,more",
    "10.0.0.2,26379,short,12,cache,10.0.0.1,6379,11",
    "10.0.0.2,65536," ID ",12,cache,10.0.0.1,6379,11",
    "10.0.0.2,26379," ID ",-1,cache,10.0.0.1,6379,11",
    "10.0.0.2,26379," ID ",12,cache,10.0.0.1,6379,eleven",
    "10.0.0.2,26379," ID ",12,cache,two\nlines,6379,11",
};

START_TEST(anything_else_on_the_channel_is_not_a_hello)
{
    struct hello hello;
    ck_assert(!hello_parse(slice_of(not_hellos[_i]), &hello));
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, stock_asks_for_an_opinion_with_a_star_and_for_a_vote_with_its_id);
    tcase_add_test(tests, a_question_to_stock_has_only_the_four_words_that_it_knows);
    tcase_add_loop_test(tests, a_question_between_pickets_arrives_whole, INTENT_OPINION, INTENT_CLAIM + 1);
    tcase_add_test(tests, a_bad_number_is_an_error_but_a_bad_id_only_asks_for_no_vote);
    tcase_add_loop_test(tests, an_answer_arrives_whole_and_a_newer_picket_may_add_to_it, REFUSAL_NONE,
                        REFUSAL_OBSERVER + 1);
    tcase_add_test(tests, a_star_in_an_answer_is_no_leader);
    tcase_add_test(tests, a_hello_has_eight_fields);
    tcase_add_test(tests, the_name_of_a_group_may_hold_commas);
    tcase_add_loop_test(tests, anything_else_on_the_channel_is_not_a_hello, 0, COUNT_OF(not_hellos));
}
