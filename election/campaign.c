/* This supervisor as a candidate: when to stand, counting the votes, and keeping the leases. */
#include "election/core.h"

enum {
    TURN_MS = 5, /* for each live member ahead in the order, beyond the time that its messages take */
    LONGEST_TURN_MS = 250,
    SPLIT_GRACE_MS = 25, /* for the votes still out, after a refusal */
    LONGEST_JITTER_MS = 250,
    REPAIR_GRACE_MS = 1000,
    MAX_QUESTIONS_PENDING = 8,
};

static int64_t turn_ms(const struct group *group, const struct member *member)
{
    int64_t messages_ms = 2 * greater(link_round_trip_ms(&member->peer->link), member->latency_ms);
    int64_t crowd_ms = group_crowd_ms(group);
    return lesser(TURN_MS + messages_ms + crowd_ms, greater(LONGEST_TURN_MS, crowd_ms));
}

int64_t campaign_delay_ms(const struct group *group, bool last)
{
    int64_t delay_ms = 0;
    FOR_EACH (member, group->members)
        if (member->peer->picket && member_is_live(member) && member->refusal != REFUSAL_CANNOT_SAVE &&
            (last || strcmp(member->peer->id, group->supervisor->options.id) < 0))
            delay_ms += (last ? 2 : 1) * turn_ms(group, member);
    return delay_ms;
}

static enum intent intent_of(enum cause cause)
{
    return cause == CAUSE_SWITCHOVER || cause == CAUSE_FORCED || cause == CAUSE_CONFLICT ? INTENT_SWITCHOVER
                                                                                         : INTENT_FAILOVER;
}

static int votes_needed(const struct group *group)
{
    struct strength strength = group_strength(group);
    return group->switchover.cause == CAUSE_SWITCHOVER ? strength.for_order : strength.needed;
}

static int count_votes(struct group *group)
{
    int votes = !group->ballot.save && group->ballot.epoch == group->failover.epoch;
    FOR_EACH (member, group->members)
        votes += !group_due(group, member->backs_until_ms);
    return votes;
}

bool campaign_renew(struct group *group)
{
    struct failover *failover = &group->failover;
    group->ballot.lease_until_ms = group_now(group) + LEASE_MS;
    if (group_due(group, failover->asked_ms + LEASE_RENEWAL_MS)) {
        failover->asked_ms = group_now(group);
        group_due(group, failover->asked_ms + LEASE_RENEWAL_MS);
        FOR_EACH (member, group->members)
            if (member->questions_pending < MAX_QUESTIONS_PENDING)
                member_ask(group, member, intent_of(failover->outcome.cause), failover->epoch);
    }
    return failover->forced || count_votes(group) >= votes_needed(group);
}

void campaign_end(struct group *group)
{
    struct failover *failover = &group->failover;
    if (failover->phase == PHASE_IDLE)
        return;
    bool promotes = failover->phase == PHASE_DONOR || failover->phase == PHASE_PROMOTING ||
                    (failover->phase == PHASE_ROLLBACK && failover->parked);
    if (!promotes || !failover->order_sent || failover->order_settled) {
        group->ballot.lease_until_ms = lesser(group->ballot.lease_until_ms, group_now(group));
        FOR_EACH (member, group->members)
            if (member->peer->picket)
                member_ask(group, member, INTENT_RELEASE, failover->epoch);
    }
    failover->not_before_ms = greater(failover->not_before_ms, group->ballot.lease_until_ms);
    failover->source = failover->target = nullptr;
    failover->ready_ms = 0;
    failover_enter(group, PHASE_IDLE);
}

/* One epoch serves all the groups that fail together: stock, with its single counter, would refuse all but the last. */
static int64_t choose_epoch(struct group *group)
{
    struct supervisor *supervisor = group->supervisor;
    int64_t used = greater(group->ballot.epoch, group->config_epoch);
    FOR_EACH (member, group->members)
        used = greater(used, member->voted_epoch);
    if (supervisor->standing_epoch != supervisor->current_epoch || supervisor->standing_epoch <= used) {
        epoch_raise(supervisor, supervisor->current_epoch + 1);
        supervisor->standing_epoch = supervisor->current_epoch;
    }
    return supervisor->standing_epoch;
}

static void stand(struct group *group, enum cause cause)
{
    struct failover *failover = &group->failover;
    int64_t epoch = choose_epoch(group);
    if (epoch <= group->ballot.epoch)
        return; /* the epochs are used up */
    failover->epoch = epoch;
    failover->asked_ms = failover->declined_ms = 0;
    failover->forced = false;
    failover->outcome = (struct outcome){
        .epoch = epoch,
        .cause = cause,
        .led = true,
        .began_ms = group->switchover.cause ? group->switchover.ordered_ms
                    : group->doubt.cause    ? group->primary->sdown_ms
                                            : group_now(group),
        .agreed_ms = group->doubt.odown_ms,
    };
    TEXT_SET(failover->outcome.leader, group->supervisor->options.id);
    FOR_EACH (member, group->members) {
        member->backs_until_ms = 0;
        member->declined = member->backs_as_down = false;
    }
    announce_because(group, EVENT_TRY_FAILOVER, &group->primary->link, "%s", cause_describe(cause));
    ballot_cast(group, group->supervisor->options.id, epoch);
    failover_enter(group, PHASE_STANDING);
}

/* The side with a healthy primary and a majority behind it goes first. */
static bool must_settle_conflict(struct group *group)
{
    int64_t period_ms = group->supervisor->options.periods.publish_ms;
    int others = 0;
    FOR_EACH (member, group->members)
        others += member->rival && group_now(group) - member->heard_ms < 3 * period_ms;
    if (!others)
        group->doubt.conflict_ms = 0;
    else if (!group->doubt.conflict_ms)
        group->doubt.conflict_ms = group_now(group);
    struct strength strength = group_strength(group);
    int64_t periods = group->doubt.cause ? 2 : strength.voters - others >= strength.majority ? 0 : 1;
    return others && group_due(group, group->doubt.conflict_ms + periods * period_ms);
}

static enum cause reason_to_stand(struct group *group)
{
    bool conflict = must_settle_conflict(group);
    if (group->switchover.cause)
        return group->switchover.cause;
    return conflict && !group->doubt.odown_ms ? CAUSE_CONFLICT : group->doubt.cause;
}

static void consider(struct group *group)
{
    struct failover *failover = &group->failover;
    enum cause cause = reason_to_stand(group);
    enum obstacle obstacle = cause ? obstacle_find(group, cause) : OBSTACLE_NONE;
    if (group->switchover.cause && group_due(group, switchover_deadline_ms(group, PHASE_IDLE))) {
        failover_abort(group, EVENT_ABORT_NOT_ELECTED, "%s",
                       obstacle ? obstacle_describe(obstacle) : "the other supervisors did not give their votes");
        return;
    }
    if (obstacle == OBSTACLE_OBSERVING)
        choice_observe(group);
    /* A replica that the last switch has not reached yet would be left two ids behind, and need a full sync. */
    if (!cause || obstacle ||
        (group->switchover.cause && group->repair.needed_ms &&
         !group_due(group, group->switchover.ordered_ms + REPAIR_GRACE_MS))) {
        failover->ready_ms = 0;
        return;
    }
    if (!failover->ready_ms)
        failover->ready_ms = group_now(group);
    int64_t delay_ms =
        group->switchover.cause && !failover->rounds ? 0 : campaign_delay_ms(group, failover->stands_last);
    if (group_due(group, greater(failover->ready_ms, failover->not_before_ms) + delay_ms))
        stand(group, cause);
}

static void lose_round(struct group *group, const char *why)
{
    struct failover *failover = &group->failover;
    if (!group->switchover.cause)
        announce_because(group, EVENT_ABORT_NOT_ELECTED, &group->primary->link, "%s", why);
    int64_t jitter_ms = lesser(INT64_C(1) << lesser(failover->rounds++, 16), LONGEST_JITTER_MS);
    failover->not_before_ms =
        greater(failover->not_before_ms, group_now(group) + supervisor_random(group->supervisor, jitter_ms + 1));
    campaign_end(group);
}

static bool round_is_over(struct group *group)
{
    const struct failover *failover = &group->failover;
    int64_t patience = INT64_C(1) << lesser(failover->rounds, 3);
    if (failover->declined_ms &&
        group_due(group, failover->declined_ms + patience * SPLIT_GRACE_MS + campaign_delay_ms(group, true)))
        return true;
    return group_due(group, failover->phase_ms + patience * LEASE_MS);
}

static void win(struct group *group)
{
    group->failover.outcome.votes = count_votes(group);
    group->failover.outcome.votes_needed = votes_needed(group);
    failover_begin(group);
}

static void count(struct group *group)
{
    struct failover *failover = &group->failover;
    bool own_vote_is_settled = !group->ballot.save || group->supervisor->cannot_save;
    if (campaign_renew(group) && own_vote_is_settled) {
        win(group);
        return;
    }
    int possible = !group->supervisor->cannot_save;
    bool answers_due = !own_vote_is_settled;
    FOR_EACH (member, group->members) {
        bool may_back = !member->declined && !member->sdown_ms && !link_is_lost(&member->peer->link);
        possible += may_back;
        answers_due |= may_back && !member->backs_until_ms;
    }
    bool may_force = group->switchover.cause == CAUSE_SWITCHOVER && !group->switchover.refused;
    bool hopeless = possible < votes_needed(group) && !(may_force && answers_due);
    if (!hopeless && !round_is_over(group))
        return;
    if (may_force) {
        failover->forced = true;
        failover->outcome.cause = CAUSE_FORCED;
        win(group);
        return;
    }
    failover->stands_last |= !failover->declined_ms;
    lose_round(group, failover->declined_ms ? "other supervisors refused their votes" : "too few votes came in time");
}

void campaign_advance(struct group *group)
{
    const struct failover *failover = &group->failover;
    if (failover->phase == PHASE_IDLE)
        consider(group);
    if (failover->phase != PHASE_STANDING)
        return;
    if (!group->switchover.cause && failover->outcome.cause != CAUSE_CONFLICT && !group->doubt.odown_ms)
        lose_round(group, "the quorum no longer sees the primary down");
    else
        count(group);
}

static void learn_from_stock(struct group *group, const struct answer *answer)
{
    struct supervisor *supervisor = group->supervisor;
    struct failover *failover = &group->failover;
    const struct member *rival = member_find(group, answer->leader);
    if (answer->leader_epoch < failover->epoch) {
        /* Its one counter is ahead of ours, and it does not say how far. */
        epoch_raise(supervisor, failover->epoch + (INT64_C(1) << lesser(failover->rounds, 16)));
    } else if (rival && !rival->peer->picket && answer->leader_epoch > failover->rival_epoch) {
        /* A stock candidate may have won, and no lease would keep us from acting beside it. */
        failover->rival_epoch = answer->leader_epoch;
        failover->not_before_ms = group_now(group) + STOCK_LEASE_MS;
    }
}

void campaign_answered(struct group *group, struct member *member, const struct ticket *ticket,
                       const struct answer *answer)
{
    struct failover *failover = &group->failover;
    if (failover->phase == PHASE_IDLE || ticket->epoch != failover->epoch)
        return;
    member->backs_as_down = answer && answer->down;
    if (answer && answer->refusal == REFUSAL_NONE && answer->leader_epoch == failover->epoch &&
        strcmp(answer->leader, group->supervisor->options.id) == 0) {
        member->backs_until_ms = ticket->asked_ms + LEASE_COUNTED_MS;
        member->declined = false;
        return;
    }
    if (answer && answer->detailed && answer->refusal == REFUSAL_NONE)
        return; /* its disk is slow */
    member->backs_until_ms = 0;
    member->declined = true;
    if (!answer || answer->refusal == REFUSAL_CANNOT_SAVE)
        return;
    if (!failover->declined_ms)
        failover->declined_ms = group_now(group);
    group->switchover.refused = group->switchover.cause != CAUSE_NONE;
    if (!answer->detailed)
        learn_from_stock(group, answer);
}
