/* The link to another supervisor, which all of its groups share. */
#include "election/core.h"

enum {
    PEER_RETRY_MS = 250
};

static struct group *first_group_of(const struct supervisor *supervisor, const struct peer *peer)
{
    struct group *group = supervisor->groups;
    while (group && !member_of(group, peer))
        group = group->by_name.next;
    return group;
}

static void touch_groups(const struct supervisor *supervisor, const struct peer *peer)
{
    for (struct group *group = supervisor->groups; group; group = group->by_name.next)
        if (member_of(group, peer))
            group_touch(group);
}

static void report_refusal(const struct supervisor *supervisor, struct peer *peer, const char *what, const char *why)
{
    struct group *group = first_group_of(supervisor, peer);
    if (group)
        announce_refusal(group, &peer->link, what, why);
}

static void link_up(struct supervisor *supervisor, struct peer *peer, const struct input *input)
{
    if (input->up.picket_id && strcmp(input->up.picket_id, peer->id) != 0) {
        /* Its votes would be counted under another's name. If it belongs to the group, its hello will say so. */
        link_close(supervisor, &peer->link);
        link_failed(supervisor, &peer->link, LINK_REJECTED);
        return;
    }
    link_opened(supervisor, &peer->link, input->up.local_ip);
    peer->picket = input->up.picket_id != nullptr;
    for (struct group *group = supervisor->groups; group; group = group->by_name.next) {
        struct member *member = member_of(group, peer);
        if (!member)
            continue;
        member->questions_pending = 0;
        member->hello_ms = member->asked_ms = 0;
        member->refusal = REFUSAL_NONE;
        group_touch(group);
    }
}

static void link_down(struct supervisor *supervisor, struct peer *peer, const struct input *input)
{
    bool was_up = peer->link.state == LINK_UP;
    link_failed(supervisor, &peer->link, input->fault);
    if (input->fault == LINK_REJECTED)
        report_refusal(supervisor, peer, "The connection", input->text);
    if (was_up || peer->link.failures <= 2)
        touch_groups(supervisor, peer);
}

void peer_input(struct supervisor *supervisor, struct peer *peer, const struct input *input)
{
    switch (input->type) {
    case INPUT_RESOLVED:
        TEXT_SET(peer->link.ip, input->text);
        break;
    case INPUT_LINK_UP:
        link_up(supervisor, peer, input);
        break;
    case INPUT_LINK_DOWN:
        link_down(supervisor, peer, input);
        break;
    case INPUT_PONG:
        link_ponged(supervisor, &peer->link, input->pong == PONG_OK);
        break;
    case INPUT_REFUSED:
        report_refusal(supervisor, peer, input->refused.command, input->refused.reason);
        break;
    case INPUT_ANSWER:
        if (input->answered.answer)
            link_alive(supervisor, &peer->link);
        opinion_answered(supervisor, peer, input);
        break;
    default:
        break;
    }
    if (peer->suspected && peer->link.valid_reply_ms == supervisor->now_ms) {
        peer->suspected = false;
        touch_groups(supervisor, peer);
    }
    if (input->type != INPUT_ANSWER)
        supervisor->peers_wake_ms = 0;
}

void peers_maintain(struct supervisor *supervisor)
{
    supervisor->peers_wake_ms = FOREVER_MS;
    FOR_EACH (peer, supervisor->peers) {
        if (peer->displaced)
            continue;
        struct link_pace pace = {.down_after_ms = peer->down_after_ms, .longest_retry_ms = PEER_RETRY_MS};
        supervisor->peers_wake_ms = lesser(supervisor->peers_wake_ms, link_maintain(supervisor, &peer->link, pace));
    }
}

void peers_retime(struct supervisor *supervisor)
{
    FOR_EACH (peer, supervisor->peers)
        peer->down_after_ms = MAX_DURATION_MS;
    for (struct group *group = supervisor->groups; group; group = group->by_name.next)
        FOR_EACH (member, group->members)
            member->peer->down_after_ms = lesser(member->peer->down_after_ms, group->settings.down_after_ms);
    supervisor->peers_wake_ms = 0;
}
