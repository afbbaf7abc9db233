#include "net/connection.h"

#include "base/memory.h"
#include "net/internal.h"
#include "net/socket.h"
#include "net/tls_stream.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

enum {
    HANDSHAKE_TIMEOUT_MS = 30000,
    FINISH_TIMEOUT_MS = 5000,
    TLS_RECORD_BYTES = 16 << 10,
    URGENT_BYTES_PER_TURN = 1 << 20, /* a peer's word on thousands of groups */
};

static void watch(struct connection *connection, int events)
{
    ev_io *io = &connection->io;
    if (ev_is_active(io) && (io->events & (EV_READ | EV_WRITE)) == events)
        return;
    struct ev_loop *loop = connection->network->loop;
    bool pending = ev_is_pending(io);
    ev_io_stop(loop, io);
    ev_io_modify(io, events);
    ev_set_priority(io, connection->urgent ? PRIORITY_URGENT : PRIORITY_CLIENT);
    if (events)
        ev_io_start(loop, io);
    /* Stopping forgot the event, which the socket may not repeat. */
    if (pending && connection->stage == STAGE_OPEN)
        ev_feed_event(loop, io, EV_READ);
}

static void watch_open(struct connection *connection)
{
    watch(connection, (connection->paused ? 0 : EV_READ) | (connection->blocked ? EV_WRITE : 0));
}

/* Has the loop look at the connection, for something that the socket will not announce. */
static void revisit(struct connection *connection)
{
    ev_feed_event(connection->network->loop, &connection->io, EV_READ);
    network_stay_awake(connection->network);
}

void connection_set_deadline(struct connection *connection, int64_t after_ms)
{
    connection->deadline.repeat = (double)after_ms / 1000;
    ev_timer_again(connection->network->loop, &connection->deadline);
}

static void queue_write(struct connection *connection)
{
    if (connection->queue == QUEUE_NONE && connection->stage == STAGE_OPEN && !connection->blocked)
        network_enqueue(connection, connection->urgent ? QUEUE_URGENT_WRITES : QUEUE_WRITES);
}

/* Brackets everything that may call the owner, who may close the connection. */
static void enter(struct connection *connection)
{
    assert(!connection->busy);
    connection->busy = true;
}

static void leave(struct connection *connection)
{
    connection->busy = false;
    if (connection->stage != STAGE_CLOSED)
        return;
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    free(connection);
}

static void close_socket(struct connection *connection)
{
    assert(connection->stage != STAGE_CLOSED);
    struct network *network = connection->network;
    network_enqueue(connection, QUEUE_NONE);
    if (!connection->handler)
        DL_DELETE2(network->finishing, connection, finishing_prev, finishing_next);
    ev_io_stop(network->loop, &connection->io);
    ev_timer_stop(network->loop, &connection->deadline);
    tls_stream_free(connection->tls);
    if (connection->io.fd >= 0)
        close(connection->io.fd);
    connection->stage = STAGE_CLOSED;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    close_socket(connection);
    if (!connection->busy)
        leave(connection);
}

void connection_abort(struct connection *connection)
{
    const struct linger at_once = {.l_onoff = 1};
    if (connection && connection->io.fd >= 0)
        setsockopt(connection->io.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    connection_close(connection);
}

static void end(struct connection *connection, enum connection_end how, const char *reason)
{
    assert(connection->busy);
    close_socket(connection);
    if (connection->handler)
        connection->handler->ended(connection->owner, how, reason);
}

static void end_with_errno(struct connection *connection, int error_number)
{
    end(connection, socket_classify(error_number), strerror(error_number));
}

/* After a read or a handshake that returned 0, or -1 and errno. */
static void end_after_read(struct connection *connection, ssize_t result)
{
    int error_number = result < 0 ? errno : connection->failure;
    struct error error;
    if (connection->tls && tls_stream_failure(connection->tls, &error))
        end(connection, CONNECTION_REJECTED, error.message);
    else if (error_number)
        end_with_errno(connection, error_number);
    else
        end(connection, CONNECTION_RESET, "Connection closed by the other end");
}

static ssize_t send_some(struct connection *connection)
{
    struct slice rest = slice_after(buffer_slice(&connection->output), connection->sent);
    if (connection->tls)
        return tls_stream_write(connection->tls, rest);
    return send(connection->io.fd, rest.data, rest.length, MSG_NOSIGNAL);
}

void connection_push(struct connection *connection)
{
    connection->blocked = false;
    while (!connection->failure && !connection->blocked && connection_unsent(connection) > 0) {
        ssize_t count = send_some(connection);
        if (count > 0)
            connection->sent += (size_t)count;
        else if (errno == EAGAIN)
            connection->blocked = true;
        else
            connection->failure = errno ? errno : EPIPE;
    }
}

void connection_send(struct connection *connection)
{
    connection_push(connection);
    if (connection->failure) {
        connection->sent = connection->output.length;
        revisit(connection);
    }
    /* Moving the remainder only when it is the smaller part keeps a long backlog linear. */
    if (connection->sent >= connection_unsent(connection)) {
        buffer_drop(&connection->output, connection->sent);
        connection->sent = 0;
    }
    watch_open(connection);
}

/* Closing with input unread would reset the connection and could cost the other end our last reply. In that case say
 * that we are done, and discard input until the other end closes too. */
static void shut_down(struct connection *connection)
{
    tls_stream_free(connection->tls);
    connection->tls = nullptr;
    shutdown(connection->io.fd, SHUT_WR);
    int waiting = 0;
    if (ioctl(connection->io.fd, FIONREAD, &waiting) != 0 || waiting == 0)
        close_socket(connection);
}

static void write_output(struct connection *connection)
{
    connection_send(connection);
    if (connection->blocked || connection->failure)
        return;
    if (!connection->handler) {
        shut_down(connection);
    } else if (connection->handler->drained) {
        if (connection->input.length > 0)
            network_stay_awake(connection->network);
        connection->handler->drained(connection->owner);
    }
}

static void deliver(struct connection *connection, struct slice fresh)
{
    struct buffer *input = &connection->input;
    connection->redeliver = false;
    if (!connection->handler) {
        buffer_free(input);
    } else if (input->length == 0) {
        size_t used = connection->handler->received(connection->owner, fresh);
        if (connection->stage == STAGE_OPEN)
            buffer_add_slice(input, slice_after(fresh, used));
    } else {
        buffer_add_slice(input, fresh);
        size_t used = connection->handler->received(connection->owner, buffer_slice(input));
        if (connection->stage == STAGE_OPEN)
            buffer_drop(input, used);
    }
}

/* Returns how many bytes came from the socket. */
static size_t read_once(struct connection *connection)
{
    char *bytes = connection->network->read_buffer;
    if (connection->redeliver && connection->input.length > 0) {
        /* What the owner has not yet taken comes first, so that pausing bounds the input. */
        deliver(connection, slice_of(""));
        if (connection->stage != STAGE_OPEN || connection->paused)
            return 0;
    }
    ssize_t count = connection->tls ? tls_stream_read(connection->tls, bytes, READ_BUFFER_SIZE)
                                    : recv(connection->io.fd, bytes, READ_BUFFER_SIZE, 0);
    if (count > 0) {
        deliver(connection, (struct slice){bytes, (size_t)count});
        if (connection->stage == STAGE_OPEN &&
            (connection->failure || (connection->tls && tls_stream_has_more(connection->tls))))
            revisit(connection);
    } else if (count == 0 && connection_unsent(connection) > 0 && connection->queue != QUEUE_NONE) {
        /* It may only have closed its own half, and still wants the replies. */
        connection_send(connection);
        end_after_read(connection, count);
    } else if (count == 0 || errno != EAGAIN) {
        end_after_read(connection, count);
    } else if (connection->failure) {
        end_with_errno(connection, connection->failure);
    }
    return count > 0 ? (size_t)count : 0;
}

static void read_input(struct connection *connection)
{
    size_t count, total = 0;
    do
        total += count = read_once(connection);
    while (count >= TLS_RECORD_BYTES && total < URGENT_BYTES_PER_TURN && connection->urgent &&
           connection->stage == STAGE_OPEN && !connection->paused);
}

static void become_open(struct connection *connection)
{
    connection->stage = STAGE_OPEN;
    watch_open(connection);
    if (connection->tls)
        revisit(connection);
    if (connection->output.length > 0 || !connection->handler)
        queue_write(connection);
    if (!connection->handler)
        return;
    ev_timer_stop(connection->network->loop, &connection->deadline);
    if (connection->handler->opened)
        connection->handler->opened(connection->owner);
}

static void queue_handshake(struct connection *connection)
{
    watch(connection, 0);
    network_enqueue(connection, connection->urgent ? QUEUE_URGENT_HANDSHAKES : QUEUE_HANDSHAKES);
}

static void shake_hands(struct connection *connection)
{
    bool wants_write = false;
    ssize_t result = tls_stream_handshake(connection->tls, &wants_write);
    if (result > 0) {
        become_open(connection);
    } else if (result < 0 && errno == EAGAIN) {
        watch(connection, wants_write ? EV_WRITE : EV_READ);
    } else {
        end_after_read(connection, result);
        network_stay_awake(connection->network);
    }
}

void connection_serve(struct connection *connection)
{
    enter(connection);
    network_enqueue(connection, QUEUE_NONE);
    if (connection->stage == STAGE_HANDSHAKING)
        shake_hands(connection);
    else
        write_output(connection);
    leave(connection);
}

static void finish_dialling(struct connection *connection)
{
    int failure = connection->failure ? connection->failure : socket_dial_result(connection->io.fd);
    if (failure) {
        end_with_errno(connection, failure);
    } else if (connection->tls) {
        connection->stage = STAGE_HANDSHAKING;
        connection_set_deadline(connection, HANDSHAKE_TIMEOUT_MS);
        queue_handshake(connection);
    } else {
        become_open(connection);
    }
}

static void exchange(struct connection *connection, int events)
{
    if (events & EV_WRITE)
        write_output(connection);
    if (connection->stage != STAGE_OPEN || !(events & EV_READ))
        return;
    if (!connection->paused)
        read_input(connection);
    else if (connection->failure)
        end_with_errno(connection, connection->failure);
}

static void ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    struct connection *connection = io->data;
    enter(connection);
    if (events & EV_ERROR)
        end_with_errno(connection, ENOMEM);
    else if (connection->stage == STAGE_DIALLING)
        finish_dialling(connection);
    else if (connection->stage == STAGE_HANDSHAKING)
        queue_handshake(connection);
    else
        exchange(connection, events);
    leave(connection);
}

static void expired(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct connection *connection = timer->data;
    enter(connection);
    struct address remote;
    /* After a stall of our own, the deadline and a finished dial can come together. */
    if (connection->stage == STAGE_DIALLING && connection->handler && connection_remote_address(connection, &remote))
        finish_dialling(connection);
    else
        end_with_errno(connection, ETIMEDOUT);
    leave(connection);
}

static struct connection *create(struct network *network, int fd, const struct connection_handler *handler, void *owner)
{
    struct connection *connection = memory_new(sizeof *connection);
    connection->network = network;
    connection->handler = handler;
    connection->owner = owner;
    ev_io_init(&connection->io, ready, fd, 0);
    connection->io.data = connection;
    ev_timer_init(&connection->deadline, expired, 0, 0);
    connection->deadline.data = connection;
    return connection;
}

struct connection *connection_dial(struct network *network, const struct dial *dial,
                                   const struct connection_handler *handler, void *owner)
{
    int fd = socket_dial(dial);
    int failure = fd < 0 ? errno : 0;
    struct connection *connection = create(network, fd, handler, owner);
    connection->urgent = true;
    connection->failure = failure;
    if (failure) {
        revisit(connection);
        return connection;
    }
    if (dial->tls)
        connection->tls = tls_stream_dial(fd, dial);
    watch(connection, EV_WRITE);
    connection_set_deadline(connection, dial->timeout_ms);
    return connection;
}

struct connection *connection_accept(struct network *network, int fd, struct tls *tls,
                                     const struct connection_handler *handler, void *owner)
{
    struct connection *connection = create(network, fd, handler, owner);
    connection->stage = tls ? STAGE_HANDSHAKING : STAGE_OPEN;
    if (tls) {
        connection->tls = tls_stream_accept(fd, tls);
        connection_set_deadline(connection, HANDSHAKE_TIMEOUT_MS);
    }
    watch(connection, EV_READ);
    return connection;
}

struct buffer *connection_output(struct connection *connection)
{
    queue_write(connection);
    return &connection->output;
}

size_t connection_unsent(const struct connection *connection)
{
    return connection->output.length - connection->sent;
}

size_t connection_unread(const struct connection *connection)
{
    return connection->input.length;
}

void connection_pause(struct connection *connection)
{
    connection->paused = true;
    if (connection->stage == STAGE_OPEN)
        watch_open(connection);
}

void connection_resume(struct connection *connection)
{
    if (!connection->paused)
        return;
    connection->paused = false;
    connection->redeliver = true;
    if (connection->stage == STAGE_OPEN) {
        watch_open(connection);
        revisit(connection);
    }
}

void connection_set_urgent(struct connection *connection)
{
    if (connection->urgent)
        return;
    connection->urgent = true;
    if (connection->queue == QUEUE_WRITES)
        network_enqueue(connection, QUEUE_URGENT_WRITES);
    if (connection->stage == STAGE_OPEN) {
        /* A watcher's priority can change only while it is stopped. */
        watch(connection, 0);
        watch_open(connection);
    }
}

void connection_finish(struct connection *connection)
{
    connection->handler = nullptr;
    DL_APPEND2(connection->network->finishing, connection, finishing_prev, finishing_next);
    connection_set_deadline(connection, FINISH_TIMEOUT_MS);
    connection_resume(connection);
    queue_write(connection);
}

int connection_fd(const struct connection *connection)
{
    return connection->io.fd;
}

bool connection_local_address(const struct connection *connection, struct address *address)
{
    return socket_name(connection->io.fd, SOCKET_LOCAL, address);
}

bool connection_remote_address(const struct connection *connection, struct address *address)
{
    return socket_name(connection->io.fd, SOCKET_REMOTE, address);
}

bool connection_is_local(const struct connection *connection)
{
    return socket_is_local(connection->io.fd);
}
