#include "election/prospect.h"

#include "election/core.h"

static void count_voters(struct prospect *prospect, const struct group *group)
{
    prospect->voters_at_hand = !group->supervisor->cannot_save && !group->supervisor->options.observe;
    FOR_EACH (member, group->members)
        prospect->voters_at_hand += member_is_live(member) && member->refusal != REFUSAL_CANNOT_SAVE;
}

static enum obstacle obstacle_in_view(const struct prospect *prospect, const struct group *group)
{
    if (group->doubt.cause)
        return group->doubt.obstacle;
    if (prospect->voters_at_hand < prospect->votes_needed)
        return OBSTACLE_NO_MAJORITY;
    if (!prospect->target)
        return OBSTACLE_NO_REPLICA;
    return hold_applies(group) ? OBSTACLE_HELD : group->shard ? shard_obstacle(group) : OBSTACLE_NONE;
}

void prospect_of_failover(struct prospect *prospect, const struct group *group)
{
    *prospect = (struct prospect){.votes_needed = group_strength(group).needed};
    struct survey *survey = &prospect->survey;
    /* Under a live primary the offsets only show which INFO came last, so they decide nothing yet. */
    survey_take(survey, group, (struct survey_terms){.planned = primary_is_sound(group)});
    if (!survey->best && survey->terms.planned)
        survey_take(survey, group, (struct survey_terms){});
    prospect->target = survey->best ? survey->best : survey->last_resort;
    if (prospect->target && !primary_is_sound(group))
        prospect->donor = survey_donor(survey, prospect->target);
    count_voters(prospect, group);
    prospect->obstacle = obstacle_in_view(prospect, group);
}

/* What was last read may be seconds old, so a replica that is merely behind is given the chance. */
static bool may_become_usable(const struct verdict *verdict)
{
    return verdict->priority != 0 && (verdict_is_usable(verdict) || verdict->fault == REPLICA_SYNCING);
}

static const struct node *find_candidate(const struct survey *survey, struct error *why_not)
{
    error_set(why_not, "no replica is known%s",
              survey->terms.zone           ? " in that zone"
              : survey->terms.shunned_zone ? " outside that zone"
                                           : "");
    FOR_EACH (node, survey->group->nodes) {
        if (!survey_covers(survey, node) || !survey_admits(survey, node))
            continue;
        struct verdict verdict = survey_judge(survey, node);
        if (may_become_usable(&verdict))
            return survey->best ? survey->best : survey->last_resort ? survey->last_resort : node;
        error_set(why_not, "%s cannot be promoted: %s", node_name(node).text, verdict_describe(&verdict).text);
    }
    return nullptr;
}

bool prospect_of_switchover(struct prospect *prospect, const struct group *group, struct wish wish,
                            struct error *why_not)
{
    const struct node *wanted = wish.target ? group_find_node(group, wish.target) : nullptr;
    if (group->supervisor->options.observe)
        return error_set(why_not, "%s", obstacle_describe(OBSTACLE_OBSERVING));
    if (wish.target && (!wanted || wanted == group->primary))
        return error_set(why_not, "%s is %s", address_format(wish.target->host, wish.target->port).text,
                         wanted ? "the primary already" : "not a replica of this group");
    *prospect = (struct prospect){.votes_needed = group_strength(group).for_order};
    struct survey *survey = &prospect->survey;
    struct survey_terms terms = {.wanted = wanted, .zone = wish.zone, .shunned_zone = wish.shunned_zone};
    survey_take(survey, group, terms);
    prospect->target = find_candidate(survey, why_not);
    if (!prospect->target)
        return false;
    terms.planned = primary_is_sound(group) && !link_is_lost(&group->primary->link);
    if (terms.planned) {
        survey_take(survey, group, terms);
        prospect->target = survey->best ? survey->best : prospect->target;
    } else {
        prospect->donor = survey_donor(survey, prospect->target);
    }
    count_voters(prospect, group);
    prospect->obstacle = prospect->voters_at_hand < prospect->votes_needed ? OBSTACLE_NO_MAJORITY : OBSTACLE_NONE;
    prospect->lossless = terms.planned && !prospect->obstacle;
    return true;
}

bool prospect_is_at_risk(const struct prospect *prospect, const struct group *group)
{
    return prospect->obstacle && (prospect->obstacle != OBSTACLE_CLUSTER_OBSERVED || group->doubt.cause);
}
