/* Decides, at start, between the file and the saved state. docs/state.md has the rules. No I/O. */
#pragma once

#include "conf/ledger.h"

/* Merges the journal into the config, and fills a new ledger. Fails only for a state that makes no sense. The id stays
 * null if neither has one. */
bool reconcile(struct config *config, struct ledger *ledger, const struct journal *journal, struct error *error);

void reconcile_settle(struct config *config, struct group_config *group, bool saved_primary_answers_as_one);
