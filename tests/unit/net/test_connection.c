#include "tests/unit/net/pair.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void connect_pair(void)
{
    pair_dial((struct dial){});
    RUN_UNTIL(client.opened && server.connection);
}

static int tcp_option(const struct end *end, int option)
{
    int value = 0;
    socklen_t size = sizeof value;
    ck_assert(getsockopt(connection_fd(end->connection), IPPROTO_TCP, option, &value, &size) == 0);
    return value;
}

START_TEST(what_one_turn_writes_goes_out_together)
{
    connect_pair();
    pair_say(&client, "one ");
    pair_say(&client, "two");
    ck_assert_uint_eq(connection_unsent(client.connection), 7);
    RUN_UNTIL(server.heard.length == 7);
    ck_assert(server.deliveries == 1 && client.drains == 1);
}

START_TEST(more_than_the_kernel_takes_arrives_whole)
{
    connect_pair();
    pair_transfer(16 << 20);
}

START_TEST(unconsumed_bytes_come_again)
{
    connect_pair();
    server.unit = 4;
    pair_say(&client, "abcdef");
    RUN_UNTIL(server.deliveries == 1);
    ck_assert_uint_eq(connection_unread(server.connection), 2);
    pair_say(&client, "gh");
    RUN_UNTIL(server.heard.length == 8);
    ck_assert_str_eq(buffer_text(&server.heard), "abcdefgh");
}

static void pause_end(struct end *end)
{
    connection_pause(end->connection);
}

START_TEST(resuming_brings_back_what_was_left_without_new_bytes)
{
    connect_pair();
    server.unit = 4;
    server.after_receiving = pause_end;
    pair_say(&client, "abcdef");
    RUN_UNTIL(server.deliveries == 1);
    server.unit = 0;
    connection_resume(server.connection);
    ck_assert_int_eq(server.deliveries, 1);
    RUN_UNTIL(server.heard.length == 6);
}

static void close_end(struct end *end)
{
    connection_close(end->connection);
    end->connection = nullptr;
}

START_TEST(an_owner_may_close_while_it_reads)
{
    connect_pair();
    server.after_receiving = close_end;
    pair_say(&client, "last");
    RUN_UNTIL(client.ended);
    ck_assert(!server.ended && client.how == CONNECTION_RESET);
    ck_assert_str_eq(buffer_text(&server.heard), "last");
}

static void refuse(struct end *end)
{
    pair_say(end, "too much");
    connection_finish(end->connection);
    end->connection = nullptr;
}

START_TEST(a_last_reply_reaches_a_client_that_is_still_sending)
{
    connect_pair();
    server.after_receiving = refuse;
    buffer_format(connection_output(client.connection), "%1000000s", "");
    RUN_UNTIL(client.ended);
    ck_assert_str_eq(buffer_text(&client.heard), "too much");
}

START_TEST(a_dead_port_is_refused_from_the_loop)
{
    uint16_t port = listener_port(pair_listener);
    /* The port is taken, but not at this address. */
    pair_dial((struct dial){.ip = "127.0.0.2", .port = port});
    ck_assert(!client.ended);
    RUN_UNTIL(client.ended);
    ck_assert_int_eq(client.how, CONNECTION_REFUSED);
}

START_TEST(a_dial_gets_its_source_and_options)
{
    pair_dial((struct dial){.source_ip = "127.0.0.9", .ack_timeout_ms = 1234});
    RUN_UNTIL(client.opened && server.connection);
    struct address seen;
    ck_assert(connection_remote_address(server.connection, &seen));
    ck_assert_str_eq(seen.host, "127.0.0.9");
    ck_assert(connection_is_local(server.connection));
    ck_assert_int_eq(tcp_option(&client, TCP_USER_TIMEOUT), 1234);
    ck_assert(tcp_option(&client, TCP_NODELAY) && tcp_option(&server, TCP_NODELAY));
    ck_assert_int_eq(tcp_option(&server, TCP_KEEPIDLE), 300);
}

START_TEST(no_descriptor_is_our_own_trouble_and_passes)
{
    pair_dial((struct dial){});
    struct connection *waiting = client.connection;
    client.connection = nullptr;
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    pair_dial((struct dial){});
    while (!client.ended || !client.opened)
        loop_turn();
    loop_turn();
    setrlimit(RLIMIT_NOFILE, &before);
    ck_assert(client.how == CONNECTION_LOCAL && !server.connection);
    RUN_UNTIL(server.connection);
    connection_close(waiting);
}

START_TEST(only_a_missing_address_is_optional)
{
    struct listener *listener;
    struct error error;
    ck_assert(listener_open_tcp(test_network, "-192.0.2.1", 0, &pair_listen_options, &listener, &error) && !listener);
    ck_assert(!listener_open_tcp(test_network, "192.0.2.1", 0, &pair_listen_options, &listener, &error));
    ck_assert(!listener_open_tcp(test_network, "-127.0.0.1", listener_port(pair_listener), &pair_listen_options,
                                 &listener, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "Address already in use"));
}

START_TEST(a_unix_socket_never_replaces_a_live_one_or_a_file)
{
    struct listener *first;
    struct listener *second;
    struct error error;
    struct stat status;
    ck_assert(listener_open_unix(test_network, "socket", 0640, &pair_listen_options, &first, &error));
    ck_assert(stat("socket", &status) == 0 && (status.st_mode & 0777) == 0640);
    ck_assert(!listener_open_unix(test_network, "socket", 0, &pair_listen_options, &second, &error));
    ck_assert(link("socket", "abandoned") == 0);
    listener_close(first);
    ck_assert(access("socket", F_OK) != 0);
    ck_assert(listener_open_unix(test_network, "abandoned", 0, &pair_listen_options, &second, &error));
    listener_close(second);
    close(creat("file", 0600));
    ck_assert(!listener_open_unix(test_network, "file", 0, &pair_listen_options, &second, &error));
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, pair_set_up, pair_tear_down);
    tcase_add_test(tests, what_one_turn_writes_goes_out_together);
    tcase_add_test(tests, more_than_the_kernel_takes_arrives_whole);
    tcase_add_test(tests, unconsumed_bytes_come_again);
    tcase_add_test(tests, resuming_brings_back_what_was_left_without_new_bytes);
    tcase_add_test(tests, an_owner_may_close_while_it_reads);
    tcase_add_test(tests, a_last_reply_reaches_a_client_that_is_still_sending);
    tcase_add_test(tests, a_dead_port_is_refused_from_the_loop);
    tcase_add_test(tests, a_dial_gets_its_source_and_options);
    tcase_add_test(tests, no_descriptor_is_our_own_trouble_and_passes);
    tcase_add_test(tests, only_a_missing_address_is_optional);
    tcase_add_test(tests, a_unix_socket_never_replaces_a_live_one_or_a_file);
}
