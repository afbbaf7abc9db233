/* Small operations on text that need not end in a zero byte. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Bytes that someone else owns. */
struct slice {
    const char *data;
    size_t length;
};

struct slice slice_of(const char *text);
bool slice_equals(struct slice slice, const char *text);
bool slice_equals_nocase(struct slice slice, const char *text);
bool slice_starts_with(struct slice slice, const char *prefix);

/* All but the first `count` bytes, which it must have. */
static inline struct slice slice_after(struct slice slice, size_t count)
{
    return (struct slice){slice.data + count, slice.length - count};
}

/* Returns what comes before the first separator, or everything, and leaves the remainder in rest. */
struct slice slice_cut(struct slice *rest, char separator);

/* Whole decimal numbers only: no blanks, plus sign, unit or overflow. */
bool slice_to_integer(struct slice slice, int64_t *value);

enum {
    INTEGER_SIZE = 21 /* any int64_t in decimal, and a terminator */
};

/* Writes the number and a terminator, and returns its length. Several times faster than printf. */
size_t text_write_integer(char out[INTEGER_SIZE], int64_t value);

/* Copies and terminates. False, with nothing written, if it does not fit or holds a zero byte. */
bool slice_copy(struct slice slice, char *out, size_t size);

/* Formats into a fixed array, cutting what does not fit. Returns out. */
[[gnu::format(printf, 3, 4)]] char *text_format(char *out, size_t size, const char *format, ...);

/* Copies into an array, cutting what does not fit. */
#define TEXT_SET(array, text) text_format(array, sizeof(array), "%s", text)
