/* Other supervisors. One link serves a peer for all groups; a member is that peer's place in one group. */
#pragma once

#include "election/io.h"

struct peer {
    struct link link;
    char id[ID_SIZE];
    bool picket;
    bool displaced; /* another member has its address, so it is counted but not contacted */
    size_t groups;
    struct peer *prev, *next;

    int64_t down_after_ms; /* the shortest among its groups */
    bool suspected;        /* some group sees it down, and must hear of its next reply */
    int64_t refusal_reported_ms;
};

struct member {
    struct peer *peer;
    struct member *prev, *next;
    bool forgotten; /* by SENTINEL RESET: not listed, but still counted */
    int64_t sdown_ms;
    int64_t joined_ms;
    int64_t heard_ms; /* its last hello, or 0 */
    int64_t heard_config_epoch;
    const struct node *rival; /* another node of the group, if that hello named it in our epoch */
    int64_t hello_ms;         /* ours to it */

    int64_t newcomer_ms; /* when its first hello came; 0 if it was known before this process started */
    bool has_replaced;   /* as a newcomer, it has taken another's place */
    bool replaced;       /* it is down, and a newcomer has taken its place */
    bool roster_owed;
    int64_t roster_ms; /* of its last note on the roster, which said the following */
    int64_t roster_stage;
    bool shares_pending;
    bool sees_subject;

    bool says_down;
    int64_t opinion_ms;      /* of its last answer since the doubt began, or 0 */
    int64_t latency_ms;      /* of its last answer to a question that needed no save */
    char voted_for[ID_SIZE]; /* empty if unknown */
    int64_t voted_epoch;
    enum refusal refusal;
    int64_t refuses_until_ms;
    int64_t asked_ms;
    int questions_pending;

    int64_t backs_until_ms;  /* its lease to us in this round, by our clock */
    bool backs_as_down;      /* its last answer in this round said that the primary is down */
    bool declined;           /* it refused us in this round */
    int64_t claims_until_ms; /* it leaves repairs to us */
};

/* The rest is for the core. */

struct member *member_find(const struct group *group, const char *id);
struct member *member_of(const struct group *group, const struct peer *peer);

/* Null if there are too many. */
struct member *member_add(struct group *group, const char *id, const struct address *address);
void member_remove(struct group *group, struct member *member);

/* The sender of a hello, added or moved if need be. Null if it is to be ignored. */
struct member *member_meet(struct group *group, const struct hello *hello, bool trusted);

/* Connected, and not seen down. */
bool member_is_live(const struct member *member);
void member_ask(struct group *group, struct member *member, enum intent intent, int64_t epoch);
void members_advance(struct group *group);

/* The part of that which asks a member that could not save whether it can now. */
void members_recheck(struct group *group);

void peer_input(struct supervisor *supervisor, struct peer *peer, const struct input *input);
void peers_maintain(struct supervisor *supervisor);

/* After a group's down-after has changed. */
void peers_retime(struct supervisor *supervisor);
