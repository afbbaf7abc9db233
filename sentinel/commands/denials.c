#include "sentinel/commands/denials.h"

#include "base/memory.h"
#include "net/clock.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client_commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MAX_DENIALS = 4096,
    MERGE_DEPTH = 10, /* a repeat of one of this many, within this time, only raises its count */
    MERGE_MS = 60000,
    SHOWN_BY_DEFAULT = 10,
    NAME_SIZE = 129,
};

struct denial_record {
    enum denial denial;
    char user[NAME_SIZE], object[NAME_SIZE];
    struct buffer client;
    int64_t id, count;
    int64_t last_ms, first_wall_ms, last_wall_ms;
    struct denial_record *next; /* newest first */
};

void denials_keep(struct server *server, int64_t count)
{
    struct denial_record **link = &server->denials;
    for (server->denial_count = 0; *link && server->denial_count < count; server->denial_count++)
        link = &(*link)->next;
    FOR_EACH_SAFE (record, *link) {
        buffer_free(&record->client);
        free(record);
    }
    *link = nullptr;
}

/* Takes the record that this one repeats out of the list, or makes a new one. */
static struct denial_record *take_record(struct server *server, const struct denial_record *fresh)
{
    struct denial_record *record = server->denials;
    for (int depth = 0; record && depth < MERGE_DEPTH; record = record->next, depth++) {
        if (record->denial == fresh->denial && fresh->last_ms - record->last_ms < MERGE_MS &&
            strcmp(record->user, fresh->user) == 0 && strcmp(record->object, fresh->object) == 0) {
            LL_DELETE(server->denials, record);
            return record;
        }
    }
    record = memory_new(sizeof *record);
    *record = *fresh;
    record->id = server->denials_ever++;
    return record;
}

void denials_note(struct server *server, const struct client *client, enum denial denial, struct slice user,
                  struct slice object)
{
    server->stats.denied_logins += denial == DENIED_LOGIN;
    server->stats.denied_commands += denial == DENIED_COMMAND;
    server->stats.denied_channels += denial == DENIED_CHANNEL;

    struct denial_record fresh = {.denial = denial, .last_ms = clock_now_ms(), .first_wall_ms = clock_wall_ms()};
    text_format(fresh.user, sizeof fresh.user, "%.*s", QUOTED(user));
    text_format(fresh.object, sizeof fresh.object, "%.*s", QUOTED(object));
    struct denial_record *record = take_record(server, &fresh);
    record->count++;
    record->last_ms = fresh.last_ms;
    record->last_wall_ms = fresh.first_wall_ms;
    record->client.length = 0;
    if (client)
        client_describe(client, fresh.last_ms, &record->client);
    LL_PREPEND(server->denials, record);
    denials_keep(server, MIN(server->parts.config->acl_log_length, MAX_DENIALS));
}

static void write_record(struct call *call, const struct denial_record *record)
{
    static const char *const reasons[] = {
        [DENIED_COMMAND] = "command", [DENIED_CHANNEL] = "channel", [DENIED_LOGIN] = "auth"};
    struct buffer *out = call->out;
    int64_t age_ms = MAX(call->now_ms - record->last_ms, 0);
    char age[32];
    text_format(age, sizeof age, "%" PRId64 ".%03d", age_ms / 1000, (int)(age_ms % 1000));
    const char *const texts[][2] = {{"reason", reasons[record->denial]},
                                    {"context", "toplevel"},
                                    {"object", record->object},
                                    {"username", record->user}};

    resp_add_map(out, call->version, 10);
    resp_add_bulk_text(out, "count");
    resp_add_integer(out, record->count);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        resp_add_bulk_text(out, texts[i][0]);
        resp_add_bulk_text(out, texts[i][1]);
    }
    resp_add_bulk_text(out, "age-seconds");
    if (call->version == RESP3)
        buffer_format(out, ",%s\r\n", age);
    else
        resp_add_bulk_text(out, age);
    resp_add_bulk_text(out, "client-info");
    resp_add_bulk(out, buffer_slice(&record->client));
    resp_add_bulk_text(out, "entry-id");
    resp_add_integer(out, record->id);
    resp_add_bulk_text(out, "timestamp-created");
    resp_add_integer(out, record->first_wall_ms);
    resp_add_bulk_text(out, "timestamp-last-updated");
    resp_add_integer(out, record->last_wall_ms);
}

void run_acl_log(struct call *call)
{
    int64_t count = SHOWN_BY_DEFAULT;
    if (call->count > 3) {
        reply_extra_arguments(call);
    } else if (call_has(call, 2, "reset")) {
        denials_keep(call->server, 0);
        reply_ok(call);
    } else if (call->count == 2 || call_integer(call, 2, &count)) {
        count = MAX(MIN(count, call->server->denial_count), 0);
        resp_add_array(call->out, (size_t)count);
        for (const struct denial_record *record = call->server->denials; count-- > 0; record = record->next)
            write_record(call, record);
    }
}
