/* Tells alerting systems about incidents: at least once, and as a rule once for the whole fleet. */
#pragma once

#include "notify/courier.h"

struct webhooks;

struct webhook_setup {
    struct ev_loop *loop;
    struct resolver *resolver;
    struct supervisor *supervisor;
    const char *directory;                 /* the state directory; may be null if there is no webhook */
    const struct webhook_options *options; /* the names and the filters stay borrowed */
    size_t count;

    /* The core has just been called: carry out its effects. */
    void (*settle)(void *owner);
    void *owner;
};

/* With no webhook this only answers the other members, and loads and writes nothing. Null on failure. */
struct webhooks *webhooks_new(const struct webhook_setup *setup, struct error *error);

/* Takes the queues' space on the disk. Call it before the loop runs. */
void webhooks_start(struct webhooks *webhooks);

/* Saves the queues, waiting for the disk. A trial that is under way is never answered. Null is allowed. */
void webhooks_free(struct webhooks *webhooks);

bool webhooks_check(const struct webhook_options *options, size_t count, struct error *error);

/* Takes up new secrets for the same webhooks. One that is not valid keeps what it had. */
bool webhooks_reload(struct webhooks *webhooks, const struct webhook_options *options, struct error *error);

/* These two never call the core, so they are safe while carrying out an effect. */
void webhooks_note_event(struct webhooks *webhooks, const struct event *event);
void webhooks_take_note(struct webhooks *webhooks, const struct group *group, const char *kind, const char *text);

/* In the order of the file. False past the end. */
bool webhooks_status(const struct webhooks *webhooks, size_t index, struct webhook_status *status);

/* Posts one trial message at once, past the queue and the filters, and calls done from the loop. False if there is no
 * webhook of that name. */
bool webhooks_send_trial(struct webhooks *webhooks, struct slice name, http_done *done, void *owner);
