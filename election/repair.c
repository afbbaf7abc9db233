/* Finding the nodes that are out of line with the primary, and when each may be brought back. */
#include "election/core.h"

enum {
    GRACE_HELLOS = 4,      /* time for a newer configuration to reach us, as in stock */
    FOLLOWERS_MS = 1500,   /* for the replicas of another application's primary to reconnect to it */
    SWITCH_ECHO_MS = 2000, /* an upstream that we see this soon after a switch was set before it */
    LOADING_POLL_MS = 100,
    REPOINTING_MS = 100, /* a leader has usually moved the replicas by then */
};

void stranger_judge(struct node *node)
{
    /* While a restart is being judged, the replicas that have synced from the new process look foreign. */
    if (!node->info_stamp || (node->group->doubt.restart_stamp && node->info.role != ROLE_PRIMARY))
        return;
    bool is_foreign = node_kin(node).kinship == KIN_FOREIGN && !node_upstream(node);
    bool has_own_group = node->info.role == ROLE_PRIMARY ? node->has_outside_follower : node->info.link_up;
    bool stranger = is_foreign && (has_own_group || (node->stranger && node->stranger_stamp > node->restart_stamp));
    if (stranger)
        node->stranger_stamp = supervisor_stamp(node->group->supervisor);
    if (stranger == node->stranger)
        return;
    node->stranger = stranger;
    announce_because(node->group, stranger ? EVENT_STRANGER : EVENT_STRANGER_OVER, &node->link, "%s",
                     stranger
                         ? "it has another history and is in sync with a server outside the group, so it is left alone"
                         : "it belongs to the group again, or has been replaced");
}

static int64_t grace_end_ms(const struct node *node)
{
    return node->upstream_ms + GRACE_HELLOS * node->group->supervisor->options.periods.publish_ms;
}

/* Whether a second primary is known to have been replaced, and not promoted by someone who knows more than we do. */
static bool is_superseded(const struct node *node)
{
    enum kinship kinship = node_kin(node).kinship;
    /* If the group has gone back to an earlier primary, the one between is on a later id, or a restart's child of it.
     */
    bool is_child = strcmp(node->info.parent_history, node->deposed_history) == 0 &&
                    strcmp(node->deposed_history, node->group->lineage.current) != 0;
    if (kinship == KIN_LATER)
        return node->deposed && (strcmp(node->info.history, node->deposed_history) == 0 || is_child);
    return node->deposed || kinship == KIN_OLDER || kinship == KIN_SIBLING;
}

static int64_t demotion_due_ms(const struct node *node)
{
    if (node->fence >= FENCE_CLEARED)
        return 0;
    if (!is_superseded(node))
        return grace_end_ms(node);
    bool may_be_stranger = node_kin(node).kinship == KIN_FOREIGN && node->info.keys > 0 && !node->proven;
    return may_be_stranger ? node->upstream_ms + FOLLOWERS_MS : 0;
}

static bool is_fed_by_primary(const struct node *node)
{
    for (int hops = 0; node && node->info.link_up && hops < MAX_REPLICAS; hops++) {
        node = node_upstream(node);
        if (!node || node == node->group->primary || node->info.role == ROLE_PRIMARY)
            return true;
    }
    return false;
}

static int64_t repointing_due_ms(const struct node *node)
{
    const struct group *group = node->group;
    const struct node *upstream = node_upstream(node);
    enum kinship kinship = node_kin(node).kinship;
    if (upstream == group->primary)
        return FOREVER_MS;
    if (node_is_parked(node) || node->fence >= FENCE_CLEARED || node->repoint == REPOINT_DUE)
        return 0;
    if (node->deposed || (upstream && upstream->deposed) || kinship == KIN_OLDER || kinship == KIN_SIBLING ||
        node->upstream_ms <= group->repair.switched_ms + SWITCH_ECHO_MS)
        return group->repair.stock_until_ms;
    /* A chain may be the operator's wish, but not one that is fed only since we repointed its head, as in a cycle. */
    bool is_chained = is_fed_by_primary(node) && !(upstream && upstream->repoint_ms > node->upstream_ms);
    return is_chained ? node->upstream_ms + group->settings.failover_timeout_ms : grace_end_ms(node);
}

/* A hello can bring the primary that we had under another address, and only its run id tells. */
static bool may_be_the_primary(const struct node *node)
{
    const struct node *primary = node->group->primary;
    return strcmp(node->info.run_id, primary->info.run_id) == 0 ||
           (!primary->info_stamp && node_is_awaited(primary, node->group->repair.switched_ms));
}

static bool is_ours_to_mend(const struct node *node)
{
    const struct group *group = node->group;
    return node != group->primary && !node->stranger && !node->forgotten && node->info.role != ROLE_UNKNOWN &&
           !node->info_refused && !may_be_the_primary(node) &&
           (link_seems_alive(group->supervisor, &node->link) || node->fence == FENCE_SALVAGING);
}

static bool needs_repair(struct node *node)
{
    if (!is_ours_to_mend(node))
        return false;
    if (node->info.loading) {
        if (node->info.role == ROLE_PRIMARY)
            node_poll(node, 0, LOADING_POLL_MS);
        return false;
    }
    int64_t due_ms = node->info.role == ROLE_PRIMARY ? demotion_due_ms(node) : repointing_due_ms(node);
    return due_ms != FOREVER_MS && group_due(node->group, due_ms);
}

/* Nothing is held against the primary, and no other has been named. */
static bool is_undisputed(const struct group *group)
{
    return !group->doubt.cause && !group->doubt.restart_stamp && !group->doubt.conflict_ms && !group->blank &&
           !group->succession.node;
}

/* Nor is an election under way. */
static bool is_calm(const struct group *group)
{
    return is_undisputed(group) && group->failover.phase == PHASE_IDLE && !ballot_backs_another(group);
}

static void mend(struct node *node)
{
    struct group *group = node->group;
    bool primary_is_ready = node_refresh_now(group->primary) && primary_is_sound(group);
    if (node->fence == FENCE_SALVAGING) {
        fence_advance(node);
        return;
    }
    if (!node_refresh_now(node) || !primary_is_ready)
        return;
    if (!fence_is_needed(node) || fence_advance(node))
        repoint(node);
}

static void observe(struct node *node)
{
    if (!node->intent_reported)
        announce_because(node->group, EVENT_WOULD, &node->link, "would make it a replica of the primary%s",
                         fence_must_salvage(node) ? ", after saving the writes that only it holds" : "");
    node->intent_reported = true;
}

/* A pause of ours may have landed after another member had finished, or have outlived a switchover. */
static void lift_stray_pause(struct node *node)
{
    const struct group *group = node->group;
    bool in_line = node == group->primary ? node->info.role == ROLE_PRIMARY : node_upstream(node) == group->primary;
    if (!in_line || node->order_pending)
        return;
    fence_reset(node);
    /* If our link has been dropped since, the primary may be deposed and under the pause of another's salvage. */
    bool may_be_anothers = node == group->primary && node->link.changed_ms > node->order_ms;
    if (node->paused_until_ms > group_now(group) && node_is_current(node) && !may_be_anothers)
        node_order(node, (struct order){.unpause = true});
}

/* It still follows a deposed primary that has restarted with less, and a full sync from that would wipe it. */
static bool is_endangered(const struct node *node)
{
    const struct node *upstream = node_upstream(node);
    return upstream && upstream->deposed && !upstream->proven && upstream->info.role == ROLE_PRIMARY &&
           upstream->info.keys < node->info.keys && is_ours_to_mend(node) && node->proven && !node->info.link_up &&
           !node->info.loading && node->info.role == ROLE_REPLICA && node_kin(node).kinship != KIN_FOREIGN;
}

/* Its turn to be repointed may be long in coming, if the new primary has failed too. Parked, it syncs from nobody. */
static void shelter(struct node *node)
{
    struct group *group = node->group;
    if (!is_endangered(node) || group->failover.phase > PHASE_SURVEY || group->succession.node ||
        ballot_backs_another(group) || !group_due(group, group->repair.switched_ms + REPOINTING_MS))
        return;
    if (node_refresh_now(node) && node_order(node, (struct order){.role = PARK, .drop_replicas = true}))
        announce_because(group, EVENT_AMNESIA, &node_upstream(node)->link,
                         "it was replaced and has restarted with less, so %s is stopped from following it",
                         node_name(node).text);
}

static void tend(struct node *node, bool calm, bool claimed)
{
    struct group *group = node->group;
    bool is_due = calm && needs_repair(node);
    if (is_due && group->supervisor->options.observe)
        observe(node);
    if (group->supervisor->options.observe || node == group->failover.target)
        return;
    if (is_due && claimed)
        mend(node);
    shelter(node);
    if (is_due && claimed)
        return;
    fence_cancel_salvage(node);
    if (is_undisputed(group) && is_ours_to_mend(node) && node->info.role == ROLE_PRIMARY && is_superseded(node) &&
        node_is_current(node))
        fence_hold(node);
    else if (calm)
        lift_stray_pause(node);
}

void repair_advance(struct group *group)
{
    bool calm = is_calm(group);
    bool needed = false;
    FOR_EACH (node, group->nodes)
        needed |= calm && needs_repair(node);
    repoint_advance(group);
    needed = (needed || (calm && group->repair.led_ms)) && !group->supervisor->options.observe &&
             link_seems_alive(group->supervisor, &group->primary->link);
    bool claimed = claim_advance(group, needed);
    FOR_EACH (node, group->nodes)
        tend(node, calm, claimed);
}
