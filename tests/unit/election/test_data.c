/* The writes that Sentinel loses in a switchover, a failover or a partition. */
#include "tests/unit/election/story.h"

START_TEST(a_switchover_waits_for_a_lagging_target)
{
    story_begin_with_keys(_i % 2 ? REDIS_6 : REDIS_7, PERSIST_NOTHING, _i >= 2);
    server("n2")->lag_us = 50 * MS;
    write_to("n1", 2);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    assert_settles_on("n2", 7);
    assert_not_in_trace("wipes");
}

START_TEST(a_parked_primary_is_not_fenced_for_what_it_said_before_the_switch)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    server_drop_clients(server("n1"), nullptr);
    pass_ms(50);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_until("a: +promoted-slave");
    cut("a", "n1");
    pass_ms(20);
    mend("a", "n1");
    assert_settles_on("n2", 5);
    assert_not_in_trace("+fenced");
}

START_TEST(a_switchover_that_cannot_finish_leaves_the_primary_serving)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, _i);
    cut("n1", "n2");
    write_to("n1", 2);
    watcher_switch_over(watcher("a"), the_group(), server("n2"));
    pass_until("a: -failover-abort");
    mend("n1", "n2");
    assert_settles_on("n1", 7);
}

START_TEST(a_replica_that_returns_from_a_line_that_was_left_is_saved)
{
    story_begin_with_keys(REDIS_6, PERSIST_SNAPSHOT, false);
    server_save(server("n2"));
    write_to("n1", 1);
    server_stop(server("n3"), STOP_CLEAN);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(2000);
    server_stop(server("n2"), STOP_CRASH);
    server_start(server("n2"));
    pass_ms(2000);
    server("n2")->has_clients = true;
    write_to("n2", 3);
    pass_ms(11000);
    server_start(server("n3"));
    pass_until("n3: wipes");
    ck_assert_int_eq(writes_count(the_group()->salvaged), 6);
}

START_TEST(a_switchover_is_finished_by_members_that_never_read_the_parked_primarys_id)
{
    story_begin_with_keys(REDIS_6, PERSIST_APPEND_ONLY, false);
    cut("n1", "n2");
    cut("n1", "n3");
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    pass_ms(1000);
    mend("n1", "n2");
    mend("n1", "n3");
    pass_until("n2: has loaded");
    watcher_switch_over(watcher("a"), the_group(), server("n2"));
    pass_until("n2: obeys a: promote");
    watcher_kill(watcher("a"));
    pass_until("b: +selected-slave n2 (an earlier leader has promoted it, and it is eligible");
    assert_settles_on("n2", 5);
}

START_TEST(nobody_follows_a_donor_that_was_wiped_after_it_was_chosen)
{
    story_begin_with_keys(REDIS_6, PERSIST_NOTHING, false);
    server("n2")->lag_us = SECOND;
    write_to("n1", 2);
    server_stop(server("n1"), STOP_CRASH);
    pass_until("b: +donor n3");
    /* As a full sync from an empty primary leaves it. */
    server("n3")->data = (struct dataset){.history = "0123456789012345678901234567890123456789"};
    server("n3")->has_synced = false;
    server("n2")->lag_us = 0;
    assert_settles_on("n2", 5);
}

/* n4 keeps the leader waiting while n2 syncs from the empty n1. */
START_TEST(nobody_follows_a_target_that_was_wiped_after_it_was_read)
{
    struct plan plan = plan_default();
    plan.version = REDIS_6;
    plan.servers = 4;
    plan.priorities[1] = 10;
    story_begin(plan);
    write_to("n1", 5);
    cut("n1", "a");
    cut("n1", "b");
    cut("n1", "c");
    pass_until("b: +elected-leader");
    process_freeze(&server("n4")->process);
    pass_ms(2);
    cut("n1", "n3");
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    pass_ms(20000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 5);
}

START_TEST(a_switchover_whose_primary_is_parked_by_another_does_not_hold_up_the_failover)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    cut("n1", "n2");
    write_to("n1", 2);
    watcher_switch_over(watcher("a"), the_group(), server("n2"));
    pass_until("a: +selected-slave n2");
    replication_place(server("n1"), (struct place){.replica = true});
    pass_ms(500);
    assert_trace("a: -failover-abort-master-timeout n1 (the primary has become a replica)");
    mend("n1", "n2");
    assert_settles_on("n2", 7);
}

START_TEST(a_frozen_primary_wakes_to_a_pause)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    process_freeze(&server("n1")->process);
    pass_ms(5000);
    process_thaw(&server("n1")->process);
    pass_until("n1: obeys");
    ck_assert(!server_write(server("n1")));
    assert_settles_on("n2", 5);
}

START_TEST(what_a_cut_off_primary_accepted_is_saved_before_it_is_wiped)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    between("n1", ALL("a", "b", "c", "n2", "n3"), cut);
    pass_ms(5000);
    write_to("n1", 3);
    between("n1", ALL("a", "b", "c", "n2", "n3"), mend);
    pass_ms(500);
    ck_assert(!server_write(server("n1")));
    assert_settles_on("n2", 5);
    ck_assert_int_eq(writes_count(the_group()->salvaged), 3);
    ck_assert_int_eq(writes_first(the_group()->salvaged), 5);
}

START_TEST(a_deposed_last_resort_is_saved_by_a_leader_that_never_read_its_successor)
{
    struct plan plan = plan_default();
    plan.priorities[2] = 0;
    story_begin(plan);
    write_to("n1", 5);
    between("n1", ALL("a", "b", "c", "n2", "n3"), cut);
    write_to("n1", 3);
    pass_until("b: +failover-state-wait-promotion");
    between("b", ALL("a", "c"), cut);
    between("n2", ALL("a", "c"), cut);
    between("n3", ALL("a", "c"), cut);
    pass_until("n3: resumes from n2");
    write_to("n2", 60);
    between("n3", ALL("a", "c"), mend);
    pass_until("a: +switch-master n1 n2");
    watcher_kill(watcher("b"));
    server_stop(server("n2"), STOP_CRASH);
    between("n1", ALL("a", "c", "n3"), mend);
    pass_until("n1: wipes");
    assert_trace("n1: wipes");
}

/* The cases move a's promotion of n1 across b's last reading of it. */
START_TEST(a_forced_leader_that_unparks_its_primary_loses_no_write_to_a_repair)
{
    struct plan plan = plan_default();
    plan.priorities[1] = 10;
    story_begin(plan);
    write_to("n1", 5);
    between("a", ALL("b", "c", "n2", "n3"), cut);
    pass_ms(3000);
    replication_place(server("n1"), (struct place){.replica = true}); /* by a leader that then died */
    server_drop_clients(server("n1"), nullptr);
    slow("b", "n2", 150 * MS);
    slow("c", "n2", 150 * MS);
    pass_until("b: +failover-state-wait-promotion");
    slow("a", "n1", (20 + 10 * _i) * MS);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    for (int i = 0; i < 200; i++) {
        server_write(server("n1"));
        pass_ms(5);
    }
    pass_ms(10000);
    int kept = writes_count(writes_union(the_group()->reigning->data.writes, the_group()->salvaged));
    ck_assert_int_eq(kept, the_group()->write_count);
}

START_TEST(a_member_whose_link_was_dropped_leaves_the_primarys_pause_to_run_out)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    watcher_switch_over(watcher("a"), the_group(), server("n2"));
    pass_until("a: +selected-slave");
    cut("n1", "n2");
    write_to("n1", 1);
    assert_trace("n1: obeys a: pause");
    between("a", ALL("b", "c"), cut);
    server_drop_clients(server("n1"), nullptr);
    pass_ms(2600);
    assert_not_in_trace("unpause");
    ck_assert(server_write(server("n1")));
}

START_TEST(a_node_whose_pause_is_lifted_during_its_salvage_is_saved_again)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    between("n1", ALL("a", "b", "c", "n2", "n3"), cut);
    write_to("n1", 3);
    pass_until("a: +switch-master n1 n2");
    mend("n1", "b");
    pass_until("b: salvages");
    /* As a forced leader's promotion leaves it. */
    server_drop_clients(server("n1"), nullptr);
    server("n1")->paused_until_us = 0;
    server("n1")->has_clients = true;
    ck_assert(server_write(server("n1")));
    mend("n1", "n2");
    pass_until("n1: wipes");
    ck_assert_int_eq(writes_count(the_group()->salvaged), 4);
}

START_TEST(an_empty_last_resort_is_paused_before_it_is_wiped)
{
    struct plan plan = plan_default();
    plan.priorities[2] = 0;
    plan.no_config_file = true;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(2000);
    server_stop(server("n2"), STOP_CRASH);
    pass_ms(2000);
    server_start(server("n1"));
    assert_trace("n2: crashes");
    pass_until("n3: obeys");
    server("n1")->has_clients = true;
    write_to("n1", 1);
    pass_until("n1: wipes");
    ck_assert_int_eq(writes_first(the_group()->salvaged), 5);
}

START_TEST(a_switchover_to_a_replica_that_is_syncing_does_not_hold_up_a_failover)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    server_stop(server("n3"), STOP_LOSE_DISK);
    server_start(server("n3"));
    pass_until("a: +reboot n3");
    watcher_switch_over(watcher("a"), the_group(), server("n3"));
    pass_until("a: +elected-leader");
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(2000);
    assert_trace("a: +switch-master n1 n2");
}

START_TEST(a_deposed_primary_is_fenced_after_a_restart_when_the_group_has_gone_back)
{
    struct plan plan = plan_default();
    plan.servers = 2;
    plan.persistence = PERSIST_SNAPSHOT;
    story_begin(plan);
    between("n1", ALL("a", "b", "c", "n2"), cut);
    pass_until("a: +switch-master n1 n2");
    server("n1")->has_clients = true;
    write_to("n1", 5);
    write_to("n2", 1);
    server_stop(server("n2"), STOP_CLEAN);
    between("n1", ALL("a", "b", "c", "n2"), mend);
    pass_until("a: +switch-master n2 n1");
    server_start(server("n2"));
    pass_ms(2000);
    ck_assert(!server_is_writable(server("n2")));
}

START_TEST(a_stranger_that_arrives_during_a_handover_is_left_alone)
{
    struct plan plan = plan_default();
    plan.servers = 4;
    plan.priorities[1] = 10;
    story_begin(plan);
    cut("n1", "n2");
    cut("n1", "n4");
    cut("n2", "n3");
    write_to("n1", 5);
    server_stop(server("n1"), STOP_CRASH);
    pass_until("n4: obeys");
    server_stop(server("n4"), STOP_CRASH);
    server_start_stranger(server("n4"));
    pass_until("a: +switch-master");
    ck_assert(!server("n4")->place.replica);
}

/* c hears of n3 from a, not from the leader b, and cannot reach it. n2 knows nothing of n3's id but the id itself. */
START_TEST(a_member_that_missed_the_leader_learns_from_another_whom_it_promoted)
{
    struct plan plan = plan_default();
    plan.quorum = 1;
    plan.version = REDIS_6;
    plan.backlog_size = 100;
    plan.priorities[2] = 10;
    story_begin(plan);
    cut("n1", "n2");
    cut("b", "c");
    write_to("n1", 5);
    pass_ms(3000);
    cut("c", "n3");
    cut("n1", "n3");
    cut("n1", "b");
    pass_until("c: +switch-master n1 n3");
    pass_ms(100);
    write_to("n3", 1);
    pass_until("c: +promoted-slave");
    assert_trace("c: +promoted-slave n2");
}

START_TEST(a_group_of_nothing_but_replicas_heals)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    replication_place(server("n1"), (struct place){true, server("n2")});
    assert_settles_on("n2", 5);
}

START_TEST(a_primary_that_dies_right_after_a_reset_is_replaced)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    server_stop(server("n1"), STOP_CRASH);
    for (int i = 0; i < the_world()->plan.watchers; i++)
        watcher_reset(the_world()->watchers[i], the_group());
    assert_settles_on("n2", 5);
}

START_TEST(a_reset_does_not_hide_the_data_that_a_failover_left_behind)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    process_freeze(&server("n1")->process);
    pass_until("b: +promoted-slave n2");
    server_stop(server("n2"), STOP_LOSE_DISK);
    pass_ms(50);
    for (int i = 0; i < the_world()->plan.watchers; i++)
        watcher_reset(the_world()->watchers[i], the_group());
    process_thaw(&server("n1")->process);
    ck_assert(server_write(server("n1")));
    pass_ms(5);
    server_start(server("n2"));
    pass_ms(8000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 6);
}

START_TEST(a_demoted_node_that_never_synced_does_not_outrank_a_replica)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    cut("n1", "n3");
    /* An abandoned promotion that all know of, and then one that none does, as for a salvage. */
    struct server *n3 = server("n3");
    replication_place(n3, (struct place){});
    for (int i = 0; i < the_world()->plan.watchers; i++)
        lineage_add(&the_group()->views[i].group->lineage, n3->parent_history, n3->data.history, n3->fork_offset);
    replication_place(n3, (struct place){.replica = true});
    replication_place(n3, (struct place){});
    write_to("n1", 5);
    pass_ms(12000);
    ck_assert_ptr_eq(server("n3")->place.upstream, server("n1"));
    server_stop(server("n1"), STOP_CRASH);
    assert_settles_on("n2", 10);
}

START_TEST(a_switchover_whose_primary_crashes_takes_no_last_resort_in_haste)
{
    struct plan plan = plan_default();
    plan.down_after_ms = 5000;
    story_begin(plan);
    write_to("n1", 5);
    between("n2", ALL("a", "b", "c"), cut);
    cut("n1", "n3");
    server_stop(server("n3"), STOP_LOSE_DISK);
    server_start(server("n3"));
    pass_ms(7000);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_until("a: +elected-leader");
    pass_ms(100);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(1000);
    between("n2", ALL("a", "b", "c"), mend);
    assert_settles_on("n2", 5);
}

START_TEST(a_quorum_above_the_members_does_not_make_an_order_a_forced_one)
{
    struct plan plan = plan_default();
    plan.quorum = 4;
    story_begin(plan);
    cut("a", "n1");
    pass_ms(3000);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_ms(12000);
    assert_not_in_trace("+promoted-slave");
    watcher_switch_over(watcher("b"), the_group(), nullptr);
    pass_ms(1000);
    assert_trace("b: +elected-leader n1 (with");
}

START_TEST(an_order_after_a_crash_takes_a_last_resort_before_down_after)
{
    struct plan plan = plan_default();
    plan.servers = 2;
    plan.down_after_ms = 30000;
    plan.persistence = PERSIST_APPEND_ONLY;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n1"), STOP_CRASH);
    server_stop(server("n2"), STOP_CLEAN);
    server_start(server("n2"));
    pass_ms(100);
    if (_i)
        restart_watcher("a");
    pass_ms(5000);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_ms(1000);
    assert_trace("a: +switch-master n1 n2");
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, nullptr, story_end);
    tcase_add_loop_test(tests, a_switchover_waits_for_a_lagging_target, 0, 4);
    tcase_add_test(tests, a_parked_primary_is_not_fenced_for_what_it_said_before_the_switch);
    tcase_add_loop_test(tests, a_switchover_that_cannot_finish_leaves_the_primary_serving, 0, 2);
    tcase_add_test(tests, a_replica_that_returns_from_a_line_that_was_left_is_saved);
    tcase_add_test(tests, a_switchover_is_finished_by_members_that_never_read_the_parked_primarys_id);
    tcase_add_test(tests, nobody_follows_a_donor_that_was_wiped_after_it_was_chosen);
    tcase_add_test(tests, nobody_follows_a_target_that_was_wiped_after_it_was_read);
    tcase_add_test(tests, a_switchover_whose_primary_is_parked_by_another_does_not_hold_up_the_failover);
    tcase_add_test(tests, a_frozen_primary_wakes_to_a_pause);
    tcase_add_test(tests, what_a_cut_off_primary_accepted_is_saved_before_it_is_wiped);
    tcase_add_test(tests, a_deposed_last_resort_is_saved_by_a_leader_that_never_read_its_successor);
    tcase_add_loop_test(tests, a_forced_leader_that_unparks_its_primary_loses_no_write_to_a_repair, 0, 30);
    tcase_add_test(tests, a_member_whose_link_was_dropped_leaves_the_primarys_pause_to_run_out);
    tcase_add_test(tests, a_node_whose_pause_is_lifted_during_its_salvage_is_saved_again);
    tcase_add_test(tests, an_empty_last_resort_is_paused_before_it_is_wiped);
    tcase_add_test(tests, a_switchover_to_a_replica_that_is_syncing_does_not_hold_up_a_failover);
    tcase_add_test(tests, a_deposed_primary_is_fenced_after_a_restart_when_the_group_has_gone_back);
    tcase_add_test(tests, a_stranger_that_arrives_during_a_handover_is_left_alone);
    tcase_add_test(tests, a_member_that_missed_the_leader_learns_from_another_whom_it_promoted);
    tcase_add_test(tests, a_group_of_nothing_but_replicas_heals);
    tcase_add_test(tests, a_primary_that_dies_right_after_a_reset_is_replaced);
    tcase_add_test(tests, a_reset_does_not_hide_the_data_that_a_failover_left_behind);
    tcase_add_test(tests, a_demoted_node_that_never_synced_does_not_outrank_a_replica);
    tcase_add_test(tests, a_switchover_whose_primary_crashes_takes_no_last_resort_in_haste);
    tcase_add_test(tests, a_quorum_above_the_members_does_not_make_an_order_a_forced_one);
    tcase_add_loop_test(tests, an_order_after_a_crash_takes_a_last_resort_before_down_after, 0, 2);
}
