/* One connection: reading its requests, bounding its output, and sharing the loop's time fairly. */
#pragma once

#include "sentinel/commands/state.h"

void clients_start(struct server *server);
void clients_stop(struct server *server);

/* Takes over the socket. */
void client_accept(struct server *server, int fd, struct tls *tls, bool over_unix_socket);

/* Where the next bytes for it go. They are discarded if it is closed. */
struct buffer *client_output(struct client *client);
size_t client_backlog(const struct client *client);

/* Sends an event, or closes a subscriber that is too far behind. */
void client_push(struct client *client, struct slice message);

/* Some of its output has moved on. */
void client_output_eased(struct client *client);

void client_wait(struct client *client, enum wait wait);
void client_stop_waiting(struct client *client, enum wait wait);

/* CLIENT PAUSE. A time in the past ends it. client_must_pause also makes the client wait. */
void clients_pause(struct server *server, int64_t until_ms);
bool client_must_pause(struct client *client, const struct command *command, int64_t now_ms);

/* Both are safe anywhere and more than once. client_finish first sends what the client is owed. */
void client_close(struct client *client);
void client_finish(struct client *client);

/* Closes those that have been idle or closing for too long. */
void clients_sweep(struct server *server, int64_t now_ms);

/* Null if there is none. */
struct client *client_with_id(const struct server *server, int64_t id);
