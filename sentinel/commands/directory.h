/* Finds the command that a request names, under the names that rename-command has left. */
#pragma once

#include "base/error.h"
#include "conf/setting.h"
#include "sentinel/commands/table.h"

enum {
    DIRECTORY_SIZE = 4 * MAX_COMMANDS
};

struct directory {
    struct directory_entry {
        struct slice word;
        const struct command *parent, *command;
    } entries[DIRECTORY_SIZE];
    struct slice words[MAX_COMMANDS]; /* by place in the table; empty for a command that was removed */
};

/* Borrows the new names. */
bool directory_init(struct directory *directory, const struct directives *renames, struct error *error);

/* parent is null for a request's first word. */
const struct command *directory_find(const struct directory *directory, const struct command *parent,
                                     struct slice word);
bool directory_has(const struct directory *directory, const struct command *command);
