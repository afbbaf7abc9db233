#include "notify/endpoint.h"

#include "base/memory.h"
#include "net/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <unistd.h>

#define SECRET_PREFIX "whsec_"
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* Receivers' libraries decode the secret, so any other reading of it would sign with a key that they do not have. */
static bool decode_secret(const char *secret, struct buffer *key, struct error *error)
{
    if (slice_starts_with(slice_of(secret), SECRET_PREFIX))
        secret += strlen(SECRET_PREFIX);
    size_t length = strlen(secret), digits = strspn(secret, BASE64_DIGITS), padding = strspn(secret + digits, "=");
    int decoded = -1;
    if (digits && padding <= 2 && digits + padding == length)
        decoded =
            EVP_DecodeBlock((unsigned char *)buffer_reserve(key, length), (const unsigned char *)secret, (int)length);
    if (decoded < 0)
        return error_set(error, "the secret must be base64, with or without " SECRET_PREFIX
                                " before it; make one with: openssl rand -base64 32");
    key->length = (size_t)decoded - padding;
    return true;
}

static bool take_headers(struct endpoint *endpoint, const struct webhook_options *options, const char **content_type,
                         struct error *error)
{
    if (options->header_count > MAX_WEBHOOK_HEADERS)
        return error_set(error, "it has more than %d headers", MAX_WEBHOOK_HEADERS);
    for (const struct header *header = options->headers; header < options->headers + options->header_count; header++) {
        if (slice_equals_nocase(slice_of(header->name), "content-type"))
            *content_type = header->value;
        else
            buffer_format(&endpoint->headers, "%s: %s\n", header->name, header->value);
    }
    buffer_format(&endpoint->headers, "Content-Type: %s\n", *content_type);
    return true;
}

static bool take_options(struct endpoint *endpoint, const struct webhook_options *options, struct error *error)
{
    const char *content_type = "application/json";
    if (options->ca_file && access(options->ca_file, R_OK) != 0)
        return error_set(error, "cannot read %s: %s", options->ca_file, strerror(errno));
    return http_parse_url(options->url, &endpoint->server, error) &&
           take_headers(endpoint, options, &content_type, error) &&
           (!options->secret || decode_secret(options->secret, &endpoint->key, error)) &&
           format_init(&endpoint->format, options, content_type, error);
}

bool endpoint_init(struct endpoint *endpoint, const struct webhook_options *options, struct error *error)
{
    *endpoint = (struct endpoint){.url = memory_copy_text(options->url), .ca_file = memory_copy_text(options->ca_file)};
    if (take_options(endpoint, options, error))
        return true;
    endpoint_free(endpoint);
    return error_set(error, "%s: webhook %s: %s", options->place, options->name, error->message);
}

void endpoint_free(struct endpoint *endpoint)
{
    free(endpoint->url);
    free(endpoint->ca_file);
    buffer_free(&endpoint->headers);
    buffer_free(&endpoint->key);
    format_free(&endpoint->format);
    *endpoint = (struct endpoint){};
}

/* The configured headers, and those of Standard Webhooks. */
static void add_headers(const struct endpoint *endpoint, const char *id, int64_t time_s, struct slice body,
                        struct buffer *out)
{
    buffer_add_slice(out, buffer_slice(&endpoint->headers));
    buffer_format(out, "webhook-id: %s\nwebhook-timestamp: %" PRId64 "\n", id, time_s);
    if (!endpoint->key.length)
        return;
    struct buffer content = {};
    buffer_format(&content, "%s.%" PRId64 ".", id, time_s);
    buffer_add_slice(&content, body);
    unsigned char digest[SHA256_DIGEST_LENGTH] = {}, text[2 * SHA256_DIGEST_LENGTH];
    HMAC(EVP_sha256(), endpoint->key.data, (int)endpoint->key.length, (unsigned char *)content.data, content.length,
         digest, nullptr);
    EVP_EncodeBlock(text, digest, sizeof digest);
    buffer_format(out, "webhook-signature: v1,%s\n", (char *)text);
    buffer_free(&content);
}

void endpoint_post(const struct endpoint *endpoint, struct http *http, const char *id, struct slice body,
                   http_done *done, void *owner)
{
    struct buffer headers = {};
    add_headers(endpoint, id, clock_wall_ms() / 1000, body, &headers);
    struct http_request request = {endpoint->url, endpoint->server, endpoint->ca_file, buffer_slice(&headers), body};
    http_post(http, &request, done, owner);
    buffer_free(&headers);
}
