/* What survives a restart: the state directory, and sentinel.conf kept current.
 *
 * Start-up: config_load; chdir; store_open; store_settle for each disputed group; supervisor_new and
 * supervisor_add_group from the config; store_start. No thread exists before store_start, so the process may
 * daemonize until then. From then on nothing here blocks, but for store_close and store_reload_secrets. */
#pragma once

#include "conf/config.h"
#include "election/supervisor.h"

struct ev_loop;
struct store;

/* Chooses, creates and locks the state directory, and merges the state into config, which must outlive the store.
 * config->id is set afterwards, and config->notes says what was believed. An observer gets a new id and the file's
 * groups, touches no file, and all its saves succeed. */
struct store *store_open(struct config *config, bool observe, struct error *error);

/* Absolute; null for an observer. Others may keep files of their own in it. */
const char *store_directory(const struct store *store);

/* Leaves the winner in group->record, and adds a note. */
void store_settle(struct store *store, struct group_config *group, bool saved_primary_answers_as_one);

/* Called from the loop, never from inside a call to the store. error is null on success. */
typedef void store_done(void *context, const char *error);

struct store_hooks {
    store_done *saved;                                /* pass it on as INPUT_SAVED */
    void (*warn)(void *context, const char *message); /* for the log */
    void *context;
};

/* Saves everything once, and waits for the disk. */
bool store_start(struct store *store, struct supervisor *supervisor, struct ev_loop *loop,
                 const struct store_hooks *hooks, struct error *error);

/* Carries out EFFECT_SAVE. */
void store_save(struct store *store);

/* Finishes what is being written, and calls nothing back. Call it before supervisor_free. Null is allowed. */
void store_close(struct store *store);

/* The operator's changes. These only record: follow them with store_sync. */

/* SENTINEL SET, or SENTINEL CONFIG SET if group is null: parses the words into group->settings or the config. */
bool store_set(struct store *store, struct group *group, const struct setting *setting, const struct slice *words,
               size_t count, struct error *error);

/* After supervisor_add_group, and before supervisor_remove_group. */
void store_note_added(struct store *store, const struct group *group);
void store_note_removed(struct store *store, const struct group *group);

/* After ACL SETUSER or DELUSER without an aclfile. Each line is a name and its rules, separated by blanks. */
void store_note_users(struct store *store, const char *const *lines, size_t count);

/* Calls supervisor_request_save, so effects follow. `done` runs once all changes so far are in the state. It also
 * waits for sentinel.conf, if that is being kept current and there are few groups or `flush` is set (FLUSHCONFIG).
 * Only a flush fails because that file could not be written. */
void store_sync(struct store *store, bool flush, int64_t now_ms, store_done *done, void *context);

/* Drops the calls that wait with this context, as when a client leaves. */
void store_cancel(struct store *store, void *context);

/* SIGHUP: reads every secret file again, all or nothing. Calls `changed` for each group whose password changed, and
 * with null if the password for peers did; it may call the core. The others are simply new in the config. */
bool store_reload_secrets(struct store *store, void (*changed)(void *context, struct group *group), void *context,
                          struct error *error);

/* --check and --export-stock. They only read, so they work beside a running Picket. */

/* Merges the state into config as store_open would, so config->notes says what a start would believe. */
bool store_check(struct config *config, struct error *error);

/* Prints the main file for stock, with the current topology. config->notes names what had to be left out. */
bool store_export_stock(struct config *config, FILE *out, struct error *error);
