#include "sentinel/commands/catalog.h"

#include <string.h>
#include <strings.h>

static bool same_word(struct slice a, struct slice b)
{
    return a.length == b.length && strncasecmp(a.data, b.data, a.length) == 0;
}

/* The entry for the word, or the free one where it would go. Three letters tell these few words apart well enough. */
static size_t place_of(const struct catalog *catalog, const struct command *parent, struct slice word)
{
    const unsigned char *letters = (const unsigned char *)word.data;
    size_t place = word.length;
    place = place * 31 + (letters[0] | 0x20U);
    place = place * 31 + (letters[word.length / 2] | 0x20U);
    place = place * 31 + (letters[word.length - 1] | 0x20U);
    for (;; place++) {
        const struct catalog_entry *entry = &catalog->entries[place % CATALOG_SIZE];
        if (!entry->command || (entry->parent == parent && same_word(entry->word, word)))
            return place % CATALOG_SIZE;
    }
}

const struct command *catalog_find(const struct catalog *catalog, const struct command *parent, struct slice word)
{
    return word.length > 0 ? catalog->entries[place_of(catalog, parent, word)].command : nullptr;
}

bool catalog_has(const struct catalog *catalog, const struct command *command)
{
    const struct command *parent = command_parent(command);
    return catalog->words[(parent ? parent : command) - commands].length > 0;
}

static struct slice *current_name(struct catalog *catalog, struct slice word)
{
    FOR_EACH_COMMAND (command)
        if (word.length > 0 && !command_parent(command) && same_word(catalog->words[command - commands], word))
            return &catalog->words[command - commands];
    return nullptr;
}

bool catalog_init(struct catalog *catalog, const struct directives *renames, struct error *error)
{
    memset(catalog, 0, sizeof *catalog);
    FOR_EACH_COMMAND (command)
        catalog->words[command - commands] = slice_of(command_word(command));

    for (size_t i = 0; i < renames->count; i++) {
        const struct directive *rename = &renames->items[i];
        struct slice *name = current_name(catalog, slice_of(rename->words[0]));
        if (!name)
            return error_set(error, "%s: rename-command: a supervisor has no command \"%s\"", rename->place,
                             rename->words[0]);
        *name = slice_of("");
        if (current_name(catalog, slice_of(rename->words[1])))
            return error_set(error, "%s: rename-command: another command already has the new name", rename->place);
        *name = slice_of(rename->words[1]);
    }

    FOR_EACH_COMMAND (command) {
        struct catalog_entry entry = {catalog->words[command - commands], command_parent(command), command};
        if (entry.word.length > 0)
            catalog->entries[place_of(catalog, entry.parent, entry.word)] = entry;
    }
    return true;
}
