/* One webhook's durable queue, and its ledger of what the fleet has delivered.
 *
 * A topic goes through numbered steps: a problem begins at an odd step and ends at the next, and what happens once is
 * step 2. Members count alike, and catch up from each other's deliveries, so topic and step name a message across the
 * fleet. Changes go to the journal, and the owner commits it. */
#pragma once

#include "notify/report.h"

#include <uthash.h>

struct journal;

enum {
    MAX_QUEUE = 10000,
    MESSAGE_ID_SIZE = 64,
};

constexpr int64_t MAX_STEP = INT64_C(1) << 40;

struct stage {
    struct topic topic;
    int64_t step;
};

enum message_state {
    MESSAGE_WAITING,
    MESSAGE_ASKING, /* whether another member has it in hand */
    MESSAGE_READY,  /* this member has it in hand */
    MESSAGE_SENDING,
};

struct message {
    struct stage stage;
    const char *type;
    char *route;   /* as in struct report */
    unsigned lane; /* messages of one lane go out in order */
    int64_t created_wall_ms;
    struct message *prev, *next;
    struct message *same_topic; /* the next that was queued */
    UT_hash_handle hh;          /* of the first of its topic */

    /* The rest is the owner's, and starts as zeros. */
    enum message_state state;
    int attempts;
    int64_t due_ms;
    int64_t asking_since_ms;
    uint64_t consents; /* a bit for each member, by its place in the group */
};

struct outbox {
    struct journal *journal;
    char tag[sizeof "0123456789ab"]; /* stands for the webhook's name in keys and notes */
    struct message *messages;        /* oldest first */
    struct message *by_topic;
    size_t count;
    unsigned ledger_writes;
};

/* Takes up the messages that the journal holds for this webhook. */
void outbox_init(struct outbox *outbox, struct journal *journal, const char *name);
void outbox_free(struct outbox *outbox);

/* Removes from the journal what belongs to none of these, and returns how many messages that was. */
size_t outbox_remove_others(struct journal *journal, struct outbox *const *outboxes, size_t count);

/* Null if the report is no news: it was queued or delivered before, or ends a problem that was never told. Also null,
 * with *full set, if the journal has no room. */
struct message *outbox_add(struct outbox *outbox, const struct report *report, bool *full);
void outbox_remove(struct outbox *outbox, struct message *message);

/* The first message of the topic, or null. */
struct message *outbox_find(const struct outbox *outbox, const struct topic *topic);

/* A new reference to its report. */
json_t *outbox_read(const struct outbox *outbox, const struct message *message);

/* The last step that any member is known to have delivered, or 0. */
int64_t outbox_delivered(const struct outbox *outbox, const struct topic *topic);
void outbox_note_delivered(struct outbox *outbox, const struct stage *stage);

/* Whether this member has told of the problem, and not of its end. */
bool outbox_is_open(const struct outbox *outbox, const struct topic *topic);

const char *stage_id(const struct stage *stage, char id[MESSAGE_ID_SIZE]);
