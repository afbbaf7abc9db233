#include "sentinel/ctl/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum {
    MAX_COLUMNS = 12,
    LONGEST_LINE = 100,
    LEAST_ROOM = 24, /* for wrapped text; with less it goes under the start of the line */
};

struct cell {
    char *text;
    enum style style;
};

bool on_terminal(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = isatty(STDOUT_FILENO);
    return answer;
}

static size_t screen_width(void)
{
    struct winsize size;
    if (!on_terminal())
        return SIZE_MAX / 2;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/* The columns that the first character takes, or -1 if it is not printable; then *length is 1. */
static int measure(const char *text, size_t *length)
{
    *length = 1;
    if ((unsigned char)*text < 0x80)
        return *text >= ' ' && *text != 0x7f ? 1 : -1;
    wchar_t character;
    size_t taken = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){});
    int width = taken <= 4 ? wcwidth(character) : -1;
    *length = width < 0 ? 1 : taken;
    return width;
}

static size_t width_of(struct slice text)
{
    size_t width = 0;
    for (size_t at = 0, length; at < text.length; at += length)
        width += (size_t)abs(measure(text.data + at, &length));
    return width;
}

/* The caller frees it. */
[[gnu::format(printf, 1, 0)]] static char *printable(const char *format, va_list arguments)
{
    struct buffer raw = {}, clean = {};
    buffer_format_list(&raw, format, arguments);
    size_t length;
    for (const char *at = buffer_text(&raw); *at; at += length)
        if (measure(at, &length) < 0)
            buffer_format(&clean, "\\x%02x", (unsigned char)*at);
        else
            buffer_add(&clean, at, length);
    buffer_free(&raw);
    return buffer_text(&clean);
}

#define PRINTABLE(text, format) \
    va_list arguments; \
    va_start(arguments, format); \
    char *text = printable(format, arguments); \
    va_end(arguments)

[[gnu::format(printf, 1, 2)]] static char *printable_of(const char *format, ...)
{
    PRINTABLE(text, format);
    return text;
}

static void set_style(enum style style)
{
    static const char *const codes[] = {[PLAIN] = "0", [BOLD] = "1", [GOOD] = "32", [DOUBTFUL] = "33", [BAD] = "1;31"};
    const char *unwanted = getenv("NO_COLOR"), *terminal = getenv("TERM");
    if (on_terminal() && !(unwanted && *unwanted) && !(terminal && strcmp(terminal, "dumb") == 0))
        printf("\033[%sm", codes[style]);
}

static void put(enum style style, const char *text)
{
    if (style)
        set_style(style);
    fputs(text, stdout);
    if (style)
        set_style(PLAIN);
}

/* Ends the line that has reached this column. */
static void put_wrapped(enum style style, const char *text, size_t column)
{
    size_t width = screen_width();
    width = on_terminal() && width > LONGEST_LINE && column + LEAST_ROOM < LONGEST_LINE ? LONGEST_LINE : width;
    size_t indent = column + LEAST_ROOM <= width ? column : 4;
    if (style)
        set_style(style);
    for (struct slice rest = slice_of(text); rest.length > 0;) {
        bool is_first = rest.data == text;
        struct slice word = slice_cut(&rest, ' ');
        size_t length = width_of(word);
        if (column > indent && column + !is_first + length > width)
            column = (size_t)printf("\n%*s", (int)indent, "") - 1;
        else if (!is_first)
            column += (size_t)printf(" ");
        fwrite(word.data, 1, word.length, stdout);
        column += length;
    }
    if (style)
        set_style(PLAIN);
    putchar('\n');
}

void say(const char *format, ...)
{
    PRINTABLE(text, format);
    if (!options.json)
        put_wrapped(PLAIN, text, 0);
    free(text);
}

void say_after(enum style style, const char *label, const char *format, ...)
{
    PRINTABLE(text, format);
    char *start = printable_of("%s", label);
    if (!options.json) {
        put(style, start);
        put_wrapped(PLAIN, text, width_of(slice_of(start)));
    }
    free(start);
    free(text);
}

void blank_line(void)
{
    if (!options.json)
        putchar('\n');
}

void warn(const char *format, ...)
{
    PRINTABLE(text, format);
    fflush(stdout);
    fprintf(stderr, "picketctl: %s\n", text);
    free(text);
}

void prompt(const char *question)
{
    char *text = printable_of("%s", question);
    fflush(stdout);
    fprintf(stderr, "%s [y/N] ", text);
    free(text);
}

void print_json(const json_t *value)
{
    if (!options.json)
        return;
    char *text = json_dumps(value, on_terminal() ? JSON_INDENT(2) | JSON_ENSURE_ASCII : JSON_COMPACT);
    puts(memory_checked(text));
    free(text);
}

struct table table_with(const char *headings)
{
    struct table table = {};
    for (struct slice rest = slice_of(headings); rest.length > 0; table.columns++) {
        struct slice heading = slice_cut(&rest, ' ');
        cell(&table, BOLD, "%.*s", (int)heading.length, heading.data);
    }
    return table;
}

void cell(struct table *table, enum style style, const char *format, ...)
{
    PRINTABLE(text, format);
    buffer_add(&table->cells, &(struct cell){text, style}, sizeof(struct cell));
}

void text_cell(struct table *table, const char *text)
{
    cell(table, PLAIN, "%s", text[0] ? text : "-");
}

void table_print(struct table *table)
{
    struct cell *cells = (struct cell *)table->cells.data;
    size_t count = table->cells.length / sizeof *cells, widths[MAX_COLUMNS] = {}, column = 0;
    for (size_t i = 0; i < count; i++) {
        size_t width = width_of(slice_of(cells[i].text)), *widest = &widths[i % table->columns];
        *widest = width > *widest ? width : *widest;
    }
    for (size_t i = 0; i < count && !options.json; i++) {
        size_t place = i % table->columns;
        if (place == 0)
            column = (size_t)printf("%s", table->indent ? table->indent : "");
        if (place + 1 == table->columns) {
            put_wrapped(cells[i].style, cells[i].text, column);
            continue;
        }
        put(cells[i].style, cells[i].text);
        printf("%*s", (int)(widths[place] + 2 - width_of(slice_of(cells[i].text))), "");
        column += widths[place] + 2;
    }
    for (size_t i = 0; i < count; i++)
        free(cells[i].text);
    buffer_free(&table->cells);
}

struct phrase duration_phrase(int64_t ms)
{
    struct phrase phrase;
    int64_t s = (ms + 500) / 1000, minutes = (s + 30) / 60;
    if (ms < 1000)
        text_format(phrase.text, sizeof phrase.text, "%" PRId64 " ms", ms);
    else if (ms < 10000)
        text_format(phrase.text, sizeof phrase.text, "%.1f s", (double)ms / 1000);
    else if (s < 120)
        text_format(phrase.text, sizeof phrase.text, "%" PRId64 " s", s);
    else if (minutes < 120)
        text_format(phrase.text, sizeof phrase.text, "%" PRId64 " min", minutes);
    else if (minutes < 48 * 60)
        text_format(phrase.text, sizeof phrase.text, "%.3g h", (double)minutes / 60);
    else
        text_format(phrase.text, sizeof phrase.text, "%" PRId64 " days", (minutes + 12 * 60) / (24 * 60));
    return phrase;
}

struct phrase bytes_phrase(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    struct phrase phrase;
    text_format(phrase.text, sizeof phrase.text, "%.*f %s", unit > 0 && amount < 10, amount, units[unit]);
    return phrase;
}

struct phrase time_phrase(const char *time)
{
    struct phrase phrase = {"never"};
    if (strlen(time) >= sizeof "2027-01-05T10:15:00")
        text_format(phrase.text, sizeof phrase.text, "%.10s %.8s UTC", time, time + sizeof "2027-01-05");
    return phrase;
}

struct phrase place_phrase(const json_t *object, const char *address_key, const char *zone_key)
{
    struct phrase phrase;
    const char *zone = text_at(object, zone_key);
    text_format(phrase.text, sizeof phrase.text, "%s%s%s%s", text_at(object, address_key), zone[0] ? " (" : "", zone,
                zone[0] ? ")" : "");
    return phrase;
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
