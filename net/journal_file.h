/* A journal on disk. Each record is a line: a checksum that continues the previous line's, a blank, and JSON. The
 * first is the header. Zero bytes fill the rest of the file, so an append needs no new space. Everything here blocks.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct journal_file {
    char *path;
    char *spare_path; /* as large as the file: the next version is written there, and the two change places */
    int fd;           /* -1 until the first replace */
    size_t used, size;
    uint32_t checksum;
};

void journal_file_init(struct journal_file *file, const char *path);
void journal_file_close(struct journal_file *file);

/* Records are JSON texts, each followed by a newline. */
bool journal_file_has_room(const struct journal_file *file, size_t record_length);
bool journal_file_append(struct journal_file *file, struct slice record, struct error *error);
bool journal_file_replace(struct journal_file *file, struct slice records, struct error *error);

enum journal_line {
    JOURNAL_RECORD,
    JOURNAL_END, /* after the last record, or at one that was being written during a crash */
    JOURNAL_DAMAGE
};

/* Takes the next record from a file's bytes. The checksum starts at 0. */
enum journal_line journal_file_next(struct slice *rest, uint32_t *checksum, struct slice *record);
