/* One member at a time repairs a group, and only while a majority confirms that its configuration is the newest.
 * A claim is like a lease, but it is not saved and stands in the way of no vote. */
#include "election/core.h"

enum {
    SHORTEST_ASK_MS = 2,
    STEP_ASIDE_MS = 2 * LEASE_MS, /* outlasts our claim at a member that misses its release */
};

static bool is_ours(const struct group *group)
{
    return group->repair.holder_until_ms > group_now(group) &&
           strcmp(group->repair.holder, group->supervisor->options.id) == 0;
}

/* Stock cannot be asked, but a recent hello from it would have brought any newer configuration. */
static bool has_majority(const struct group *group)
{
    int64_t recent_ms = group_now(group) - 2 * group->supervisor->options.periods.publish_ms;
    int confirming = 1;
    FOR_EACH (member, group->members)
        confirming += member->claims_until_ms > group_now(group) ||
                      (!member->peer->picket && member_is_live(member) && member->heard_ms > recent_ms &&
                       member->heard_config_epoch <= group->config_epoch);
    return confirming >= group_strength(group).majority || (group->repair.forced && group->repair.led_ms);
}

bool claim_is_active(const struct group *group)
{
    return is_ours(group) ? has_majority(group)
                          : group->repair.holder_confirmed && group->repair.holder_until_ms > group_now(group);
}

static void ask_pickets(struct group *group, enum intent intent)
{
    FOR_EACH (member, group->members)
        if (member->peer->picket && (intent == INTENT_RELEASE || member->questions_pending < 2))
            member_ask(group, member, intent, intent == INTENT_CLAIM && has_majority(group));
}

static void give_up(struct group *group)
{
    group->repair.holder_until_ms = group_now(group);
    ask_pickets(group, INTENT_RELEASE);
}

void claim_step_aside(struct group *group)
{
    if (is_ours(group))
        give_up(group);
    group->repair.not_before_ms = group_now(group) + STEP_ASIDE_MS;
}

enum refusal claim_grant(struct group *group, const char *asker, int64_t *wait_ms)
{
    struct repair *repair = &group->repair;
    if (group->supervisor->options.observe)
        return REFUSAL_OBSERVER;
    if (group->blank)
        return REFUSAL_STARTING;
    bool result_is_in = group->ballot.epoch <= group_newest_epoch(group);
    if (group->failover.phase != PHASE_IDLE || (group->ballot.lease_until_ms > group_now(group) && !result_is_in))
        return REFUSAL_LEASED;
    /* Until the result is saved, the lease has not yet become the leader's claim. */
    if (group->succession.node && strcmp(asker, group->succession.outcome.leader) != 0)
        return REFUSAL_LEASED;
    if (is_ours(group) && !has_majority(group) && strcmp(asker, group->supervisor->options.id) < 0)
        give_up(group);
    *wait_ms = strcmp(repair->holder, asker) != 0 ? greater(repair->holder_until_ms - group_now(group), 0) : 0;
    if (*wait_ms)
        return REFUSAL_LEASED;
    TEXT_SET(repair->holder, asker);
    repair->holder_until_ms = group_now(group) + LEASE_MS;
    return REFUSAL_NONE;
}

static bool take(struct group *group)
{
    struct repair *repair = &group->repair;
    int64_t free_ms = greater(repair->needed_ms, greater(repair->holder_until_ms, repair->not_before_ms));
    if (!group_due(group, free_ms + campaign_delay_ms(group, false)))
        return false;
    TEXT_SET(repair->holder, group->supervisor->options.id);
    repair->taken_ms = group_now(group);
    repair->asked_ms = 0;
    FOR_EACH (member, group->members)
        member->claims_until_ms = 0;
    return true;
}

bool claim_advance(struct group *group, bool needed)
{
    struct repair *repair = &group->repair;
    if (!needed) {
        repair->needed_ms = 0;
        if (is_ours(group))
            give_up(group);
        return false;
    }
    if (!repair->needed_ms)
        repair->needed_ms = group_now(group);
    if (!is_ours(group) && !take(group))
        return false;
    repair->holder_until_ms = group_now(group) + LEASE_MS;
    bool confirmed = has_majority(group);
    if (confirmed)
        repair->confirmed_ms = group_now(group);
    int64_t since_ms = greater(repair->taken_ms, repair->confirmed_ms);
    if (group_now(group) - since_ms >= LEASE_MS) {
        give_up(group);
        repair->not_before_ms = group_now(group) + LEASE_MS + supervisor_random(group->supervisor, LEASE_RENEWAL_MS);
        group_due(group, repair->not_before_ms);
        return false;
    }
    int64_t gap_ms =
        confirmed ? LEASE_RENEWAL_MS : clamp(group_now(group) - since_ms, SHORTEST_ASK_MS, LEASE_RENEWAL_MS);
    if (group_due(group, repair->asked_ms + gap_ms)) {
        repair->asked_ms = group_now(group);
        group_due(group, repair->asked_ms + gap_ms);
        ask_pickets(group, INTENT_CLAIM);
    }
    return confirmed;
}
