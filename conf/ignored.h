/* Directives of the data server, which stock's sentinel.conf may hold too. */
#pragma once

#include "base/text.h"

/* Each name is followed by a blank. */
extern const char ignored_directives[];

bool directive_is_ignored(struct slice name);
