#include "probe/vault.h"

#include "base/memory.h"
#include "net/clock.h"
#include "net/file.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PARTIAL_SUFFIX ".partial"

struct entry {
    char *name;
    int64_t bytes;
    int64_t modified_ms;
};

static bool ends_with(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, suffix) == 0;
}

static int oldest_first(const void *a, const void *b)
{
    const struct entry *left = a;
    const struct entry *right = b;
    return (left->modified_ms > right->modified_ms) - (left->modified_ms < right->modified_ms);
}

/* Counts every file, and lists the finished ones. */
static size_t take_stock(struct vault *vault, DIR *directory, int fd, struct buffer *list)
{
    vault->used_bytes = 0;
    for (const struct dirent *item; (item = readdir(directory));) {
        const char *name = item->d_name;
        bool partial = ends_with(name, PARTIAL_SUFFIX);
        struct stat status;
        if ((!partial && !ends_with(name, STREAM_SUFFIX) && !ends_with(name, SNAPSHOT_SUFFIX)) ||
            fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
            (partial && !vault->swept && unlinkat(fd, name, 0) == 0))
            continue;
        vault->used_bytes += status.st_size;
        if (partial)
            continue;
        struct entry entry = {memory_copy_text(name), status.st_size,
                              (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000};
        buffer_add(list, &entry, sizeof entry);
    }
    vault->swept = true;
    return list->length / sizeof(struct entry);
}

void vault_sweep(struct vault *vault, const char *directory, const struct salvage_limits *limits, int64_t room_bytes)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    int fd = dirfd(listing);
    assert(fd >= 0);
    struct buffer list = {};
    size_t count = take_stock(vault, listing, fd, &list);
    struct entry *entries = (struct entry *)list.data;
    if (count > 0)
        qsort(entries, count, sizeof *entries, oldest_first);
    int64_t now_ms = clock_wall_ms();
    for (size_t i = 0; i < count; i++) {
        bool unwanted = now_ms - entries[i].modified_ms > limits->retention_ms ||
                        (room_bytes > 0 && vault->used_bytes + room_bytes > limits->total_bytes);
        if (unwanted && unlinkat(fd, entries[i].name, 0) == 0)
            vault->used_bytes -= entries[i].bytes;
        free(entries[i].name);
    }
    buffer_free(&list);
    closedir(listing);
}

void vault_file_init(struct vault_file *file, struct vault *vault, const char *directory, const char *name,
                     const struct salvage_limits *limits)
{
    *file = (struct vault_file){.vault = vault,
                                .limits = *limits,
                                .directory = memory_copy_text(directory),
                                .path = memory_format("%s/%s", directory, name),
                                .partial = memory_format("%s/%s" PARTIAL_SUFFIX, directory, name),
                                .fd = -1};
}

void vault_file_free(struct vault_file *file)
{
    free(file->directory);
    free(file->path);
    free(file->partial);
}

static bool create(struct vault_file *file, struct error *error)
{
    if (mkdir(file->directory, 0700) == 0) {
        if (!file_sync_parent(file->directory, error))
            return false;
    } else if (errno != EEXIST) {
        return error_set(error, "cannot create %s: %s", file->directory, strerror(errno));
    }
    if (!file->vault->swept)
        vault_sweep(file->vault, file->directory, &file->limits, 0);
    file->vault->swept = true;
    file->fd = open(file->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file->fd >= 0 || error_set(error, "cannot create %s: %s", file->partial, strerror(errno));
}

static bool make_room(struct vault_file *file, int64_t bytes, struct error *error)
{
    const struct salvage_limits *limits = &file->limits;
    if (file->vault->used_bytes + bytes > limits->total_bytes)
        vault_sweep(file->vault, file->directory, limits, bytes);
    if (file->vault->used_bytes + bytes > limits->total_bytes)
        return error_set(error, "salvage files may take %" PRId64 " bytes in all", limits->total_bytes);
    struct statvfs disk;
    if (fstatvfs(file->fd, &disk) != 0)
        return error_set(error, "cannot tell the free space in %s: %s", file->directory, strerror(errno));
    if ((int64_t)(disk.f_bavail * disk.f_frsize) - bytes < limits->reserve_bytes)
        return error_set(error, "the disk of %s is full but for the %" PRId64 " bytes that are left for the state",
                         file->directory, limits->reserve_bytes);
    return true;
}

bool vault_write(struct vault_file *file, struct slice bytes, struct error *error)
{
    int64_t length = (int64_t)bytes.length;
    if ((file->fd < 0 && !create(file, error)) || !make_room(file, length, error) ||
        !file_write(file->fd, file->partial, bytes, error))
        return false;
    file->bytes += length;
    file->vault->used_bytes += length;
    return true;
}

bool vault_keep(struct vault_file *file, int64_t bytes, struct error *error)
{
    if (file->fd < 0)
        return true;
    bool kept =
        bytes > 0 && ftruncate(file->fd, bytes) == 0 && fsync(file->fd) == 0 && rename(file->partial, file->path) == 0;
    if (bytes > 0 && !kept)
        error_set(error, "cannot write %s: %s", file->path, strerror(errno));
    close(file->fd);
    file->fd = -1;
    if (kept && !file_sync_parent(file->path, error)) {
        unlink(file->path);
        kept = false;
    }
    if (!kept)
        unlink(file->partial);
    file->vault->used_bytes -= file->bytes - (kept ? bytes : 0);
    return kept || bytes == 0;
}
