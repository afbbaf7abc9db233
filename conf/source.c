#include "conf/source.h"

#include "base/memory.h"
#include "net/file.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_INCLUDE_DEPTH = 8,
    MAX_INCLUDED_FILES = 16384,
};

/* A text that is being read, or a file that waits its turn. */
struct frame {
    char *name;
    char *included_at; /* until the file has been opened */
    struct buffer bytes;
    struct slice rest;
    size_t number;
    enum origin origin;
    int depth;
    struct frame *next;
};

struct reader {
    struct config *config;
    struct source_lines *lines;
    struct frame *stack;
    struct line line;
    size_t bytes, files;
};

char *source_resolve(const char *dir, const char *path)
{
    return path[0] == '/' ? memory_copy_text(path) : memory_format("%s/%s", strcmp(dir, "/") ? dir : "", path);
}

static struct frame *push(struct reader *reader, const char *name, enum origin origin)
{
    struct frame *frame = memory_new(sizeof *frame);
    *frame = (struct frame){.name = memory_copy_text(name), .origin = origin, .next = reader->stack};
    reader->stack = frame;
    return frame;
}

static void pop(struct reader *reader)
{
    struct frame *frame = reader->stack;
    reader->stack = frame->next;
    free(frame->name);
    free(frame->included_at);
    buffer_free(&frame->bytes);
    free(frame);
}

static bool begin(struct reader *reader, struct frame *frame, struct error *error)
{
    size_t number;
    frame->rest = buffer_slice(&frame->bytes);
    reader->bytes += frame->rest.length;
    if (reader->bytes > MAX_CONFIG_BYTES)
        return error_set(error, "%s: the configuration is larger than %d MiB", frame->name, MAX_CONFIG_BYTES >> 20);
    return line_check_encoding(frame->rest, &number, error) ||
           error_set(error, "%s:%zu: %s", frame->name, number, error->message);
}

static bool open_included(struct reader *reader, struct frame *frame, struct error *error)
{
    if (!file_read(frame->name, MAX_CONFIG_BYTES, &frame->bytes, error))
        return error_set(error, "%s: %s", frame->included_at, error->message);
    free(frame->included_at);
    frame->included_at = nullptr;
    return begin(reader, frame, error);
}

/* As with stock, a pattern may match nothing, and a relative path starts at the `dir` read so far. */
static bool include(struct reader *reader, const char *place, struct error *error)
{
    int depth = reader->stack->depth + 1;
    if (reader->line.value_count != 1)
        return error_set(error, "expected \"%s\"", reader->line.usage);
    if (depth > MAX_INCLUDE_DEPTH)
        return error_set(error, "includes are nested more than %d deep; does a file include itself?",
                         MAX_INCLUDE_DEPTH);
    char *pattern = source_resolve(reader->config->dir, reader->line.values[0].data);
    glob_t found = {};
    bool plain = !strpbrk(reader->line.values[0].data, "*?[");
    errno = 0;
    bool listed = plain || glob(pattern, GLOB_ERR, nullptr, &found) != GLOB_ABORTED || errno == ENOENT ||
                  error_set(error, "cannot list %s: %s", pattern, strerror(errno));
    for (size_t i = plain ? 1 : found.gl_pathc; i > 0; i--, reader->files++) {
        struct frame *frame = push(reader, plain ? pattern : found.gl_pathv[i - 1], ORIGIN_ELSEWHERE);
        frame->included_at = memory_copy_text(place);
        frame->depth = depth;
    }
    globfree(&found);
    free(pattern);
    return listed && (reader->files <= MAX_INCLUDED_FILES ||
                      error_set(error, "more than %d files are included", MAX_INCLUDED_FILES));
}

static bool change_dir(struct config *config, const struct line *line, struct error *error)
{
    if (!setting_check(line->setting, line->values, line->value_count, error))
        return false;
    char *given = source_resolve(config->dir, line->values[0].data);
    char *dir = realpath(given, nullptr);
    struct stat status;
    bool usable = dir && stat(dir, &status) == 0 && S_ISDIR(status.st_mode);
    if (usable) {
        free(config->dir);
        config->dir = dir;
    } else {
        error_set(error, "cannot use %s as dir: %s", given, strerror(dir ? ENOTDIR : errno));
        free(dir);
    }
    free(given);
    return usable;
}

static void keep(struct source_lines *lines, struct slice text, const char *place, enum origin origin)
{
    if (lines->count == lines->room) {
        lines->room = 2 * lines->room + 16;
        lines->items = memory_resize(lines->items, lines->room, sizeof *lines->items);
    }
    lines->items[lines->count++] =
        (struct source_line){memory_format("%.*s", (int)text.length, text.data), memory_copy_text(place), origin};
}

static bool read_line(struct reader *reader, struct slice text, const char *place, struct error *error)
{
    struct line *line = &reader->line;
    if (!line_parse(line, text, error))
        return false;
    if (line->kind == LINE_UNKNOWN)
        return line_explain_unknown(line, error);
    if (line->kind == LINE_INCLUDE)
        return include(reader, place, error);
    if (line->kind == LINE_PROCESS && line->setting->offset == offsetof(struct config, dir))
        return change_dir(reader->config, line, error);
    if (line->kind != LINE_BLANK)
        keep(reader->lines, text, place, reader->stack->origin);
    if (reader->stack->origin == ORIGIN_MAIN) {
        line_read_mark(text, &reader->config->mark);
        reader->config->known += line_fingerprint(line);
    }
    return true;
}

static bool read_stack(struct reader *reader, struct error *error)
{
    bool valid = true;
    while (valid && reader->stack) {
        struct frame *frame = reader->stack;
        if (frame->included_at) {
            valid = open_included(reader, frame, error);
        } else if (frame->rest.length == 0) {
            pop(reader);
        } else {
            char *place = memory_format("%s:%zu", frame->name, ++frame->number);
            valid = read_line(reader, line_take(&frame->rest), place, error) ||
                    error_set(error, "%s: %s", place, error->message);
            free(place);
        }
    }
    return valid;
}

/* One line for each option. The argument after a name is its value even if it begins with two dashes. */
static bool add_options(struct buffer *out, const struct config_source *source, struct error *error)
{
    bool value_due = false;
    for (size_t i = 0; i < source->option_count; i++) {
        const char *argument = source->options[i];
        if (!value_due && strncmp(argument, "--", 2) == 0) {
            buffer_format(out, "%s%s", i ? "\n" : "", argument + 2);
            value_due =
                !strchr(argument, ' ') && strcmp(argument, "--sentinel") != 0 && strcmp(argument, "--save") != 0;
            continue;
        }
        if (i == 0)
            return error_set(error, "command line: after the file, each option must begin with --");
        buffer_add_byte(out, ' ');
        words_quote_always(out, slice_of(argument));
        value_due = false;
    }
    return true;
}

/* The stack is read from the top, so the last source goes in first. */
static bool push_sources(struct reader *reader, const struct config_source *source, struct error *error)
{
    struct frame *frame = push(reader, "command line", ORIGIN_ELSEWHERE);
    if (!add_options(&frame->bytes, source, error) || !begin(reader, frame, error))
        return false;
    frame = push(reader, "standard input", ORIGIN_ELSEWHERE);
    buffer_add_text(&frame->bytes, source->input ? source->input : "");
    if (!begin(reader, frame, error))
        return false;
    frame = push(reader, source->path, ORIGIN_MAIN);
    if (!file_read(source->path, MAX_CONFIG_BYTES, &frame->bytes, error))
        return false;
    reader->config->text = memory_copy_text(buffer_text(&frame->bytes));
    return begin(reader, frame, error);
}

bool source_read(const struct config_source *source, struct config *config, struct source_lines *lines,
                 struct error *error)
{
    config->dir = getcwd(nullptr, 0);
    if (!config->dir)
        return error_set(error, "cannot find the working directory: %s", strerror(errno));
    config->path = source_resolve(config->dir, source->path);
    struct reader reader = {.config = config, .lines = lines};
    bool valid = push_sources(&reader, source, error) && read_stack(&reader, error);
    while (reader.stack)
        pop(&reader);
    line_free(&reader.line);
    return valid;
}

void source_lines_free(struct source_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->items[i].text);
        free(lines->items[i].place);
    }
    free(lines->items);
}
