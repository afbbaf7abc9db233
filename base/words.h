/* Lines of words, as sentinel.conf and inline requests write them. Blanks separate words. "Double quotes" take the
 * escapes \n \r \t \b \a \xHH and \<anything else>; 'single quotes' take only \'. A quote may open inside a word, and
 * a closing quote must end the word. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* All zeros is an empty list. Reusing one list for many lines reuses its memory. */
struct words {
    struct slice *items;
    size_t count;
    size_t room;
    struct buffer text;
};

/* Replaces the list with the line's words, each copied and followed by a zero byte, so items[i].data is also a C string
 * (one that ends early if the word holds \x00). The error says what is wrong with the quotes, and quotes no text. */
bool words_split(struct words *words, struct slice line, struct error *error);

/* Takes one word from the front of rest and appends it, unquoted, to out; rest then starts just after the word. For a
 * reader that must see the line itself between words, as for comments. Call words_skip_blanks first. */
bool words_take(struct slice *rest, struct buffer *out, struct error *error);

/* Returns whether anything is left. */
bool words_skip_blanks(struct slice *rest);

/* Appends a word that someone else owns. */
void words_add(struct words *words, struct slice word);
void words_free(struct words *words);

/* Appends the word so that it reads back the same: bare if that is safe, else as words_quote_always does. */
void words_quote(struct buffer *out, struct slice word);

/* In double quotes, with everything but printable ASCII escaped. */
void words_quote_always(struct buffer *out, struct slice word);
