/* switchover and failback. The supervisor on the command line leads, and its history tells how that goes. */
#include "net/clock.h"
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/history.h"
#include "sentinel/ctl/print.h"
#include "sentinel/ctl/status.h"

#include <inttypes.h>
#include <strings.h>

enum {
    POLL_MS = 5,
    LONGEST_MOVE_MS = 60000, /* a supervisor gives up well before */
    LONGEST_REPOINT_MS = 15000,
};

/* A cluster's name stands for all its shards. */
static bool names_cluster(void)
{
    return options.word_count == 1 && remotes && json_array_size(json_object_get(remotes->report, "clusters")) > 0;
}

static bool moves_all(void)
{
    return options.flags & FLAG_ALL || names_cluster();
}

static const char *name_of(const json_t *move)
{
    return moves_all() ? text_at(move, "group") : options.words[0];
}

static void conclude(json_t *move, const char *result, const char *reason)
{
    json_object_set_new(move, "result", json_string(result));
    json_object_set_new(move, "reason", reason ? json_text(reason) : json_null());
}

/* Gives the supervisor's plan, or null after noting its refusal. `to` may be empty. */
static json_t *order(json_t *move, const char *to, bool dry_run)
{
    const char *words[12] = {"SENTINEL", "SWITCHOVER", name_of(move)};
    size_t count = 3;
    struct address target;
    char port[INTEGER_SIZE];
    if (parse_address(to, &target)) {
        text_write_integer(port, target.port);
        words[count++] = "TO";
        words[count++] = target.host;
        words[count++] = port;
    } else if (to[0]) {
        words[count++] = "ZONE";
        words[count++] = to;
    }
    if (options.from) {
        words[count++] = "AVOID";
        words[count++] = options.from;
    }
    words[count] = dry_run ? "DRYRUN" : options.flags & FLAG_FORCE ? "FORCE" : nullptr;
    remote_send(remotes, words);
    remotes_wait();
    json_t *report = keep(remote_take_json(remotes));
    if (remotes->trouble != STATUS_TROUBLE && remotes->trouble != STATUS_UNKNOWN)
        remote_insist(remotes);
    if (!report)
        conclude(move, "refused",
                 remotes->error.message + strlen(remotes->name.text) + (remotes->trouble == STATUS_TROUBLE) + 1);
    remote_forgive(remotes, false);
    return report;
}

static bool is_in_zone(const json_t *group, const char *zone)
{
    return strcasecmp(text_at(group, "zone"), zone) == 0;
}

static json_t *plan_move(const json_t *group, const char *to)
{
    json_t *move = json_pack("{sO so}", "group", json_object_get(group, "name"), "wanted", json_text(to));
    struct address target;
    bool is_there = parse_address(to, &target)
                        ? text_is(group, "primary", address_format(target.host, target.port).text)
                        : to[0] && is_in_zone(group, to);
    if ((is_there && !true_at(group, "down")) || (options.from && !is_in_zone(group, options.from))) {
        conclude(move, "unneeded", place_phrase(group, "primary", "zone").text);
        return move;
    }
    json_t *plan = json_object_get(order(move, to, true), "plan");
    if (!plan)
        return move;
    json_object_set(move, "plan", plan);
    struct phrase reason;
    text_format(reason.text, sizeof reason.text,
                "only %" PRId64 " can vote, and it takes %" PRId64
                ". If the others are really gone, --force goes without them",
                number_at(plan, "voters_at_hand"), number_at(plan, "votes_needed"));
    bool may_go = true_at(plan, "possible") || options.flags & FLAG_FORCE;
    conclude(move, may_go ? "planned" : "refused", may_go ? nullptr : reason.text);
    return move;
}

static void print_plan(const json_t *move)
{
    const json_t *plan = json_object_get(move, "plan");
    say("%s: %s -> %s", name_of(move), place_phrase(plan, "primary", "zone").text,
        place_phrase(plan, "target", "target_zone").text);
    if (!true_at(plan, "possible"))
        say_after(BAD,
                  "  Forced: ", "there is no majority. If the other members are alive, there may be two primaries.");
    else if (!true_at(plan, "lossless"))
        say_after(BAD, "  May lose writes: ", "the primary is not answering, so this is a failover.");
    else if (!moves_all())
        say_after(PLAIN, "  ", "Writes pause until the replica has them all, so none is lost.");
    FOR_EACH_JSON (node, moves_all() || !(options.flags & FLAG_DRY_RUN) ? nullptr : json_object_get(plan, "nodes"))
        if (json_object_get(node, "verdict"))
            say_after(PLAIN, "  - ", "%s: %s.", place_phrase(node, "address", "zone").text, text_at(node, "reason"));
}

static bool is_abort(const json_t *step)
{
    return slice_starts_with(slice_of(text_at(step, "event")), "-failover-abort");
}

static const json_t *incident_since(const json_t *incidents, int64_t ordered_ms)
{
    for (size_t i = json_array_size(incidents); i-- > 0;)
        FOR_EACH_JSON (step, json_object_get(json_array_get(incidents, i), "timeline"))
            if (number_at(step, "unix_ms") >= ordered_ms &&
                (is_abort(step) || text_is(step, "event", "+try-failover") || text_is(step, "event", "+switch-master")))
                return json_array_get(incidents, i);
    return nullptr;
}

/* Shows the steps that are new, and returns whether the last has come. */
static bool read_steps(json_t *move, const json_t *incident, int64_t ordered_ms, size_t *shown)
{
    size_t count = 0;
    bool over = false;
    FOR_EACH_JSON (step, json_object_get(incident, "timeline")) {
        if (number_at(step, "unix_ms") < ordered_ms || ++count <= *shown || over)
            continue;
        *shown = count;
        if (!moves_all())
            print_step(step, ordered_ms);
        if (is_abort(step))
            conclude(move, "failed", text_at(step, "text"));
        else if (text_is(step, "event", "+switch-master"))
            conclude(move, "switched", nullptr);
        over = is_abort(step) || text_is(step, "event", "+failover-end") ||
               (text_is(step, "event", "+switch-master") && !true_at(incident, "led"));
    }
    fflush(stdout);
    return over;
}

static void follow(json_t *move, int64_t ordered_ms)
{
    size_t shown = 0;
    int64_t began_ms = clock_now_ms();
    conclude(move, "failed", "no result came in time. See picketctl explain");
    for (bool over = false; !over;) {
        SEND(remotes, "SENTINEL", "REPORT", "history", "LIMIT", "3", "GROUP", name_of(move));
        remotes_wait();
        json_t *report = remote_take_json(remotes);
        if (!report)
            fail(remotes->trouble, "%s. The outcome is unknown: ask another member for the status",
                 remotes->error.message);
        const json_t *incident = incident_since(json_object_get(report, "incidents"), ordered_ms);
        over = read_steps(move, incident, ordered_ms, &shown);
        json_object_set(move, "incident", (json_t *)incident);
        json_decref(report);
        int64_t waited_ms = clock_now_ms() - began_ms;
        if (!over && text_is(move, "result", "switched") && waited_ms > LONGEST_REPOINT_MS) {
            conclude(move, "switched", "Not every replica follows it yet.");
            return;
        }
        over |= waited_ms > LONGEST_MOVE_MS;
        if (!over)
            remotes_listen(POLL_MS + waited_ms / 50);
    }
}

static void carry_out(json_t *move)
{
    /* A switchover goes to the node that the operator saw. In a failover the freshest offsets must decide. */
    const json_t *plan = json_object_get(move, "plan");
    const json_t *report =
        order(move, true_at(plan, "lossless") ? text_at(plan, "target") : text_at(move, "wanted"), false);
    if (report)
        follow(move, number_at(report, "unix_ms"));
    const json_t *incident = json_object_get(move, "incident");
    if (text_is(move, "result", "switched") && !true_at(incident, "led"))
        conclude(move, "failed", "another supervisor changed the primary first. See picketctl explain");
}

static void print_result(const json_t *move, const char *progress)
{
    const json_t *incident = json_object_get(move, "incident");
    if (!text_is(move, "result", "switched")) {
        say_after(BAD, progress, "%s was not moved: %s.", name_of(move), text_at(move, "reason"));
        return;
    }
    say_after(GOOD, progress, "%s is now on %s, after %s. %s %s", name_of(move),
              place_phrase(incident, "to", "to_zone").text,
              duration_phrase(number_at(json_object_get(incident, "timings"), "announced_ms")).text,
              text_is(incident, "loss", "none") ? "No write was lost." : "Writes may have been lost.",
              text_at(move, "reason"));
    fflush(stdout);
}

static size_t count_results(const json_t *moves, const char *result)
{
    size_t count = 0;
    FOR_EACH_JSON (move, moves)
        count += text_is(move, "result", result);
    return count;
}

static void carry_out_all(const json_t *moves, size_t planned)
{
    if (moves_all())
        confirm("Move %zu primar%s?", planned, planned == 1 ? "y" : "ies");
    else
        confirm("Move the primary of %s to %s?", options.words[0],
                text_at(json_object_get(json_array_get(moves, 0), "plan"), "target"));
    size_t done = 0;
    FOR_EACH_JSON (move, moves) {
        if (!text_is(move, "result", "planned"))
            continue;
        carry_out(move);
        struct phrase progress = {"Done: "};
        if (moves_all())
            text_format(progress.text, sizeof progress.text, "[%zu/%zu] ", ++done, planned);
        if (moves_all() || text_is(move, "result", "switched"))
            print_result(move, progress.text);
    }
}

static enum status run_moves(json_t *moves)
{
    FOR_EACH_JSON (move, moves)
        if (text_is(move, "result", "planned"))
            print_plan(move);
        else if (moves_all() && text_is(move, "result", "refused"))
            print_result(move, "Refused: ");
        else if (!moves_all() && text_is(move, "result", "unneeded"))
            say("Nothing to do: the primary of %s is %s.", name_of(move), text_at(move, "reason"));
    size_t planned = count_results(moves, "planned");
    bool dry_run = options.flags & FLAG_DRY_RUN;
    if (planned > 0 && !dry_run)
        carry_out_all(moves, planned);
    size_t failures = count_results(moves, "refused") + count_results(moves, "failed");
    print_json(keep(json_pack("{si ss sO}", "version", 1, "report", "moves", "moves", moves)));
    if (moves_all())
        say("%zu %s, %zu could not, and %zu did not need to.", count_results(moves, dry_run ? "planned" : "switched"),
            dry_run ? "would move" : "moved", failures, count_results(moves, "unneeded"));
    else if (failures)
        warn("%s was not moved: %s", options.words[0], text_at(json_array_get(moves, 0), "reason"));
    else if (dry_run && planned)
        say("This was a dry run: nothing was changed.");
    return failures ? STATUS_TROUBLE : STATUS_OK;
}

static json_t *groups_to_move(void)
{
    if (moves_all() == (options.word_count == 1))
        fail(STATUS_USAGE, "%s takes either a group or --all. See picketctl %s --help", options.command,
             options.command);
    fleet_first();
    fleet_report("status", nullptr, options.words[0], 0);
    return json_object_get(remotes->report, "groups");
}

/* With a misspelt zone, there would seem to be nothing to drain. */
static void check_zone(const json_t *groups, const char *zone)
{
    FOR_EACH_JSON (group, groups)
        FOR_EACH_JSON (node, json_object_get(group, "nodes"))
            if (is_in_zone(node, zone))
                return;
    fail(STATUS_UNKNOWN, "no node is in a zone named \"%s\". picketctl status shows the zones", zone);
}

enum status run_switchover(void)
{
    struct address target;
    bool to_zone = options.to && !parse_address(options.to, &target);
    if (moves_all() && (options.to ? !to_zone : !options.from))
        fail(STATUS_USAGE, "--all needs a zone: --from <zone> to drain it, or --to <zone>");
    json_t *groups = groups_to_move(), *moves = keep(json_array());
    if (options.from)
        check_zone(groups, options.from);
    if (to_zone)
        check_zone(groups, options.to);
    if (names_cluster() && !options.to && !options.from)
        fail(STATUS_USAGE, "%s is a cluster: name one of its shards, or give --to <address|zone> or --from <zone>",
             options.words[0]);
    bool seeks_shard = names_cluster() && options.to && !to_zone;
    FOR_EACH_JSON (group, groups)
        if (!seeks_shard || node_at(group, address_format(target.host, target.port).text))
            json_array_append_new(moves, plan_move(group, options.to ? options.to : ""));
    if (seeks_shard && json_array_size(moves) == 0)
        fail(STATUS_UNKNOWN, "no shard of %s has the node %s", options.words[0], options.to);
    return run_moves(moves);
}

enum status run_failback(void)
{
    json_t *groups = groups_to_move(), *moves = keep(json_array());
    FOR_EACH_JSON (group, groups)
        if (text_at(group, "preferred_zone")[0])
            json_array_append_new(moves, plan_move(group, text_at(group, "preferred_zone")));
    if (json_array_size(moves) == 0)
        fail(STATUS_TROUBLE, "no zone is preferred. Run: picketctl set %s preferred-zone <zone>",
             moves_all() ? "<group>" : options.words[0]);
    return run_moves(moves);
}
