/* One TLS connection, behaving like a socket that does not block. For connection.c. */
#pragma once

#include "base/error.h"
#include "net/connection.h"

#include <sys/types.h>

struct tls_stream;

struct tls_stream *tls_stream_dial(int fd, const struct dial *dial);
struct tls_stream *tls_stream_accept(int fd, struct tls *tls);

/* As recv and send: positive for progress, 0 when the other end has closed, or -1 and errno, EAGAIN among them. */
ssize_t tls_stream_handshake(struct tls_stream *stream, bool *wants_write);
ssize_t tls_stream_read(struct tls_stream *stream, char *bytes, size_t size);
ssize_t tls_stream_write(struct tls_stream *stream, struct slice bytes);

/* After a read that gave bytes: whether another would give something that the socket will not announce. */
bool tls_stream_has_more(const struct tls_stream *stream);

/* Whether TLS itself, rather than the socket, ended the stream, and why. */
bool tls_stream_failure(const struct tls_stream *stream, struct error *error);

/* Null is allowed. Says goodbye if the socket takes it, and leaves the descriptor open. */
void tls_stream_free(struct tls_stream *stream);

/* From tls.c: an OpenSSL connection with the right context, and for a dial the session to resume. */
struct ssl_st *tls_begin_dial(struct tls *tls, const char *ip, uint16_t port);
struct ssl_st *tls_begin_accept(struct tls *tls);
