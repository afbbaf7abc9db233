/* A setting is declared once, as a row of a table. The file, the commands, saving and help all read that row. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdio.h>

/* The words of one directive, and where they stood. Owns its text. */
struct directive {
    char **words;
    size_t count;
    char *place; /* "sentinel.conf:12", for messages */
};

struct directives {
    struct directive *items;
    size_t count;
};

/* Owns its text. */
struct names {
    char **items;
    size_t count;
};

enum setting_type {
    SETTING_INTEGER,  /* int64_t, from min to max */
    SETTING_DURATION, /* the same, in milliseconds */
    SETTING_BYTES,    /* the same, with an optional unit: 64mb */
    SETTING_OCTAL,    /* the same, in octal */
    SETTING_BOOL,     /* bool: yes or no */
    SETTING_CHOICE,   /* an enum or an int: the index in choices */
    SETTING_TEXT,     /* char *, null when empty; at most max bytes */
    SETTING_PATH,     /* the same; absolute once the whole configuration has been read */
    SETTING_SCRIPT,   /* the same as text; config_load and store_set check that it is executable */
    SETTING_NAMES,    /* struct names: all the words of the last line */
    SETTING_LINES,    /* struct directives: every line, each of min to max words */
    SETTING_RENAME,   /* the renames of a struct group_settings */
    SETTING_LIMITS,   /* struct output_limit[OUTPUT_CLASSES] */
};

enum setting_flag {
    SETTING_LIVE = 1,         /* SENTINEL SET or SENTINEL CONFIG SET changes it */
    SETTING_PICKET = 2,       /* stock does not read it, so it is never added to the file */
    SETTING_SECRET = 4,       /* never shown in a log, an event or an error */
    SETTING_RECONNECTS = 8,   /* after a change, call supervisor_reconnect */
    SETTING_HOST = 16,        /* the text is a host name or an address */
    SETTING_IN_MONITOR = 32,  /* the file gives it as a word of `sentinel monitor` */
    SETTING_SECRET_FILE = 64, /* the `file` of a struct secret */
};

struct setting {
    const char *name;
    enum setting_type type;
    size_t offset;
    unsigned flags;
    int64_t min, max;
    const char *const *choices; /* ends with null */
    const char *fallback;       /* the default as the file would give it, unless the core has it */
    const char *alias;          /* read, and never written */
    const char *help;
};

struct setting_table {
    const struct setting *rows;
    size_t count;
};

extern const struct setting_table group_table;    /* sentinel <name> <group> ...: struct group_settings */
extern const struct setting_table sentinel_table; /* sentinel <name> ...: struct config */
extern const struct setting_table process_table;  /* <name> ...: struct config */
extern const struct setting_table webhook_table;  /* sentinel <name> <webhook> ...: struct webhook_config */
extern const struct setting_table period_table;   /* SENTINEL DEBUG, in its order: struct periods */

/* By name or alias, in any case. Null if there is none. */
const struct setting *setting_find(const struct setting_table *table, struct slice name);

/* The keys of SENTINEL CONFIG GET and SET, in stock's order, then null. They belong to struct config. */
const struct setting *setting_live_global(size_t index);

/* The least number of words that it takes, which for a live setting is also the most. */
size_t setting_arity(const struct setting *setting);

/* The error gives the name and the cause, and never a secret. A failure changes nothing. */
bool setting_check(const struct setting *setting, const struct slice *words, size_t count, struct error *error);
bool setting_parse(const struct setting *setting, void *object, const struct slice *words, size_t count,
                   struct error *error);

/* The value of a one-word setting, unquoted and in the clear; "" if it is not set. The caller frees it. */
char *setting_show(const struct setting *setting, const void *object);

/* A live setting or a list of lines as the file gives it: the quoted words after the name, and a newline, for each line
 * that it takes. Always ASCII. The caller frees it. */
char *setting_render(const struct setting *setting, const void *object);

/* Replaces the value with one that setting_render gave. */
bool setting_restore(const struct setting *setting, void *object, const char *rendered, struct error *error);

/* Gives each row of a zeroed object its fallback. */
void settings_init(const struct setting_table *table, void *object);
void settings_free(const struct setting_table *table, void *object);

/* The row's bit in a set of the table's rows; 0 if it belongs to another table. */
uint64_t setting_bit(const struct setting_table *table, const struct setting *setting);

/* Takes over the text. */
void names_add(struct names *names, char *text);
void names_free(struct names *names);

/* Fails with `<name> must be <wanted>, found "<found>"`. */
bool setting_refuse(const char *name, const char *wanted, struct slice found, struct error *error);

/* Every directive of the file, with its default and help. */
void settings_print_help(FILE *out);
