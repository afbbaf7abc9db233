/* Who votes for a group. */
#include "election/core.h"

#include <stdlib.h>
#include <utlist.h>

struct member *member_find(const struct group *group, const char *id)
{
    FOR_EACH (member, group->members)
        if (strcmp(member->peer->id, id) == 0)
            return member;
    return nullptr;
}

struct member *member_of(const struct group *group, const struct peer *peer)
{
    struct member *member;
    DL_SEARCH_SCALAR(group->members, member, peer, peer);
    return member;
}

static struct peer *peer_by_id(const struct supervisor *supervisor, const char *id)
{
    FOR_EACH (peer, supervisor->peers)
        if (strcmp(peer->id, id) == 0)
            return peer;
    return nullptr;
}

static struct peer *peer_at(const struct supervisor *supervisor, const struct address *address)
{
    FOR_EACH (peer, supervisor->peers)
        if (!peer->displaced && link_is_at(&peer->link, address))
            return peer;
    return nullptr;
}

static struct peer *peer_new(struct supervisor *supervisor, const char *id, const struct address *address)
{
    int count;
    struct peer *peer;
    DL_COUNT(supervisor->peers, peer, count);
    if (count >= MAX_PEERS)
        return nullptr;
    peer = memory_new(sizeof *peer);
    link_init(supervisor, &peer->link, address);
    peer->link.peer = peer;
    peer->displaced = peer_at(supervisor, address) != nullptr;
    peer->down_after_ms = MAX_DURATION_MS;
    TEXT_SET(peer->id, id);
    DL_APPEND(supervisor->peers, peer);
    supervisor->peers_wake_ms = 0;
    return peer;
}

struct member *member_add(struct group *group, const char *id, const struct address *address)
{
    if (group_strength(group).voters > MAX_MEMBERS)
        return nullptr;
    struct peer *peer = peer_by_id(group->supervisor, id);
    peer = peer ? peer : peer_new(group->supervisor, id, address);
    if (!peer)
        return nullptr;
    peer->groups++;
    peer->down_after_ms = lesser(peer->down_after_ms, group->settings.down_after_ms);
    struct member *member = memory_new(sizeof *member);
    member->peer = peer;
    member->joined_ms = group_now(group);
    member->roster_owed = true;
    roster_drop_unmet(&group->roster, id);
    DL_APPEND(group->members, member);
    return member;
}

void member_remove(struct group *group, struct member *member)
{
    struct supervisor *supervisor = group->supervisor;
    struct peer *peer = member->peer;
    DL_DELETE(group->members, member);
    free(member);
    if (--peer->groups > 0)
        return;
    effect_add(supervisor, EFFECT_FORGET, &peer->link);
    DL_DELETE(supervisor->peers, peer);
    effect_keep(supervisor, peer);
}

/* Another process stands behind this peer now, or the same one somewhere else: what it said no longer counts. */
static int start_afresh(struct supervisor *supervisor, struct peer *peer, const struct address *address)
{
    int count = 0;
    link_close(supervisor, &peer->link);
    void *transport = peer->link.transport;
    link_init(supervisor, &peer->link, address);
    peer->link.peer = peer;
    peer->link.transport = transport;
    supervisor->peers_wake_ms = 0;
    for (struct group *group = supervisor->groups; group; group = group->by_name.next) {
        struct member *member = member_of(group, peer);
        if (!member)
            continue;
        member->opinion_ms = member->backs_until_ms = member->claims_until_ms = 0;
        member->says_down = false;
        save_request(supervisor, group);
        group_touch(group);
        count++;
    }
    return count;
}

/* The new id takes the old one's place in every group at once, so that no majority shrinks in between. */
static void replace(struct group *group, struct peer *peer, const struct hello *hello)
{
    announce_because(group, EVENT_PEER_REPLACED, &peer->link, "%s has taken its address", hello->id);
    TEXT_SET(peer->id, hello->id);
    start_afresh(group->supervisor, peer, &hello->sender);
    if (member_of(group, peer))
        announce(group, EVENT_PEER, &peer->link);
}

static void move(struct group *group, struct peer *peer, struct peer *occupant, const struct hello *hello)
{
    struct supervisor *supervisor = group->supervisor;
    if (occupant) {
        announce_because(group, EVENT_PEER_REPLACED, &occupant->link, "%s has taken its address", hello->id);
        struct address address = occupant->link.address;
        occupant->displaced = true;
        start_afresh(supervisor, occupant, &address);
    }
    peer->displaced = false;
    int groups = start_afresh(supervisor, peer, &hello->sender);
    announce_with(group, EVENT_PEER_MOVED, &group->primary->link, "ip %s port %d for %s", hello->sender.host,
                  hello->sender.port, hello->id);
    if (groups > 1)
        announce_with(group, EVENT_PEER_UPDATED, &peer->link, "%d additional matching instances", groups - 1);
}

/* Brings the peers' addresses in line with a hello. False if the hello is to be ignored. */
static bool locate(struct group *group, const struct hello *hello, bool trusted)
{
    const struct supervisor *supervisor = group->supervisor;
    struct peer *peer = peer_by_id(supervisor, hello->id);
    struct peer *occupant = peer_at(supervisor, &hello->sender);
    /* A supervisor with several interfaces gives another address on each, and any that works will do. */
    if (peer && (peer == occupant || link_seems_alive(supervisor, &peer->link)))
        return true;
    if (!trusted || (occupant && occupant->picket && link_seems_alive(supervisor, &occupant->link)))
        return false;
    if (peer)
        move(group, peer, occupant, hello);
    else if (occupant)
        replace(group, occupant, hello);
    return true;
}

struct member *member_meet(struct group *group, const struct hello *hello, bool trusted)
{
    struct supervisor *supervisor = group->supervisor;
    if ((!supervisor->options.resolve_hostnames && !address_is_numeric(hello->sender.host)) ||
        !locate(group, hello, trusted))
        return nullptr;
    struct member *member = member_find(group, hello->id);
    if (member && !member->forgotten)
        return member;
    member = member ? member : member_add(group, hello->id, &hello->sender);
    if (!member) {
        if (!group->limit_reported)
            announce_because(group, EVENT_LIMIT, &group->primary->link,
                             "supervisors beyond the first %d, or %d in all groups, are ignored", MAX_MEMBERS,
                             MAX_PEERS);
        group->limit_reported = true;
        return nullptr;
    }
    if (!member->forgotten)
        member->newcomer_ms = group_now(group);
    member->forgotten = false;
    member->hello_ms = group->primary->hello_ms = 0;
    announce(group, EVENT_PEER, &member->peer->link);
    save_request(supervisor, group);
    return member;
}

bool member_is_live(const struct member *member)
{
    return member->peer->link.state == LINK_UP && !member->sdown_ms;
}

void member_ask(struct group *group, struct member *member, enum intent intent, int64_t epoch)
{
    struct supervisor *supervisor = group->supervisor;
    if (member->peer->link.state != LINK_UP)
        return;
    struct question *question = effect_keep(supervisor, memory_new(sizeof *question));
    /* Stock finds the group by the primary that it has, so a conflict can only be settled in its terms. */
    bool in_its_terms = intent != INTENT_OPINION && member->rival && !member->peer->picket;
    question->primary = link_announced(supervisor, in_its_terms ? &member->rival->link : &group->primary->link);
    question->epoch = epoch;
    question->intent = intent;
    question->detailed = member->peer->picket;
    question->config_epoch = group->config_epoch;
    question->roster_stage = roster_stage(&group_owner(group)->roster);
    question->down = group->doubt.cause != CAUSE_NONE;
    TEXT_SET(question->asker, supervisor->options.id);
    TEXT_SET(question->group, group_owner(group)->name);
    struct effect *effect = effect_add(supervisor, EFFECT_ASK, &member->peer->link);
    effect->ask.question = question;
    effect->ask.ticket = (struct ticket){group->serial, intent, epoch, group->config_epoch, supervisor->now_ms};
    member->questions_pending++;
    if (intent != INTENT_RELEASE)
        member->asked_ms = supervisor->now_ms;
}

struct strength group_strength(const struct group *group)
{
    struct strength strength = {.voters = 1 + roster_unmet(&group_owner(group)->roster),
                                .usable = !group->supervisor->cannot_save};
    FOR_EACH (member, group->members) {
        strength.voters++;
        strength.usable += !member->sdown_ms && member->refusal != REFUSAL_CANNOT_SAVE;
    }
    strength.majority = strength.voters / 2 + 1;
    strength.needed = (int)clamp(group->settings.quorum, strength.majority, INT32_MAX);
    /* The quorum is about seeing a failure, so an order needs only the majority that keeps leaders apart. But alone
     * under a higher quorum we have yet to meet the others, and our own vote keeps nobody out. */
    strength.for_order = strength.voters > 1 ? strength.majority : strength.needed;
    return strength;
}

int group_listed_members(const struct group *group)
{
    int count = 0;
    FOR_EACH (member, group->members)
        count += !member->forgotten;
    return count;
}

static void report_majority(struct group *group)
{
    struct strength strength = group_strength(group);
    bool lacking = strength.usable < strength.needed;
    if (lacking == group->no_majority || group->blank)
        return;
    group->no_majority = lacking;
    announce_because(group, lacking ? EVENT_NO_MAJORITY : EVENT_NO_MAJORITY_OVER, &group->primary->link,
                     "%d of %d supervisors can vote, and a failover needs %d", strength.usable, strength.voters,
                     strength.needed);
}

/* Without saved state we may have voted before, in any epoch that has been used. */
static void end_blankness(struct group *group)
{
    int heard = 1;
    FOR_EACH (member, group->members)
        heard += member->heard_ms != 0;
    struct strength strength = group_strength(group);
    if (heard < greater(2, strength.needed) &&
        !group_due(group, group->added_ms + 2 * group->supervisor->options.periods.publish_ms))
        return;
    group->blank = false;
    if (group->ballot.epoch < group->supervisor->current_epoch) {
        group->ballot.epoch = group->supervisor->current_epoch;
        group->ballot.leader[0] = '\0';
    }
    save_request(group->supervisor, group);
}

void members_recheck(struct group *group)
{
    FOR_EACH (member, group->members) {
        /* Only an answer tells that its disk works again. */
        if (member->refusal == REFUSAL_CANNOT_SAVE && !member->questions_pending && member_is_live(member) &&
            group_due(group, member->asked_ms + group->supervisor->options.periods.ask_ms))
            member_ask(group, member, INTENT_OPINION, group->supervisor->current_epoch);
    }
}

void members_advance(struct group *group)
{
    if (group->blank)
        end_blankness(group);
    if (group->supervisor->tilt_ms)
        return;
    FOR_EACH (member, group->members) {
        group_watch(group, &member->peer->link, &member->sdown_ms, !member->forgotten);
        member->peer->suspected |= member->sdown_ms != 0;
    }
    members_recheck(group);
    report_majority(group);
}
