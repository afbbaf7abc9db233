/* What the parts of the core share. Nothing outside election/ includes this.
 *
 * The core is level-triggered. An input only records what was learnt and touches its group. Then group_advance runs
 * every part over the group, and each part does what the facts now call for. A part that waits for a time asks
 * group_due, which also books the wake-up. */
#pragma once

#include "base/memory.h"
#include "election/supervisor.h"

enum {
    LEASE_MS = 1000,
    STOCK_LEASE_MS = 3000,
    LEASE_COUNTED_MS = 900, /* by the holder, whose clock may be slower than the voter's */
    LEASE_RENEWAL_MS = 250,
    PATIENCE_MS = 500, /* for a node that is connected and does not answer */
};

static inline int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return lesser(greater(value, low), high);
}

static inline int64_t group_now(const struct group *group)
{
    return group->supervisor->now_ms;
}

/* Periodic work falls on a common beat, so that an idle process wakes seldom and writes to a peer in one go. */
static inline int64_t next_beat(int64_t after_ms, int64_t period_ms, int64_t phase_ms)
{
    return after_ms - (after_ms - phase_ms) % period_ms + period_ms;
}

/* effects.c */

void pointers_add(struct pointers *pointers, void *item);
void pointers_remove(struct pointers *pointers, const void *item);

/* Good until the next effect is added. */
struct effect *effect_add(struct supervisor *supervisor, enum effect_type type, struct link *link);

/* Frees the block once the effects have been carried out. Returns it. */
void *effect_keep(struct supervisor *supervisor, void *block);
void *effect_keep_copy(struct supervisor *supervisor, const void *data, size_t size);
void effects_free(struct supervisor *supervisor);

/* Greater than any before. It orders requests and events within one millisecond. */
uint64_t supervisor_stamp(struct supervisor *supervisor);
int64_t supervisor_random(struct supervisor *supervisor, int64_t below);

/* event.c. The subject of an event is the node or peer behind the link. */

void announce(struct group *group, enum event_type type, const struct link *link);
[[gnu::format(printf, 4, 5)]] void announce_because(struct group *group, enum event_type type, const struct link *link,
                                                    const char *reason, ...);

/* With stock's words after the subject. */
[[gnu::format(printf, 4, 5)]] void announce_with(struct group *group, enum event_type type, const struct link *link,
                                                 const char *suffix, ...);

/* Takes the payload and the reason over. The group and the reason may be null. */
struct event *announce_plain(struct supervisor *supervisor, struct group *group, enum event_type type, char *payload,
                             char *reason);

/* Reports a refused command, unless the same link was reported a moment ago. */
void announce_refusal(struct group *group, const struct link *link, const char *command, const char *reason);
struct address_text node_name(const struct node *node);

/* schedule.c */

void schedule_add(struct group *group);
void schedule_remove(struct group *group);
void schedule_touch_due(struct supervisor *supervisor);
void schedule_run(struct supervisor *supervisor);
int64_t schedule_next_ms(const struct supervisor *supervisor);

/* The group is to advance before this step ends. */
void group_touch(struct group *group);

/* Whether the time has come. If not, the group will advance again when it has. Only while it advances. */
bool group_due(struct group *group, int64_t time_ms);
int64_t group_phase_ms(const struct group *group);
/* How much longer each step may take, because other groups have failed too. */
int64_t group_crowd_ms(const struct group *group);

/* directory.c */

void directory_add(struct group *group);
void directory_remove(struct group *group);

/* Takes the name over. */
void directory_rename(struct group *group, char *name);

/* After the primary, or its number, has changed. */
void directory_update(struct group *group);
struct group *directory_by_serial(const struct supervisor *supervisor, uint64_t serial);
struct group *directory_by_address(const struct supervisor *supervisor, const struct address *address);

/* save.c */

/* The group may be null. Returns the number of the save that will hold the change. */
uint64_t save_request(struct supervisor *supervisor, struct group *group);
void save_finish(struct supervisor *supervisor, bool ok, const char *why);

/* Starts a save if one is wanted and may start. Returns when it next needs a call. */
int64_t save_advance(struct supervisor *supervisor);

/* group.c */

/* Takes the name over. It has no node yet, and is neither in the directory nor in the schedule. */
struct group *group_new(struct supervisor *supervisor, char *name, const struct group_settings *settings);

/* Stops watching it and its shards. They are freed once the effects have been carried out. */
void group_discard(struct group *group);
void group_advance(struct group *group);
void group_decide(struct group *group);
void group_free(struct group *group);

/* Whether it has given no valid reply for down-after. */
bool group_finds_silent(struct group *group, const struct link *link);

/* Keeps a replica's or a member's sdown_ms, and announces each change if it is listed. */
void group_watch(struct group *group, const struct link *link, int64_t *sdown_ms, bool listed);

/* Drops a replica or a member, and says why. */
void group_drop_replica(struct node *node, const char *why);
void group_drop_member(struct group *group, struct member *member, const char *why);

/* record.c */

void group_restore(struct group *group, const struct group_record *record);

/* reports.c */

void node_input(struct node *node, const struct input *input);

/* gossip.c */

void gossip_receive(struct supervisor *supervisor, const struct input *input);
void gossip_advance(struct group *group);
void epoch_raise(struct supervisor *supervisor, int64_t epoch);
bool epoch_is_plausible(const struct supervisor *supervisor, int64_t epoch);

/* doubt.c */

void doubt_advance(struct group *group);
void doubt_clear(struct group *group);

/* Whether the primary has been out of action for down-after. */
bool doubt_is_ripe(struct group *group);

/* At least one replica is reachable, and none of those is linked to the primary. */
bool replicas_are_cut_off(const struct group *group);

/* restart.c */

void restart_advance(struct group *group);

/* Its run id is the one that the group's data is known to be with. */
bool primary_is_trusted(const struct group *group);

/* It is trusted and answers as a primary, and nothing is held against it. */
bool primary_is_sound(const struct group *group);
void primary_trust(struct group *group);

/* ballot.c */

void ballot_question(struct supervisor *supervisor, const struct question *question, uint64_t caller);
void ballot_cast(struct group *group, const char *leader, int64_t epoch);

/* Counts the vote as granted if its save is done. */
void ballot_advance(struct group *group);
bool ballot_backs_another(const struct group *group);
enum refusal ballot_refusal(const struct group *group, const char *asker, enum intent intent, int64_t *wait_ms);

/* Sends the answers that a finished save releases, or that have waited too long. Returns when it next needs a call. */
int64_t ballot_release_answers(struct supervisor *supervisor, bool save_failed);
void ballot_free_answers(struct supervisor *supervisor);

/* opinion.c */

/* Asks the members while the primary is in doubt, and declares it objectively down when enough agree. */
void opinions_advance(struct group *group);
void opinions_discard(struct group *group);
void opinion_answered(struct supervisor *supervisor, struct peer *peer, const struct input *input);

/* Supervisors that see the primary down, this one included. */
int opinions_agreeing(const struct group *group);

/* campaign.c */

void campaign_answered(struct group *group, struct member *member, const struct ticket *ticket,
                       const struct answer *answer);
void campaign_advance(struct group *group);

/* Renews the leases, and returns whether a majority's are held. */
bool campaign_renew(struct group *group);

/* Ends the round or the leadership. The leases are handed back unless a promotion may still take effect. */
void campaign_end(struct group *group);

/* The wait before acting that lets the members ahead in the order go first. */
int64_t campaign_delay_ms(const struct group *group, bool last);

/* obstacle.c */

/* What keeps this supervisor from standing for this cause. It is recorded, and reported if it lasts. */
enum obstacle obstacle_find(struct group *group, enum cause cause);
void obstacle_clear(struct group *group);

/* A hold does not stand in the way of a primary that is parked. */
bool hold_applies(const struct group *group);

/* failover.c */

void failover_begin(struct group *group);
void failover_advance(struct group *group);
void failover_enter(struct group *group, enum phase phase);
void failover_promote(struct group *group, struct node *target);
[[gnu::format(printf, 3, 4)]] void failover_abort(struct group *group, enum event_type type, const char *reason, ...);

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_REFUSED
};

/* Sends the order of this phase, again if it was lost, until the node has the role that it calls for. */
enum progress failover_order(struct group *group, struct node *node, struct order order);

/* Whether this phase has outlasted what a node that answers at all would need. */
bool failover_step_is_late(struct group *group, const struct node *node);

/* For a node that has just been promoted: if a full sync has emptied it since it was chosen, nobody may follow it. */
bool failover_abort_if_wiped(struct group *group, const struct node *node);

/* choice.c */

void choice_advance(struct group *group);

/* Whether a replica could be chosen now, going by what was last read. */
bool choice_is_possible(struct group *group);

/* Says once what an observer would do about a primary that is down. */
void choice_observe(struct group *group);

/* handover.c */

void handover_begin(struct group *group, struct node *source, struct node *target);
void handover_advance(struct group *group);

/* Gives the handover up, and leaves the best primary that can be had. The reason must outlive the failover. */
void handover_undo(struct group *group, const char *why);

/* switchover.c */

enum switchover_reply switchover_order(struct group *group, enum cause cause, const struct address *target,
                                       const char *zone, struct error *why_not);
void failback_advance(struct group *group);
void failback_count(struct group *group);

/* When an order that has not been carried out is given up. */
int64_t switchover_deadline_ms(const struct group *group, enum phase phase);

/* succession.c */

/* The source is the id of the peer that told us, or null for our own failover. */
void succession_begin(struct group *group, struct node *node, const struct outcome *outcome, const char *source);

/* The leader's note may come after another member's hello has brought its switch. */
void succession_identify(struct group *group, const struct outcome *told);
void succession_advance(struct group *group);

/* For a shard, whose cluster has the new primary on record already. */
void succession_follow(struct group *group, struct node *heir, struct outcome outcome);
int64_t group_newest_epoch(const struct group *group);

/* claim.c */

/* Whether this supervisor may repair the group now. Takes, renews and gives up the claim as `needed` says. */
bool claim_advance(struct group *group, bool needed);
enum refusal claim_grant(struct group *group, const char *asker, int64_t *wait_ms);

/* Gives the claim up, for long enough that another member takes it if one can. */
void claim_step_aside(struct group *group);

/* Some member is at work, and a majority has confirmed our configuration to it. */
bool claim_is_active(const struct group *group);

/* repair.c */

void stranger_judge(struct node *node);
void repair_advance(struct group *group);

/* repoint.c */

void repoint_begin(struct group *group, const struct node *former);

/* Follows the replicas that we have repointed, and ends our own failover when all are done. */
void repoint_advance(struct group *group);

/* Makes the node a replica of the primary, if parallel-syncs leaves room. */
void repoint(struct node *node);

/* fence.c */

/* Leaves a pause on the connection of a primary that does not answer, for it to find on waking. */
void fence_in_advance(struct node *node);

/* It holds writes that the primary lacks, or may. */
bool fence_must_salvage(const struct node *node);

/* It must pass fence_advance before it follows another. A primary always must: it may take a write at any moment. */
bool fence_is_needed(const struct node *node);

/* Keeps writes to a second primary paused, while it is not our turn to deal with it. */
void fence_hold(struct node *node);

/* Pauses and salvages. True once the node may be made a replica. */
bool fence_advance(struct node *node);
void fence_salvaged(struct node *node, const struct salvage_result *result);
void fence_cancel_salvage(struct node *node);
void fence_reset(struct node *node);
