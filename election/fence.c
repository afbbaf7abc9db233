/* A node that holds writes of its own: stop it taking more, and save them before it is wiped. */
#include "election/core.h"

#include <inttypes.h>

enum {
    SHORT_PAUSE_MS = 1000,
    SALVAGE_PAUSE_MS = 5000, /* must outlast the fork for a snapshot */
    RENEW_AFTER_MS = 300,
    UNCONFIRMED_MS = 3000, /* without a majority we might be the one that is out of date */
    MAX_SALVAGE_ATTEMPTS = 3,
};

/* A replica with a foreign id has synced from a primary that we never saw, or has only restarted. In that case it holds
 * nothing of its own, unless the primary has less, or has left the line that the id was on. */
static bool has_unknown_writes(const struct node *node, struct kin kin)
{
    const struct node_info *info = &node->info;
    if (!info->history[0])
        return false;
    return node_is_parked(node) ||
           (kin.kinship == KIN_FOREIGN && (info->link_down_s >= 0 || info->keys > node->group->primary->info.keys ||
                                           lineage_mentions(&node->group->lineage, info->history)));
}

/* We never learnt where the group left its id, so its offset does not show which writes are its own. */
static bool is_deposed_last_resort(const struct node *node)
{
    const struct failover *failover = &node->group->failover;
    return node == failover->target && failover->last_resort && failover->source && node != node->group->primary &&
           node->info.role == ROLE_PRIMARY;
}

bool fence_must_salvage(const struct node *node)
{
    const struct repair *repair = &node->group->repair;
    const struct node_info *info = &node->info;
    struct kin kin = node_kin(node);
    if (info->history[0] && strcmp(info->history, repair->salvaged_history) == 0 &&
        info->offset <= repair->salvaged_offset)
        return false;
    if (kin.kinship == KIN_FOREIGN || kin.kinship == KIN_UNKNOWN)
        return info->keys > 0 && (info->role == ROLE_PRIMARY || has_unknown_writes(node, kin));
    if (kin.kinship == KIN_SAME && is_deposed_last_resort(node))
        return info->keys > 0;
    /* Until it has a backlog, a restarted server takes writes without moving its offset. */
    return kin.diverged ||
           ((info->role == ROLE_PRIMARY || node_is_parked(node)) && !info->backlog_active && info->keys > 0);
}

bool fence_is_needed(const struct node *node)
{
    return node->info.role != ROLE_REPLICA || node->fence >= FENCE_CLEARED || fence_must_salvage(node);
}

static bool is_paused(const struct node *node)
{
    return node->paused_until_ms > group_now(node->group);
}

static void keep_paused(struct node *node, int64_t pause_ms)
{
    if (!node->order_pending && group_due(node->group, node->paused_until_ms - pause_ms + RENEW_AFTER_MS))
        node_order(node, (struct order){.pause_ms = pause_ms});
}

void fence_in_advance(struct node *node)
{
    const struct group *group = node->group;
    if (!group->supervisor->options.observe && node->link.pings_pending > 0 && node->info.role == ROLE_PRIMARY &&
        !node->stranger && node_may(node, RIGHT_PAUSE))
        node_order(node, (struct order){.pause_ms = SHORT_PAUSE_MS});
}

static void begin(struct node *node)
{
    if (node->fence != FENCE_NONE)
        return;
    node->fence = FENCE_PAUSED;
    node->fence_ms = group_now(node->group);
    announce_because(node->group, EVENT_FENCED, &node->link, "%s",
                     node->info.role == ROLE_PRIMARY ? "it calls itself a primary, and the group has another"
                                                     : "it holds writes that the primary lacks");
}

void fence_hold(struct node *node)
{
    const struct group *group = node->group;
    if (!node_may(node, RIGHT_PAUSE) || (node->fence == FENCE_NONE && !node_refresh_now(node)))
        return;
    begin(node);
    /* An election under our configuration confirms it as well as a claim does, and stands in the way of one. */
    if (claim_is_active(group) || group->failover.phase > PHASE_STANDING || ballot_backs_another(group))
        node->fence_ms = group_now(group);
    if (group_now(group) < node->fence_ms + UNCONFIRMED_MS)
        keep_paused(node, SHORT_PAUSE_MS);
}

void fence_cancel_salvage(struct node *node)
{
    if (node->fence == FENCE_SALVAGING)
        effect_add(node->group->supervisor, EFFECT_CANCEL_SALVAGE, &node->link);
    if (node->fence == FENCE_SALVAGING || node->fence == FENCE_CLEARED)
        node->fence = FENCE_PAUSED;
}

void fence_reset(struct node *node)
{
    fence_cancel_salvage(node);
    node->fence = FENCE_NONE;
    node->salvage_attempts = 0;
    node->salvage_deferred = false;
}

static void give_up(struct node *node, const char *why)
{
    if (fence_must_salvage(node))
        announce_because(node->group, EVENT_SALVAGE_FAILED, &node->link,
                         "it may hold writes that the primary lacks, and they are not kept: %s", why);
    node->fence = FENCE_ABANDONED;
}

/* Only a primary can be read from while its own link is down, so a replica is promoted, under the pause. */
static void clear(struct node *node)
{
    struct order order = {
        .role = node->info.role == ROLE_PRIMARY ? KEEP_ROLE : PROMOTE,
        .pause_ms = SALVAGE_PAUSE_MS,
        .drop_clients = true,
    };
    if (!node_may(node, RIGHT_PAUSE)) {
        give_up(node, "CLIENT PAUSE with WRITE is not available on it");
    } else if (!node_may(node, RIGHT_SYNC)) {
        give_up(node, "PSYNC is not available on it");
    } else if (node->salvage_attempts >= MAX_SALVAGE_ATTEMPTS) {
        give_up(node, "it could not be kept paused while they were read");
    } else if (node_order(node, order)) {
        begin(node);
        node->fence = FENCE_CLEARED;
        node->cleared_stamp = node->order_pending;
    }
}

static void start_salvage(struct node *node)
{
    const struct node_info *info = &node->info;
    struct kin kin = node_kin(node);
    node->salvage = (struct salvage){
        .snapshot = !kin.diverged || !info->backlog_active || info->backlog_first_offset > kin.reach + 1,
        .from_offset = greater(kin.reach, 0),
        .to_offset = info->offset,
        .database = info->databases == 1 ? info->first_database : -1,
    };
    TEXT_SET(node->salvage.history, info->history);
    node->fence = FENCE_SALVAGING;
    node->salvage_attempts++;
    const struct salvage *kept = effect_keep_copy(node->group->supervisor, &node->salvage, sizeof node->salvage);
    effect_add(node->group->supervisor, EFFECT_SALVAGE, &node->link)->salvage = kept;
}

/* A replica's own writes came from a deposed primary, whose salvage will probably cover them. */
static bool waits_for_its_source(const struct node *node)
{
    const struct node *upstream = node_upstream(node);
    return upstream && upstream->fence >= FENCE_CLEARED && upstream->fence <= FENCE_SALVAGING;
}

bool fence_advance(struct node *node)
{
    bool needs_pause = node->fence >= FENCE_CLEARED && node->fence <= FENCE_SALVAGED;
    if (node->order_pending && node->fence != FENCE_SALVAGING)
        return false;
    if (needs_pause && (group_due(node->group, node->paused_until_ms) || node->info.role != ROLE_PRIMARY)) {
        node->salvage_attempts += node->fence == FENCE_CLEARED;
        fence_cancel_salvage(node);
        node->fence = FENCE_PAUSED;
    }
    /* Whoever dropped our link may have lifted the pause. */
    if (node->fence == FENCE_SALVAGED && node->connect_stamp > node->cleared_stamp)
        node->fence = FENCE_PAUSED;
    if (node->fence <= FENCE_PAUSED && !waits_for_its_source(node))
        clear(node);
    else if (node->fence == FENCE_CLEARED && fence_must_salvage(node))
        start_salvage(node);
    else if (node->fence == FENCE_CLEARED)
        node->fence = FENCE_SALVAGED;
    if (node->fence == FENCE_SALVAGING)
        keep_paused(node, SALVAGE_PAUSE_MS);
    return node->fence >= FENCE_SALVAGED;
}

static void announce_file(struct node *node, const struct salvage_result *result)
{
    /* A stream that was asked for comes as a snapshot if the backlog has moved on. */
    if (result->path && (node->salvage.snapshot || result->writes == 0))
        announce_because(node->group, EVENT_DIVERGED, &node->link, "a snapshot of %" PRId64 " bytes is in %s",
                         result->bytes, result->path);
    else if (result->path)
        announce_because(node->group, EVENT_DIVERGED, &node->link, "%" PRId64 " writes are in %s", result->writes,
                         result->path);
}

/* Another member's disk may have room. The node stays paused meanwhile. */
static void defer(struct node *node, const char *why)
{
    announce_because(node->group, EVENT_SALVAGE_DEFERRED, &node->link, "%s", why);
    node->salvage_deferred = true;
    node->salvage_attempts--;
    node->fence = FENCE_PAUSED;
    claim_step_aside(node->group);
}

void fence_salvaged(struct node *node, const struct salvage_result *result)
{
    struct group *group = node->group;
    if (node->fence != FENCE_SALVAGING)
        return;
    announce_file(node, result);
    if (result->disk_failed && !node->salvage_deferred) {
        defer(node, result->error);
        return;
    }
    if ((result->error && !result->path && node->salvage_attempts < MAX_SALVAGE_ATTEMPTS) || !is_paused(node)) {
        node->fence = FENCE_PAUSED;
        if (!result->path)
            return;
    } else {
        node->fence = FENCE_SALVAGED;
    }
    if (result->error) {
        announce_because(group, EVENT_SALVAGE_FAILED, &node->link, "%s", result->error);
    } else if (node->salvage.history[0] && node->fence == FENCE_SALVAGED) {
        TEXT_SET(group->repair.salvaged_history, node->salvage.history);
        group->repair.salvaged_offset = node->salvage.to_offset;
    }
}
