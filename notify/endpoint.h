/* Where one webhook posts to, and how it signs. It owns all that it holds. */
#pragma once

#include "base/buffer.h"
#include "notify/formats.h"
#include "notify/http.h"

struct endpoint {
    char *url;
    struct address server;
    char *ca_file;
    struct buffer headers; /* lines */
    struct buffer key;     /* for signatures; empty if there is no secret */
    struct format format;
};

/* The error names the webhook and its place in the file, and holds no secret. Nothing is left to free after it. */
bool endpoint_init(struct endpoint *endpoint, const struct webhook_options *options, struct error *error);
void endpoint_free(struct endpoint *endpoint);

void endpoint_post(const struct endpoint *endpoint, struct http *http, const char *id, struct slice body,
                   http_done *done, void *owner);
