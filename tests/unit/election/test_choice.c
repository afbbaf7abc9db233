/* Which replica is promoted, and with what. */
#include "tests/unit/election/story.h"

#include <string.h>

static void begin_with_priorities(int64_t of_n2, int64_t of_n3)
{
    struct plan plan = plan_default();
    plan.priorities[1] = of_n2;
    plan.priorities[2] = of_n3;
    story_begin(plan);
    write_to("n1", 5);
}

/* Two more writes reach the other replica only, and the primary dies. */
static void crash_with_one_behind(const char *laggard)
{
    server(laggard)->lag_us = SECOND;
    write_to("n1", 2);
    server_stop(server("n1"), STOP_CRASH);
    server(laggard)->lag_us = 0;
}

START_TEST(the_lowest_priority_number_wins)
{
    begin_with_priorities(100, 10);
    server_stop(server("n1"), STOP_CRASH);
    assert_settles_on("n3", 5);
}

START_TEST(among_equals_the_one_furthest_on_wins)
{
    static const char *const replicas[] = {"n2", "n3"};
    begin_with_priorities(100, 100);
    crash_with_one_behind(replicas[_i]);
    assert_settles_on(replicas[1 - _i], 7);
    assert_not_in_trace("+donor");
}

START_TEST(then_the_smallest_run_id_wins)
{
    begin_with_priorities(100, 100);
    server_stop(server("n1"), STOP_CRASH);
    assert_settles_on(strcmp(server("n2")->run_id, server("n3")->run_id) < 0 ? "n2" : "n3", 5);
}

START_TEST(a_preferred_replica_first_gets_the_writes_that_it_lacks)
{
    begin_with_priorities(10, _i ? 100 : 0);
    crash_with_one_behind("n2");
    assert_settles_on("n2", 7);
    assert_not_in_trace("wipes");
}

START_TEST(priority_zero_is_never_the_primary)
{
    begin_with_priorities(0, 0);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(10000);
    assert_not_in_trace("+switch-master");
    assert_trace("a: +failover-blocked\n");
}

START_TEST(a_replica_that_restarted_with_an_old_copy_is_passed_over)
{
    begin_with_priorities(10, 100);
    server_stop(server("n2"), STOP_CRASH);
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n2"));
    assert_settles_on("n3", 5);
}

START_TEST(a_frozen_replica_is_not_waited_for)
{
    begin_with_priorities(10, 100);
    process_freeze(&server("n2")->process);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(2000);
    assert_trace("a: +switch-master n1 n3\n");
    process_thaw(&server("n2")->process);
    assert_settles_on("n3", 5);
}

START_TEST(an_old_primary_that_wakes_is_not_taken_for_an_unfinished_promotion)
{
    begin_with_priorities(10, 100);
    process_freeze(&server("n1")->process);
    pass_until("n3: resumes from n2");
    write_to("n2", 2);
    server_stop(server("n2"), STOP_CRASH);
    process_thaw(&server("n1")->process);
    assert_settles_on("n3", 7);
}

START_TEST(a_replica_with_priority_zero_gives_its_data_to_a_primary_that_restarted_empty)
{
    begin_with_priorities(0, 0);
    server_stop(server("n1"), STOP_LOSE_DISK);
    server_start(server("n1"));
    assert_settles_on("n1", 5);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, nullptr, story_end);
    tcase_add_test(tests, the_lowest_priority_number_wins);
    tcase_add_loop_test(tests, among_equals_the_one_furthest_on_wins, 0, 2);
    tcase_add_test(tests, then_the_smallest_run_id_wins);
    tcase_add_loop_test(tests, a_preferred_replica_first_gets_the_writes_that_it_lacks, 0, 2);
    tcase_add_test(tests, priority_zero_is_never_the_primary);
    tcase_add_test(tests, a_replica_that_restarted_with_an_old_copy_is_passed_over);
    tcase_add_test(tests, a_frozen_replica_is_not_waited_for);
    tcase_add_test(tests, an_old_primary_that_wakes_is_not_taken_for_an_unfinished_promotion);
    tcase_add_test(tests, a_replica_with_priority_zero_gives_its_data_to_a_primary_that_restarted_empty);
}
