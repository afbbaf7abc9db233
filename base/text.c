#include "base/text.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

bool slice_equals(struct slice slice, const char *text)
{
    return slice.length == strlen(text) && slice_starts_with(slice, text);
}

bool slice_equals_nocase(struct slice slice, const char *text)
{
    return slice.length == strlen(text) && (slice.length == 0 || strncasecmp(slice.data, text, slice.length) == 0);
}

bool slice_starts_with(struct slice slice, const char *prefix)
{
    size_t length = strlen(prefix);
    return length == 0 || (slice.length >= length && memcmp(slice.data, prefix, length) == 0);
}

struct slice slice_cut(struct slice *rest, char separator)
{
    struct slice head = *rest;
    if (rest->length == 0)
        return head;
    const char *found = memchr(rest->data, separator, rest->length);
    if (found)
        head.length = (size_t)(found - rest->data);
    size_t used = head.length + (found ? 1 : 0);
    *rest = (struct slice){rest->data + used, rest->length - used};
    return head;
}

bool slice_to_integer(struct slice slice, int64_t *value)
{
    bool negative = slice.length > 0 && slice.data[0] == '-';
    if (slice.length == (size_t)negative)
        return false;
    int64_t sum = 0;
    for (size_t i = negative; i < slice.length; i++) {
        int digit = slice.data[i] - '0';
        if (digit < 0 || digit > 9 || ckd_mul(&sum, sum, 10) || ckd_add(&sum, sum, negative ? -digit : digit))
            return false;
    }
    *value = sum;
    return true;
}

size_t text_write_integer(char out[INTEGER_SIZE], int64_t value)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    size_t length = value < 0 ? 2 : 1;
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10)
        length++;
    char *digit = out + length;
    *digit = '\0';
    do {
        *--digit = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (value < 0)
        out[0] = '-';
    return length;
}

bool slice_copy(struct slice slice, char *out, size_t size)
{
    if (slice.length >= size || (slice.length > 0 && memchr(slice.data, '\0', slice.length)))
        return false;
    if (slice.length > 0)
        memcpy(out, slice.data, slice.length);
    out[slice.length] = '\0';
    return true;
}

char *text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return out;
}
