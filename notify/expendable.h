/* Journals whose damage is no reason to leave the groups unwatched. */
#pragma once

#include "net/journal.h"

/* Opens the file that is named after the options' kind. One that cannot be read is moved aside, with a line in the log
 * that speaks of "the <contents>". Null if that fails too. */
struct journal *expendable_open(const char *directory, struct journal_options options, const char *contents,
                                struct error *error);
