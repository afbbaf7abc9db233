/* Each supervisor's findings, and those that come only from comparing the members. */
#include "base/words.h"
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum {
    PLACES_SHOWN = 4
};

/* By what they say and are about, so that one which several members make is kept once. */
static json_t *findings;

static void add_finding(json_t *finding, const char *member)
{
    char *key =
        memory_format("%s\n%s\n%s", text_at(finding, "text"), text_at(finding, "group"), text_at(finding, "subject"));
    if (!json_object_get(findings, key)) {
        json_object_set_new(finding, "seen_by", json_array());
        json_object_set(findings, key, finding);
    }
    json_array_append_new(json_object_get(json_object_get(findings, key), "seen_by"), json_text(member));
    free(key);
}

/* Takes over both texts. The group may be null. */
static void find(const char *severity, const char *check, const json_t *group, const char *member, char *text,
                 char *fix)
{
    add_finding(
        keep(json_pack("{ss ss sO? sn so so}", "check", check, "severity", severity, "group",
                       json_object_get(group, "name"), "subject", "text", json_text(text), "fix", json_text(fix))),
        member);
    free(text);
    free(fix);
}

static const char *word_of(const char *text)
{
    struct buffer word = {};
    words_quote(&word, slice_of(text));
    json_t *kept = keep(json_text(buffer_text(&word)));
    buffer_free(&word);
    return json_string_value(kept);
}

/* The group's members that were found, the first supervisor among them. */
static size_t members_of(const json_t *group, struct remote *members[MAX_NAMED_MEMBERS + 1])
{
    size_t count = 1;
    members[0] = remotes;
    FOR_EACH_JSON (id, json_object_get(group, "member_ids")) {
        struct remote *member = json_is_string(id) ? remote_with_id(json_string_value(id)) : nullptr;
        if (member && count <= MAX_NAMED_MEMBERS)
            members[count++] = member;
    }
    return count;
}

static const char *setting_on(struct remote *remote, const json_t *group, const char *name)
{
    const json_t *view = remote_group(remote, text_at(group, "name"));
    return json_string_value(json_object_get(json_object_get(view, "settings"), name));
}

static size_t count_setting(const json_t *group, struct remote **members, size_t count, const char *name,
                            const char *value)
{
    size_t same = 0;
    for (size_t i = 0; i < count; i++) {
        const char *own = setting_on(members[i], group, name);
        same += own && (!value || strcmp(own, value) == 0);
    }
    return same;
}

static void compare_setting(const json_t *group, struct remote **members, size_t count, const char *name)
{
    const char *commonest = setting_on(members[0], group, name);
    if (!commonest ||
        count_setting(group, members, count, name, commonest) == count_setting(group, members, count, name, nullptr))
        return;
    struct buffer text = {};
    buffer_format(&text, "The members differ on %s", name);
    for (size_t i = 0; i < count; i++) {
        const char *value = setting_on(members[i], group, name);
        if (!value)
            continue;
        buffer_format(&text, "%s %s on %s", i ? "," : ":", word_of(value), members[i]->name.text);
        if (count_setting(group, members, count, name, value) > count_setting(group, members, count, name, commonest))
            commonest = value;
    }
    buffer_add_byte(&text, '.');
    find("warning", "drift", group, remotes->name.text, buffer_text(&text),
         memory_format("picketctl set %s %s %s",
                       word_of(text_at(group, text_at(group, "cluster")[0] ? "cluster" : "name")), name,
                       word_of(commonest)));
}

static void compare_views(const json_t *group)
{
    FOR_EACH_JSON (id, json_object_get(group, "member_ids")) {
        json_t *sentences = keep(fleet_disagreements(group, json_is_string(id) ? json_string_value(id) : ""));
        FOR_EACH_JSON (sentence, sentences)
            if (!strstr(json_string_value(sentence), " has quorum "))
                find("warning", "disagreement", group, remotes->name.text,
                     memory_format("Unlike %s, %s.", remotes->name.text, json_string_value(sentence)),
                     memory_format("If it lasts, repeat the add, hold, release or forget that one of them missed, and "
                                   "check the network between them."));
    }
}

static const char *zone_of(const struct remote *remote)
{
    return text_at(remote->supervisor, "zone");
}

/* With two zones one of them must hold the majority. That hurts only if the primary is there too. */
static void examine_zones(const json_t *group, struct remote **members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *zone = zone_of(members[i]);
        int64_t left = number_at(group, "voters");
        size_t first = count;
        for (size_t j = count; j-- > 0;)
            if (strcasecmp(zone_of(members[j]), zone) == 0) {
                left--;
                first = j;
            }
        if (!zone[0] || first != i || left >= number_at(group, "votes_needed"))
            continue;
        bool has_primary = strcasecmp(text_at(group, "zone"), zone) == 0;
        find(has_primary ? "warning" : "note", "zone-majority", group, remotes->name.text,
             memory_format("Losing zone %s leaves %" PRId64 " of the %" PRId64 " votes needed. %s", zone, left,
                           number_at(group, "votes_needed"),
                           has_primary ? "The primary is there too, so it would not be replaced."
                                       : "The primary would serve on, but could not be replaced."),
             memory_format("%s supervisors in three zones.",
                           has_primary ? "Keep the primary in another zone, or run" : "Run"));
    }
}

static void examine_fleet(void)
{
    FOR_EACH_REMOTE (remote) {
        FOR_EACH_JSON (finding, json_object_get(remote->report, "findings"))
            add_finding(finding, remote->name.text);
        if (remote->stock)
            find("note", "stock", nullptr, remote->name.text,
                 memory_format(
                     "A stock Sentinel votes. It knows no holds, and it loses writes in a failover that it leads."),
                 memory_format("Replace it with a Picket."));
        else if (remote->trouble && remote->trouble != STATUS_UNKNOWN)
            find("warning", "member", nullptr, remote->name.text,
                 memory_format("A member could not be examined: %s", remote->error.message),
                 memory_format("Start it, or if it is gone for good: picketctl forget <group> %s", remote->name.text));
    }
    FOR_EACH_JSON (group, json_object_get(remotes->report, "groups")) {
        struct remote *members[MAX_NAMED_MEMBERS + 1];
        size_t count = members_of(group, members);
        const char *name;
        json_t *value, *settings = json_object_get(group, "settings");
        json_object_foreach (settings, name, value)
            compare_setting(group, members, count, name);
        compare_views(group);
        examine_zones(group, members, count);
    }
}

static void add_place(struct buffer *places, size_t *count, const char *first, const char *second)
{
    if (++*count <= PLACES_SHOWN)
        buffer_format(places, "%s%s%s%s", *count > 1 ? ", " : "", first, second[0] ? " " : "", second);
}

/* Findings that say the same of different places. */
static void print_alike(const json_t *alike, const char *label, enum style style)
{
    const json_t *first = json_array_get(alike, 0);
    struct buffer places = {};
    size_t count = 0;
    bool one_fix = true;
    FOR_EACH_JSON (finding, alike) {
        one_fix &= text_is(finding, "fix", text_at(first, "fix"));
        if (text_at(finding, "group")[0])
            add_place(&places, &count, text_at(finding, "group"), text_at(finding, "subject"));
        else
            FOR_EACH_JSON (member, json_object_get(finding, "seen_by"))
                add_place(&places, &count, "member", json_string_value(member));
    }
    if (count > PLACES_SHOWN)
        buffer_format(&places, " and %zu more", count - PLACES_SHOWN);
    say_after(style, label, "%s", text_at(first, "text"));
    say_after(PLAIN, "  Where: ", "%s", buffer_text(&places));
    say_after(PLAIN, "  Fix:   ", "%s", text_at(first, "fix"));
    if (!one_fix)
        say_after(PLAIN, "         ", "(and likewise for the others)");
    blank_line();
    buffer_free(&places);
}

/* Returns how many different things were said. */
static size_t print_severity(json_t *sorted, const char *severity, const char *label, enum style style)
{
    json_t *by_text = keep(json_object()), *finding, *alike;
    const char *key;
    json_object_foreach (findings, key, finding) {
        if (!text_is(finding, "severity", severity))
            continue;
        if (!json_object_get(by_text, text_at(finding, "text")))
            json_object_set_new(by_text, text_at(finding, "text"), json_array());
        json_array_append(json_object_get(by_text, text_at(finding, "text")), finding);
        json_array_append(sorted, finding);
    }
    json_object_foreach (by_text, key, alike)
        print_alike(alike, label, style);
    return json_object_size(by_text);
}

enum status run_doctor(void)
{
    findings = keep(json_object());
    fleet_find(options.words[0]);
    fleet_report("doctor", "doctor", options.words[0], 0);
    fleet_summarise_stock(options.words[0]);
    examine_fleet();
    json_t *sorted = keep(json_array());
    size_t problems = print_severity(sorted, "problem", "Problem: ", BAD);
    size_t warnings = print_severity(sorted, "warning", "Warning: ", DOUBTFUL);
    size_t notes = print_severity(sorted, "note", "Note:    ", BOLD);
    say("%zu problem%s, %zu warning%s and %zu note%s.", problems, plural((int64_t)problems), warnings,
        plural((int64_t)warnings), notes, plural((int64_t)notes));
    fleet_print_json(keep(json_pack("{ss sO}", "report", "doctor", "findings", sorted)));
    return problems || warnings ? STATUS_TROUBLE : STATUS_OK;
}
