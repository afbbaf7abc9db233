#include "net/file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_STEP = 16 * 1024
};

static bool fail(struct error *error, const char *verb, const char *path)
{
    int failure = errno;
    error_set(error, "cannot %s %s: %s", verb, path, strerror(failure));
    errno = failure;
    return false;
}

static void close_keeping_errno(int fd)
{
    int failure = errno;
    close(fd);
    errno = failure;
}

static bool read_all(int fd, const char *path, size_t max_bytes, struct buffer *out, struct error *error)
{
    size_t start = out->length;
    while (out->length - start <= max_bytes) {
        ssize_t count = read(fd, buffer_reserve(out, READ_STEP), READ_STEP);
        if (count == 0)
            return true;
        if (count > 0)
            out->length += (size_t)count;
        else if (errno != EINTR)
            return fail(error, "read", path);
    }
    error_set(error, "cannot read %s: it is longer than %zu bytes", path, max_bytes);
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "read", path);
    bool done = read_all(fd, path, max_bytes, out, error);
    close_keeping_errno(fd);
    return done;
}

bool file_write(int fd, const char *path, struct slice bytes, struct error *error)
{
    while (bytes.length > 0) {
        ssize_t count = write(fd, bytes.data, bytes.length);
        if (count >= 0)
            bytes = slice_after(bytes, (size_t)count);
        else if (errno != EINTR)
            return fail(error, "write", path);
    }
    return true;
}

bool file_sync_parent(const char *path, struct error *error)
{
    char *copy = memory_copy_text(path);
    const char *parent = dirname(copy);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file systems cannot sync a directory, and say so with EINVAL. */
    bool done = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || fail(error, "sync", parent);
    if (fd >= 0)
        close_keeping_errno(fd);
    free(copy);
    return done;
}

static bool copy_access(int fd, const char *path, unsigned mode)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return fchmod(fd, mode) == 0;
    /* Under another group, the group's permissions would reach other people. */
    bool same_group = fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
    return fchmod(fd, old.st_mode & (same_group ? 0777 : 0707)) == 0;
}

static bool replace(const char *path, const char *temporary, struct slice contents, unsigned mode, struct error *error)
{
    unlink(temporary);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail(error, "create", temporary);
    bool done = file_write(fd, path, contents, error) &&
                ((copy_access(fd, path, mode) && fsync(fd) == 0 && rename(temporary, path) == 0) ||
                 fail(error, "replace", path));
    int failure = errno;
    close(fd);
    if (!done)
        unlink(temporary);
    errno = failure;
    return done && file_sync_parent(path, error);
}

bool file_replace(const char *path, struct slice contents, unsigned mode, struct error *error)
{
    char *real = realpath(path, nullptr);
    /* One fixed name, so that crashes leave at most one stray file. */
    char *temporary = memory_format("%s.picket-new", real ? real : path);
    bool done = replace(real ? real : path, temporary, contents, mode, error);
    free(temporary);
    free(real);
    return done;
}
