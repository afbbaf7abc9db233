/* Users and what they may do, in Redis's ACL language. No I/O. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "sentinel/commands/table.h"

enum {
    MAX_USERS = 1024,
    MAX_USER_BYTES = 16384, /* of one user's name and rules, as ACL LIST shows them */
    PASSWORD_HASH_SIZE = 65,
};

/* Owns its texts. */
struct texts {
    char **items;
    size_t count;
};

/* One set of permissions. A request needs one selector that allows all of it. */
struct selector {
    bool allowed[MAX_COMMANDS];
    bool from_all;         /* the rules start from +@all, not from -@all */
    struct texts rules;    /* those on commands, in order */
    struct texts keys;     /* only shown: no command here has a key */
    struct texts channels; /* patterns */
    bool all_channels;
};

struct user {
    char *name;
    bool enabled;
    bool no_password;
    struct texts hashes;
    struct selector *selectors; /* the first holds the rules given outside parentheses */
    size_t selector_count;
    struct user *next;
};

struct acl {
    struct user *users; /* sorted by name */
    struct user *default_user;
    bool all_channels_by_default;
};

/* Starts with a default user who needs no password and may do everything. */
void acl_init(struct acl *acl, bool all_channels_by_default);
void acl_free(struct acl *acl);
struct user *acl_find(const struct acl *acl, struct slice name);

/* Creates the user or changes it in place: all of the rules or none. With `afresh` they start from a new user's
 * state, as in a file. The error never quotes a password. */
bool acl_set_user(struct acl *acl, struct slice name, const struct slice *rules, size_t count, bool afresh,
                  struct error *error);
void acl_delete_user(struct acl *acl, struct user *user);

/* requirepass: the default user's only password. Null or empty means that it needs none. */
void acl_require_password(struct acl *acl, const char *password);

/* Null unless the user exists, is enabled and takes this password. */
struct user *acl_authenticate(const struct acl *acl, struct slice name, struct slice password);

enum denial {
    DENIED_NOTHING,
    DENIED_COMMAND,
    DENIED_CHANNEL,
    DENIED_LOGIN,
};

/* On DENIED_CHANNEL, *channel is the first one refused. */
enum denial user_check(const struct user *user, const struct command *command, const struct slice *words, size_t count,
                       struct slice *channel);
bool user_may_hear(const struct user *user, struct slice channel, bool is_pattern);

/* "user <name> <rules>", in words that every Redis and Valkey with these features reads. */
void user_describe(const struct user *user, struct buffer *out);
void selector_describe_commands(const struct selector *selector, struct buffer *out);
void selector_describe_keys(const struct selector *selector, struct buffer *out);
void selector_describe_channels(const struct selector *selector, struct buffer *out);
