/* The RESP server: the listeners, the clients, and every command. It is called only from the loop's thread. */
#pragma once

#include "election/supervisor.h"

struct config;
struct network;
struct report_sources;
struct resolver;
struct scripts;
struct server;
struct store;
struct tls;

/* What the server works with. All of it must outlive the server, and only tls may be null. */
struct server_parts {
    struct network *network;
    struct resolver *resolver;
    struct supervisor *supervisor;
    struct config *config;
    struct store *store;
    struct tls *tls; /* for the tls-port */
    const struct scripts *scripts;
    const struct report_sources *reports;

    void *owner;

    /* The server has just called the core: carry out its effects and set the timer. */
    void (*settle)(void *owner);

    /* SENTINEL CONFIG SET has changed the configuration: apply it to the supervisor's options, the log's level and the
     * credentials for peers. The server calls supervisor_reconnect itself afterwards, if these changed. */
    void (*reconfigured)(void *owner);

    /* SHUTDOWN. Stop the loop; do not call server_stop from here. */
    void (*shutdown)(void *owner);
};

/* Opens the ports and the unix socket, and loads the users. Copies the parts. Null on failure.
 *
 * Raise RLIMIT_NOFILE first: clients get only the descriptors that the nodes and peers cannot need. */
struct server *server_start(const struct server_parts *parts, struct error *error);

/* Writes what can be written at once, closes everything and frees the server. Call it before store_close. Null is
 * ignored. */
void server_stop(struct server *server);

/* Whether the users in the configuration and its ACL file are valid, for --check. */
bool server_check(const struct config *config, struct error *error);

/* After the configuration's secrets were read again: takes up requirepass and the ACL file, dropping no client whose
 * user remains. On failure nothing changes. */
bool server_reload(struct server *server, struct error *error);

/* The next two only queue output and never call the core, so they are safe while carrying out an effect. */

/* EFFECT_EVENT. Events of the debug level are not published. */
void server_publish(struct server *server, const struct event *event);

/* EFFECT_ANSWER. The caller may be gone by now. */
void server_answer(struct server *server, uint64_t caller, const struct answer *answer);

/* Whether these credentials may run a command, named as "info" or "sentinel|masters". A user with null data is the
 * default one; a password with null data means that none was given. Refusals go to the ACL log. */
enum access {
    ACCESS_GRANTED,
    ACCESS_BAD_CREDENTIALS,
    ACCESS_FORBIDDEN,
};

enum access server_check_access(struct server *server, struct slice user, struct slice password, const char *command);

/* Whether that user, null data being the default one, may subscribe to the channel. */
bool server_may_hear(const struct server *server, struct slice user, const char *channel);

/* Whether a caller who gives no password is logged in. */
bool server_admits_anyone(const struct server *server);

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
