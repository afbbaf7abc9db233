/* Keeps sentinel.conf current: a little after the state changes, on a thread of its own, many changes at a time. */
#pragma once

#include "conf/ledger.h"
#include "election/supervisor.h"

struct ev_loop;
struct rewriter;

struct rewriter_hooks {
    void (*began)(void *context);
    void (*ended)(void *context, int64_t revision, const char *error);
    void *context;
};

/* Rewrites the file once, and waits for that; null if it fails. A full disk only
 * calls `ended`, and is tried again. Takes over config->text. */
struct rewriter *rewriter_start(struct config *config, const struct ledger *ledger, const struct supervisor *supervisor,
                                struct ev_loop *loop, const struct rewriter_hooks *hooks, struct error *error);

/* The lines of this group, or with "" the supervisor's own, may be out of date. */
void rewriter_note(struct rewriter *rewriter, const char *name);

/* Arranges a rewrite that begins after this call. */
void rewriter_schedule(struct rewriter *rewriter, bool urgent);

/* Writes what is outstanding, and calls no hook. Null is allowed. */
void rewriter_close(struct rewriter *rewriter);
