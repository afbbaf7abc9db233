#include "net/tls_stream.h"

#include "base/memory.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

struct tls_stream {
    SSL *ssl;
    unsigned long failure; /* OpenSSL's code */
    bool broken;
};

static struct tls_stream *wrap(int fd, SSL *ssl)
{
    struct tls_stream *stream = memory_new(sizeof *stream);
    stream->ssl = ssl;
    SSL_set_fd(ssl, fd);
    return stream;
}

struct tls_stream *tls_stream_dial(int fd, const struct dial *dial)
{
    SSL *ssl = tls_begin_dial(dial->tls, dial->ip, dial->port);
    if (dial->server_name && !address_is_numeric(dial->server_name))
        SSL_set_tlsext_host_name(ssl, dial->server_name);
    return wrap(fd, ssl);
}

struct tls_stream *tls_stream_accept(int fd, struct tls *tls)
{
    return wrap(fd, tls_begin_accept(tls));
}

/* SSL_get_error is right only if nothing older is in the thread's error queue, which libcurl shares. */
static void forget_errors(void)
{
    ERR_clear_error();
    errno = 0;
}

static ssize_t translate(struct tls_stream *stream, int result)
{
    if (result > 0)
        return result;
    int error_number = errno;
    int kind = SSL_get_error(stream->ssl, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
        errno = EAGAIN;
        return -1;
    }
    stream->broken = true;
    if (kind == SSL_ERROR_SSL && !stream->failure)
        stream->failure = ERR_peek_error();
    ERR_clear_error();
    errno = kind == SSL_ERROR_SYSCALL && error_number != EAGAIN ? error_number : 0;
    return errno ? -1 : 0;
}

ssize_t tls_stream_handshake(struct tls_stream *stream, bool *wants_write)
{
    forget_errors();
    int result = SSL_do_handshake(stream->ssl);
    *wants_write = SSL_want_write(stream->ssl);
    return translate(stream, result);
}

ssize_t tls_stream_read(struct tls_stream *stream, char *bytes, size_t size)
{
    forget_errors();
    return translate(stream, SSL_read(stream->ssl, bytes, (int)size));
}

ssize_t tls_stream_write(struct tls_stream *stream, struct slice bytes)
{
    forget_errors();
    return translate(stream, SSL_write(stream->ssl, bytes.data, bytes.length < INT_MAX ? (int)bytes.length : INT_MAX));
}

bool tls_stream_has_more(const struct tls_stream *stream)
{
    return SSL_has_pending(stream->ssl);
}

bool tls_stream_failure(const struct tls_stream *stream, struct error *error)
{
    if (!stream->failure)
        return false;
    const char *reason = ERR_reason_error_string(stream->failure);
    long verdict = SSL_get_verify_result(stream->ssl);
    if (verdict != X509_V_OK)
        error_set(error, "TLS: its certificate is not accepted: %s", X509_verify_cert_error_string(verdict));
    else
        error_set(error, "TLS: %s", reason ? reason : "protocol error");
    return true;
}

void tls_stream_free(struct tls_stream *stream)
{
    if (!stream)
        return;
    if (!stream->broken && SSL_is_init_finished(stream->ssl))
        SSL_shutdown(stream->ssl);
    SSL_free(stream->ssl);
    ERR_clear_error();
    free(stream);
}
