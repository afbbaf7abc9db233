#include "tests/unit/conf/scratch.h"

#include "base/memory.h"
#include "conf/config.h"

#include <stdlib.h>
#include <sys/stat.h>

#define MONITOR "sentinel monitor g 10.0.0.1 6379 2\n"
#define HOOK "sentinel webhook h https://example.test/hunter2\n"
#define ID "0123456789012345678901234567890123456789"

static struct error error;

static struct config *try_load(const char *text)
{
    scratch_write("s.conf", text);
    return config_load(&(struct config_source){.path = "s.conf"}, &error);
}

static struct config *load(const char *text)
{
    struct config *config = try_load(text);
    ck_assert_msg(config, "%s", error.message);
    return config;
}

static const char *const same_files[] = {
    "port 7\n" MONITOR "sentinel auth-pass g \"#a b\"\nsentinel down-after-milliseconds g 5\n",
    "\xef\xbb\xbfport 7\r\nsentinel monitor g 10.0.0.1 6379 2\r\n\r\nsentinel auth-pass g '#a b'\r\n"
    "\xef\xbb\xbfsentinel down-after-milliseconds g 5",
    "port 7\rsentinel monitor g 10.0.0.1 6379 2\rsentinel auth-pass g '#a b'\rsentinel down-after-milliseconds g 5\r",
    "\tSENTINEL\tDown-After-Milliseconds  g\t5 \n  Sentinel AUTH-PASS \"g\" \"\\x23a b\"\nport 1\nPORT \"7\"\n" MONITOR,
    "# it's a comment\nport 7 # isn't it\nsentinel monitor g 10.0.0.1 6379 2 #two\n"
    "sentinel auth-pass g '#a b' # \"\nsentinel down-after-milliseconds g 5\t# ms\n",
    "save 900 1\nmasterauth x # y\nlatency-tracking-info-percentiles 50 99 99.9\nextended-redis-compatibility yes\n"
    "port 7\n" MONITOR "sentinel auth-pass g '#a b'\nsentinel down-after-milliseconds g 5\n"
    "sentinel known-replica deleted 10.0.0.2 1\nsentinel known-sentinel g 10.0.0.3 1\n",
};

START_TEST(a_file_reads_the_same_however_it_was_saved)
{
    struct config *config = load(same_files[_i]);
    const struct group_config *group = config_find_group(config, "g");
    ck_assert_int_eq(config->port, 7);
    ck_assert_int_eq(HASH_COUNT(config->groups), 1);
    ck_assert_str_eq(group->record.primary.host, "10.0.0.1");
    ck_assert_int_eq(group->record.member_count, 0);
    ck_assert_int_eq(group->settings.quorum, 2);
    ck_assert_int_eq(group->settings.down_after_ms, 5);
    ck_assert_str_eq(group->settings.auth_pass, "#a b");
    config_free(config);
}
END_TEST

static const char *const mistakes[][2] = {
    {"port 1\r\nrequirpass hunter2\r\n", "s.conf:2: unknown directive \"requirpass\"; did you mean \"requirepass\"?"},
    {"requirepass=hunter2", "s.conf:1: unknown directive \"requirepass\" before \"=\""},
    {"port\xc2\xa0"
     "1",
     "no-break space"},
    {"monitor g 10.0.0.1 1 1", "did you mean \"sentinel monitor\"?"},
    {"sentinel down-after g 1", "did you mean \"sentinel down-after-milliseconds\"?"},
    {"sentinel port 1", "did you mean \"port\"?"},
    {"sentinal monitor g 10.0.0.1 1 1", "did you mean \"sentinel\"?"},
    {MONITOR "sentinel quorum g 2", "the quorum is the last word"},
    {MONITOR "sentinel down-after-milliseconds g 5s",
     "s.conf:2: down-after-milliseconds must be milliseconds with no unit (write 5000), found \"5s\""},
    {MONITOR "sentinel failover-timeout g 5,000", "must be 1 or more, in whole milliseconds"},
    {MONITOR "sentinel failover-timeout g 99999999999999", "must be from 1 to"},
    {"sentinel monitor g 10.0.0.1 6379 two", "s.conf:1: quorum must be 1 or more, found \"two\""},
    {"sentinel monitor g 10.0.0.1:6379 2", "expected \"sentinel monitor <group> <host> <port> <quorum>\""},
    {"sentinel monitor", "expected \"sentinel monitor"},
    {"sentinel monitor g [::1] 6379 2", "without brackets"},
    {"sentinel monitor g 10.0.0.1 65536 2", "the port must be from 1 to 65535"},
    {"sentinel monitor g db.test 1 2", "add \"sentinel resolve-hostnames yes\""},
    {"sentinel monitor '' 10.0.0.1 1 2", "a group's name must have 1 to 256 bytes"},
    {MONITOR MONITOR, "s.conf:2: the group \"g\" is already monitored"},
    {MONITOR "sentinel parallel-syncs G 1", "names the group \"G\""},
    {MONITOR "sentinel auth-pass hunter2", "expected \"sentinel auth-pass <group> <value>\""},
    {MONITOR "sentinel auth-pass hunter2 g", "names this group"},
    {MONITOR "sentinel auth-pass g hunter2 x", "put a value with blanks in quotes"},
    {MONITOR "sentinel auth-pass g \"hunter2", "s.conf:2: "},
    {MONITOR "sentinel auth-pass g \"hunter2\\x00\"", "zero byte"},
    {MONITOR "sentinel auth-pass-file g absent", "s.conf:2: cannot"},
    {MONITOR "sentinel crash-failover g maybe", "must be auto, yes or no"},
    {MONITOR "sentinel notification-script g s.conf", "cannot run the script"},
    {MONITOR "sentinel rename-command g a b\nsentinel rename-command g A c", "s.conf:3: an earlier line"},
    {MONITOR "sentinel config-epoch g -1", "an epoch must be"},
    {"sentinel myid short", "40 characters"},
    {"daemonize true", "must be yes or no"},
    {"protected-mode ''", "must be yes or no"},
    {"unixsocketperm 999", "octal"},
    {"sentinel announce-ip a,b", "an address or a host name"},
    {"client-output-buffer-limit pubsub 1x 1 1", "two sizes and seconds"},
    {"dir /no/such/place", "cannot use /no/such/place as dir"},
    {"include absent.conf", "s.conf:1: cannot"},
    {"include s.conf", "does a file include itself?"},
    {"aclfile users\nuser a on", "s.conf:2: user lines cannot be combined with aclfile"},
    {"sentinel zone-nodes a 10.0.0.0/33", "a CIDR block or a host pattern"},
    {"sentinel webhook h ftp://hunter2", "must begin with http:// or https://"},
    {"sentinel webhook-format h slack", "has this name"},
    {HOOK HOOK, "already has a URL"},
    {HOOK "sentinel webhook-format h pagerduty", "needs webhook-routing-key"},
    {HOOK "sentinel webhook-header h A \"hunter2\\r\\nB: c\"", "control character"},
    {HOOK "sentinel webhook-header h A: hunter2", "no colon"},
    {"\xff\xfe"
     "p",
     "s.conf:1: the file is in UTF-16 or UTF-32; save it as UTF-8"},
};

START_TEST(a_mistake_gets_its_line_and_cause_and_shows_no_secret)
{
    ck_assert_ptr_null(try_load(mistakes[_i][0]));
    assert_contains(error.message, mistakes[_i][1]);
    assert_lacks(error.message, "hunter2");
}
END_TEST

START_TEST(zero_bytes_are_not_taken_for_the_end)
{
    scratch_write_bytes("s.conf", (struct slice){"p\0o\0r\0t\0", 8});
    ck_assert_ptr_null(config_load(&(struct config_source){.path = "s.conf"}, &error));
    assert_contains(error.message, "UTF-16");
    scratch_write_bytes("s.conf", (struct slice){"port 1\n\0requirepass x", 21});
    ck_assert_ptr_null(config_load(&(struct config_source){.path = "s.conf"}, &error));
    assert_contains(error.message, "s.conf:2: the line holds a zero byte");
}
END_TEST

START_TEST(a_hash_sign_that_completes_a_directive_is_a_value)
{
    struct config *config = load("requirepass #x # y\nuser a on #5e88 ~* #admins\nbind ::1 # only\n");
    ck_assert_str_eq(config->requirepass.value, "#x");
    ck_assert_int_eq(config->users.items[0].count, 4);
    ck_assert_str_eq(config->users.items[0].words[2], "#5e88");
    ck_assert_str_eq(config->users.items[0].place, "s.conf:2");
    ck_assert_int_eq(config->bind.count, 1);
    config_free(config);
}
END_TEST

START_TEST(stocks_state_lines_seed_the_record)
{
    struct config *config =
        load(MONITOR "sentinel myid " ID "\nsentinel current-epoch 3\nsentinel config-epoch g 5\n"
                     "sentinel leader-epoch g 4\nsentinel known-slave g 10.0.0.2 1\n"
                     "sentinel known-replica g 10.0.0.2 1\nsentinel known-replica g 10.0.0.1 6379\n"
                     "sentinel known-sentinel g ::1 2 " ID "\nsentinel primary-reboot-down-after-period g 9\n");
    const struct group_config *group = config->groups;
    ck_assert_str_eq(config->id, ID);
    ck_assert_int_eq(config->current_epoch, 5);
    ck_assert_int_eq(group->record.vote_epoch, 4);
    ck_assert_int_eq(group->record.replica_count, 1);
    ck_assert_int_eq(group->record.member_count, 1);
    ck_assert_int_eq(group->settings.reboot_down_after_ms, 9);
    config_free(config);
}
END_TEST

START_TEST(includes_then_input_then_options_each_have_the_last_word)
{
    ck_assert_int_eq(mkdir("d", 0700), 0);
    scratch_write("d/1.conf", "timeout 1\nmaxclients 1\n");
    scratch_write("d/2.conf", "timeout 2\n" MONITOR);
    scratch_write("s.conf", "timeout 9\ndir d\ninclude *.conf\ninclude none/*\nmaxclients 3\nport 3\ntcp-backlog 3\n");
    const char *options[] = {"--port", "5", "--requirepass",     "--a 'b",    "--bind", "::1 127.0.0.1", "--sentinel",
                             "zone",   "b", "--tcp-keepalive 6", "--logfile", "log"};
    struct config_source source = {"s.conf", "port 4\ntcp-backlog 4", options, COUNT_OF(options)};
    struct config *config = config_load(&source, &error);
    ck_assert_msg(config, "%s", error.message);
    ck_assert(config->timeout_s == 2 && config->max_clients == 3 && config->tcp_backlog == 4 && config->port == 5);
    ck_assert(config->tcp_keepalive_s == 6 && config->bind.count == 2 && config->groups->origin == ORIGIN_ELSEWHERE);
    ck_assert_str_eq(config->requirepass.value, "--a 'b");
    ck_assert_str_eq(config->zone, "b");
    assert_contains(config->log_file, "/d/log");
    config_free(config);

    scratch_write("d/2.conf", "\ntimeout soon\n");
    ck_assert_ptr_null(config_load(&source, &error));
    assert_contains(error.message, "/d/2.conf:2: timeout must be");
}
END_TEST

START_TEST(secrets_come_from_files)
{
    scratch_write("secret", "\xef\xbb\xbfopen sesame\r\n");
    scratch_write("url", "https://example.test/x\n");
    struct config *config = load(MONITOR "sentinel auth-pass-file g secret\nsentinel requirepass-file absent\n"
                                         "sentinel requirepass-file secret\nsentinel webhook-secret-file h secret\n"
                                         "sentinel webhook-url-file h url\nsentinel webhook-events h a b\n");
    ck_assert_str_eq(config->groups->settings.auth_pass, "open sesame");
    ck_assert_str_eq(config->requirepass.value, "open sesame");
    ck_assert_str_eq(config->webhooks[0].secret.value, "open sesame");
    ck_assert_str_eq(config->webhooks[0].url.value, "https://example.test/x");
    ck_assert_int_eq(config->webhooks[0].events.count, 2);
    config_free(config);

    ck_assert_ptr_null(try_load("requirepass x\nsentinel requirepass-file secret\n"));
    assert_contains(error.message, "s.conf:2: another line gives this value");
    scratch_write("secret", "\n");
    ck_assert_ptr_null(try_load("sentinel requirepass-file secret\n"));
    assert_contains(error.message, "secret is empty");
}
END_TEST

START_TEST(the_number_of_groups_is_limited)
{
    struct buffer text = {};
    for (int i = 0; i <= MAX_GROUPS; i++)
        buffer_format(&text, "sentinel monitor g%d 10.0.0.1 1 1\n", i);
    ck_assert_ptr_null(try_load(buffer_text(&text)));
    ck_assert_str_eq(error.message, "s.conf:10001: there are more than 10000 groups");
    buffer_free(&text);
}
END_TEST

static void assert_documented(const char *manual, const struct setting_table *table, const void *core)
{
    for (const struct setting *row = table->rows; row < table->rows + table->count; row++) {
        char *fallback = core ? setting_show(row, core) : memory_copy_text(row->fallback ? row->fallback : "");
        const char *tick = fallback[0] ? "`" : "";
        char *entry = memory_format("| `%s` | %s%s%s | %s | %s |\n", row->name, tick, fallback, tick,
                                    row->flags & SETTING_PICKET ? "Picket" : "both", row->help);
        ck_assert_msg(strstr(manual, entry), "docs/settings.md lacks this row:\n%s", entry);
        free(entry);
        free(fallback);
    }
}

START_TEST(the_manual_lists_every_setting_with_its_default)
{
    const char *manual = scratch_read(SOURCE_ROOT "/docs/settings.md").data;
    struct periods periods;
    struct group_settings defaults;
    periods_init(&periods);
    group_settings_init(&defaults, &periods);
    assert_documented(manual, &group_table, &defaults);
    assert_documented(manual, &period_table, &periods);
    assert_documented(manual, &sentinel_table, nullptr);
    assert_documented(manual, &process_table, nullptr);
    assert_documented(manual, &webhook_table, nullptr);
}
END_TEST

void unit_register(TCase *tests)
{
    scratch_register(tests);
    tcase_add_loop_test(tests, a_file_reads_the_same_however_it_was_saved, 0, COUNT_OF(same_files));
    tcase_add_loop_test(tests, a_mistake_gets_its_line_and_cause_and_shows_no_secret, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, zero_bytes_are_not_taken_for_the_end);
    tcase_add_test(tests, a_hash_sign_that_completes_a_directive_is_a_value);
    tcase_add_test(tests, stocks_state_lines_seed_the_record);
    tcase_add_test(tests, includes_then_input_then_options_each_have_the_last_word);
    tcase_add_test(tests, secrets_come_from_files);
    tcase_add_test(tests, the_number_of_groups_is_limited);
    tcase_add_test(tests, the_manual_lists_every_setting_with_its_default);
}
