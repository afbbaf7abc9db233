/* Turns a replication stream into commands that redis-cli --pipe can replay. It keeps the writes, with the SELECT,
 * MULTI and EXEC that they need, and drops PING, PUBLISH and REPLCONF. Values pass through, so no size is too large. */
#pragma once

#include "base/buffer.h"

/* How much of the output is whole commands and whole transactions. A file that is cut short is cut here. */
struct stream_mark {
    int64_t bytes;
    int64_t writes;
};

struct stream_filter {
    struct stream_mark whole;
    bool guessed_database; /* a write came before any SELECT, and its database was not known */
    bool full;             /* the output would have passed max_bytes: feed it no more */

    int64_t max_bytes, produced, writes;
    int64_t database, written_database; /* -1 if unknown */
    int64_t words_left, bytes_left;     /* of the command, and of the word */
    bool keeping;
    bool in_transaction, transaction_written;
};

/* database is that of commands before the first SELECT, or -1. */
void stream_filter_init(struct stream_filter *filter, int database, int64_t max_bytes);

/* Takes what it can from the front of input; offer the remainder again with more. False if it is not a stream. */
bool stream_filter_feed(struct stream_filter *filter, struct slice *input, struct buffer *out);

/* Whether everything so far is whole. */
bool stream_filter_is_settled(const struct stream_filter *filter);
