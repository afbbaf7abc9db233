#include "net/journal_file.h"

#include "base/memory.h"
#include "net/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    PREFIX_LENGTH = 9, /* eight hex digits and a blank */
    BLOCK_BYTES = 64 * 1024,
    MIN_FILE_BYTES = 4 * BLOCK_BYTES,
    HEADROOM = 4, /* the file is this many times its content */
};

void journal_file_init(struct journal_file *file, const char *path)
{
    *file =
        (struct journal_file){.path = memory_copy_text(path), .spare_path = memory_format("%s.spare", path), .fd = -1};
}

void journal_file_close(struct journal_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
    free(file->spare_path);
}

static void make_prefix(char prefix[PREFIX_LENGTH + 1], uint32_t *checksum, struct slice record)
{
    *checksum = (uint32_t)crc32_z(*checksum, (const Bytef *)record.data, record.length);
    text_format(prefix, PREFIX_LENGTH + 1, "%08" PRIx32 " ", *checksum);
}

static bool write_records(int fd, const char *path, struct slice records, uint32_t *checksum, size_t *used,
                          struct error *error)
{
    struct buffer lines = {};
    while (records.length > 0) {
        struct slice record = slice_cut(&records, '\n');
        char prefix[PREFIX_LENGTH + 1];
        make_prefix(prefix, checksum, record);
        buffer_add_text(&lines, prefix);
        buffer_add_slice(&lines, record);
        buffer_add_byte(&lines, '\n');
    }
    bool written = file_write(fd, path, buffer_slice(&lines), error);
    *used += lines.length;
    buffer_free(&lines);
    return written;
}

static bool fail(const char *verb, const char *path, struct error *error)
{
    return error_set(error, "cannot %s %s: %s", verb, path, strerror(errno));
}

bool journal_file_has_room(const struct journal_file *file, size_t record_length)
{
    return file->used + PREFIX_LENGTH + record_length < file->size;
}

bool journal_file_append(struct journal_file *file, struct slice record, struct error *error)
{
    if (!write_records(file->fd, file->path, record, &file->checksum, &file->used, error))
        return false;
    struct stat status;
    if (fdatasync(file->fd) != 0 || fstat(file->fd, &status) != 0)
        return fail("sync", file->path, error);
    return status.st_nlink > 0 || error_set(error, "%s has been deleted", file->path);
}

/* Real zeros, because a later write into a merely allocated block would have to sync metadata too. On a full disk the
 * file stays as large as it already is. */
static bool fill(int fd, const char *path, size_t used, size_t *size, struct error *error)
{
    size_t wanted = (used * HEADROOM / BLOCK_BYTES + 1) * BLOCK_BYTES;
    if (wanted < MIN_FILE_BYTES)
        wanted = MIN_FILE_BYTES;
    char *zeros = memory_new(BLOCK_BYTES);
    ssize_t step = 1;
    for (*size = used; *size < wanted && step > 0; *size += step > 0 ? (size_t)step : 0)
        step = pwrite(fd, zeros, BLOCK_BYTES - *size % BLOCK_BYTES, (off_t)*size);
    bool filled = *size > used || fail("write", path, error);
    free(zeros);
    return filled && ((ftruncate(fd, (off_t)*size) == 0 && fdatasync(fd) == 0) || fail("sync", path, error));
}

static bool change_places(const struct journal_file *file, struct error *error)
{
    /* The first time there is nothing to exchange with, and network file systems cannot exchange. */
    if (renameat2(AT_FDCWD, file->spare_path, AT_FDCWD, file->path, RENAME_EXCHANGE) != 0 &&
        rename(file->spare_path, file->path) != 0)
        return fail("replace", file->path, error);
    return file_sync_parent(file->path, error);
}

static int open_spare(const struct journal_file *file)
{
    return open(file->spare_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

/* Failing here loses nothing yet: the next replace reports it. */
static void reserve_spare(const struct journal_file *file)
{
    int fd = open_spare(file);
    if (fd < 0)
        return;
    posix_fallocate(fd, 0, (off_t)file->size);
    close(fd);
}

bool journal_file_replace(struct journal_file *file, struct slice records, struct error *error)
{
    struct journal_file next = {.path = file->path, .spare_path = file->spare_path, .fd = open_spare(file)};
    if (next.fd < 0)
        return fail("create", file->spare_path, error);
    if (!write_records(next.fd, next.spare_path, records, &next.checksum, &next.used, error) ||
        !fill(next.fd, next.spare_path, next.used, &next.size, error) || !change_places(file, error)) {
        close(next.fd);
        return false;
    }
    if (file->fd >= 0)
        close(file->fd);
    *file = next;
    reserve_spare(file);
    return true;
}

/* A write that was cut short leaves zeros in its line, and no line after it. A whole line with a wrong checksum may
 * have been acknowledged, so it is damage. */
static bool is_unfinished(struct slice rest)
{
    if (rest.length == 0 || rest.data[rest.length - 1] != '\0')
        return false;
    struct slice line = slice_cut(&rest, '\n');
    if (!memchr(line.data, '\0', line.length))
        return false;
    for (size_t i = 0; i < rest.length; i++)
        if (rest.data[i] != '\0')
            return false;
    return true;
}

enum journal_line journal_file_next(struct slice *rest, uint32_t *checksum, struct slice *record)
{
    struct slice after = *rest;
    struct slice line = slice_cut(&after, '\n');
    if (line.length > PREFIX_LENGTH && line.length < rest->length) {
        char prefix[PREFIX_LENGTH + 1];
        *record = (struct slice){line.data + PREFIX_LENGTH, line.length - PREFIX_LENGTH};
        make_prefix(prefix, checksum, *record);
        if (slice_starts_with(line, prefix)) {
            *rest = after;
            return JOURNAL_RECORD;
        }
    }
    return is_unfinished(*rest) ? JOURNAL_END : JOURNAL_DAMAGE;
}
