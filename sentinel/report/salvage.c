#include "probe/vault.h"
#include "sentinel/report/parts.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAX_LISTED = 10000
};

bool reports_is_salvage_name(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *suffix = strrchr(name, '.');
    return name[0] != '.' && !name[strspn(name, allowed)] && suffix &&
           (strcmp(suffix, STREAM_SUFFIX) == 0 || strcmp(suffix, SNAPSHOT_SUFFIX) == 0);
}

static int is_salvage(const struct dirent *entry)
{
    return reports_is_salvage_name(entry->d_name);
}

/* A name starts with its time. */
json_t *reports_salvage_files(const char *directory)
{
    json_t *files = json_array();
    struct dirent **entries = nullptr;
    struct buffer path = {};
    for (int i = directory ? scandir(directory, &entries, is_salvage, alphasort) : 0; i-- > 0; free(entries[i])) {
        const char *name = entries[i]->d_name;
        struct stat status;
        path.length = 0;
        buffer_format(&path, "%s/%s", directory, name);
        if (json_array_size(files) < MAX_LISTED && lstat(buffer_text(&path), &status) == 0 && S_ISREG(status.st_mode))
            json_array_append_new(
                files, json_pack("{ss ss sI so}", "name", name, "kind",
                                 strcmp(strrchr(name, '.'), STREAM_SUFFIX) == 0 ? "writes" : "snapshot", "bytes",
                                 (json_int_t)status.st_size, "time", json_time((int64_t)status.st_mtim.tv_sec * 1000)));
    }
    free(entries);
    buffer_free(&path);
    return files;
}
