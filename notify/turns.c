#include "notify/turns.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "election/notes.h"

#include <inttypes.h>
#include <utlist.h>

enum {
    TURN_MS = 200,
    ASK_AGAIN_MS = 500,
    PATIENCE_MS = 3000, /* longer than a peer takes to reconnect, which its answer needs */
    STAND_BACK_MS = 1000,
    SHORT_ID = 12,
    LONGEST_ENTRY = 48,
    NOTES_PER_FLUSH = 16,
    MAX_OUTGOING = 10000,
};

static const char *const verbs[VERBS] = {"ask", "free", "busy", "done"};

struct outgoing_note {
    char *group;
    uint64_t company;
    struct buffer text;
    struct outgoing_note *prev, *next;
};

/* Who a note is from or for. */
struct heading {
    struct slice tag, sender, addressee;
};

static struct slice short_id(const char *id)
{
    return (struct slice){id, strnlen(id, SHORT_ID)};
}

static bool is_id(struct slice word, const char *id)
{
    return word.length == SHORT_ID && strncmp(word.data, id, SHORT_ID) == 0;
}

/* If the group has been removed, its members are most likely those of any other. */
static const struct group *route_of(const struct turns *turns, const struct message *message)
{
    if (!message->route)
        return nullptr;
    const struct group *group = supervisor_find_group(turns->supervisor, slice_of(message->route));
    return group ? group : turns->supervisor->groups;
}

/* Equal for groups with the same members, whose messages can share a note. */
static uint64_t company_of(const struct group *group)
{
    uint64_t sum = 0;
    FOR_EACH (member, group->members) {
        unsigned hash;
        HASH_VALUE(member->peer->id, ID_SIZE - 1, hash);
        sum += hash;
    }
    return sum;
}

static void say(struct turns *turns, const struct group *group, enum verb verb, struct slice tag,
                struct slice addressee, const struct stage *stage)
{
    char start[MAX_NOTE];
    struct slice self = short_id(turns->supervisor->options.id);
    text_format(start, sizeof start, "%s %.*s %.*s %.*s", verbs[verb], (int)tag.length, tag.data, (int)self.length,
                self.data, (int)addressee.length, addressee.data);
    struct outgoing_note *note = turns->filling[verb];
    uint64_t company = company_of(group);
    if (!note || note->company != company || note->text.length + LONGEST_ENTRY > MAX_NOTE ||
        !slice_starts_with(buffer_slice(&note->text), start)) {
        if (turns->outgoing_count >= MAX_OUTGOING)
            return;
        note = turns->filling[verb] = memory_new(sizeof *note);
        note->group = memory_copy_text(group->name);
        note->company = company;
        buffer_add_text(&note->text, start);
        DL_APPEND(turns->outgoing, note);
        turns->outgoing_count++;
    }
    buffer_format(&note->text, " %s:%" PRId64, stage->topic.text, stage->step);
}

static void remove_first_note(struct turns *turns)
{
    struct outgoing_note *note = turns->outgoing;
    for (int verb = 0; verb < VERBS; verb++)
        if (turns->filling[verb] == note)
            turns->filling[verb] = nullptr;
    DL_DELETE(turns->outgoing, note);
    turns->outgoing_count--;
    buffer_free(&note->text);
    free(note->group);
    free(note);
}

bool turns_flush(struct turns *turns, int64_t now_ms)
{
    for (int i = 0; i < NOTES_PER_FLUSH && turns->outgoing; i++) {
        struct group *group = supervisor_find_group(turns->supervisor, slice_of(turns->outgoing->group));
        if (group)
            supervisor_send_note(group, TURNS_NOTE_KIND, buffer_text(&turns->outgoing->text), now_ms);
        remove_first_note(turns);
    }
    return turns->outgoing != nullptr;
}

void turns_free(struct turns *turns)
{
    while (turns->outgoing)
        remove_first_note(turns);
}

int64_t turns_delay_ms(const struct turns *turns, const struct message *message)
{
    const struct group *group = route_of(turns, message);
    return group ? (int64_t)TURN_MS * group_turn(group) : 0;
}

/* After a start or a healed partition, a member may have delivered already and not be connected yet. */
static bool may_answer(const struct group *group, const struct member *member, int64_t now_ms)
{
    const struct link *link = &member->peer->link;
    bool just_heard = member->heard_ms > link->dropped_ms && now_ms - member->heard_ms < PATIENCE_MS;
    if (link->state == LINK_UP)
        return member->peer->picket && (!member->sdown_ms || just_heard);
    return just_heard || now_ms - group->added_ms < PATIENCE_MS;
}

static bool all_consent(const struct group *group, const struct message *message, int64_t now_ms)
{
    uint64_t bit = 1;
    FOR_EACH (member, group->members) {
        if (!(message->consents & bit) && may_answer(group, member, now_ms))
            return false;
        bit <<= 1;
    }
    return true;
}

void turns_ask(struct turns *turns, const struct outbox *outbox, struct message *message, int64_t now_ms)
{
    const struct group *group = route_of(turns, message);
    if (message->state == MESSAGE_WAITING) {
        message->state = MESSAGE_ASKING;
        message->asking_since_ms = message->due_ms = now_ms;
        message->consents = 0;
    }
    if (!group || all_consent(group, message, now_ms) || now_ms - message->asking_since_ms >= PATIENCE_MS) {
        message->state = MESSAGE_READY;
    } else if (now_ms >= message->due_ms) {
        say(turns, group, VERB_ASK, slice_of(outbox->tag), slice_of("*"), &message->stage);
        message->due_ms = now_ms + ASK_AGAIN_MS;
    }
}

void turns_delivered(struct turns *turns, struct outbox *outbox, struct message *message)
{
    const struct group *group = route_of(turns, message);
    if (group) {
        outbox_note_delivered(outbox, &message->stage);
        say(turns, group, VERB_DONE, slice_of(outbox->tag), slice_of("*"), &message->stage);
    }
    outbox_remove(outbox, message);
}

static void stand_back(struct message *message, int64_t now_ms)
{
    if (message->state == MESSAGE_ASKING || message->due_ms < now_ms + STAND_BACK_MS)
        message->due_ms = now_ms + STAND_BACK_MS;
    message->state = MESSAGE_WAITING;
}

static void answer(struct turns *turns, struct outbox *outbox, const struct group *group, const struct heading *heading,
                   struct stage stage, int64_t now_ms)
{
    int64_t delivered = outbox ? outbox_delivered(outbox, &stage.topic) : 0;
    if (delivered >= stage.step) {
        stage.step = delivered;
        say(turns, group, VERB_DONE, heading->tag, slice_of("*"), &stage);
        return;
    }
    bool outranked = strncmp(heading->sender.data, turns->supervisor->options.id, SHORT_ID) < 0, busy = false;
    for (struct message *own = outbox ? outbox_find(outbox, &stage.topic) : nullptr; own && !busy;
         own = own->same_topic) {
        busy = own->state > MESSAGE_ASKING || (own->state == MESSAGE_ASKING && !outranked);
        if (!busy)
            stand_back(own, now_ms);
    }
    say(turns, group, busy ? VERB_BUSY : VERB_FREE, heading->tag, heading->sender, &stage);
}

static void take_consent(const struct turns *turns, struct message *message, struct slice sender)
{
    const struct group *group = route_of(turns, message);
    uint64_t bit = 1;
    FOR_EACH (member, group ? group->members : nullptr) {
        if (is_id(sender, member->peer->id))
            message->consents |= bit;
        bit <<= 1;
    }
}

static void take_answer(const struct turns *turns, const struct outbox *outbox, enum verb verb,
                        const struct heading *heading, const struct stage *stage, int64_t now_ms)
{
    for (struct message *own = outbox_find(outbox, &stage->topic); own; own = own->same_topic) {
        if (own->state != MESSAGE_ASKING || own->stage.step != stage->step)
            continue;
        if (verb == VERB_FREE)
            take_consent(turns, own, heading->sender);
        else
            stand_back(own, now_ms);
    }
}

static bool take_done(struct outbox *outbox, const struct stage *stage)
{
    bool news = stage->step > outbox_delivered(outbox, &stage->topic);
    outbox_note_delivered(outbox, stage);
    for (struct message *own = outbox_find(outbox, &stage->topic), *next; own; own = next) {
        next = own->same_topic;
        if (own->stage.step <= stage->step && own->state != MESSAGE_SENDING)
            outbox_remove(outbox, own);
    }
    return news;
}

struct slice turns_note_tag(const char *text)
{
    struct slice rest = slice_of(text);
    slice_cut(&rest, ' ');
    return slice_cut(&rest, ' ');
}

bool turns_receive(struct turns *turns, struct outbox *outbox, const struct group *group, const char *text,
                   int64_t now_ms)
{
    struct slice rest = slice_of(text), word = slice_cut(&rest, ' ');
    enum verb verb = VERB_ASK;
    while (verb < VERBS && !slice_equals(word, verbs[verb]))
        verb++;
    struct heading heading;
    heading.tag = slice_cut(&rest, ' ');
    heading.sender = slice_cut(&rest, ' ');
    heading.addressee = slice_cut(&rest, ' ');
    if (verb == VERBS || heading.tag.length >= sizeof outbox->tag || heading.sender.length != SHORT_ID)
        return false;

    bool delivered = false;
    while (rest.length) {
        struct slice entry = slice_cut(&rest, ' ');
        struct stage stage = {};
        if (!topic_parse(slice_cut(&entry, ':'), &stage.topic) || !slice_to_integer(entry, &stage.step) ||
            stage.step < 1 || stage.step > MAX_STEP)
            break;
        if (verb == VERB_ASK)
            answer(turns, outbox, group, &heading, stage, now_ms);
        else if (outbox && verb == VERB_DONE)
            delivered |= take_done(outbox, &stage);
        else if (outbox && is_id(heading.addressee, turns->supervisor->options.id))
            take_answer(turns, outbox, verb, &heading, &stage, now_ms);
    }
    return delivered;
}
