#include "election/core.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    PAYLOAD_SIZE = 1400,
    REFUSAL_REPEAT_MS = 60000
};

#define EVENT_KIND(type, name, level, origin, help) [type] = {name, level, origin, help},
const struct event_kind event_kinds[EVENT_TYPES] = {EVENT_TABLE(EVENT_KIND)};

struct address_text node_name(const struct node *node)
{
    return address_format(link_host(node->group->supervisor, &node->link), node->link.address.port);
}

static char *payload_about(const struct group *group, const struct link *link, const char *joint, const char *suffix)
{
    const struct link *primary = &group->primary->link;
    const char *primary_host = link_host(group->supervisor, primary);
    if (link == primary)
        return memory_format("master %s %s %d%s%s", group->name, primary_host, primary->address.port, joint, suffix);
    return memory_format("%s %s %s %d @ %s %s %d%s%s", link->node ? "slave" : "sentinel",
                         link->node ? node_name(link->node).text : link->peer->id, link_host(group->supervisor, link),
                         link->address.port, group->name, primary_host, primary->address.port, joint, suffix);
}

struct event *announce_plain(struct supervisor *supervisor, struct group *group, enum event_type type, char *payload,
                             char *reason)
{
    struct event *event = effect_keep(supervisor, memory_new(sizeof *event));
    event->type = type;
    event->payload = effect_keep(supervisor, payload);
    event->reason = effect_keep(supervisor, reason);
    event->group = group;
    effect_add(supervisor, EFFECT_EVENT, nullptr)->event = event;
    return event;
}

void announce(struct group *group, enum event_type type, const struct link *link)
{
    announce_plain(group->supervisor, group, type, payload_about(group, link, "", ""), nullptr)->link = link;
}

void announce_because(struct group *group, enum event_type type, const struct link *link, const char *reason, ...)
{
    char text[PAYLOAD_SIZE];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    bool in_payload = event_kinds[type].origin == PICKET || event_kinds[type].level == LEVEL_DEBUG;
    char *payload = in_payload ? payload_about(group, link, " #", text) : payload_about(group, link, "", "");
    announce_plain(group->supervisor, group, type, payload, memory_copy_text(text))->link = link;
}

void announce_with(struct group *group, enum event_type type, const struct link *link, const char *suffix, ...)
{
    char text[PAYLOAD_SIZE];
    va_list arguments;
    va_start(arguments, suffix);
    vsnprintf(text, sizeof text, suffix, arguments);
    va_end(arguments);
    announce_plain(group->supervisor, group, type, payload_about(group, link, " ", text), nullptr)->link = link;
}

void announce_refusal(struct group *group, const struct link *link, const char *command, const char *reason)
{
    int64_t *reported_ms = link->node ? &link->node->refusal_reported_ms : &link->peer->refusal_reported_ms;
    if (group_now(group) - *reported_ms < REFUSAL_REPEAT_MS)
        return;
    *reported_ms = group_now(group);
    announce_because(group, EVENT_REFUSED, link, "%s was refused: %s", command, reason ? reason : "no reason given");
}
