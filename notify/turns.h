/* How the Pickets of a group agree on who sends a message. Before each attempt a member asks the others:
 *
 *   ask  <webhook> <sender> *       <topic>:<step> ...   may I send these?
 *   free <webhook> <sender> <asker> <topic>:<step> ...   yes
 *   busy <webhook> <sender> <asker> <topic>:<step> ...   no, I have them in hand
 *   done <webhook> <sender> *       <topic>:<step> ...   these are delivered; also sent unasked
 *
 * Of two that ask at once, the lower id wins. A member that does not answer is passed over, so a message may be sent
 * twice, and is never held up for long. */
#pragma once

#include "election/supervisor.h"
#include "notify/outbox.h"

#define TURNS_NOTE_KIND "webhook"

enum verb {
    VERB_ASK,
    VERB_FREE,
    VERB_BUSY,
    VERB_DONE,
    VERBS
};

struct outgoing_note;

struct turns {
    struct supervisor *supervisor;
    struct outgoing_note *outgoing;
    struct outgoing_note *filling[VERBS];
    size_t outgoing_count;
};

void turns_free(struct turns *turns);

/* Sends some of the notes that are due, so effects follow. Returns whether more remain. */
bool turns_flush(struct turns *turns, int64_t now_ms);

/* How long after the first member this one should wait with a new message. */
int64_t turns_delay_ms(const struct turns *turns, const struct message *message);

/* Takes a waiting or asking message toward MESSAGE_READY. While it is asking, call again by its due_ms. */
void turns_ask(struct turns *turns, const struct outbox *outbox, struct message *message, int64_t now_ms);

/* Records the delivery, tells the others and removes the message. */
void turns_delivered(struct turns *turns, struct outbox *outbox, struct message *message);

/* The tag of the webhook that a note is about. */
struct slice turns_note_tag(const char *text);

/* The outbox is null if this member has no such webhook. Returns whether another member had delivered something. */
bool turns_receive(struct turns *turns, struct outbox *outbox, const struct group *group, const char *text,
                   int64_t now_ms);
