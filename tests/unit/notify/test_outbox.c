#include "net/journal.h"
#include "notify/courier.h"
#include "notify/json_text.h"
#include "tests/unit/unit.h"

static struct journal *journal;
static struct outbox outbox;

/* The journal is never started, so it stays in memory. */
static void set_up(void)
{
    struct error error;
    journal = journal_open(&(struct journal_options){"/nonexistent/webhooks", "webhooks", 1, 64 << 20}, &error);
    ck_assert_ptr_nonnull(journal);
    outbox_init(&outbox, journal, "ops");
}

static void tear_down(void)
{
    outbox_free(&outbox);
    journal_close(journal);
}

static struct report report_on(const char *group, enum report_status status)
{
    struct report report = {
        .type = REPORT_NODE_DOWN, .status = status, .topic = topic_of(REPORT_NODE_DOWN, group, ""), .route = group};
    report_compose(&report, nullptr, nullptr, "me", 0);
    return report;
}

/* The step of the message that was queued, or 0. */
static int64_t add(enum report_status status)
{
    bool full;
    struct report report = report_on("g\xff", status);
    struct message *message = outbox_add(&outbox, &report, &full);
    json_decref(report.json);
    return message ? message->stage.step : 0;
}

static void peer_delivers(int64_t step)
{
    outbox_note_delivered(&outbox, &(struct stage){topic_of(REPORT_NODE_DOWN, "g\xff", ""), step});
}

START_TEST(a_problem_that_returns_is_a_new_message)
{
    ck_assert_int_eq(add(REPORT_RESOLVED), 0);
    ck_assert_int_eq(add(REPORT_FIRING), 1);
    ck_assert_int_eq(add(REPORT_FIRING), 0);
    ck_assert_int_eq(add(REPORT_RESOLVED), 2);
    ck_assert_int_eq(add(REPORT_FIRING), 3);
}

START_TEST(what_a_peer_has_told_is_not_told_again_but_its_end_is)
{
    peer_delivers(5);
    ck_assert_int_eq(add(REPORT_FIRING), 0);
    ck_assert_int_eq(add(REPORT_RESOLVED), 6);
}

START_TEST(a_member_that_missed_earlier_problems_catches_up)
{
    peer_delivers(4);
    ck_assert_int_eq(add(REPORT_FIRING), 5);
    peer_delivers(9);
    ck_assert_int_eq(add(REPORT_RESOLVED), 10);
}

START_TEST(the_queue_comes_back_from_the_journal_in_order)
{
    add(REPORT_FIRING);
    add(REPORT_RESOLVED);
    add(REPORT_FIRING);
    outbox_remove(&outbox, outbox.messages);
    outbox_free(&outbox);
    outbox_init(&outbox, journal, "ops");
    ck_assert_uint_eq(outbox.count, 2);
    ck_assert_str_eq(outbox.messages->type, "node.up");
    ck_assert_str_eq(outbox.messages->next->type, "node.down");
    ck_assert_str_eq(outbox.messages->route, "g\xff");
    ck_assert_uint_eq(outbox_remove_others(journal, &(struct outbox *){&outbox}, 1), 0);
    ck_assert_uint_eq(outbox_remove_others(journal, nullptr, 0), 2);
    ck_assert_uint_eq(journal_count(journal), 0);
}

START_TEST(a_full_queue_drops_its_oldest_and_counts_them)
{
    struct supervisor supervisor = {};
    struct depot depot = {.loop = ev_loop_new(0), .turns = {.supervisor = &supervisor}};
    struct courier courier = {.depot = &depot};
    outbox_init(&courier.outbox, journal, "chat");
    for (int i = 0; i < MAX_QUEUE + 3; i++) {
        char name[16];
        struct report report = report_on(text_format(name, sizeof name, "%d", i), REPORT_FIRING);
        courier_add(&courier, &report);
        json_decref(report.json);
    }
    ck_assert_uint_eq(courier.outbox.count, MAX_QUEUE);
    ck_assert_int_eq(courier.status.dropped, 3);
    ck_assert_str_eq(courier.outbox.messages->route, "3");
    courier_free(&courier);
    ev_loop_destroy(depot.loop);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_problem_that_returns_is_a_new_message);
    tcase_add_test(tests, what_a_peer_has_told_is_not_told_again_but_its_end_is);
    tcase_add_test(tests, a_member_that_missed_earlier_problems_catches_up);
    tcase_add_test(tests, the_queue_comes_back_from_the_journal_in_order);
    tcase_add_test(tests, a_full_queue_drops_its_oldest_and_counts_them);
}
