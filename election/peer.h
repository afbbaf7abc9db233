/* Other supervisors. One link serves a peer for all groups; a member is that peer's place in one group. */
#pragma once

#include "election/io.h"

struct peer {
    struct link link;
    char id[ID_SIZE];
    bool picket;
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
    int64_t hello_ms; /* ours to it */

    bool says_down;
    int64_t opinion_ms;
    char voted_for[ID_SIZE]; /* empty if unknown */
    int64_t voted_epoch;
    enum refusal refusal;
    int64_t refuses_until_ms;
    int64_t asked_ms;
    int questions_pending;

    int64_t backs_until_ms;  /* its lease to us in this round, by our clock */
    bool declined;           /* it refused us in this round */
    int64_t claims_until_ms; /* it leaves repairs to us */
};
