#include "sentinel/ctl/cluster.h"
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/history.h"
#include "sentinel/ctl/print.h"
#include "sentinel/ctl/status.h"

#include <inttypes.h>

enum {
    INCIDENTS_SEARCHED = 100
};

static void print_verdict(const json_t *node, bool chosen, const char *word)
{
    say_after(PLAIN, "  - ", "%s%s%s: %s.", place_phrase(node, "address", "zone").text, chosen ? ", " : "",
              chosen ? word : "", text_at(node, "reason"));
}

static void explain_past(const json_t *last)
{
    say_after(BOLD, "The last failover", "%s", "");
    if (!last) {
        say_after(PLAIN, "  ", "None is on record.");
        return;
    }
    say_after(PLAIN, "  ", "At %s, %s replaced %s, because %s.", time_phrase(text_at(last, "began")).text,
              place_phrase(last, "to", "to_zone").text, place_phrase(last, "from", "from_zone").text,
              text_at(last, "reason"));
    print_aftermath(last, "  ");
    FOR_EACH_JSON (replica, json_object_get(last, "replicas"))
        print_verdict(replica, true_at(replica, "chosen"), "chosen");
}

static void explain_present(const json_t *group)
{
    const json_t *doubt = json_object_get(group, "doubt"), *failover = json_object_get(group, "failover");
    struct phrase primary = place_phrase(group, "primary", "zone");
    const char *state = text_at(node_at(group, text_at(group, "primary")), "state");
    say_after(BOLD, "Now", "%s", "");
    if (true_at(group, "down"))
        say_after(PLAIN, "  ", "The primary, %s, has been down for %s: %s. %s", primary.text,
                  duration_phrase(number_at(doubt, "for_ms")).text, text_at(doubt, "reason"),
                  true_at(doubt, "agreed") ? "A quorum agrees." : "No quorum agrees yet.");
    if (text_at(group, "step")[0] || (true_at(group, "down") && true_at(failover, "possible")))
        say_after(PLAIN, "  ", "A failover is under way.");
    else if (true_at(group, "down"))
        say_after(PLAIN, "  ", "No failover is happening, because %s.", text_at(failover, "reason"));
    else if (strcmp(state, "ok") == 0)
        say_after(PLAIN, "  ", "No failover is happening, because the primary, %s, is healthy.", primary.text);
    else
        say_after(PLAIN, "  ",
                  "The primary, %s, is %s. No failover is happening, because it does not count as down before it has "
                  "been silent for %s.",
                  primary.text, state, duration_phrase(number_at(group, "down_after_ms")).text);
    if (true_at(group, "held"))
        say_after(PLAIN, "  ", "The group is held for another %s. picketctl release ends that.",
                  duration_phrase(number_at(group, "hold_ms")).text);
    if (text_is(failover, "obstacle", "no-majority") && true_at(group, "down"))
        say_after(PLAIN, "  ", "If the other members are really gone, picketctl switchover --force goes without them.");
}

static void explain_future(const json_t *group)
{
    const json_t *failover = json_object_get(group, "failover");
    const char *target = text_at(failover, "target");
    say_after(BOLD, true_at(group, "down") ? "Who would be promoted" : "If the primary failed now", "%s", "");
    if (!true_at(failover, "possible") && !true_at(group, "down"))
        say_after(PLAIN, "  ", "There would be no failover, because %s.", text_at(failover, "reason"));
    say_after(PLAIN, "  ", "%" PRId64 " of %" PRId64 " members can vote, and it takes %" PRId64 ". %s%s",
              number_at(failover, "voters_at_hand"), number_at(group, "voters"), number_at(failover, "votes_needed"),
              place_phrase(node_at(group, target), "address", "zone").text,
              target[0] ? " is the choice." : "No replica can be promoted.");
    if (text_at(failover, "donor")[0])
        say_after(PLAIN, "  ", "It would first get the further writes that %s holds.", text_at(failover, "donor"));
    int eligible = 0;
    FOR_EACH_JSON (node, json_object_get(group, "nodes")) {
        eligible += text_is(node, "verdict", "eligible");
        if (json_object_get(node, "verdict"))
            print_verdict(node, text_is(node, "address", target), "first");
    }
    if (eligible > 1)
        say_after(PLAIN, "  ", "Among eligible replicas the %s, then the preferred zone, then the lowest run id.",
                  text_at(group, "cluster")[0] ? "highest offset at the time wins, then the lowest priority"
                                               : "lowest priority wins, then the highest offset at the time");
}

static void explain_group(json_t *group, const json_t *incidents)
{
    json_t *last = nullptr;
    FOR_EACH_JSON (incident, incidents)
        if (text_is(incident, "result", "switched") && text_is(incident, "group", text_at(group, "name")) &&
            (!last || number_at(incident, "epoch") > number_at(last, "epoch")))
            last = incident;
    json_object_set(group, "last_incident", last ? last : json_null());
    bool disputed = json_array_size(note_disagreements(group)) > 0;
    if (text_at(group, "cluster")[0]) {
        say_after(BOLD, "Shard ", "%s, with slots %s", text_at(group, "name"), slots_phrase(group).text);
        blank_line();
    }
    explain_past(last);
    blank_line();
    explain_present(group);
    blank_line();
    explain_future(group);
    if (disputed)
        blank_line();
    print_disagreements(group);
}

enum status run_explain(void)
{
    const char *name = options.words[0];
    fleet_find(name);
    const json_t *incidents = fleet_incidents(name, INCIDENTS_SEARCHED);
    fleet_report("explain", "summary", name, 0);
    fleet_summarise_stock(name);
    print_clusters(remotes->report);
    FOR_EACH_JSON (group, json_object_get(remotes->report, "groups")) {
        if (index_group > 0)
            blank_line();
        explain_group(group, incidents);
    }
    fleet_print_json(remotes->report);
    return fleet_name_the_missing(true);
}
