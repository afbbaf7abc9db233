/* The server's users: where they come from, and who is logged in as which. */
#pragma once

#include "sentinel/commands/state.h"

enum {
    MAX_ACL_FILE_BYTES = 4 << 20
};

bool users_start(struct server *server, struct error *error);
bool users_check(const struct config *config, struct error *error);

/* Replaces the users by those in this text of the ACL file. On failure nothing changes. */
bool users_replace(struct server *server, struct slice text, struct error *error);

/* After a change: closes the clients that hear what they no longer may, and those of `deleted`, which may be null.
 * They get what they are owed first, so write the reply to the request at hand, or take its slot, before this. */
void users_enforce(struct server *server, const struct user *deleted);

/* Appends a line for each user, as a file holds them. */
void users_export(const struct server *server, struct buffer *out);

/* Whether a new connection needs no login. */
static inline bool users_are_open(const struct server *server)
{
    return server->acl.default_user->no_password && server->acl.default_user->enabled;
}

static inline bool users_must_log_in(const struct client *client)
{
    return !client->authenticated && !users_are_open(client->server);
}

bool users_log_in(struct client *client, struct slice name, struct slice password);

/* Writes that many unpredictable digits, and a terminator. */
void random_hex(char *out, size_t digits);
