#include "net/file.h"
#include "tests/unit/probe/rig.h"

#include <fcntl.h>
#include <glob.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ASSERT_ERROR(part) ck_assert_msg(strstr(rig.salvage_error, part), "%s", rig.salvage_error)

static struct salvage wanted;

static int64_t offset_now(void)
{
    rig_await((struct effect){.type = EFFECT_INFO}, INPUT_INFO);
    return rig.info.offset;
}

static struct salvage_result salvage(void)
{
    wanted.to_offset = offset_now();
    rig_await((struct effect){.type = EFFECT_SALVAGE, .salvage = &wanted}, INPUT_SALVAGED);
    return rig.last[INPUT_SALVAGED].salvaged;
}

/* The first snapshot makes the server keep a backlog, as a replica would. The fork is at the end of this. */
static void set_up(void)
{
    rig_set_up();
    rig_start_server("hz 500");
    rig_connect();
    wanted.snapshot = true;
    salvage();
    ck_assert_msg(unlink(rig.salvage_path) == 0, "%s", rig.salvage_error);
    rig_call("SET shared 1");
    wanted = (struct salvage){.from_offset = offset_now()};
    TEXT_SET(wanted.history, rig.info.history);
}

static void run(char *const *argv, const char *input)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status;
    ck_assert(posix_spawnp(&child, argv[0], &actions, nullptr, argv, environ) == 0);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    posix_spawn_file_actions_destroy(&actions);
}

static void wipe_and_replay(void)
{
    rig_call("FLUSHALL");
    char port[INTEGER_SIZE];
    text_write_integer(port, rig.node.link.address.port);
    run((char *[]){"redis-cli", "-p", port, "--pipe", nullptr}, rig.salvage_path);
}

static size_t count_files(void)
{
    glob_t found;
    size_t count = glob("salvage/*", 0, nullptr, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void write_large(const char *key, int bytes)
{
    rig_call("EVAL \"redis.call('SET', '%s', string.rep('x', %d)) redis.call('INCR', 'n')\" 0", key, bytes);
}

START_TEST(the_lost_writes_replay)
{
    rig_call("INCR n");
    rig_call("PUBLISH " HELLO_CHANNEL " chatter");
    write_large("large", 500000);
    rig_call("EVAL \"redis.call('SELECT', 3) redis.call('SET', 'far', 'away')\" 0");
    struct salvage_result result = salvage();
    ck_assert_str_eq(rig.salvage_error, "");
    ck_assert_int_eq(result.writes, 4);
    struct stat status;
    ck_assert(stat(rig.salvage_path, &status) == 0 && (status.st_mode & 0777) == 0600 &&
              status.st_size == result.bytes);
    wipe_and_replay();
    ck_assert_str_eq(rig_call("GET n"), "2");
    ck_assert_str_eq(rig_call("STRLEN large"), "500000");
    ck_assert_str_eq(rig_call("DBSIZE"), "2");
    ck_assert_ptr_nonnull(strstr(rig_call("INFO keyspace"), "db3:keys=1"));
    ck_assert_ptr_nonnull(strstr(rig_call("INFO stats"), "sync_full:1\r\n"));
}

START_TEST(hellos_alone_leave_no_file)
{
    rig_call("PUBLISH " HELLO_CHANNEL " chatter");
    struct salvage_result result = salvage();
    ck_assert(!result.path && !result.error && count_files() == 0);
}

START_TEST(writes_of_an_unknown_database_are_flagged)
{
    rig_call("INCR n");
    wanted.database = -1;
    ck_assert_ptr_nonnull(salvage().path);
    ASSERT_ERROR("unknown");
}

START_TEST(a_backlog_that_has_moved_on_gives_a_snapshot)
{
    rig_call("INCR n");
    memset(wanted.history, 'e', ID_SIZE - 1);
    salvage();
    ck_assert_str_eq(rig.salvage_error, "");
    ck_assert_ptr_nonnull(strstr(rig.salvage_path, "-a_b-127.0.0.1-"));
    run((char *[]){"redis-check-rdb", rig.salvage_path, nullptr}, "/dev/null");
}

START_TEST(a_stream_past_the_cap_keeps_its_whole_transactions)
{
    rig.options.salvage.file_bytes = 300000;
    write_large("first", 200000);
    write_large("second", 200000);
    ck_assert_int_eq(salvage().writes, 2);
    ASSERT_ERROR("the later writes were not kept: a salvage file may have at most 300000 bytes");
    wipe_and_replay();
    ck_assert_str_eq(rig_call("GET n"), "1");
}

START_TEST(a_snapshot_past_the_cap_leaves_nothing)
{
    rig.options.salvage.file_bytes = 10;
    wanted.snapshot = true;
    ck_assert(!salvage().path && count_files() == 0);
    ASSERT_ERROR("nothing was kept: a salvage file may have at most 10 bytes");
}

START_TEST(the_reserve_is_left_free)
{
    rig.options.salvage.reserve_bytes = INT64_C(1) << 60;
    rig_call("INCR n");
    ck_assert(!salvage().path && count_files() == 0);
    ASSERT_ERROR("left for the state");
}

static void plant(const char *path, time_t age_s)
{
    struct error error;
    ck_assert(file_replace(path, (struct slice){(char[1000]){}, 1000}, 0600, &error));
    const struct timespec times[2] = {{time(nullptr) - age_s, 0}, {time(nullptr) - age_s, 0}};
    ck_assert(utimensat(AT_FDCWD, path, times, 0) == 0);
}

START_TEST(the_oldest_files_make_room)
{
    plant("salvage/notes.txt", 900);
    plant("salvage/older.resp", 200);
    plant("salvage/newer.rdb", 100);
    rig.options.salvage.total_bytes = 2000;
    plant("salvage/crashed.resp.partial", 0);
    plant("salvage/expired.rdb", (time_t)40 * 86400);
    rig_restart_probe();
    rig_call("INCR n");
    ck_assert_ptr_nonnull(salvage().path);
    ck_assert(count_files() == 3 && access("salvage/newer.rdb", F_OK) == 0 && access("salvage/notes.txt", F_OK) == 0);
}

START_TEST(files_past_retention_are_removed)
{
    plant("salvage/expired.rdb", (time_t)31 * 86400);
    plant("salvage/recent.rdb", (time_t)29 * 86400);
    rig_restart_probe();
    rig_restart_probe();
    ck_assert(count_files() == 1 && access("salvage/recent.rdb", F_OK) == 0);
}

START_TEST(a_node_that_stalls_is_given_up)
{
    rig_call("INCR n");
    wanted.to_offset = offset_now() + 1000000;
    rig.options.salvage.timeout_ms = 100;
    rig_await((struct effect){.type = EFFECT_SALVAGE, .salvage = &wanted}, INPUT_SALVAGED);
    ASSERT_ERROR("at most 100 ms");
}

START_TEST(a_cancelled_salvage_keeps_nothing_and_says_nothing)
{
    rig_call("INCR n");
    wanted.to_offset = offset_now() + 1000000;
    int reports = rig.counts[INPUT_SALVAGED];
    rig_apply((struct effect){.type = EFFECT_SALVAGE, .salvage = &wanted});
    while (count_files() == 0)
        offset_now();
    rig_apply((struct effect){.type = EFFECT_CANCEL_SALVAGE});
    while (count_files() > 0 || !strstr(rig_call("INFO replication"), "connected_slaves:0"))
        offset_now();
    ck_assert_int_eq(rig.counts[INPUT_SALVAGED], reports);
}

START_TEST(a_forbidden_psync_is_reported)
{
    rig_call("INCR n");
    rig_call(STOCK_USER);
    rig_log_in_as("stock");
    salvage();
    ASSERT_ERROR("nothing was kept: PSYNC: NOPERM");
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, rig_tear_down);
    tcase_add_test(tests, the_lost_writes_replay);
    tcase_add_test(tests, hellos_alone_leave_no_file);
    tcase_add_test(tests, writes_of_an_unknown_database_are_flagged);
    tcase_add_test(tests, a_backlog_that_has_moved_on_gives_a_snapshot);
    tcase_add_test(tests, a_stream_past_the_cap_keeps_its_whole_transactions);
    tcase_add_test(tests, a_snapshot_past_the_cap_leaves_nothing);
    tcase_add_test(tests, the_reserve_is_left_free);
    tcase_add_test(tests, the_oldest_files_make_room);
    tcase_add_test(tests, files_past_retention_are_removed);
    tcase_add_test(tests, a_node_that_stalls_is_given_up);
    tcase_add_test(tests, a_cancelled_salvage_keeps_nothing_and_says_nothing);
    tcase_add_test(tests, a_forbidden_psync_is_reported);
}
