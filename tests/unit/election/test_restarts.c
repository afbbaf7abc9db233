/* A primary that restarts, and the trust that it earns. */
#include "tests/unit/election/story.h"

START_TEST(a_primary_that_restarts_empty_wipes_nobody)
{
    story_begin_with_keys(_i ? REDIS_6 : REDIS_7, PERSIST_NOTHING, false);
    server_stop(server("n1"), STOP_LOSE_DISK);
    server_start(server("n1"));
    assert_settles_on("n2", 5);
}

START_TEST(a_write_to_a_primary_that_lost_its_append_only_file_earns_it_no_trust)
{
    story_begin_with_keys(REDIS_7, PERSIST_APPEND_ONLY, false);
    server_stop(server("n1"), STOP_LOSE_DISK);
    server_start(server("n1"));
    write_to("n1", 1);
    assert_settles_on("n2", 5);
    ck_assert_int_eq(writes_first(the_group()->salvaged), 5);
}

START_TEST(a_replica_that_restarts_empty_just_after_its_promotion_wipes_nobody)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    server_stop(server("n1"), STOP_CRASH);
    pass_until("n2: obeys");
    pass_ms(1);
    server_stop(server("n2"), STOP_LOSE_DISK);
    server_start(server("n2"));
    assert_settles_on("n3", 5);
}

START_TEST(a_deposed_primary_that_restarts_empty_wipes_no_replica_that_was_left_behind)
{
    struct plan plan = plan_default();
    plan.priorities[2] = 0;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n1"), STOP_CRASH);
    pass_until("b: +promoted-slave n2");
    server_stop(server("n2"), STOP_CRASH);
    pass_ms(200);
    ck_assert_ptr_eq(server("n3")->place.upstream, server("n1"));
    for (int i = 0; i < the_world()->plan.watchers; i++)
        the_group()->views[i].group->settings.down_after_ms = 30000;
    server_start(server("n1"));
    pass_ms(8000);
    ck_assert_int_eq(writes_count(server("n3")->data.writes), 5);
}

static void promote_a_last_resort_behind_cs_back(void)
{
    struct plan plan = plan_default();
    plan.servers = 2;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(2000);
    between("n2", ALL("a", "b", "n1"), cut);
    cut("c", "a");
    cut("c", "b");
    server_start(server("n1"));
    pass_until("c: +reboot n1");
    cut("c", "n1");
    pass_until("a: +switch-master n2 n1");
}

/* Also if the others, or the member itself, have restarted since. */
START_TEST(a_member_that_missed_the_promotion_of_a_last_resort_does_not_park_it)
{
    promote_a_last_resort_behind_cs_back();
    pass_ms(100);
    if (_i == 1) {
        restart_watcher("a");
        restart_watcher("b");
    }
    mend("c", "n1");
    pass_until("c: +switch-master n2 n1");
    if (_i == 2)
        restart_watcher("c");
    pass_ms(200);
    mend("c", "a");
    mend("c", "b");
    pass_ms(5000);
    assert_not_in_trace("+amnesia");
}

START_TEST(a_restart_is_not_trusted_while_a_replica_is_still_reading_the_old_process)
{
    story_begin_with_keys(REDIS_7, PERSIST_SNAPSHOT, false);
    server_stop(server("n3"), STOP_CRASH);
    server_save(server("n1"));
    server("n2")->lag_us = 1500 * MS;
    write_to("n1", 1);
    server("n2")->lag_us = 0;
    write_to("n1", 1);
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    pass_ms(2000);
    assert_settles_on("n2", 7);
}

START_TEST(a_leader_that_finds_a_restarted_primary_parked_withdraws_its_trust_before_it_chooses)
{
    story_begin_with_keys(REDIS_7, PERSIST_NOTHING, false);
    watcher_kill(watcher("c"));
    process_freeze(&server("n2")->process);
    process_freeze(&server("n3")->process);
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    write_to("n1", 1);
    pass_until("a: +restart-trusted");
    pass_ms(500);
    process_thaw(&server("n2")->process);
    process_thaw(&server("n3")->process);
    pass_ms(1000);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_ms(100);
    watcher_start(watcher("c"));
    assert_settles_on("n2", 5);
}

START_TEST(a_primary_that_restarts_with_its_append_only_file_stays)
{
    story_begin_with_keys(REDIS_7, PERSIST_APPEND_ONLY, false);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(100);
    server_start(server("n1"));
    assert_settles_on("n1", 5);
    assert_not_in_trace("+switch-master");
}

/* n3 has the data and may not be promoted, so n1, which restarts empty, is the last resort. Returns the leader. */
static struct watcher *begin_with_a_restarted_last_resort(enum persistence persistence)
{
    struct plan plan = plan_default();
    plan.persistence = persistence;
    plan.priorities[2] = 0;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n2"), STOP_CRASH);
    server_stop(server("n1"), STOP_LOSE_DISK);
    pass_ms(3000);
    server_start(server("n1"));
    ck_assert(server_write(server("n1")));
    pass_until("n3: obeys");
    return watcher(server("n3")->ordered_by->process.name);
}

START_TEST(a_primary_that_the_leader_promotes_for_its_salvage_earns_no_trust)
{
    struct watcher *leader = begin_with_a_restarted_last_resort(_i ? PERSIST_APPEND_ONLY : PERSIST_NOTHING);
    assert_trace("n3: obeys");
    pass_until("n1: obeys");
    process_freeze(&leader->process);
    process_freeze(&server("n3")->process);
    pass_ms(900);
    assert_not_in_trace("+restart-trusted");
}

START_TEST(a_last_resort_no_longer_counts_as_salvaged_once_it_is_promoted)
{
    const struct watcher *leader = begin_with_a_restarted_last_resort(PERSIST_NOTHING);
    pass_until("n1: wipes");
    char line[64];
    pass_until(text_format(line, sizeof line, "%s: +failover-state-wait", leader->process.name));
    ck_assert_int_eq(the_group()->views[leader->index].group->primary->fence, FENCE_NONE);
}

/* The majority is away for 5 s (0) or 40 s (1). */
START_TEST(a_last_resort_that_was_parked_for_long_earns_no_trust)
{
    struct plan plan = plan_default();
    plan.priorities[2] = 0;
    story_begin(plan);
    write_to("n1", 5);
    watcher_kill(watcher("b"));
    watcher_kill(watcher("c"));
    server_stop(server("n2"), STOP_CRASH);
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    ck_assert(server_write(server("n1")));
    pass_ms(_i ? 40000 : 5000);
    watcher_start(watcher("b"));
    watcher_start(watcher("c"));
    pass_ms(30000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 5);
}

START_TEST(a_replica_with_a_dead_link_does_not_disqualify_the_one_that_follows_the_restart)
{
    struct plan plan = plan_default();
    plan.persistence = PERSIST_SNAPSHOT;
    plan.down_after_ms = _i ? 5000 : 30000;
    story_begin(plan);
    write_to("n1", 5);
    cut("n1", "n3");
    server_stop(server("n1"), STOP_CLEAN);
    server_start(server("n1"));
    pass_ms(10000);
    write_to("n1", 3);
    ck_assert_int_eq(writes_count(server("n2")->data.writes), 8);
    if (_i)
        process_freeze(&server("n1")->process);
    else
        server_stop(server("n1"), STOP_CRASH);
    pass_ms(50000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 8);
}

/* c misses the switch to n2, and can reach n2 only later. */
static void miss_switch(enum version version)
{
    struct plan plan = plan_default();
    plan.version = version;
    plan.priorities[1] = 10;
    story_begin(plan);
    write_to("n1", 5);
    cut("c", "a");
    cut("c", "b");
    cut("c", "n2");
    server_stop(server("n1"), STOP_CRASH);
    pass_until("c: +switch-master n1 n2");
    pass_ms(3000);
}

/* 0: Redis 6.2, and c reaches it from the start. 1: Redis 7, and c reaches it 3 s into the 5 s. */
START_TEST(a_member_without_the_note_stops_an_empty_primary)
{
    miss_switch(_i ? REDIS_7 : REDIS_6);
    watcher_kill(watcher("a"));
    watcher_kill(watcher("b"));
    server_stop(server("n2"), STOP_CRASH);
    if (!_i) {
        mend("c", "n2");
        pass_ms(2500);
    }
    server_stop(server("n2"), STOP_LOSE_DISK);
    server_start(server("n2"));
    if (_i) {
        pass_until("n2: queues a full sync");
        pass_ms(2600);
        mend("c", "n2");
    }
    pass_ms(10000);
    ck_assert_int_eq(writes_count(server("n3")->data.writes), 5);
}

/* c hears of n1's promotion through a node, just as n2, which has more keys, is salvaged and pointed at n1. */
START_TEST(a_member_that_has_just_heard_of_a_switch_waits_for_its_note)
{
    promote_a_last_resort_behind_cs_back();
    mend("n2", "a");
    mend("n2", "b");
    mend("n2", "n1");
    pass_until("n1: queues a full sync");
    mend("c", "n1");
    pass_until("c: +switch-master n2 n1");
    pass_ms(200);
    mend("c", "a");
    mend("c", "b");
    pass_ms(5000);
    assert_not_in_trace("+amnesia");
}

/* a has the leader's note (0), has restarted since the switch (1), or restarts after it has trusted (2). */
START_TEST(a_provisional_trust_is_not_passed_on_as_the_leaders_word)
{
    miss_switch(REDIS_7);
    watcher_kill(watcher("b"));
    if (_i == 1)
        restart_watcher("a");
    pass_ms(2000);
    cut("a", "n3");
    pass_ms(2000);
    server_stop(server("n2"), STOP_LOSE_DISK);
    server_start(server("n2"));
    write_to("n2", 1);
    pass_until("a: +restart-trusted");
    if (_i == 2) {
        pass_ms(100);
        restart_watcher("a");
    }
    mend("c", "a");
    mend("c", "n2");
    pass_ms(10000);
    ck_assert_int_eq(writes_count(server("n3")->data.writes), 5);
}

/* It dies during the salvage. With the default down-after (1), n1 has been up for 30 s by then. */
START_TEST(a_last_resort_is_not_trusted_when_its_leader_dies)
{
    struct plan plan = plan_default();
    plan.priorities[2] = 0;
    plan.down_after_ms = _i ? 30000 : 1000;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n2"), STOP_CRASH);
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    ck_assert(server_write(server("n1")));
    pass_until("n3: obeys");
    assert_trace("n3: obeys");
    pass_until("n1: obeys");
    watcher_kill(watcher(server("n3")->ordered_by->process.name));
    pass_ms(60000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 5);
}

/* b trusts the empty n1 while the replicas are away, and c then parks it. b restarts in between (1), and also reads the
 * id that n1 takes for its replicas (2). */
START_TEST(a_parked_empty_primary_does_not_become_the_line)
{
    story_begin(plan_default());
    write_to("n1", 5);
    watcher_kill(watcher("a"));
    watcher_kill(watcher("c"));
    cut("n1", "n2");
    cut("n1", "n3");
    process_freeze(&server("n2")->process);
    process_freeze(&server("n3")->process);
    server_stop(server("n1"), STOP_CRASH);
    server_start(server("n1"));
    write_to("n1", 1);
    pass_until("b: +restart-trusted");
    pass_ms(100);
    if (_i)
        restart_watcher("b");
    pass_ms(1500);
    process_thaw(&server("n2")->process);
    process_thaw(&server("n3")->process);
    mend("n1", "n2");
    mend("n1", "n3");
    pass_until("n1: queues a full sync");
    if (_i == 2) {
        restart_watcher("b");
        pass_ms(500);
    }
    watcher_start(watcher("c"));
    pass_ms(20000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 5);
}

START_TEST(replicas_that_followed_restarts_which_nobody_saw_are_not_wiped_by_the_next)
{
    story_begin_with_keys(REDIS_7, PERSIST_SNAPSHOT, false);
    between("n1", ALL("a", "b", "c"), cut);
    for (int i = 0; i < 3; i++)
        process_freeze(&the_world()->watchers[i]->process);
    for (int i = 0; i < 2; i++) {
        server_stop(server("n1"), STOP_CLEAN);
        server_start(server("n1"));
        pass_ms(2000);
    }
    server_stop(server("n1"), STOP_LOSE_DISK);
    server_start(server("n1"));
    write_to("n1", 1);
    between("n1", ALL("a", "b", "c"), mend);
    for (int i = 0; i < 3; i++)
        process_thaw(&the_world()->watchers[i]->process);
    assert_settles_on("n2", 5);
}

static void restart_while_two_writes_are_on_their_way_to_n2(void)
{
    cut("n1", "n3");
    server_save(server("n1"));
    slow("n1", "n2", 3 * SECOND);
    write_to("n1", 2);
    server_stop(server("n1"), STOP_CRASH);
    mend("n1", "n3");
    server_start(server("n1"));
    pass_until("n3: resumes from n1");
}

START_TEST(a_replica_that_resumes_does_not_settle_it_for_one_that_still_reads_the_old_process)
{
    story_begin_with_keys(REDIS_7, PERSIST_SNAPSHOT, false);
    restart_while_two_writes_are_on_their_way_to_n2();
    clear("n1", "n2");
    assert_settles_on("n2", 7);
}

START_TEST(a_replica_that_has_just_synced_is_not_compared_with_an_older_reading_of_the_primary)
{
    story_begin_with_keys(REDIS_6, PERSIST_SNAPSHOT, false);
    process_freeze(&server("n3")->process);
    server_stop(server("n2"), STOP_CLEAN);
    server_stop(server("n1"), STOP_CLEAN);
    server_start(server("n1"));
    pass_ms(7 * _i);
    server_start(server("n2"));
    for (int i = 0; i < 100; i++) {
        server_write(server("n1"));
        pass_ms(10);
    }
    assert_not_in_trace("+amnesia");
}

START_TEST(an_empty_follower_earns_an_empty_primary_no_trust)
{
    struct plan plan = plan_default();
    plan.down_after_ms = 30000;
    story_begin(plan);
    write_to("n1", 5);
    between("n3", ALL("a", "b", "c", "n1", "n2"), cut);
    server_stop(server("n1"), STOP_CRASH);
    server_stop(server("n2"), STOP_CRASH);
    server_start(server("n1"));
    server_start(server("n2"));
    pass_ms(8000);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(5000);
    between("n3", ALL("a", "b", "c", "n1", "n2"), mend);
    assert_settles_on("n3", 5);
}

START_TEST(a_follower_with_nothing_new_does_not_outrank_the_reader_of_the_old_process)
{
    struct plan plan = plan_default();
    plan.persistence = PERSIST_SNAPSHOT;
    plan.down_after_ms = 30000;
    story_begin(plan);
    write_to("n1", 5);
    restart_while_two_writes_are_on_their_way_to_n2();
    pass_ms(1200);
    server_stop(server("n1"), STOP_CRASH);
    clear("n1", "n2");
    pass_ms(60000);
    ck_assert_int_eq(writes_count(the_group()->reigning->data.writes), 7);
}

START_TEST(a_donor_stays_sound_when_the_restarted_primary_has_synced_from_it)
{
    struct plan plan = plan_default();
    plan.down_after_ms = 30000;
    plan.priorities[2] = 0;
    story_begin(plan);
    write_to("n1", 5);
    server_stop(server("n1"), STOP_CRASH);
    between("n2", ALL("a", "b", "c"), cut);
    /* A branch from the group's id that holds nothing. */
    replication_place(server("n2"), (struct place){});
    server("n2")->data.writes = (struct writes){};
    server("n2")->data.offset = server("n2")->fork_offset = 0;
    between("n2", ALL("a", "b", "c"), mend);
    pass_ms(3000);
    server_start(server("n1"));
    ck_assert(server_write(server("n1")));
    assert_settles_on("n1", 5);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, nullptr, story_end);
    tcase_add_loop_test(tests, a_primary_that_restarts_empty_wipes_nobody, 0, 2);
    tcase_add_test(tests, a_write_to_a_primary_that_lost_its_append_only_file_earns_it_no_trust);
    tcase_add_test(tests, a_replica_that_restarts_empty_just_after_its_promotion_wipes_nobody);
    tcase_add_test(tests, a_deposed_primary_that_restarts_empty_wipes_no_replica_that_was_left_behind);
    tcase_add_loop_test(tests, a_member_that_missed_the_promotion_of_a_last_resort_does_not_park_it, 0, 3);
    tcase_add_test(tests, a_restart_is_not_trusted_while_a_replica_is_still_reading_the_old_process);
    tcase_add_test(tests, a_leader_that_finds_a_restarted_primary_parked_withdraws_its_trust_before_it_chooses);
    tcase_add_test(tests, a_primary_that_restarts_with_its_append_only_file_stays);
    tcase_add_loop_test(tests, a_primary_that_the_leader_promotes_for_its_salvage_earns_no_trust, 0, 2);
    tcase_add_test(tests, a_last_resort_no_longer_counts_as_salvaged_once_it_is_promoted);
    tcase_add_loop_test(tests, a_last_resort_that_was_parked_for_long_earns_no_trust, 0, 2);
    tcase_add_loop_test(tests, a_replica_with_a_dead_link_does_not_disqualify_the_one_that_follows_the_restart, 0, 2);
    tcase_add_loop_test(tests, a_member_without_the_note_stops_an_empty_primary, 0, 2);
    tcase_add_test(tests, a_member_that_has_just_heard_of_a_switch_waits_for_its_note);
    tcase_add_loop_test(tests, a_provisional_trust_is_not_passed_on_as_the_leaders_word, 0, 3);
    tcase_add_loop_test(tests, a_last_resort_is_not_trusted_when_its_leader_dies, 0, 2);
    tcase_add_loop_test(tests, a_parked_empty_primary_does_not_become_the_line, 0, 3);
    tcase_add_test(tests, replicas_that_followed_restarts_which_nobody_saw_are_not_wiped_by_the_next);
    tcase_add_test(tests, a_replica_that_resumes_does_not_settle_it_for_one_that_still_reads_the_old_process);
    tcase_add_loop_test(tests, a_replica_that_has_just_synced_is_not_compared_with_an_older_reading_of_the_primary, 0,
                        20);
    tcase_add_test(tests, an_empty_follower_earns_an_empty_primary_no_trust);
    tcase_add_test(tests, a_follower_with_nothing_new_does_not_outrank_the_reader_of_the_old_process);
    tcase_add_test(tests, a_donor_stays_sound_when_the_restarted_primary_has_synced_from_it);
}
