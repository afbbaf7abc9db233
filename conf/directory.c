#include "conf/directory.h"

#include "base/memory.h"
#include "conf/source.h"
#include "net/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMEDY "; name a place of its own with \"sentinel state-dir <path>\""

/* The mode counts for root too: it says what the operator wants. */
static bool is_writable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & 0222) && access(path, W_OK) == 0;
}

/* A pipe or a device has no place beside it. */
static bool can_write_beside(const char *path)
{
    struct stat status;
    char *copy = memory_copy_text(path);
    bool writable = stat(path, &status) == 0 && S_ISREG(status.st_mode) && is_writable(dirname(copy));
    free(copy);
    return writable;
}

bool directory_allows_rewrite(const struct config *config)
{
    char *real = config->rewrite_config ? realpath(config->path, nullptr) : nullptr;
    bool allowed = real && is_writable(real) && can_write_beside(real);
    free(real);
    return allowed;
}

static char *named_directory(const struct config *config)
{
    if (config->state_dir)
        return memory_copy_text(config->state_dir);
    /* systemd joins several with colons. */
    const char *list = getenv("STATE_DIRECTORY");
    return list && list[0] == '/' ? memory_format("%.*s", (int)strcspn(list, ":"), list) : nullptr;
}

char *directory_choose(const struct config *config)
{
    char *named = named_directory(config);
    if (named)
        return named;
    char *beside = memory_format("%s.state", config->path);
    char *under = source_resolve(config->dir, strrchr(beside, '/') + 1);
    /* One that exists is kept, whatever has become writable since: it holds votes. */
    bool use_beside = access(beside, F_OK) == 0 || (access(under, F_OK) != 0 && can_write_beside(config->path));
    free(use_beside ? under : beside);
    return use_beside ? beside : under;
}

static bool make_private(struct config *config, const char *directory, struct error *error)
{
    struct stat status;
    if (stat(directory, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(error, "%s is not a directory" REMEDY, directory);
    if (status.st_mode & S_ISVTX)
        return error_set(error, "the state directory %s is shared with other users" REMEDY, directory);
    /* A volume that the operator names often belongs to root. One that we only came across could be anybody's. */
    char *named = named_directory(config);
    struct stat link;
    bool ours = status.st_uid == geteuid();
    bool trusted = named || (ours && lstat(directory, &link) == 0 && link.st_uid == geteuid());
    free(named);
    if (!trusted)
        return error_set(error, "the state directory %s belongs to another user; run as that user, or chown it",
                         directory);
    if ((status.st_mode & 0777) == 0700)
        return true;
    if (ours)
        return chmod(directory, 0700) == 0 ||
               error_set(error, "cannot make %s private: %s", directory, strerror(errno));
    config_note(config, "%s belongs to another user, so its mode stays as it is; the files in it are private",
                directory);
    return true;
}

static int lock(const char *directory, struct error *error)
{
    char *path = source_resolve(directory, "lock");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    bool locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno == EWOULDBLOCK)
        error_set(error,
                  "another Picket is using the state directory %s; stop it, or give each its own with "
                  "\"sentinel state-dir <path>\"",
                  directory);
    else if (!locked)
        error_set(error, "cannot lock %s: %s", path, strerror(errno));
    free(path);
    if (!locked && fd >= 0)
        close(fd);
    return locked ? fd : -1;
}

int directory_claim(struct config *config, const char *directory, struct error *error)
{
    bool exists = mkdir(directory, 0700) == 0
                      ? file_sync_parent(directory, error)
                      : errno == EEXIST || error_set(error, "cannot create the state directory %s: %s" REMEDY,
                                                     directory, strerror(errno));
    return exists && make_private(config, directory, error) ? lock(directory, error) : -1;
}
