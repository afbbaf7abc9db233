/* The HTTP port: metrics, health, the JSON API, the event stream and the status page. It only reads. */
#pragma once

#include "base/error.h"
#include "election/event.h"

struct config;
struct network;
struct report_sources;
struct server;
struct tls;
struct web;

/* All of it must outlive the web server, and only tls may be null. */
struct web_parts {
    struct network *network;
    struct tls *tls;
    struct server *server;
    const struct report_sources *reports;
};

/* With no http-port, this loads nothing and *started is null. */
bool web_start(const struct web_parts *parts, struct web **started, struct error *error);

/* Whether the library that an http-port needs is there, for --check. */
bool web_check(const struct config *config, struct error *error);

/* Null is allowed in these two. */
void web_stop(struct web *web);

/* Only counts and copies, so it is safe while carrying out an effect. */
void web_note_event(struct web *web, const struct event *event);
