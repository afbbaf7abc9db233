/* A question or an answer that is accepted says the same after it is written out and read again. */
#include "election/message.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_question(const struct slice *words, size_t count)
{
    struct question first;
    if (!question_parse(words, count, &first) || first.primary.port == 0)
        return;
    struct question_words written;
    question_format(&first, &written);
    struct question second;
    bool parsed = question_parse(written.words, written.count, &second);
    assert(parsed && address_equals(&first.primary, &second.primary) && first.epoch == second.epoch);
    assert(first.intent == second.intent && strcmp(first.group, second.group) == 0);
}

static void check_answer(const struct slice *words, size_t count)
{
    int64_t epoch;
    struct answer first;
    if (!slice_to_integer(words[2], &epoch) ||
        !answer_parse(1, words[3], epoch, count > 4 ? words[4] : (struct slice){}, &first) || !first.detailed)
        return;
    char details[DETAILS_SIZE];
    answer_format_details(&first, details);
    struct answer second;
    bool parsed = answer_parse(1, words[3], epoch, slice_of(details), &second);
    assert(parsed && first.refusal == second.refusal && first.wait_ms == second.wait_ms);
    assert(refusal_describe(first.refusal));
}

/* One word a line. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice rest = {(const char *)data, size};
    struct slice words[QUESTION_WORDS];
    size_t count = 0;
    while (count < QUESTION_WORDS && rest.length > 0)
        words[count++] = slice_cut(&rest, '\n');
    if (count == 4 || count == QUESTION_WORDS)
        check_question(words, count);
    if (count >= 4)
        check_answer(words, count);
    return 0;
}
