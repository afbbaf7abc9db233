/* The core's view of one connection: a node's control link, or the link to a peer.
 *
 * The core decides when to connect, ping and give up; whoever carries out the effects owns the socket.
 * EFFECT_CONNECT is answered by one INPUT_LINK_UP or INPUT_LINK_DOWN. Requests are made only while the link is up, and
 * each gets one reply, in order, unless INPUT_LINK_DOWN comes first and cancels them all. After EFFECT_DISCONNECT or
 * EFFECT_FORGET no input about that connection may arrive. A request for a link that has just gone down is dropped. */
#pragma once

#include "base/address.h"

struct supervisor;

enum link_state {
    LINK_CLOSED,
    LINK_CONNECTING,
    LINK_UP
};

enum link_fault {
    LINK_NO_FAULT,
    LINK_REFUSED,     /* the host answered that nothing listens there */
    LINK_RESET,       /* closed or reset from the other end */
    LINK_UNREACHABLE, /* timed out, or no route */
    LINK_UNRESOLVED,  /* the name has never had an address */
    LINK_REJECTED,    /* something listens, but one side refused the other's TLS certificate or settings */
    LINK_GARBLED,     /* it sent bytes that are not RESP, or too many */
    LINK_LOCAL,       /* our own trouble, such as no descriptor: says nothing about the other end */
};

enum pong {
    PONG_OK,      /* PONG or MASTERDOWN */
    PONG_LOADING, /* LOADING */
    PONG_DENIED,  /* NOAUTH, WRONGPASS, NOPERM or DENIED */
    PONG_BUSY,    /* BUSY: a script is running */
    PONG_OTHER,
};

struct link {
    struct node *node; /* exactly one of these two is set */
    struct peer *peer;
    void *transport; /* belongs to whoever carries out the effects; starts null */

    struct address address; /* as configured or discovered: a name or a number */
    char ip[IP_SIZE];       /* what it resolves to; empty until known */
    char local_ip[IP_SIZE];

    enum link_state state;
    enum link_fault fault; /* why it last went down, until it gives a valid reply again */
    int failures;          /* connections lost or not made since the last valid reply */
    int pings_pending;
    int64_t changed_ms; /* of the state */
    int64_t dropped_ms; /* when a working connection was lost, until the next valid reply */
    int64_t ping_sent_ms;
    int64_t unanswered_ms; /* when the oldest ping with no valid reply was sent, or 0 */
    int64_t reply_ms;
    int64_t valid_reply_ms;
    int64_t proven_ms;       /* it was alive at some time after this */
    int64_t stalled_then_ms; /* the supervisor's total of stalls when this silence began */
    int64_t round_trip_ms;   /* -1 until measured */
    bool probe_wanted;
    bool answered; /* it has given a valid reply since this process started */
};

/* The host to show and to pass on: the name under announce-hostnames, else the address if it is known. */
const char *link_host(const struct supervisor *supervisor, const struct link *link);

/* Down, and the attempt to reconnect at once did not work. A role change's CLIENT KILL does not count. */
bool link_is_lost(const struct link *link);

/* The rest is for the core. */

struct link_pace {
    int64_t down_after_ms;
    int64_t shortest_retry_ms; /* after a refusal */
    int64_t longest_retry_ms;
    int64_t phase_ms; /* see next_beat */
};

void link_init(const struct supervisor *supervisor, struct link *link, const struct address *address);

/* Connects and pings when due. Returns when it next needs a call. */
int64_t link_maintain(struct supervisor *supervisor, struct link *link, struct link_pace pace);
void link_probe(struct supervisor *supervisor, struct link *link);
void link_close(struct supervisor *supervisor, struct link *link);
void link_opened(struct supervisor *supervisor, struct link *link, const char *local_ip);
void link_failed(struct supervisor *supervisor, struct link *link, enum link_fault fault);
void link_ponged(struct supervisor *supervisor, struct link *link, bool valid);
void link_alive(struct supervisor *supervisor, struct link *link);

/* Ends the silence, though the link does not work. */
void link_excuse(struct supervisor *supervisor, struct link *link);

/* When the present silence began, not counting the supervisor's own stalls; 0 if there is none. */
int64_t link_silent_since(const struct supervisor *supervisor, const struct link *link);

/* Not lost, and not keeping us waiting. */
bool link_seems_alive(const struct supervisor *supervisor, const struct link *link);
bool link_is_at(const struct link *link, const struct address *address);
struct address link_announced(const struct supervisor *supervisor, const struct link *link);
int64_t link_round_trip_ms(const struct link *link);
