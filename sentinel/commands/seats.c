#include "sentinel/commands/seats.h"

#include "notify/log.h"
#include "probe/probe.h"
#include "sentinel/commands/client.h"
#include "sentinel/http/limits.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <utlist.h>

enum {
    OTHER_DESCRIPTORS = 128, /* files, listeners, DNS, webhooks, scripts, and nodes found since the last review */
    EXPECTED_NODES = 3,      /* in a group whose replicas may not be known yet */
    SPARE_PEER_SEATS = 16,
    PROBATION_SEATS = 64,
    PROBATION_MS = 1000,
    FEWEST_CLIENTS = 8, /* so that an operator can always get in */
};

static const char full[] = "-ERR max number of clients reached\r\n";

static void sit(struct client *client, enum seat seat)
{
    struct server *server = client->server;
    client->seat = seat;
    DL_APPEND(server->clients[seat], client);
    server->seated[seat]++;
    server->stats.clients++;
}

void seats_leave(struct client *client)
{
    struct server *server = client->server;
    DL_DELETE(server->clients[client->seat], client);
    server->seated[client->seat]--;
    server->stats.clients--;
}

static bool has_room(const struct server *server, enum seat seat)
{
    return server->seated[seat] < server->seats[seat];
}

bool seats_move(struct client *client, enum seat seat)
{
    if (client->seat == seat)
        return true;
    if (!has_room(client->server, seat))
        return false;
    seats_leave(client);
    sit(client, seat);
    if (seat == SEAT_PEER)
        connection_set_urgent(client->connection);
    return true;
}

void seats_refuse(struct client *client)
{
    client->server->stats.rejected_connections++;
    buffer_add_text(client_output(client), full);
    client_finish(client);
}

/* For when its descriptor is needed now. */
static void evict(struct client *client)
{
    if (!(client->waits & WAIT_CLOSING)) {
        client->server->stats.rejected_connections++;
        if (!client->over_tls && client_backlog(client) == 0)
            send(connection_fd(client->connection), full, sizeof full - 1, MSG_NOSIGNAL);
    }
    client_close(client);
}

void seats_admit(struct client *client)
{
    struct server *server = client->server;
    if (has_room(server, SEAT_CLIENT)) {
        sit(client, SEAT_CLIENT);
        return;
    }
    /* A peer speaks at once, so the one that has been silent longest is the least likely to be one. */
    if (!has_room(server, SEAT_PROBATION))
        evict(server->clients[SEAT_PROBATION]);
    sit(client, SEAT_PROBATION);
}

static int64_t descriptors_for_nodes(const struct supervisor *supervisor)
{
    int64_t total = 0;
    for (const struct group *group = supervisor->groups; group; group = group->by_name.next) {
        int64_t nodes = 0;
        FOR_EACH (node, group->nodes)
            nodes++;
        total += group->cluster ? 2 : group->shard ? nodes : 2 * MAX(nodes, EXPECTED_NODES);
    }
    return total;
}

static void count_seats(struct server *server)
{
    int64_t peers = 0;
    FOR_EACH (peer, server->parts.supervisor->peers)
        peers++;
    server->seats[SEAT_PEER] = SPARE_PEER_SEATS + 2 * peers;
    server->seats[SEAT_PROBATION] = PROBATION_SEATS;
    int64_t reserved = descriptors_for_nodes(server->parts.supervisor) + peers + server->seats[SEAT_PEER] +
                       PROBATION_SEATS + PROBE_SPARE_DESCRIPTORS + OTHER_DESCRIPTORS;
    if (server->parts.config->http_port)
        reserved += WEB_DESCRIPTORS;

    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    int64_t descriptors = (int64_t)MIN(limit.rlim_cur, (rlim_t)INT32_MAX);
    int64_t wanted = server->parts.config->max_clients;
    int64_t seats = MIN(wanted, MAX(descriptors - reserved, FEWEST_CLIENTS));
    if (seats < wanted && (server->seats[SEAT_CLIENT] == wanted || server->seats[SEAT_CLIENT] == 0))
        log_line(LEVEL_WARNING,
                 "Serving at most %" PRId64 " clients, not %" PRId64 ": the process may open %" PRId64
                 " files, and keeps %" PRId64 " for failovers. Raise its limit (ulimit -n, LimitNOFILE) to %" PRId64
                 ".",
                 seats, wanted, descriptors, reserved, wanted + reserved);
    server->seats[SEAT_CLIENT] = seats;
}

void seats_review(struct server *server, int64_t now_ms)
{
    count_seats(server);
    while (server->seated[SEAT_CLIENT] > server->seats[SEAT_CLIENT])
        evict(server->clients[SEAT_CLIENT]->prev);
    FOR_EACH_SAFE (client, server->clients[SEAT_PROBATION])
        if (now_ms - client->created_ms >= PROBATION_MS && !(client->waits & WAIT_CLOSING) &&
            !seats_move(client, SEAT_CLIENT))
            seats_refuse(client);
}
