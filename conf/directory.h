/* Where the state lives. Everything here blocks. */
#pragma once

#include "conf/config.h"

/* The directory that a start would use, which need not exist yet. The caller frees it. */
char *directory_choose(const struct config *config);

/* Creates it if need be, makes it private and locks it. Returns the descriptor that holds the lock, or -1. */
int directory_claim(struct config *config, const char *directory, struct error *error);

/* Whether the main file may be, and can be, replaced. */
bool directory_allows_rewrite(const struct config *config);
