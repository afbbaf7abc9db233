/* Text that may be anything, such as a group's name, on its way into JSON. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* A string in which each byte that is not UTF-8 has become U+FFFD. Null gives null. */
json_t *json_text(const char *text);

/* The string under that key, or "". */
const char *json_text_at(const json_t *object, const char *key);

/* Compact, in the order of insertion. Takes over the reference. */
void json_append(struct buffer *out, json_t *value);

/* A string that keeps every byte, and the bytes again, which the caller frees. Null gives null. */
json_t *json_from_bytes(const char *bytes);
char *json_to_bytes(const json_t *value);

/* RFC 3339 in UTC, with milliseconds. */
json_t *json_time(int64_t wall_ms);

/* Takes over a report's next page, adds its lists and its cursor to the report, and returns that.
 * With a null report, the page becomes it. */
json_t *json_join_page(json_t *report, json_t *page);
