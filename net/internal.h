/* What network.c, which schedules, and connection.c, which does the work, share. */
#pragma once

#include "net/connection.h"

enum {
    READ_BUFFER_SIZE = 64 * 1024
};

/* In the order served. */
enum queue {
    QUEUE_NONE,
    QUEUE_URGENT_WRITES,
    QUEUE_WRITES,
    QUEUE_URGENT_HANDSHAKES,
    QUEUE_HANDSHAKES,
    QUEUE_COUNT
};

enum {
    PRIORITY_URGENT = 1,
    PRIORITY_CLIENT = -1
};

enum stage {
    STAGE_DIALLING,
    STAGE_HANDSHAKING,
    STAGE_OPEN,
    STAGE_CLOSED, /* from inside one of its own callbacks: freed when that returns */
};

struct connection {
    ev_io io;
    ev_timer deadline;
    struct network *network;
    const struct connection_handler *handler; /* null once it is finishing */
    void *owner;
    struct tls_stream *tls;
    struct buffer input, output;
    size_t sent; /* of the output */
    struct connection *prev, *next;
    struct connection *finishing_prev, *finishing_next;
    enum queue queue;
    enum stage stage;
    int failure; /* an errno, met where no callback was allowed */
    bool urgent;
    bool paused;
    bool blocked;   /* the kernel takes no more for now */
    bool redeliver; /* the input, after a pause */
    bool busy;      /* in a callback */
};

struct network {
    struct ev_loop *loop;
    ev_check before_clients;
    ev_prepare before_sleep;
    ev_idle awake;
    bool stay_awake;
    struct connection *queues[QUEUE_COUNT];
    struct connection *finishing;
    struct worker *second_writer;
    char read_buffer[READ_BUFFER_SIZE];
};

/* Moves the connection to the end of a queue, or out of all. */
void network_enqueue(struct connection *connection, enum queue queue);

/* Makes the loop turn once more before it sleeps, so that what a late callback asks for is seen. */
void network_stay_awake(struct network *network);

/* Does what the connection was queued for. It may be gone afterwards. */
void connection_serve(struct connection *connection);

/* Writes what the socket takes, and makes no callback. */
void connection_send(struct connection *connection);

/* Its first half, which touches only this connection and so may run on another thread. Serve the connection next. */
void connection_push(struct connection *connection);

/* Pushes the first connections of a long queue of writes. Returns how many: none if the queue is short. */
size_t crowd_write(struct network *network);
