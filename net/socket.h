/* Socket calls that the files of net/ share. */
#pragma once

#include "net/connection.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

enum socket_side {
    SOCKET_LOCAL,
    SOCKET_REMOTE
};

/* A stream socket that does not block and is not inherited, or -1 and errno. */
int socket_open(int family);
void socket_set(int fd, int level, int option, int value);
void socket_keep_alive(int fd, int idle_s);

/* Starts connecting. Returns the descriptor, or -1 and errno. */
int socket_dial(const struct dial *dial);

/* How a dial that has become ready ended: 0 or an errno. */
int socket_dial_result(int fd);

enum connection_end socket_classify(int error_number);

/* False unless it is IPv4 or IPv6. */
bool socket_format(const struct sockaddr *from, struct address *address);
bool socket_name(int fd, enum socket_side side, struct address *address);
bool socket_is_local(int fd);
