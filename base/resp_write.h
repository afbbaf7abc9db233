/* Writing the Redis protocol. Each function appends one value, or the header of an aggregate. */
#pragma once

#include "base/buffer.h"

enum resp_version {
    RESP2 = 2,
    RESP3 = 3
};

/* Line breaks in the text become blanks. An error starts with its code: "ERR no such thing". */
void resp_add_status(struct buffer *out, const char *text);
[[gnu::format(printf, 2, 3)]] void resp_add_error(struct buffer *out, const char *format, ...);

void resp_add_integer(struct buffer *out, int64_t value);
void resp_add_bulk(struct buffer *out, struct slice bytes);
void resp_add_bulk_integer(struct buffer *out, int64_t value);

static inline void resp_add_bulk_text(struct buffer *out, const char *text)
{
    resp_add_bulk(out, (struct slice){text, strlen(text)});
}

void resp_add_array(struct buffer *out, size_t count);

/* In RESP2 these three are arrays. */
void resp_add_map(struct buffer *out, enum resp_version version, size_t pairs);
void resp_add_set(struct buffer *out, enum resp_version version, size_t count);
void resp_add_push(struct buffer *out, enum resp_version version, size_t count);

/* In RESP2, the null bulk and the null array. */
void resp_add_null(struct buffer *out, enum resp_version version);
void resp_add_null_array(struct buffer *out, enum resp_version version);

/* Plain text, as INFO gives. In RESP2, a bulk. */
void resp_add_verbatim(struct buffer *out, enum resp_version version, struct slice text);

/* A request. The list ends at the first null: RESP_ADD_COMMAND(out, "CLIENT", "SETNAME", name). */
void resp_add_command(struct buffer *out, const char *const *words);
#define RESP_ADD_COMMAND(out, ...) resp_add_command(out, (const char *const[]){__VA_ARGS__, nullptr})
