#include "net/tls.h"

#include "base/memory.h"
#include "base/words.h"
#include "net/tls_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <uthash.h>

enum {
    MAX_SESSIONS = 16384 /* addresses dialled; further ones get a full handshake every time */
};

/* Lives as long as the tls, since open connections point at it. */
struct resumption {
    struct tls *tls;
    SSL_SESSION *session; /* or null */
    UT_hash_handle hh;
    char address[];
};

struct tls {
    SSL_CTX *server, *client;
    bool resume;
    struct resumption *resumptions;
};

struct identity {
    const char *directive; /* what the names of its directives start with */
    const char *cert_file, *key_file, *key_pass;
};

static bool refuse(struct error *error, const char *prefix, const char *directive, const char *value)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return error_set(error, "cannot use %s-%s %s: %s", prefix, directive, value, reason ? reason : "not valid");
}

/* Without this, OpenSSL would ask for a missing password on the terminal. */
static int give_password(char *out, int size, int writing, void *password)
{
    (void)writing;
    return password && slice_copy(slice_of(password), out, (size_t)size) ? (int)strlen(out) : -1;
}

static bool load_identity(SSL_CTX *context, const struct identity *identity, struct error *error)
{
    const char *prefix = identity->directive;
    if (!identity->cert_file || !identity->key_file)
        return error_set(error, "TLS needs both %s-cert-file and %s-key-file", prefix, prefix);
    SSL_CTX_set_default_passwd_cb(context, give_password);
    if (!SSL_CTX_use_certificate_chain_file(context, identity->cert_file))
        return refuse(error, prefix, "cert-file", identity->cert_file);
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)identity->key_pass);
    bool loaded = SSL_CTX_use_PrivateKey_file(context, identity->key_file, SSL_FILETYPE_PEM) &&
                  SSL_CTX_check_private_key(context);
    SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
    if (loaded)
        return true;
    refuse(error, prefix, "key-file", identity->key_file);
    return error_set(error, "%s. It must be the certificate's key, with %s-key-file-pass if it is encrypted",
                     error->message, prefix);
}

static bool set_protocols(SSL_CTX *context, const char *names, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t off;
    } protocols[] = {{"TLSv1", SSL_OP_NO_TLSv1},
                     {"TLSv1.1", SSL_OP_NO_TLSv1_1},
                     {"TLSv1.2", SSL_OP_NO_TLSv1_2},
                     {"TLSv1.3", SSL_OP_NO_TLSv1_3}};
    uint64_t off = SSL_OP_NO_SSL_MASK;
    struct slice rest = slice_of(names && *names ? names : "TLSv1.2 TLSv1.3");
    while (words_skip_blanks(&rest)) {
        struct slice name = slice_cut(&rest, ' ');
        size_t i = 0;
        while (i < COUNT_OF(protocols) && !slice_equals_nocase(name, protocols[i].name))
            i++;
        if (i == COUNT_OF(protocols))
            return error_set(error, "tls-protocols takes TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3, found \"%.*s\"",
                             (int)name.length, name.data);
        off &= ~protocols[i].off;
    }
    SSL_CTX_set_options(context, off);
    return true;
}

static bool configure(SSL_CTX *context, const struct tls_options *options, const struct identity *identity,
                      struct error *error)
{
    SSL_CTX_set_options(context, SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    if (options->ca_cert_file && !SSL_CTX_load_verify_file(context, options->ca_cert_file))
        return refuse(error, "tls", "ca-cert-file", options->ca_cert_file);
    if (options->ca_cert_dir && !SSL_CTX_load_verify_dir(context, options->ca_cert_dir))
        return refuse(error, "tls", "ca-cert-dir", options->ca_cert_dir);
    if (options->ciphers && !SSL_CTX_set_cipher_list(context, options->ciphers))
        return refuse(error, "tls", "ciphers", options->ciphers);
    if (options->ciphersuites && !SSL_CTX_set_ciphersuites(context, options->ciphersuites))
        return refuse(error, "tls", "ciphersuites", options->ciphersuites);
    return set_protocols(context, options->protocols, error) && (!identity || load_identity(context, identity, error));
}

static bool load_dh_params(SSL_CTX *context, const char *path, struct error *error)
{
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *params = file ? PEM_read_bio_Parameters(file, nullptr) : nullptr;
    BIO_free(file);
    if (params && SSL_CTX_set0_tmp_dh_pkey(context, params))
        return true;
    EVP_PKEY_free(params);
    return refuse(error, "tls", "dh-params-file", path);
}

static bool configure_server(SSL_CTX *context, const struct tls_options *options, struct error *error)
{
    static const int verify[] = {[TLS_AUTH_CLIENTS_YES] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                                 [TLS_AUTH_CLIENTS_NO] = SSL_VERIFY_NONE,
                                 [TLS_AUTH_CLIENTS_OPTIONAL] = SSL_VERIFY_PEER};
    static const unsigned char session_context[] = "picket";
    if (options->auth_clients != TLS_AUTH_CLIENTS_NO && !options->ca_cert_file && !options->ca_cert_dir)
        return error_set(error, "TLS needs tls-ca-cert-file or tls-ca-cert-dir, unless tls-auth-clients is no");
    SSL_CTX_set_verify(context, verify[options->auth_clients], nullptr);
    if (options->prefer_server_ciphers)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_id_context(context, session_context, sizeof session_context);
    SSL_CTX_set_num_tickets(context, options->session_caching ? 1 : 0);
    if (options->session_caching) {
        SSL_CTX_sess_set_cache_size(context, options->session_cache_size);
        SSL_CTX_set_timeout(context, options->session_cache_timeout_s);
    } else {
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    }
    const struct identity identity = {"tls", options->cert_file, options->key_file, options->key_file_pass};
    if (!configure(context, options, &identity, error))
        return false;
    SSL_CTX_set_dh_auto(context, !options->dh_params_file);
    return !options->dh_params_file || load_dh_params(context, options->dh_params_file, error);
}

/* Keeps a copy: OpenSSL spoils the original if the connection ends without a goodbye, as after CLIENT KILL. */
static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    struct resumption *resumption = SSL_get_app_data(ssl);
    if (resumption && SSL_get_SSL_CTX(ssl) == resumption->tls->client) {
        SSL_SESSION_free(resumption->session);
        resumption->session = SSL_SESSION_dup(session);
    }
    return 0;
}

static bool configure_client(SSL_CTX *context, const struct tls_options *options, struct error *error)
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_session);
    struct identity identity = {"tls", options->cert_file, options->key_file, options->key_file_pass};
    if (options->client_cert_file || options->client_key_file)
        identity = (struct identity){"tls-client", options->client_cert_file, options->client_key_file,
                                     options->client_key_file_pass};
    return configure(context, options, &identity, error);
}

static void release_contexts(struct tls *tls)
{
    SSL_CTX_free(tls->server);
    SSL_CTX_free(tls->client);
    for (struct resumption *resumption = tls->resumptions; resumption; resumption = resumption->hh.next) {
        SSL_SESSION_free(resumption->session);
        resumption->session = nullptr;
    }
}

bool tls_reload(struct tls *tls, const struct tls_options *options, struct error *error)
{
    ERR_clear_error();
    struct tls next = {.server = SSL_CTX_new(TLS_server_method()), .client = SSL_CTX_new(TLS_client_method())};
    bool made = next.server && next.client;
    if (!made)
        error_set(error, "OpenSSL cannot make a TLS context: check its configuration file");
    if (!made || !configure_server(next.server, options, error) || !configure_client(next.client, options, error)) {
        release_contexts(&next);
        return false;
    }
    release_contexts(tls);
    tls->server = next.server;
    tls->client = next.client;
    tls->resume = options->session_caching;
    return true;
}

struct tls *tls_new(const struct tls_options *options, struct error *error)
{
    struct tls *tls = memory_new(sizeof *tls);
    if (tls_reload(tls, options, error))
        return tls;
    free(tls);
    return nullptr;
}

struct tls *tls_new_client(const struct tls_options *options, bool verify, struct error *error)
{
    struct tls *tls = memory_new(sizeof *tls);
    tls->client = memory_checked(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_verify(tls->client, verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
    if (!options->ca_cert_file && !options->ca_cert_dir)
        SSL_CTX_set_default_verify_paths(tls->client);
    const struct identity identity = {"tls", options->cert_file, options->key_file, options->key_file_pass};
    if (configure(tls->client, options, options->cert_file || options->key_file ? &identity : nullptr, error))
        return tls;
    tls_free(tls);
    return nullptr;
}

static int64_t expiry_s(const SSL_CTX *context)
{
    struct tm end = {};
    ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &end);
    return timegm(&end);
}

int64_t tls_expiry_s(const struct tls *tls)
{
    int64_t server_s = expiry_s(tls->server);
    int64_t client_s = expiry_s(tls->client);
    return server_s < client_s ? server_s : client_s;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    release_contexts(tls);
    struct resumption *resumption = tls->resumptions;
    HASH_CLEAR(hh, tls->resumptions);
    while (resumption) {
        struct resumption *next = resumption->hh.next;
        free(resumption);
        resumption = next;
    }
    free(tls);
}

static struct resumption *resumption_of(struct tls *tls, const char *address)
{
    struct resumption *resumption;
    HASH_FIND_STR(tls->resumptions, address, resumption);
    if (resumption || HASH_COUNT(tls->resumptions) >= MAX_SESSIONS)
        return resumption;
    size_t size = strlen(address) + 1;
    resumption = memory_new(sizeof *resumption + size);
    resumption->tls = tls;
    memcpy(resumption->address, address, size);
    HASH_ADD_STR(tls->resumptions, address, resumption);
    return resumption;
}

SSL *tls_begin_dial(struct tls *tls, const char *ip, uint16_t port)
{
    SSL *ssl = memory_checked(SSL_new(tls->client));
    SSL_set_connect_state(ssl);
    struct resumption *resumption = tls->resume ? resumption_of(tls, address_format(ip, port).text) : nullptr;
    SSL_set_app_data(ssl, resumption);
    if (resumption && resumption->session) {
        /* Used once, so that a session which makes the handshake fail is not offered again. */
        SSL_set_session(ssl, resumption->session);
        SSL_SESSION_free(resumption->session);
        resumption->session = nullptr;
    }
    return ssl;
}

SSL *tls_begin_accept(struct tls *tls)
{
    SSL *ssl = memory_checked(SSL_new(tls->server));
    SSL_set_accept_state(ssl);
    return ssl;
}
