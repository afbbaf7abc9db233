#include "base/resp.h"

enum {
    MAX_NUMBER_DIGITS = 10,
    MAX_REPLY_LINE = 8192, /* a status or an error */
};

static enum resp_status refuse(struct error *error, const char *why)
{
    error_set(error, "Protocol error: %s", why);
    return RESP_INVALID;
}

/* Takes a type byte, a length or count, and the line's end. */
static inline enum resp_status take_header(struct slice *rest, int64_t *number)
{
    bool negative = rest->length > 1 && rest->data[1] == '-';
    size_t first = negative ? 2 : 1;
    size_t at = first;
    int64_t sum = 0;
    for (; at < rest->length && rest->data[at] != '\r'; at++) {
        int digit = rest->data[at] - '0';
        if (digit < 0 || digit > 9 || at - first == MAX_NUMBER_DIGITS)
            return RESP_INVALID;
        sum = sum * 10 + digit;
    }
    if (at + 2 > rest->length)
        return RESP_INCOMPLETE;
    if (at == first || rest->data[at + 1] != '\n')
        return RESP_INVALID;
    *number = negative ? -sum : sum;
    *rest = slice_after(*rest, at + 2);
    return RESP_COMPLETE;
}

static inline enum resp_status take_payload(struct slice *rest, size_t length, struct slice *payload)
{
    if (rest->length < length + 2)
        return RESP_INCOMPLETE;
    if (rest->data[length] != '\r' || rest->data[length + 1] != '\n')
        return RESP_INVALID;
    *payload = (struct slice){rest->data, length};
    *rest = slice_after(*rest, length + 2);
    return RESP_COMPLETE;
}

static enum resp_status read_inline(struct resp_progress *progress, struct slice input,
                                    const struct resp_limits *limits, struct words *words, size_t *used,
                                    struct error *error)
{
    const char *end = memchr(input.data + progress->checked, '\n', input.length - progress->checked);
    size_t length = end ? (size_t)(end - input.data) : input.length;
    if (length > limits->inline_bytes)
        return refuse(error, "too big inline request");
    if (!end) {
        progress->checked = (uint32_t)length;
        return RESP_INCOMPLETE;
    }
    *progress = (struct resp_progress){};
    *used = length + 1;
    if (!words_split(words, (struct slice){input.data, length}, error))
        return refuse(error, "unbalanced quotes in request");
    return words->count > limits->words ? refuse(error, "invalid multibulk length") : RESP_COMPLETE;
}

static inline enum resp_status take_word(struct slice *rest, const char *start, size_t max_bytes, struct slice *word,
                                         struct error *error)
{
    if (rest->length == 0)
        return RESP_INCOMPLETE;
    if (rest->data[0] != '$') {
        error_set(error, "Protocol error: expected '$', got '%c'", rest->data[0] ? rest->data[0] : ' ');
        return RESP_INVALID;
    }
    int64_t length = 0;
    enum resp_status status = take_header(rest, &length);
    if (status == RESP_INCOMPLETE)
        return status;
    if (status == RESP_INVALID || length < 0 || rest->data - start + length + 2 > (int64_t)max_bytes)
        return refuse(error, "invalid bulk length");
    status = take_payload(rest, (size_t)length, word);
    return status == RESP_INVALID ? refuse(error, "invalid CRLF in request") : status;
}

/* Collects the words from where the progress left off. */
static enum resp_status read_array(struct resp_progress *progress, struct slice input, const struct resp_limits *limits,
                                   struct words *words, size_t *used, struct error *error)
{
    struct slice rest = slice_after(input, progress->checked);
    int64_t missing = progress->missing;
    if (progress->checked == 0) {
        enum resp_status status = take_header(&rest, &missing);
        if (status == RESP_INCOMPLETE)
            return status;
        if (status == RESP_INVALID || missing > (int64_t)limits->words)
            return refuse(error, "invalid multibulk length");
    }
    words->count = 0;
    for (; missing > 0; missing--) {
        *progress = (struct resp_progress){(uint32_t)(rest.data - input.data), (uint32_t)missing};
        struct slice word;
        enum resp_status status = take_word(&rest, input.data, limits->bytes, &word, error);
        if (status != RESP_COMPLETE)
            return status;
        words_add(words, word);
    }
    *progress = (struct resp_progress){};
    *used = (size_t)(rest.data - input.data);
    return RESP_COMPLETE;
}

enum resp_status resp_read_request(struct resp_progress *progress, struct slice input, const struct resp_limits *limits,
                                   struct words *words, size_t *used, struct error *error)
{
    if (input.length == 0)
        return RESP_INCOMPLETE;
    if (input.data[0] != '*')
        return read_inline(progress, input, limits, words, used, error);
    if (progress->checked > 0) {
        /* The earlier words have moved since. Once the end is here, one more pass collects them all. */
        enum resp_status status = read_array(progress, input, limits, words, used, error);
        if (status != RESP_COMPLETE)
            return status;
    }
    return read_array(progress, input, limits, words, used, error);
}

static enum resp_status take_line(struct slice *rest, enum resp_type type, struct resp_value *value)
{
    const char *end = memchr(rest->data, '\r', rest->length < MAX_REPLY_LINE ? rest->length : MAX_REPLY_LINE);
    if (!end)
        return rest->length < MAX_REPLY_LINE ? RESP_INCOMPLETE : RESP_INVALID;
    value->type = type;
    *rest = slice_after(*rest, 1);
    return take_payload(rest, (size_t)(end - rest->data), &value->text);
}

static enum resp_status take_number(struct slice *rest, struct resp_value *value)
{
    bool boolean = rest->data[0] == '#';
    enum resp_status status = take_line(rest, RESP_INTEGER, value);
    struct slice text = value->text;
    value->text = slice_of("");
    if (status != RESP_COMPLETE)
        return status;
    value->number = slice_equals(text, "t");
    bool valid = boolean ? value->number || slice_equals(text, "f") : slice_to_integer(text, &value->number);
    return valid ? RESP_COMPLETE : RESP_INVALID;
}

static enum resp_status take_counted(struct slice *rest, enum resp_type type, struct resp_value *value)
{
    enum resp_status status = take_header(rest, &value->number);
    if (status != RESP_COMPLETE)
        return status;
    if (value->number < -1)
        return RESP_INVALID;
    value->type = value->number == -1 ? RESP_NULL : type;
    if (value->type == RESP_NULL)
        value->number = 0;
    if (type == RESP_MAP)
        value->number *= 2;
    return RESP_COMPLETE;
}

/* When only the payload is missing, value->number is its length. */
static enum resp_status take_bulk(struct slice *rest, enum resp_type type, struct resp_value *value)
{
    const size_t format_length = rest->data[0] == '=' ? strlen("txt:") : 0;
    enum resp_status status = take_counted(rest, type, value);
    if (status != RESP_COMPLETE || value->type == RESP_NULL)
        return status;
    if ((size_t)value->number < format_length)
        return RESP_INVALID;
    status = take_payload(rest, (size_t)value->number, &value->text);
    if (status == RESP_COMPLETE) {
        value->text = slice_after(value->text, format_length);
        value->number = 0;
    }
    return status;
}

static enum resp_status take_value(struct slice *rest, struct resp_value *value)
{
    *value = (struct resp_value){.text = {"", 0}};
    if (rest->length == 0)
        return RESP_INCOMPLETE;
    switch (rest->data[0]) {
    case '+':
        return take_line(rest, RESP_STATUS, value);
    case '-':
        return take_line(rest, RESP_ERROR, value);
    case ',':
    case '(':
        return take_line(rest, RESP_BULK, value);
    case '_':
        return take_line(rest, RESP_NULL, value);
    case ':':
    case '#':
        return take_number(rest, value);
    case '$':
    case '=':
        return take_bulk(rest, RESP_BULK, value);
    case '!':
        return take_bulk(rest, RESP_ERROR, value);
    case '*':
    case '~':
        return take_counted(rest, RESP_ARRAY, value);
    case '%':
        return take_counted(rest, RESP_MAP, value);
    case '>':
        return take_counted(rest, RESP_PUSH, value);
    default:
        return RESP_INVALID;
    }
}

static int64_t elements_of(const struct resp_value *value)
{
    return value->type == RESP_ARRAY || value->type == RESP_MAP || value->type == RESP_PUSH ? value->number : 0;
}

/* Counting the values still to come needs no stack, so nesting is limited only by size. */
enum resp_status resp_read_reply(struct resp_progress *progress, struct slice input, size_t max_bytes,
                                 struct slice *reply, struct error *error)
{
    struct slice rest = slice_after(input, progress->checked);
    int64_t missing = progress->checked ? progress->missing : 1;
    while (missing > 0) {
        *progress = (struct resp_progress){(uint32_t)(rest.data - input.data), (uint32_t)missing};
        struct resp_value value;
        enum resp_status status = take_value(&rest, &value);
        if (status == RESP_INVALID)
            return refuse(error, "the reply is not RESP");
        missing += elements_of(&value) - 1;
        int64_t promised = status == RESP_INCOMPLETE ? value.number : missing;
        if (rest.data - input.data + promised > (int64_t)max_bytes) {
            error_set(error, "Protocol error: the reply is longer than %zu bytes", max_bytes);
            return RESP_INVALID;
        }
        if (status == RESP_INCOMPLETE)
            return status;
    }
    *progress = (struct resp_progress){};
    *reply = (struct slice){input.data, (size_t)(rest.data - input.data)};
    return RESP_COMPLETE;
}

bool resp_next(struct slice *rest, struct resp_value *value)
{
    return take_value(rest, value) == RESP_COMPLETE;
}

bool resp_take_header(struct slice *rest, char type, int64_t *count)
{
    return rest->length > 0 && rest->data[0] == type && take_header(rest, count) == RESP_COMPLETE && *count >= 0;
}

void resp_skip(struct slice *rest, int64_t count)
{
    struct resp_value value;
    while (count > 0 && resp_next(rest, &value))
        count += elements_of(&value) - 1;
}
