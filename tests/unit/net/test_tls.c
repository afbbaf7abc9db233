#include "net/clock.h"
#include "net/tls.h"
#include "net/tls_stream.h"
#include "tests/unit/net/pair.h"

#include <openssl/ssl.h>

enum {
    DAY_S = 86400
};

static struct tls *client_tls;

/* A certificate that signs itself, followed by its key. */
static void make_identity(const char *path, long days, const char *password)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)path, -1, -1, 0);
    X509_set_issuer_name(certificate, name);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -9L * DAY_S);
    X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY_S);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    PEM_write_X509(file, certificate);
    PEM_write_PrivateKey(file, key, password ? EVP_aes_128_cbc() : nullptr, nullptr, 0, nullptr, (void *)password);
    fclose(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static struct tls_options options_of(char *identity, char *trusted)
{
    return (struct tls_options){.cert_file = identity,
                                .key_file = identity,
                                .ca_cert_file = trusted,
                                .session_caching = true,
                                .session_cache_timeout_s = 300};
}

static void reload(struct tls *tls, struct tls_options options)
{
    struct error error;
    ck_assert_msg(tls_reload(tls, &options, &error), "%s", error.message);
}

static void set_up(void)
{
    pair_set_up();
    make_identity("ours", 30, nullptr);
    make_identity("theirs", 5, nullptr);
    struct tls_options options = options_of("ours", "ours");
    struct error error;
    pair_server_tls = tls_new(&options, &error);
    client_tls = tls_new(&options, &error);
    ck_assert(pair_server_tls && client_tls);
}

static void tear_down(void)
{
    pair_tear_down();
    tls_free(pair_server_tls);
    tls_free(client_tls);
}

static void converse(void)
{
    pair_dial((struct dial){.tls = client_tls});
    pair_transfer(8);
    pair_say(&server, "yes");
    RUN_UNTIL(client.heard.length == 3);
}

static void assert_rejected(const char *reason)
{
    pair_dial((struct dial){.tls = client_tls});
    RUN_UNTIL(client.ended && server.ended);
    ck_assert_int_eq(client.how, CONNECTION_REJECTED);
    ck_assert_msg(strstr(client.reason, reason), "%s", client.reason);
}

START_TEST(much_data_arrives_whole)
{
    converse();
    pair_transfer(8 << 20);
}

START_TEST(a_server_from_another_authority_is_rejected)
{
    reload(pair_server_tls, options_of("theirs", "ours"));
    assert_rejected("its certificate is not accepted");
}

START_TEST(a_client_from_another_authority_hears_why)
{
    reload(client_tls, options_of("theirs", "ours"));
    assert_rejected("unknown ca");
    struct tls_options lax = options_of("ours", nullptr);
    lax.auth_clients = TLS_AUTH_CLIENTS_NO;
    reload(pair_server_tls, lax);
    converse();
}

START_TEST(an_expired_certificate_is_rejected)
{
    make_identity("old", -1, nullptr);
    reload(pair_server_tls, options_of("old", "ours"));
    reload(client_tls, options_of("ours", "old"));
    assert_rejected("expired");
}

START_TEST(only_the_listed_protocols_are_spoken)
{
    struct tls_options options = options_of("ours", "ours");
    options.protocols = "tlsv1.2";
    reload(client_tls, options);
    converse();
    options.protocols = "TLSv1.3";
    reload(pair_server_tls, options);
    assert_rejected("protocol version");
}

START_TEST(a_reload_keeps_open_connections_and_a_bad_one_changes_nothing)
{
    converse();
    struct tls_options bad = options_of("missing", "ours");
    struct error error;
    ck_assert(!tls_reload(pair_server_tls, &bad, &error));
    ck_assert_str_eq(error.message, "cannot use tls-cert-file missing: No such file or directory");
    converse();
    reload(pair_server_tls, options_of("theirs", "theirs"));
    pair_transfer(8);
    assert_rejected("its certificate is not accepted");
}

START_TEST(a_session_is_resumed_after_the_server_cut_it)
{
    converse();
    connection_abort(server.connection);
    server.connection = nullptr;
    RUN_UNTIL(client.ended);
    converse();
    SSL *any = tls_begin_accept(pair_server_tls);
    ck_assert_int_eq(SSL_CTX_sess_hits(SSL_get_SSL_CTX(any)), 1);
    SSL_free(any);
}

START_TEST(a_key_needs_its_password_and_its_certificate)
{
    make_identity("locked", 30, "open sesame");
    struct tls_options options = options_of("locked", "ours");
    struct error error;
    ck_assert(!tls_reload(client_tls, &options, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "tls-key-file-pass"));
    options.key_file_pass = "open sesame";
    reload(client_tls, options);
    options.cert_file = "ours";
    ck_assert(!tls_reload(client_tls, &options, &error));
}

START_TEST(the_expiry_is_that_of_the_first_certificate_to_end)
{
    struct tls_options options = options_of("ours", "ours");
    options.client_cert_file = options.client_key_file = "theirs";
    reload(client_tls, options);
    ck_assert_int_eq((tls_expiry_s(client_tls) - clock_wall_ms() / 1000 + DAY_S / 2) / DAY_S, 5);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, much_data_arrives_whole);
    tcase_add_test(tests, a_server_from_another_authority_is_rejected);
    tcase_add_test(tests, a_client_from_another_authority_hears_why);
    tcase_add_test(tests, an_expired_certificate_is_rejected);
    tcase_add_test(tests, only_the_listed_protocols_are_spoken);
    tcase_add_test(tests, a_reload_keeps_open_connections_and_a_bad_one_changes_nothing);
    tcase_add_test(tests, a_session_is_resumed_after_the_server_cut_it);
    tcase_add_test(tests, a_key_needs_its_password_and_its_certificate);
    tcase_add_test(tests, the_expiry_is_that_of_the_first_certificate_to_end);
}
