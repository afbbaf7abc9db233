#include "sentinel/commands/peers.h"

#include "sentinel/commands/call.h"
#include "sentinel/commands/slot.h"

enum {
    STOCK_QUESTION_WORDS = 4,
    MAX_HELLO_BYTES = 4096,
};

bool peers_is_greeting(const struct call *call)
{
    return call->count == 2 && slice_equals(call->words[1], GREETING);
}

bool peers_recognise(const struct call *call)
{
    if (call->command->run == run_ping)
        return peers_is_greeting(call);
    if (call->command->run == run_publish)
        return call->count == 3 && slice_equals(call->words[1], HELLO_CHANNEL);
    if (call->command->run != run_client_setname)
        return true;
    if (call->count != 3)
        return false;
    struct slice name = call->words[2];
    bool is_sentinel = slice_equals(slice_cut(&name, '-'), "sentinel");
    return is_sentinel && slice_cut(&name, '-').length == 8 && slice_equals(name, "cmd");
}

void run_publish(struct call *call)
{
    if (!slice_equals(call->words[1], HELLO_CHANNEL)) {
        resp_add_error(call->out, "ERR Only HELLO messages are accepted by Sentinel instances.");
        return;
    }
    if (call->words[2].length <= MAX_HELLO_BYTES) {
        struct input input = {.type = INPUT_HELLO, .hello = {call->words[2], call_is_trusted(call)}};
        supervisor_step(call->supervisor, &input, call->now_ms);
        call_settle(call);
    }
    resp_add_integer(call->out, 1);
}

void run_question(struct call *call)
{
    size_t count = call->count - 2;
    struct question question;
    if (count != STOCK_QUESTION_WORDS && count != QUESTION_WORDS) {
        reply_wrong_arity(call, call->command);
    } else if (!question_parse(call->words + 2, count, &question)) {
        resp_add_error(call->out, "ERR value is not an integer or out of range");
    } else {
        struct input input = {.type = INPUT_QUESTION, .asked = {&question, call_defer(call)->id}};
        supervisor_step(call->supervisor, &input, call->now_ms);
        call_settle(call);
    }
}

void server_answer(struct server *server, uint64_t caller, const struct answer *answer)
{
    struct slot *slot = slot_find(server, caller);
    if (!slot)
        return;
    resp_add_array(&slot->reply, answer->detailed ? 4 : 3);
    resp_add_integer(&slot->reply, answer->down);
    resp_add_bulk_text(&slot->reply, answer->leader[0] ? answer->leader : "*");
    resp_add_integer(&slot->reply, answer->leader_epoch);
    if (answer->detailed) {
        char details[DETAILS_SIZE];
        answer_format_details(answer, details);
        resp_add_bulk_text(&slot->reply, details);
    }
    slot_finish(slot);
}
