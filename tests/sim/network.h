/* TCP between hosts: ordered, delayed, held up while a path is cut, and kept by the kernel for a frozen process. */
#pragma once

#include "tests/sim/world.h"
#include "tests/sim/writes.h"

/* A reply has the type of its request. */
enum packet_type {
    PACKET_OPENED,
    PACKET_CLOSED, /* fault. The socket is closed by the time its owner sees this */
    PACKET_PING,   /* reply: pong */
    PACKET_GREETING,
    PACKET_INFO,   /* reply: report */
    PACKET_RIGHTS, /* reply: report */
    PACKET_ORDER,  /* order; reply: report */
    PACKET_SALVAGE,
    PACKET_SUBSCRIBE,
    PACKET_HELLO, /* text */
    PACKET_QUESTION,
    PACKET_PSYNC,    /* dataset, without writes */
    PACKET_CONTINUE, /* dataset: what the replica lacked */
    PACKET_FULL_SYNC,
    PACKET_PAYLOAD, /* dataset */
    PACKET_STREAM,  /* dataset, without history */
};

struct dataset {
    struct writes writes;
    char history[ID_SIZE];
    int64_t offset;
};

enum order_result {
    ORDER_DONE,
    ORDER_FORBIDDEN,
    ORDER_LOADING
};

struct report {
    struct node_info info;
    unsigned followers, online; /* a bit for each server of the group */
    bool outside_follower;
    unsigned forbidden, unsupported;
    enum order_result result;
};

struct packet {
    enum packet_type type;
    struct packet *next;
    int64_t due_us;
    bool ready;           /* a reply that waits for a save holds back those behind it */
    struct ticket ticket; /* stands for the asker's queue of outstanding questions */
    union {
        enum link_fault fault;
        enum pong pong;
        char text[1024];
        struct report report;
        struct order order;
        struct salvage salvage;
        struct {
            struct writes writes;
            bool ok;
        } salvaged;
        struct dataset dataset;
        struct {
            char words[QUESTION_WORDS][DETAILS_SIZE];
            size_t count;
        } question;
        struct {
            int64_t down, leader_epoch;
            char leader[ID_SIZE];
            char details[DETAILS_SIZE]; /* empty in a reply of three elements */
        } answer;
    };
};

struct packets {
    struct packet *first, *last;
};

/* One end of a connection. It lives as long as the world. */
struct socket {
    struct process *process;
    struct socket *other;
    struct socket *prev, *next; /* among the process's open sockets */
    bool open, established;
    receiver *receive; /* the packet is freed when this returns */
    void *owner;
    int64_t ack_timeout_us; /* 0 for none */
    int64_t lag_us;         /* spent in the sender's own buffer */
    bool subscribed;
    struct packets replies; /* that the owner is holding back */

    struct packets sent, received;
    int64_t connect_by_us;
    bool awaits_ack;
    bool stalled;
    struct socket *next_stalled;
};

void packets_append(struct packets *packets, struct packet *packet);
struct packet *packets_take(struct packets *packets);

/* Only the header is zeroed. */
struct packet *packet_new(struct world *world, enum packet_type type);

/* Answered by PACKET_OPENED or PACKET_CLOSED. A null target is an address where nothing listens. */
struct socket *socket_connect(struct process *from, struct process *to, int64_t timeout_us, receiver *receive,
                              void *owner);
/* Takes the packet. */
void socket_send(struct socket *socket, struct packet *packet);
void socket_signal(struct socket *socket, enum packet_type type);
void socket_send_hello(struct socket *socket, const char *text);

/* What is already on the wire still arrives. Null and closed sockets are allowed. */
void socket_close(struct socket *socket);
/* As by a firewall: both owners are told. */
void socket_break(struct socket *socket);
/* Stops the process and closes its sockets. */
void network_kill(struct process *process);

void network_slow(struct world *world, int from, int to, int64_t delay_us);
void network_clear(struct world *world, int from, int to);
void network_cut(struct world *world, int from, int to);
void network_mend(struct world *world, int from, int to);
void path_note_trouble(struct world *world, struct path *path);

/* Both processes, and both directions between them, have had no fault since then. */
bool network_is_calm(const struct process *a, const struct process *b, int64_t since_us);
