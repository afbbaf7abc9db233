/* On the wire: picket <kind> <sender's id> <text> @ <group> */
#include "election/notes.h"

#include "election/core.h"

#include <inttypes.h>

void note_send_to(struct group *group, struct member *member, const char *kind, struct slice text)
{
    struct supervisor *supervisor = group->supervisor;
    char *message =
        memory_format("picket %s %s %.*s @ %s", kind, supervisor->options.id, (int)text.length, text.data, group->name);
    effect_add(supervisor, EFFECT_PUBLISH, &member->peer->link)->text = effect_keep(supervisor, message);
}

void note_send(struct group *group, const char *kind, const char *text)
{
    FOR_EACH (member, group->supervisor->options.observe ? nullptr : group->members)
        if (member->peer->picket && member->peer->link.state == LINK_UP)
            note_send_to(group, member, kind, (struct slice){text, strnlen(text, MAX_NOTE)});
}

int group_turn(const struct group *group)
{
    int turn = 0;
    FOR_EACH (member, group->members)
        turn += member->peer->picket && member_is_live(member) &&
                strcmp(member->peer->id, group->supervisor->options.id) < 0;
    return turn;
}

static const char *format_fork(char text[MAX_NOTE], const char *parent, const char *child, int64_t offset)
{
    return text_format(text, MAX_NOTE, "%s %s %" PRId64, parent, child, offset);
}

void note_fork(struct group *group, const struct node_info *info)
{
    if (lineage_add(&group->lineage, info->parent_history, info->history, info->fork_offset))
        save_request(group->supervisor, group);
    char text[MAX_NOTE];
    if (info->parent_history[0])
        note_send(group, "fork", format_fork(text, info->parent_history, info->history, info->fork_offset));
}

static void read_fork(struct group *group, struct slice text)
{
    struct fork fork;
    if (id_parse(slice_cut(&text, ' '), fork.parent) && id_parse(slice_cut(&text, ' '), fork.child) &&
        count_parse(slice_cut(&text, ' '), INT64_MAX, &fork.offset))
        lineage_add(&group->lineage, fork.parent, fork.child, fork.offset);
}

static const char *format_switch(char text[MAX_NOTE], const struct group *group, const struct outcome *told)
{
    return text_format(text, MAX_NOTE, "%" PRId64 " %s %d %d %" PRId64 " %s %s %d %s", told->epoch,
                       cause_name(told->cause), told->votes, told->votes_needed, group_now(group) - told->began_ms,
                       told->run_id, told->history, told->handed_over, told->leader);
}

void note_switch(struct group *group, const struct outcome *outcome)
{
    char text[MAX_NOTE];
    group->told = *outcome;
    note_send(group, "switch", format_switch(text, group, outcome));
}

void note_ask_for_switch(struct group *group, struct member *member)
{
    char text[MAX_NOTE];
    note_send_to(group, member, "repeat", slice_of(text_format(text, sizeof text, "%" PRId64, group->config_epoch)));
}

/* The leader's note does not outlast our own restart, but the primary that we trust does. A trust that may yet be
 * withdrawn is not passed on, since the member would take it for the leader's word and judge nothing itself. */
static struct outcome recall_switch(const struct group *group)
{
    if (group->told.epoch >= group->config_epoch || group->doubt.run_id_guessed || group->doubt.former_run_id[0])
        return group->told;
    struct outcome told = {.epoch = group->config_epoch, .began_ms = group_now(group)};
    TEXT_SET(told.run_id, group->trusted_run_id);
    TEXT_SET(told.history, group->lineage.current);
    return told;
}

static void repeat_switch(struct group *group, struct member *member, struct slice wanted)
{
    int64_t epoch;
    struct outcome told = recall_switch(group);
    if (!count_parse(wanted, MAX_EPOCH, &epoch) || epoch != told.epoch || !told.run_id[0] ||
        member->peer->link.state != LINK_UP || group->supervisor->options.observe)
        return;
    char text[MAX_NOTE];
    const struct fork *fork = lineage_fork_of(&group->lineage, told.history);
    if (fork)
        note_send_to(group, member, "fork", slice_of(format_fork(text, fork->parent, fork->child, fork->offset)));
    note_send_to(group, member, "switch", slice_of(format_switch(text, group, &told)));
}

static void read_switch(struct group *group, struct slice text)
{
    struct outcome told = {};
    int64_t votes, needed, age_ms;
    bool has_epoch = count_parse(slice_cut(&text, ' '), MAX_EPOCH, &told.epoch);
    struct slice cause = slice_cut(&text, ' ');
    if (!has_epoch || !count_parse(slice_cut(&text, ' '), INT32_MAX, &votes) ||
        !count_parse(slice_cut(&text, ' '), INT32_MAX, &needed) ||
        !count_parse(slice_cut(&text, ' '), MAX_DURATION_MS - 1, &age_ms))
        return;
    for (enum cause known = 0; known < CAUSES; known++)
        if (slice_equals(cause, cause_name(known)))
            told.cause = known;
    id_parse(slice_cut(&text, ' '), told.run_id);
    id_parse(slice_cut(&text, ' '), told.history);
    told.handed_over = slice_equals(slice_cut(&text, ' '), "1");
    told.votes = (int)votes;
    told.votes_needed = (int)needed;
    told.began_ms = group_now(group) - age_ms;
    id_parse(slice_cut(&text, ' '), told.leader);
    group->told = told;
    if (group->shard)
        shard_look_again(group);
    else
        succession_identify(group, &told);
}

static void pass_on(struct group *group, struct slice kind, struct slice text)
{
    struct supervisor *supervisor = group->supervisor;
    struct effect *effect = effect_add(supervisor, EFFECT_NOTE, nullptr);
    effect->note.group = group;
    effect->note.kind = effect_keep(supervisor, memory_format("%.*s", (int)kind.length, kind.data));
    effect->note.text = effect_keep(supervisor, memory_format("%.*s", (int)text.length, text.data));
}

bool note_receive(struct supervisor *supervisor, struct slice message)
{
    if (!slice_equals(slice_cut(&message, ' '), "picket"))
        return false;
    struct slice kind = slice_cut(&message, ' ');
    char sender[ID_SIZE];
    if (kind.length > MAX_NOTE || !id_parse(slice_cut(&message, ' '), sender))
        return true;
    const char *joint = memmem(message.data, message.length, " @ ", 3);
    if (!joint)
        return true;
    struct slice text = {message.data, (size_t)(joint - message.data)};
    struct group *group =
        supervisor_find_group(supervisor, (struct slice){joint + 3, message.length - text.length - 3});
    struct member *member = group ? member_find(group, sender) : nullptr;
    if (!member)
        return true;
    if (slice_equals(kind, "fork"))
        read_fork(group, text);
    else if (slice_equals(kind, "switch"))
        read_switch(group, text);
    else if (slice_equals(kind, "repeat"))
        repeat_switch(group, member, text);
    else if (slice_equals(kind, "members"))
        roster_receive(group, member, text);
    else if (text.length <= MAX_NOTE)
        pass_on(group, kind, text);
    return true;
}
