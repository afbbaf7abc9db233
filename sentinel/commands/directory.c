#include "sentinel/commands/directory.h"

#include <string.h>
#include <strings.h>

static bool same_word(struct slice a, struct slice b)
{
    return a.length == b.length && strncasecmp(a.data, b.data, a.length) == 0;
}

/* The entry for the word, or the free one where it would go. Three letters tell these few words apart well enough. */
static size_t place_of(const struct directory *directory, const struct command *parent, struct slice word)
{
    const unsigned char *letters = (const unsigned char *)word.data;
    size_t place = word.length;
    place = place * 31 + (letters[0] | 0x20U);
    place = place * 31 + (letters[word.length / 2] | 0x20U);
    place = place * 31 + (letters[word.length - 1] | 0x20U);
    for (;; place++) {
        const struct directory_entry *entry = &directory->entries[place % DIRECTORY_SIZE];
        if (!entry->command || (entry->parent == parent && same_word(entry->word, word)))
            return place % DIRECTORY_SIZE;
    }
}

const struct command *directory_find(const struct directory *directory, const struct command *parent, struct slice word)
{
    return word.length > 0 ? directory->entries[place_of(directory, parent, word)].command : NULL;
}

bool directory_has(const struct directory *directory, const struct command *command)
{
    const struct command *parent = command_parent(command);
    return directory->words[(parent ? parent : command) - commands].length > 0;
}

static struct slice *current_name(struct directory *directory, struct slice word)
{
    FOR_EACH_COMMAND (command)
        if (word.length > 0 && !command_parent(command) && same_word(directory->words[command - commands], word))
            return &directory->words[command - commands];
    return NULL;
}

bool directory_init(struct directory *directory, const struct directives *renames, struct error *error)
{
    memset(directory, 0, sizeof *directory);
    FOR_EACH_COMMAND (command)
        directory->words[command - commands] = slice_of(command_word(command));

    for (size_t i = 0; i < renames->count; i++) {
        const struct directive *rename = &renames->items[i];
        struct slice *name = current_name(directory, slice_of(rename->words[0]));
        if (!name)
            return error_set(error, "%s: rename-command: a supervisor has no command \"%s\"", rename->place,
                             rename->words[0]);
        *name = slice_of("");
        if (current_name(directory, slice_of(rename->words[1])))
            return error_set(error, "%s: rename-command: another command already has the new name", rename->place);
        *name = slice_of(rename->words[1]);
    }

    FOR_EACH_COMMAND (command) {
        struct directory_entry entry = {directory->words[command - commands], command_parent(command), command};
        if (entry.word.length > 0)
            directory->entries[place_of(directory, entry.parent, entry.word)] = entry;
    }
    return true;
}
