#include "election/core.h"

#include <strings.h>

enum {
    SHORTEST_CONNECT_MS = 250, /* the kernel repeats a lost SYN only after a second: a new attempt is quicker */
    PATIENT_CONNECT_MS = 2000,
    PATIENT_EVERY = 8,          /* attempts, for a path slower than we know */
    DEPOSED_PATIENT_EVERY = 64, /* such an attempt can miss the end of a partition by a second */
    SHORTEST_ACK_MS = 2000,
    MAX_PINGS_PENDING = 100,
};

void link_init(const struct supervisor *supervisor, struct link *link, const struct address *address)
{
    *link = (struct link){
        .address = *address,
        .reply_ms = supervisor->now_ms,
        .valid_reply_ms = supervisor->now_ms,
        .unanswered_ms = supervisor->now_ms,
        .stalled_then_ms = supervisor->stalled_ms,
        .round_trip_ms = -1,
    };
    if (address_is_numeric(address->host))
        TEXT_SET(link->ip, address->host);
}

const char *link_host(const struct supervisor *supervisor, const struct link *link)
{
    return supervisor->options.announce_hostnames || !link->ip[0] ? link->address.host : link->ip;
}

struct address link_announced(const struct supervisor *supervisor, const struct link *link)
{
    struct address address = {.port = link->address.port};
    TEXT_SET(address.host, link_host(supervisor, link));
    return address;
}

bool link_is_at(const struct link *link, const struct address *address)
{
    return link->address.port == address->port &&
           (strcasecmp(link->address.host, address->host) == 0 || strcasecmp(link->ip, address->host) == 0);
}

bool link_is_lost(const struct link *link)
{
    return link->state != LINK_UP && (link->failures > 1 || !link->answered);
}

int64_t link_round_trip_ms(const struct link *link)
{
    return greater(link->round_trip_ms, 0);
}

int64_t link_silent_since(const struct supervisor *supervisor, const struct link *link)
{
    if (!link->unanswered_ms)
        return 0;
    return lesser(link->unanswered_ms + supervisor->stalled_ms - link->stalled_then_ms, supervisor->now_ms);
}

bool link_seems_alive(const struct supervisor *supervisor, const struct link *link)
{
    int64_t silent_ms = link_silent_since(supervisor, link);
    return !link_is_lost(link) &&
           (!silent_ms || supervisor->now_ms - silent_ms < PATIENCE_MS + 2 * link_round_trip_ms(link));
}

static void enter(const struct supervisor *supervisor, struct link *link, enum link_state state)
{
    link->state = state;
    link->changed_ms = supervisor->now_ms;
    link->pings_pending = 0;
    if (link->node)
        link->node->info_pending = link->node->order_pending = link->node->topology_pending = 0;
}

static void begin_connecting(struct supervisor *supervisor, struct link *link, struct link_pace pace)
{
    int64_t timeout_ms = greater(SHORTEST_CONNECT_MS, 3 * link->round_trip_ms);
    int every = link->node && link->node->deposed && link->answered ? DEPOSED_PATIENT_EVERY : PATIENT_EVERY;
    if (link->failures % every == every - 1 || (!link->answered && link->failures == 0))
        timeout_ms = greater(timeout_ms, PATIENT_CONNECT_MS);
    enter(supervisor, link, LINK_CONNECTING);
    link->probe_wanted = false;
    struct effect *effect = effect_add(supervisor, EFFECT_CONNECT, link);
    effect->connect.timeout_ms = timeout_ms;
    effect->connect.ack_timeout_ms = greater(SHORTEST_ACK_MS, pace.down_after_ms / 2);
}

static int64_t retry_ms(const struct link *link, struct link_pace pace)
{
    if (link->failures <= 1)
        return 0;
    int64_t gap_ms = INT64_C(1) << lesser(link->failures - 2, 12);
    if (link->fault == LINK_REFUSED)
        gap_ms = greater(gap_ms, pace.shortest_retry_ms);
    /* Each such attempt costs a handshake or a lookup, and haste will not change its result. */
    bool costly = link->fault == LINK_REJECTED || link->fault == LINK_GARBLED || link->fault == LINK_UNRESOLVED;
    return link->changed_ms + lesser(gap_ms, costly ? 1000 : link->probe_wanted ? 10 : pace.longest_retry_ms);
}

static void ping(struct supervisor *supervisor, struct link *link)
{
    link->ping_sent_ms = supervisor->now_ms;
    link->probe_wanted = false;
    if (link->pings_pending >= MAX_PINGS_PENDING)
        return;
    if (!link->unanswered_ms) {
        link->unanswered_ms = supervisor->now_ms;
        link->stalled_then_ms = supervisor->stalled_ms;
    }
    link->pings_pending++;
    effect_add(supervisor, EFFECT_PING, link);
}

/* A silent link is kept well past down-after, since a frozen primary is fenced through it. */
static bool is_worn_out(const struct supervisor *supervisor, const struct link *link, struct link_pace pace)
{
    int64_t quiet_ms = supervisor->now_ms - greater(link->reply_ms, link->changed_ms);
    return link->pings_pending > 1 && quiet_ms > pace.down_after_ms + supervisor->options.periods.min_link_reconnect_ms;
}

int64_t link_maintain(struct supervisor *supervisor, struct link *link, struct link_pace pace)
{
    if (link->state == LINK_UP && is_worn_out(supervisor, link, pace))
        link_close(supervisor, link);
    if (link->state == LINK_CLOSED) {
        if (supervisor->now_ms < retry_ms(link, pace))
            return retry_ms(link, pace);
        begin_connecting(supervisor, link, pace);
    }
    if (link->state == LINK_CONNECTING)
        return FOREVER_MS;
    int64_t period_ms = lesser(supervisor->options.periods.ping_ms, pace.down_after_ms);
    if (link->probe_wanted || supervisor->now_ms >= next_beat(link->ping_sent_ms, period_ms, pace.phase_ms))
        ping(supervisor, link);
    return next_beat(link->ping_sent_ms, period_ms, pace.phase_ms);
}

void link_probe(struct supervisor *supervisor, struct link *link)
{
    if (link->pings_pending == 0 && link->ping_sent_ms < supervisor->now_ms)
        link->probe_wanted = true;
}

void link_close(struct supervisor *supervisor, struct link *link)
{
    if (link->state != LINK_CLOSED)
        effect_add(supervisor, EFFECT_DISCONNECT, link);
    enter(supervisor, link, LINK_CLOSED);
}

void link_opened(struct supervisor *supervisor, struct link *link, const char *local_ip)
{
    enter(supervisor, link, LINK_UP);
    TEXT_SET(link->local_ip, local_ip);
    link->probe_wanted = true;
}

void link_failed(struct supervisor *supervisor, struct link *link, enum link_fault fault)
{
    if (link->state == LINK_UP && link->failures == 0)
        link->dropped_ms = supervisor->now_ms;
    /* As stock counts: with no connection and no ping outstanding, from the last good reply. */
    if (link->state != LINK_UP && fault != LINK_LOCAL && !link->unanswered_ms)
        link->unanswered_ms = link->valid_reply_ms;
    link->fault = fault;
    link->failures = link->failures < INT16_MAX ? link->failures + 1 : PATIENT_EVERY * 4;
    enter(supervisor, link, LINK_CLOSED);
}

void link_excuse(struct supervisor *supervisor, struct link *link)
{
    link->proven_ms = link->unanswered_ms ? link->unanswered_ms : supervisor->now_ms;
    link->valid_reply_ms = supervisor->now_ms;
    link->stalled_then_ms = supervisor->stalled_ms;
    link->unanswered_ms = link->pings_pending > 0 ? supervisor->now_ms : 0;
    link->dropped_ms = 0;
}

void link_alive(struct supervisor *supervisor, struct link *link)
{
    link_excuse(supervisor, link);
    link->reply_ms = supervisor->now_ms;
    link->answered = true;
    link->failures = 0;
    link->fault = LINK_NO_FAULT;
}

void link_ponged(struct supervisor *supervisor, struct link *link, bool valid)
{
    link->reply_ms = supervisor->now_ms;
    if (link->pings_pending == 1 && link->stalled_then_ms == supervisor->stalled_ms) {
        /* A slow reply is more often a busy server than a longer path, so the estimate falls fast and rises slowly. */
        int64_t sample_ms = supervisor->now_ms - link->ping_sent_ms;
        link->round_trip_ms = link->round_trip_ms < 0 ? sample_ms : lesser(sample_ms, 2 * link->round_trip_ms + 1);
    }
    if (link->pings_pending > 0)
        link->pings_pending--;
    if (valid)
        link_alive(supervisor, link);
}
