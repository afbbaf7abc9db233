/* Brings the text of sentinel.conf up to date. It touches only the lines of state and those that a command changed, so
 * other edits survive and nothing is copied in from another file. No I/O, and nothing shared: any thread may run it. */
#pragma once

#include "base/buffer.h"
#include "conf/ledger.h"

/* What the file should say. All zeros is an empty plan. */
struct plan {
    struct section *sections;
    int64_t revision;
};

/* These copy what they need. record and settings are null for a group that was removed. */
void plan_set_supervisor(struct plan *plan, const struct ledger *ledger, const char *id, int64_t current_epoch);
void plan_set_group(struct plan *plan, const struct ledger *ledger, const struct account *account,
                    const struct group_record *record, const struct group_settings *settings);
void plan_drop_group(struct plan *plan, const char *name);
void plan_free(struct plan *plan);

void rewrite_text(struct plan *plan, struct slice text, struct buffer *out);

/* Reduces a rewritten text to what stock can read, and adds the names of the directives that had to go. */
void rewrite_for_stock(const struct config *config, struct slice text, struct buffer *out, struct names *left_out);
