#include "net/file.h"
#include "net/worker.h"
#include "tests/unit/net/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_file(const char *path, const char *contents, unsigned mode)
{
    struct buffer read = {};
    struct error error;
    struct stat status;
    ck_assert(file_read(path, 100, &read, &error));
    ck_assert_str_eq(buffer_text(&read), contents);
    ck_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == mode);
    buffer_free(&read);
}

START_TEST(replacing_keeps_the_mode_and_follows_a_link)
{
    struct error error;
    ck_assert(file_replace("real", slice_of("old"), 0640, &error));
    ck_assert(symlink("real", "link") == 0);
    ck_assert(file_replace("link", slice_of("new"), 0600, &error));
    assert_file("real", "new", 0640);
}

START_TEST(a_failed_write_leaves_the_old_contents_and_nothing_else)
{
    struct error error;
    ck_assert(file_replace("file", slice_of("old"), 0600, &error));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, before.rlim_max});
    bool replaced = file_replace("file", slice_of("newer"), 0600, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert(!replaced && strstr(error.message, "file: File too large"));
    assert_file("file", "old", 0600);
    ck_assert(access("file.picket-new", F_OK) != 0);
}

START_TEST(reading_is_bounded)
{
    struct buffer read = {};
    struct error error;
    bool done = file_read("/dev/zero", 100000, &read, &error);
    int failure = errno;
    ck_assert(!done && failure == EFBIG);
    buffer_free(&read);
}

static struct buffer ran, finished;

static void run_job(void *job)
{
    buffer_format(&ran, "%s%s", (char *)job, gettid() == getpid() ? " on the loop" : "");
}

static void finish_job(void *job)
{
    buffer_format(&finished, "%s%s", (char *)job, gettid() == getpid() ? "" : " off the loop");
}

START_TEST(jobs_run_in_order_off_the_loop_and_finish_on_it)
{
    struct worker *worker = worker_new(test_loop);
    worker_submit(worker, run_job, finish_job, "a");
    worker_submit(worker, run_job, finish_job, "b");
    RUN_UNTIL(finished.length >= 2);
    worker_submit(worker, run_job, finish_job, "c");
    worker_free(worker);
    ck_assert_str_eq(buffer_text(&ran), "abc");
    ck_assert_str_eq(buffer_text(&finished), "abc");
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, loop_set_up, loop_tear_down);
    tcase_add_test(tests, replacing_keeps_the_mode_and_follows_a_link);
    tcase_add_test(tests, a_failed_write_leaves_the_old_contents_and_nothing_else);
    tcase_add_test(tests, reading_is_bounded);
    tcase_add_test(tests, jobs_run_in_order_off_the_loop_and_finish_on_it);
}
