#include "tests/unit/conf/scratch.h"

#include "net/journal.h"

#include <ev.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct journal_options options = {"journal", "trial", 1, 1 << 20};
static struct error error;
static struct ev_loop *loop;

static struct journal *start(void)
{
    if (!loop)
        loop = ev_loop_new(EVFLAG_AUTO);
    struct journal *journal = journal_open(&options, &error);
    ck_assert_msg(journal && journal_start(journal, loop, &error), "%s", error.message);
    return journal;
}

static void on_done(void *context, const char *failure)
{
    *(int *)context = failure ? -1 : 1;
}

static bool commit(struct journal *journal)
{
    int result = 0;
    journal_commit(journal, on_done, &result);
    ck_assert_int_eq(result, 0);
    while (!result)
        ev_run(loop, EVRUN_ONCE);
    return result > 0;
}

/* Both keys in one commit. */
static bool commit_pair(struct journal *journal, int number, size_t padding)
{
    char *text = calloc(1, padding + 1);
    memset(text, 'x', padding);
    journal_put(journal, "a", json_pack("[is]", number, text));
    journal_put(journal, "b", json_pack("[i]", number));
    free(text);
    return commit(journal);
}

static json_int_t number_at(const struct journal *journal, const char *key)
{
    json_t *value = journal_get(journal, key);
    json_int_t number = json_integer_value(json_array_get(value, 0));
    json_decref(value);
    return number;
}

/* -1 if the file is refused. */
static json_int_t saved_pair(void)
{
    struct journal *journal = journal_open(&options, &error);
    if (!journal)
        return -1;
    json_int_t number = number_at(journal, "a");
    ck_assert_int_eq(number_at(journal, "b"), number);
    journal_close(journal);
    return number;
}

/* Pair 1 is in the snapshot; 2 and 3 are appended. Returns the file, with few of its zeros. */
static struct buffer three_commits(size_t *last_begins, size_t *ends)
{
    struct journal *journal = start();
    ck_assert(commit_pair(journal, 1, 0));
    journal_close(journal);
    journal = start();
    ck_assert(commit_pair(journal, 2, 0));
    *last_begins = strlen(scratch_read("journal").data);
    ck_assert(commit_pair(journal, 3, 0));
    journal_close(journal);
    const char *text = scratch_read("journal").data;
    *ends = strlen(text);
    struct buffer bytes = {};
    buffer_add(&bytes, text, *ends + 8);
    return bytes;
}

START_TEST(keys_keep_their_order_and_removals_last)
{
    struct journal *journal = start();
    for (const char *key = "c\0a\0b\0"; *key; key += 2)
        ck_assert(journal_put(journal, key, json_string("line\nbreak")));
    journal_remove(journal, "a");
    ck_assert(journal_has_changes(journal));
    journal_flush(journal);
    ck_assert(!journal_has_changes(journal));
    journal_put(journal, "uncommitted", json_true());
    journal_close(journal);
    journal = start();
    ck_assert_int_eq(journal_count(journal), 2);
    ck_assert_str_eq(journal_next_key(journal, nullptr), "c");
    ck_assert_str_eq(journal_next_key(journal, "c"), "b");
    ck_assert_ptr_null(journal_next_key(journal, "b"));
    journal_close(journal);
}
END_TEST

START_TEST(a_commit_writes_only_what_changed_and_needs_no_new_space)
{
    struct journal *journal = start();
    char key[16];
    for (int i = 0; i < 1000; i++)
        journal_put(journal, text_format(key, sizeof key, "key%d", i), json_integer(i));
    ck_assert(commit(journal));
    struct slice before = scratch_read("journal");
    size_t used = strlen(before.data);
    journal_put(journal, "key5", json_integer(-5));
    journal_put(journal, "key6", json_integer(6));
    ck_assert(commit(journal));
    struct slice after = scratch_read("journal");
    ck_assert_str_eq(after.data + used + 9, "[[\"key5\",-5]]\n");
    ck_assert_int_eq(after.length, before.length);
    journal_close(journal);
}
END_TEST

START_TEST(a_torn_last_commit_is_dropped_whole)
{
    size_t begins;
    size_t ends;
    struct buffer bytes = three_commits(&begins, &ends);
    ck_assert_int_eq(saved_pair(), 3);
    for (size_t cut = begins + 1; cut < ends; cut++) {
        for (int front_is_missing = 0; front_is_missing < 2; front_is_missing++) {
            struct buffer torn = {};
            buffer_add_slice(&torn, buffer_slice(&bytes));
            memset(torn.data + (front_is_missing ? begins : cut), 0, front_is_missing ? cut - begins : ends - cut);
            scratch_write_bytes("journal", buffer_slice(&torn));
            ck_assert_int_eq(saved_pair(), 2);
            buffer_free(&torn);
        }
    }
    buffer_free(&bytes);
}
END_TEST

START_TEST(any_other_damage_is_refused)
{
    size_t begins;
    size_t ends;
    struct buffer bytes = three_commits(&begins, &ends);
    for (size_t at = 0; at < ends - 1; at++) {
        bytes.data[at] ^= 1;
        scratch_write_bytes("journal", buffer_slice(&bytes));
        ck_assert_msg(saved_pair() == -1, "a flipped bit at %zu went unnoticed", at);
        assert_contains(error.message, "journal is damaged");
        bytes.data[at] ^= 1;
        scratch_write_bytes("journal", (struct slice){bytes.data, at});
        ck_assert_msg(saved_pair() == -1, "a file cut at %zu went unnoticed", at);
    }
    size_t header = strcspn(bytes.data, "\n") + 1;
    memset(bytes.data + header, 0, ends - header);
    scratch_write_bytes("journal", buffer_slice(&bytes));
    ck_assert_int_eq(saved_pair(), -1);
    buffer_free(&bytes);
}
END_TEST

START_TEST(another_version_or_kind_is_refused)
{
    journal_close(start());
    ck_assert_ptr_null(journal_open(&(struct journal_options){"journal", "trial", 2, 1000}, &error));
    ck_assert_str_eq(error.message, "journal has format version 1, and this Picket reads version 2");
    ck_assert_ptr_null(journal_open(&(struct journal_options){"journal", "other", 1, 1000}, &error));
}
END_TEST

START_TEST(the_content_and_the_file_stay_bounded)
{
    struct journal *journal = start();
    for (int i = 1; i <= 40; i++)
        ck_assert(commit_pair(journal, i, 30000));
    ck_assert(commit_pair(journal, 40, 2 << 20));
    ck_assert_int_le(scratch_read("journal").length, 256 * 1024);
    journal_close(journal);
    ck_assert_int_eq(saved_pair(), 40);
}
END_TEST

START_TEST(changes_outlast_a_failed_commit)
{
    struct journal *journal = start();
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(commit_pair(journal, 1, 100000));
    /* Not zero, because the test's own reports go through a file. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100500, limit.rlim_max});
    ck_assert(!commit_pair(journal, 2, 110000));
    ck_assert(!commit(journal));
    ck_assert_int_eq(saved_pair(), 1);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(commit(journal));
    ck_assert_int_eq(saved_pair(), 2);
    journal_close(journal);
}
END_TEST

START_TEST(a_deleted_file_is_noticed_and_written_again)
{
    struct journal *journal = start();
    ck_assert_int_eq(unlink("journal"), 0);
    ck_assert(!commit_pair(journal, 1, 0));
    ck_assert(commit(journal));
    ck_assert_int_eq(saved_pair(), 1);
    journal_close(journal);
}
END_TEST

static void commit_until_killed(int number, int reports)
{
    struct journal *journal = start();
    do
        number++;
    while (commit_pair(journal, number, 60000) && write(reports, &number, sizeof number) == sizeof number);
    _exit(1);
}

START_TEST(kill_9_loses_no_acknowledged_commit)
{
    int acknowledged = 0;
    for (int round = 0; round < 40; round++) {
        int reports[2];
        ck_assert_int_eq(pipe(reports), 0);
        pid_t child = fork();
        if (child == 0)
            commit_until_killed(acknowledged, reports[1]);
        close(reports[1]);
        for (int i = 0; i < round % 5; i++)
            ck_assert_int_eq(read(reports[0], &acknowledged, sizeof acknowledged), sizeof acknowledged);
        usleep(round * 97);
        int status;
        ck_assert(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status));
        while (read(reports[0], &acknowledged, sizeof acknowledged) > 0)
            continue;
        close(reports[0]);
        ck_assert_int_ge(saved_pair(), acknowledged);
    }
    ck_assert_int_gt(acknowledged, 50);
}
END_TEST

void unit_register(TCase *tests)
{
    scratch_register(tests);
    tcase_add_test(tests, keys_keep_their_order_and_removals_last);
    tcase_add_test(tests, a_commit_writes_only_what_changed_and_needs_no_new_space);
    tcase_add_test(tests, a_torn_last_commit_is_dropped_whole);
    tcase_add_test(tests, any_other_damage_is_refused);
    tcase_add_test(tests, another_version_or_kind_is_refused);
    tcase_add_test(tests, the_content_and_the_file_stay_bounded);
    tcase_add_test(tests, changes_outlast_a_failed_commit);
    tcase_add_test(tests, a_deleted_file_is_noticed_and_written_again);
    tcase_add_test(tests, kill_9_loses_no_acknowledged_commit);
}
