/* Certificates and settings for both ends of TLS. As with stock, the other end's certificate must come from a trusted
 * authority, and the names in it are not checked. */
#pragma once

#include "base/error.h"
#include "net/tls_options.h"

struct tls;

/* Reads the files now, and keeps no pointer into the options. Null on failure. */
struct tls *tls_new(const struct tls_options *options, struct error *error);

/* Only for dialling. A certificate is optional, and with no authority given the system's are trusted. */
struct tls *tls_new_client(const struct tls_options *options, bool verify, struct error *error);

/* New connections use the new files, and open ones go on. On failure nothing changes. */
bool tls_reload(struct tls *tls, const struct tls_options *options, struct error *error);

/* When the first of our own certificates expires, in seconds since 1970. */
int64_t tls_expiry_s(const struct tls *tls);

/* Null is allowed. Close its connections first. */
void tls_free(struct tls *tls);
