#include "conf/config.h"

#include "base/memory.h"
#include "base/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MAX_RENAMES = 64,
    MAX_LINES = 4096, /* of one repeatable directive */
    MAX_SHOWN = 60,   /* bytes of a wrong value in a message */
};

const struct setting *setting_find(const struct setting_table *table, struct slice name)
{
    for (const struct setting *row = table->rows; row < table->rows + table->count; row++)
        if (slice_equals_nocase(name, row->name) || (row->alias && slice_equals_nocase(name, row->alias)))
            return row;
    return nullptr;
}

uint64_t setting_bit(const struct setting_table *table, const struct setting *setting)
{
    for (size_t i = 0; i < table->count; i++)
        if (&table->rows[i] == setting)
            return UINT64_C(1) << i;
    return 0;
}

size_t setting_arity(const struct setting *setting)
{
    return setting->type >= SETTING_NAMES ? (size_t)setting->min : 1;
}

void names_add(struct names *names, char *text)
{
    names->items = memory_resize(names->items, names->count + 1, sizeof *names->items);
    names->items[names->count++] = text;
}

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct names){};
}

static char *copy_word(struct slice word)
{
    return memory_format("%.*s", (int)word.length, word.length ? word.data : "");
}

bool setting_refuse(const char *name, const char *wanted, struct slice found, struct error *error)
{
    struct buffer shown = {};
    words_quote_always(&shown, (struct slice){found.data, found.length < MAX_SHOWN ? found.length : MAX_SHOWN});
    error_set(error, "%s must be %s, found %s", name, wanted, buffer_text(&shown));
    buffer_free(&shown);
    return false;
}

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit byte_units[] = {{"", 1},           {"b", 1},        {"k", 1000},
                                         {"kb", 1 << 10},   {"m", 1000000},  {"mb", 1 << 20},
                                         {"g", 1000000000}, {"gb", 1 << 30}, {nullptr, 0}};
static const struct unit time_units[] = {{"ms", 1},      {"s", 1000},    {"sec", 1000}, {"m", 60000},
                                         {"min", 60000}, {"h", 3600000}, {nullptr, 0}};

static bool parse_scaled(struct slice word, const struct unit *units, int64_t *value)
{
    size_t digits = 0;
    while (digits < word.length && isdigit((unsigned char)word.data[digits]))
        digits++;
    if (!slice_to_integer((struct slice){word.data, digits}, value))
        return false;
    for (; units->name; units++)
        if (slice_equals_nocase((struct slice){word.data + digits, word.length - digits}, units->name))
            return !ckd_mul(value, *value, units->factor);
    return false;
}

static bool parse_octal(struct slice word, int64_t *value)
{
    char text[16];
    if (!slice_copy(word, text, sizeof text) || word.length == 0 || strspn(text, "01234567") != word.length)
        return false;
    *value = strtol(text, nullptr, 8);
    return true;
}

static bool refuse_number(const struct setting *setting, struct slice word, bool too_large, struct error *error)
{
    char wanted[96];
    int64_t meant;
    if (setting->type == SETTING_OCTAL)
        TEXT_SET(wanted, "an octal mode such as 700");
    else if (setting->type == SETTING_BYTES)
        TEXT_SET(wanted, "a size such as 64mb");
    else if (setting->type == SETTING_DURATION && parse_scaled(word, time_units, &meant))
        text_format(wanted, sizeof wanted, "milliseconds with no unit (write %" PRId64 ")", meant);
    else if (too_large || setting->max < INT32_MAX)
        text_format(wanted, sizeof wanted, "from %" PRId64 " to %" PRId64, setting->min, setting->max);
    else
        text_format(wanted, sizeof wanted, "%" PRId64 " or more%s", setting->min,
                    setting->type == SETTING_DURATION ? ", in whole milliseconds" : "");
    return setting_refuse(setting->name, wanted, word, error);
}

static bool parse_number(const struct setting *setting, struct slice word, int64_t *field, struct error *error)
{
    int64_t value = 0;
    bool parsed = setting->type == SETTING_BYTES   ? parse_scaled(word, byte_units, &value)
                  : setting->type == SETTING_OCTAL ? parse_octal(word, &value)
                                                   : slice_to_integer(word, &value);
    if (!parsed || value < setting->min || value > setting->max)
        return refuse_number(setting, word, parsed && value > setting->max, error);
    *field = value;
    return true;
}

static bool parse_bool(const struct setting *setting, struct slice word, bool *field, struct error *error)
{
    if (!slice_equals_nocase(word, "yes") && !slice_equals_nocase(word, "no"))
        return setting_refuse(setting->name, "yes or no", word, error);
    *field = slice_equals_nocase(word, "yes");
    return true;
}

/* An empty choice stands for "not set", and cannot be chosen. */
static bool parse_choice(const struct setting *setting, struct slice word, int *field, struct error *error)
{
    char wanted[128] = "";
    for (int i = 0; setting->choices[i]; i++) {
        if (word.length > 0 && slice_equals_nocase(word, setting->choices[i])) {
            *field = i;
            return true;
        }
        size_t used = strlen(wanted);
        const char *separator = setting->choices[i + 1] ? ", " : " or ";
        text_format(wanted + used, sizeof wanted - used, "%s%s", used ? separator : "", setting->choices[i]);
    }
    return setting_refuse(setting->name, wanted, word, error);
}

static bool parse_text(const struct setting *setting, struct slice word, char **field, struct error *error)
{
    struct address address;
    if (word.length > (size_t)setting->max)
        return error_set(error, "%s is longer than %" PRId64 " bytes", setting->name, setting->max);
    if ((setting->flags & SETTING_HOST) && word.length > 0 && !address_set(&address, word, 1))
        return setting_refuse(setting->name, "an address or a host name", word, error);
    char *copy = word.length ? copy_word(word) : nullptr;
    free(*field);
    *field = copy;
    return true;
}

/* Stock also takes the whole list as one quoted word. */
static void parse_names(const struct slice *words, size_t count, struct names *names)
{
    names_free(names);
    for (size_t i = 0; i < count; i++)
        for (struct slice rest = words[i]; words_skip_blanks(&rest);)
            names_add(names, copy_word(slice_cut(&rest, count == 1 ? ' ' : '\0')));
}

static bool parse_line(const struct setting *setting, const struct slice *words, size_t count, struct directives *lines,
                       struct error *error)
{
    if (lines->count == MAX_LINES)
        return error_set(error, "there are more than %d %s lines", MAX_LINES, setting->name);
    struct names copies = {};
    for (size_t i = 0; i < count; i++)
        names_add(&copies, copy_word(words[i]));
    lines->items = memory_resize(lines->items, lines->count + 1, sizeof *lines->items);
    lines->items[lines->count++] = (struct directive){copies.items, count, memory_copy_text("the saved state")};
    return true;
}

/* Equal names remove the mapping. */
static bool parse_rename(const struct slice *words, struct group_settings *settings, struct error *error)
{
    if (words[0].length == 0 || words[1].length == 0 || words[0].length > 256 || words[1].length > 256)
        return error_set(error, "rename-command takes two names of 1 to 256 bytes");
    size_t at = 0;
    while (at < settings->rename_count && !slice_equals_nocase(words[0], settings->renames[at].from))
        at++;
    if (at == MAX_RENAMES)
        return error_set(error, "a group can rename at most %d commands", MAX_RENAMES);
    if (at < settings->rename_count) {
        free(settings->renames[at].from);
        free(settings->renames[at].to);
        settings->renames[at] = settings->renames[--settings->rename_count];
    }
    if (words[0].length == words[1].length && strncasecmp(words[0].data, words[1].data, words[0].length) == 0)
        return true;
    settings->renames = memory_resize(settings->renames, settings->rename_count + 1, sizeof *settings->renames);
    settings->renames[settings->rename_count++] = (struct rename){copy_word(words[0]), copy_word(words[1])};
    return true;
}

static bool parse_limits(const struct setting *setting, const struct slice *words, size_t count,
                         struct output_limit *field, struct error *error)
{
    static const char *const classes[OUTPUT_CLASSES] = {"normal", "replica", "pubsub"};
    struct output_limit limits[OUTPUT_CLASSES];
    memcpy(limits, field, sizeof limits);
    for (const struct slice *word = words; word < words + count; word += 4) {
        struct slice name = slice_equals_nocase(*word, "slave") ? slice_of("replica") : *word;
        size_t at = 0;
        while (at < OUTPUT_CLASSES && !slice_equals_nocase(name, classes[at]))
            at++;
        if (at == OUTPUT_CLASSES || count % 4 != 0 || !parse_scaled(word[1], byte_units, &limits[at].hard_bytes) ||
            !parse_scaled(word[2], byte_units, &limits[at].soft_bytes) ||
            !slice_to_integer(word[3], &limits[at].soft_seconds) || limits[at].soft_seconds < 0 ||
            limits[at].soft_seconds > INT32_MAX)
            return error_set(error, "%s takes normal, replica or pubsub, two sizes and seconds, as in \"%s\"",
                             setting->name, setting->fallback);
    }
    memcpy(field, limits, sizeof limits);
    return true;
}

static bool check_words(const struct setting *setting, const struct slice *words, size_t count, struct error *error)
{
    size_t least = setting_arity(setting);
    size_t most = setting->type >= SETTING_NAMES ? (size_t)setting->max : 1;
    if (count < least)
        return error_set(error, "%s needs %zu value%s, found %zu", setting->name, least, least == 1 ? "" : "s", count);
    if (count > most)
        return error_set(error, "%s takes %s%zu value%s, found %zu%s", setting->name, least < most ? "at most " : "",
                         most, most == 1 ? "" : "s", count,
                         setting->type >= SETTING_TEXT ? "; put a value with blanks in quotes" : "");
    for (size_t i = 0; i < count; i++)
        if (words[i].length > 0 && memchr(words[i].data, '\0', words[i].length))
            return error_set(error, "%s must not hold a zero byte", setting->name);
    return true;
}

bool setting_parse(const struct setting *setting, void *object, const struct slice *words, size_t count,
                   struct error *error)
{
    if (!check_words(setting, words, count, error))
        return false;
    void *field = (char *)object + setting->offset;
    switch (setting->type) {
    case SETTING_BOOL:
        return parse_bool(setting, words[0], field, error);
    case SETTING_CHOICE:
        return parse_choice(setting, words[0], field, error);
    case SETTING_TEXT:
    case SETTING_PATH:
    case SETTING_SCRIPT:
        return parse_text(setting, words[0], field, error);
    case SETTING_NAMES:
        parse_names(words, count, field);
        return true;
    case SETTING_LINES:
        return parse_line(setting, words, count, field, error);
    case SETTING_RENAME:
        return parse_rename(words, object, error);
    case SETTING_LIMITS:
        return parse_limits(setting, words, count, field, error);
    default:
        return parse_number(setting, words[0], field, error);
    }
}

static void free_lines(struct directives *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        names_free(&(struct names){lines->items[i].words, lines->items[i].count});
        free(lines->items[i].place);
    }
    free(lines->items);
    *lines = (struct directives){};
}

static void free_renames(struct group_settings *settings)
{
    group_settings_free(&(struct group_settings){.renames = settings->renames, .rename_count = settings->rename_count});
    settings->renames = nullptr;
    settings->rename_count = 0;
}

static bool is_text(const struct setting *setting)
{
    return setting->type == SETTING_TEXT || setting->type == SETTING_PATH || setting->type == SETTING_SCRIPT;
}

static void clear(const struct setting *setting, void *object)
{
    void *field = (char *)object + setting->offset;
    if (is_text(setting)) {
        free(*(char **)field);
        *(char **)field = nullptr;
    } else if (setting->type == SETTING_NAMES) {
        names_free(field);
    } else if (setting->type == SETTING_LINES) {
        free_lines(field);
    } else if (setting->type == SETTING_RENAME) {
        free_renames(object);
    }
}

bool setting_check(const struct setting *setting, const struct slice *words, size_t count, struct error *error)
{
    /* The largest of the objects that a table describes. */
    struct config *scratch = memory_new(sizeof *scratch);
    bool valid = setting_parse(setting, scratch, words, count, error);
    clear(setting, scratch);
    free(scratch);
    return valid;
}

char *setting_show(const struct setting *setting, const void *object)
{
    const void *field = (const char *)object + setting->offset;
    if (is_text(setting))
        return memory_copy_text(*(char *const *)field ? *(char *const *)field : "");
    if (setting->type == SETTING_BOOL)
        return memory_copy_text(*(const bool *)field ? "yes" : "no");
    if (setting->type == SETTING_CHOICE)
        return memory_copy_text(setting->choices[*(const int *)field]);
    if (setting->type >= SETTING_NAMES)
        return memory_copy_text("");
    return memory_format(setting->type == SETTING_OCTAL ? "%" PRIo64 : "%" PRId64, *(const int64_t *)field);
}

static void render_line(struct buffer *out, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        words_quote(out, slice_of(words[i]));
        buffer_add_byte(out, i + 1 < count ? ' ' : '\n');
    }
}

char *setting_render(const struct setting *setting, const void *object)
{
    struct buffer out = {};
    if (setting->type == SETTING_LINES) {
        const struct directives *lines = (const void *)((const char *)object + setting->offset);
        for (size_t i = 0; i < lines->count; i++)
            render_line(&out, lines->items[i].words, lines->items[i].count);
    } else if (setting->type == SETTING_RENAME) {
        const struct group_settings *settings = object;
        for (size_t i = 0; i < settings->rename_count; i++)
            render_line(&out, (char *[]){settings->renames[i].from, settings->renames[i].to}, 2);
    } else {
        char *word = setting_show(setting, object);
        render_line(&out, &word, word[0] ? 1 : 0);
        free(word);
    }
    char *text = memory_copy_text(buffer_text(&out));
    buffer_free(&out);
    return text;
}

bool setting_restore(const struct setting *setting, void *object, const char *rendered, struct error *error)
{
    clear(setting, object);
    struct words words = {};
    bool valid = true;
    for (struct slice rest = slice_of(rendered); valid && rest.length > 0;)
        valid = words_split(&words, slice_cut(&rest, '\n'), error) &&
                setting_parse(setting, object, words.items, words.count, error);
    words_free(&words);
    return valid;
}

void settings_init(const struct setting_table *table, void *object)
{
    struct error error;
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].fallback && !setting_restore(&table->rows[i], object, table->rows[i].fallback, &error))
            abort();
}

void settings_free(const struct setting_table *table, void *object)
{
    for (size_t i = 0; i < table->count; i++)
        clear(&table->rows[i], object);
}

/* core holds the defaults of a table that has no fallbacks. */
static void print_table(FILE *out, const struct setting_table *table, const char *before, const char *after,
                        const void *core)
{
    for (const struct setting *row = table->rows; row < table->rows + table->count; row++) {
        if (row->flags & SETTING_IN_MONITOR)
            continue;
        char *fallback = core ? setting_show(row, core) : memory_copy_text(row->fallback ? row->fallback : "");
        fprintf(out, "%s%s%s %s\n    %s\n", before, row->name, after, fallback[0] ? fallback : "...", row->help);
        free(fallback);
    }
}

void settings_print_help(FILE *out)
{
    struct group_settings defaults;
    config_default_settings(&defaults);
    fputs("sentinel monitor <group> <host> <port> <quorum>\n    Watch the group whose primary is there.\n", out);
    fputs(
        "sentinel monitor-cluster <name> <host> <port> <quorum>\n    Watch the Redis Cluster that has a node there.\n",
        out);
    print_table(out, &group_table, "sentinel ", " <group>", &defaults);
    print_table(out, &sentinel_table, "sentinel ", "", nullptr);
    print_table(out, &webhook_table, "sentinel ", " <name>", nullptr);
    print_table(out, &process_table, "", "", nullptr);
    fputs("include <path>\n    Read more lines from the files that match.\n", out);
}
