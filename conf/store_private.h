/* Shared by the files that implement conf/store.h. */
#pragma once

#include "conf/ledger.h"
#include "conf/store.h"

struct store {
    struct config *config;
    char *directory;
    int lock_fd;
    struct journal *journal; /* null for an observer */
    struct ledger ledger;
    struct rewriter *rewriter; /* null unless the file is kept current */
    struct supervisor *supervisor;
    struct store_hooks hooks;
    struct worker *worker; /* reports the saves that need no disk */
    bool started, full, closing, rewrite_failing;

    /* The callers of store_sync, by what they wait for. */
    struct sync *before_save, *in_save, *before_rewrite, *in_rewrite, *due;
};

/* Reads the state in the directory, if there is any, and merges it into the config. Null on failure. */
struct journal *store_load(struct config *config, const char *directory, struct ledger *ledger, struct error *error);

/* Marks the group's account, or with "" the supervisor's, for the state and for the file. */
struct account *store_touch(struct store *store, const char *name);
