/* A durable, bounded map from keys to JSON values, kept in one file as a checksummed log.
 *
 * A commit costs what changed and one fdatasync, on a thread of the journal's own, and is all or nothing. The file's
 * space is reserved ahead, so a full disk does not stop commits. One process at a time may write: hold a lock. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stddef.h>

struct ev_loop;
struct journal;

struct journal_options {
    const char *path;
    const char *kind; /* one word, checked when reading: "state" */
    int version;      /* a file of another version is refused */
    size_t max_bytes; /* of all keys and values as JSON */
};

/* Reads the file, if there is one; writes nothing and starts no thread. A torn last commit is dropped. Null if there
 * is other damage. */
struct journal *journal_open(const struct journal_options *options, struct error *error);

/* Writes the content as it is now, waiting for the disk, and gets ready for commits. If that fails, the next commit
 * tries again. */
bool journal_start(struct journal *journal, struct ev_loop *loop, struct error *error);

/* Waits for the commit under way, and calls nothing back. What was not committed is lost. Null is allowed. */
void journal_close(struct journal *journal);

/* Reading sees changes at once, committed or not. Keys are UTF-8. */

/* A new reference, or null. */
json_t *journal_get(const struct journal *journal, const char *key);

/* Keys in the order in which they were first put. Null gives the first, and follows the last. */
const char *journal_next_key(const struct journal *journal, const char *key);
size_t journal_count(const struct journal *journal);

/* Takes over the reference to value. False, changing nothing, if it would pass max_bytes. */
bool journal_put(struct journal *journal, const char *key, json_t *value);
void journal_remove(struct journal *journal, const char *key);

/* Makes every change so far durable, then calls done, which may be null, from the loop; error is null on success.
 * Commits asked for during another share the next. After a failure the changes stay, and go with the next commit. */
typedef void journal_done(void *context, const char *error);
void journal_commit(struct journal *journal, journal_done *done, void *context);

/* Whether something has not been committed, or the last commit failed. */
bool journal_has_changes(const struct journal *journal);

/* For exit. Blocks until the commits asked for are done and called back, then writes what is left. A journal
 * that was never started is left as it is. */
void journal_flush(struct journal *journal);
