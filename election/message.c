#include "election/message.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

static const char *const intent_words[] = {
    [INTENT_OPINION] = "opinion", [INTENT_FAILOVER] = "failover", [INTENT_SWITCHOVER] = "switchover",
    [INTENT_RELEASE] = "release", [INTENT_CLAIM] = "claim",
};

static const struct {
    const char *word;
    const char *description;
} refusals[] = {
    [REFUSAL_NONE] = {"ok", "has no objection"},
    [REFUSAL_UNKNOWN] = {"unknown", "does not watch this primary"},
    [REFUSAL_STALE] = {"stale", "has a newer configuration"},
    [REFUSAL_EPOCH] = {"epoch", "has already voted in this epoch or a later one"},
    [REFUSAL_LEASED] = {"leased", "backs another supervisor"},
    [REFUSAL_STARTING] = {"starting", "has only just started"},
    [REFUSAL_CANNOT_SAVE] = {"cannot-save", "cannot save its state"},
    [REFUSAL_HELD] = {"held", "has a hold on the group"},
    [REFUSAL_RETIRED] = {"retired", "has retired the asker, or has a newer list of members"},
    [REFUSAL_OBSERVER] = {"observer", "only observes"},
};

const char *refusal_describe(enum refusal refusal)
{
    return refusals[refusal].description;
}

bool id_parse(struct slice text, char id[ID_SIZE])
{
    if (text.length != ID_SIZE - 1)
        return false;
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || text.data[i] == ',')
            return false;
    return slice_copy(text, id, ID_SIZE);
}

bool count_parse(struct slice text, int64_t most, int64_t *value)
{
    return slice_to_integer(text, value) && *value >= 0 && *value <= most;
}

void question_format(const struct question *question, struct question_words *out)
{
    bool wants_vote = question->intent == INTENT_FAILOVER || question->intent == INTENT_SWITCHOVER;
    out->words[0] = slice_of(question->primary.host);
    out->words[1] = slice_of(text_format(out->port, sizeof out->port, "%d", question->primary.port));
    out->words[2] = slice_of(text_format(out->epoch, sizeof out->epoch, "%" PRId64, question->epoch));
    out->words[3] = slice_of(wants_vote || question->detailed ? question->asker : "*");
    out->count = 4;
    if (!question->detailed)
        return;
    text_format(out->details, sizeof out->details, "%s %" PRId64 " %d %" PRId64, intent_words[question->intent],
                question->config_epoch, question->down, question->roster_stage);
    out->words[out->count++] = slice_of(out->details);
    out->words[out->count++] = slice_of(question->group);
}

static bool parse_question_details(struct slice details, struct question *question)
{
    struct slice word = slice_cut(&details, ' ');
    size_t intent = 0;
    while (intent < COUNT_OF(intent_words) && !slice_equals(word, intent_words[intent]))
        intent++;
    int64_t down;
    if (intent == COUNT_OF(intent_words) ||
        !count_parse(slice_cut(&details, ' '), MAX_EPOCH, &question->config_epoch) ||
        !count_parse(slice_cut(&details, ' '), 1, &down))
        return false;
    if (details.length > 0 && !count_parse(slice_cut(&details, ' '), MAX_EPOCH, &question->roster_stage))
        return false;
    question->detailed = true;
    question->intent = question->asker[0] ? (enum intent)intent : INTENT_OPINION;
    question->down = down;
    return true;
}

bool question_parse(const struct slice *words, size_t count, struct question *question)
{
    *question = (struct question){};
    int64_t port;
    if ((count != 4 && count != QUESTION_WORDS) || !slice_to_integer(words[1], &port) ||
        !slice_to_integer(words[2], &question->epoch))
        return false;
    address_set(&question->primary, words[0], port);
    question->intent = id_parse(words[3], question->asker) ? INTENT_FAILOVER : INTENT_OPINION;
    if (count == 4)
        return true;
    slice_copy(words[5], question->group, sizeof question->group);
    return parse_question_details(words[4], question);
}

void answer_format_details(const struct answer *answer, char details[DETAILS_SIZE])
{
    text_format(details, DETAILS_SIZE, "%s %" PRId64 " %" PRId64, refusals[answer->refusal].word, answer->wait_ms,
                answer->config_epoch);
}

bool answer_parse(int64_t down, struct slice leader, int64_t leader_epoch, struct slice details, struct answer *answer)
{
    *answer = (struct answer){.down = down == 1, .leader_epoch = leader_epoch, .detailed = details.data != nullptr};
    if (leader_epoch < 0 || leader_epoch > MAX_EPOCH ||
        (!slice_equals(leader, "*") && !id_parse(leader, answer->leader)))
        return false;
    if (!answer->detailed)
        return true;
    struct slice word = slice_cut(&details, ' ');
    answer->refusal = REFUSAL_UNKNOWN; /* a refusal that we have no word for is still one */
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (slice_equals(word, refusals[i].word))
            answer->refusal = (enum refusal)i;
    return count_parse(slice_cut(&details, ' '), MAX_DURATION_MS, &answer->wait_ms) &&
           count_parse(slice_cut(&details, ' '), MAX_EPOCH, &answer->config_epoch);
}

bool hello_parse(struct slice text, struct hello *hello)
{
    struct slice fields[8];
    if (text.length == 0 || text.data[text.length - 1] == ',')
        return false;
    size_t commas = 0;
    for (size_t i = 0; i < text.length; i++)
        commas += text.data[i] == ',';
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i] = slice_cut(&text, ',');
        /* Any further commas belong to the group's name. */
        for (; i == 4 && commas >= COUNT_OF(fields); commas--)
            fields[i].length += 1 + slice_cut(&text, ',').length;
    }
    hello->group = fields[4];
    return text.length == 0 && address_parse(&hello->sender, fields[0], fields[1]) && id_parse(fields[2], hello->id) &&
           count_parse(fields[3], MAX_EPOCH, &hello->current_epoch) &&
           address_parse(&hello->primary, fields[5], fields[6]) &&
           count_parse(fields[7], MAX_EPOCH, &hello->config_epoch);
}
