#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum {
    MAX_WORDS = 256,
    MOVING = FLAG_ALL | FLAG_DRY_RUN,
};

struct verb {
    const char *name;
    verb_run *run;
    size_t least_words, most_words;
    unsigned flags;
    const char *arguments;
    const char *job;
    const char *details; /* lines of at most 78 columns */
    const char *example;
};

static const struct verb verbs[] = {
    {"status", run_status, 0, 1, 0, "[<group>]", "Show nodes, lag, members, and whether a failover could happen.",
     "With several groups, a terminal gets a line for each of the worst 15.\n"
     "Exits with 1 unless every group is ok and the members agree.",
     "status main"},
    {"explain", run_explain, 1, 1, 0, "<group>", "Say why the last failover happened, and what would happen now.",
     nullptr, "explain main"},
    {"history", run_history, 0, 1, FLAG_LIMIT, "[<group>] [--limit <count>]",
     "Show past incidents as timelines, from every member's record.",
     "  --limit <count>  How many of the newest to show; 10 by default", "history main --limit 3"},
    {"watch", run_watch, 0, 1, 0, "[<group>]", "Show live events from all members, each once.",
     "Runs until it is interrupted, and reconnects to members that come back.\n"
     "With --json, each event is one line.",
     "watch main"},
    {"switchover", run_switchover, 0, 1, MOVING | FLAG_TO | FLAG_FROM | FLAG_FORCE,
     "<group>|--all [--from <zone>] [--to <address|zone>]", "Move a primary without losing a write.",
     "  --to <address|zone>  Promote this replica, or the best in this zone\n"
     "  --from <zone>        Move only a primary that is in this zone, and out of it\n"
     "  --all                Every group, one after another; needs --from or --to\n"
     "  --dry-run            Show the plan and change nothing\n"
     "  --force              Go ahead even with no majority, which may lose writes",
     "switchover --all --from east"},
    {"failback", run_failback, 0, 1, MOVING, "<group>|--all", "Move a primary back to its preferred zone.",
     "  --all      Every group that has a preferred zone, one after another\n"
     "  --dry-run  Show the plan and change nothing",
     "failback main"},
    {"hold", run_hold, 1, 1, FLAG_FOR, "<group> --for <duration>", "Stop automatic failover for a time.",
     "A duration is such as 90s, 10m or 1h30m, up to 30d. A hold survives restarts\n"
     "and replaces any earlier one. A switchover still works, and a primary that\n"
     "restarts empty is still replaced.",
     "hold main --for 10m"},
    {"release", run_release, 1, 1, 0, "<group>", "End a hold.", nullptr, "release main"},
    {"add", run_add, 2, MAX_WORDS, FLAG_QUORUM | FLAG_MEMBER | FLAG_STDIN, "<group> <host:port> [<setting> <value>]...",
     "Have every member supervise a group.",
     "  --quorum <count>      By default, a majority of the members\n"
     "  --member <host:port>  A further supervisor, which shares no group yet\n"
     "  -x                    Read the last value from standard input",
     "add cache 10.0.1.5:6379 down-after-milliseconds 5000"},
    {"remove", run_remove, 1, 1, FLAG_MEMBER, "<group>", "Have every member stop supervising a group.",
     "Its nodes are left as they are.\n\n"
     "  --member <host:port>  A further supervisor, which shares no group any more",
     "remove cache"},
    {"set", run_set, 3, MAX_WORDS, FLAG_STDIN, "<group> <setting> <value>...",
     "Change a group's settings on every member.",
     "The settings are those of SENTINEL SET.\n\n"
     "  -x  Read the last value, such as a password, from standard input",
     "set main preferred-zone east failback auto"},
    {"forget", run_forget, 2, MAX_WORDS, 0, "<group> <host:port|id>...",
     "Drop replicas or members that are gone for good.",
     "Stop them first, or they are found again. The start of a member's id is enough.", "forget main 10.0.2.7:6379"},
    {"doctor", run_doctor, 0, 1, 0, "[<group>]", "Find what will hurt later, and print the fix.",
     "Exits with 1 if there is a problem or a warning. A note is only to be known.", "doctor"},
    {"locate", run_locate, 2, 2, 0, "<cluster> <key>", "Give a key's slot, shard and node in a Redis Cluster.",
     "If the key has a hash tag, such as {user1}, only the tag counts.", "locate cache user:1000"},
    {"salvage", run_salvage, 0, 2, FLAG_OUTPUT, "[list | show <file> | fetch <file> [-o <path>]]",
     "List, show or fetch the writes saved from deposed primaries.",
     "A file is found on whichever member has it. fetch never overwrites.\n\n"
     "  -o, --output <path>  By default the file's own name; - is standard output",
     "salvage fetch 20270105T101500Z-main-10.0.1.5-6379-912-1.resp"},
    {"webhooks", run_webhooks, 0, 2, 0, "[test <name>]", "Show the webhooks' queues, or send a trial message.",
     "A trial is sent by every member that has the webhook, since any of them may\n"
     "have to. Exits with 1 if a webhook is failing or a trial fails.",
     "webhooks test pager"},
};

static const char common_help[] = "\nOptions for every command:\n"
                                  "  -h <host>, -p <port>   Any one supervisor; 127.0.0.1 and 26379 by default\n"
                                  "  -s <socket>, -u <uri>  The same, as a unix socket or redis://user:pw@host:port\n"
                                  "  --user <name>          The ACL user\n"
                                  "  -a, --pass <password>  Its password; or use REDISCLI_AUTH or --askpass\n"
                                  "  --tls                  With --cacert, --cacertdir, --cert, --key, --sni,\n"
                                  "                         --insecure, --tls-ciphers and --tls-ciphersuites\n"
                                  "  -t <seconds>           How long to wait for a supervisor; 3 by default\n"
                                  "  --only                 Leave the other members out\n"
                                  "  --json                 Print JSON\n"
                                  "  -y, --yes              Do not ask first\n"
                                  "\nExit status: 0 done; 1 refused, failed or found trouble; 2 wrong usage;\n"
                                  "3 supervisor unreachable; 4 access denied; 5 no such group, file or webhook;\n"
                                  "6 done, but not on every member.\n";

static void print_help(const struct verb *verb)
{
    if (verb) {
        printf("Usage: picketctl %s %s\n\n%s\n", verb->name, verb->arguments, verb->job);
        if (verb->details)
            printf("\n%s\n", verb->details);
        printf("\nExample:\n  picketctl %s\n", verb->example);
    } else {
        printf("Usage: picketctl [<option>...] <command> [<argument>...]\n\n"
               "Operates a fleet of Pickets. Given one supervisor, it finds the others.\n\n");
        for (verb = verbs; verb < verbs + COUNT_OF(verbs); verb++)
            printf("  %-11s %s\n", verb->name, verb->job);
        printf("\nEach command has --help. Example:\n  picketctl -h 10.0.1.9 status\n");
    }
    fputs(common_help, stdout);
}

void fail(enum status status, const char *format, ...)
{
    struct buffer message = {};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&message, format, arguments);
    va_end(arguments);
    warn("%s", buffer_text(&message));
    if (options.json)
        print_json(keep(json_pack("{si so si}", "version", 1, "error", json_text(message.data), "status", status)));
    buffer_free(&message);
    exit((int)status);
}

json_t *keep(json_t *value)
{
    static json_t *kept;
    if (!kept)
        kept = json_array();
    json_array_append_new(kept, value);
    return value;
}

void confirm(const char *format, ...)
{
    if (options.yes || !isatty(STDIN_FILENO))
        return;
    struct buffer question = {};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&question, format, arguments);
    va_end(arguments);
    prompt(buffer_text(&question));
    buffer_free(&question);
    char answer[16] = "";
    if (fgets(answer, sizeof answer, stdin))
        answer[strcspn(answer, "\r\n")] = '\0';
    if (strcasecmp(answer, "y") != 0 && strcasecmp(answer, "yes") != 0)
        fail(STATUS_TROUBLE, "nothing was changed");
}

static const struct verb *find_verb(const char *name)
{
    for (const struct verb *verb = verbs; name && verb < verbs + COUNT_OF(verbs); verb++)
        if (strcasecmp(name, verb->name) == 0)
            return verb;
    if (name)
        fail(STATUS_USAGE, "unknown command \"%s\". See picketctl --help", name);
    return nullptr;
}

int main(int argc, char **argv)
{
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* for the width of a name */
    (void)signal(SIGPIPE, SIG_IGN);
    options_read(argc, argv);
    bool asks_help = options.command && strcmp(options.command, "help") == 0;
    const struct verb *verb = find_verb(asks_help ? options.words[0] : options.command);
    if (!verb || asks_help || options.help) {
        print_help(verb);
        return asks_help || options.help ? STATUS_OK : STATUS_USAGE;
    }
    if (options.flags & ~verb->flags)
        fail(STATUS_USAGE, "%s does not take --%s. See picketctl %s --help", verb->name,
             flag_name(options.flags & ~verb->flags), verb->name);
    if (options.word_count < verb->least_words || options.word_count > verb->most_words)
        fail(STATUS_USAGE, "usage: picketctl %s %s", verb->name, verb->arguments);
    enum status status = verb->run();
    if (fflush(stdout) != 0 && errno != EPIPE) {
        warn("cannot write the output: %s", strerror(errno));
        return STATUS_TROUBLE;
    }
    return (int)status;
}
