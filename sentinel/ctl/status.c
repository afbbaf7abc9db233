#include "sentinel/ctl/status.h"

#include "sentinel/ctl/cluster.h"
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <inttypes.h>

enum {
    ROWS_ON_A_SCREEN = 15,
    PROBLEMS_ON_A_SCREEN = 5,
};

/* The worst first. */
static const char *const healths[] = {"down", "at-risk", "disputed", "degraded", "held", "ok"};

static const char *health_of(const json_t *group)
{
    bool is_worse = text_is(group, "health", "down") || text_is(group, "health", "at-risk");
    return !is_worse && json_array_size(json_object_get(group, "disagreements")) ? "disputed"
                                                                                 : text_at(group, "health");
}

static enum style style_of(const char *state)
{
    if (strcmp(state, "ok") == 0)
        return GOOD;
    return strstr("down at-risk unreachable stranger second-primary refusing cannot-save", state) ? BAD : DOUBTFUL;
}

const json_t *node_at(const json_t *group, const char *address)
{
    FOR_EACH_JSON (node, json_object_get(group, "nodes"))
        if (text_is(node, "address", address))
            return node;
    return nullptr;
}

const json_t *note_disagreements(json_t *group)
{
    json_t *all = json_array();
    FOR_EACH_JSON (member, json_object_get(group, "members")) {
        json_t *sentences = fleet_disagreements(group, text_at(member, "id"));
        json_array_extend(all, sentences);
        json_decref(sentences);
    }
    json_object_set_new(group, "disagreements", all);
    return all;
}

void print_disagreements(const json_t *group)
{
    FOR_EACH_JSON (sentence, json_object_get(group, "disagreements"))
        say_after(DOUBTFUL, "Disagrees: ", "%s.", json_string_value(sentence));
}

static void print_nodes(const json_t *group)
{
    struct table table = table_with("NODE ZONE ROLE STATE LAG PRIORITY");
    FOR_EACH_JSON (node, json_object_get(group, "nodes")) {
        text_cell(&table, text_at(node, "address"));
        text_cell(&table, text_at(node, "zone"));
        text_cell(&table, text_at(node, "role"));
        cell(&table, style_of(text_at(node, "state")), "%s", text_at(node, "state"));
        bool has_lag = json_is_integer(json_object_get(node, "lag_bytes"));
        text_cell(&table, has_lag ? bytes_phrase(number_at(node, "lag_bytes")).text : "");
        if (json_is_integer(json_object_get(node, "priority")))
            cell(&table, PLAIN, "%" PRId64, number_at(node, "priority"));
        else
            text_cell(&table, "");
    }
    table_print(&table);
}

/* `seen` is what the first supervisor says of it. */
static void add_member(struct table *table, const char *address, const char *id, const char *seen)
{
    const struct remote *remote = remote_with_id(id);
    const json_t *self = remote ? remote->supervisor : nullptr;
    const char *state = strcmp(seen, "ok") != 0        ? seen
                        : true_at(self, "cannot_save") ? "cannot-save"
                        : true_at(self, "tilt")        ? "tilt"
                        : true_at(self, "observing")   ? "observing"
                                                       : "ok";
    text_cell(table, address);
    text_cell(table, text_at(self, "zone"));
    cell(table, PLAIN, "%.8s", id);
    const char *remark = !remote                          ? ""
                         : remote == remotes              ? " (this view)"
                         : remote->stock                  ? " (stock Sentinel)"
                         : remote->report && *seen != 'o' ? " (but it answers picketctl)"
                                                          : "";
    cell(table, style_of(state), "%s%s", state, remark);
}

static void print_members(const json_t *group)
{
    struct table table = table_with("MEMBER ZONE ID STATE");
    FOR_EACH_REMOTE (remote)
        if (!group || remote == remotes)
            add_member(&table, remote->name.text, text_at(remote->supervisor, "id"),
                       remote->trouble == STATUS_UNREACHABLE ? "unreachable"
                       : remote->trouble                     ? "refusing"
                                                             : "ok");
    FOR_EACH_JSON (member, json_object_get(group, "members"))
        add_member(&table, text_at(member, "address"), text_at(member, "id"), text_at(member, "state"));
    table_print(&table);
}

static void print_prospect(const json_t *group)
{
    const json_t *failover = json_object_get(group, "failover"), *doubt = json_object_get(group, "doubt");
    struct phrase target = place_phrase(node_at(group, text_at(failover, "target")), "address", "zone");
    struct phrase votes;
    text_format(votes.text, sizeof votes.text, "%" PRId64 " of %" PRId64 " members can vote, and it takes %" PRId64,
                number_at(failover, "voters_at_hand"), number_at(group, "voters"), number_at(failover, "votes_needed"));
    if (text_at(group, "cluster")[0])
        say_after(PLAIN, "Slots:     ", "%s.", slots_phrase(group).text);
    if (true_at(group, "down"))
        say_after(BAD, "Down:      ", "for %s: %s.", duration_phrase(number_at(doubt, "for_ms")).text,
                  text_at(doubt, "reason"));
    if (text_at(group, "step")[0])
        say_after(DOUBTFUL, "Failover:  ", "under way.");
    else if (true_at(failover, "possible"))
        say_after(GOOD, "Failover:  ", "possible now, to %s. %s.", target.text, votes.text);
    else
        say_after(BAD, "Failover:  ", "not possible now: %s. %s.", text_at(failover, "reason"), votes.text);
    if (true_at(group, "held"))
        say_after(DOUBTFUL, "Held:      ", "for another %s.", duration_phrase(number_at(group, "hold_ms")).text);
    if (text_at(group, "preferred_zone")[0])
        say_after(PLAIN, "Failback:  ", "%s, to zone %s.", text_at(group, "failback"),
                  text_at(group, "preferred_zone"));
}

static void print_group(const json_t *group)
{
    struct table title = {.columns = 3};
    cell(&title, BOLD, "%s", text_at(group, "name"));
    cell(&title, style_of(health_of(group)), "%s", health_of(group));
    cell(&title, PLAIN, "epoch %" PRId64 ", quorum %" PRId64 ", down-after %s", number_at(group, "epoch"),
         number_at(group, "quorum"), duration_phrase(number_at(group, "down_after_ms")).text);
    table_print(&title);
    blank_line();
    print_nodes(group);
    blank_line();
    print_members(group);
    blank_line();
    print_prospect(group);
    print_disagreements(group);
}

static void add_group(struct table *table, const json_t *group)
{
    int replicas = 0, in_sync = 0;
    int64_t lag_bytes = -1;
    FOR_EACH_JSON (node, json_object_get(group, "nodes")) {
        replicas += text_is(node, "role", "replica");
        in_sync += text_is(node, "role", "replica") && text_is(node, "state", "ok");
        if (json_is_integer(json_object_get(node, "lag_bytes")) && number_at(node, "lag_bytes") > lag_bytes)
            lag_bytes = number_at(node, "lag_bytes");
    }
    text_cell(table, text_at(group, "name"));
    text_cell(table, text_at(group, "primary"));
    text_cell(table, text_at(group, "zone"));
    cell(table, PLAIN, "%d/%d", in_sync, replicas);
    text_cell(table, lag_bytes < 0 ? "" : bytes_phrase(lag_bytes).text);
    cell(table, PLAIN, "%" PRId64 "/%" PRId64, number_at(json_object_get(group, "failover"), "voters_at_hand"),
         number_at(group, "voters"));
    cell(table, style_of(health_of(group)), "%s", health_of(group));
}

static void print_problems(const json_t *groups)
{
    FOR_EACH_JSON (group, groups) {
        const json_t *problem = json_array_get(json_object_get(group, "problems"), 0);
        if (!problem || strcmp(health_of(group), "disputed") == 0)
            problem = json_array_get(json_object_get(group, "disagreements"), 0);
        if (!problem || (on_terminal() && index_group >= PROBLEMS_ON_A_SCREEN))
            break;
        if (index_group == 0)
            blank_line();
        say("%s: %s.", text_at(group, "name"), json_string_value(problem));
    }
}

static void print_overview(const json_t *groups)
{
    json_t *sorted = keep(json_array());
    struct buffer counts = {};
    for (size_t i = 0; i < COUNT_OF(healths); i++) {
        size_t before = json_array_size(sorted);
        FOR_EACH_JSON (group, groups)
            if (strcmp(health_of(group), healths[i]) == 0)
                json_array_append(sorted, group);
        if (json_array_size(sorted) > before)
            buffer_format(&counts, "%s %zu %s", before ? "," : ":", json_array_size(sorted) - before, healths[i]);
    }
    size_t count = json_array_size(sorted),
           shown = on_terminal() && count > ROWS_ON_A_SCREEN ? ROWS_ON_A_SCREEN : count;
    say("%zu groups%s.%s", count, buffer_text(&counts),
        shown < count ? " The worst follow; a pipe gets them all." : "");
    buffer_free(&counts);
    blank_line();
    if (count > 0) {
        struct table table = table_with("GROUP PRIMARY ZONE REPLICAS LAG VOTERS HEALTH");
        for (size_t i = 0; i < shown; i++)
            add_group(&table, json_array_get(sorted, i));
        table_print(&table);
        blank_line();
    }
    print_members(nullptr);
    print_problems(sorted);
}

enum status run_status(void)
{
    const char *name = options.words[0];
    fleet_find(name);
    fleet_report("status", "summary", name, 0);
    fleet_summarise_stock(name);
    json_t *groups = json_object_get(remotes->report, "groups");
    bool all_ok = true;
    FOR_EACH_JSON (group, groups) {
        note_disagreements(group);
        all_ok &= strcmp(health_of(group), "ok") == 0;
    }
    all_ok &= print_clusters(remotes->report);
    if (options.json)
        fleet_print_json(remotes->report);
    else if (json_array_size(groups) == 1)
        print_group(json_array_get(groups, 0));
    else
        print_overview(groups);
    enum status status = fleet_name_the_missing(true);
    return all_ok ? status : STATUS_TROUBLE;
}
