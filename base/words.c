#include "base/words.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>

static const char escape_letters[] = "nrtba";
static const char escape_bytes[] = "\n\r\t\b\a";

static bool is_blank(char byte)
{
    return isspace((unsigned char)byte);
}

static char translate(char byte, const char *from, const char *to)
{
    const char *found = byte ? strchr(from, byte) : nullptr;
    if (found)
        return to[found - from];
    return byte;
}

bool words_skip_blanks(struct slice *rest)
{
    while (rest->length > 0 && is_blank(rest->data[0]))
        *rest = slice_after(*rest, 1);
    return rest->length > 0;
}

/* Takes one byte, or one escape, from inside quotes. */
static char take_quoted_byte(struct slice *rest, char quote)
{
    const char *at = rest->data;
    if (at[0] != '\\' || rest->length < 2 || (quote == '\'' && at[1] != '\'')) {
        *rest = slice_after(*rest, 1);
        return at[0];
    }
    if (rest->length >= 4 && at[1] == 'x' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3])) {
        *rest = slice_after(*rest, 4);
        return (char)strtol((char[]){at[2], at[3], '\0'}, nullptr, 16);
    }
    *rest = slice_after(*rest, 2);
    return translate(at[1], escape_letters, escape_bytes);
}

static bool take_quoted(struct slice *rest, char quote, struct buffer *out, struct error *error)
{
    while (rest->length > 0 && rest->data[0] != quote)
        buffer_add_byte(out, take_quoted_byte(rest, quote));
    if (rest->length == 0)
        return error_set(error, "unbalanced quotes: the %c is never closed", quote);
    *rest = slice_after(*rest, 1);
    if (rest->length > 0 && !is_blank(rest->data[0]))
        return error_set(error, "unbalanced quotes: a blank must follow the closing %c", quote);
    return true;
}

bool words_take(struct slice *rest, struct buffer *out, struct error *error)
{
    while (rest->length > 0 && !is_blank(rest->data[0])) {
        char byte = rest->data[0];
        *rest = slice_after(*rest, 1);
        if (byte == '"' || byte == '\'')
            return take_quoted(rest, byte, out, error);
        buffer_add_byte(out, byte);
    }
    return true;
}

bool words_split(struct words *words, struct slice line, struct error *error)
{
    words->count = 0;
    words->text.length = 0;
    /* Each terminator but the last replaces a blank, so the text never moves under the slices. */
    buffer_reserve(&words->text, line.length + 1);
    while (words_skip_blanks(&line)) {
        size_t start = words->text.length;
        if (!words_take(&line, &words->text, error))
            return false;
        words_add(words, slice_after(buffer_slice(&words->text), start));
        buffer_add_byte(&words->text, '\0');
    }
    return true;
}

void words_add(struct words *words, struct slice word)
{
    if (words->count == words->room) {
        words->room = words->room ? words->room * 2 : 8;
        words->items = memory_resize(words->items, words->room, sizeof *words->items);
    }
    words->items[words->count++] = word;
}

void words_free(struct words *words)
{
    free(words->items);
    buffer_free(&words->text);
    *words = (struct words){};
}

void words_quote(struct buffer *out, struct slice word)
{
    bool bare = word.length > 0 && word.data[0] != '#';
    for (size_t i = 0; bare && i < word.length; i++)
        bare = isgraph((unsigned char)word.data[i]) && !strchr("\"'\\", word.data[i]);
    if (bare)
        buffer_add_slice(out, word);
    else
        words_quote_always(out, word);
}

void words_quote_always(struct buffer *out, struct slice word)
{
    buffer_add_byte(out, '"');
    for (size_t i = 0; i < word.length; i++) {
        char byte = word.data[i];
        char letter = translate(byte, escape_bytes, escape_letters);
        if (letter != byte || byte == '"' || byte == '\\')
            buffer_format(out, "\\%c", letter);
        else if (isprint((unsigned char)byte))
            buffer_add_byte(out, byte);
        else
            buffer_format(out, "\\x%02x", (unsigned char)byte);
    }
    buffer_add_byte(out, '"');
}
