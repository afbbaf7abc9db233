/* Finds the command that a request names, under the names that rename-command has left. */
#pragma once

#include "base/error.h"
#include "conf/setting.h"
#include "sentinel/commands/table.h"

enum {
    CATALOG_SIZE = 4 * MAX_COMMANDS
};

struct catalog {
    struct catalog_entry {
        struct slice word;
        const struct command *parent, *command;
    } entries[CATALOG_SIZE];
    struct slice words[MAX_COMMANDS]; /* by place in the table; empty for a command that was removed */
};

/* Borrows the new names. */
bool catalog_init(struct catalog *catalog, const struct directives *renames, struct error *error);

/* parent is null for a request's first word. */
const struct command *catalog_find(const struct catalog *catalog, const struct command *parent, struct slice word);
bool catalog_has(const struct catalog *catalog, const struct command *command);
