/* One webhook as it is configured. All text is borrowed, and text that is not set is null. */
#pragma once

#include <stddef.h>

enum webhook_format {
    FORMAT_JSON,
    FORMAT_ALERTMANAGER,
    FORMAT_SLACK,
    FORMAT_PAGERDUTY,
    FORMAT_TEMPLATE,
};

enum {
    MAX_WEBHOOK_HEADERS = 32
};

struct patterns {
    char *const *globs;
    size_t count;
};

struct header {
    const char *name, *value;
};

struct webhook_options {
    const char *name;
    const char *place; /* "sentinel.conf:12", for messages */
    const char *url;
    enum webhook_format format;
    struct patterns events, groups;
    struct header headers[MAX_WEBHOOK_HEADERS];
    size_t header_count; /* as configured, so it may be too many */
    const char *ca_file;
    const char *secret;
    const char *routing_key; /* each is set if its format is chosen */
    const char *template;
};
