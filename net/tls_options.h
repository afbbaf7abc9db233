/* The tls-* directives that shape a TLS context. Text that is not set is null; whoever fills this owns the text. */
#pragma once

#include <stdint.h>

enum tls_auth_clients {
    TLS_AUTH_CLIENTS_YES,
    TLS_AUTH_CLIENTS_NO,
    TLS_AUTH_CLIENTS_OPTIONAL
};

struct tls_options {
    char *cert_file;
    char *key_file;
    char *key_file_pass;
    char *client_cert_file; /* for connections that we dial; else cert_file */
    char *client_key_file;
    char *client_key_file_pass;
    char *dh_params_file;
    char *ca_cert_file;
    char *ca_cert_dir;
    char *protocols;    /* such as "TLSv1.2 TLSv1.3", which is the default */
    char *ciphers;      /* up to TLS 1.2 */
    char *ciphersuites; /* TLS 1.3 */
    enum tls_auth_clients auth_clients;
    bool prefer_server_ciphers;
    bool session_caching;            /* stock's default is yes */
    int64_t session_cache_size;      /* 20480; 0 is unlimited */
    int64_t session_cache_timeout_s; /* 300 */
};
