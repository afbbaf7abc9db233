#include "net/file.h"
#include "notify/log.h"
#include "tests/unit/unit.h"

#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX "[0-9]+:X [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2}\\.[0-9]{3} "

static char path[] = "/tmp/picket-log-XXXXXX";

static void open_log(enum level level)
{
    struct error error;
    close(mkstemp(path));
    ck_assert(log_open(&(struct log_options){.file = path, .level = level}, &error));
}

static void assert_log(const char *pattern)
{
    struct buffer text = {};
    struct error error;
    regex_t regex;
    log_close();
    ck_assert(file_read(path, 1 << 20, &text, &error));
    unlink(path);
    ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    ck_assert_msg(regexec(&regex, buffer_text(&text), 0, nullptr, 0) == 0, "the log is:\n%s", text.data);
    regfree(&regex);
    buffer_free(&text);
}

START_TEST(an_event_is_its_name_and_payload_and_the_reason_follows)
{
    open_log(LEVEL_NOTICE);
    log_event(&(struct event){.type = EVENT_SDOWN, .payload = "master g h 1", .reason = "silent"});
    assert_log("^" PREFIX "# \\+sdown master g h 1\n" PREFIX "# Reason: silent\n$");
}

START_TEST(lines_below_the_level_are_left_out)
{
    open_log(LEVEL_VERBOSE);
    for (enum level level = LEVEL_DEBUG; level <= LEVEL_WARNING; level++)
        log_line(level, "%d", level);
    log_set_level(LEVEL_NOTHING);
    log_line(LEVEL_WARNING, "unseen");
    assert_log("^" PREFIX "- 1\n" PREFIX "\\* 2\n" PREFIX "# 3\n$");
}

START_TEST(quoted_text_cannot_start_a_line)
{
    open_log(LEVEL_NOTICE);
    log_line(LEVEL_NOTICE, "%s", "a\r\nb\x1b\xc2\x85\xe2\x80\xa8 \xc3\xa9");
    assert_log("^" PREFIX "\\* a.x0d.x0ab.x1b.xc2.x85.xe2.x80.xa8 \xc3\xa9\n$");
}

START_TEST(a_reader_that_stops_costs_lines_and_not_the_loop)
{
    int ends[2];
    struct error error;
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(dup2(ends[1], STDOUT_FILENO), STDOUT_FILENO);
    ck_assert(log_open(&(struct log_options){.level = LEVEL_NOTICE}, &error));
    for (int i = 0; i < 40000; i++) {
        log_line(LEVEL_NOTICE, "%1000d", i);
        log_flush();
    }

    FILE *reader = fdopen(ends[0], "r");
    char line[2000];
    while (fgets(line, sizeof line, reader) && !strstr(line, "log lines were dropped")) {
        log_line(LEVEL_NOTICE, "more");
        log_flush();
    }
    ck_assert_ptr_nonnull(strstr(line, "log lines were dropped"));
    (void)signal(SIGPIPE, SIG_IGN);
    (void)fclose(reader);
    log_close();
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, an_event_is_its_name_and_payload_and_the_reason_follows);
    tcase_add_test(tests, lines_below_the_level_are_left_out);
    tcase_add_test(tests, quoted_text_cannot_start_a_line);
    tcase_add_test(tests, a_reader_that_stops_costs_lines_and_not_the_loop);
}
