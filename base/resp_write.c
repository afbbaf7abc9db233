#include "base/resp_write.h"

enum {
    HEADER_SIZE = 1 + INTEGER_SIZE + 2
};

static inline char *put_line_end(char *at)
{
    at[0] = '\r';
    at[1] = '\n';
    return at + 2;
}

static inline char *put_header(char *at, char type, int64_t number)
{
    *at++ = type;
    if (number >= 0 && number < 10)
        *at++ = (char)('0' + number);
    else
        at += text_write_integer(at, number);
    return put_line_end(at);
}

static void add_header(struct buffer *out, char type, int64_t number)
{
    char *end = put_header(buffer_reserve(out, HEADER_SIZE), type, number);
    out->length = (size_t)(end - out->data);
}

static void end_line(struct buffer *out, size_t start)
{
    for (size_t i = start; i < out->length; i++)
        if (out->data[i] == '\r' || out->data[i] == '\n')
            out->data[i] = ' ';
    buffer_add_text(out, "\r\n");
}

void resp_add_status(struct buffer *out, const char *text)
{
    size_t start = out->length;
    buffer_add_byte(out, '+');
    buffer_add_text(out, text);
    end_line(out, start);
}

void resp_add_error(struct buffer *out, const char *format, ...)
{
    size_t start = out->length;
    buffer_add_byte(out, '-');
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(out, format, arguments);
    va_end(arguments);
    end_line(out, start);
}

void resp_add_integer(struct buffer *out, int64_t value)
{
    add_header(out, ':', value);
}

void resp_add_bulk(struct buffer *out, struct slice bytes)
{
    char *at = put_header(buffer_reserve(out, HEADER_SIZE + bytes.length + 2), '$', (int64_t)bytes.length);
    if (bytes.length > 0)
        memcpy(at, bytes.data, bytes.length);
    out->length = (size_t)(put_line_end(at + bytes.length) - out->data);
}

void resp_add_bulk_integer(struct buffer *out, int64_t value)
{
    char digits[INTEGER_SIZE];
    resp_add_bulk(out, (struct slice){digits, text_write_integer(digits, value)});
}

void resp_add_array(struct buffer *out, size_t count)
{
    add_header(out, '*', (int64_t)count);
}

void resp_add_map(struct buffer *out, enum resp_version version, size_t pairs)
{
    if (version == RESP3)
        add_header(out, '%', (int64_t)pairs);
    else
        resp_add_array(out, pairs * 2);
}

void resp_add_set(struct buffer *out, enum resp_version version, size_t count)
{
    add_header(out, version == RESP3 ? '~' : '*', (int64_t)count);
}

void resp_add_push(struct buffer *out, enum resp_version version, size_t count)
{
    add_header(out, version == RESP3 ? '>' : '*', (int64_t)count);
}

void resp_add_null(struct buffer *out, enum resp_version version)
{
    buffer_add_text(out, version == RESP3 ? "_\r\n" : "$-1\r\n");
}

void resp_add_null_array(struct buffer *out, enum resp_version version)
{
    buffer_add_text(out, version == RESP3 ? "_\r\n" : "*-1\r\n");
}

void resp_add_verbatim(struct buffer *out, enum resp_version version, struct slice text)
{
    const char *format = version == RESP3 ? "txt:" : "";
    add_header(out, version == RESP3 ? '=' : '$', (int64_t)(strlen(format) + text.length));
    buffer_add_text(out, format);
    buffer_add_slice(out, text);
    buffer_add_text(out, "\r\n");
}

void resp_add_command(struct buffer *out, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    resp_add_array(out, count);
    for (size_t i = 0; i < count; i++)
        resp_add_bulk_text(out, words[i]);
}
