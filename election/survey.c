#include "election/survey.h"

#include "election/core.h"
#include "election/zone.h"

enum {
    LINK_AGE_FACTOR = 10,    /* times down-after, as in stock */
    INFO_ROUNDING_MS = 1000, /* INFO counts in whole seconds */
};

static bool has_answered(const struct survey *survey, const struct node *node)
{
    if (survey->terms.stamp)
        return node_is_current(node) && node->info_stamp > survey->terms.stamp;
    return node->info_stamp && !link_is_lost(&node->link) && (!node->sdown_ms || node_is_current(node)) &&
           link_seems_alive(survey->group->supervisor, &node->link);
}

bool survey_covers(const struct survey *survey, const struct node *node)
{
    return node != survey->group->primary ||
           (!node->group->shard && node->info.role == ROLE_REPLICA && has_answered(survey, node));
}

/* Whether its id and offset describe its keys. After a restart they may not, until it has been linked. */
static bool is_vouched_for(const struct node *node)
{
    const struct group *group = node->group;
    const struct node_info *info = &node->info;
    bool primary_is_suspect = group->trusted_run_id[0] && group->primary->info_stamp && !primary_is_trusted(group);
    /* It taints nobody with an id that it has from its snapshot of the group, or from a node that it has synced from.
     */
    const struct node_info *primary = &group->primary->info;
    bool has_followed = primary->role == ROLE_REPLICA && primary->link_down_s >= 0;
    enum kinship kinship = node_kin(node).kinship;
    bool has_its_id = info->history[0] && strcmp(info->history, primary->history) == 0 && !has_followed &&
                      kinship != KIN_SAME && kinship != KIN_OLDER;
    if (primary_is_suspect && (node == group->primary || has_its_id))
        return false;
    if (node == group->primary || node_is_parked(node))
        return true;
    if (info->role == ROLE_PRIMARY)
        return info->history[0] || (node->proven && !node->deposed);
    return node->proven || info->link_down_s >= 0;
}

static bool is_witness(const struct survey *survey, const struct node *node)
{
    return survey_covers(survey, node) && has_answered(survey, node) && !node->stranger && !node->info.loading &&
           is_vouched_for(node);
}

static struct kin relate(const struct survey *survey, const struct node *node)
{
    return lineage_relate(&survey->lineage, survey->lineage.current, &node->info);
}

static int64_t furthest_on_line(const struct survey *survey)
{
    int64_t furthest = -1;
    FOR_EACH (node, survey->group->nodes) {
        struct kin kin = relate(survey, node);
        if (is_witness(survey, node) && (kin.kinship == KIN_SAME || kin.kinship == KIN_OLDER))
            furthest = greater(furthest, kin.reach);
    }
    return furthest;
}

static bool made_its_own_id(const struct node *node)
{
    return node->info.role == ROLE_PRIMARY || node_is_parked(node) || node == node->group->primary;
}

static bool maker_has_answered(const struct survey *survey, const char *history)
{
    FOR_EACH (node, survey->group->nodes)
        if (is_witness(survey, node) && made_its_own_id(node) && strcmp(node->info.history, history) == 0)
            return true;
    return false;
}

/* How much of the line a node on a later id is known to hold, or -1 if the line may not move to that id. */
static int64_t claim_to_line(const struct survey *survey, const struct node *node, int64_t furthest)
{
    struct kin kin = relate(survey, node);
    if (!is_witness(survey, node) || kin.kinship != KIN_LATER)
        return -1;
    /* With no link since it was a primary, it has not learnt its id from the node that it is set to follow. */
    bool was_primary = !node->info.link_up && node->info.link_down_s < 0;
    if (made_its_own_id(node) || was_primary || lineage_fork_of(&survey->lineage, node->info.history))
        return kin.reach >= furthest ? kin.reach : -1;
    /* A replica does not know where its primary forked. One that follows ours has only learnt of it before we did. */
    if (maker_has_answered(survey, node->info.history))
        return -1;
    return node->info.offset >= furthest || node_upstream(node) == survey->group->primary ? greater(furthest, kin.reach)
                                                                                          : -1;
}

/* Moves the line on to the id of a node that was promoted with everything that any other node holds. */
static bool extend_line(struct survey *survey)
{
    int64_t furthest = furthest_on_line(survey);
    const struct node *heir = nullptr;
    int64_t best[3] = {};
    FOR_EACH (node, survey->group->nodes) {
        int64_t score[3] = {strcmp(node->info.parent_history, survey->lineage.current) == 0,
                            claim_to_line(survey, node, furthest), node->info.offset};
        size_t differs = score[0] != best[0] ? 0 : score[1] != best[1] ? 1 : 2;
        if (score[1] >= 0 && (!heir || score[differs] > best[differs])) {
            heir = node;
            memcpy(best, score, sizeof best);
        }
    }
    if (!heir)
        return false;
    struct fork *fork = &survey->forks[survey->lineage.fork_count++];
    TEXT_SET(fork->parent, heir->info.parent_history);
    TEXT_SET(fork->child, heir->info.history);
    fork->offset = best[0] ? best[1] : heir->info.fork_offset;
    TEXT_SET(survey->lineage.current, heir->info.history);
    return true;
}

/* With no memory of the primary, its id is that of the replica which followed it furthest. */
static void guess_line(struct survey *survey)
{
    const struct node *furthest = nullptr;
    FOR_EACH (node, survey->group->nodes)
        if (is_witness(survey, node) &&
            (node == survey->group->primary || node_upstream(node) == survey->group->primary) &&
            (!furthest || node->info.offset > furthest->info.offset))
            furthest = node;
    if (furthest)
        TEXT_SET(survey->lineage.current, furthest->info.history);
}

static bool has_passed_its_id_on(const struct node *primary)
{
    FOR_EACH (node, primary->group->nodes)
        if (node != primary && node_has_had_id(node, primary->info.history))
            return true;
    return false;
}

/* A primary takes an unrelated id when its first replica attaches, and may have been parked before we read that. */
static bool was_parked_with_a_new_id(const struct survey *survey)
{
    const struct group *group = survey->group;
    const struct node *primary = group->primary;
    return is_witness(survey, primary) && primary_is_trusted(group) && !group->doubt.former_run_id[0] &&
           node_is_parked(primary) && primary->info.link_down_s < 0 && relate(survey, primary).kinship == KIN_FOREIGN &&
           has_passed_its_id_on(primary);
}

static int64_t link_lost_ms(const struct node *node)
{
    return node->info_ms - node->info.link_down_s * 1000;
}

static bool has_lost_a_link(const struct node *node)
{
    return node->info.role == ROLE_REPLICA && !made_its_own_id(node) && node->info.link_down_s >= 0;
}

/* When the primary was last known to be alive. If we never saw it so, the freshest replica did. */
static int64_t last_alive_ms(const struct survey *survey)
{
    int64_t alive_ms = survey->group->doubt.alive_ms;
    if (!alive_ms)
        FOR_EACH (node, survey->group->nodes)
            if (is_witness(survey, node) && has_lost_a_link(node))
                alive_ms = greater(alive_ms, link_lost_ms(node));
    return alive_ms;
}

static enum replica_fault fault_of_state(const struct survey *survey, const struct node *node)
{
    if (!has_answered(survey, node))
        return node->sdown_ms || link_is_lost(&node->link) ? REPLICA_DOWN : REPLICA_NO_ANSWER;
    if (node->stranger)
        return REPLICA_STRANGER;
    if (node->info.cluster_enabled && !node->group->shard)
        return REPLICA_CLUSTERED;
    if (node->group->shard && node->info.role != ROLE_REPLICA)
        return REPLICA_NOT_LINKED;
    if (node->group->shard && shard_bar_ms(node))
        return REPLICA_TOO_SOON;
    if (!node_may(node, RIGHT_ROLE) || (node->order_failed && group_now(node->group) - node->order_ms < 5 * LEASE_MS))
        return REPLICA_FORBIDDEN;
    if (node->info.loading || (node->info.syncing && !survey->terms.overlook_sync))
        return REPLICA_SYNCING;
    return survey->terms.planned && !node_is_in_sync(node) ? REPLICA_NOT_LINKED : REPLICA_ELIGIBLE;
}

static enum replica_fault fault_of_data(const struct node *node, struct kin kin)
{
    if (!is_vouched_for(node))
        return REPLICA_NEVER_LINKED;
    if (kin.kinship == KIN_FOREIGN ||
        (kin.kinship == KIN_UNKNOWN && node->info.history[0] && node->info.role == ROLE_PRIMARY))
        return REPLICA_OTHER_HISTORY;
    /* A primary from before a failover may take a write at any moment, even if it has taken none so far. */
    bool is_deposed = kin.kinship == KIN_OLDER && node->info.role == ROLE_PRIMARY;
    return kin.diverged || is_deposed || kin.kinship == KIN_LATER || kin.kinship == KIN_SIBLING ? REPLICA_FORKED
                                                                                                : REPLICA_ELIGIBLE;
}

struct verdict survey_judge(const struct survey *survey, const struct node *node)
{
    struct verdict verdict = {.fault = fault_of_state(survey, node), .priority = node->info.priority, .offset = -1};
    if (verdict.fault)
        return verdict;
    verdict.observed = survey->alive_ms - link_lost_ms(node);
    verdict.limit = LINK_AGE_FACTOR * survey->group->settings.down_after_ms;
    struct kin kin = relate(survey, node);
    if (has_lost_a_link(node) && !node->info.link_up && verdict.observed > verdict.limit + INFO_ROUNDING_MS) {
        /* It is never promoted, but what it holds may still be more than the chosen one has. */
        verdict.fault = REPLICA_LINK_TOO_OLD;
        verdict.sound = !fault_of_data(node, kin);
        verdict.offset = kin.reach;
        return verdict;
    }
    verdict.offset = verdict.limit = kin.reach;
    verdict.observed = node->info.offset;
    verdict.fault = survey->terms.planned ? REPLICA_ELIGIBLE : fault_of_data(node, kin);
    verdict.sound = !verdict.fault;
    /* One that is still on an earlier primary's id was left behind by a failover, not taken away by the operator. */
    if (node->forgotten && !verdict.sound && kin.kinship != KIN_OLDER)
        verdict.fault = REPLICA_FORGOTTEN;
    else if (node->info.priority == 0)
        verdict.fault = REPLICA_PRIORITY_ZERO;
    return verdict;
}

bool verdict_is_usable(const struct verdict *verdict)
{
    return verdict->fault < REPLICA_PRIORITY_ZERO;
}

enum {
    RANKS = 4
};

/* Greater is better, the first rank first; the smaller run id breaks a tie. */
struct standing {
    struct node *node;
    int64_t ranks[RANKS];
};

static void keep_better(struct standing *best, struct standing other)
{
    size_t i = 0;
    while (i < RANKS && other.ranks[i] == best->ranks[i])
        i++;
    if (!best->node ||
        (i < RANKS ? other.ranks[i] > best->ranks[i] : strcmp(other.node->info.run_id, best->node->info.run_id) < 0))
        *best = other;
}

bool survey_admits(const struct survey *survey, const struct node *node)
{
    const struct survey_terms *terms = &survey->terms;
    return (!terms->wanted || node == terms->wanted) && (!terms->zone || node_is_in_zone(node, terms->zone)) &&
           !node_is_in_zone(node, terms->shunned_zone);
}

static void choose(struct survey *survey)
{
    const struct survey_terms *terms = &survey->terms;
    struct standing best = {}, resort = {}, furthest = {}, furthest_eligible = {}, fullest_donor = {};
    int64_t most_keys = 0;
    FOR_EACH (node, survey->group->nodes) {
        struct verdict verdict = survey_judge(survey, node);
        if (!survey_covers(survey, node))
            continue;
        bool preferred = node_is_in_zone(node, survey->group->settings.preferred_zone);
        bool is_promoted = verdict.sound && node->info.role == ROLE_PRIMARY;
        if (is_promoted)
            survey->promoted = node;
        if (node_is_current(node))
            most_keys = greater(most_keys, node->info.keys);
        if (verdict.sound)
            keep_better(&furthest, (struct standing){node, {is_promoted, verdict.offset, !verdict.fault}});
        if (!verdict.fault)
            keep_better(&furthest_eligible, (struct standing){node, {is_promoted, verdict.offset, -verdict.priority}});
        if (verdict.fault == REPLICA_PRIORITY_ZERO || verdict.fault == REPLICA_LINK_TOO_OLD)
            keep_better(&fullest_donor, (struct standing){node, {node->info.keys}});
        if (!survey_admits(survey, node))
            continue;
        /* Under a live primary the offsets only show which INFO came last. */
        int64_t offset = terms->planned ? preferred : verdict.offset;
        /* A shard has no donor, so there the writes come before the priority. */
        int64_t first = survey->group->shard && !terms->planned ? verdict.offset : is_promoted;
        if (!verdict.fault)
            keep_better(&best,
                        (struct standing){
                            node, {first, -verdict.priority, offset, terms->planned ? verdict.offset : preferred}});
        else if (verdict_is_usable(&verdict))
            keep_better(&resort, (struct standing){
                                     node, {node->info.keys > 0, verdict.offset, node->info.keys, -verdict.priority}});
    }
    survey->best = best.node;
    /* A shard has no donor and no salvage, so there a last resort would wipe a replica that has more. */
    bool would_wipe = survey->group->shard && resort.node && most_keys > resort.node->info.keys;
    survey->last_resort = best.node || would_wipe ? nullptr : resort.node;
    survey->furthest = furthest.node;
    /* When no node's history can be placed, all that is left to go by is who has more keys. */
    if (!furthest.node && resort.node && fullest_donor.ranks[0] > resort.node->info.keys)
        survey->furthest = fullest_donor.node;
    survey->furthest_eligible = furthest_eligible.node;
}

void survey_take(struct survey *survey, const struct group *group, struct survey_terms terms)
{
    *survey = (struct survey){.group = group, .terms = terms, .lineage = group->lineage};
    survey->lineage.forks = survey->forks;
    survey->lineage.fork_count = (size_t)lesser((int64_t)group->lineage.fork_count, MAX_FORKS);
    for (size_t i = 0; i < survey->lineage.fork_count; i++)
        survey->forks[i] = group->lineage.forks[i];
    /* A restarted primary that no replica has synced from takes its history with it. */
    if (group->doubt.former_run_id[0] && furthest_on_line(survey) < 0)
        TEXT_SET(survey->lineage.current, group->doubt.former_history);
    if (!survey->lineage.current[0])
        guess_line(survey);
    else if (was_parked_with_a_new_id(survey))
        TEXT_SET(survey->lineage.current, group->primary->info.history);
    for (int i = 0; i < MAX_SURVEY_FORKS && !terms.planned; i++)
        if (!extend_line(survey))
            break;
    survey->alive_ms = last_alive_ms(survey);
    choose(survey);
}

struct node *survey_donor(const struct survey *survey, const struct node *target)
{
    struct node *donor = survey->furthest;
    /* Without replication ids, the target could only get those writes by a full sync. */
    if (!donor || donor == target || survey->group->shard || !donor->info.history[0])
        return nullptr;
    struct verdict verdict = survey_judge(survey, target);
    bool is_placed = verdict.sound || verdict.fault == REPLICA_FORKED;
    bool has_more = !is_placed || donor == survey->promoted || survey_judge(survey, donor).offset > verdict.offset;
    return has_more ? donor : nullptr;
}
