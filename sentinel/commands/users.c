#include "sentinel/commands/users.h"

#include "base/memory.h"
#include "net/file.h"
#include "notify/log.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/denials.h"
#include "sentinel/commands/pubsub.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

void random_hex(char *out, size_t digits)
{
    arc4random_buf(out, digits);
    for (size_t i = 0; i < digits; i++)
        out[i] = "0123456789abcdef"[out[i] & 0xf];
    out[digits] = '\0';
}

/* The users that a configuration has before any line defines one. */
static void begin_users(struct acl *acl, const struct config *config)
{
    acl_init(acl, config->acl_pubsub_default == PUBSUB_ALL_CHANNELS);
    acl_require_password(acl, config->requirepass.value);
}

struct loading {
    struct acl *acl;
    struct words words; /* a name and its rules */
    bool has_default;
};

static bool define_user(struct loading *loading, size_t first, struct error *error)
{
    assert(loading->words.items && loading->words.count > first);
    const struct slice *words = loading->words.items + first;
    bool is_default = slice_equals(words[0], "default");
    if (is_default ? loading->has_default : acl_find(loading->acl, words[0]) != nullptr)
        return error_set(error, "user \"%.*s\" is defined twice", QUOTED(words[0]));
    loading->has_default |= is_default;
    return acl_set_user(loading->acl, words[0], words + 1, loading->words.count - first - 1, true, error);
}

static bool read_directives(struct loading *loading, const struct directives *users, struct error *error)
{
    for (const struct directive *line = users->items; line && line < users->items + users->count; line++) {
        loading->words.count = 0;
        for (size_t i = 0; i < line->count; i++)
            words_add(&loading->words, slice_of(line->words[i]));
        if (!define_user(loading, 0, error))
            return error_set(error, "%s: %s", line->place, error->message);
    }
    return true;
}

/* An ACL file has no quoting: a password is whatever stands between two blanks. */
static bool read_line(struct loading *loading, struct slice line, struct error *error)
{
    loading->words.count = 0;
    while (words_skip_blanks(&line)) {
        struct slice word = {line.data, 0};
        while (word.length < line.length && !isspace((unsigned char)line.data[word.length]))
            word.length++;
        if (word.data[0] == '#' && (loading->words.count == 0 || word.length == 1))
            break;
        words_add(&loading->words, word);
        line = slice_after(line, word.length);
    }
    if (loading->words.count == 0)
        return true;
    if (loading->words.count < 2 || !slice_equals_nocase(loading->words.items[0], "user"))
        return error_set(error, "a line must start with \"user\" and a name");
    return define_user(loading, 1, error);
}

static bool read_text(struct loading *loading, const char *path, struct slice text, struct error *error)
{
    if (slice_starts_with(text, "\xEF\xBB\xBF"))
        text = slice_after(text, 3);
    for (int number = 1; text.length > 0; number++)
        if (!read_line(loading, slice_cut(&text, '\n'), error))
            return error_set(error, "%s:%d: %s", path, number, error->message);
    return true;
}

/* `text` is that of the ACL file. On failure there is nothing to free. */
static bool build_users(struct acl *acl, const struct config *config, struct slice text, struct error *error)
{
    struct loading loading = {.acl = acl};
    begin_users(acl, config);
    bool ok = read_directives(&loading, &config->users, error) && read_text(&loading, config->acl_file, text, error);
    words_free(&loading.words);
    if (!ok)
        acl_free(acl);
    return ok;
}

static bool read_acl_file(const struct config *config, struct buffer *text, struct error *error)
{
    return !config->acl_file || file_read(config->acl_file, MAX_ACL_FILE_BYTES, text, error);
}

static bool load_users(struct acl *acl, const struct config *config, struct error *error)
{
    struct buffer text = {};
    bool ok = read_acl_file(config, &text, error) && build_users(acl, config, buffer_slice(&text), error);
    buffer_free(&text);
    return ok;
}

bool users_check(const struct config *config, struct error *error)
{
    struct acl acl;
    if (!load_users(&acl, config, error))
        return false;
    acl_free(&acl);
    return true;
}

/* Whether the default user's login is the one that this requirepass gives. */
static bool follows_password(const struct acl *acl, const char *password)
{
    if (!password || acl->default_user->no_password)
        return !password && acl->default_user->no_password;
    return acl_authenticate(acl, slice_of("default"), slice_of(password));
}

bool users_start(struct server *server, struct error *error)
{
    const struct config *config = server->parts.config;
    if (!load_users(&server->acl, config, error))
        return false;
    server->required_password = memory_copy_text(config->requirepass.value);
    if (server->required_password && !follows_password(&server->acl, server->required_password))
        log_line(LEVEL_WARNING, "requirepass does not apply to clients: the \"user default\" line overrides it%s.",
                 users_are_open(server) ? ", and asks for NO password. Remove that line" : "");
    return true;
}

static void log_out(struct client *client, struct user *default_user)
{
    client->user = default_user;
    client->authenticated = client->vouched = false;
    client_finish(client);
}

void users_enforce(struct server *server, const struct user *deleted)
{
    FOR_EACH_CLIENT (client, server)
        if (client->user == deleted || !pubsub_is_permitted(client))
            log_out(client, server->acl.default_user);
}

bool users_replace(struct server *server, struct slice text, struct error *error)
{
    struct acl fresh;
    if (!build_users(&fresh, server->parts.config, text, error))
        return false;
    FOR_EACH_CLIENT (client, server) {
        client->user = acl_find(&fresh, slice_of(client->user->name));
        if (!client->user)
            log_out(client, fresh.default_user);
    }
    acl_free(&server->acl);
    server->acl = fresh;
    users_enforce(server, nullptr);
    return true;
}

bool server_reload(struct server *server, struct error *error)
{
    const struct config *config = server->parts.config;
    const char *old = server->required_password, *new = config->requirepass.value;
    if (config->acl_file) {
        struct buffer text = {};
        bool ok = read_acl_file(config, &text, error) && users_replace(server, buffer_slice(&text), error);
        buffer_free(&text);
        if (!ok)
            return false;
    } else if (new && (!old || strcmp(old, new) != 0) && follows_password(&server->acl, old)) {
        acl_require_password(&server->acl, new);
    }
    free(server->required_password);
    server->required_password = memory_copy_text(new);
    return true;
}

/* A default user that is just what requirepass makes it is left out, or its line would outlive a new password. */
void users_export(const struct server *server, struct buffer *out)
{
    struct acl plain;
    struct buffer implied = {};
    begin_users(&plain, server->parts.config);
    user_describe(plain.default_user, &implied);
    FOR_EACH (user, server->acl.users) {
        size_t start = out->length;
        user_describe(user, out);
        if (server->required_password && strcmp(buffer_text(out) + start, buffer_text(&implied)) == 0)
            out->length = start;
        else
            buffer_add_byte(out, '\n');
    }
    buffer_free(&implied);
    acl_free(&plain);
}

bool users_log_in(struct client *client, struct slice name, struct slice password)
{
    struct server *server = client->server;
    struct user *user = acl_authenticate(&server->acl, name, password);
    if (!user) {
        denials_note(server, client, DENIED_LOGIN, name, slice_of("AUTH"));
        return false;
    }
    client->user = user;
    client->authenticated = true;
    client->vouched = !user->no_password || !users_are_open(server);
    return true;
}

enum access server_check_access(struct server *server, struct slice user, struct slice password, const char *command)
{
    struct slice name = user.data ? user : slice_of("default");
    const struct user *found = acl_authenticate(&server->acl, name, password.data ? password : slice_of(""));
    if (!found) {
        if (password.data)
            denials_note(server, nullptr, DENIED_LOGIN, name, slice_of("AUTH"));
        return ACCESS_BAD_CREDENTIALS;
    }
    struct slice word = slice_of(command), channel;
    const struct command *entry = command_named(word);
    if (entry && user_check(found, entry, &word, 1, &channel) == DENIED_NOTHING)
        return ACCESS_GRANTED;
    denials_note(server, nullptr, DENIED_COMMAND, name, word);
    return ACCESS_FORBIDDEN;
}

bool server_may_hear(const struct server *server, struct slice user, const char *channel)
{
    const struct user *found = acl_find(&server->acl, user.data ? user : slice_of("default"));
    return found && user_may_hear(found, slice_of(channel), false);
}
