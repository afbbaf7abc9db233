/* Delivers one webhook's queue: in order per group, with retries, and at a pace that its receiver can take. */
#pragma once

#include "notify/endpoint.h"
#include "notify/turns.h"

struct incidents;
struct parcel;

/* What the couriers share. Call `stir` soon from the loop: it calls courier_work and commits the journal. */
struct depot {
    struct ev_loop *loop;
    struct http *http;
    struct incidents *incidents;
    struct turns turns;
    ev_timer stir;
};

/* Counts are of messages, since this process started. Times are 0 for never. */
struct webhook_status {
    const char *name;
    const char *format;
    int64_t queued;
    int64_t delivered; /* by this member */
    int64_t dropped;
    int64_t failed_attempts;
    int64_t oldest_queued_wall_ms;
    int64_t last_delivery_wall_ms;
    int64_t last_error_wall_ms;
    char last_error[REASON_SIZE]; /* holds no secret */
};

static inline bool webhook_is_failing(const struct webhook_status *status)
{
    return status->queued > 0 && status->last_error_wall_ms > status->last_delivery_wall_ms;
}

struct courier {
    struct depot *depot;
    struct endpoint endpoint;
    struct outbox outbox;
    struct webhook_status status;

    struct parcel *parcels; /* on their way */
    int parcel_count;
    int failures; /* in a row */
    int64_t resume_ms;
    int64_t overflowed; /* dropped, and not yet logged */

    bool gathering; /* Slack: a digest's messages are being asked for */
    int64_t gap_ms;
    int64_t last_sent_ms;

    int64_t refresh_ms; /* Alertmanager: when lasting problems are next repeated */
    struct topic *refreshing;
    size_t refreshing_count;
};

/* Free the depot's http first. */
void courier_free(struct courier *courier);

void courier_add(struct courier *courier, const struct report *report);

/* Another member has just delivered to the same receiver. */
void courier_note_peer_delivery(struct courier *courier, int64_t now_ms);

/* Starts what can be started. Returns when it next needs a call. */
int64_t courier_work(struct courier *courier, int64_t now_ms);

/* Posts reports outside the queue. Takes over the array. */
void courier_post(struct courier *courier, const char *id, json_t *reports, http_done *done, void *owner);
