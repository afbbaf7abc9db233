#include "net/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    KEEPALIVE_PROBES = 3,
    MAX_KEEPALIVE_S = 32767, /* the kernel's limit */
    DIAL_KEEPALIVE_S = 3,    /* longer than any link is quiet at rest */
};

int socket_open(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void socket_set(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

void socket_keep_alive(int fd, int idle_s)
{
    idle_s = idle_s < MAX_KEEPALIVE_S ? idle_s : MAX_KEEPALIVE_S;
    socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, (idle_s + KEEPALIVE_PROBES - 1) / KEEPALIVE_PROBES);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

/* Returns the length, or 0 if the text is not a numeric address. */
static socklen_t parse(const char *ip, uint16_t port, union socket_address *address)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    char service[INTEGER_SIZE];
    text_write_integer(service, port);
    struct addrinfo *found;
    if (getaddrinfo(ip, service, &hints, &found) != 0)
        return 0;
    socklen_t length = found->ai_addrlen;
    memcpy(address, found->ai_addr, length);
    freeaddrinfo(found);
    return length;
}

static bool bind_source(int fd, int family, const char *source_ip)
{
    union socket_address source;
    socklen_t length = parse(source_ip, 0, &source);
    if (length == 0) {
        errno = EADDRNOTAVAIL;
        return false;
    }
    if (source.any.sa_family != family)
        return true;
    socket_set(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return bind(fd, &source.any, length) == 0;
}

int socket_dial(const struct dial *dial)
{
    union socket_address target;
    socklen_t length = parse(dial->ip, dial->port, &target);
    if (length == 0) {
        errno = EHOSTUNREACH;
        return -1;
    }
    int fd = socket_open(target.any.sa_family);
    if (fd < 0)
        return -1;
    socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    socket_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT,
               dial->ack_timeout_ms < INT32_MAX ? (int)dial->ack_timeout_ms : INT32_MAX);
    /* So that the timeout also ends a link that is cut while we only wait, as in a handshake. */
    if (dial->ack_timeout_ms > 0)
        socket_keep_alive(fd, DIAL_KEEPALIVE_S);
    /* Our port may be one that a server on this host is about to listen on. */
    socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if ((!dial->source_ip || bind_source(fd, target.any.sa_family, dial->source_ip)) &&
        (connect(fd, &target.any, length) == 0 || errno == EINPROGRESS))
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

int socket_dial_result(int fd)
{
    int failure = 0;
    socklen_t size = sizeof failure;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) != 0)
        return errno;
    /* Dialling a dead port on this host can pick that same port as the source, and TCP then connects to itself. */
    struct address local;
    struct address remote;
    if (failure == 0 && socket_name(fd, SOCKET_LOCAL, &local) && socket_name(fd, SOCKET_REMOTE, &remote) &&
        address_equals(&local, &remote))
        return ECONNREFUSED;
    return failure;
}

enum connection_end socket_classify(int error_number)
{
    switch (error_number) {
    case ECONNREFUSED:
        return CONNECTION_REFUSED;
    case ECONNRESET:
    case ECONNABORTED:
    case EPIPE:
        return CONNECTION_RESET;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case EADDRINUSE:
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
        return CONNECTION_LOCAL;
    default:
        return CONNECTION_UNREACHABLE;
    }
}

bool socket_format(const struct sockaddr *from, struct address *address)
{
    if (from->sa_family != AF_INET && from->sa_family != AF_INET6)
        return false;
    union socket_address copy = {};
    socklen_t length = from->sa_family == AF_INET ? sizeof copy.v4 : sizeof copy.v6;
    memcpy(&copy, from, length);
    address->port = ntohs(from->sa_family == AF_INET ? copy.v4.sin_port : copy.v6.sin6_port);
    return getnameinfo(from, length, address->host, IP_SIZE, nullptr, 0, NI_NUMERICHOST) == 0;
}

static bool read_name(int fd, enum socket_side side, union socket_address *name)
{
    memset(name, 0, sizeof *name);
    socklen_t size = sizeof *name;
    return (side == SOCKET_LOCAL ? getsockname(fd, &name->any, &size) : getpeername(fd, &name->any, &size)) == 0;
}

bool socket_name(int fd, enum socket_side side, struct address *address)
{
    union socket_address name;
    return read_name(fd, side, &name) && socket_format(&name.any, address);
}

bool socket_is_local(int fd)
{
    union socket_address name;
    if (!read_name(fd, SOCKET_REMOTE, &name))
        return false;
    if (name.any.sa_family == AF_INET)
        return ntohl(name.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (name.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&name.v6.sin6_addr);
    return name.any.sa_family == AF_UNIX;
}
