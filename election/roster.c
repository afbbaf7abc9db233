/* A member's note reads: <ask or tell> <number> <pending id or -> and then, for each id that it knows, + if that is a
 * member that seems alive, ? if it is one that does not, or - if it is retired. */
#include "election/roster.h"

#include "base/buffer.h"
#include "election/core.h"
#include "election/notes.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FEWEST_VOTERS = 3,
    SHORTLY_BEFORE_MS = 60000, /* a replacement may be started before the old one is stopped */
};

void roster_copy(struct roster *to, const struct roster *from)
{
    *to = *from;
    to->entries = from->entry_count ? memory_resize(nullptr, from->entry_count, sizeof *to->entries) : nullptr;
    for (size_t i = 0; i < from->entry_count; i++)
        to->entries[i] = from->entries[i];
}

void roster_free(struct roster *roster)
{
    free(roster->entries);
    *roster = (struct roster){};
}

int64_t roster_stage(const struct roster *roster)
{
    return 2 * roster->number + (roster->pending[0] != '\0');
}

bool roster_has_retired(const struct roster *roster, const char *id)
{
    for (size_t i = 0; i < roster->entry_count; i++)
        if (roster->entries[i].retired && strcmp(roster->entries[i].id, id) == 0)
            return true;
    return false;
}

int roster_unmet(const struct roster *roster)
{
    int count = 0;
    for (size_t i = 0; i < roster->entry_count; i++)
        count += !roster->entries[i].retired;
    return count;
}

/* A null id stands for all. */
static void drop_entries(struct roster *roster, bool retired, const char *id)
{
    size_t kept = 0;
    for (size_t i = 0; i < roster->entry_count; i++)
        if (roster->entries[i].retired != retired || (id && strcmp(roster->entries[i].id, id) != 0))
            roster->entries[kept++] = roster->entries[i];
    roster->entry_count = kept;
}

void roster_drop_unmet(struct roster *roster, const char *id)
{
    drop_entries(roster, false, id);
}

static void add_entry(struct roster *roster, const char *id, bool retired)
{
    drop_entries(roster, false, id);
    drop_entries(roster, true, id);
    int unmet = roster_unmet(roster);
    if (!retired && unmet >= MAX_MEMBERS)
        return;
    if (retired && roster->entry_count - (size_t)unmet >= MAX_RETIRED) {
        struct roster_entry oldest = {};
        for (size_t i = 0; !oldest.retired; i++)
            oldest = roster->entries[i];
        drop_entries(roster, true, oldest.id);
    }
    roster->entries = memory_resize(roster->entries, roster->entry_count + 1, sizeof *roster->entries);
    struct roster_entry *entry = &roster->entries[roster->entry_count++];
    entry->retired = retired;
    TEXT_SET(entry->id, id);
}

static void changed(struct group *group)
{
    group->retiring.save = save_request(group->supervisor, group);
    group->retiring.subject_ms = 0;
    FOR_EACH (member, group->members)
        member->roster_owed = true;
    group_touch(group);
}

static void retire(struct group *group, const char *id)
{
    struct member *member = member_find(group, id);
    add_entry(&group->roster, id, true);
    if (!member)
        return;
    announce_because(group, EVENT_RETIRED, &member->peer->link, "it has been replaced, and no longer counts");
    member_remove(group, member);
}

static bool is_unmet(const struct group *group, const char *id)
{
    return !member_find(group, id) && strcmp(id, group->supervisor->options.id) != 0;
}

/* It counts from this change on, not from its next hello, or two rosters in a row could differ by two members. */
static void readmit(struct group *group, const char *id)
{
    drop_entries(&group->roster, true, id);
    if (is_unmet(group, id))
        add_entry(&group->roster, id, false);
}

void roster_hear_retired(struct group *group, const char *id)
{
    struct retiring *retiring = &group->retiring;
    if (group_now(group) - retiring->returned_ms > 2 * group->supervisor->options.periods.publish_ms ||
        strcmp(id, retiring->returned) <= 0) {
        TEXT_SET(retiring->returned, id);
        retiring->returned_ms = group_now(group);
    }
    group_touch(group);
}

/* Takes the next id from a note. Returns its mark, or 0 at the end. */
static char next_listed(struct slice *list, char id[ID_SIZE])
{
    struct slice word = slice_cut(list, ' ');
    if (word.length != ID_SIZE || !id_parse((struct slice){word.data + 1, word.length - 1}, id))
        return 0;
    return word.data[0];
}

static char mark_of(struct slice list, const char *wanted)
{
    char id[ID_SIZE];
    for (char mark; (mark = next_listed(&list, id));)
        if (strcmp(id, wanted) == 0)
            return mark;
    return 0;
}

static void adopt_retirements(struct group *group, const struct member *sender, int64_t number, struct slice list)
{
    char id[ID_SIZE];
    FOR_EACH_SAFE (member, group->members) {
        TEXT_SET(id, member->peer->id);
        /* One that was retired long ago is no longer listed at all. Else the sender has merely not met it. */
        if (number - group->roster.number > MAX_RETIRED && member != sender && member->sdown_ms && !mark_of(list, id))
            retire(group, id);
    }
    drop_entries(&group->roster, true, nullptr);
    for (char mark; (mark = next_listed(&list, id));)
        if (mark == '-' && strcmp(id, sender->peer->id) != 0)
            retire(group, id);
}

/* A newcomer never meets the member that it replaces, yet must count it like everyone else. */
static void adopt_unmet(struct group *group, struct slice list, bool keep_ours)
{
    int before = roster_unmet(&group->roster);
    if (!keep_ours)
        roster_drop_unmet(&group->roster, nullptr);
    char id[ID_SIZE];
    for (char mark; (mark = next_listed(&list, id));)
        if (mark != '-' && is_unmet(group, id))
            add_entry(&group->roster, id, false);
    if (roster_unmet(&group->roster) != before)
        save_request(group->supervisor, group);
}

static bool is_just_met(const struct member *member)
{
    return member->newcomer_ms && !member->roster_ms;
}

void roster_receive(struct group *group, struct member *sender, struct slice text)
{
    struct roster *roster = &group->roster;
    struct roster told = {};
    bool asks = slice_equals(slice_cut(&text, ' '), "ask");
    if (!count_parse(slice_cut(&text, ' '), MAX_EPOCH / 2 - 1, &told.number) || group->supervisor->options.observe)
        return;
    told.number = lesser(told.number, roster->number + MAX_EPOCH_STEP);
    id_parse(slice_cut(&text, ' '), told.pending);
    if (told.number > roster->number)
        adopt_retirements(group, sender, told.number, text);
    /* A newcomer, and whoever is about to propose a change, must count all that the others do, or needs too few. */
    bool is_level = roster_stage(&told) == roster_stage(roster);
    bool must_learn = is_level && (is_just_met(sender) || group->retiring.subject_ms);
    if (roster_stage(&told) > roster_stage(roster) || must_learn || (is_level && roster_unmet(roster)))
        adopt_unmet(group, text, must_learn);
    if (roster_stage(&told) > roster_stage(roster)) {
        roster->number = told.number;
        TEXT_SET(roster->pending, told.pending);
        changed(group);
    }
    sender->roster_owed |= asks || roster_stage(&told) < roster_stage(roster);
    sender->roster_ms = group_now(group);
    sender->roster_stage = roster_stage(&told);
    sender->shares_pending = told.pending[0] && strcmp(told.pending, roster->pending) == 0;
    sender->sees_subject = mark_of(text, group->retiring.subject) == '+';
    group_touch(group);
}

static void tell(struct group *group, struct member *member, bool asking)
{
    const struct roster *roster = &group->roster;
    struct buffer text = {};
    buffer_format(&text, "%s %" PRId64 " %s", asking ? "ask" : "tell", roster->number,
                  roster->pending[0] ? roster->pending : "-");
    FOR_EACH (other, group->members)
        buffer_format(&text, " %c%s", other->sdown_ms ? '?' : '+', other->peer->id);
    for (size_t i = 0; i < roster->entry_count; i++)
        buffer_format(&text, " %c%s", roster->entries[i].retired ? '-' : '?', roster->entries[i].id);
    note_send_to(group, member, "members", buffer_slice(&text));
    buffer_free(&text);
    member->roster_owed = false;
}

static bool is_successor(const struct group *group, const struct member *newcomer, const struct member *old)
{
    const struct supervisor *supervisor = group->supervisor;
    /* Those that we met at about the same time are its fellows, not its replacements. */
    bool came_later = !old->newcomer_ms ||
                      newcomer->newcomer_ms > old->newcomer_ms + supervisor->options.periods.publish_ms ||
                      newcomer->newcomer_ms > old->peer->link.valid_reply_ms;
    return newcomer->newcomer_ms && !newcomer->has_replaced && member_is_live(newcomer) && came_later &&
           newcomer->newcomer_ms > old->peer->link.valid_reply_ms - SHORTLY_BEFORE_MS;
}

static void match_newcomers(struct group *group)
{
    FOR_EACH (old, group->members) {
        bool before = old->replaced;
        old->replaced &= old->sdown_ms || !old->peer->link.answered;
        FOR_EACH (newcomer, old->sdown_ms ? group->members : nullptr)
            if (!old->replaced && is_successor(group, newcomer, old))
                old->replaced = newcomer->has_replaced = true;
        if (old->replaced != before)
            save_request(group->supervisor, group);
    }
}

/* The id that this supervisor would change next, or an empty text. All members pick alike. */
static const char *find_subject(const struct group *group)
{
    const struct retiring *retiring = &group->retiring;
    if (group_now(group) - retiring->returned_ms <= 2 * group->supervisor->options.periods.publish_ms &&
        roster_has_retired(&group->roster, retiring->returned))
        return retiring->returned;
    const char *subject = "";
    FOR_EACH (member, group->members)
        if (member->replaced && member->sdown_ms && (!subject[0] || strcmp(member->peer->id, subject) < 0))
            subject = member->peer->id;
    bool has_spare =
        subject[0] && group_strength(group).voters > greater(FEWEST_VOTERS, 2 * group->settings.quorum - 1);
    return has_spare ? subject : "";
}

static bool all_agree(const struct group *group)
{
    const struct retiring *retiring = &group->retiring;
    bool readmits = roster_has_retired(&group->roster, retiring->subject);
    int agreeing = 1;
    FOR_EACH (member, group->members) {
        if (strcmp(member->peer->id, retiring->subject) == 0)
            continue;
        if (member->peer->link.answered && !member->peer->picket && !(readmits && !member->sdown_ms))
            return false;
        if (member->sdown_ms || !member->peer->picket)
            continue;
        if (member->roster_ms < retiring->asked_ms || member->roster_stage != roster_stage(&group->roster) ||
            member->sees_subject)
            return false;
        agreeing++;
    }
    return agreeing >= group_strength(group).majority;
}

static void propose(struct group *group)
{
    struct retiring *retiring = &group->retiring;
    const char *subject = find_subject(group);
    if (!subject[0] || !retiring->subject_ms || strcmp(subject, retiring->subject) != 0) {
        TEXT_SET(retiring->subject, subject);
        retiring->subject_ms = subject[0] ? group_now(group) : 0;
        retiring->asked_ms = subject[0] ? 0 : retiring->asked_ms;
        return;
    }
    /* Two different proposals for one number could block each other for good, so the members take turns. */
    int64_t turn_ms = group_turn(group) * group->supervisor->options.periods.publish_ms;
    if (retiring->asked_ms && group_due(group, retiring->subject_ms + turn_ms) && all_agree(group)) {
        TEXT_SET(group->roster.pending, subject);
        changed(group);
    }
}

static void conclude(struct group *group)
{
    struct roster *roster = &group->roster;
    int saved = 1;
    FOR_EACH (member, group->members)
        saved += member->shares_pending && member->roster_stage == roster_stage(roster);
    if (saved < group_strength(group).majority)
        return;
    if (roster_has_retired(roster, roster->pending))
        readmit(group, roster->pending);
    else
        retire(group, roster->pending);
    roster->pending[0] = '\0';
    roster->number++;
    changed(group);
}

void roster_advance(struct group *group)
{
    struct retiring *retiring = &group->retiring;
    const struct supervisor *supervisor = group->supervisor;
    if (supervisor->options.observe || supervisor->saves_done < retiring->save)
        return;
    match_newcomers(group);
    if (group->roster.pending[0])
        conclude(group);
    else
        propose(group);
    if (supervisor->saves_done < retiring->save)
        return;
    bool is_open = retiring->subject_ms || group->roster.pending[0] || roster_unmet(&group->roster);
    bool asking = is_open && group_due(group, retiring->asked_ms + supervisor->options.periods.publish_ms);
    if (asking)
        retiring->asked_ms = group_now(group);
    FOR_EACH (member, group->members)
        if ((asking || member->roster_owed) && member->peer->picket && member->peer->link.state == LINK_UP)
            tell(group, member, asking || is_just_met(member));
}
