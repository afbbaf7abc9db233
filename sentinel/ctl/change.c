/* Changes that every member must get. Each is safe to repeat, so a member that was missed can be caught up. */
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static const char *group_name(void)
{
    return options.words[0];
}

static size_t count_remotes(bool with_trouble)
{
    size_t count = 0;
    FOR_EACH_REMOTE (remote)
        count += with_trouble || !remote->trouble;
    return count;
}

static void collect(void)
{
    remotes_wait();
    FOR_EACH_REMOTE (remote)
        while (json_array_size(remote->replies) > 0)
            json_decref(remote_take(remote));
}

static void send_to_all(const char *const *words)
{
    FOR_EACH_REMOTE (remote)
        if (!remote->trouble)
            remote_send(remote, words);
    collect();
}

#define SEND_TO_ALL(...) send_to_all((const char *const[]){__VA_ARGS__, nullptr})

/* Takes over the text, which says what is now so. */
static enum status finish(char *done)
{
    json_t *sentence = keep(json_text(done));
    free(done);
    size_t changed = count_remotes(false), all = count_remotes(true);
    if (changed == 0)
        remote_insist(remotes);
    fleet_print_json(keep(
        json_pack("{ss so sI}", "report", "change", "group", json_text(group_name()), "changed", (json_int_t)changed)));
    say("%s on %zu of %zu member%s.", json_string_value(sentence), changed, all, plural((int64_t)all));
    enum status status = fleet_name_the_missing(true);
    if (status)
        warn("the members now differ. Run this again once they can all take it");
    return status;
}

enum status run_hold(void)
{
    if (!options.hold_ms)
        fail(STATUS_USAGE, "hold needs to know how long, such as --for 10m");
    char duration_ms[INTEGER_SIZE];
    text_write_integer(duration_ms, options.hold_ms);
    fleet_find(group_name());
    SEND_TO_ALL("SENTINEL", "HOLD", group_name(), duration_ms);
    return finish(memory_format("%s is held for %s", group_name(), duration_phrase(options.hold_ms).text));
}

enum status run_release(void)
{
    fleet_find(group_name());
    SEND_TO_ALL("SENTINEL", "RELEASE", group_name());
    return finish(memory_format("%s may fail over again", group_name()));
}

/* A supervisor applies the settings before a wrong one, so the words are first checked to pair up. */
static void check_pairs(size_t first)
{
    size_t i = first;
    while (i < options.word_count)
        i += strcasecmp(options.words[i], "rename-command") == 0 ? 3 : 2;
    if (i != options.word_count)
        fail(STATUS_USAGE, "each setting needs a value. See picketctl %s --help", options.command);
}

static void send_settings(struct remote *remote, size_t first)
{
    const char **words = memory_new((options.word_count + 4) * sizeof *words);
    words[0] = "SENTINEL";
    words[1] = "SET";
    words[2] = group_name();
    memcpy(words + 3, options.words + first, (options.word_count - first) * sizeof *words);
    if (first < options.word_count)
        remote_send(remote, words);
    free(words);
}

enum status run_set(void)
{
    check_pairs(1);
    fleet_find(group_name());
    FOR_EACH_REMOTE (remote)
        send_settings(remote, 1);
    collect();
    if (remotes->trouble == STATUS_TROUBLE && count_remotes(false) == 0)
        fail(STATUS_TROUBLE, "%s.%s picket --help lists the settings", remotes->error.message,
             options.word_count > 3 ? " Any settings before that one were applied." : "");
    return finish(memory_format("%s was changed", group_name()));
}

/* Sets each remote's report to the address of its primary for the group, if it has the group. */
static void ask_for_primaries(void)
{
    FOR_EACH_REMOTE (remote)
        SEND(remote, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", group_name());
    remotes_wait();
    FOR_EACH_REMOTE (remote) {
        json_t *reply = keep(remote_take(remote));
        const char *host = json_string_value(json_array_get(reply, 0)),
                   *port = json_string_value(json_array_get(reply, 1));
        remote->report =
            host && port ? keep(json_text(address_format(host, (int)strtol(port, nullptr, 10)).text)) : nullptr;
    }
    remote_insist(remotes);
}

enum status run_add(void)
{
    struct address primary;
    if (!parse_address(options.words[1], &primary))
        fail(STATUS_USAGE, "the primary must be host:port, found \"%s\"", options.words[1]);
    check_pairs(2);
    fleet_find(nullptr);
    ask_for_primaries();
    struct address_text wanted = address_format(primary.host, primary.port);
    FOR_EACH_REMOTE (remote)
        if (remote->report && strcmp(json_string_value(remote->report), wanted.text) != 0)
            fail(STATUS_TROUBLE, "%s already has %s, with the primary %s. Give that address, or another name",
                 remote->name.text, group_name(), json_string_value(remote->report));
    char port[INTEGER_SIZE], quorum[INTEGER_SIZE];
    text_write_integer(port, primary.port);
    text_write_integer(quorum, options.quorum ? options.quorum : (int64_t)count_remotes(true) / 2 + 1);
    FOR_EACH_REMOTE (remote) {
        if (remote->trouble)
            continue;
        if (!remote->report)
            SEND(remote, "SENTINEL", "MONITOR", group_name(), primary.host, port, quorum);
        else if (options.quorum)
            SEND(remote, "SENTINEL", "SET", group_name(), "quorum", quorum);
        send_settings(remote, 2);
    }
    collect();
    if (remotes->trouble == STATUS_TROUBLE && strstr(remotes->error.message, "SENTINEL SET"))
        fail(STATUS_TROUBLE, "%s. The group was added: correct the setting and run this again", remotes->error.message);
    return finish(memory_format("%s is supervised", group_name()));
}

enum status run_remove(void)
{
    fleet_find(nullptr);
    ask_for_primaries();
    bool exists = false;
    FOR_EACH_REMOTE (remote)
        exists |= remote->report != nullptr;
    if (!exists)
        fail(STATUS_UNKNOWN, "no member that answers has a group named \"%s\". picketctl status lists the groups",
             group_name());
    confirm("Stop supervising %s?", group_name());
    FOR_EACH_REMOTE (remote)
        if (remote->report)
            SEND(remote, "SENTINEL", "REMOVE", group_name());
    collect();
    return finish(memory_format("%s is no longer supervised", group_name()));
}

/* Looks through every member's lists, since after a partial run the first supervisor no longer knows it. */
static const json_t *find_subject(const char *list, const char *wanted)
{
    const json_t *found = nullptr;
    FOR_EACH_REMOTE (remote)
        FOR_EACH_JSON (entry, json_object_get(json_array_get(json_object_get(remote->report, "groups"), 0), list)) {
            const char *id = text_at(entry, "id");
            if (!text_is(entry, "address", wanted) && !(strlen(wanted) >= 4 && slice_starts_with(slice_of(id), wanted)))
                continue;
            if (found && !text_is(found, "id", id))
                fail(STATUS_USAGE, "\"%s\" fits the members %.12s and %.12s. Give one of these ids", wanted,
                     text_at(found, "id"), id);
            found = found ? found : entry;
        }
    return found;
}

static bool knows(const struct remote *remote, const char *list, const char *key, const char *wanted)
{
    FOR_EACH_JSON (entry, json_object_get(json_array_get(json_object_get(remote->report, "groups"), 0), list))
        if (text_is(entry, key, wanted))
            return true;
    return false;
}

/* A node or a member of a status report. */
static const json_t *subject_to_forget(const char *wanted)
{
    const json_t *node = find_subject("nodes", wanted), *member = find_subject("members", wanted);
    const struct remote *remote = remote_with_id(text_at(member, "id"));
    if (!node && !member)
        fail(STATUS_UNKNOWN, "%s has no replica or member \"%s\". picketctl status %s lists them", group_name(), wanted,
             group_name());
    if (text_is(node, "role", "primary"))
        fail(STATUS_TROUBLE, "%s is the primary. Move it first, with picketctl switchover", wanted);
    if (!node && remote && (remote->report || remote->stock))
        fail(STATUS_TROUBLE, "%s is running, and would be found again. Stop it first", remote->name.text);
    if (text_is(node, "state", "ok"))
        warn("%s was replicating when it was last seen, and will be found again if it still is", wanted);
    return node ? node : member;
}

static void forget(const json_t *subject)
{
    const char *name = text_at(subject, "address"), *id = text_at(subject, "id");
    struct address address = {"", 0};
    char port[INTEGER_SIZE];
    parse_address(name, &address);
    text_write_integer(port, address.port);
    FOR_EACH_REMOTE (remote)
        if (id[0] && knows(remote, "members", "id", id))
            SEND(remote, "SENTINEL", "FORGET", group_name(), "MEMBER", id);
        else if (!id[0] && knows(remote, "nodes", "address", name))
            SEND(remote, "SENTINEL", "FORGET", group_name(), "REPLICA", address.host, port);
    remote_drop(remote_with_id(id));
}

enum status run_forget(void)
{
    fleet_find(group_name());
    fleet_report("status", "status", group_name(), 0);
    json_t *subjects = keep(json_object()), *subject;
    for (size_t i = 1; i < options.word_count; i++) {
        subject = (json_t *)subject_to_forget(options.words[i]);
        json_object_set(subjects, text_at(subject, json_object_get(subject, "id") ? "id" : "address"), subject);
    }
    struct buffer done = {};
    const char *key;
    json_object_foreach (subjects, key, subject) {
        forget(subject);
        buffer_format(&done, "%s%s", done.length ? ", " : "Dropped ", text_at(subject, "address"));
    }
    buffer_format(&done, " from %s", group_name());
    collect();
    return finish(buffer_text(&done));
}
