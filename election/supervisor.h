/* The core: every decision of one supervisor, with no I/O. Inputs go in with the time, and effects come out.
 *
 * After any call that takes now_ms, carry out every effect from supervisor_next_effect in order, and arrange an
 * INPUT_TIME for supervisor_wake_ms. While carrying out an effect, do not call the core again. now_ms is monotonic and
 * at least CLOCK_ORIGIN_MS. Everyone may read these structures; only the core writes them, except where noted. */
#pragma once

#include "base/error.h"
#include "election/cluster.h"
#include "election/record.h"

enum simulated_failure {
    CRASH_AFTER_ELECTION = 1,
    CRASH_AFTER_PROMOTION = 2
};

/* Places the nodes that match a CIDR block or a host glob. The first rule that matches counts. */
struct zone_rule {
    const char *zone;
    const char *pattern;
};

/* The owner may change these between calls, except the id. */
struct supervisor_options {
    char id[ID_SIZE];
    char announce_host[HOST_SIZE]; /* empty for the local address of each connection */
    uint16_t announce_port;
    bool announce_hostnames;
    bool resolve_hostnames; /* if not, a hello or a replica that comes with a name is ignored */
    bool observe;           /* never vote, say hello or reconfigure */
    unsigned simulated_failures;
    struct periods periods;
    const struct zone_rule *zone_rules; /* borrowed */
    size_t zone_rule_count;
    int64_t unix_offset_ms; /* wall time less the core's time; only for the end of a hold in a record */
};

/* An array of pointers that grows. */
struct pointers {
    void **items;
    size_t count, room;
};

struct supervisor {
    struct supervisor_options options;
    int64_t now_ms;
    int64_t current_epoch;
    struct group *groups; /* by name, in the order added: HASH_ITER(by_name, ...), HASH_CNT(by_name, ...) */
    struct peer *peers;
    int64_t tilt_ms; /* since when, or 0 */
    int64_t tilts;
    bool cannot_save;
    uint64_t saves_begun, saves_done; /* numbers; done is the last that succeeded */

    /* The rest is the core's own. */
    int64_t lost_leases_ms; /* when the last lease ends that no group remembers */
    int64_t stalled_ms;     /* in all */
    int64_t wake_ms;
    int64_t peers_wake_ms;
    int64_t doubted_groups;
    int64_t standing_epoch; /* shared by the groups that fail together */
    uint64_t random;
    uint64_t stamps, serials, tilt_stamp;
    struct group *groups_by_serial;
    struct address_entry *groups_by_address;
    struct pointers schedule; /* a heap of groups by wake_ms */
    struct pointers touched;
    struct pointers unsaved, saving;
    bool save_wanted, save_under_way;
    int64_t save_retry_ms;
    struct held_answer *held_answers;
    size_t held_count;
    struct effect *effects;
    size_t effect_count, effect_room, effects_taken;
    struct pointers garbage, removed_groups;
};

struct supervisor *supervisor_new(const struct supervisor_options *options, int64_t current_epoch, uint64_t seed,
                                  int64_t now_ms);

/* Emits nothing: free the links' transports first. */
void supervisor_free(struct supervisor *supervisor);

/* Applies one input. Never blocks and never fails. */
void supervisor_step(struct supervisor *supervisor, const struct input *input, int64_t now_ms);
bool supervisor_next_effect(struct supervisor *supervisor, struct effect *effect);
int64_t supervisor_wake_ms(const struct supervisor *supervisor);

struct group *supervisor_find_group(const struct supervisor *supervisor, struct slice name);

/* The first group with that serial or a later one, or null: for a walk that pauses while groups come and go. */
const struct group *supervisor_group_from(const struct supervisor *supervisor, uint64_t serial);

/* The operator's orders. A shard takes only a switchover, and its cluster all the others. */

/* Copies its arguments. `remembered` says that the record comes from saved state, so it holds every vote ever given.
 * Null if the name is taken, empty or too long, or there are too many groups. */
struct group *supervisor_add_group(struct supervisor *supervisor, const char *name,
                                   const struct group_settings *settings, const struct group_record *record,
                                   bool remembered, int64_t now_ms, struct error *error);
void supervisor_remove_group(struct group *group, int64_t now_ms);
void supervisor_reset_group(struct group *group, int64_t now_ms);

/* Call after changing group->settings. Emits +set with "<option> <shown>", and asks for a save. */
void supervisor_note_setting(struct group *group, const char *option, const char *shown, int64_t now_ms);

/* New credentials or command names: for the nodes of one group, or for the peers if group is null. */
void supervisor_reconnect(struct supervisor *supervisor, struct group *group, int64_t now_ms);

/* Refuses votes for an automatic failover for so long; 0 releases. */
void supervisor_hold(struct group *group, int64_t duration_ms, int64_t now_ms);

/* Drops a replica or a member at once. It is learnt again if it is still there. */
bool supervisor_forget_replica(struct group *group, const struct address *address, int64_t now_ms, struct error *error);
bool supervisor_forget_member(struct group *group, const char *id, int64_t now_ms, struct error *error);

enum switchover_reply {
    SWITCHOVER_STARTED,
    SWITCHOVER_IN_PROGRESS,
    SWITCHOVER_NO_REPLICA
};

/* SENTINEL FAILOVER. Target and zone may be null. It ends with +switch-master or a -failover-abort-* event. */
enum switchover_reply supervisor_switch_over(struct group *group, const struct address *target, const char *zone,
                                             int64_t now_ms, struct error *why_not);

/* The same, but with no majority it is given up instead of forced. */
enum switchover_reply supervisor_switch_over_unforced(struct group *group, const struct address *target,
                                                      const char *zone, int64_t now_ms, struct error *why_not);

/* Saving. One save is under way at a time, and holds whatever changed since the last one that succeeded. */

struct save {
    uint64_t number;
    int64_t current_epoch;
    struct group *const *groups; /* changed: take their records before the next call */
    size_t group_count;
};

/* After EFFECT_SAVE. Emits nothing. Report the end with INPUT_SAVED. */
struct save supervisor_begin_save(struct supervisor *supervisor);

/* For a change made outside the core; group may be null. Returns the number of the save that will hold it. */
uint64_t supervisor_request_save(struct supervisor *supervisor, struct group *group, int64_t now_ms);
