#include "notify/json_text.h"

#include "base/memory.h"

#include <time.h>

/* 0 if no valid character starts there. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return 1;
    size_t length = text[0] >= 0xf8 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : text[0] >= 0xc0 ? 2 : 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

static json_t *string_from(struct buffer *text)
{
    json_t *string = json_string(buffer_text(text));
    buffer_free(text);
    return string;
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string || !text)
        return string;
    struct buffer clean = {};
    while (*text) {
        size_t length = character_length((const unsigned char *)text);
        buffer_add_slice(&clean, length ? (struct slice){text, length} : slice_of("\xef\xbf\xbd"));
        text += length ? length : 1;
    }
    return string_from(&clean);
}

const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static int append_bytes(const char *bytes, size_t length, void *out)
{
    buffer_add(out, bytes, length);
    return 0;
}

void json_append(struct buffer *out, json_t *value)
{
    json_dump_callback(value, append_bytes, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

/* Each byte stands as the character with its number. */
json_t *json_from_bytes(const char *bytes)
{
    if (!bytes)
        return nullptr;
    struct buffer text = {};
    for (const unsigned char *at = (const unsigned char *)bytes; *at; at++) {
        if (*at >= 0x80)
            buffer_add_byte(&text, (char)(0xc0 | *at >> 6));
        buffer_add_byte(&text, (char)(*at >= 0x80 ? *at & 0xbf : *at));
    }
    return string_from(&text);
}

char *json_to_bytes(const json_t *value)
{
    char *bytes = memory_copy_text(json_string_value(value));
    if (!bytes)
        return nullptr;
    char *out = bytes;
    for (const unsigned char *at = (const unsigned char *)bytes; *at; at++) {
        bool pair = *at >= 0x80 && at[1];
        *out++ = (char)(pair ? at[0] << 6 | (at[1] & 0x3f) : *at);
        at += pair;
    }
    *out = '\0';
    return bytes;
}

json_t *json_time(int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm parts = {};
    gmtime_r(&seconds, &parts);
    return json_sprintf("%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                        parts.tm_hour, parts.tm_min, parts.tm_sec, (int)(wall_ms % 1000));
}

json_t *json_join_page(json_t *report, json_t *page)
{
    if (!report)
        return page;
    const char *key;
    json_t *value;
    json_object_foreach (page, key, value)
        if (json_is_array(value))
            json_array_extend(json_object_get(report, key), value);
    json_object_set(report, "next", json_object_get(page, "next"));
    json_decref(page);
    return report;
}
