#include "probe/stream_filter.h"

#include "base/resp.h"
#include "base/resp_write.h"

enum {
    MAX_HEAD = 512 /* a command's count, name and, for SELECT, number */
};

void stream_filter_init(struct stream_filter *filter, int database, int64_t max_bytes)
{
    *filter = (struct stream_filter){.max_bytes = max_bytes, .database = database, .written_database = -1};
}

bool stream_filter_is_settled(const struct stream_filter *filter)
{
    return filter->words_left == 0 && filter->bytes_left == 0 && !filter->transaction_written;
}

/* SELECT and MULTI are written only once a write needs them, so hellos alone leave nothing behind. */
static void begin_write(struct stream_filter *filter, struct buffer *out)
{
    if (filter->in_transaction && !filter->transaction_written)
        RESP_ADD_COMMAND(out, "MULTI");
    filter->transaction_written = filter->in_transaction;
    if (filter->database < 0 && !filter->guessed_database) {
        RESP_ADD_COMMAND(out, "ECHO", "picket: the database of the commands before the first SELECT is unknown");
        filter->guessed_database = true;
    }
    if (filter->database != filter->written_database) {
        char number[INTEGER_SIZE];
        text_write_integer(number, filter->database);
        RESP_ADD_COMMAND(out, "SELECT", number);
        filter->written_database = filter->database;
    }
    filter->writes++;
}

static bool is_chatter(struct slice name)
{
    return slice_equals_nocase(name, "PING") || slice_equals_nocase(name, "PUBLISH") ||
           slice_equals_nocase(name, "SPUBLISH") || slice_equals_nocase(name, "REPLCONF");
}

static void begin_command(struct stream_filter *filter, struct slice name, struct buffer *out)
{
    filter->keeping = false;
    if (slice_equals_nocase(name, "MULTI")) {
        filter->in_transaction = true;
    } else if (slice_equals_nocase(name, "EXEC")) {
        if (filter->transaction_written)
            RESP_ADD_COMMAND(out, "EXEC");
        filter->in_transaction = filter->transaction_written = false;
    } else if (!is_chatter(name) && !slice_equals_nocase(name, "SELECT")) {
        filter->keeping = true;
        begin_write(filter, out);
    }
}

static void pass(const struct stream_filter *filter, struct slice *input, size_t length, struct buffer *out)
{
    if (filter->keeping)
        buffer_add(out, input->data, length);
    *input = slice_after(*input, length);
}

/* Each of these returns false if it needs more input, or the input makes no sense. */

static bool take_head(struct stream_filter *filter, struct slice *input, struct buffer *out)
{
    struct slice rest = *input;
    int64_t count;
    struct resp_value name;
    if (!resp_take_header(&rest, '*', &count) || count < 1 || !slice_starts_with(rest, "$") ||
        !resp_next(&rest, &name) || name.type != RESP_BULK)
        return false;
    if (slice_equals_nocase(name.text, "SELECT")) {
        struct slice peek = rest;
        struct resp_value word;
        int64_t database;
        if (!resp_next(&peek, &word) || !slice_to_integer(word.text, &database) || database < 0)
            return false;
        filter->database = database;
    }
    begin_command(filter, name.text, out);
    filter->words_left = count - 1;
    pass(filter, input, (size_t)(rest.data - input->data), out);
    return true;
}

static bool take_word_length(struct stream_filter *filter, struct slice *input, struct buffer *out)
{
    struct slice rest = *input;
    int64_t length;
    if (!resp_take_header(&rest, '$', &length))
        return false;
    filter->words_left--;
    filter->bytes_left = length + 2;
    pass(filter, input, (size_t)(rest.data - input->data), out);
    return true;
}

static bool take_some(struct stream_filter *filter, struct slice *input, struct buffer *out)
{
    if (filter->bytes_left == 0)
        return (filter->words_left > 0 ? take_word_length : take_head)(filter, input, out);
    size_t length = 1;
    if (filter->bytes_left > 2)
        length = (uint64_t)filter->bytes_left - 2 < input->length ? (size_t)filter->bytes_left - 2 : input->length;
    else if (input->data[0] != (filter->bytes_left == 2 ? '\r' : '\n'))
        return false;
    filter->bytes_left -= (int64_t)length;
    pass(filter, input, length, out);
    return true;
}

bool stream_filter_feed(struct stream_filter *filter, struct slice *input, struct buffer *out)
{
    while (input->length > 0) {
        size_t before = out->length;
        if (!take_some(filter, input, out))
            return input->length <= MAX_HEAD;
        filter->produced += (int64_t)(out->length - before);
        if (filter->produced > filter->max_bytes) {
            filter->full = true;
            out->length = before;
            break;
        }
        if (stream_filter_is_settled(filter))
            filter->whole = (struct stream_mark){filter->produced, filter->writes};
    }
    return true;
}
