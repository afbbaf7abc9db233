/* The command line. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdio.h>

enum action {
    ACTION_RUN,
    ACTION_OBSERVE,
    ACTION_CHECK,
    ACTION_EXPORT_STOCK,
    ACTION_VERSION,
    ACTION_HELP,
};

struct arguments {
    enum action action;
    const char *path;     /* null only for the version and the help */
    bool read_input;      /* "-": more lines come on standard input */
    const char **options; /* "--directive", "word", ...; owns the array but not the text */
    size_t option_count;
};

/* Call arguments_free whatever the result. */
bool arguments_parse(int argc, const char *const *argv, struct arguments *arguments, struct error *error);
void arguments_free(struct arguments *arguments);
void arguments_print_usage(FILE *out);
