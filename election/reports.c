/* Recording what a data node answers. Acting on it is for the parts that group_advance runs. */
#include "election/core.h"

#include <stdlib.h>

static const char *role_word(enum role role)
{
    return role == ROLE_PRIMARY ? "master" : "slave";
}

static void note_restart(struct node *node)
{
    announce(node->group, EVENT_REBOOT, &node->link);
    node->restarted_ms = node->upstream_ms = group_now(node->group);
    node->restart_stamp = supervisor_stamp(node->group->supervisor);
    node->paused_until_ms = node->healthy_ms = node->elected_ms = 0;
    node->proven = node->rewrite_failed = false;
    node->alias_count = 0;
    node->attached = node->gathered = false;
    fence_reset(node);
}

static void note_changes(struct node *node, const struct node_info *info)
{
    struct group *group = node->group;
    enum role expected = node == group->primary ? ROLE_PRIMARY : ROLE_REPLICA;
    enum role before = node->info.role == ROLE_UNKNOWN ? expected : node->info.role;
    if (node->info.run_id[0] && strcmp(node->info.run_id, info->run_id) != 0)
        note_restart(node);
    if (info->role != before && info->role != ROLE_UNKNOWN) {
        node->role_ms = group_now(group);
        announce_with(group, info->role == expected ? EVENT_ROLE_EXPECTED : EVENT_ROLE_UNEXPECTED, &node->link,
                      "new reported role is %s", role_word(info->role));
    }
    if (info->role != node->info.role || !address_equals(&info->upstream, &node->info.upstream)) {
        node->upstream_ms = group_now(group);
        node->attached = node->attached && node->info.role == ROLE_UNKNOWN;
        node->intent_reported = false;
    }
    if (info->role == ROLE_REPLICA && info->priority != node->info.priority)
        save_request(group->supervisor, group);
}

static void learn_replica(struct group *group, const struct follower *follower)
{
    const struct address *address = &follower->address;
    struct node *node = group_find_node(group, address);
    if (node == group->primary || (!node && group->shard) ||
        (!node && !group->supervisor->options.resolve_hostnames && !address_is_numeric(address->host)))
        return;
    bool is_news = !node || node->forgotten;
    node = node ? node : node_new(group, address);
    if (!node) {
        if (!group->limit_reported)
            announce_because(group, EVENT_LIMIT, &group->primary->link, "replicas beyond the first %d are ignored",
                             MAX_REPLICAS);
        group->limit_reported = true;
        return;
    }
    node->attached = true;
    int64_t offset = group->primary->info.offset;
    node->lag_bytes = follower->offset || !offset ? greater(offset - follower->offset, 0) : -1;
    node->forgotten = false;
    if (is_news) {
        announce(group, EVENT_REPLICA, &node->link);
        save_request(group->supervisor, group);
    }
}

static void read_primary(struct group *group, const struct info_reply *reply)
{
    const struct node *primary = group->primary;
    if (primary->info.role != ROLE_PRIMARY || primary->info_stamp < group->switch_stamp)
        return;
    if (group->shard ? primary->stranger : group->trusted_run_id[0] && !primary_is_trusted(group))
        return;
    /* Promoted only so that it can be salvaged. */
    if (primary == group->failover.target && group->failover.phase == PHASE_CHASE)
        return;
    primary_trust(group);
    FOR_EACH (node, group->nodes)
        node->attached = false;
    for (size_t i = 0; i < reply->follower_count; i++)
        learn_replica(group, &reply->followers[i]);
}

bool node_is_in_use(const struct node *node)
{
    const struct group *group = node->group;
    return node == group->primary || node == group->succession.node || node == group->failover.source ||
           node == group->failover.target || node == group->switchover.target ||
           (group->shard && node == group->shard->heir);
}

/* One process under two addresses is one node. Were it two, the primary could be told to follow itself. */
static void merge_twin(struct node *node)
{
    FOR_EACH (twin, node->group->nodes) {
        if (twin == node || !node->info.run_id[0] || strcmp(twin->info.run_id, node->info.run_id) != 0)
            continue;
        bool keep_twin = node_is_in_use(twin) || (!node_is_in_use(node) && twin->link.state == LINK_UP);
        struct node *kept = keep_twin ? twin : node;
        struct node *dropped = keep_twin ? node : twin;
        if (node_is_in_use(dropped))
            return;
        if (dropped->link.state == LINK_UP && kept->alias_count < MAX_ALIASES) {
            kept->aliases = memory_resize(kept->aliases, kept->alias_count + 1, sizeof *kept->aliases);
            kept->aliases[kept->alias_count++] = dropped->link.address;
        }
        announce_because(node->group, EVENT_FORGOTTEN, &dropped->link, "it is the same server as %s",
                         node_name(kept).text);
        node_remove(dropped);
        return;
    }
}

static void report_cluster_node(struct node *node)
{
    if (!node->group->cluster_node_reported)
        announce_because(node->group, EVENT_CLUSTER_NODE, &node->link,
                         "it is a node of a Redis Cluster, so it will never be reconfigured from here. Replace the "
                         "group's \"sentinel monitor\" line with \"sentinel monitor-cluster\"");
    node->group->cluster_node_reported = true;
}

static void read_info(struct node *node, const struct info_reply *reply, uint64_t stamp)
{
    struct group *group = node->group;
    int64_t priority = reply->info.role == ROLE_REPLICA ? reply->info.priority : node->info.priority;
    if (!group->cluster)
        note_changes(node, &reply->info);
    node->info = reply->info;
    node->info.priority = priority;
    node->info_ms = group_now(group);
    node->info_stamp = stamp > node->info_stamp ? stamp : node->info_stamp;
    node->info_refused = false;
    if (group->cluster)
        return;
    if (node->info.cluster_enabled && !group->shard)
        report_cluster_node(node);
    if (node_is_parked(node))
        node->parked_stamp = supervisor_stamp(group->supervisor);
    if (!node->info.loading)
        node->restarted_ms = 0;
    node->proven |= node->info.link_up;
    if (node == group->primary)
        read_primary(group, reply);
    else if (node_is_in_sync(node) && strcmp(node->info.history, group->lineage.current) != 0 &&
             primary_is_sound(group))
        node_refresh(group->primary, node->info_stamp);
    /* Only now, when a primary's own replicas have been learnt. */
    node->has_outside_follower = false;
    for (size_t i = 0; i < reply->follower_count; i++)
        if (reply->followers[i].online && !group_find_node(group, &reply->followers[i].address))
            node->has_outside_follower = true;
    if (!group->shard)
        merge_twin(node);
}

static void order_done(struct node *node, const struct input *input)
{
    uint64_t stamp = node->order_pending;
    node->order_pending = 0;
    if (!input->info) {
        node->order_failed = true;
        announce_refusal(node->group, &node->link, "A change of role or a pause", input->text);
        return;
    }
    if (node->order_pause_ms && input->ok)
        node->paused_until_ms = greater(node->paused_until_ms, node->order_ms + node->order_pause_ms);
    else if (node->order_pause_ms && node_may(node, RIGHT_PAUSE))
        node->unsupported |= RIGHT_PAUSE;
    read_info(node, input->info, stamp);
}

/* A primary that turns us away is alive, as long as its replicas do not say otherwise. */
static bool is_excused(const struct node *node)
{
    return node == node->group->primary && !replicas_are_cut_off(node->group);
}

static void ponged(struct node *node, enum pong pong)
{
    struct supervisor *supervisor = node->group->supervisor;
    link_ponged(supervisor, &node->link,
                pong == PONG_OK || pong == PONG_LOADING || (pong == PONG_DENIED && is_excused(node)));
    if (pong == PONG_OK)
        node->script_kill_sent = false;
    if (pong == PONG_BUSY && node->sdown_ms && !node->script_kill_sent && !supervisor->options.observe) {
        node->script_kill_sent = true;
        effect_add(supervisor, EFFECT_KILL_SCRIPT, &node->link);
    }
}

static void link_down(struct node *node, const struct input *input)
{
    struct group *group = node->group;
    if (node->link.state == LINK_UP)
        announce_because(group, EVENT_LINK_LOST, &node->link, "%s", input->text ? input->text : "connection lost");
    link_failed(group->supervisor, &node->link, input->fault);
    if (input->fault == LINK_REJECTED) {
        announce_refusal(group, &node->link, "The connection", input->text);
        if (is_excused(node))
            link_excuse(group->supervisor, &node->link);
    }
}

static void link_up(struct node *node, const char *local_ip)
{
    link_opened(node->group->supervisor, &node->link, local_ip);
    node->connect_stamp = supervisor_stamp(node->group->supervisor);
    node->info_refused = false;
}

struct missing_rights node_missing_rights(const struct node *node)
{
    static const struct {
        enum right right;
        const char *rules;
        const char *loss;
    } needs[] = {
        {RIGHT_ROLE, " +multi +exec +slaveof", "; this node cannot be promoted or repointed"},
        {RIGHT_PAUSE, " +client|pause +client|unpause",
         "; a deposed primary is not paused, and its writes are not saved"},
        {RIGHT_SYNC, " +psync", "; writes that only this node holds are not saved"},
        {RIGHT_KILL, " +client|kill",
         "; its clients stay connected, and replicas may sync from it if it restarts empty"},
    };
    char rules[REASON_SIZE] = "";
    struct missing_rights missing = {"", ""};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (node->forbidden & needs[i].right) {
            text_format(strchr(rules, '\0'), sizeof rules - strlen(rules), "%s", needs[i].rules);
            text_format(strchr(missing.losses, '\0'), sizeof missing.losses - strlen(missing.losses), "%s",
                        needs[i].loss);
        }
    const char *user = node->group->settings.auth_user;
    if (rules[0])
        text_format(missing.remedy, sizeof missing.remedy, "ACL SETUSER %s%s", user ? user : "default", rules);
    return missing;
}

static void note_rights(struct node *node, unsigned forbidden, unsigned unsupported)
{
    unsigned before = node->promise_off ? node->forbidden : 0;
    node->forbidden = forbidden;
    node->unsupported = unsupported;
    struct missing_rights missing = node_missing_rights(node);
    if (missing.remedy[0] && forbidden != before)
        announce_because(node->group, EVENT_PROMISE_OFF, &node->link, "rights are missing%s. Run: %s", missing.losses,
                         missing.remedy);
    else if (!missing.remedy[0] && node->promise_off)
        announce_because(node->group, EVENT_PROMISE_ON, &node->link, "every command that is needed is allowed");
    node->promise_off = missing.remedy[0] != '\0';
}

static void note_gossip(struct node *node, bool ok)
{
    if (!ok && !node->gossip_lost)
        announce_because(node->group, EVENT_GOSSIP_LOST, &node->link, "subscription lost");
    node->gossip_lost = !ok;
    /* Our first hello waits until we can hear the hellos that answer it. */
    if (ok && !node->subscribed)
        node->hello_ms = 0;
    node->subscribed |= ok;
}

void node_input(struct node *node, const struct input *input)
{
    struct group *group = node->group;
    uint64_t info_stamp = node->info_pending;
    group_touch(group);
    switch (input->type) {
    case INPUT_RESOLVED:
        TEXT_SET(node->link.ip, input->text);
        if (node == group->primary)
            directory_update(group);
        break;
    case INPUT_LINK_UP:
        link_up(node, input->up.local_ip);
        break;
    case INPUT_LINK_DOWN:
        link_down(node, input);
        break;
    case INPUT_GOSSIP:
        note_gossip(node, input->ok);
        break;
    case INPUT_PONG:
        ponged(node, input->pong);
        break;
    case INPUT_INFO:
        node->info_pending = 0;
        node->info_refused = !input->info;
        if (input->info)
            read_info(node, input->info, info_stamp);
        break;
    case INPUT_TOPOLOGY:
        topology_receive(node, input->topology);
        break;
    case INPUT_RIGHTS:
        note_rights(node, input->rights.forbidden, input->rights.unsupported);
        break;
    case INPUT_REFUSED:
        node->rewrite_failed |= strcmp(input->refused.command, "CONFIG REWRITE") == 0;
        announce_refusal(group, &node->link, input->refused.command, input->refused.reason);
        break;
    case INPUT_ORDER_DONE:
        order_done(node, input);
        break;
    case INPUT_SALVAGED:
        fence_salvaged(node, &input->salvaged);
        break;
    default:
        break;
    }
}
