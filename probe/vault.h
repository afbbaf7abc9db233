/* The directory of salvage files, and its caps. Every call blocks: all are made on one worker thread. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "probe/probe.h"

#define STREAM_SUFFIX ".resp"
#define SNAPSHOT_SUFFIX ".rdb"

/* All zeros to begin with. */
struct vault {
    int64_t used_bytes; /* at the last sweep, and written since */
    bool swept;
};

struct vault_file {
    struct vault *vault;
    struct salvage_limits limits;
    char *directory;
    char *path;    /* once it is kept */
    char *partial; /* until then */
    int fd;        /* -1 until the first write */
    int64_t bytes;
};

/* Removes the files that are past retention, and the oldest until room_bytes more fit under the total. The first sweep
 * also removes what a crash left unfinished. Files of other names are left alone. */
void vault_sweep(struct vault *vault, const char *directory, const struct salvage_limits *limits, int64_t room_bytes);

/* These two do no I/O. The name ends in one of the suffixes. */
void vault_file_init(struct vault_file *file, struct vault *vault, const char *directory, const char *name,
                     const struct salvage_limits *limits);
void vault_file_free(struct vault_file *file);

/* Creates the file, with mode 0600, if this is the first write. Refuses what would break the total or the reserve. */
bool vault_write(struct vault_file *file, struct slice bytes, struct error *error);

/* Makes the first `bytes` durable under the path. With 0, or on failure, nothing is left. */
bool vault_keep(struct vault_file *file, int64_t bytes, struct error *error);
