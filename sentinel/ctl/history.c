/* Each member records what it saw. The fullest record of an incident is shown, with what only the others know. */
#include "sentinel/ctl/history.h"

#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SAME_INCIDENT_MS = 10000, /* members notice a fault at different times, by different clocks */
    LEAST_FETCHED = 20,
};

static bool has_switched(const json_t *incident)
{
    return text_is(incident, "result", "switched");
}

static int fullness(const json_t *incident)
{
    static const char *const results[] = {"election", "interrupted", "recovered", "down", "aborted", "switched"};
    int rank = COUNT_OF(results) - 1;
    while (rank > 0 && !text_is(incident, "result", results[rank]))
        rank--;
    return rank + true_at(incident, "led");
}

static bool was_seen_by(const json_t *incident, const json_t *member)
{
    FOR_EACH_JSON (witness, json_object_get(incident, "seen_by"))
        if (json_equal(witness, member))
            return true;
    return false;
}

/* How far apart two members' records are, or -1 if they are not of one incident. */
static int64_t distance_ms(const json_t *known, const json_t *other)
{
    if (was_seen_by(known, json_array_get(json_object_get(other, "seen_by"), 0)))
        return -1;
    if (has_switched(known) && has_switched(other))
        return number_at(known, "epoch") == number_at(other, "epoch") && text_is(known, "to", text_at(other, "to"))
                   ? 0
                   : -1;
    int64_t apart_ms = llabs(number_at(known, "began_unix_ms") - number_at(other, "began_unix_ms"));
    bool comparable = !text_is(known, "result", "repair") && !text_is(other, "result", "repair");
    return comparable && text_is(known, "from", text_at(other, "from")) && apart_ms < SAME_INCIDENT_MS ? apart_ms : -1;
}

static bool has_step(const json_t *timeline, const json_t *wanted)
{
    FOR_EACH_JSON (step, timeline)
        if (text_is(step, "event", text_at(wanted, "event")) && text_is(step, "subject", text_at(wanted, "subject")))
            return true;
    return false;
}

/* Whichever member met the old primary again did the salvage. */
static void absorb(json_t *known, const json_t *other)
{
    json_t *timeline = json_object_get(known, "timeline");
    FOR_EACH_JSON (step, json_object_get(other, "timeline")) {
        bool is_repair = strstr("+fenced +diverged +salvage-failed +convert-to-slave", text_at(step, "event"));
        if (!is_repair || has_step(timeline, step))
            continue;
        size_t place = json_array_size(timeline);
        while (place > 0 && number_at(json_array_get(timeline, place - 1), "unix_ms") > number_at(step, "unix_ms"))
            place--;
        json_array_insert(timeline, place, step);
    }
    json_array_extend(json_object_get(known, "salvage"), json_object_get(other, "salvage"));
    json_array_extend(json_object_get(known, "seen_by"), json_object_get(other, "seen_by"));
    if (json_array_size(json_object_get(other, "salvage")) && !text_is(known, "loss", "lost"))
        json_object_set(known, "loss", json_object_get(other, "loss"));
    if (true_at(other, "rejoined"))
        json_object_set_new(known, "rejoined", json_true());
}

static void merge(json_t *of_group, json_t *incident)
{
    json_t *nearest = nullptr;
    int64_t least_ms = INT64_MAX;
    FOR_EACH_JSON (known, of_group) {
        int64_t apart_ms = distance_ms(known, incident);
        if (apart_ms >= 0 && apart_ms < least_ms) {
            nearest = known;
            least_ms = apart_ms;
        }
    }
    if (nearest)
        absorb(nearest, incident);
    else
        json_array_append(of_group, incident);
}

static int fullest_first(const void *a, const void *b)
{
    return fullness(*(json_t *const *)b) - fullness(*(json_t *const *)a);
}

static int newest_first(const void *a, const void *b)
{
    int64_t a_ms = number_at(*(json_t *const *)a, "began_unix_ms"),
            b_ms = number_at(*(json_t *const *)b, "began_unix_ms");
    return (a_ms < b_ms) - (a_ms > b_ms);
}

static json_t *sorted(const json_t *array, int (*order)(const void *, const void *), size_t most)
{
    size_t count = json_array_size(array);
    json_t **items = memory_new((count + 1) * sizeof *items), *result = keep(json_array());
    FOR_EACH_JSON (item, array)
        items[index_item] = item;
    qsort(items, count, sizeof *items, order);
    for (size_t i = 0; i < count && i < most; i++)
        json_array_append(result, items[i]);
    free(items);
    return result;
}

json_t *fleet_incidents(const char *group, int64_t most)
{
    fleet_report("history", "history", group, most + LEAST_FETCHED);
    json_t *all = keep(json_array()), *by_group = keep(json_object()), *merged = keep(json_array());
    FOR_EACH_REMOTE (remote)
        FOR_EACH_JSON (incident, json_object_get(remote->report, "incidents")) {
            json_object_set_new(incident, "seen_by", json_pack("[o]", json_text(remote->name.text)));
            FOR_EACH_JSON (salvage, json_object_get(incident, "salvage"))
                json_object_set_new(salvage, "member", json_text(remote->name.text));
            json_array_append(all, incident);
        }
    all = sorted(all, fullest_first, SIZE_MAX);
    FOR_EACH_JSON (incident, all) {
        const char *name = text_at(incident, "group");
        if (!json_object_get(by_group, name))
            json_object_set_new(by_group, name, json_array());
        merge(json_object_get(by_group, name), incident);
    }
    const char *name;
    json_t *of_group;
    json_object_foreach (by_group, name, of_group)
        json_array_extend(merged, of_group);
    return sorted(merged, newest_first, (size_t)most);
}

void print_step(const json_t *step, int64_t began_unix_ms)
{
    int64_t after_ms = number_at(step, "unix_ms") - began_unix_ms;
    struct phrase label;
    text_format(label.text, sizeof label.text, "%9s  ", duration_phrase(after_ms < 0 ? 0 : after_ms).text);
    bool has_subject = !text_is(step, "event", "+vote-for-leader");
    say_after(PLAIN, label.text, "%s%s%s: %s", text_at(step, "event"), has_subject ? " " : "",
              has_subject ? text_at(step, "subject") : "", text_at(step, "text"));
}

static void print_leader(const json_t *incident, const char *indent)
{
    const struct remote *leader = remote_with_id(text_at(incident, "leader"));
    const json_t *took = json_object_get(json_object_get(incident, "timings"), "announced_ms");
    struct buffer text = {};
    if (number_at(incident, "votes_needed"))
        buffer_format(&text, "%.*s led it, with %" PRId64 " vote%s of the %" PRId64 " needed, in epoch %" PRId64 ".",
                      leader ? HOST_SIZE : 8, leader ? leader->name.text : text_at(incident, "leader"),
                      number_at(incident, "votes"), plural(number_at(incident, "votes")),
                      number_at(incident, "votes_needed"), number_at(incident, "epoch"));
    else
        buffer_format(&text, "Another supervisor led it, in epoch %" PRId64 ".", number_at(incident, "epoch"));
    if (json_is_integer(took))
        buffer_format(&text, " It took %s.", duration_phrase(json_integer_value(took)).text);
    say_after(PLAIN, indent, "%s", buffer_text(&text));
    buffer_free(&text);
}

void print_aftermath(const json_t *incident, const char *indent)
{
    if (has_switched(incident))
        print_leader(incident, indent);
    if (text_is(incident, "loss", "none"))
        say_after(PLAIN, indent, "No write was lost.");
    else if (true_at(incident, "shard"))
        say_after(PLAIN, indent, "Writes that the new primary had not received may be lost.");
    else if (text_is(incident, "loss", "possible"))
        say_after(PLAIN, indent, "%s",
                  true_at(incident, "rejoined")
                      ? "The old primary has rejoined with nothing to salvage. If it restarted, writes that no replica "
                        "had received went with it."
                      : "Writes that no replica had received may be lost. If the old primary returns with any, they "
                        "will be salvaged.");
    FOR_EACH_JSON (salvage, json_object_get(incident, "salvage"))
        say_after(PLAIN, indent, "%s from %s, by %s: %s", true_at(salvage, "kept") ? "Salvaged" : "Not salvaged",
                  text_at(salvage, "node"), text_at(salvage, "member"), text_at(salvage, "text"));
}

static void print_incident(const json_t *incident)
{
    static const struct {
        const char *result, *headline;
        enum style style;
    } kinds[] = {
        {"switched", "was replaced by ", BOLD},
        {"down", "is down", BAD},
        {"recovered", "came back and stayed the primary", GOOD},
        {"aborted", "stayed the primary: a move was given up", DOUBTFUL},
        {"interrupted", "was down when this record broke off", DOUBTFUL},
        {"repair", "was a second primary", DOUBTFUL},
        {"uncovered", "does not serve all its slots", BAD},
        {"covered", "serves all its slots again, after this", GOOD},
        {"election", "was the subject of a vote, and no change was seen", PLAIN},
    };
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(kinds) && !text_is(incident, "result", kinds[kind].result))
        kind++;
    struct table title = {.columns = 3};
    cell(&title, BOLD, "%s", time_phrase(text_at(incident, "began")).text);
    cell(&title, BOLD, "%s", text_at(incident, "group"));
    cell(&title, kinds[kind].style, "%s", text_at(incident, has_switched(incident) ? "cause" : "result"));
    table_print(&title);
    const char *reason = text_at(incident, "reason");
    say_after(PLAIN, "  ", "%s %s%s%s%s.", place_phrase(incident, "from", "from_zone").text, kinds[kind].headline,
              place_phrase(incident, "to", "to_zone").text, reason[0] ? ": " : "", reason);
    print_aftermath(incident, "  ");
    FOR_EACH_JSON (step, json_object_get(incident, "timeline"))
        print_step(step, number_at(incident, "began_unix_ms"));
    if (number_at(incident, "steps_omitted"))
        say_after(PLAIN, "  ", "%" PRId64 " steps in the middle were not kept.", number_at(incident, "steps_omitted"));
}

enum status run_history(void)
{
    fleet_find(options.words[0]);
    json_t *incidents = fleet_incidents(options.words[0], options.limit);
    fleet_print_json(keep(json_pack("{ss sO}", "report", "history", "incidents", incidents)));
    for (size_t i = json_array_size(incidents); i-- > 0;) {
        print_incident(json_array_get(incidents, i));
        if (i > 0)
            blank_line();
    }
    if (json_array_size(incidents) == 0)
        say("No incident is on record.");
    return fleet_name_the_missing(false);
}
