/* What the operator changed by command, and what the file said at the time. With both, a later start can tell a file
 * that merely lacks a change from one that was edited since. No I/O. */
#pragma once

#include "conf/config.h"
#include "net/journal.h"

struct stamp {
    int64_t revision; /* counts all changes */
    bool for_file;    /* a rewrite puts it into the main file */
};

struct change {
    const struct setting *setting;
    char *value; /* from setting_render */
    char *base;  /* what the file gave; only a salted hash of a secret */
    struct stamp stamp;
    struct change *next;
};

enum presence {
    PRESENCE_LISTED, /* the group is there because the file says so */
    PRESENCE_ADDED,
    PRESENCE_REMOVED
};

/* One for each group, and one for the supervisor's own settings, whose name is empty. */
struct account {
    char *name;
    enum presence presence;
    struct stamp stamp;    /* of SENTINEL MONITOR or REMOVE */
    struct address listed; /* the monitor address as the operator last wrote it; port 0 if the file lacked the group */
    uint32_t known;        /* group_config.known at the last start */
    struct change *changes;

    /* Not saved. */
    bool outside_file;  /* a rewrite must leave the group's lines alone */
    uint64_t elsewhere; /* group_config.set_elsewhere */
    UT_hash_handle hh;
};

struct ledger {
    const struct config *config;
    bool rewriting;
    int64_t revision;
    int64_t file_revision; /* the highest that is known to have reached the file */
    size_t dropped;        /* groups that this start found deleted from the file */
    struct account *accounts;
    json_t *unsaved; /* a set of the accounts' names */
};

void ledger_init(struct ledger *ledger, const struct config *config, bool rewriting);
void ledger_free(struct ledger *ledger);

struct account *ledger_find(const struct ledger *ledger, const char *name);

/* Finds or adds it, and marks it for saving. */
struct account *ledger_touch(struct ledger *ledger, const char *name);
void ledger_drop(struct ledger *ledger, struct account *account);

/* Notes that a setting went from `before`, a rendered value, to what object now holds. */
void ledger_record(struct ledger *ledger, struct account *account, const struct setting *setting, const char *before,
                   const void *object);

/* Gives the change a new revision, and decides afresh whether it can go into the file. */
void ledger_restamp(struct ledger *ledger, const struct account *account, struct change *change, const void *object);
void ledger_stamp_presence(struct ledger *ledger, struct account *account, enum presence presence);

/* For a file that turns out not to be writable. */
void ledger_stop_rewriting(struct ledger *ledger);

struct change *account_find_change(const struct account *account, const struct setting *setting);
void account_drop_change(struct account *account, struct change *change);
bool change_has_base(const struct change *change, const char *rendered);

/* Of the supervisor's id and epoch, and of a group's record. */
#define SUPERVISOR_KEY "supervisor"
char *ledger_group_key(const char *name);

bool ledger_read(struct ledger *ledger, const struct journal *journal, struct error *error);

/* These put what has changed. False if the journal is full. */
bool ledger_write_revisions(const struct ledger *ledger, struct journal *journal);
bool ledger_write(struct ledger *ledger, struct journal *journal);
