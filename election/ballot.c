/* This supervisor as a voter: answering the other members' questions. */
#include "election/core.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    HOLD_ANSWER_MS = 1000, /* everything behind a held answer on its connection waits too, pings included */
    MAX_HELD_ANSWERS = 4 * MAX_GROUPS,
};

/* An answer that waits for the vote in it to be saved. */
struct held_answer {
    struct held_answer *prev, *next;
    uint64_t caller;
    uint64_t group_serial;
    uint64_t save;
    int64_t epoch;
    int64_t asked_ms;
    bool detailed;
};

static bool is_self(const struct group *group, const char *id)
{
    return strcmp(id, group->supervisor->options.id) == 0;
}

bool ballot_backs_another(const struct group *group)
{
    return group->ballot.lease_until_ms > group_now(group) && !is_self(group, group->ballot.leader);
}

void ballot_cast(struct group *group, const char *leader, int64_t epoch)
{
    group->ballot.epoch = epoch;
    TEXT_SET(group->ballot.leader, leader);
    group_owner(group)->ballot.epoch = greater(group_owner(group)->ballot.epoch, epoch);
    group->ballot.save = save_request(group->supervisor, group);
}

void ballot_advance(struct group *group)
{
    struct ballot *ballot = &group->ballot;
    if (!ballot->save || group->supervisor->saves_done < ballot->save)
        return;
    ballot->save = 0;
    ballot->granted_epoch = ballot->epoch;
    TEXT_SET(ballot->granted_leader, ballot->leader);
    announce_plain(group->supervisor, group, EVENT_VOTE, memory_format("%s %" PRId64, ballot->leader, ballot->epoch),
                   nullptr);
}

enum refusal ballot_refusal(const struct group *group, const char *asker, enum intent intent, int64_t *wait_ms)
{
    const struct supervisor *supervisor = group->supervisor;
    const struct ballot *ballot = &group->ballot;
    if (supervisor->options.observe ||
        (group->shard && group->settings.cluster_failover == CLUSTER_FAILOVER_OBSERVE && intent != INTENT_SWITCHOVER))
        return REFUSAL_OBSERVER;
    *wait_ms = greater(ballot->opens_ms - supervisor->now_ms, 0);
    if (*wait_ms || group->blank)
        return REFUSAL_STARTING;
    if (intent != INTENT_SWITCHOVER && hold_applies(group))
        return REFUSAL_HELD;
    if (supervisor->cannot_save)
        return REFUSAL_CANNOT_SAVE;
    *wait_ms = strcmp(ballot->leader, asker) != 0 ? greater(ballot->lease_until_ms - supervisor->now_ms, 0) : 0;
    return *wait_ms || group->failover.phase != PHASE_IDLE ? REFUSAL_LEASED : REFUSAL_NONE;
}

/* The group is null if the question is about none that we know. */
static void reply(struct supervisor *supervisor, const struct group *group, uint64_t caller, struct answer answer,
                  bool with_vote)
{
    if (group) {
        answer.config_epoch = group_newest_epoch(group);
        answer.down &= group->doubt.cause && !group->succession.node && !supervisor->tilt_ms;
    }
    if (group && (with_vote || answer.detailed)) {
        /* A Picket is told the highest epoch that is of no more use to it. */
        bool shows_grant = !answer.detailed || group->ballot.granted_epoch == group->ballot.epoch;
        TEXT_SET(answer.leader, shows_grant ? group->ballot.granted_leader : "");
        answer.leader_epoch = shows_grant ? group->ballot.granted_epoch : group->ballot.epoch;
    }
    const struct answer *kept = effect_keep_copy(supervisor, &answer, sizeof answer);
    struct effect *effect = effect_add(supervisor, EFFECT_ANSWER, nullptr);
    effect->reply.caller = caller;
    effect->reply.answer = kept;
}

static void hold(struct group *group, const struct question *question, uint64_t caller)
{
    struct held_answer *held = memory_new(sizeof *held);
    held->caller = caller;
    held->group_serial = group->serial;
    held->save = group->ballot.save;
    held->epoch = question->epoch;
    held->asked_ms = group_now(group);
    held->detailed = question->detailed;
    DL_APPEND(group->supervisor->held_answers, held);
    group->supervisor->held_count++;
}

static void release(struct supervisor *supervisor, struct held_answer *held, bool save_failed)
{
    const struct group *group = directory_by_serial(supervisor, held->group_serial);
    struct answer answer = {.down = group != nullptr, .detailed = held->detailed};
    answer.refusal = !group                               ? REFUSAL_UNKNOWN
                     : group->ballot.epoch != held->epoch ? REFUSAL_EPOCH
                     : save_failed                        ? REFUSAL_CANNOT_SAVE
                                                          : REFUSAL_NONE;
    reply(supervisor, group, held->caller, answer, true);
    DL_DELETE(supervisor->held_answers, held);
    supervisor->held_count--;
    free(held);
}

int64_t ballot_release_answers(struct supervisor *supervisor, bool save_failed)
{
    FOR_EACH_SAFE (held, supervisor->held_answers) {
        if (!save_failed && held->save > supervisor->saves_done && supervisor->now_ms < held->asked_ms + HOLD_ANSWER_MS)
            return held->asked_ms + HOLD_ANSWER_MS;
        release(supervisor, held, save_failed);
    }
    return FOREVER_MS;
}

void ballot_free_answers(struct supervisor *supervisor)
{
    FOR_EACH_SAFE (held, supervisor->held_answers)
        free(held);
}

/* Two candidates would block each other, so one gives way: a Picket to an earlier one, and to stock, which never does.
 */
static void give_way(struct group *group, const struct question *question)
{
    const struct failover *failover = &group->failover;
    if (failover->phase == PHASE_STANDING && question->epoch > failover->epoch &&
        (!question->detailed || failover->stands_last || strcmp(question->asker, group->supervisor->options.id) < 0))
        campaign_end(group);
}

static enum refusal vote(struct group *group, const struct question *question, int64_t *wait_ms)
{
    struct ballot *ballot = &group->ballot;
    if (!epoch_is_plausible(group->supervisor, question->epoch) || is_self(group, question->asker))
        return REFUSAL_EPOCH;
    if (!group->supervisor->options.observe)
        epoch_raise(group->supervisor, question->epoch);
    bool renewal = question->epoch == ballot->epoch && strcmp(question->asker, ballot->leader) == 0;
    if (question->epoch <= group_newest_epoch(group) || (!renewal && question->epoch <= ballot->epoch))
        return REFUSAL_EPOCH;
    /* Stock goes on asking long after it has lost, so its lease is not renewed. */
    if (renewal && !question->detailed)
        return REFUSAL_NONE;
    if (renewal && ballot->save && group->supervisor->cannot_save)
        return REFUSAL_CANNOT_SAVE;
    if (!renewal) {
        give_way(group, question);
        enum refusal refusal = ballot_refusal(group, question->asker, question->intent, wait_ms);
        if (refusal)
            return refusal;
        ballot_cast(group, question->asker, question->epoch);
    }
    ballot->lease_until_ms = group_now(group) + (question->detailed ? LEASE_MS : STOCK_LEASE_MS);
    return REFUSAL_NONE;
}

static void take_back(struct group *group, const struct question *question)
{
    struct ballot *ballot = &group->ballot;
    if (question->epoch == 0 && strcmp(group->repair.holder, question->asker) == 0)
        group->repair.holder_until_ms = lesser(group->repair.holder_until_ms, group_now(group));
    if (question->epoch == 0)
        return;
    if (question->epoch == ballot->epoch && strcmp(ballot->leader, question->asker) == 0)
        ballot->lease_until_ms = lesser(ballot->lease_until_ms, group_now(group));
    FOR_EACH (member, group->members)
        if (member->refusal == REFUSAL_LEASED)
            member->asked_ms = 0;
}

static enum refusal compare_configurations(struct group *group, const struct question *question, bool *same_primary)
{
    const struct node *primary = group->succession.node ? group->succession.node : group->primary;
    *same_primary = node_is_at(primary, &question->primary);
    if (!question->detailed)
        return *same_primary ? REFUSAL_NONE : REFUSAL_STALE;
    struct member *asker = member_find(group, question->asker);
    if (question->config_epoch < group_newest_epoch(group)) {
        if (asker && !group->succession.node)
            asker->hello_ms = 0;
        return REFUSAL_STALE;
    }
    /* An election is how two primaries in one epoch are settled, so a vote does not need the same one. */
    bool settles = !group->shard && question->intent == INTENT_SWITCHOVER && group_find_node(group, &question->primary);
    return question->config_epoch == group_newest_epoch(group) && (*same_primary || settles) ? REFUSAL_NONE
                                                                                             : REFUSAL_UNKNOWN;
}

static enum refusal compare_rosters(struct group *group, const struct question *question)
{
    struct member *asker = member_find(group, question->asker);
    bool is_behind = question->detailed && question->roster_stage < roster_stage(&group->roster);
    if (asker && is_behind)
        asker->roster_owed = true;
    bool is_out = roster_has_retired(&group->roster, question->asker) ||
                  (!question->detailed && question->asker[0] && strcmp(question->asker, group->roster.pending) == 0);
    return is_behind || is_out ? REFUSAL_RETIRED : REFUSAL_NONE;
}

/* A question tells the asker's own opinion. If we do not share it yet, we look for ourselves. */
static void hear(struct group *group, const struct question *question)
{
    if (question->detailed && !question->down)
        return;
    if (!group->doubt.cause) {
        link_probe(group->supervisor, &group->primary->link);
        if (group->primary->info_asked_ms < group_now(group))
            node_refresh(group->primary, supervisor_stamp(group->supervisor));
        return;
    }
    FOR_EACH (member, group->members) {
        /* Stock does not say who asks. */
        bool may_be_asker = question->detailed ? strcmp(member->peer->id, question->asker) == 0 : !member->peer->picket;
        if (may_be_asker && !member->says_down && member->asked_ms < group_now(group))
            member->asked_ms = 0;
    }
}

void ballot_question(struct supervisor *supervisor, const struct question *question, uint64_t caller)
{
    struct group *group = question->detailed ? supervisor_find_group(supervisor, slice_of(question->group))
                                             : directory_by_address(supervisor, &question->primary);
    /* Members may differ on a shard's name for a moment, so it goes by its cluster and its primary. */
    if (group && group->cluster)
        group = cluster_find_node(group, &question->primary);
    struct answer answer = {.detailed = question->detailed, .refusal = REFUSAL_UNKNOWN};
    bool wants_vote = question->intent == INTENT_FAILOVER || question->intent == INTENT_SWITCHOVER;
    if (!group) {
        reply(supervisor, nullptr, caller, answer, false);
        return;
    }
    group_touch(group);
    answer.refusal = compare_configurations(group, question, &answer.down);
    answer.down &= !answer.refusal;
    if (!answer.refusal)
        answer.refusal = compare_rosters(group_owner(group), question);
    if (question->intent == INTENT_RELEASE)
        take_back(group, question);
    else if (answer.down)
        hear(group, question);
    if (answer.refusal || question->intent == INTENT_RELEASE) {
        reply(supervisor, group, caller, answer, false);
        return;
    }
    answer.refusal = wants_vote ? vote(group, question, &answer.wait_ms)
                     : question->intent == INTENT_CLAIM
                         ? claim_grant(group, question->asker, &answer.wait_ms)
                         : ballot_refusal(group, question->asker, INTENT_FAILOVER, &answer.wait_ms);
    if (question->intent == INTENT_CLAIM && !answer.refusal)
        group->repair.holder_confirmed = question->epoch > 0;
    if (wants_vote && !answer.refusal && group->ballot.save && supervisor->held_count < MAX_HELD_ANSWERS)
        hold(group, question, caller);
    else
        reply(supervisor, group, caller, answer, wants_vote);
}
