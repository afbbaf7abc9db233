/* Finds out what this user may do on a node, without doing any of it.
 *
 * A server checks rights when it queues a command, so the commands go into a transaction that an error has already
 * doomed. Each step is taken only when the one before has shown it to be safe:
 *
 *   1. EXEC alone. If that is disabled, a MULTI could never be left.
 *   2. An empty doomed transaction. If MULTI is forbidden, whatever follows it would run.
 *   3. A doomed transaction with the commands. It ends in EXEC, since the usual Sentinel user lacks DISCARD.
 *   4. From 7.0, PSYNC is refused in a transaction before rights are checked. It is sent alone with a bad offset,
 *      which those servers reject. 6.2 would start a full synchronisation.
 */
#include "net/clock.h"
#include "probe/info_parse.h"
#include "probe/transport.h"

enum {
    RESURVEY_MS = 60000, /* while something is forbidden, so that a new grant is noticed */
    NEEDS_TRANSACTION = RIGHT_ROLE | RIGHT_PAUSE | RIGHT_KILL,
};

static unsigned unsupported(const struct rights *rights)
{
    /* Without RESP3 our hellos share the control link, where a pause would hold up every order behind them. */
    bool old = rights->version > 0 && rights->version < SERVER_VERSION(6, 2);
    return old || rights->no_resp3 ? RIGHT_PAUSE : 0;
}

unsigned rights_lacking(const struct rights *rights)
{
    return rights->forbidden | unsupported(rights);
}

bool rights_tell(struct transport *transport)
{
    struct rights *rights = &transport->rights;
    rights->told = true;
    unsigned missing = unsupported(rights);
    return transport_deliver(transport,
                             (struct input){.type = INPUT_RIGHTS, .rights = {rights->forbidden & ~missing, missing}});
}

static void conclude(struct transport *transport)
{
    struct rights *rights = &transport->rights;
    rights->surveying = false;
    if (rights->interrupted)
        return;
    bool changed = rights->forbidden != rights->found;
    rights->forbidden = rights->found;
    rights->surveyed_ms = clock_now_ms();
    if (changed || !rights->told)
        rights_tell(transport);
}

static void note(struct transport *transport, const struct request *request, const struct reply *reply)
{
    if (reply_forbids(&reply->value))
        transport->rights.found |= request->right;
}

static void attempt(struct transport *transport, reply_handler *handler, unsigned right, const char *const *words)
{
    channel_send(&transport->control, (struct request){.handler = handler, .right = right}, words);
}

static void tried_sync_alone(struct transport *transport, const struct request *request, const struct reply *reply)
{
    note(transport, request, reply);
    conclude(transport);
}

static void tried_commands(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    transport->rights.interrupted |= !reply_is_error(&reply->value, "EXECABORT");
    if (transport->rights.interrupted || !transport->rights.sync_undecided) {
        conclude(transport);
        return;
    }
    /* Behind a reply that is not yet sent, the server turns PSYNC down without a line in its log. */
    attempt(transport, note, 0, WORDS("PING"));
    attempt(transport, tried_sync_alone, RIGHT_SYNC, WORDS("PSYNC", "?", "x"));
}

static void queued_sync(struct transport *transport, const struct request *request, const struct reply *reply)
{
    note(transport, request, reply);
    transport->rights.sync_undecided = transport->rights.version >= SERVER_VERSION(7, 0) &&
                                       reply_is_error(&reply->value, "ERR Command") && !reply_forbids(&reply->value);
}

static void began(struct transport *transport, const struct request *request, const struct reply *reply)
{
    note(transport, request, reply);
    transport->rights.interrupted |= reply->value.type != RESP_STATUS && !reply_forbids(&reply->value);
}

static void begin_doomed_transaction(struct transport *transport)
{
    attempt(transport, began, NEEDS_TRANSACTION, WORDS("MULTI"));
    attempt(transport, note, 0, WORDS("SLAVEOF"));
}

static void tried_transaction(struct transport *transport, const struct request *request, const struct reply *reply)
{
    (void)request;
    struct rights *rights = &transport->rights;
    rights->interrupted |= !rights->found && !reply_is_error(&reply->value, "EXECABORT");
    if (rights->found || rights->interrupted) {
        conclude(transport);
        return;
    }
    begin_doomed_transaction(transport);
    attempt(transport, note, RIGHT_ROLE, WORDS("SLAVEOF", "127.0.0.1", "x"));
    attempt(transport, note, RIGHT_KILL, WORDS("CLIENT", "KILL", "TYPE", "x"));
    /* The rest have no harmless form. Servers without ACLs, which may also refuse MULTI when busy, are not asked. */
    if (rights->version >= SERVER_VERSION(6, 2)) {
        attempt(transport, note, RIGHT_PAUSE, WORDS("CLIENT", "PAUSE", "x", "WRITE"));
        attempt(transport, note, RIGHT_PAUSE, WORDS("CLIENT", "UNPAUSE"));
        attempt(transport, note, RIGHT_REWRITE, WORDS("CONFIG", "REWRITE"));
        attempt(transport, queued_sync, RIGHT_SYNC, WORDS("PSYNC", "?", "x"));
    }
    attempt(transport, tried_commands, 0, WORDS("EXEC"));
}

static void tried_exec(struct transport *transport, const struct request *request, const struct reply *reply)
{
    note(transport, request, reply);
    struct rights *rights = &transport->rights;
    rights->interrupted = !rights->found && !reply_is_error(&reply->value, "ERR EXEC without MULTI");
    if (rights->found || rights->interrupted) {
        conclude(transport);
        return;
    }
    begin_doomed_transaction(transport);
    attempt(transport, tried_transaction, 0, WORDS("EXEC"));
}

bool rights_maintain(struct transport *transport)
{
    struct rights *rights = &transport->rights;
    bool known = rights->surveyed_ms > 0;
    bool due = !known || (rights->forbidden && (!rights->told || clock_now_ms() - rights->surveyed_ms >= RESURVEY_MS));
    if (due && !rights->surveying) {
        rights->surveying = true;
        rights->found = 0;
        rights->sync_undecided = false;
        attempt(transport, tried_exec, NEEDS_TRANSACTION, WORDS("EXEC"));
    }
    return !known || rights->told || rights_tell(transport);
}

void rights_note_server(struct rights *rights, const char *run_id, int version)
{
    rights->version = version;
    if (strcmp(rights->run_id, run_id) == 0)
        return;
    TEXT_SET(rights->run_id, run_id);
    rights->surveyed_ms = 0;
}

void rights_note_close(struct rights *rights)
{
    rights->surveying = rights->told = false;
}
