/* COMMAND and HELP: the table, shown to clients. */
#include "base/glob.h"
#include "base/memory.h"
#include "sentinel/commands/call.h"

void run_help(struct call *call)
{
    const struct command *parent = command_parent(call->command);
    size_t children = command_child_count(parent);
    resp_add_array(call->out, 1 + 2 * children);
    for (const struct command *command = parent; command <= parent + children; command++) {
        struct buffer *line = call_capitals(call, command_word(command));
        if (command == parent)
            buffer_add_text(line, " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
        else if (command->arguments[0])
            buffer_format(line, " %s", command->arguments);
        resp_add_status(call->out, buffer_text(line));
        if (command != parent)
            buffer_format(call->out, "+    %s\r\n", command->help);
    }
}

static bool is_top_level(const struct call *call, const struct command *command)
{
    return !command_parent(command) && catalog_has(&call->server->catalog, command);
}

static size_t count_top_level(const struct call *call)
{
    size_t count = 0;
    FOR_EACH_COMMAND (command)
        count += is_top_level(call, command);
    return count;
}

static const struct command *named_at(const struct call *call, size_t index)
{
    const struct command *command = command_named(call->words[index]);
    return command && catalog_has(&call->server->catalog, command) ? command : nullptr;
}

void run_command_count(struct call *call)
{
    resp_add_integer(call->out, (int64_t)count_top_level(call));
}

static bool passes_filter(const struct call *call, const struct command *command)
{
    if (!catalog_has(&call->server->catalog, command))
        return false;
    if (call_has(call, 3, "pattern"))
        return glob_matches_nocase(call->words[4], slice_of(command->name));
    return call->count == 2 || (call_has(call, 3, "aclcat") && command_is_in(command, call->words[4]));
}

void run_command_list(struct call *call)
{
    bool is_filter = call_has(call, 3, "module") || call_has(call, 3, "aclcat") || call_has(call, 3, "pattern");
    if (call->count != 2 && (call->count != 5 || !call_has(call, 2, "filterby") || !is_filter)) {
        reply_syntax_error(call);
        return;
    }
    if (!call_label_fits(call, call->words[call->count - 1]))
        return;
    struct list list = list_begin(call);
    FOR_EACH_COMMAND (command)
        if (passes_filter(call, command))
            list_add(&list, command->name);
    reply_list(call, &list);
}

static void write_flags(struct call *call, const struct command *command)
{
    static const struct {
        const char *name;
        unsigned flag;
    } flags[] = {{"admin", IN_ADMIN}, {"pubsub", IN_PUBSUB}, {"fast", IN_FAST}, {"no_auth", NO_AUTH}};
    unsigned shown = command->flags & (IN_ADMIN | IN_PUBSUB | IN_FAST | NO_AUTH);
    resp_add_set(call->out, call->version, (size_t)__builtin_popcount(shown));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (shown & flags[i].flag)
            resp_add_status(call->out, flags[i].name);
}

static void write_categories(struct call *call, const struct command *command)
{
    struct buffer *names = call_scratch(call);
    size_t count = 0;
    for (const char *const *category = command_categories; *category; category++) {
        if (command_is_in(command, slice_of(*category))) {
            buffer_format(names, "+@%s\r\n", *category);
            count++;
        }
    }
    resp_add_set(call->out, call->version, count);
    buffer_add_slice(call->out, buffer_slice(names));
}

/* All but the subcommands themselves. */
static void write_own_info(struct call *call, const struct command *command)
{
    struct buffer *out = call->out;
    size_t children = command_child_count(command);
    resp_add_array(out, 10);
    resp_add_bulk_text(out, command->name);
    resp_add_integer(out, command->arity);
    write_flags(call, command);
    for (int key_position = 0; key_position < 3; key_position++)
        resp_add_integer(out, 0);
    write_categories(call, command);
    resp_add_set(out, call->version, 0); /* tips */
    resp_add_set(out, call->version, 0); /* key specifications */
    if (children > 0)
        resp_add_array(out, children);
    else
        resp_add_set(out, call->version, 0);
}

static void write_own_docs(struct call *call, const struct command *command)
{
    struct buffer *out = call->out;
    size_t children = command_child_count(command);
    const struct command *top = command_parent(command) ? command_parent(command) : command;
    const char *group = "server";
    if (top->flags & IN_PUBSUB)
        group = "pubsub";
    else if (strcmp(top->name, "sentinel") == 0)
        group = "sentinel";
    else if (strcmp(top->name, "client") == 0 || (top->flags & IN_CONNECTION && top->flags & IN_FAST))
        group = "connection";
    resp_add_bulk_text(out, command->name);
    resp_add_map(out, call->version, children > 0 ? 4 : 3);
    resp_add_bulk_text(out, "summary");
    resp_add_bulk_text(out, command->help);
    resp_add_bulk_text(out, "since");
    resp_add_bulk_text(out, "1.0.0");
    resp_add_bulk_text(out, "group");
    resp_add_bulk_text(out, group);
    if (children > 0) {
        resp_add_bulk_text(out, "subcommands");
        resp_add_map(out, call->version, children);
    }
}

typedef void command_writer(struct call *call, const struct command *command);

static void write_family(struct call *call, const struct command *command, command_writer *write)
{
    for (size_t i = 0, children = command_child_count(command); i <= children; i++)
        write(call, command + i);
}

static void write_all(struct call *call, command_writer *write)
{
    FOR_EACH_COMMAND (command)
        if (is_top_level(call, command))
            write_family(call, command, write);
}

static bool names_too_many(struct call *call)
{
    if (call->count > 2 + MAX_COMMANDS)
        resp_add_error(call->out, "ERR name at most %d commands, or none for all of them", MAX_COMMANDS);
    return call->count > 2 + MAX_COMMANDS;
}

void run_command_info(struct call *call)
{
    if (names_too_many(call))
        return;
    resp_add_array(call->out, call->count > 2 ? call->count - 2 : count_top_level(call));
    if (call->count <= 2)
        write_all(call, write_own_info);
    for (size_t i = 2; i < call->count; i++) {
        const struct command *command = named_at(call, i);
        if (command)
            write_family(call, command, write_own_info);
        else
            resp_add_null(call->out, call->version);
    }
}

void run_command_docs(struct call *call)
{
    if (names_too_many(call))
        return;
    size_t found = 0;
    for (size_t i = 2; i < call->count; i++)
        found += named_at(call, i) != nullptr;
    resp_add_map(call->out, call->version, call->count > 2 ? found : count_top_level(call));
    if (call->count == 2)
        write_all(call, write_own_docs);
    for (size_t i = 2; i < call->count; i++) {
        const struct command *command = named_at(call, i);
        if (command)
            write_family(call, command, write_own_docs);
    }
}

void run_command_getkeys(struct call *call)
{
    const struct command *parent;
    bool exists = call_find(call->server, call->words + 2, call->count - 2, &parent);
    resp_add_error(call->out, "ERR %s", exists ? "The command has no key arguments" : "Invalid command specified");
}
