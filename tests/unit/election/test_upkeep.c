/* What seeds seldom or never draw: a lone Picket, a group that is added again, second addresses, and notes that no
 * Picket would send. */
#include "election/core.h"
#include "tests/unit/election/story.h"

#include <inttypes.h>

static struct group *group_at(const char *name)
{
    return the_group()->views[watcher(name)->index].group;
}

static void publish(const char *to, const char *text)
{
    picket_step(watcher(to), &(struct input){.type = INPUT_HELLO, .hello = {slice_of(text), true}});
}

/* The world reads one digit of the last number, so this reaches the same server. */
static struct address second_address(const char *name)
{
    struct address address = server(name)->process.address;
    text_format(address.host, sizeof address.host, "%s0", server(name)->process.address.host);
    return address;
}

START_TEST(a_failback_does_not_hold_up_a_failover)
{
    struct plan plan = plan_default();
    plan.watchers = plan.quorum = 1;
    story_begin(plan);
    process_freeze(&server("n1")->process);
    group_at("a")->settings.preferred_zone = memory_copy_text("n2");
    group_at("a")->settings.failback = FAILBACK_AUTO;
    group_at("a")->settings.failback_after_ms = 1000;
    pass_until("a: +try-failover");
    ck_assert_int_eq(group_at("a")->switchover.cause, CAUSE_FAILBACK);
    pass_until("a: +sdown n1");
    pass_ms(2000);
    assert_trace("a: +switch-master n1 n2");
}

START_TEST(adding_a_group_again_does_not_cut_a_lease_short)
{
    story_begin(plan_default());
    ask("a", "b", INTENT_FAILOVER, 1);
    struct watcher *b = watcher("b");
    struct group_settings settings = group_at("b")->settings;
    struct error error;
    supervisor_remove_group(group_at("b"), picket_now_ms(b));
    picket_carry_out_effects(b);
    the_group()->views[b->index].group = supervisor_add_group(
        b->core, the_group()->name, &settings, &(struct group_record){.primary = server("n1")->process.address}, false,
        picket_now_ms(b), &error);
    picket_carry_out_effects(b);
    char hello[256];
    publish("b", text_format(hello, sizeof hello, "10.0.0.3,26379,%s,1,g1,10.0.1.1,7000,0", watcher("c")->id));
    ck_assert(!group_at("b")->blank);
    ask("c", "b", INTENT_FAILOVER, 2);
    assert_not_in_trace("vote c");
    pass_ms(1000);
    ask("c", "b", INTENT_FAILOVER, 3);
    assert_trace("b: answers c: up, vote c in epoch 3\n");
}

START_TEST(one_note_cannot_use_up_the_numbers_of_the_roster)
{
    story_begin(plan_default());
    char note[256];
    publish("b", text_format(note, sizeof note, "picket members %s tell %" PRId64 " %040d @ g1", watcher("a")->id,
                             MAX_EPOCH / 2 - 1, 0));
    pass_ms(5000);
    server_stop(server("n3"), STOP_CRASH);
    server_stop(server("n1"), STOP_CRASH);
    assert_settles_on("n2", 0);
    ck_assert_int_lt(group_at("b")->roster.number, MAX_EPOCH / 2);
}

START_TEST(a_member_is_not_retired_because_another_has_not_met_it)
{
    story_begin(plan_default());
    watcher_kill(watcher("c"));
    pass_until("b: +sdown c");
    char note[256];
    publish("b",
            text_format(note, sizeof note, "picket members %s tell 1 - +%s @ g1", watcher("a")->id, watcher("b")->id));
    ck_assert_int_eq(group_at("b")->roster.number, 1);
    ck_assert_ptr_nonnull(member_find(group_at("b"), watcher("c")->id));
}

START_TEST(a_readmitted_member_counts_before_it_is_met_again)
{
    struct plan plan = plan_default();
    plan.watchers = 4;
    plan.spares = 1;
    story_begin(plan);
    watcher_kill(watcher("c"));
    watcher_join(watcher("d"));
    pass_until("a: +retired c");
    pass_ms(1000);
    watcher_start(watcher("c"));
    while (roster_has_retired(&group_at("a")->roster, watcher("c")->id) && the_world()->now_us < 60 * SECOND)
        pass_ms(1);
    ck_assert_ptr_null(member_find(group_at("a"), watcher("c")->id));
    ck_assert_int_eq(group_strength(group_at("a")).voters, 4);
    pass_until("a: +sentinel c");
    ck_assert_int_eq(group_strength(group_at("a")).voters, 4);
}

START_TEST(a_member_counts_all_that_the_others_know_before_it_proposes_a_change)
{
    struct plan plan = plan_default();
    plan.watchers = 4;
    plan.spares = 1;
    story_begin(plan);
    watcher_kill(watcher("c"));
    watcher_join(watcher("d"));
    cut("a", "b");
    pass_until("a: +sdown c");
    ck_assert_int_eq(group_strength(group_at("a")).voters, 4);
    char note[256];
    publish("a", text_format(note, sizeof note, "picket members %s tell 0 - ?%040d @ g1", watcher("b")->id, 0));
    publish("a", text_format(note, sizeof note, "picket members %s tell 0 - @ g1", watcher("d")->id));
    ck_assert_int_eq(group_strength(group_at("a")).voters, 5);
}

START_TEST(a_newcomer_counts_the_member_that_it_replaces_from_the_start)
{
    struct plan plan = plan_default();
    plan.watchers = 4;
    plan.spares = 1;
    story_begin(plan);
    watcher_kill(watcher("c"));
    watcher_join(watcher("d"));
    pass_ms(100);
    ck_assert_int_eq(group_strength(group_at("d")).voters, 4);
    pass_ms(10000);
    ck_assert_int_eq(group_strength(group_at("d")).voters, 3);
}

START_TEST(the_primary_under_a_new_name_is_not_fenced)
{
    story_begin(plan_default());
    struct address address = second_address("n1");
    char hello[512];
    watcher("b")->core->options.periods.info_ms = 100;
    the_world()->plan.save_us = 10; /* the switch is saved before the new address has answered */
    pass_ms(1050);
    publish("b", text_format(hello, sizeof hello, "10.0.0.1,26379,%s,1,g1,%s,7000,1", watcher("a")->id, address.host));
    pass_ms(3000);
    assert_not_in_trace("+fenced");
    assert_trace("b: +switch-master n1 n1");
}

START_TEST(a_replica_that_is_lost_does_not_hide_its_second_address)
{
    story_begin(plan_default());
    struct address address = second_address("n2");
    node_new(group_at("a"), &address);
    pass_ms(2000);
    ck_assert_ptr_eq(group_find_node(group_at("a"), &address),
                     group_find_node(group_at("a"), &server("n2")->process.address));
    server_stop(server("n2"), STOP_CRASH);
    pass_until("a: +sdown n2");
    ck_assert_ptr_null(group_find_node(group_at("a"), &address));
}

START_TEST(two_members_do_not_keep_up_a_fence_that_no_majority_confirms)
{
    struct plan plan = plan_default();
    plan.watchers = 5;
    plan.priorities[1] = 10;
    story_begin(plan);
    server_stop(server("n1"), STOP_CRASH);
    pass_ms(3000);
    watcher_kill(watcher("c"));
    watcher_kill(watcher("d"));
    watcher_kill(watcher("e"));
    server_start(server("n1"));
    pass_until("n1: obeys");
    pass_ms(5000);
    ck_assert(!server_is_paused(server("n1")));
}

START_TEST(a_replica_that_dies_as_it_is_promoted_costs_under_two_seconds)
{
    struct plan plan = plan_default();
    plan.priorities[1] = 10;
    story_begin(plan);
    server_stop(server("n1"), STOP_CRASH);
    pass_until("b: +selected-slave n2");
    server_stop(server("n2"), STOP_CRASH);
    pass_ms(1950);
    assert_trace("a: +switch-master n1 n3");
}

START_TEST(a_switchover_gives_way_when_a_majority_sees_the_primary_down)
{
    struct plan plan = plan_default();
    plan.priorities[1] = 10;
    story_begin(plan);
    between("n1", ALL("b", "c", "n2", "n3"), cut);
    write_to("n1", 1);
    watcher_switch_over(watcher("a"), the_group(), nullptr);
    pass_ms(4000);
    assert_trace("a: +switch-master n1 n2");
}

START_TEST(a_newcomer_that_knows_only_the_old_primary_learns_of_the_new)
{
    struct plan plan = plan_default();
    plan.watchers = 4;
    plan.spares = 1;
    plan.protected_mode = true;
    plan.priorities[1] = 10;
    story_begin(plan);
    watcher_kill(watcher("c"));
    watcher_join(watcher("d"));
    pass_until("a: +retired c");
    pass_ms(1000);
    watcher_kill(watcher("d"));
    struct group_record *disk = &the_group()->views[watcher("d")->index].disk;
    disk->replica_count = 0;
    server_stop(server("n1"), STOP_CRASH);
    pass_until("a: +switch-master n1 n2");
    watcher_kill(watcher("b"));
    pass_ms(2000);
    server_start(server("n1"));
    watcher_start(watcher("d"));
    assert_settles_on("n2", 0);
}

START_TEST(a_newcomer_that_has_met_nobody_is_no_majority_for_a_switchover)
{
    struct plan plan = plan_default();
    plan.watchers = 4;
    plan.spares = 1;
    story_begin(plan);
    watcher_kill(watcher("a"));
    watcher_kill(watcher("b"));
    watcher_kill(watcher("c"));
    watcher_join(watcher("d"));
    pass_ms(10000);
    watcher_switch_over(watcher("d"), the_group(), nullptr);
    pass_ms(1000);
    assert_trace("d: +elected-leader n1 (forced, with 1 in favour and 2 needed)");
}

START_TEST(the_rest_of_a_cycle_is_not_taken_for_a_chain_once_one_replica_is_repointed)
{
    struct plan plan = plan_default();
    plan.failover_timeout_ms = 180000;
    story_begin(plan);
    replication_place(server("n2"), (struct place){true, server("n3")});
    pass_ms(12000);
    ck_assert_ptr_eq(server("n2")->place.upstream, server("n3"));
    replication_place(server("n3"), (struct place){true, server("n2")});
    pass_ms(25000);
    ck_assert_ptr_eq(server("n2")->place.upstream, server("n1"));
    ck_assert_ptr_eq(server("n3")->place.upstream, server("n1"));
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, nullptr, story_end);
    tcase_add_test(tests, a_failback_does_not_hold_up_a_failover);
    tcase_add_test(tests, adding_a_group_again_does_not_cut_a_lease_short);
    tcase_add_test(tests, one_note_cannot_use_up_the_numbers_of_the_roster);
    tcase_add_test(tests, a_member_is_not_retired_because_another_has_not_met_it);
    tcase_add_test(tests, a_readmitted_member_counts_before_it_is_met_again);
    tcase_add_test(tests, a_member_counts_all_that_the_others_know_before_it_proposes_a_change);
    tcase_add_test(tests, a_newcomer_counts_the_member_that_it_replaces_from_the_start);
    tcase_add_test(tests, the_primary_under_a_new_name_is_not_fenced);
    tcase_add_test(tests, a_replica_that_is_lost_does_not_hide_its_second_address);
    tcase_add_test(tests, two_members_do_not_keep_up_a_fence_that_no_majority_confirms);
    tcase_add_test(tests, a_replica_that_dies_as_it_is_promoted_costs_under_two_seconds);
    tcase_add_test(tests, a_switchover_gives_way_when_a_majority_sees_the_primary_down);
    tcase_add_test(tests, a_newcomer_that_knows_only_the_old_primary_learns_of_the_new);
    tcase_add_test(tests, a_newcomer_that_has_met_nobody_is_no_majority_for_a_switchover);
    tcase_add_test(tests, the_rest_of_a_cycle_is_not_taken_for_a_chain_once_one_replica_is_repointed);
}
