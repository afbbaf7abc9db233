#include "election/core.h"
#include "tests/unit/election/story.h"

#include <stdlib.h>

static void three_pickets(void)
{
    story_begin(plan_default());
}

START_TEST(a_vote_is_saved_before_it_is_granted)
{
    ask("a", "b", INTENT_FAILOVER, 1);
    assert_trace("b: saved\n"
                 "b: +vote-for-leader a epoch 1\n"
                 "b: answers a: up, vote a in epoch 1\n");
}

START_TEST(a_vote_that_was_not_saved_is_not_granted)
{
    watcher("b")->disk_failures = 1;
    ask("a", "b", INTENT_FAILOVER, 1);
    assert_not_in_trace("+vote-for-leader");
    assert_trace("b: save failed\n"
                 "b: answers a: up, vote * in epoch 1, refused: cannot save\n");
}

START_TEST(an_epoch_has_one_vote_even_after_a_restart)
{
    ask("a", "b", INTENT_FAILOVER, 1);
    watcher_kill(watcher("b"));
    watcher_start(watcher("b"));
    pass_ms(2000);
    ask("c", "b", INTENT_FAILOVER, 1);
    assert_trace("b: answers c: up, vote a in epoch 1, refused\n");
}

START_TEST(a_vote_is_a_lease_for_one_second)
{
    ask("a", "b", INTENT_FAILOVER, 1);
    pass_ms(900);
    ask("c", "b", INTENT_FAILOVER, 2);
    assert_trace("b: answers c: up, vote a in epoch 1, refused\n");
    pass_ms(200);
    ask("c", "b", INTENT_FAILOVER, 3);
    assert_trace("b: answers c: up, vote c in epoch 3\n");
}

START_TEST(asking_again_renews_a_lease_without_a_save)
{
    ask("a", "b", INTENT_FAILOVER, 1);
    assert_trace("b: answers a: up, vote a in epoch 1\n");
    pass_ms(800);
    ask("a", "b", INTENT_FAILOVER, 1);
    assert_not_in_trace("b: saved");
    pass_ms(800);
    ask("c", "b", INTENT_FAILOVER, 2);
    assert_trace("b: answers c: up, vote a in epoch 1, refused\n");
}

START_TEST(only_its_holder_can_hand_a_lease_back)
{
    ask("a", "b", INTENT_FAILOVER, 1);
    ask("c", "b", INTENT_RELEASE, 1);
    ask("c", "b", INTENT_FAILOVER, 2);
    assert_not_in_trace("vote c");
    ask("a", "b", INTENT_RELEASE, 1);
    ask("c", "b", INTENT_FAILOVER, 3);
    assert_trace("b: answers c: up, vote c in epoch 3\n");
}

START_TEST(a_restart_does_not_cut_a_lease_short)
{
    ask("a", "b", INTENT_FAILOVER, 1);
    watcher_kill(watcher("b"));
    watcher_start(watcher("b"));
    pass_ms(500);
    ask("c", "b", INTENT_FAILOVER, 2);
    assert_trace("b: answers c: up, vote a in epoch 1, refused\n");
}

START_TEST(a_minority_promotes_nobody_until_it_is_a_majority)
{
    watcher_kill(watcher("b"));
    watcher_kill(watcher("c"));
    server_stop(server("n3"), STOP_CRASH);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(10000);
    assert_not_in_trace("promote");
    assert_trace("a: +failover-blocked\n");
    watcher_start(watcher("b"));
    assert_settles_on("n2", 0);
}

START_TEST(another_leader_takes_over_when_the_first_dies)
{
    write_to("n1", 3);
    server_stop(server("n3"), STOP_CRASH);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_until("n1: obeys a: park");
    watcher_kill(watcher("a"));
    pass_ms(2000);
    ck_assert(server_is_writable(the_group()->reigning));
    assert_settles_on(the_group()->reigning->process.name, 3);
}

START_TEST(repairs_stay_with_the_leader_while_a_voter_saves_the_result)
{
    server_stop(server("n1"), STOP_CRASH);
    pass_until("b: +elected-leader");
    watcher("a")->disk_delay_us = 200000;
    pass_until("b: +switch-master");
    pass_ms(2);
    struct group *saving = the_group()->views[watcher("a")->index].group;
    ck_assert_ptr_nonnull(saving->succession.node);
    int64_t wait_ms = 0;
    ck_assert_int_eq(claim_grant(saving, watcher("c")->id, &wait_ms), REFUSAL_LEASED);
    ck_assert_int_eq(claim_grant(saving, watcher("b")->id, &wait_ms), REFUSAL_NONE);
}

START_TEST(a_late_renewal_does_not_undo_a_promotion_that_was_ordered_in_time)
{
    server_stop(server("n1"), STOP_CRASH);
    pass_until("b: +failover-state-wait-promotion");
    struct group *leading = the_group()->views[watcher("b")->index].group;
    FOR_EACH (member, leading->members)
        member->backs_until_ms = 1;
    cut("b", "a");
    cut("b", "c");
    pass_ms(100);
    assert_not_in_trace("b: -failover-abort");
    assert_trace("b: +switch-master\n");
}

/* Meanwhile the old primary has come back, and the others have made the promoted node its replica again. */
START_TEST(a_leader_that_froze_does_not_announce_a_promotion_that_was_undone)
{
    process_freeze(&server("n1")->process);
    pass_until("b: +failover-state-wait-promotion");
    process_freeze(&watcher("b")->process);
    process_thaw(&server("n1")->process);
    pass_ms(15000);
    ck_assert(server("n2")->place.replica && server("n3")->place.replica);
    process_thaw(&watcher("b")->process);
    pass_ms(3000);
    assert_not_in_trace("+switch-master");
}

static void tell(const char *name, char *message)
{
    picket_step(watcher(name), &(struct input){.type = INPUT_HELLO, .hello = {slice_of(message), true}});
    free(message);
}

START_TEST(the_reason_for_a_switch_may_come_after_its_hello)
{
    const struct group *group = the_group()->views[watcher("a")->index].group;
    const struct address *leader = &watcher("b")->process.address, *heir = &server("n2")->process.address;
    tell("a", memory_format("%s,%d,%s,1,%s,%s,%d,1", leader->host, leader->port, watcher("b")->id, group->name,
                            heir->host, heir->port));
    ck_assert_ptr_nonnull(group->succession.node);
    tell("a", memory_format("picket switch %s 1 %s 2 2 5 %s - 1 @ %s", watcher("b")->id, cause_name(CAUSE_FAILBACK),
                            group->succession.node->info.run_id, group->name));
    ck_assert_int_eq(group->succession.outcome.cause, CAUSE_FAILBACK);
    ck_assert(group->succession.outcome.handed_over);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, three_pickets, story_end);
    tcase_add_test(tests, a_vote_is_saved_before_it_is_granted);
    tcase_add_test(tests, a_vote_that_was_not_saved_is_not_granted);
    tcase_add_test(tests, an_epoch_has_one_vote_even_after_a_restart);
    tcase_add_test(tests, a_vote_is_a_lease_for_one_second);
    tcase_add_test(tests, asking_again_renews_a_lease_without_a_save);
    tcase_add_test(tests, only_its_holder_can_hand_a_lease_back);
    tcase_add_test(tests, a_restart_does_not_cut_a_lease_short);
    tcase_add_test(tests, a_minority_promotes_nobody_until_it_is_a_majority);
    tcase_add_test(tests, another_leader_takes_over_when_the_first_dies);
    tcase_add_test(tests, repairs_stay_with_the_leader_while_a_voter_saves_the_result);
    tcase_add_test(tests, a_late_renewal_does_not_undo_a_promotion_that_was_ordered_in_time);
    tcase_add_test(tests, a_leader_that_froze_does_not_announce_a_promotion_that_was_undone);
    tcase_add_test(tests, the_reason_for_a_switch_may_come_after_its_hello);
}
