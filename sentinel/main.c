#include "conf/store.h"
#include "net/file.h"
#include "net/tls.h"
#include "notify/log.h"
#include "notify/webhooks.h"
#include "sentinel/arguments.h"
#include "sentinel/commands/server.h"
#include "sentinel/daemon.h"
#include "sentinel/http/web.h"
#include "sentinel/process.h"
#include "sentinel/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

enum {
    MAX_INPUT_BYTES = 16 << 20
};

static bool read_input(struct buffer *input, struct error *error)
{
    for (;;) {
        size_t count = fread(buffer_reserve(input, BUFSIZ), 1, BUFSIZ, stdin);
        input->length += count;
        if (ferror(stdin))
            return error_set(error, "cannot read standard input: %s", strerror(errno));
        if (input->length > MAX_INPUT_BYTES)
            return error_set(error, "standard input is longer than %d bytes", MAX_INPUT_BYTES);
        if (count == 0)
            return !memchr(input->data, '\0', input->length) ||
                   error_set(error, "standard input holds a zero byte; it must be UTF-8 text");
    }
}

static struct config *load_config(const struct arguments *arguments, struct error *error)
{
    struct buffer input = {};
    struct config *config = nullptr;
    if (!arguments->read_input || read_input(&input, error)) {
        struct config_source source = {.path = arguments->path,
                                       .input = arguments->read_input ? buffer_text(&input) : nullptr,
                                       .options = arguments->options,
                                       .option_count = arguments->option_count};
        config = config_load(&source, error);
    }
    buffer_free(&input);
    return config;
}

static void print_notes(const struct config *config)
{
    for (size_t i = 0; i < config->notes.count; i++)
        fprintf(stderr, "picket: %s\n", config->notes.items[i]);
}

static bool check(struct config *config, struct error *error)
{
    struct tls *tls = nullptr;
    struct webhook_options *webhooks = settings_for_webhooks(config);
    bool valid = store_check(config, error) && server_check(config, error) && settings_load_tls(config, &tls, error) &&
                 webhooks_check(webhooks, config->webhook_count, error) && web_check(config, error);
    tls_free(tls);
    free(webhooks);
    print_notes(config);
    if (valid)
        printf("%s is valid\n", config->path);
    return valid;
}

static bool export_stock(struct config *config, struct error *error)
{
    bool done = store_export_stock(config, stdout, error);
    print_notes(config);
    return done;
}

static bool open_log(const struct config *config, struct error *error)
{
    static const int facilities[] = {LOG_USER,   LOG_LOCAL0, LOG_LOCAL1, LOG_LOCAL2, LOG_LOCAL3,
                                     LOG_LOCAL4, LOG_LOCAL5, LOG_LOCAL6, LOG_LOCAL7};
    struct log_options options = {.file = config->log_file,
                                  .level = (enum level)config->log_level,
                                  .syslog = config->syslog,
                                  .syslog_ident = config->syslog_ident,
                                  .syslog_facility = facilities[config->syslog_facility]};
    return log_open(&options, error);
}

static bool run(struct config *config, bool observe, struct error *error)
{
    struct process process;
    bool ran = process_begin(&process, config, error) && open_log(config, error);
    if (ran) {
        ran = daemon_run(config, observe, &process, error);
        if (!ran && (config->log_file || config->syslog))
            log_line(LEVEL_WARNING, "Cannot start: %s", error->message);
        log_close();
    }
    process_end(&process);
    return ran;
}

static bool act(const struct arguments *arguments, struct error *error)
{
    if (arguments->action == ACTION_VERSION) {
        puts("Picket v=" PICKET_VERSION);
        return true;
    }
    if (arguments->action == ACTION_HELP) {
        arguments_print_usage(stdout);
        settings_print_help(stdout);
        return true;
    }
    struct config *config = load_config(arguments, error);
    if (!config)
        return false;
    bool done;
    if (arguments->action == ACTION_CHECK)
        done = check(config, error);
    else if (arguments->action == ACTION_EXPORT_STOCK)
        done = export_stock(config, error);
    else
        done = run(config, arguments->action == ACTION_OBSERVE, error);
    config_free(config);
    return done;
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct error error;
    bool done = arguments_parse(argc, (const char *const *)argv, &arguments, &error) && act(&arguments, &error);
    arguments_free(&arguments);
    if (done && (fflush(stdout) != 0 || ferror(stdout)))
        done = error_set(&error, "cannot write to standard output: %s", strerror(errno));
    if (!done)
        fprintf(stderr, "picket: %s\n", error.message);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
