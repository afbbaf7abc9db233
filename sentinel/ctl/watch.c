#include "net/clock.h"
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <stdlib.h>

enum {
    SAME_EVENT_MS = 10000, /* members see one event at different times */
    UPKEEP_MS = 1000,
    MAX_REMOTES = 1024,
};

/* For each recent event: when it last came, how often it was shown, and how often each member has told it. */
static json_t *recent;

static bool is_about_the_member_itself(const char *event)
{
    return strstr(event, "tilt") || strstr(event, "cannot-save") || strstr(event, "script");
}

/* An event is news when one member has told it more often than it has been shown, so a flapping node shows each time.
 */
static bool is_news(const struct remote *remote, const char *event, const char *payload)
{
    const char *details = strstr(payload, " #");
    char *key = memory_format("%s %.*s %s", event, (int)(details ? (size_t)(details - payload) : strlen(payload)),
                              payload, is_about_the_member_itself(event) ? remote->name.text : "");
    json_t *counts = json_object_get(recent, key);
    if (!counts)
        json_object_set_new_nocheck(recent, key, counts = json_object());
    free(key);
    int64_t told = number_at(counts, remote->name.text) + 1;
    json_object_set_new_nocheck(counts, remote->name.text, json_integer(told));
    json_object_set_new(counts, "at", json_integer(clock_now_ms()));
    if (told <= number_at(counts, "shown"))
        return false;
    json_object_set_new(counts, "shown", json_integer(told));
    return true;
}

static bool is_wanted(const char *event, const char *payload)
{
    const char *group = options.words[0];
    if (!group || is_about_the_member_itself(event))
        return true;
    bool is_switch = strcmp(event, "+switch-master") == 0;
    const char *joint = strstr(payload, " @ ");
    const char *name = is_switch                                         ? payload
                       : slice_starts_with(slice_of(payload), "master ") ? payload + strlen("master ")
                       : joint                                           ? joint + strlen(" @ ")
                                                                         : "";
    return slice_starts_with(slice_of(name), group) && name[strlen(group)] == ' ';
}

static void show(const struct remote *remote, const char *event, const char *payload)
{
    json_t *time = json_time(clock_wall_ms());
    struct phrase label;
    text_format(label.text, sizeof label.text, "%.12s  ", json_string_value(time) + sizeof "2027-01-05");
    bool own = is_about_the_member_itself(event);
    say_after(PLAIN, label.text, "%s %s%s%s", event, payload, own ? " on " : "", own ? remote->name.text : "");
    struct buffer line = {};
    json_append(&line, json_pack("{si so so so so}", "version", 1, "time", time, "event", json_text(event), "payload",
                                 json_text(payload), "member", json_text(remote->name.text)));
    if (options.json)
        puts(buffer_text(&line));
    buffer_free(&line);
    if (fflush(stdout) != 0)
        exit(STATUS_OK); /* the reader has had enough */
}

/* "sentinel <id> <host> <port> @ ..." */
static void meet(const char *payload)
{
    struct slice rest = slice_of(payload);
    slice_cut(&rest, ' ');
    struct slice id = slice_cut(&rest, ' '), host = slice_cut(&rest, ' ');
    struct address address;
    size_t count = 0;
    FOR_EACH_REMOTE (remote)
        count++;
    if (!options.only && count < MAX_REMOTES && address_parse(&address, host, slice_cut(&rest, ' ')) &&
        !remote_at(&address) && !slice_equals(id, text_at(remotes->supervisor, "id")))
        SEND(remote_add(&address), "PSUBSCRIBE", "*");
}

static void read_message(struct remote *remote, const json_t *message)
{
    const char *kind = json_string_value(json_array_get(message, 0));
    const char *event = json_string_value(json_array_get(message, 2));
    const char *payload = json_string_value(json_array_get(message, 3));
    if (kind && strcmp(kind, "psubscribe") == 0) {
        remote->subscribed = true;
        json_object_del(remote->supervisor, "missed");
        warn("listening to %s", remote->name.text);
    }
    if (!event || !payload || !is_wanted(event, payload) || !is_news(remote, event, payload))
        return;
    show(remote, event, payload);
    if (strcmp(event, "+sentinel") == 0)
        meet(payload);
}

static void keep_up(void)
{
    FOR_EACH_REMOTE (remote) {
        if (remote->trouble && !true_at(remote->supervisor, "missed"))
            warn("%s", remote->error.message);
        if (remote->trouble)
            json_object_set_new(remote->supervisor, "missed", json_true());
        if (remote->trouble == STATUS_UNREACHABLE) {
            remote_forgive(remote, true);
            SEND(remote, "PSUBSCRIBE", "*");
        } else if (remote->subscribed) {
            SEND(remote, "PING");
        }
    }
    const char *key;
    json_t *counts;
    void *next;
    json_object_foreach_safe (recent, next, key, counts)
        if (clock_now_ms() - number_at(counts, "at") > SAME_EVENT_MS)
            json_object_del(recent, key);
}

enum status run_watch(void)
{
    fleet_find(options.words[0]);
    recent = keep(json_object());
    FOR_EACH_REMOTE (remote)
        SEND(remote, "PSUBSCRIBE", "*");
    for (int64_t due_ms = clock_now_ms() + UPKEEP_MS; remotes->trouble != STATUS_DENIED;) {
        remotes_listen(UPKEEP_MS);
        FOR_EACH_REMOTE (remote)
            while (json_array_size(remote->replies) > 0) {
                json_t *message = remote_take(remote);
                read_message(remote, message);
                json_decref(message);
            }
        if (clock_now_ms() >= due_ms && remotes->trouble != STATUS_DENIED) {
            keep_up();
            due_ms = clock_now_ms() + UPKEEP_MS;
        }
    }
    fail(STATUS_DENIED, "%s", remotes->error.message);
}
