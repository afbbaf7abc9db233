#include "base/buffer.h"
#include "base/memory.h"
#include "sentinel/arguments.h"
#include "tests/unit/unit.h"

static const struct {
    const char *argv[8];
    enum action action;
    bool read_input;
    const char *options;
} lines[] = {
    {{"picket", "f"}, ACTION_RUN, false, ""},
    {{"picket", "--sentinel", "f", "--port", "1"}, ACTION_RUN, false, "[--port][1]"},
    {{"picket", "f", "--port", "1", "--sentinel"}, ACTION_RUN, false, "[--port][1]"},
    {{"picket", "f", "--sentinel", "announce-port", "1"}, ACTION_RUN, false, "[--sentinel][announce-port][1]"},
    {{"picket", "f", "--bind", "*", "-::*", "-"}, ACTION_RUN, true, "[--bind][*][-::*]"},
    {{"picket", "f", "-", "--check"}, ACTION_CHECK, true, ""},
    {{"picket", "--check", "--help"}, ACTION_HELP, false, ""},
    {{"picket", "--observe", "f", "--logfile", "x"},
     ACTION_OBSERVE,
     false,
     "[--pidfile][][--logfile][][--unixsocket][][--daemonize][no][--logfile][x]"},
};

START_TEST(flags_options_and_the_file_are_told_apart)
{
    int argc = 0;
    while (lines[_i].argv[argc])
        argc++;
    struct arguments arguments;
    struct error error;
    ck_assert(arguments_parse(argc, lines[_i].argv, &arguments, &error));
    struct buffer options = {};
    for (size_t i = 0; i < arguments.option_count; i++)
        buffer_format(&options, "[%s]", arguments.options[i]);
    ck_assert_int_eq(arguments.action, lines[_i].action);
    ck_assert_int_eq(arguments.read_input, lines[_i].read_input);
    ck_assert_str_eq(buffer_text(&options), lines[_i].options);
    ck_assert_pstr_eq(arguments.path, arguments.action == ACTION_HELP ? nullptr : "f");
    buffer_free(&options);
    arguments_free(&arguments);
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, flags_options_and_the_file_are_told_apart, 0, COUNT_OF(lines));
}
