#include "base/buffer.h"

#include "base/memory.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_ROOM = 128
};

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra;
    size_t doubled = buffer->room ? buffer->room * 2 : FIRST_ROOM;
    buffer->room = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->room, 1);
}

void buffer_add_integer(struct buffer *buffer, int64_t value)
{
    buffer->length += text_write_integer(buffer_reserve(buffer, INTEGER_SIZE), value);
}

void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = buffer_reserve(buffer, 1);
    size_t room = buffer->room - buffer->length;
    int length = vsnprintf(end, room, format, arguments);
    assert(length >= 0);
    if ((size_t)length >= room)
        vsnprintf(buffer_reserve(buffer, (size_t)length + 1), (size_t)length + 1, format, again);
    va_end(again);
    buffer->length += (size_t)length;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(buffer, format, arguments);
    va_end(arguments);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void buffer_drop(struct buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    if (length == buffer->length) {
        buffer_free(buffer);
    } else if (length > 0) {
        buffer->length -= length;
        memmove(buffer->data, buffer->data + length, buffer->length);
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){};
}
