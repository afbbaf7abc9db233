/* Patterns as Redis reads them: * ? [abc] [^abc] [a-z], and \ before a character to take it as it is. */
#pragma once

#include "base/text.h"

/* Takes at most pattern length times text length steps. */
bool glob_matches(struct slice pattern, struct slice text);
bool glob_matches_nocase(struct slice pattern, struct slice text);
