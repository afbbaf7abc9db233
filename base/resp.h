/* Reading the Redis protocol, versions 2 and 3. base/resp_write.h writes it.
 *
 * The readers take all the bytes not yet consumed, starting at a message. After RESP_INCOMPLETE, call again with the
 * same bytes and more, at any address: the progress records how far they were checked, so the work stays linear. */
#pragma once

#include "base/words.h"

enum resp_status {
    RESP_COMPLETE,
    RESP_INCOMPLETE,
    RESP_INVALID, /* the connection cannot go on */
};

/* One per connection; starts as zeros, and is zeros again after each complete message. */
struct resp_progress {
    uint32_t checked; /* bytes */
    uint32_t missing; /* values */
};

/* Each below 2 GiB. */
struct resp_limits {
    size_t words;        /* in one request */
    size_t bytes;        /* of one request, framing included */
    size_t inline_bytes; /* of an inline request */
};

/* Reads one request, an array of bulks or an inline line, and sets *used to its length. The words point into the input
 * or into the list, which all connections may share, and are not terminated. An empty line or array is complete and has
 * no words. The error is stock's text, such as "Protocol error: invalid bulk length". */
enum resp_status resp_read_request(struct resp_progress *progress, struct slice input, const struct resp_limits *limits,
                                   struct words *words, size_t *used, struct error *error);

/* Finds the end of one reply of at most max_bytes, and sets *reply to all of it, for resp_next. */
enum resp_status resp_read_reply(struct resp_progress *progress, struct slice input, size_t max_bytes,
                                 struct slice *reply, struct error *error);

enum resp_type {
    RESP_NULL,
    RESP_STATUS,
    RESP_ERROR,
    RESP_INTEGER, /* also a boolean */
    RESP_BULK,    /* also a verbatim string without its format, a double or a big number */
    RESP_ARRAY,   /* also a set */
    RESP_MAP,
    RESP_PUSH,
};

struct resp_value {
    enum resp_type type;
    struct slice text; /* of a status, error or bulk; else empty */
    int64_t number;    /* an integer, or how many values follow as the elements: for a map, twice its pairs */
};

/* Takes the next value from a complete reply. An aggregate's elements are the values after it. False at the end. */
bool resp_next(struct slice *rest, struct resp_value *value);

/* Takes only the header of an array ('*') or a bulk ('$'), for a reader that lets the rest stream through. False if it
 * is incomplete, negative or anything else. */
bool resp_take_header(struct slice *rest, char type, int64_t *count);

/* Passes over that many values, with all their elements. */
void resp_skip(struct slice *rest, int64_t count);
