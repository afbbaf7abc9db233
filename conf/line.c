#include "conf/line.h"

#include "base/memory.h"
#include "conf/ignored.h"
#include "election/limits.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <zlib.h>

#define MARK_PREFIX "# Leave this line: it lets Picket tell edits from its own changes. "

enum {
    MAX_LINE_WORDS = 2048,
    MAX_NAME = 64, /* of a directive */
};

/* The `sentinel` directives that are not settings. */
static const struct keyword {
    const char *name;
    enum line_kind kind;
    size_t values;
    const char *usage;
} keywords[] = {
    {"monitor", LINE_MONITOR, 3, "sentinel monitor <group> <host> <port> <quorum>"},
    {"monitor-cluster", LINE_MONITOR, 3, "sentinel monitor-cluster <name> <host> <port> <quorum>"},
    {"myid", LINE_MYID, 1, "sentinel myid <id>"},
    {"current-epoch", LINE_CURRENT_EPOCH, 1, "sentinel current-epoch <epoch>"},
    {"config-epoch", LINE_CONFIG_EPOCH, 1, "sentinel config-epoch <group> <epoch>"},
    {"leader-epoch", LINE_LEADER_EPOCH, 1, "sentinel leader-epoch <group> <epoch>"},
    {"known-replica", LINE_KNOWN_REPLICA, 2, "sentinel known-replica <group> <host> <port>"},
    {"known-slave", LINE_KNOWN_REPLICA, 2, "sentinel known-slave <group> <host> <port>"},
    {"known-sentinel", LINE_KNOWN_SENTINEL, 3, "sentinel known-sentinel <group> <host> <port> <id>"},
};

static const struct scope {
    const struct setting_table *table;
    enum line_kind kind;
} sentinel_scopes[] = {{&group_table, LINE_GROUP}, {&sentinel_table, LINE_SENTINEL}, {&webhook_table, LINE_WEBHOOK}};

bool line_check_encoding(struct slice text, size_t *number, struct error *error)
{
    const char *zero = text.length ? memchr(text.data, '\0', text.length) : nullptr;
    *number = 1;
    if (slice_starts_with(text, "\xff\xfe") || slice_starts_with(text, "\xfe\xff") || (zero && zero < text.data + 2))
        return error_set(error, "the file is in UTF-16 or UTF-32; save it as UTF-8");
    if (!zero)
        return true;
    for (const char *at = text.data; at < zero; at++)
        *number += *at == '\n';
    return error_set(error, "the line holds a zero byte; save the file as UTF-8 text");
}

struct slice line_take(struct slice *rest)
{
    /* On any line, because files get joined. */
    size_t start = slice_starts_with(*rest, "\xef\xbb\xbf") ? 3 : 0;
    size_t end = start;
    while (end < rest->length && rest->data[end] != '\n' && rest->data[end] != '\r')
        end++;
    struct slice line = {rest->data + start, end - start};
    if (slice_starts_with((struct slice){rest->data + end, rest->length - end}, "\r\n"))
        end++;
    end += end < rest->length;
    *rest = (struct slice){rest->data + end, rest->length - end};
    return line;
}

static void classify_sentinel(struct line *line, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (slice_equals_nocase(name, keywords[i].name)) {
            line->kind = keywords[i].kind;
            line->values_needed = keywords[i].values;
            line->usage = keywords[i].usage;
            return;
        }
    }
    for (size_t i = 0; i < COUNT_OF(sentinel_scopes); i++) {
        const struct setting *setting = setting_find(sentinel_scopes[i].table, name);
        if (setting && !(setting->flags & SETTING_IN_MONITOR)) {
            line->kind = sentinel_scopes[i].kind;
            line->setting = setting;
            line->values_needed = setting_arity(setting);
            return;
        }
    }
    line->kind = LINE_UNKNOWN;
}

static void classify_plain(struct line *line, struct slice name)
{
    line->setting = setting_find(&process_table, name);
    if (line->setting) {
        line->kind = LINE_PROCESS;
        line->values_needed = setting_arity(line->setting);
    } else if (slice_equals_nocase(name, "include")) {
        line->kind = LINE_INCLUDE;
        line->values_needed = 1;
        line->usage = "include <path>";
    } else {
        line->kind = directive_is_ignored(name) ? LINE_IGNORED : LINE_UNKNOWN;
    }
}

static bool has_subject(const struct line *line)
{
    return line->kind == LINE_WEBHOOK || line->kind >= LINE_MONITOR;
}

/* In a user's rules, '#' and hex digits are the hash of a password. */
static bool starts_comment(const struct line *line, struct slice rest)
{
    if (rest.data[0] != '#')
        return false;
    if (line->kind != LINE_PROCESS || strcmp(line->setting->name, "user") != 0)
        return true;
    size_t end = 1;
    while (end < rest.length && isxdigit((unsigned char)rest.data[end]))
        end++;
    return end == 1 || (end < rest.length && !isspace((unsigned char)rest.data[end]));
}

/* Reads word by word, because a comment begins only where the directive is complete, and may hold a lone quote. */
static bool find_comment(struct line *line, struct slice rest, size_t *name_words, struct error *error)
{
    struct buffer word = {};
    bool valid = true;
    bool sentinel = false;
    for (size_t count = 0; valid && words_skip_blanks(&rest); count++) {
        if (count >= *name_words + has_subject(line) + line->values_needed && starts_comment(line, rest)) {
            line->comment = rest;
            break;
        }
        word.length = 0;
        valid = count < MAX_LINE_WORDS ? words_take(&rest, &word, error)
                                       : error_set(error, "the line has more than %d words", MAX_LINE_WORDS);
        if (count == 0) {
            sentinel = slice_equals_nocase(buffer_slice(&word), "sentinel");
            if (sentinel)
                line->kind = LINE_IGNORED; /* alone, it is the data server's flag */
            else
                classify_plain(line, buffer_slice(&word));
            *name_words = 1;
        } else if (count == 1 && sentinel) {
            classify_sentinel(line, buffer_slice(&word));
            *name_words = 2;
        }
    }
    buffer_free(&word);
    return valid;
}

bool line_parse(struct line *line, struct slice text, struct error *error)
{
    *line = (struct line){.words = line->words};
    size_t used = 0;
    if (!find_comment(line, text, &used, error) ||
        !words_split(&line->words, (struct slice){text.data, text.length - line->comment.length}, error))
        return false;
    if (has_subject(line) && used < line->words.count) {
        struct slice subject = line->words.items[used++];
        if (strlen(subject.data) != subject.length)
            return error_set(error, "a name must not hold a zero byte");
        line->subject = subject.data;
    }
    line->value_count = line->words.count - used;
    line->values = line->value_count ? line->words.items + used : nullptr;
    return true;
}

void line_free(struct line *line)
{
    words_free(&line->words);
}

struct guess {
    struct slice typed;
    size_t distance;
    char text[2 * MAX_NAME];
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t edit_distance(struct slice typed, struct slice known)
{
    size_t row[MAX_NAME + 1];
    for (size_t j = 0; j <= typed.length; j++)
        row[j] = j;
    for (size_t i = 0; i < known.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= typed.length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)typed.data[j - 1]) != known.data[i]);
            diagonal = row[j];
            row[j] = least(replaced, least(row[j], row[j - 1]) + 1);
        }
    }
    return row[typed.length];
}

static void consider(struct guess *guess, const char *prefix, struct slice known)
{
    struct slice typed = guess->typed;
    size_t gap = typed.length > known.length ? typed.length - known.length : known.length - typed.length;
    /* As down-after often is. */
    bool cut_short =
        typed.length >= 8 && known.length > typed.length && !strncasecmp(typed.data, known.data, typed.length);
    size_t distance = cut_short ? least(gap, 2) : gap < guess->distance ? edit_distance(typed, known) : gap;
    if (distance >= guess->distance)
        return;
    guess->distance = distance;
    text_format(guess->text, sizeof guess->text, "%s%.*s", prefix, (int)known.length, known.data);
}

static void consider_table(struct guess *guess, const char *prefix, const struct setting_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (!(table->rows[i].flags & SETTING_IN_MONITOR))
            consider(guess, prefix, slice_of(table->rows[i].name));
}

static void consider_all(struct guess *guess)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        consider(guess, "sentinel ", slice_of(keywords[i].name));
    for (size_t i = 0; i < COUNT_OF(sentinel_scopes); i++)
        consider_table(guess, "sentinel ", sentinel_scopes[i].table);
    consider_table(guess, "", &process_table);
    consider(guess, "", slice_of("sentinel"));
    consider(guess, "", slice_of("include"));
    for (struct slice rest = slice_of(ignored_directives); rest.length > 0;)
        consider(guess, "", slice_cut(&rest, ' '));
}

bool line_monitors_cluster(const struct line *line)
{
    return line->kind == LINE_MONITOR && slice_equals_nocase(line->words.items[1], "monitor-cluster");
}

bool line_explain_unknown(const struct line *line, struct error *error)
{
    bool sentinel = slice_equals_nocase(line->words.items[0], "sentinel");
    struct slice name = line->words.items[sentinel];
    if (sentinel && slice_equals_nocase(name, "quorum"))
        return error_set(error, "the quorum is the last word of \"%s\"", keywords[0].usage);
    if (memmem(name.data, name.length, "\xc2\xa0", 2))
        return error_set(error, "the line has a no-break space; replace it with a plain one");
    /* What follows an equals sign may be a password. */
    const char *joined = strpbrk(name.data, "=:");
    name.length = least(joined ? (size_t)(joined - name.data) : name.length, MAX_NAME);
    struct guess guess = {.typed = name, .distance = name.length < 4 ? 2 : name.length < 12 ? 3 : 4};
    consider_all(&guess);

    struct buffer message = {};
    buffer_add_text(&message, sentinel ? "unknown sentinel directive " : "unknown directive ");
    words_quote_always(&message, name);
    if (joined)
        buffer_format(&message, " before \"%c\"; separate a directive from its value with a blank", *joined);
    else if (guess.text[0])
        buffer_format(&message, "; did you mean \"%s\"?", guess.text);
    error_set(error, "%s", buffer_text(&message));
    buffer_free(&message);
    return false;
}

uint32_t line_fingerprint(const struct line *line)
{
    if (line->kind < LINE_KNOWN_REPLICA)
        return 0;
    uLong sum = 0;
    for (size_t i = 2; i < line->words.count; i++)
        sum = crc32_z(sum, (const Bytef *)line->words.items[i].data, line->words.items[i].length + 1);
    return (uint32_t)sum;
}

bool line_read_mark(struct slice text, struct file_mark *mark)
{
    if (!slice_starts_with(text, MARK_PREFIX))
        return false;
    struct slice rest = {text.data + strlen(MARK_PREFIX), text.length - strlen(MARK_PREFIX)};
    int64_t revision;
    int64_t known;
    if (!slice_to_integer(slice_cut(&rest, '-'), &revision) || revision < 1 || revision > MAX_EPOCH ||
        !slice_to_integer(slice_cut(&rest, ' '), &known))
        return false;
    *mark = (struct file_mark){revision, (uint32_t)known};
    return true;
}

void line_add_mark(struct buffer *out, struct file_mark mark)
{
    buffer_format(out, MARK_PREFIX "%" PRId64 "-%" PRIu32, mark.revision, mark.known);
}
