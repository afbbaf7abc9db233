/* A primary with a new run id: is it still the one with the data? */
#include "election/core.h"
#include "election/survey.h"

#include <inttypes.h>

enum {
    SETTLED_MS = 30000, /* by then its replicas have synced from it, and clients have written to it */
    NOTE_MS = 2500,     /* the leader's note is asked for with every hello */
    LOADING_POLL_MS = 20,
    PROBATION_POLL_MS = 100,
};

bool primary_is_trusted(const struct group *group)
{
    return strcmp(group->primary->info.run_id, group->trusted_run_id) == 0;
}

bool primary_is_sound(const struct group *group)
{
    const struct node *primary = group->primary;
    return !group->doubt.cause && node_is_current(primary) && primary->info_stamp > group->switch_stamp &&
           primary->info.role == ROLE_PRIMARY && !primary->info.loading && primary_is_trusted(group);
}

static void end_judgement(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    doubt->restart_stamp = 0;
    doubt->restart_seen_loading = doubt->probation = doubt->followed = false;
}

void primary_trust(struct group *group)
{
    const struct node_info *info = &group->primary->info;
    bool is_saved =
        primary_is_trusted(group) && !group->doubt.run_id_guessed && strcmp(group->lineage.current, info->history) == 0;
    end_judgement(group);
    group->doubt.amnesia = group->doubt.run_id_guessed = group->primary->stranger = false;
    group->primary->proven = true;
    if (is_saved)
        return;
    TEXT_SET(group->trusted_run_id, info->run_id);
    TEXT_SET(group->lineage.current, info->history);
    lineage_add(&group->lineage, info->parent_history, info->history, info->fork_offset);
    save_request(group->supervisor, group);
}

static void trust(struct group *group, const char *why)
{
    if (!group->doubt.former_run_id[0]) {
        TEXT_SET(group->doubt.former_run_id, group->trusted_run_id);
        TEXT_SET(group->doubt.former_history, group->lineage.current);
    }
    announce_because(group, EVENT_RESTART_TRUSTED, &group->primary->link, "%s", why);
    primary_trust(group);
    node_refresh(group->primary, group->primary->info_stamp);
}

static bool has_synced_from_primary(const struct node *node)
{
    const struct node_info *primary = &node->group->primary->info;
    return primary->history[0] ? strcmp(node->info.history, primary->history) == 0 : node_is_in_sync(node);
}

static bool holds_more(const struct node *node, const struct verdict *verdict)
{
    const struct group *group = node->group;
    const struct node_info *primary = &group->primary->info;
    bool is_donor = verdict->sound && verdict->fault == REPLICA_PRIORITY_ZERO;
    if (!(verdict_is_usable(verdict) || is_donor) || node->info.keys == 0 || has_synced_from_primary(node))
        return false;
    struct kin kin = lineage_relate(&group->lineage, primary->parent_history, &node->info);
    /* It has synced from a process at the primary's address that we never saw. */
    if (kin.kinship != KIN_SAME && kin.kinship != KIN_OLDER && node_upstream(node) == group->primary &&
        !node->info.link_up && node->info.link_down_s >= 0 && node->info.keys > primary->keys)
        return true;
    if (kin.kinship != KIN_FOREIGN && kin.kinship != KIN_UNKNOWN)
        return kin.reach > primary->fork_offset || (kin.kinship == KIN_LATER && verdict->sound);
    /* Two nodes that have both restarted from files of their own cannot be compared, unless one has nothing. */
    return verdict->sound || primary->keys == 0;
}

struct findings {
    const struct node *holder;
    bool holder_is_sound;
    bool any_exposed; /* a holder is set to sync from the primary */
    bool any_synced;
    bool any_keys;
    bool awaiting;
    bool all_answered;
    bool any_still_fed;
};

static struct findings ask_replicas(struct group *group)
{
    struct findings findings = {.all_answered = true};
    struct survey survey;
    survey_take(&survey, group, (struct survey_terms){.stamp = group->doubt.restart_stamp, .overlook_sync = true});
    FOR_EACH (node, group->nodes) {
        if (node == group->primary)
            continue;
        if (!node_refresh(node, group->doubt.restart_stamp) || node->info.loading) {
            findings.awaiting |= node_is_awaited(node, group->doubt.restart_ms);
            findings.all_answered &= node->forgotten;
            node_poll(node, group->doubt.restart_ms, PROBATION_POLL_MS);
            continue;
        }
        /* The last writes of the old process may still be on their way to it. */
        if (node_is_in_sync(node) && !has_synced_from_primary(node)) {
            findings.awaiting |= node_is_awaited(node, group->doubt.restart_ms);
            findings.any_still_fed |= link_seems_alive(group->supervisor, &node->link);
            node_poll(node, group->doubt.restart_ms, PROBATION_POLL_MS);
        }
        struct verdict verdict = survey_judge(&survey, node);
        findings.any_keys |= node->info.keys > 0;
        findings.any_synced |= has_synced_from_primary(node);
        if (!holds_more(node, &verdict))
            continue;
        findings.any_exposed |= node_upstream(node) == group->primary;
        if (!findings.holder_is_sound) {
            findings.holder = node;
            findings.holder_is_sound = verdict.sound;
        }
    }
    return findings;
}

static bool was_parked(const struct node *primary)
{
    return primary->parked_stamp > primary->restart_stamp;
}

/* Some member has found that it lacks writes, so its file, its keys and its uptime do not speak for it. */
static bool is_discredited(const struct group *group)
{
    return was_parked(group->primary) && !group->doubt.run_id_guessed;
}

/* If it has been parked already, it is the leader that has promoted it, as a last resort or to salvage it. */
static bool is_in_a_leaders_hands(struct group *group)
{
    if (ballot_backs_another(group))
        group_due(group, group->ballot.lease_until_ms);
    return was_parked(group->primary) && (group->failover.phase > PHASE_SURVEY || ballot_backs_another(group));
}

/* Parked, it refuses to be synced from. A sync that is already queued ends only with its connection. */
static void protect_replicas(struct group *group, const struct node *holder)
{
    struct node *primary = group->primary;
    if (!group->doubt.amnesia)
        announce_because(group, EVENT_AMNESIA, &primary->link,
                         "it restarted with %" PRId64 " keys, and %s has %" PRId64 " and writes that it lacks",
                         primary->info.keys, node_name(holder).text, holder->info.keys);
    group->doubt.amnesia = true;
    if (!group->supervisor->options.observe && !is_in_a_leaders_hands(group))
        node_order(primary, (struct order){.role = PARK, .drop_replicas = true});
}

/* Such a file lacks a second or two at most. If it was lost, the only keys are those that clients have written since.
 */
static bool has_loaded_its_file(const struct node *primary, const struct findings *findings)
{
    return primary->info.append_only && primary->info.keys > 0 &&
           (findings->holder ? primary->info.keys >= findings->holder->info.keys / 2 : !findings->awaiting);
}

/* The leader may have promoted this very process, and the others have served from it since. A replica that is about to
 * be wiped is left to them only while the news of the switch, which one of them sent, is fresh. */
static bool awaits_note(struct group *group, const struct findings *findings)
{
    int64_t since_ms =
        findings->any_exposed ? greater(group->repair.switched_ms, group->added_ms) : group->doubt.restart_ms;
    return group->doubt.run_id_guessed && !group->repair.stock_until_ms && !group_due(group, since_ms + NOTE_MS);
}

static void judge_unopposed(struct group *group, const struct findings *findings)
{
    bool is_credible = findings->all_answered || (group->primary->info.keys > 0 && !is_discredited(group));
    if (is_credible && !findings->any_still_fed) {
        trust(group, "no node that answers holds anything that it lacks");
    } else {
        group->doubt.probation = true;
        group->doubt.followed = is_credible && findings->any_synced;
        node_poll(group->primary, group->doubt.restart_ms, PROBATION_POLL_MS);
    }
}

static void judge(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    struct node *primary = group->primary;
    struct findings findings = ask_replicas(group);
    int64_t settled_ms = greater(SETTLED_MS, group->settings.down_after_ms);
    bool is_foreign = node_kin(primary).kinship == KIN_FOREIGN;
    bool may_be_stranger = is_foreign && primary->has_outside_follower && !findings.any_synced;
    doubt->followed &= !findings.holder;
    if (may_be_stranger && findings.holder_is_sound) {
        if (!primary->stranger)
            announce_because(group, EVENT_STRANGER, &primary->link, "it has another history, and replicas of its own");
        primary->stranger = true;
    } else if (may_be_stranger && findings.awaiting) {
        return;
    } else if (may_be_stranger && (findings.any_keys || !findings.all_answered) &&
               !group_due(group, doubt->restart_ms + settled_ms)) {
        doubt->probation = true; /* we may only be out of date about which node has the group's data */
    } else if (doubt->run_id_guessed && findings.any_synced) {
        trust(group, "it had restarted before it was promoted");
    } else if (!doubt->amnesia && !is_discredited(group) && has_loaded_its_file(primary, &findings)) {
        trust(group, "it has loaded its append-only file");
    } else if ((primary->info.uptime_s * 1000 > settled_ms && !doubt->restart_seen_loading && !is_discredited(group)) ||
               (group_due(group, doubt->restart_ms + settled_ms) && !is_in_a_leaders_hands(group))) {
        trust(group, "it has been serving for a long time since");
    } else if (findings.holder) {
        if (!awaits_note(group, &findings))
            protect_replicas(group, findings.holder);
    } else if (!is_in_a_leaders_hands(group) && !findings.awaiting) {
        judge_unopposed(group, &findings);
    }
}

/* Members judge at different instants, and each from the nodes that it can reach. Until a replica has synced from the
 * new process, another member's finding of amnesia overrules our trust: it shows as a parked primary. */
static void reconsider_trust(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    if (!doubt->former_run_id[0])
        return;
    const struct node *primary = group->primary;
    bool final = false;
    bool awaiting = !node_is_parked(primary);
    FOR_EACH (node, group->nodes) {
        if (node == primary)
            continue;
        /* A switchover parks it too, and promotes a replica that we may not have seen sync. */
        bool is_heir = primary->info.history[0] && strcmp(node->info.parent_history, primary->info.history) == 0;
        final |= primary_is_trusted(group) && (is_heir || has_synced_from_primary(node));
        awaiting |= node_is_parked(primary) && node->info_ms <= primary->upstream_ms &&
                    !node_refresh(node, primary->parked_stamp) && node_is_awaited(node, primary->upstream_ms);
    }
    if (!final && awaiting)
        return;
    if (!final) {
        TEXT_SET(group->trusted_run_id, doubt->former_run_id);
        TEXT_SET(group->lineage.current, doubt->former_history);
    }
    doubt->former_run_id[0] = doubt->former_history[0] = '\0';
    save_request(group->supervisor, group);
}

/* It has failed while the verdict waited. Left a suspect, it would have the replicas with its writes passed over for
 * one that lacks them. The verdict comes when it is seen down, by which time the old process's last writes have
 * arrived. */
static bool awaits_last_verdict(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    const struct node *primary = group->primary;
    bool is_down = primary->sdown_ms > doubt->restart_ms;
    if (!doubt->followed || doubt->restart_stamp < primary->restart_stamp || primary->info.role != ROLE_PRIMARY ||
        !(is_down || link_is_lost(&primary->link)))
        return false;
    if (!is_down && group->failover.phase == PHASE_IDLE)
        return true;
    doubt->followed = false;
    if (!ask_replicas(group).holder)
        trust(group, "a replica had synced from it by the time it failed");
    return false;
}

void restart_advance(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    struct node *primary = group->primary;
    if (awaits_last_verdict(group))
        return;
    reconsider_trust(group);
    if (!group->trusted_run_id[0] || primary_is_trusted(group) || primary->info_stamp <= group->switch_stamp ||
        primary->info.role != ROLE_PRIMARY || link_is_lost(&primary->link)) {
        end_judgement(group);
        return;
    }
    if (!node_is_current(primary) || primary->order_pending)
        return;
    if (doubt->restart_stamp < primary->restart_stamp || !doubt->restart_stamp) {
        end_judgement(group);
        doubt->restart_stamp = supervisor_stamp(group->supervisor);
        doubt->restart_ms = group_now(group);
        doubt->amnesia = primary->stranger = false;
    }
    if (!primary->info.loading) {
        judge(group);
        return;
    }
    doubt->restart_seen_loading = true;
    doubt->restart_stamp = supervisor_stamp(group->supervisor);
    doubt->restart_ms = group_now(group);
    node_poll(primary, 0, LOADING_POLL_MS);
}
