/* The leader's first step: reading the nodes afresh, and deciding whom to promote and by which way. */
#include "election/core.h"
#include "election/survey.h"

enum {
    POLL_MS = 50
};

/* Asks every node. True while one that may yet answer has not, a sync that is being cut off still shows, or our trust
 * in a parked primary may be about to be withdrawn. */
static bool is_waiting(struct group *group, uint64_t stamp, int64_t since_ms)
{
    bool syncs_are_ending = group->doubt.cause == CAUSE_AMNESIA || group->doubt.cause == CAUSE_CRASH;
    bool waiting = group->doubt.former_run_id[0] && node_is_parked(group->primary);
    FOR_EACH (node, group->nodes) {
        bool answered = node_refresh(node, stamp);
        bool unsettled = node == group->primary ? group->doubt.amnesia && !node_is_parked(node)
                                                : syncs_are_ending && node->info.syncing && !node->info.loading;
        if ((answered && !unsettled) || !node_is_awaited(node, since_ms))
            continue;
        node_poll(node, since_ms, POLL_MS);
        waiting = true;
    }
    return waiting;
}

/* Waiting is the safer course for as long as a node that is away might come back with more. */
static bool may_use_last_resort(struct group *group)
{
    bool all_here = true;
    FOR_EACH (node, group->nodes)
        all_here &= node->forgotten ||
                    (node_is_current(node) && !node->info.loading && link_seems_alive(group->supervisor, &node->link));
    /* An operator who ordered a switchover of a live primary has not asked for a last resort. */
    const struct node *primary = group->primary;
    int64_t ordered_ms = group->switchover.ordered_ms;
    bool was_down = primary->info_ms < ordered_ms || (primary->sdown_ms && primary->sdown_ms <= ordered_ms);
    bool is_wanted = group->switchover.cause == CAUSE_SWITCHOVER && (group->failover.forced || was_down);
    return all_here || is_wanted || doubt_is_ripe(group);
}

static struct node *pick(struct group *group, const struct survey *survey)
{
    if (survey->best || !survey->last_resort)
        return survey->best;
    return may_use_last_resort(group) ? survey->last_resort : nullptr;
}

/* A stranger at the primary's address will not end the syncs that it has been asked for. */
static struct survey_terms failover_terms(const struct group *group, uint64_t stamp)
{
    return (struct survey_terms){
        .stamp = stamp,
        .overlook_sync = group->doubt.cause == CAUSE_STRANGER || group->doubt.cause == CAUSE_AMNESIA,
        .wanted = group->switchover.target,
        .zone = group->switchover.zone[0] ? group->switchover.zone : nullptr,
    };
}

bool choice_is_possible(struct group *group)
{
    struct survey survey;
    survey_take(&survey, group, failover_terms(group, 0));
    return pick(group, &survey) != nullptr;
}

void choice_observe(struct group *group)
{
    struct failover *failover = &group->failover;
    if (group->doubt.intent_reported || !group->doubt.cause)
        return;
    if (failover->phase_ms < group->primary->sdown_ms) {
        failover->phase_ms = group_now(group);
        failover->stamp = supervisor_stamp(group->supervisor);
    }
    if (is_waiting(group, failover->stamp, failover->phase_ms))
        return;
    struct survey survey;
    survey_take(&survey, group, failover_terms(group, failover->stamp));
    const struct node *target = pick(group, &survey);
    group->doubt.intent_reported = true;
    announce_because(group, EVENT_WOULD, &group->primary->link, "would stand for election, because %s, and %s%s",
                     cause_describe(group->doubt.cause), target ? "promote " : "find no usable replica",
                     target ? node_name(target).text : "");
}

/* Gives every node's verdict. The target may be null. */
static void explain(struct group *group, const struct survey *survey, const struct node *target)
{
    FOR_EACH (node, group->nodes) {
        struct verdict verdict = survey_judge(survey, node);
        if (survey_covers(survey, node))
            announce_because(group, node == target ? EVENT_SELECTED : EVENT_PASSED_OVER, &node->link, "%s%s",
                             node == survey->promoted ? "an earlier leader has promoted it, and " : "",
                             verdict_describe(&verdict).text);
    }
}

/* The operator's choice could take a full sync, and the group has no primary meanwhile. */
static bool order_delays_failover(struct group *group, const struct survey *restricted)
{
    if (restricted->best || !group->switchover.cause || group->failover.forced || hold_applies(group))
        return false;
    struct survey_terms terms = restricted->terms;
    terms.wanted = nullptr;
    terms.zone = nullptr;
    struct survey survey;
    survey_take(&survey, group, terms);
    return survey.best != nullptr;
}

static void choose_for_failover(struct group *group)
{
    /* Promise no more than a failover gives, though an operator asked for it. */
    if (group->failover.outcome.cause == CAUSE_SWITCHOVER)
        group->failover.outcome.cause = group->doubt.cause               ? group->doubt.cause
                                        : node_is_parked(group->primary) ? CAUSE_ABDICATION
                                                                         : CAUSE_CRASH;
    struct survey survey;
    survey_take(&survey, group, failover_terms(group, group->failover.stamp));
    struct node *target = pick(group, &survey);
    if (target && order_delays_failover(group, &survey)) {
        failover_abort(group, EVENT_ABORT_NO_REPLICA, "%s is only a last resort, and another replica is eligible",
                       node_name(target).text);
        return;
    }
    explain(group, &survey, target);
    if (!target) {
        group->failover.found_none = true;
        failover_abort(group, EVENT_ABORT_NO_REPLICA, "%s", obstacle_describe(OBSTACLE_NO_REPLICA));
        return;
    }
    group->failover.last_resort = target == survey.last_resort;
    struct node *donor = survey_donor(&survey, target);
    if (!donor) {
        failover_promote(group, target);
        return;
    }
    announce_because(group, EVENT_DONOR, &donor->link, "it holds writes that %s lacks", node_name(target).text);
    FOR_EACH (node, group->nodes)
        node->gathered = node != donor && (node == target || survey_judge(&survey, node).sound);
    handover_begin(group, donor, target);
}

static void choose_for_switchover(struct group *group)
{
    struct survey_terms terms = failover_terms(group, group->failover.stamp);
    terms.planned = true;
    struct survey survey;
    survey_take(&survey, group, terms);
    bool ready = primary_is_sound(group) && group->primary->info_stamp > terms.stamp;
    if (ready && survey.best) {
        explain(group, &survey, survey.best);
        handover_begin(group, group->primary, survey.best);
    } else if (!group_due(group, group->failover.phase_ms + PATIENCE_MS)) {
        FOR_EACH (node, group->nodes)
            node_poll(node, group->failover.phase_ms, POLL_MS);
    } else if (group_now(group) + 2 * LEASE_MS < switchover_deadline_ms(group, PHASE_IDLE)) {
        /* Our leases hold up the repair or the failover that would get the group out of this. Stand again later. */
        group->failover.not_before_ms = group_now(group) + LEASE_MS;
        campaign_end(group);
    } else if (ready) {
        explain(group, &survey, nullptr);
        failover_abort(group, EVENT_ABORT_NO_REPLICA, "no suitable replica is in sync with the primary");
    } else {
        failover_abort(
            group, EVENT_ABORT_PRIMARY,
            "the primary does not answer this supervisor and is not agreed to be down, so writes could be lost");
    }
}

/* Whether an order to switch over can only be met by a failover. */
static bool primary_is_gone(const struct group *group)
{
    const struct node *primary = group->primary;
    if (group->failover.forced)
        return group->doubt.cause || !node_is_current(primary) || primary->info_stamp < group->failover.stamp;
    if (group->switchover.cause == CAUSE_FAILBACK)
        return false;
    /* The members that back us take a parked primary for our work, and so will not say that it is down. */
    if (node_is_parked(primary) && primary->info_stamp > group->failover.stamp)
        return true;
    return (group->doubt.cause &&
            opinions_agreeing(group) >= lesser(group->settings.quorum, group_strength(group).majority)) ||
           (link_is_lost(&primary->link) && replicas_are_cut_off(group));
}

void choice_advance(struct group *group)
{
    struct failover *failover = &group->failover;
    bool is_conflict = failover->outcome.cause == CAUSE_CONFLICT;
    if (is_waiting(group, failover->stamp, failover->phase_ms))
        return;
    failover->choice_stamp = supervisor_stamp(group->supervisor);
    if (group->switchover.cause && !primary_is_gone(group))
        choose_for_switchover(group);
    else if (is_conflict && primary_is_sound(group))
        failover_promote(group, group->primary);
    else if (group->switchover.cause || group->doubt.odown_ms || (is_conflict && group->doubt.cause))
        choose_for_failover(group);
    else
        failover_abort(group, EVENT_ABORT_PRIMARY, "the quorum no longer sees the primary down");
}
