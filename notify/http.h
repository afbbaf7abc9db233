/* HTTP posts that never block the loop. libcurl is loaded only when this is first used: with its thirty libraries it
 * would cost every supervisor more memory than a hundred groups do. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <ev.h>

struct http;
struct resolver;

/* Finds where an http or https URL leads. The error never quotes the URL, which may be a secret. */
bool http_parse_url(const char *url, struct address *server, struct error *error);

/* Null if libcurl cannot be loaded. */
struct http *http_new(struct ev_loop *loop, struct resolver *resolver, struct error *error);

/* Cancels the posts that remain, and calls nothing back. Null is allowed. */
void http_free(struct http *http);

struct http_result {
    const char *error; /* null for a 2xx status; else the cause, with no secret in it */
    int status;        /* 0 if no answer came */
    int64_t retry_after_ms;
};

typedef void http_done(void *owner, const struct http_result *result);

struct http_request {
    const char *url;
    struct address server; /* from http_parse_url */
    const char *ca_file;   /* null for the system's authorities */
    struct slice headers;  /* lines that end in \n */
    struct slice body;
};

/* Copies the request. Calls done once, from the loop. Follows no redirect and uses no proxy. */
void http_post(struct http *http, const struct http_request *request, http_done *done, void *owner);
