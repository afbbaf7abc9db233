/* Turns reports (notify/report.h) into the body that each kind of receiver expects. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "notify/webhook_options.h"

#include <jansson.h>

enum escape {
    ESCAPE_JSON,
    ESCAPE_FORM,
    ESCAPE_MARKUP,
    ESCAPE_PLAIN
};

/* Owns its text. */
struct format {
    enum webhook_format kind;
    char *routing_key;
    char *template;
    enum escape escape; /* of a template's values */
};

/* Call format_free whatever the result. */
bool format_init(struct format *format, const struct webhook_options *options, const char *content_type,
                 struct error *error);
void format_free(struct format *format);

const char *format_name(enum webhook_format kind);

struct sending {
    const char *id;
    const json_t *reports;        /* an array: several only for Slack and Alertmanager */
    int64_t firing_until_wall_ms; /* when Alertmanager is to end an alert that it hears no more of */
};

void format_body(const struct format *format, const struct sending *sending, struct buffer *out);

/* A digest reads no more than the type of the reports after these. */
enum {
    DIGEST_LINES = 10
};
