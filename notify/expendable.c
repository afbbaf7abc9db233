#include "notify/expendable.h"

#include "base/memory.h"
#include "notify/log.h"

#include <stdio.h>
#include <stdlib.h>

struct journal *expendable_open(const char *directory, struct journal_options options, const char *contents,
                                struct error *error)
{
    char *path = memory_format("%s/%s", directory, options.kind), *aside = memory_format("%s.damaged", path);
    options.path = path;
    struct journal *journal = journal_open(&options, error);
    if (!journal && rename(path, aside) == 0) {
        log_line(LEVEL_WARNING, "The %s were dropped, and their file moved to %s: %s", contents, aside, error->message);
        journal = journal_open(&options, error);
    }
    free(path);
    free(aside);
    return journal;
}
