/* What the other members think of a primary that we see down. Their answers also tell whether they would vote. */
#include "election/core.h"

enum {
    OPINION_LIFE = 5, /* ask periods, as in stock */
    SHORTEST_ASK_MS = 2,
};

void opinions_discard(struct group *group)
{
    group->doubt.evidence_ms = group_now(group);
    FOR_EACH (member, group->members) {
        member->says_down = false;
        member->opinion_ms = member->asked_ms = 0;
    }
}

int opinions_agreeing(const struct group *group)
{
    int count = group->doubt.cause != CAUSE_NONE;
    FOR_EACH (member, group->members)
        count += member->says_down;
    return count;
}

static int64_t next_question_ms(const struct group *group, const struct member *member)
{
    int64_t period_ms = group->supervisor->options.periods.ask_ms;
    bool satisfied =
        member->opinion_ms && member->refusal == REFUSAL_NONE && (member->says_down || group->doubt.odown_ms);
    if (member->asked_ms == 0 || satisfied || ballot_backs_another(group))
        return member->asked_ms + period_ms;
    /* A Picket asks us as soon as it sees the primary down itself, so it needs less prodding than stock. */
    int64_t waited_ms = member->asked_ms - greater(group->doubt.evidence_ms, group->failover.phase_ms);
    int64_t due_ms = member->asked_ms + clamp(waited_ms / (member->peer->picket ? 1 : 8), SHORTEST_ASK_MS, period_ms);
    return member->refuses_until_ms > member->asked_ms ? lesser(due_ms, member->refuses_until_ms) : due_ms;
}

static void ask(struct group *group, struct member *member)
{
    int64_t life_ms = OPINION_LIFE * group->supervisor->options.periods.ask_ms;
    if (member->opinion_ms && group_due(group, member->opinion_ms + life_ms)) {
        member->says_down = false;
        member->opinion_ms = 0;
    }
    if (group->failover.phase == PHASE_IDLE && member->peer->link.state == LINK_UP && !member->questions_pending &&
        group_due(group, next_question_ms(group, member)))
        member_ask(group, member, INTENT_OPINION, group->supervisor->current_epoch);
}

void opinions_advance(struct group *group)
{
    struct doubt *doubt = &group->doubt;
    if (!doubt->cause)
        return;
    FOR_EACH (member, group->members)
        ask(group, member);
    int agreeing = opinions_agreeing(group);
    bool agreed = agreeing >= group->settings.quorum;
    if (agreed == (doubt->odown_ms != 0))
        return;
    doubt->odown_ms = agreed ? group_now(group) : 0;
    if (agreed)
        announce_with(group, EVENT_ODOWN, &group->primary->link, "#quorum %d/%d", agreeing,
                      (int)group->settings.quorum);
    else
        announce(group, EVENT_ODOWN_OVER, &group->primary->link);
}

static void record(struct group *group, struct member *member, const struct ticket *ticket, const struct answer *answer)
{
    if (ticket->intent == INTENT_CLAIM) {
        bool granted = answer->detailed && answer->refusal == REFUSAL_NONE;
        member->claims_until_ms =
            granted && ticket->asked_ms >= group->repair.taken_ms ? ticket->asked_ms + LEASE_COUNTED_MS : 0;
        return;
    }
    member->refusal = answer->refusal == REFUSAL_EPOCH ? REFUSAL_NONE : answer->refusal;
    member->refuses_until_ms = answer->wait_ms ? group_now(group) + answer->wait_ms : 0;
    if (ticket->intent == INTENT_OPINION)
        member->latency_ms = group_now(group) - ticket->asked_ms;
    /* One that has a new primary says nothing of the old, and its hello is on the way. */
    if (group->doubt.cause && ticket->asked_ms >= group->doubt.evidence_ms && answer->refusal != REFUSAL_STALE) {
        member->says_down = answer->down;
        member->opinion_ms = group_now(group);
    }
}

void opinion_answered(struct supervisor *supervisor, struct peer *peer, const struct input *input)
{
    const struct ticket *ticket = &input->answered.ticket;
    const struct answer *answer = input->answered.answer;
    struct group *group = directory_by_serial(supervisor, ticket->group_serial);
    struct member *member = group ? member_of(group, peer) : nullptr;
    if (!member)
        return;
    group_touch(group);
    member->questions_pending -= member->questions_pending > 0;
    if (answer && answer->leader_epoch > 0 && epoch_is_plausible(supervisor, answer->leader_epoch)) {
        TEXT_SET(member->voted_for, answer->leader);
        member->voted_epoch = answer->leader_epoch;
        epoch_raise(supervisor, answer->leader_epoch);
    }
    if (ticket->config_epoch != group->config_epoch || ticket->intent == INTENT_RELEASE)
        return;
    if (answer && answer->detailed && answer->config_epoch < group->config_epoch)
        member->hello_ms = 0;
    if (answer)
        record(group, member, ticket, answer);
    if (ticket->intent == INTENT_FAILOVER || ticket->intent == INTENT_SWITCHOVER)
        campaign_answered(group, member, ticket, answer);
}
