#include "election/lineage.h"
#include "tests/unit/unit.h"

static struct lineage lineage;

/* The group began as "first", became "second" after offset 100, and "third" after offset 200. */
static void fail_over_twice(void)
{
    lineage = (struct lineage){};
    ck_assert(lineage_add(&lineage, "first", "second", 100));
    ck_assert(lineage_add(&lineage, "second", "third", 200));
}

static void forget(void)
{
    lineage_free(&lineage);
}

static struct kin relate(const char *history, int64_t offset, const char *parent, int64_t fork_offset)
{
    static struct node_info info;
    info = (struct node_info){.offset = offset, .fork_offset = fork_offset};
    TEXT_SET(info.history, history);
    TEXT_SET(info.parent_history, parent);
    return lineage_relate(&lineage, "third", &info);
}

static void assert_kin(struct kin kin, enum kinship kinship, int64_t reach, bool diverged)
{
    ck_assert_int_eq(kin.kinship, kinship);
    ck_assert_int_eq(kin.reach, reach);
    ck_assert_int_eq(kin.diverged, diverged);
}

START_TEST(a_node_on_the_current_id_shares_all_that_it_has)
{
    assert_kin(relate("third", 250, "second", 200), KIN_SAME, 250, false);
}

START_TEST(a_node_that_stopped_before_a_fork_is_only_behind)
{
    assert_kin(relate("second", 200, "first", 100), KIN_OLDER, 200, false);
    assert_kin(relate("first", 40, "", -1), KIN_OLDER, 40, false);
}

START_TEST(a_primary_that_returns_after_two_failovers_diverged_at_the_first)
{
    struct kin kin = relate("first", 500, "", -1);
    assert_kin(kin, KIN_OLDER, 100, true);
}

START_TEST(a_node_promoted_from_an_old_id_shares_up_to_the_earlier_fork)
{
    assert_kin(relate("rival", 300, "second", 150), KIN_SIBLING, 150, true);
    assert_kin(relate("rival", 300, "second", 260), KIN_SIBLING, 200, true);
}

START_TEST(a_node_promoted_from_the_current_id_came_later)
{
    assert_kin(relate("fourth", 300, "third", 280), KIN_LATER, 280, true);
    assert_kin(relate("fourth", 280, "third", 280), KIN_LATER, 280, false);
}

START_TEST(another_history_shares_nothing_and_no_history_tells_nothing)
{
    struct kin kin = relate("other", 300, "elsewhere", 10);
    ck_assert_int_eq(kin.kinship, KIN_FOREIGN);
    ck_assert_int_eq(kin.reach, -1);
    ck_assert_int_eq(relate("", 300, "", -1).kinship, KIN_UNKNOWN);
}

START_TEST(a_fork_is_kept_once_and_the_oldest_makes_room)
{
    ck_assert(!lineage_add(&lineage, "first", "second", 100));
    for (int i = 2; i <= MAX_FORKS; i++) {
        char child[ID_SIZE];
        ck_assert(lineage_add(&lineage, "elsewhere", text_format(child, sizeof child, "child-%d", i), i));
    }
    ck_assert_uint_eq(lineage.fork_count, MAX_FORKS);
    ck_assert_int_eq(relate("first", 40, "", -1).kinship, KIN_FOREIGN);
    ck_assert_int_eq(relate("second", 140, "", -1).kinship, KIN_OLDER);
}

START_TEST(forks_that_form_a_circle_do_not_hang)
{
    lineage_add(&lineage, "third", "first", 300);
    ck_assert_int_eq(relate("other", 1, "", -1).kinship, KIN_FOREIGN);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, fail_over_twice, forget);
    tcase_add_test(tests, a_node_on_the_current_id_shares_all_that_it_has);
    tcase_add_test(tests, a_node_that_stopped_before_a_fork_is_only_behind);
    tcase_add_test(tests, a_primary_that_returns_after_two_failovers_diverged_at_the_first);
    tcase_add_test(tests, a_node_promoted_from_an_old_id_shares_up_to_the_earlier_fork);
    tcase_add_test(tests, a_node_promoted_from_the_current_id_came_later);
    tcase_add_test(tests, another_history_shares_nothing_and_no_history_tells_nothing);
    tcase_add_test(tests, a_fork_is_kept_once_and_the_oldest_makes_room);
    tcase_add_test(tests, forks_that_form_a_circle_do_not_hang);
}
