/* A growing run of bytes. All zeros is an empty buffer, which holds no memory. Callers bound its size. */
#pragma once

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

struct buffer {
    char *data; /* not terminated; null until something is added */
    size_t length;
    size_t room;
};

/* For buffer_reserve. */
void buffer_grow(struct buffer *buffer, size_t extra);

/* Returns where the next `extra` bytes go. Add what was written to length. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->room - buffer->length < extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

/* The bytes must not lie in the buffer itself. */
static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), bytes, length);
    buffer->length += length;
}

static inline void buffer_add_slice(struct buffer *buffer, struct slice slice)
{
    buffer_add(buffer, slice.data, slice.length);
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    buffer_add(buffer, &byte, 1);
}

/* Good until the buffer next changes. Its data is never null. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : "", buffer->length};
}

void buffer_add_integer(struct buffer *buffer, int64_t value);
[[gnu::format(printf, 2, 3)]] void buffer_format(struct buffer *buffer, const char *format, ...);
[[gnu::format(printf, 2, 0)]] void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments);

/* The contents with a zero byte after them, which length does not count. Good until the buffer next changes. */
char *buffer_text(struct buffer *buffer);

/* Removes bytes from the front. Removing them all releases the memory. */
void buffer_drop(struct buffer *buffer, size_t length);

/* Leaves it empty and usable. */
void buffer_free(struct buffer *buffer);
