/* The RESP server: the listeners, the clients, and every command. It is called only from the loop's thread. */
#pragma once

#include "election/supervisor.h"

struct config;
struct network;
struct scripts;
struct server;
struct tls;

/* What the server asks of its owner. None may be null. Each may call server_publish, server_answer and server_saved. */
struct server_hooks {
    void *owner;

    /* The server has just called the core: carry out its effects and set the timer. */
    void (*settle)(void *owner);

    /* A command has changed a group, which is null if it was removed, or the configuration. Returns a number, never
     * lower than the last, for server_saved to report once the change is on disk. Must not report it before returning.
     * `flush` is SENTINEL FLUSHCONFIG: write the configuration file even if nothing changed. */
    uint64_t (*save)(void *owner, struct group *group, bool flush);

    /* SENTINEL CONFIG SET has changed the configuration: apply it to the supervisor's options, the log's level and the
     * credentials for peers. The server calls supervisor_reconnect itself afterwards, if these changed. */
    void (*reconfigured)(void *owner);

    /* SHUTDOWN. Stop the loop; do not call server_stop from here. */
    void (*shutdown)(void *owner);
};

/* Opens the ports and the unix socket, and loads the users. All arguments must outlive the server, but the hooks are
 * copied. SENTINEL CONFIG SET writes to config. tls is null without a tls-port. Null on failure.
 *
 * Raise RLIMIT_NOFILE first: clients get only the descriptors that the nodes and peers cannot need. */
struct server *server_start(struct network *network, struct supervisor *supervisor, struct config *config,
                            struct tls *tls, const struct scripts *scripts, const struct server_hooks *hooks,
                            struct error *error);

/* Writes what can be written at once, closes everything and frees the server. Null is ignored. */
void server_stop(struct server *server);

/* Whether the users in the configuration and its ACL file are valid, for --check. */
bool server_check(const struct config *config, struct error *error);

/* After the configuration's secrets were read again: takes up requirepass and the ACL file, dropping no client whose
 * user remains. On failure nothing changes. */
bool server_reload(struct server *server, struct error *error);

/* The next three only queue output and never call the core, so they are safe while carrying out an effect. */

void server_publish(struct server *server, const char *channel, const char *payload);

/* EFFECT_ANSWER. The caller may be gone by now. */
void server_answer(struct server *server, uint64_t caller, const struct answer *answer);

/* Every save up to this number from the hook has ended. */
void server_saved(struct server *server, uint64_t number, bool ok);

/* Whether these credentials may run a command, named as "info" or "sentinel|masters". A user with null data is the
 * default one; a password with null data means that none was given. Refusals go to the ACL log. */
enum access {
    ACCESS_GRANTED,
    ACCESS_BAD_CREDENTIALS,
    ACCESS_FORBIDDEN,
};

enum access server_check_access(struct server *server, struct slice user, struct slice password, const char *command);

/* For INFO and the metrics. */
struct server_stats {
    int64_t clients, subscribers;
    int64_t connections, rejected_connections;
    int64_t commands, errors;
    int64_t bytes_in, bytes_out;
    int64_t dropped_for_output;
    int64_t denied_logins, denied_commands, denied_channels;
};

const struct server_stats *server_stats(const struct server *server);
