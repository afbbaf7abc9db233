/* A report over HTTP: its pages joined into one document, or the one page that was asked for. */
#include "base/memory.h"
#include "election/supervisor.h"
#include "notify/json_text.h"
#include "sentinel/http/site.h"
#include "sentinel/report/reports.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    ITEMS_PER_STEP = 8
};

struct reading {
    struct body body;
    const struct report_sources *sources;
    const struct reporter *reporter;
    char *group; /* by name, since it may be removed between two steps */
    int64_t cursor;
    int64_t wanted; /* items still to be written */
    bool has_items;
    json_t *rest; /* every field but the long list, which is written as it is made. Null before the first step */
};

static const char *long_list_of(const json_t *page)
{
    return json_object_get(page, "incidents") ? "incidents" : json_object_get(page, "groups") ? "groups" : nullptr;
}

static enum body_state finish(struct reading *reading, struct buffer *out)
{
    buffer_add_byte(out, ']');
    size_t opening_brace = out->length;
    json_append(out, json_incref(reading->rest));
    out->data[opening_brace] = ',';
    buffer_add_byte(out, '\n');
    return BODY_ENDED;
}

static void write_items(struct reading *reading, const json_t *items, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(items); i++, reading->wanted--) {
        if (reading->has_items)
            buffer_add_byte(out, ',');
        reading->has_items = true;
        json_append(out, json_incref(json_array_get(items, i)));
    }
}

static enum body_state continue_reading(struct body *body, struct buffer *out)
{
    struct reading *reading = (struct reading *)body;
    struct report_query query = {.cursor = reading->cursor, .limit = MIN(reading->wanted, ITEMS_PER_STEP)};
    if (reading->group)
        query.group = supervisor_find_group(reading->sources->supervisor, slice_of(reading->group));
    if (reading->group && !query.group) {
        if (reading->rest)
            return finish(reading, out);
        buffer_add_text(out, "{\"error\":\"The group has just been removed.\"}\n");
        return BODY_ENDED;
    }
    json_t *page = reports_build(reading->reporter, reading->sources, &query);
    const char *list = long_list_of(page);
    if (!list) {
        json_append(out, page);
        buffer_add_byte(out, '\n');
        return BODY_ENDED;
    }
    if (!reading->rest)
        buffer_format(out, "{\"%s\":[", list);
    write_items(reading, json_object_get(page, list), out);
    json_object_del(page, list);
    reading->rest = json_join_page(reading->rest, page);
    const json_t *next = json_object_get(reading->rest, "next");
    reading->cursor = json_integer_value(next);
    return json_is_integer(next) && reading->wanted > 0 ? BODY_GOES_ON : finish(reading, out);
}

static void free_reading(struct body *body)
{
    struct reading *reading = (struct reading *)body;
    json_decref(reading->rest);
    free(reading->group);
    free(reading);
}

static struct web_response refuse_name(void)
{
    struct buffer names = {};
    for (const struct reporter *reporter = reporters; reporter->name; reporter++)
        buffer_format(&names, " %s", reporter->name);
    struct web_response response = site_refuse(404, "No such report. There are:%s.", buffer_text(&names));
    buffer_free(&names);
    return response;
}

static bool is_number(const struct query_argument *argument, const char *name, int64_t least, int64_t *value)
{
    return strcmp(argument->name, name) == 0 && slice_to_integer(slice_of(argument->value), value) && *value >= least;
}

struct web_response api_respond(struct site *site, const struct web_request *request, const char *name)
{
    struct reading model = {.body = {continue_reading, free_reading},
                            .sources = site->parts.reports,
                            .reporter = reporter_named(slice_of(name)),
                            .wanted = INT64_MAX};
    if (!model.reporter)
        return refuse_name();
    const char *group = nullptr;
    for (size_t i = 0; i < request->argument_count; i++) {
        const struct query_argument *argument = &request->arguments[i];
        if (strcmp(argument->name, "group") == 0)
            group = argument->value;
        else if (!is_number(argument, "cursor", 0, &model.cursor) && !is_number(argument, "limit", 1, &model.wanted))
            return site_refuse(400,
                               "Cannot use the argument '%.64s'. There are group=<name>, limit=<1 or more> and "
                               "cursor=<next>.",
                               argument->name);
    }
    if (group && !supervisor_find_group(model.sources->supervisor, slice_of(group)))
        return site_refuse(404, "No such group.");
    struct reading *reading = memory_new(sizeof *reading);
    *reading = model;
    reading->group = memory_copy_text(group);
    return (struct web_response){.status = 200, .type = "application/json", .body = &reading->body};
}
