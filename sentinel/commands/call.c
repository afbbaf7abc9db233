#include "sentinel/commands/call.h"

#include "conf/store.h"
#include "notify/log.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/denials.h"
#include "sentinel/commands/peers.h"
#include "sentinel/commands/seats.h"
#include "sentinel/commands/slot.h"
#include "sentinel/commands/tracking.h"
#include "sentinel/commands/users.h"

#include <ctype.h>

#define NO_SUCH_GROUP "ERR No such master with that name"

void reply_ok(struct call *call)
{
    resp_add_status(call->out, "OK");
}

void reply_syntax_error(struct call *call)
{
    resp_add_error(call->out, "ERR syntax error");
}

void reply_extra_arguments(struct call *call)
{
    resp_add_error(call->out, "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try %s HELP.",
                   QUOTED(call->words[1]), buffer_text(call_capitals(call, command_parent(call->command)->name)));
}

void reply_wrong_arity(struct call *call, const struct command *command)
{
    resp_add_error(call->out, "ERR wrong number of arguments for '%s' command", command->name);
}

bool call_has(const struct call *call, size_t index, const char *word)
{
    return index < call->count && slice_equals_nocase(call->words[index], word);
}

struct group *call_group(struct call *call)
{
    struct group *group = call_group_at(call, 2);
    if (!group || !group->shard)
        return group;
    resp_add_error(call->out, "ERR That is a shard. This applies to its whole cluster, %s", group->shard->parent->name);
    return nullptr;
}

struct group *call_group_to_move(struct call *call)
{
    struct group *group = call_group_at(call, 2);
    if (!group || !group->cluster)
        return group;
    resp_add_error(call->out, "ERR That is a cluster. Name one of its shards, which picketctl status lists");
    return nullptr;
}

struct group *call_find_ordinary(const struct call *call, size_t index)
{
    struct group *group = supervisor_find_group(call->supervisor, call->words[index]);
    return group && group_is_ordinary(group) ? group : nullptr;
}

struct group *call_ordinary_group(struct call *call)
{
    struct group *group = call_find_ordinary(call, 2);
    if (!group)
        resp_add_error(call->out, NO_SUCH_GROUP);
    return group;
}

size_t call_ordinary_count(const struct call *call)
{
    size_t count = 0;
    for (const struct group *group = call->supervisor->groups; group; group = group->by_name.next)
        count += group_is_ordinary(group);
    return count;
}

struct group *call_group_at(struct call *call, size_t index)
{
    struct group *group = supervisor_find_group(call->supervisor, call->words[index]);
    if (!group)
        resp_add_error(call->out, NO_SUCH_GROUP);
    return group;
}

bool call_integer(struct call *call, size_t index, int64_t *value)
{
    if (slice_to_integer(call->words[index], value))
        return true;
    resp_add_error(call->out, "ERR value is not an integer or out of range");
    return false;
}

bool call_label_fits(struct call *call, struct slice label)
{
    if (label.length <= MAX_LABEL_BYTES)
        return true;
    resp_add_error(call->out, "ERR a name or a pattern may have at most %d bytes", MAX_LABEL_BYTES);
    return false;
}

struct buffer *call_scratch(struct call *call)
{
    call->server->scratch.length = 0;
    return &call->server->scratch;
}

struct buffer *call_capitals(struct call *call, const char *word)
{
    struct buffer *text = call_scratch(call);
    for (; *word; word++)
        buffer_add_byte(text, (char)toupper((unsigned char)*word));
    return text;
}

struct list list_begin(struct call *call)
{
    return (struct list){call_scratch(call), 0};
}

void list_add(struct list *list, const char *text)
{
    resp_add_bulk_text(list->items, text);
    list->count++;
}

void reply_list(struct call *call, const struct list *list)
{
    resp_add_array(call->out, list->count);
    buffer_add_slice(call->out, buffer_slice(list->items));
}

bool call_is_full(const struct call *call)
{
    return call->out->length - call->out_start > MAX_REPLY_BYTES;
}

static void aim_output(struct call *call)
{
    call->server->discarded.length = 0;
    call->out = call->muted ? &call->server->discarded : client_output(call->client);
    call->out_start = call->out->length;
}

void call_settle(struct call *call)
{
    call->server->parts.settle(call->server->parts.owner);
    aim_output(call);
}

struct slot *call_defer(struct call *call)
{
    struct slot *slot = slot_open(call->client, call->muted);
    aim_output(call);
    return slot;
}

static void saved(void *context, const char *error)
{
    struct slot *slot = context;
    slot->awaits_store = false;
    if (error) {
        log_line(LEVEL_WARNING, "A change made by command is in effect but was not saved: %s", error);
        slot->reply.length = 0;
        resp_add_error(&slot->reply, "ERR Failed to save config file. Check server logs.");
    }
    slot_finish(slot);
}

void call_save_into(struct call *call, struct slot *slot, bool flush)
{
    slot->awaits_store = true;
    store_sync(call->server->parts.store, flush, call->now_ms, saved, slot);
    call_settle(call);
}

void call_save(struct call *call, bool flush, const char *failure)
{
    struct slot *slot = call_defer(call);
    if (failure)
        resp_add_error(&slot->reply, "ERR %s", failure);
    else
        resp_add_status(&slot->reply, "OK");
    call_save_into(call, slot, flush);
}

bool call_is_trusted(const struct call *call)
{
    return call->client->vouched || call->server->parts.config->protected_mode == PROTECTED_NO ||
           connection_is_local(call->client->connection);
}

bool call_guard(struct call *call)
{
    if (call_is_trusted(call))
        return true;
    call->server->stats.denied_commands++;
    resp_add_error(call->out,
                   "DENIED '%s' from another host needs a password. Set 'requirepass' or a user with a password and "
                   "log in, or run it on this supervisor's own host, or put 'protected-mode no' in its configuration.",
                   call->command->name);
    return false;
}

const struct command *call_find(const struct server *server, const struct slice *words, size_t count,
                                const struct command **parent)
{
    *parent = nullptr;
    const struct command *command = catalog_find(&server->catalog, nullptr, words[0]);
    if (!command || count == 1 || (command->run && command_child_count(command) == 0))
        return command;
    *parent = command;
    return catalog_find(&server->catalog, command, words[1]);
}

static void reply_unknown(struct call *call, const struct command *parent)
{
    if (parent) {
        resp_add_error(call->out, "ERR unknown subcommand '%.*s'. Try %s HELP.", QUOTED(call->words[1]),
                       buffer_text(call_capitals(call, parent->name)));
        return;
    }
    struct buffer *text = call_scratch(call);
    for (size_t i = 1; i < call->count && text->length < 128; i++)
        buffer_format(text, "'%.*s' ", QUOTED(call->words[i]));
    resp_add_error(call->out, "ERR unknown command '%.*s', with args beginning with: %s", QUOTED(call->words[0]),
                   buffer_text(text));
}

/* A web page can make a browser send a request here, with commands in its body. */
static bool is_http(const struct call *call)
{
    return call_has(call, 0, "POST") || call_has(call, 0, "Host:");
}

static bool acl_allows(struct call *call, const struct command *command)
{
    struct client *client = call->client;
    struct slice object = {};
    enum denial denial = user_check(client->user, command, call->words, call->count, &object);
    if (denial == DENIED_NOTHING)
        return true;

    if (denial == DENIED_COMMAND) {
        object = slice_of(command->name);
        resp_add_error(call->out, "NOPERM User %s has no permissions to run the '%s' command", client->user->name,
                       command->name);
    } else {
        resp_add_error(call->out, "NOPERM No permissions to access a channel");
    }
    denials_note(call->server, client, denial, slice_of(client->user->name), object);
    return false;
}

bool call_may_also(struct call *call, const char *command)
{
    return acl_allows(call, command_named(slice_of(command)));
}

static bool is_permitted(struct call *call)
{
    struct client *client = call->client;
    if (call->command->flags & NO_AUTH)
        return true;
    if (users_must_log_in(client)) {
        resp_add_error(call->out, "NOAUTH Authentication required.");
        return false;
    }
    return acl_allows(call, call->command) && (!(call->command->flags & GUARDED) || call_guard(call));
}

static bool suits_subscriber(struct call *call)
{
    if (!call->client->subscriptions || call->version == RESP3 || call->command->flags & SUBSCRIBED)
        return true;
    resp_add_error(call->out,
                   "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed "
                   "in this context",
                   call->command->name);
    return false;
}

static void check_and_run(struct call *call)
{
    struct client *client = call->client;
    const struct command *parent;
    const struct command *command = call->command = call_find(call->server, call->words, call->count, &parent);
    bool from_peer = command && command->flags & FOR_PEERS && peers_recognise(call);
    bool logs_in = command && command->flags & NO_AUTH;

    if (client->seat == SEAT_PROBATION && !from_peer && !logs_in && !seats_move(client, SEAT_CLIENT)) {
        seats_refuse(client);
    } else if (!command && is_http(call)) {
        log_line(LEVEL_VERBOSE, "Closed a connection that sent HTTP to the RESP port.");
        client_close(client);
    } else if (!command) {
        reply_unknown(call, parent);
    } else if (!command_takes(command, call->count)) {
        reply_wrong_arity(call, command);
    } else if (is_permitted(call) && suits_subscriber(call)) {
        if (from_peer && !seats_move(client, SEAT_PEER) && client->seat == SEAT_PROBATION) {
            seats_refuse(client);
        } else if (!logs_in && client_must_pause(client, command, call->now_ms)) {
            call->again = true;
        } else {
            client->last_command = command;
            command->run(call);
            call->server->stats.commands += !call->again;
        }
    }
}

void call_dispatch(struct call *call)
{
    struct client *client = call->client;
    enum reply_mode mode = client->reply_mode;
    call->muted = mode != REPLY_ON;
    if (mode == REPLY_SKIP_NEXT)
        client->reply_mode = REPLY_ON;
    aim_output(call);
    check_and_run(call);
    if (call->again)
        client->reply_mode = mode;
    if (!client->connection)
        return;
    if (client->tracking)
        tracking_after(call);
    if (call_is_full(call)) {
        call->out->length = call->out_start;
        resp_add_error(call->out, "ERR the reply would exceed %d MiB: ask for less at a time", MAX_REPLY_BYTES >> 20);
    }
    if (call->out->length > call->out_start && call->out->data[call->out_start] == '-')
        call->server->stats.errors++;
}
