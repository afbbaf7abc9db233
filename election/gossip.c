/* Hellos, out and in. */
#include "election/core.h"
#include "election/notes.h"

#include <inttypes.h>

bool epoch_is_plausible(const struct supervisor *supervisor, int64_t epoch)
{
    return epoch >= 0 && epoch <= lesser(supervisor->current_epoch + MAX_EPOCH_STEP, MAX_EPOCH);
}

void epoch_raise(struct supervisor *supervisor, int64_t epoch)
{
    if (epoch <= supervisor->current_epoch)
        return;
    supervisor->current_epoch = lesser(epoch, lesser(supervisor->current_epoch + MAX_EPOCH_STEP, MAX_EPOCH));
    announce_plain(supervisor, nullptr, EVENT_NEW_EPOCH, memory_format("%" PRId64, supervisor->current_epoch), nullptr);
    save_request(supervisor, nullptr);
}

/* False if none is due. */
static bool say_hello(struct group *group, struct link *link, int64_t *said_ms)
{
    struct supervisor *supervisor = group->supervisor;
    const struct supervisor_options *options = &supervisor->options;
    if (link->state != LINK_UP ||
        !group_due(group, next_beat(*said_ms, options->periods.publish_ms, group_phase_ms(group))))
        return false;
    *said_ms = supervisor->now_ms;
    const struct link *primary = &group->primary->link;
    char *text = memory_format("%s,%d,%s,%" PRId64 ",%s,%s,%d,%" PRId64,
                               options->announce_host[0] ? options->announce_host : link->local_ip,
                               options->announce_port, options->id, supervisor->current_epoch, group->name,
                               link_host(supervisor, primary), primary->address.port, group->config_epoch);
    effect_add(supervisor, EFFECT_PUBLISH, link)->text = effect_keep(supervisor, text);
    group_due(group, next_beat(*said_ms, options->periods.publish_ms, group_phase_ms(group)));
    return true;
}

/* A server with another history may be another fleet's, where a group has the same name. */
static bool may_be_foreign(const struct node *node)
{
    if (node->group->cluster)
        return !node->group->cluster->contact_is_ours;
    return node->stranger ||
           (node == node->group->primary && node->group->doubt.restart_stamp && node->has_outside_follower) ||
           (node != node->group->primary && node_upstream(node) != node->group->primary &&
            node_kin(node).kinship == KIN_FOREIGN);
}

/* A member that is behind may know no other node, and with no password only a hello through a node can tell it of one.
 */
static bool reaches_a_straggler(const struct node *node)
{
    const struct group *group = node->group;
    return !node->stranger && group_now(group) - node->named_ms <= 2 * group->supervisor->options.periods.publish_ms;
}

void gossip_advance(struct group *group)
{
    if (group->supervisor->options.observe || group->shard)
        return;
    FOR_EACH (member, group->members)
        if (say_hello(group, &member->peer->link, &member->hello_ms) && member->peer->picket &&
            group->doubt.run_id_guessed)
            note_ask_for_switch(group, member);
    FOR_EACH (node, group->nodes)
        if ((node_is_current(node) || node->info_refused) && !node->forgotten &&
            (!may_be_foreign(node) || reaches_a_straggler(node)))
            say_hello(group, &node->link, &node->hello_ms);
}

static void adopt(struct group *group, const struct hello *hello, struct node *node, bool trusted)
{
    if (!node && trusted && (group->supervisor->options.resolve_hostnames || address_is_numeric(hello->primary.host)))
        node = node_new(group, &hello->primary);
    if (!node)
        return;
    struct outcome outcome = {.epoch = hello->config_epoch};
    if (group->told.epoch == hello->config_epoch)
        outcome = group->told;
    else if (group->ballot.epoch == hello->config_epoch)
        TEXT_SET(outcome.leader, group->ballot.leader);
    succession_begin(group, node, &outcome, hello->id);
}

static void compare(struct group *group, struct member *member, const struct hello *hello, bool trusted)
{
    struct node *node = group_find_node(group, &hello->primary);
    int64_t ours = group_newest_epoch(group);
    bool conflicts =
        hello->config_epoch == ours && !group->succession.node && node && node != group->primary && !node->stranger;
    member->rival = conflicts ? node : nullptr;
    if (node && hello->config_epoch < ours)
        node->named_ms = group_now(group);
    if (hello->config_epoch > ours && hello->config_epoch <= group->supervisor->current_epoch)
        adopt(group, hello, node, trusted);
    else if (hello->config_epoch < group->config_epoch && group_now(group) - member->hello_ms > LEASE_RENEWAL_MS)
        member->hello_ms = 0;
}

void gossip_receive(struct supervisor *supervisor, const struct input *input)
{
    const struct node *via = input->link ? input->link->node : nullptr;
    struct hello hello;
    if ((!via && note_receive(supervisor, input->hello.text)) || !hello_parse(input->hello.text, &hello) ||
        strcmp(hello.id, supervisor->options.id) == 0)
        return;
    struct group *group = supervisor_find_group(supervisor, hello.group);
    if (!group || group->shard || (via && !member_find(group, hello.id) && may_be_foreign(via)))
        return;
    if (roster_has_retired(&group->roster, hello.id)) {
        roster_hear_retired(group, hello.id);
        return;
    }
    struct member *member = member_meet(group, &hello, input->hello.trusted);
    if (!member)
        return;
    if (member->peer->link.state == LINK_CLOSED && !member->peer->link.probe_wanted) {
        link_probe(supervisor, &member->peer->link);
        supervisor->peers_wake_ms = 0;
    }
    member->heard_ms = supervisor->now_ms;
    member->heard_config_epoch = hello.config_epoch;
    epoch_raise(supervisor, greater(hello.current_epoch, hello.config_epoch));
    if (!group->cluster)
        compare(group, member, &hello, input->hello.trusted);
    group_touch(group);
}
