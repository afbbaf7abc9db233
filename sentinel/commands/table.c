#include "sentinel/commands/table.h"

#include "base/memory.h"
#include "sentinel/commands/handlers.h"

#include <string.h>

#define ADMIN (IN_ADMIN | IN_DANGEROUS)

const struct command commands[] = {
    {"ping", -1, IN_CONNECTION | IN_FAST | SUBSCRIBED | FOR_PEERS | QUICK, run_ping, "[<message>]",
     "Answers PONG, or the message."},
    {"auth", -2, IN_CONNECTION | IN_FAST | NO_AUTH, run_auth, "[<user>] <password>", "Logs in."},
    {"hello", -1, IN_CONNECTION | IN_FAST | NO_AUTH, run_hello, "[2|3 [AUTH <user> <password>] [SETNAME <name>]]",
     "Chooses the protocol and describes the server."},
    {"quit", -1, IN_CONNECTION | IN_FAST | NO_AUTH | SUBSCRIBED, run_quit, "", "Answers OK and closes the connection."},
    {"info", -1, IN_DANGEROUS, run_info, "[<section> ...]", "Reports on the process and on each group."},
    {"role", 1, ADMIN | IN_FAST, run_role, "", "Names the groups."},
    {"shutdown", -1, ADMIN | GUARDED, run_shutdown, "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the process."},
    {"subscribe", -2, IN_PUBSUB | SUBSCRIBED, run_subscribe, "<channel> ...", "Listens for events by name."},
    {"unsubscribe", -1, IN_PUBSUB | SUBSCRIBED, run_unsubscribe, "[<channel> ...]",
     "Stops listening on those channels, or on all."},
    {"psubscribe", -2, IN_PUBSUB | SUBSCRIBED, run_psubscribe, "<pattern> ...",
     "Listens for events whose names match."},
    {"punsubscribe", -1, IN_PUBSUB | SUBSCRIBED, run_punsubscribe, "[<pattern> ...]", "Drops those patterns, or all."},
    {"publish", 3, IN_PUBSUB | IN_FAST | FOR_PEERS, run_publish, "__sentinel__:hello <hello>",
     "Delivers a peer's hello."},

    {"sentinel", -2, ADMIN, nullptr, "<subcommand> ...", "Looks up and changes what is supervised."},
    {"sentinel|get-master-addr-by-name", 3, ADMIN | QUICK, run_primary_address, "<group>",
     "Gives the primary's host and port."},
    {"sentinel|get-primary-addr-by-name", 3, ADMIN | QUICK | ALIAS, run_primary_address, "<group>",
     "The same as GET-MASTER-ADDR-BY-NAME."},
    {"sentinel|master", 3, ADMIN, run_primary, "<group>", "Describes the group and its primary."},
    {"sentinel|primary", 3, ADMIN | ALIAS, run_primary, "<group>", "The same as MASTER."},
    {"sentinel|masters", 2, ADMIN, run_primaries, "", "Describes every group."},
    {"sentinel|primaries", 2, ADMIN | ALIAS, run_primaries, "", "The same as MASTERS."},
    {"sentinel|replicas", 3, ADMIN, run_replicas, "<group>", "Describes the group's replicas."},
    {"sentinel|slaves", 3, ADMIN, run_replicas, "<group>", "The same as REPLICAS."},
    {"sentinel|sentinels", 3, ADMIN, run_members, "<group>", "Describes the group's other supervisors."},
    {"sentinel|myid", 2, ADMIN, run_myid, "", "Gives this supervisor's id."},
    {"sentinel|ckquorum", 3, ADMIN, run_ckquorum, "<group>",
     "Checks that enough supervisors are usable for a failover."},
    {"sentinel|info-cache", -3, ADMIN, run_info_cache, "<group> ...", "Gives each node's last INFO, with its age."},
    {"sentinel|pending-scripts", 2, ADMIN, run_pending_scripts, "", "Lists the scripts that run or wait."},
    {"sentinel|is-master-down-by-addr", -6, ADMIN | FOR_PEERS, run_question, "<host> <port> <epoch> <id>|*",
     "Gives a peer an opinion, or a vote."},
    {"sentinel|is-primary-down-by-addr", -6, ADMIN | FOR_PEERS | ALIAS, run_question, "<host> <port> <epoch> <id>|*",
     "The same as IS-MASTER-DOWN-BY-ADDR."},
    {"sentinel|failover", -3, ADMIN | GUARDED, run_failover, "<group> [COORDINATED]",
     "Moves the primary to the best replica."},
    {"sentinel|monitor", 6, ADMIN | GUARDED, run_monitor, "<group> <host> <port> <quorum>",
     "Starts supervising a group."},
    {"sentinel|remove", 3, ADMIN | GUARDED, run_remove, "<group>", "Stops supervising a group."},
    {"sentinel|reset", 3, ADMIN | GUARDED, run_reset, "<pattern>",
     "Forgets the replicas and peers of the groups that match."},
    {"sentinel|set", -5, ADMIN | GUARDED, run_set, "<group> <option> <value> ...", "Changes a group's settings."},
    {"sentinel|config", -4, ADMIN, run_config, "GET <pattern> ... | SET <name> <value> ...",
     "Reads or changes the supervisor's own settings."},
    {"sentinel|flushconfig", 2, ADMIN | GUARDED, run_flushconfig, "",
     "Writes the state and the configuration file now."},
    {"sentinel|debug", -2, ADMIN, run_debug, "[<period> <milliseconds> ...]",
     "Reads or changes the periods, until the next start."},
    {"sentinel|simulate-failure", -3, ADMIN | GUARDED, run_simulate_failure,
     "CRASH-AFTER-ELECTION|CRASH-AFTER-PROMOTION|HELP ...", "Makes the process exit at that step of a failover."},
    {"sentinel|report", -3, ADMIN, run_report, "<name> [GROUP <group>] [CURSOR <next>] [LIMIT <count>]",
     "Gives one page of a report, as JSON."},
    {"sentinel|switchover", -3, ADMIN | GUARDED, run_switchover,
     "<group> [TO <host> <port>] [ZONE <zone>] [AVOID <zone>] [FORCE] [DRYRUN]",
     "Moves the primary without loss, and gives the plan as JSON."},
    {"sentinel|hold", 4, ADMIN | GUARDED, run_hold, "<group> <milliseconds>",
     "Refuses votes for an automatic failover for that long."},
    {"sentinel|release", 3, ADMIN | GUARDED, run_release, "<group>", "Ends a hold."},
    {"sentinel|forget", -5, ADMIN | GUARDED, run_forget, "<group> REPLICA <host> <port> | MEMBER <id>",
     "Drops one replica or one member."},
    {"sentinel|salvage", -3, ADMIN | GUARDED, run_salvage, "LIST | READ <file> <offset>",
     "Lists the files of salvaged writes, or gives a part of one."},
    {"sentinel|test-webhook", 3, ADMIN | GUARDED, run_test_webhook, "<webhook>",
     "Posts a trial message, and gives the outcome as JSON."},
    {"sentinel|help", 2, 0, run_help, "", "Lists the subcommands."},

    {"client", -2, 0, nullptr, "<subcommand> ...", "Inspects and controls connections."},
    {"client|id", 2, IN_CONNECTION, run_client_id, "", "Gives this connection's number."},
    {"client|getname", 2, IN_CONNECTION, run_client_getname, "", "Gives this connection's name."},
    {"client|setname", 3, IN_CONNECTION | FOR_PEERS, run_client_setname, "<name>", "Names this connection."},
    {"client|setinfo", 4, IN_CONNECTION, run_client_setinfo, "LIB-NAME|LIB-VER <value>", "Records the client library."},
    {"client|info", 2, IN_CONNECTION, run_client_info, "", "Describes this connection."},
    {"client|list", -2, IN_CONNECTION | ADMIN, run_client_list, "[TYPE <type> | ID <id> ...]",
     "Describes the connections."},
    {"client|kill", -3, IN_CONNECTION | ADMIN | GUARDED, run_client_kill,
     "<address> | ID|TYPE|USER|ADDR|LADDR|MAXAGE|SKIPME <value> ...", "Closes the connections that match."},
    {"client|pause", -3, IN_CONNECTION | ADMIN | GUARDED, run_client_pause, "<milliseconds> [WRITE|ALL]",
     "Holds the requests of all clients but peers."},
    {"client|unpause", 2, IN_CONNECTION | ADMIN | GUARDED, run_client_unpause, "", "Ends a pause."},
    {"client|unblock", -3, IN_CONNECTION | ADMIN, run_client_unblock, "<id> [TIMEOUT|ERROR]",
     "Answers 0: no command here blocks."},
    {"client|reply", 3, IN_CONNECTION, run_client_reply, "ON|OFF|SKIP", "Turns this connection's replies on or off."},
    {"client|no-evict", 3, IN_CONNECTION | ADMIN, run_client_no_evict, "ON|OFF",
     "Sets a flag that has no effect here."},
    {"client|tracking", -3, IN_CONNECTION, run_client_tracking,
     "ON|OFF [REDIRECT <id>] [PREFIX <prefix>] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
     "Records a caching mode. There are no keys to invalidate."},
    {"client|trackinginfo", 2, IN_CONNECTION, run_client_trackinginfo, "", "Gives the caching mode."},
    {"client|caching", 3, IN_CONNECTION, run_client_caching, "YES|NO",
     "Opts the next request in to caching, or out of it."},
    {"client|getredir", 2, IN_CONNECTION, run_client_getredir, "", "Gives the connection named by REDIRECT."},
    {"client|help", 2, IN_CONNECTION, run_help, "", "Lists the subcommands."},

    {"acl", -2, 0, nullptr, "<subcommand> ...", "Manages users."},
    {"acl|whoami", 2, 0, run_acl_whoami, "", "Names this connection's user."},
    {"acl|cat", -2, 0, run_acl_cat, "[<category>]", "Lists the categories, or the commands in one."},
    {"acl|genpass", -2, 0, run_acl_genpass, "[<bits>]", "Makes a random password."},
    {"acl|users", 2, ADMIN | GUARDED, run_acl_users, "", "Names the users."},
    {"acl|list", 2, ADMIN | GUARDED, run_acl_list, "", "Gives each user's rules."},
    {"acl|getuser", 3, ADMIN | GUARDED, run_acl_getuser, "<user>", "Describes one user."},
    {"acl|setuser", -3, ADMIN | GUARDED, run_acl_setuser, "<user> [<rule> ...]", "Creates or changes a user."},
    {"acl|deluser", -3, ADMIN | GUARDED, run_acl_deluser, "<user> ...", "Deletes users and closes their connections."},
    {"acl|dryrun", -4, ADMIN | GUARDED, run_acl_dryrun, "<user> <command> [<argument> ...]",
     "Says whether the user may run a command."},
    {"acl|log", -2, ADMIN | GUARDED, run_acl_log, "[<count>|RESET]", "Lists recent refusals, or forgets them."},
    {"acl|load", 2, ADMIN | GUARDED, run_acl_load, "", "Reads the ACL file again."},
    {"acl|save", 2, ADMIN | GUARDED, run_acl_save, "", "Writes the ACL file."},
    {"acl|help", 2, 0, run_help, "", "Lists the subcommands."},

    {"command", -1, IN_CONNECTION, run_command_info, "[<subcommand> ...]", "Describes every command."},
    {"command|count", 2, IN_CONNECTION, run_command_count, "", "Counts the commands."},
    {"command|list", -2, IN_CONNECTION, run_command_list, "[FILTERBY ACLCAT|PATTERN|MODULE <value>]",
     "Names the commands and subcommands."},
    {"command|info", -2, IN_CONNECTION, run_command_info, "[<command> ...]", "Gives arity, flags and categories."},
    {"command|docs", -2, IN_CONNECTION, run_command_docs, "[<command> ...]", "Gives summaries."},
    {"command|getkeys", -3, IN_CONNECTION, run_command_getkeys, "<command> [<argument> ...]",
     "Refuses: no command here has a key."},
    {"command|getkeysandflags", -3, IN_CONNECTION, run_command_getkeys, "<command> [<argument> ...]",
     "Refuses, as GETKEYS does."},
    {"command|help", 2, IN_CONNECTION, run_help, "", "Lists the subcommands."},
};

const size_t command_count = COUNT_OF(commands);
static_assert(COUNT_OF(commands) <= MAX_COMMANDS, "a selector has one place for each command");

const char *const command_categories[] = {
    "keyspace", "read",        "write",      "set",         "sortedset", "list",  "hash", "string",
    "bitmap",   "hyperloglog", "geo",        "stream",      "pubsub",    "admin", "fast", "slow",
    "blocking", "dangerous",   "connection", "transaction", "scripting", nullptr};

const struct command *command_named(struct slice name)
{
    FOR_EACH_COMMAND (command)
        if (slice_equals_nocase(name, command->name))
            return command;
    return nullptr;
}

static bool is_subcommand(const struct command *command)
{
    return strchr(command->name, '|') != nullptr;
}

const struct command *command_parent(const struct command *command)
{
    if (!is_subcommand(command))
        return nullptr;
    while (is_subcommand(command))
        command--;
    return command;
}

size_t command_child_count(const struct command *command)
{
    if (is_subcommand(command))
        return 0;
    const struct command *child = command + 1;
    while (child < commands + command_count && is_subcommand(child))
        child++;
    return (size_t)(child - command - 1);
}

const char *command_word(const struct command *command)
{
    const char *bar = strchr(command->name, '|');
    return bar ? bar + 1 : command->name;
}

bool command_takes(const struct command *command, size_t word_count)
{
    return command->arity < 0 ? word_count >= (size_t)-command->arity : word_count == (size_t)command->arity;
}

bool command_category_exists(struct slice category)
{
    for (const char *const *name = command_categories; *name; name++)
        if (slice_equals_nocase(category, *name))
            return true;
    return false;
}

bool command_is_in(const struct command *command, struct slice category)
{
    static const struct {
        const char *name;
        unsigned flag;
    } flags[] = {{"pubsub", IN_PUBSUB},
                 {"admin", IN_ADMIN},
                 {"fast", IN_FAST},
                 {"dangerous", IN_DANGEROUS},
                 {"connection", IN_CONNECTION}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (slice_equals_nocase(category, flags[i].name))
            return command->flags & flags[i].flag;
    return slice_equals_nocase(category, "slow") && !(command->flags & IN_FAST);
}
