#include "probe/info_cache.h"

#include "base/memory.h"

#include <stdlib.h>
#include <uthash.h>

/* Each line is packed as its name's number, then the rest of it. A name past these limits stays in the line. */
enum {
    MAX_NAMES = 2048,
    MAX_NAME_LENGTH = 64,
    NO_NAME = UINT16_MAX
};

struct info_name {
    UT_hash_handle hh;
    uint16_t number;
    char text[];
};

static struct slice text_of(const struct info_name *name)
{
    return (struct slice){name->text, name->hh.keylen};
}

static struct info_name *add_name(struct info_names *names, struct slice text)
{
    struct info_name *name = memory_new(sizeof *name + text.length);
    memcpy(name->text, text.data, text.length);
    name->number = (uint16_t)names->count;
    HASH_ADD_KEYPTR(hh, names->by_text, name->text, text.length, name);
    names->by_number = memory_resize(names->by_number, names->count + 1, sizeof(struct info_name *));
    names->by_number[names->count++] = name;
    return name;
}

static uint16_t number_of(struct info_names *names, struct slice text, size_t likely)
{
    /* Servers give their fields in one order, so this nearly always spares the hash. */
    if (likely < names->count) {
        struct slice guess = text_of(names->by_number[likely]);
        if (guess.length == text.length && memcmp(guess.data, text.data, text.length) == 0)
            return (uint16_t)likely;
    }
    struct info_name *name;
    HASH_FIND(hh, names->by_text, text.data, text.length, name);
    if (!name && names->count < MAX_NAMES && text.length <= MAX_NAME_LENGTH)
        name = add_name(names, text);
    return name ? name->number : NO_NAME;
}

/* With its line feed, if it has one. */
static struct slice take_line(struct slice *rest)
{
    struct slice line = {rest->data, 0};
    slice_cut(rest, '\n');
    line.length = (size_t)(rest->data - line.data);
    return line;
}

void info_pack(struct info_names *names, struct slice text, struct buffer *packed)
{
    struct buffer scratch = {};
    buffer_reserve(&scratch, text.length);
    uint16_t number = NO_NAME;
    while (text.length > 0) {
        struct slice line = take_line(&text);
        const char *colon = memchr(line.data, ':', line.length);
        struct slice name = {line.data, colon ? (size_t)(colon + 1 - line.data) : 0};
        number = colon ? number_of(names, name, (size_t)number + 1) : NO_NAME;
        buffer_add(&scratch, &number, sizeof number);
        buffer_add_slice(&scratch, number == NO_NAME ? line : slice_after(line, name.length));
    }
    /* A block of its own size, kept from one reply to the next while it fits, so that the heap does not fragment. */
    if (packed->room < scratch.length || packed->room > scratch.length * 2)
        buffer_free(packed);
    packed->length = 0;
    buffer_reserve(packed, packed->data ? scratch.length : scratch.length + scratch.length / 16);
    buffer_add_slice(packed, buffer_slice(&scratch));
    buffer_free(&scratch);
}

void info_unpack(const struct info_names *names, struct slice packed, struct buffer *out)
{
    while (packed.length > 0) {
        uint16_t number;
        memcpy(&number, packed.data, sizeof number);
        packed = slice_after(packed, sizeof number);
        if (number != NO_NAME)
            buffer_add_slice(out, text_of(names->by_number[number]));
        buffer_add_slice(out, take_line(&packed));
    }
}

void info_names_free(struct info_names *names)
{
    HASH_CLEAR(hh, names->by_text);
    for (size_t i = 0; i < names->count; i++)
        free(names->by_number[i]);
    free(names->by_number);
    *names = (struct info_names){};
}
