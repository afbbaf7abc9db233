/* picketctl asks and shows. Every decision is a supervisor's. */
#pragma once

#include "base/address.h"
#include "base/memory.h"
#include "net/tls_options.h"
#include "notify/json_text.h"

/* docs/picketctl.md lists these. Where several apply, the lowest wins. */
enum status {
    STATUS_OK,
    STATUS_TROUBLE,
    STATUS_USAGE,
    STATUS_UNREACHABLE,
    STATUS_DENIED,
    STATUS_UNKNOWN,
    STATUS_PARTIAL,
};

/* The flags that only some commands take. */
enum flag {
    FLAG_TO = 1 << 0,
    FLAG_FROM = 1 << 1,
    FLAG_ALL = 1 << 2,
    FLAG_DRY_RUN = 1 << 3,
    FLAG_FORCE = 1 << 4,
    FLAG_FOR = 1 << 5,
    FLAG_QUORUM = 1 << 6,
    FLAG_MEMBER = 1 << 7,
    FLAG_LIMIT = 1 << 8,
    FLAG_OUTPUT = 1 << 9,
    FLAG_STDIN = 1 << 10,
};

enum {
    MAX_NAMED_MEMBERS = 64
};

/* The command line. Text that was not given is null, and the rest lasts until the exit. */
struct options {
    struct address address;
    const char *socket, *user, *password, *server_name;
    bool tls, insecure;
    struct tls_options certificates;
    int64_t timeout_ms;
    bool json, yes, only, help;

    unsigned flags; /* enum flag: those given */
    const char *to, *from, *output;
    int64_t hold_ms, quorum, limit;
    struct address members[MAX_NAMED_MEMBERS];
    size_t member_count;

    const char *command;
    const char **words; /* after the command; ends with null */
    size_t word_count;
};

extern struct options options;

/* Exits on a mistake. */
void options_read(int argc, char **argv);
const char *flag_name(unsigned flags);

/* host:port or [host]:port. */
bool parse_address(const char *text, struct address *address);

/* Prints one line on standard error, and with --json an object on standard output. */
[[gnu::format(printf, 2, 3), noreturn]] void fail(enum status status, const char *format, ...);

/* Returns the value, which then stays until the exit. Takes over the reference. */
json_t *keep(json_t *value);

/* Asks on a terminal, unless --yes was given, and exits unless the answer is yes. */
[[gnu::format(printf, 1, 2)]] void confirm(const char *format, ...);

typedef enum status verb_run(void);
verb_run run_status, run_explain, run_history, run_watch, run_switchover, run_failback, run_hold, run_release, run_add,
    run_remove, run_set, run_forget, run_doctor, run_locate, run_salvage, run_webhooks;

#define FOR_EACH_JSON(item, array) \
    for (size_t index_##item = 0, go_##item = 1; go_##item && index_##item < json_array_size(array); index_##item++) \
        for (json_t *item = (go_##item = 0, json_array_get(array, index_##item)); !go_##item; go_##item = 1)

/* A field that is missing or of another type reads as "", 0 or false. */
#define text_at json_text_at

static inline int64_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline bool true_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline bool text_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(text_at(object, key), text) == 0;
}
