/* Gathers the lines of the main file, the files that it includes, standard input and the command line. */
#pragma once

#include "conf/config.h"
#include "conf/line.h"

enum {
    MAX_CONFIG_BYTES = 64 << 20 /* of all files together */
};

struct source_line {
    char *text;
    char *place;
    enum origin origin;
};

/* Each parses, and is neither blank, unknown, an include nor `dir`. */
struct source_lines {
    struct source_line *items;
    size_t count, room;
};

/* Also sets the config's path, text, mark, known and dir. Free the lines even after a failure. */
bool source_read(const struct config_source *source, struct config *config, struct source_lines *lines,
                 struct error *error);
void source_lines_free(struct source_lines *lines);

/* The path itself if it is absolute. The caller frees it. */
char *source_resolve(const char *dir, const char *path);
