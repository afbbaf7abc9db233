#include "notify/formats.h"

#include "base/memory.h"
#include "notify/json_text.h"
#include "notify/report.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    PAGERDUTY_SUMMARY_BYTES = 1024
};

const char *format_name(enum webhook_format kind)
{
    static const char *const names[] = {"json", "alertmanager", "slack", "pagerduty", "template"};
    return names[kind];
}

static json_t *data_of(const json_t *report)
{
    return json_object_get(report, "data");
}

static bool is_resolved(const json_t *report)
{
    return strcmp(json_text_at(data_of(report), "status"), "resolved") == 0;
}

/* Slack decodes only the first three entities. */
static void add_markup_escaped(struct buffer *out, const char *text, bool quotes)
{
    for (; *text; text++) {
        if (*text == '&' || *text == '<' || *text == '>')
            buffer_add_text(out, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else if (quotes && (*text == '"' || *text == '\''))
            buffer_format(out, "&#%d;", *text);
        else
            buffer_add_byte(out, iscntrl((unsigned char)*text) ? ' ' : *text);
    }
}

static void add_escaped(struct buffer *out, const char *text, enum escape escape)
{
    if (escape == ESCAPE_JSON) {
        struct buffer quoted = {};
        json_append(&quoted, json_text(text));
        buffer_add(out, quoted.data + 1, quoted.length - 2);
        buffer_free(&quoted);
    } else if (escape == ESCAPE_MARKUP) {
        add_markup_escaped(out, text, true);
    } else {
        for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
            if (escape == ESCAPE_FORM && !isalnum(*at) && !strchr("-._~", *at))
                buffer_format(out, "%%%02X", *at);
            else
                buffer_add_byte(out, iscntrl(*at) ? ' ' : (char)*at);
        }
    }
}

/* Takes the text up to the next {{name}}, and the name, whose data is null if there is none. */
static struct slice next_placeholder(const char **rest, struct slice *name)
{
    const char *start = *rest, *open = strstr(start, "{{");
    while (open && open[2] == '{')
        open++;
    const char *close = open ? strstr(open, "}}") : nullptr;
    if (!close) {
        *name = (struct slice){};
        *rest += strlen(start);
        return slice_of(start);
    }
    const char *word = open + 2 + strspn(open + 2, " "), *end = close;
    while (end > word && end[-1] == ' ')
        end--;
    *name = (struct slice){word, (size_t)(end - word)};
    *rest = close + 2;
    return (struct slice){start, (size_t)(open - start)};
}

static bool check_template(const char *template, struct error *error)
{
    for (struct slice name; *template;) {
        next_placeholder(&template, &name);
        if (name.data && !slice_equals(name, "id") && !report_has_field(name))
            return error_set(error, "the template names {{%.*s}}, which no message has", (int)name.length, name.data);
    }
    return true;
}

static void fill_template(const struct format *format, const char *id, const json_t *report, struct buffer *out)
{
    for (const char *rest = format->template; *rest;) {
        struct slice name;
        buffer_add_slice(out, next_placeholder(&rest, &name));
        if (!name.data)
            break;
        json_t *value = json_object_getn(report, name.data, name.length);
        if (!value)
            value = json_object_getn(data_of(report), name.data, name.length);
        if (slice_equals(name, "id"))
            add_escaped(out, id, format->escape);
        else if (json_is_string(value))
            add_escaped(out, json_string_value(value), format->escape);
        else if (json_is_integer(value))
            buffer_add_integer(out, json_integer_value(value));
    }
}

static void add_digest_heading(struct buffer *text, const json_t *reports)
{
    json_t *counts = json_object(), *each;
    size_t index;
    json_array_foreach (reports, index, each) {
        const char *type = json_text_at(each, "type");
        json_object_set_new(counts, type, json_integer(json_integer_value(json_object_get(counts, type)) + 1));
    }
    buffer_format(text, "%zu updates", json_array_size(reports));
    const char *type, *separator = ":";
    json_object_foreach (counts, type, each) {
        buffer_format(text, "%s %d %s", separator, (int)json_integer_value(each), type);
        separator = ",";
    }
    json_decref(counts);
}

static json_t *slack_body(const json_t *reports)
{
    struct buffer text = {};
    size_t count = json_array_size(reports);
    if (count > 1)
        add_digest_heading(&text, reports);
    for (size_t i = 0; i < count && i < DIGEST_LINES; i++) {
        if (text.length)
            buffer_add_byte(&text, '\n');
        add_markup_escaped(&text, json_text_at(data_of(json_array_get(reports, i)), "summary"), false);
    }
    if (count > DIGEST_LINES)
        buffer_format(&text, "\nand %zu more", count - DIGEST_LINES);
    json_t *body = json_pack("{s:o,s:b}", "text", json_text(buffer_text(&text)), "mrkdwn", false);
    buffer_free(&text);
    return body;
}

static json_t *pagerduty_body(const char *routing_key, const json_t *report)
{
    json_t *data = data_of(report);
    const char *summary = json_text_at(data, "summary");
    size_t length = strnlen(summary, PAGERDUTY_SUMMARY_BYTES);
    while ((summary[length] & 0xc0) == 0x80)
        length--;
    const char *source = json_text_at(data, json_object_get(data, "address") ? "address" : "supervisor");
    return json_pack("{s:o,s:s,s:s,s:{s:s%,s:s,s:s,s:s,s:s,s:O*,s:O}}", "routing_key", json_text(routing_key),
                     "event_action", is_resolved(report) ? "resolve" : "trigger", "dedup_key",
                     json_text_at(data, "incident"), "payload", "summary", summary, length, "source", source,
                     "severity", json_text_at(data, "severity"), "timestamp", json_text_at(report, "timestamp"),
                     "class", json_text_at(report, "type"), "group", json_object_get(data, "group"), "custom_details",
                     data);
}

/* The labels are an alert's identity, so they hold only what every member, and a problem's end, give alike. */
static json_t *alert_of(const json_t *report, int64_t firing_until_wall_ms)
{
    json_t *data = data_of(report), *annotations = json_object(), *value;
    const char *key;
    json_object_foreach (data, key, value) {
        if (json_is_integer(value))
            json_object_set_new(annotations, key, json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)));
        else
            json_object_set(annotations, key, value);
    }
    const struct report_kind *kind = report_kind_named(json_text_at(report, "type"));
    json_t *labels = json_pack("{s:s,s:s,s:s,s:O*,s:O*}", "alertname", kind ? kind->alert : "Picket", "severity",
                               json_text_at(data, "severity"), "incident", json_text_at(data, "incident"), "group",
                               json_object_get(data, "group"), "address", json_object_get(data, "address"));
    json_t *timestamp = json_object_get(report, "timestamp"), *since = json_object_get(data, "since");
    return json_pack("{s:o,s:o,s:O*,s:o*}", "labels", labels, "annotations", annotations, "startsAt",
                     since ? since : timestamp, "endsAt",
                     is_resolved(report) ? json_incref(timestamp) : json_time(firing_until_wall_ms));
}

static json_t *alertmanager_body(const struct sending *sending)
{
    json_t *alerts = json_array(), *report;
    size_t index;
    json_array_foreach (sending->reports, index, report)
        json_array_append_new(alerts, alert_of(report, sending->firing_until_wall_ms));
    return alerts;
}

void format_body(const struct format *format, const struct sending *sending, struct buffer *out)
{
    json_t *first = json_array_get(sending->reports, 0);
    switch (format->kind) {
    case FORMAT_JSON:
        json_append(out, json_incref(first));
        break;
    case FORMAT_ALERTMANAGER:
        json_append(out, alertmanager_body(sending));
        break;
    case FORMAT_SLACK:
        json_append(out, slack_body(sending->reports));
        break;
    case FORMAT_PAGERDUTY:
        json_append(out, pagerduty_body(format->routing_key, first));
        break;
    case FORMAT_TEMPLATE:
        fill_template(format, sending->id, first, out);
        break;
    }
}

static enum escape escape_for(const char *content_type)
{
    if (strcasestr(content_type, "json"))
        return ESCAPE_JSON;
    if (strcasestr(content_type, "x-www-form-urlencoded"))
        return ESCAPE_FORM;
    return strcasestr(content_type, "xml") || strcasestr(content_type, "html") ? ESCAPE_MARKUP : ESCAPE_PLAIN;
}

bool format_init(struct format *format, const struct webhook_options *options, const char *content_type,
                 struct error *error)
{
    *format = (struct format){options->format, memory_copy_text(options->routing_key),
                              memory_copy_text(options->template), escape_for(content_type)};
    return !format->template || check_template(format->template, error);
}

void format_free(struct format *format)
{
    free(format->routing_key);
    free(format->template);
}
