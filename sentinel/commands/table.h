/* Every command and subcommand, declared once. The table drives dispatch, arity, ACL rules, COMMAND and HELP. */
#pragma once

#include "base/text.h"

struct call;

enum command_flag {
    /* The ACL categories that have members here. Whatever is not fast is slow. */
    IN_PUBSUB = 1 << 0,
    IN_ADMIN = 1 << 1,
    IN_FAST = 1 << 2,
    IN_DANGEROUS = 1 << 3,
    IN_CONNECTION = 1 << 4,

    NO_AUTH = 1 << 5,    /* runs before authentication, and no ACL rule forbids it */
    SUBSCRIBED = 1 << 6, /* runs on a RESP2 connection that has subscriptions */
    GUARDED = 1 << 7,    /* refused to other hosts under the protected default */
    FOR_PEERS = 1 << 8,  /* it may show that the caller is a supervisor */
    ALIAS = 1 << 9,      /* another name for the entry before it, under the same ACL rules */
    QUICK = 1 << 10,     /* so cheap that the clock is not read after each one */
};

enum {
    MAX_COMMANDS = 128
};

struct command {
    const char *name; /* "ping", or "sentinel|masters". Subcommands follow their parent */
    int arity;        /* the number of words, the names included; if negative, the least */
    unsigned flags;
    void (*run)(struct call *call); /* null for a parent that needs a subcommand */
    const char *arguments;
    const char *help;
};

extern const struct command commands[];
extern const size_t command_count;

#define FOR_EACH_COMMAND(command) \
    for (const struct command *command = commands; (command) < commands + command_count; (command)++)

/* By its full name in any letter case, or null. Not for the hot path: see catalog.h. */
const struct command *command_named(struct slice name);

/* Null for a command that is no subcommand. */
const struct command *command_parent(const struct command *command);
size_t command_child_count(const struct command *command);

/* The part of the name after the bar, if there is one. */
const char *command_word(const struct command *command);
bool command_takes(const struct command *command, size_t word_count);

/* All the categories that a rule may name. Those of data servers are empty here. Ends with null. */
extern const char *const command_categories[];
bool command_category_exists(struct slice category);
bool command_is_in(const struct command *command, struct slice category);
