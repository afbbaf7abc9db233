#include "sentinel/arguments.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static const struct flag {
    const char *name;
    const char *short_name;
    enum action action;
    const char *help;
} flags[] = {
    {"--check", nullptr, ACTION_CHECK, "Validate the file and the saved state, and exit."},
    {"--export-stock", nullptr, ACTION_EXPORT_STOCK, "Print a file for Redis Sentinel with the current topology."},
    {"--observe", nullptr, ACTION_OBSERVE, "Watch beside another fleet, and only log what would be done."},
    {"--sentinel", nullptr, ACTION_RUN, "Accepted for compatibility."},
    {"--version", "-v", ACTION_VERSION, "Print the version."},
    {"--help", "-h", ACTION_HELP, "Print this, and every directive."},
};

/* An observer is often given the file of a running supervisor, whose pid file, log and socket it must leave alone. */
static const char *const observer_options[] = {
    "--pidfile", "", "--logfile", "", "--unixsocket", "", "--daemonize", "no",
};

static const struct flag *find_flag(const char *word)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (strcmp(word, flag->name) == 0 || (flag->short_name && strcmp(word, flag->short_name) == 0))
            return flag;
    return nullptr;
}

static bool choose_action(struct arguments *arguments, const struct flag *flag, struct error *error)
{
    if (flag->action == ACTION_RUN || arguments->action >= ACTION_VERSION)
        return true;
    if (flag->action < ACTION_VERSION && arguments->action != ACTION_RUN && arguments->action != flag->action)
        return error_set(error, "give only one of --check, --export-stock and --observe");
    arguments->action = flag->action;
    return true;
}

static void prepend_observer_options(struct arguments *arguments)
{
    memmove(arguments->options + COUNT_OF(observer_options), arguments->options,
            arguments->option_count * sizeof *arguments->options);
    memcpy(arguments->options, observer_options, sizeof observer_options);
    arguments->option_count += COUNT_OF(observer_options);
}

bool arguments_parse(int argc, const char *const *argv, struct arguments *arguments, struct error *error)
{
    *arguments = (struct arguments){.options = memory_new((size_t)argc * sizeof *argv + sizeof observer_options)};
    bool in_option = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        const struct flag *flag = find_flag(word);
        if (flag) {
            if (!choose_action(arguments, flag, error))
                return false;
            in_option = false;
        } else if (strcmp(word, "-") == 0 && (!in_option || i == argc - 1)) {
            arguments->read_input = true;
        } else if (in_option || strncmp(word, "--", 2) == 0) {
            arguments->options[arguments->option_count++] = word;
            in_option = true;
        } else if (i > 1 && strcmp(argv[i - 1], "--sentinel") == 0 && arguments->path) {
            /* As with stock, words after the flag make a `sentinel` directive. */
            arguments->options[arguments->option_count++] = argv[i - 1];
            arguments->options[arguments->option_count++] = word;
            in_option = true;
        } else if (!arguments->path && word[0] != '-') {
            arguments->path = word;
        } else {
            return error_set(error, "unexpected argument \"%s\"; see --help", word);
        }
    }
    if (!arguments->path && arguments->action < ACTION_VERSION)
        return error_set(error, "no configuration file; name it before any option, as in: picket sentinel.conf");
    if (arguments->action == ACTION_OBSERVE)
        prepend_observer_options(arguments);
    return true;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->options);
}

void arguments_print_usage(FILE *out)
{
    fputs("Usage: picket [FLAG] FILE [--directive word ...] [-]\n\n"
          "Supervises the Redis or Valkey groups that FILE, a sentinel.conf, names. Each option acts as a line\n"
          "added to the file, and \"-\" reads more lines from standard input.\n\n",
          out);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        fprintf(out, "  %-3s%-16s%s\n", flag->short_name ? flag->short_name : "", flag->name, flag->help);
    fputc('\n', out);
}
