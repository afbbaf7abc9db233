#include "net/file.h"
#include "tests/unit/probe/rig.h"

#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "no \"%s\" in: %s", part, text)

static const struct effect ping = {.type = EFFECT_PING};

static bool order(struct order wanted)
{
    rig_await((struct effect){.type = EFFECT_ORDER, .order = &wanted}, INPUT_ORDER_DONE);
    return rig.order_failure[0] == '\0';
}

static void publish_and_hear(void)
{
    rig_await((struct effect){.type = EFFECT_PUBLISH, .text = "hi"}, INPUT_HELLO);
}

static bool config_was_rewritten(void)
{
    struct buffer file = {};
    struct error error;
    ck_assert(file_read("redis.conf", 1 << 20, &file, &error));
    bool rewritten = strstr(buffer_text(&file), "CONFIG REWRITE");
    buffer_free(&file);
    return rewritten;
}

static const struct {
    const char *config, *rules;
    unsigned forbidden;
} surveys[] = {
    {"", "+@all", 0},
    {"", "", RIGHT_PAUSE | RIGHT_SYNC},
    {"", "+client|pause +client|unpause +psync", 0},
    {"", "+client|pause +psync", RIGHT_PAUSE},
    {"", "+@all -slaveof -config", RIGHT_ROLE | RIGHT_REWRITE},
    {"", "+@all -multi", RIGHT_ROLE | RIGHT_PAUSE | RIGHT_KILL},
    {"", "+@all -exec", RIGHT_ROLE | RIGHT_PAUSE | RIGHT_KILL},
    {"rename-command EXEC \"\"", "", RIGHT_ROLE | RIGHT_PAUSE | RIGHT_KILL},
    {"rename-command PSYNC \"\"\nrename-command CONFIG \"\"", "", RIGHT_PAUSE | RIGHT_SYNC | RIGHT_REWRITE},
};

START_TEST(rights_are_found_without_changing_the_node)
{
    rig_start_server(surveys[_i].config);
    ck_assert_str_eq(rig_call(STOCK_USER " %s", surveys[_i].rules), "OK");
    rig_log_in_as("stock");
    rig_connect();
    ck_assert_uint_eq(rig.last[INPUT_RIGHTS].rights.forbidden, surveys[_i].forbidden);
    ck_assert_str_eq(buffer_text(&rig.refusals), "");
    rig_await(ping, INPUT_PONG);
    ck_assert_int_eq(rig.last[INPUT_PONG].pong, PONG_OK);
    const char *info = rig_call("INFO");
    ASSERT_HAS(info, "role:master\r\n");
    ASSERT_HAS(info, "sync_full:0\r\n");
    ASSERT_HAS(info, "sync_partial_err:0\r\n");
    ck_assert(!config_was_rewritten());
}

START_TEST(an_order_runs_whole_and_reports_the_new_role)
{
    rig_start_server("");
    rig_connect();
    ck_assert(order((struct order){.role = PARK, .pause_ms = 60000, .drop_replicas = true}));
    ck_assert(rig.last[INPUT_ORDER_DONE].ok && rig.info.role == ROLE_REPLICA && rig.info.upstream.port == 0);
    ck_assert(order((struct order){.role = PROMOTE, .unpause = true, .persist = true}));
    ck_assert(!rig.last[INPUT_ORDER_DONE].ok && rig.info.role == ROLE_PRIMARY);
    ck_assert_str_eq(rig_call("SET k v"), "OK");
    rig_await(ping, INPUT_PONG);
    ck_assert(config_was_rewritten());
    ck_assert_int_eq(probe_pending_commands(&rig.node.link), 0);
}

START_TEST(an_order_given_before_the_rights_are_known_is_repeated_without_the_forbidden_part)
{
    rig_start_server("");
    rig_call(STOCK_USER);
    rig_log_in_as("stock");
    rig_await((struct effect){.type = EFFECT_CONNECT}, INPUT_LINK_UP);
    ck_assert_msg(order((struct order){.role = PARK, .pause_ms = 60000}), "%s", rig.order_failure);
    ck_assert(!rig.last[INPUT_ORDER_DONE].ok && rig.info.role == ROLE_REPLICA);
    ck_assert_uint_eq(rig.last[INPUT_RIGHTS].rights.forbidden, RIGHT_PAUSE);
}

START_TEST(a_node_that_is_out_of_memory_still_takes_orders)
{
    rig_start_server("maxmemory 1");
    rig_connect();
    ck_assert_uint_eq(rig.last[INPUT_RIGHTS].rights.forbidden, 0);
    ck_assert_msg(order((struct order){.role = PARK, .pause_ms = 60000}), "%s", rig.order_failure);
    ck_assert(rig.last[INPUT_ORDER_DONE].ok && rig.info.role == ROLE_REPLICA);
}

START_TEST(an_order_that_ran_without_its_transaction_counts_as_done)
{
    rig_start_server("rename-command MULTI \"\"");
    rig_connect();
    ck_assert_msg(order((struct order){.role = PARK}), "%s", rig.order_failure);
    ck_assert_int_eq(rig.info.role, ROLE_REPLICA);
}

START_TEST(a_replica_that_serves_no_stale_data_can_be_promoted)
{
    rig_start_server("replica-serve-stale-data no\nreplicaof 127.0.0.1 0");
    rig_connect();
    ck_assert(rig.last[INPUT_RIGHTS].rights.forbidden == 0 && rig.last[INPUT_GOSSIP].ok);
    ck_assert_msg(order((struct order){.role = PROMOTE, .drop_clients = true}), "%s", rig.order_failure);
    ck_assert_int_eq(rig.info.role, ROLE_PRIMARY);
}

START_TEST(a_forbidden_role_change_fails_the_order_with_the_reason)
{
    rig_start_server("");
    rig_call(STOCK_USER " -slaveof");
    rig_log_in_as("stock");
    rig_connect();
    ck_assert(!order((struct order){.role = PARK}));
    ASSERT_HAS(rig.order_failure, "SLAVEOF: NOPERM");
}

START_TEST(a_write_pause_holds_up_hellos_but_not_pings)
{
    rig_start_server("");
    rig_connect();
    ck_assert(order((struct order){.pause_ms = 600000}));
    rig_apply((struct effect){.type = EFFECT_PUBLISH, .text = "hi"});
    rig_await(ping, INPUT_PONG);
    ck_assert_int_eq(rig.counts[INPUT_HELLO], 0);
    ck_assert(order((struct order){.unpause = true}));
    RUN_UNTIL(rig.counts[INPUT_HELLO] == 1);
}

START_TEST(a_node_without_resp3_gets_hellos_on_the_control_link_and_no_pause)
{
    rig_start_server("rename-command HELLO \"\"");
    rig_connect();
    publish_and_hear();
    ck_assert_uint_eq(rig.last[INPUT_RIGHTS].rights.unsupported, RIGHT_PAUSE);
    ck_assert_str_eq(buffer_text(&rig.refusals), "");
}

START_TEST(a_killed_subscription_is_back_without_waiting_for_a_ping)
{
    rig_start_server("");
    rig_connect();
    ck_assert(order((struct order){.drop_clients = true}));
    RUN_UNTIL(rig.counts[INPUT_GOSSIP] == 2);
    ck_assert(rig.last[INPUT_GOSSIP].ok);
    publish_and_hear();
}

START_TEST(a_silent_subscription_is_reopened)
{
    rig_start_server("");
    rig_connect();
    rig.supervisor.options.periods.publish_ms = rig.supervisor.options.periods.min_link_reconnect_ms = 30;
    while (rig.counts[INPUT_GOSSIP] < 2)
        rig_await(ping, INPUT_PONG);
    ck_assert(rig.last[INPUT_GOSSIP].ok && rig.counts[INPUT_LINK_DOWN] == 0);
}

START_TEST(an_oversized_hello_costs_only_the_subscription)
{
    rig_start_server("");
    rig_connect();
    rig_call("EVAL \"return redis.call('PUBLISH', '" HELLO_CHANNEL "', string.rep('x', 100000))\" 0");
    RUN_UNTIL(rig.counts[INPUT_GOSSIP] == 2);
    ck_assert(!rig.last[INPUT_GOSSIP].ok && rig.counts[INPUT_HELLO] == 0 && rig.counts[INPUT_LINK_DOWN] == 0);
}

START_TEST(a_password_that_the_node_learns_later_is_tried_again)
{
    rig_start_server("");
    rig_call("ACL SETUSER late on >other allchannels +@all");
    rig_log_in_as("late");
    rig_await((struct effect){.type = EFFECT_CONNECT}, INPUT_GOSSIP);
    rig_await(ping, INPUT_PONG);
    ASSERT_HAS(buffer_text(&rig.refusals), "AUTH: WRONGPASS");
    rig_call("ACL SETUSER late >hunter2");
    rig_await(ping, INPUT_PONG);
    ASSERT_HAS(rig_call("CLIENT LIST"), "user=late");
}

START_TEST(a_refusal_shows_no_password_and_no_secret_name)
{
    rig_start_server("rename-command AUTH \"\"\nrename-command INFO real-name");
    rig.group.settings.auth_pass = "hunter2";
    rig.group.settings.renames = &(struct rename){"info", "hunter3"};
    rig.group.settings.rename_count = 1;
    rig_await((struct effect){.type = EFFECT_CONNECT}, INPUT_LINK_UP);
    rig_await((struct effect){.type = EFFECT_INFO}, INPUT_INFO);
    ASSERT_HAS(buffer_text(&rig.refusals), "AUTH: ERR unknown command");
    ASSERT_HAS(buffer_text(&rig.refusals), "INFO: ERR unknown command");
    ck_assert_ptr_null(strstr(buffer_text(&rig.refusals), "hunter"));

    rig.group.settings.renames->to = "real-name";
    rig_await((struct effect){.type = EFFECT_INFO}, INPUT_INFO);
    struct buffer cached = {};
    ck_assert(probe_cached_info(&rig.node.link, &cached));
    ASSERT_HAS(buffer_text(&cached), "\r\nrole:master\r\n");
    buffer_free(&cached);
}

static void forget_at_a_pong(const struct input *input)
{
    if (input->type == INPUT_PONG)
        rig_apply((struct effect){.type = EFFECT_FORGET});
}

START_TEST(no_input_follows_the_forgetting_of_a_link)
{
    rig_start_server("");
    rig_connect();
    rig.after_input = forget_at_a_pong;
    rig_apply(ping);
    rig_await(ping, INPUT_PONG);
    ck_assert(rig.counts[INPUT_PONG] == 1 && !rig.node.link.transport);
    rig_connect();
    ck_assert(rig.counts[INPUT_PONG] == 1 && rig.counts[INPUT_LINK_DOWN] == 0);
}

START_TEST(a_dead_node_is_refused)
{
    rig_await((struct effect){.type = EFFECT_CONNECT}, INPUT_LINK_DOWN);
    ck_assert_int_eq(rig.last[INPUT_LINK_DOWN].fault, LINK_REFUSED);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_loop_test(tests, rights_are_found_without_changing_the_node, 0, sizeof surveys / sizeof *surveys);
    tcase_add_test(tests, an_order_runs_whole_and_reports_the_new_role);
    tcase_add_test(tests, an_order_given_before_the_rights_are_known_is_repeated_without_the_forbidden_part);
    tcase_add_test(tests, a_node_that_is_out_of_memory_still_takes_orders);
    tcase_add_test(tests, an_order_that_ran_without_its_transaction_counts_as_done);
    tcase_add_test(tests, a_replica_that_serves_no_stale_data_can_be_promoted);
    tcase_add_test(tests, a_forbidden_role_change_fails_the_order_with_the_reason);
    tcase_add_test(tests, a_write_pause_holds_up_hellos_but_not_pings);
    tcase_add_test(tests, a_node_without_resp3_gets_hellos_on_the_control_link_and_no_pause);
    tcase_add_test(tests, a_killed_subscription_is_back_without_waiting_for_a_ping);
    tcase_add_test(tests, a_silent_subscription_is_reopened);
    tcase_add_test(tests, an_oversized_hello_costs_only_the_subscription);
    tcase_add_test(tests, a_password_that_the_node_learns_later_is_tried_again);
    tcase_add_test(tests, a_refusal_shows_no_password_and_no_secret_name);
    tcase_add_test(tests, no_input_follows_the_forgetting_of_a_link);
    tcase_add_test(tests, a_dead_node_is_refused);
}
