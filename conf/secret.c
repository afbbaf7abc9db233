#include "conf/secret.h"

#include "base/memory.h"
#include "conf/line.h"
#include "net/file.h"

#include <strings.h>

enum {
    MAX_SECRET_FILE = 64 * 1024
};

static char *trim(struct slice text, const char *path, struct error *error)
{
    size_t number;
    if (!line_check_encoding(text, &number, error)) {
        error_set(error, "%s: %s", path, error->message);
        return nullptr;
    }
    if (slice_starts_with(text, "\xef\xbb\xbf"))
        text = (struct slice){text.data + 3, text.length - 3};
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        text.length--;
    if (text.length > 0)
        return memory_format("%.*s", (int)text.length, text.data);
    error_set(error, "%s is empty", path);
    return nullptr;
}

char *secret_read(const char *path, struct error *error)
{
    struct buffer bytes = {};
    char *value = file_read(path, MAX_SECRET_FILE, &bytes, error) ? trim(buffer_slice(&bytes), path, error) : nullptr;
    buffer_free(&bytes);
    return value;
}

struct secret *secret_of(const struct setting *setting, void *object)
{
    return (struct secret *)((char *)object + setting->offset - offsetof(struct secret, file));
}

bool secret_check_url(const char *url, struct error *error)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return error_set(error, "a webhook's URL must begin with http:// or https://");
    for (const char *at = url; *at; at++)
        if ((unsigned char)*at <= ' ')
            return error_set(error, "a webhook's URL must be one word");
    return true;
}
