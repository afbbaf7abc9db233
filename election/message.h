/* What supervisors say to each other. Stock Sentinel's two messages carry everything; Pickets add fields at the end.
 *
 *   greeting  PING picket:1      A Picket answers with the bulk "picket:1:<its id>"; stock echoes or refuses.
 *   question  SENTINEL is-master-down-by-addr <host> <port> <epoch> <id or *> [<details> <group>]
 *   answer    [down, leader or *, leader epoch] and, if the question had details, a bulk of details
 *   hello     PUBLISH __sentinel__:hello <eight fields>
 *   note      PUBLISH __sentinel__:hello "picket <kind> <id> ...", sent only straight to a Picket
 *
 * Details and notes are words separated by one blank. A reader ignores a kind of note that it does not know, and
 * details after those that it knows. */
#pragma once

#include "base/address.h"
#include "election/limits.h"

#define HELLO_CHANNEL "__sentinel__:hello"
#define GREETING "picket:1"

enum intent {
    INTENT_OPINION,    /* is it down? */
    INTENT_FAILOVER,   /* a vote, to replace a primary that is down */
    INTENT_SWITCHOVER, /* a vote, to move a primary on the operator's order */
    INTENT_RELEASE,    /* the asker has given its round up */
    INTENT_CLAIM,      /* the asker wants to be the one that repairs the group's other nodes.
                          The epoch is 1 if it has a majority for that already, else 0 */
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNKNOWN,     /* no such group, or it has another primary here */
    REFUSAL_STALE,       /* the asker's configuration is older */
    REFUSAL_EPOCH,       /* already voted in that epoch or a later one */
    REFUSAL_LEASED,      /* backing someone else */
    REFUSAL_STARTING,    /* just started */
    REFUSAL_CANNOT_SAVE, /* the disk refused the vote */
    REFUSAL_HELD,        /* the operator holds the group */
    REFUSAL_RETIRED,     /* the asker is retired, or its roster is out of date */
    REFUSAL_OBSERVER,    /* this process only watches */
};

struct question {
    struct address primary;
    int64_t epoch;
    char asker[ID_SIZE]; /* stock gives it only when it wants a vote; else empty */
    enum intent intent;
    bool detailed; /* between Pickets: the fields below count */
    char group[MAX_GROUP_NAME + 1];
    int64_t config_epoch;
    bool down; /* the asker's own opinion */
    int64_t roster_stage;
};

struct answer {
    bool down;
    char leader[ID_SIZE]; /* empty for * */
    int64_t leader_epoch;
    bool detailed;
    enum refusal refusal; /* of what was asked; for an opinion, what a request for a vote would meet */
    int64_t wait_ms;      /* until that refusal ends, if known */
    int64_t config_epoch;
};

enum {
    QUESTION_WORDS = 6,
    DETAILS_SIZE = 96
};

/* The arguments after the subcommand's name. They point into this and into the question. */
struct question_words {
    struct slice words[QUESTION_WORDS];
    size_t count;
    char port[8];
    char epoch[24];
    char details[DETAILS_SIZE];
};

void question_format(const struct question *question, struct question_words *out);

/* Takes 4 or 6 words. False if a number or the details are malformed. An unusable host, port or id is not an error:
 * as with stock, it names no group or asks for no vote. */
bool question_parse(const struct slice *words, size_t count, struct question *question);

void answer_format_details(const struct answer *answer, char details[DETAILS_SIZE]);

/* details.data is null when the reply had three elements. False if it makes no sense. */
bool answer_parse(int64_t down, struct slice leader, int64_t leader_epoch, struct slice details, struct answer *answer);

const char *refusal_describe(enum refusal refusal);

struct hello {
    struct address sender;
    char id[ID_SIZE];
    int64_t current_epoch;
    struct slice group;
    struct address primary;
    int64_t config_epoch;
};

bool hello_parse(struct slice text, struct hello *hello);

/* Forty printable characters with no blank or comma. */
bool id_parse(struct slice text, char id[ID_SIZE]);

/* A whole number from 0 to most. */
bool count_parse(struct slice text, int64_t most, int64_t *value);
