#include "notify/courier.h"

#include "base/memory.h"
#include "net/clock.h"
#include "notify/incidents.h"
#include "notify/log.h"
#include "notify/timer.h"

#include <inttypes.h>
#include <utlist.h>

constexpr int64_t MAX_AGE_MS = INT64_C(3) * 24 * 3600 * 1000;

enum {
    WINDOW = 4, /* requests at once */
    LANES = 4096,
    FIRST_RETRY_MS = 500,
    LAST_RETRY_MS = 60000,
    SHORTEST_GAP_MS = 1000,
    LONGEST_GAP_MS = 30000,
    QUIET_MS = 5000,
    REFRESH_INFO_PERIODS = 6,
    FIRING_REFRESHES = 5,
    REFRESH_BATCH = 200,
};

/* One request. It has no messages if it repeats lasting problems. */
struct parcel {
    struct courier *courier;
    struct message **messages;
    size_t count;
    struct parcel *prev, *next;
};

static bool is_chat(const struct courier *courier)
{
    return courier->endpoint.format.kind == FORMAT_SLACK;
}

static int64_t refresh_period_ms(const struct courier *courier)
{
    return REFRESH_INFO_PERIODS * courier->depot->turns.supervisor->options.periods.info_ms;
}

static void stir(struct courier *courier)
{
    timer_advance(courier->depot->loop, &courier->depot->stir, 0);
}

static void pause_until(struct courier *courier, int64_t at_ms)
{
    if (at_ms > courier->resume_ms)
        courier->resume_ms = at_ms;
}

static void drop(struct courier *courier, struct message *message)
{
    outbox_remove(&courier->outbox, message);
    courier->status.dropped++;
}

static void make_room(struct courier *courier)
{
    struct message *oldest = courier->outbox.messages;
    while (oldest->next && oldest->state == MESSAGE_SENDING)
        oldest = oldest->next;
    drop(courier, oldest);
    courier->overflowed++;
}

void courier_add(struct courier *courier, const struct report *report)
{
    bool full;
    struct message *message = outbox_add(&courier->outbox, report, &full);
    courier->overflowed += full;
    courier->status.dropped += full;
    if (message && report->led && !courier->failures)
        message->state = MESSAGE_READY;
    else if (message)
        message->due_ms = clock_now_ms() + turns_delay_ms(&courier->depot->turns, message);
    if (courier->outbox.count > MAX_QUEUE)
        make_room(courier);
    stir(courier);
}

/* While messages keep coming, the gap between digests doubles. */
static void slow_down(struct courier *courier, int64_t now_ms)
{
    if (now_ms - courier->last_sent_ms > courier->gap_ms + QUIET_MS)
        courier->gap_ms = SHORTEST_GAP_MS;
    else if (now_ms - courier->last_sent_ms >= SHORTEST_GAP_MS)
        courier->gap_ms = earliest(2 * courier->gap_ms, LONGEST_GAP_MS);
    courier->last_sent_ms = now_ms;
    pause_until(courier, now_ms + courier->gap_ms);
}

void courier_note_peer_delivery(struct courier *courier, int64_t now_ms)
{
    if (is_chat(courier))
        slow_down(courier, now_ms);
}

static int64_t backoff_ms(int failures)
{
    int64_t longest_ms = failures > 10 ? LAST_RETRY_MS : earliest((int64_t)FIRST_RETRY_MS << failures, LAST_RETRY_MS);
    return longest_ms / 2 + arc4random_uniform((uint32_t)longest_ms / 2);
}

static bool is_final(int status)
{
    return status >= 300 && status < 500 && status != 408 && status != 425 && status != 429;
}

/* Another member may have a better path to the receiver. */
static void let_go(struct courier *courier)
{
    FOR_EACH (message, courier->outbox.messages)
        if (message->state != MESSAGE_SENDING)
            message->state = MESSAGE_WAITING;
    courier->gathering = false;
}

static void note_failure(struct courier *courier, const struct http_result *result, int64_t now_ms)
{
    struct webhook_status *status = &courier->status;
    status->failed_attempts++;
    status->last_error_wall_ms = clock_wall_ms();
    TEXT_SET(status->last_error, result->error);
    if (is_final(result->status))
        return;
    if (now_ms >= courier->resume_ms || !courier->failures) /* requests that were under way together count once */
        pause_until(courier, now_ms + backoff_ms(courier->failures++));
    pause_until(courier, now_ms + result->retry_after_ms);
    log_line(LEVEL_WARNING, "Webhook %s failed: %s. It holds %zu messages, and tries again in %" PRId64 " ms",
             status->name, result->error, courier->outbox.count, courier->resume_ms - now_ms);
    let_go(courier);
}

static void settle_message(struct courier *courier, struct message *message, const struct http_result *result,
                           int64_t now_ms)
{
    if (!result->error) {
        courier->status.delivered++;
        turns_delivered(&courier->depot->turns, &courier->outbox, message);
    } else if (outbox_delivered(&courier->outbox, &message->stage.topic) >= message->stage.step) {
        outbox_remove(&courier->outbox, message);
    } else if (is_final(result->status) || clock_wall_ms() - message->created_wall_ms > MAX_AGE_MS) {
        char id[MESSAGE_ID_SIZE];
        log_line(LEVEL_WARNING, "Webhook %s dropped %s %s: %s%s", courier->status.name, message->type,
                 stage_id(&message->stage, id), result->error, is_final(result->status) ? "" : ", for three days");
        drop(courier, message);
    } else {
        /* From its second failure it comes after the others, in case the receiver fails on this one alone. */
        message->state = MESSAGE_WAITING;
        message->due_ms = message->attempts++ && !is_chat(courier) ? courier->resume_ms + 1 : now_ms;
    }
}

static void free_parcel(struct parcel *parcel)
{
    DL_DELETE(parcel->courier->parcels, parcel);
    parcel->courier->parcel_count--;
    free(parcel->messages);
    free(parcel);
}

static void on_answer(void *owner, const struct http_result *result)
{
    struct parcel *parcel = owner;
    struct courier *courier = parcel->courier;
    int64_t now_ms = clock_now_ms();
    if (result->error) {
        note_failure(courier, result, now_ms);
    } else {
        if (courier->failures)
            log_line(LEVEL_NOTICE, "Webhook %s works again", courier->status.name);
        courier->failures = 0;
        courier->status.last_delivery_wall_ms = clock_wall_ms();
    }
    if (is_chat(courier) && (!result->error || is_final(result->status)))
        slow_down(courier, now_ms);
    else if (is_chat(courier))
        pause_until(courier, now_ms + SHORTEST_GAP_MS);
    for (size_t i = 0; i < parcel->count; i++)
        settle_message(courier, parcel->messages[i], result, now_ms);
    free_parcel(parcel);
    stir(courier);
}

void courier_post(struct courier *courier, const char *id, json_t *reports, http_done *done, void *owner)
{
    struct sending sending = {id, reports, clock_wall_ms() + FIRING_REFRESHES * refresh_period_ms(courier)};
    struct buffer body = {};
    format_body(&courier->endpoint.format, &sending, &body);
    endpoint_post(&courier->endpoint, courier->depot->http, id, buffer_slice(&body), done, owner);
    buffer_free(&body);
    json_decref(reports);
}

static struct parcel *new_parcel(struct courier *courier, size_t room)
{
    struct parcel *parcel = memory_new(sizeof *parcel);
    parcel->courier = courier;
    parcel->messages = room ? memory_new(room * sizeof *parcel->messages) : nullptr;
    DL_APPEND(courier->parcels, parcel);
    courier->parcel_count++;
    return parcel;
}

static void send_messages(struct courier *courier, struct message *const *messages, size_t count)
{
    struct parcel *parcel = new_parcel(courier, count);
    json_t *reports = json_array();
    for (size_t i = 0; i < count; i++) {
        parcel->messages[parcel->count++] = messages[i];
        messages[i]->state = MESSAGE_SENDING;
        json_array_append_new(reports, i < DIGEST_LINES ? outbox_read(&courier->outbox, messages[i])
                                                        : json_pack("{s:s}", "type", messages[i]->type));
    }
    char first[MESSAGE_ID_SIZE], id[2 * MESSAGE_ID_SIZE];
    text_format(id, sizeof id, count > 1 ? "%s_of_%zu" : "%s", stage_id(&messages[0]->stage, first), count);
    courier_post(courier, id, reports, on_answer, parcel);
}

/* Alertmanager ends an alert that is not repeated. Every member repeats what it sees, and Alertmanager merges them.
 * This goes alone, so that it cannot overtake a problem's end. Returns whether it sent. */
static bool refresh_alerts(struct courier *courier, int64_t now_ms)
{
    if (!courier->refreshing_count && now_ms >= courier->refresh_ms) {
        free(courier->refreshing);
        courier->refreshing = incidents_list(courier->depot->incidents, &courier->refreshing_count);
        courier->refresh_ms = now_ms + refresh_period_ms(courier);
    }
    json_t *reports = json_array();
    while (courier->refreshing_count && json_array_size(reports) < REFRESH_BATCH) {
        const struct topic *topic = &courier->refreshing[--courier->refreshing_count];
        if (outbox_is_open(&courier->outbox, topic) && !outbox_find(&courier->outbox, topic))
            json_array_append_new(reports, incidents_recall(courier->depot->incidents, topic));
    }
    if (!json_array_size(reports)) {
        json_decref(reports);
        return false;
    }
    char id[MESSAGE_ID_SIZE];
    text_format(id, sizeof id, "msg_refresh_%" PRId64 "_%zu", clock_wall_ms(), courier->refreshing_count);
    courier_post(courier, id, reports, on_answer, new_parcel(courier, 0));
    return true;
}

/* One pass over the queue. */
struct pass {
    int64_t now_ms, wake_ms;
    bool held[LANES]; /* by an earlier message */
};

static void advance(struct courier *courier, struct message *message, bool may_begin, struct pass *pass)
{
    bool due = message->state == MESSAGE_WAITING && pass->now_ms >= message->due_ms;
    if (message->state == MESSAGE_ASKING || (due && may_begin))
        turns_ask(&courier->depot->turns, &courier->outbox, message, pass->now_ms);
    if (message->state <= MESSAGE_ASKING && message->due_ms > pass->now_ms)
        pass->wake_ms = earliest(pass->wake_ms, message->due_ms);
}

static void send_singly(struct courier *courier, struct pass *pass)
{
    int window = courier->failures ? 1 : WINDOW, asking = 0;
    for (struct message *message = courier->outbox.messages; message && courier->parcel_count < window;
         message = message->next) {
        if (pass->held[message->lane % LANES])
            continue;
        pass->held[message->lane % LANES] = true;
        advance(courier, message, courier->parcel_count + asking < window, pass);
        asking += message->state == MESSAGE_ASKING;
        if (message->state == MESSAGE_READY)
            send_messages(courier, &message, 1);
    }
}

static void send_digest(struct courier *courier, struct pass *pass)
{
    struct message **ready = memory_new(courier->outbox.count * sizeof *ready);
    size_t count = 0;
    bool asking = false;
    FOR_EACH (message, courier->outbox.messages) {
        if (pass->held[message->lane % LANES])
            continue;
        advance(courier, message, !courier->gathering, pass);
        pass->held[message->lane % LANES] = message->state == MESSAGE_WAITING;
        asking |= message->state == MESSAGE_ASKING;
        if (message->state == MESSAGE_READY)
            ready[count++] = message;
    }
    if (count && !asking)
        send_messages(courier, ready, count);
    else if (courier->gathering && !asking)
        pass->wake_ms = pass->now_ms; /* others took them all: ask for those that came since */
    courier->gathering = asking;
    free(ready);
}

int64_t courier_work(struct courier *courier, int64_t now_ms)
{
    if (courier->overflowed)
        log_line(LEVEL_WARNING, "Webhook %s dropped %" PRId64 " messages: its queue is full", courier->status.name,
                 courier->overflowed);
    courier->overflowed = 0;
    if (now_ms < courier->resume_ms)
        return courier->resume_ms;
    if (courier->parcels && (is_chat(courier) || !courier->parcels->count))
        return FOREVER_MS;

    struct pass pass = {.now_ms = now_ms, .wake_ms = FOREVER_MS};
    if (courier->endpoint.format.kind == FORMAT_ALERTMANAGER && !courier->parcels) {
        if (refresh_alerts(courier, now_ms))
            return FOREVER_MS;
        pass.wake_ms = courier->refresh_ms;
    }
    if (is_chat(courier) && courier->outbox.count)
        send_digest(courier, &pass);
    else
        send_singly(courier, &pass);
    return pass.wake_ms;
}

void courier_free(struct courier *courier)
{
    FOR_EACH_SAFE (parcel, courier->parcels)
        free_parcel(parcel);
    free(courier->refreshing);
    outbox_free(&courier->outbox);
    endpoint_free(&courier->endpoint);
}
