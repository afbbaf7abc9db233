/* Running one request, and what its handler may use. */
#pragma once

#include "sentinel/commands/handlers.h"
#include "sentinel/commands/state.h"

/* Checks the request and runs it. The caller has filled in everything but the command and the output. */
void call_dispatch(struct call *call);

/* The command or subcommand that the words name. If only the subcommand is unknown, gives null and sets *parent. */
const struct command *call_find(const struct server *server, const struct slice *words, size_t count,
                                const struct command **parent);

/* After calling the core, and before writing any of the reply. */
void call_settle(struct call *call);

/* Takes a slot for the reply: see slot_finish. */
struct slot *call_defer(struct call *call);

/* Replies once everything changed so far is on disk: with OK, or with `failure` if that is not null. */
void call_save(struct call *call, bool flush, const char *failure);

/* The same for a slot whose reply is already written. */
void call_save_into(struct call *call, struct slot *slot, bool flush);

/* A reply whose size the caller chooses checks this as it grows, and stops. It is then replaced by an error. */
bool call_is_full(const struct call *call);

/* Whether the protected default lets this caller reconfigure. call_guard also writes the refusal. */
bool call_is_trusted(const struct call *call);
bool call_guard(struct call *call);

/* For Picket's own commands: whether the user may also run the stock command of the same power, so that rules written
 * for stock, such as "+@all -sentinel|failover", still mean what they did. Writes the refusal. */
bool call_may_also(struct call *call, const char *command);

bool call_has(const struct call *call, size_t index, const char *word);

/* These write the error and return null or false. */
struct group *call_group(struct call *call);          /* not a shard */
struct group *call_group_to_move(struct call *call);  /* not a cluster */
struct group *call_ordinary_group(struct call *call); /* neither, as Sentinel clients must see it */
struct group *call_group_at(struct call *call, size_t index);

/* Without a reply. */
struct group *call_find_ordinary(const struct call *call, size_t index);
size_t call_ordinary_count(const struct call *call);
bool call_integer(struct call *call, size_t index, int64_t *value);
bool call_label_fits(struct call *call, struct slice label);

void reply_ok(struct call *call);
void reply_syntax_error(struct call *call);
void reply_extra_arguments(struct call *call);
void reply_wrong_arity(struct call *call, const struct command *command);

/* An empty buffer for putting a text together, good until the next use or call_settle. */
struct buffer *call_scratch(struct call *call);

/* The same, starting with the word in capitals. */
struct buffer *call_capitals(struct call *call, const char *word);

/* An array of texts whose number is not known beforehand. It is gathered in the scratch buffer. */
struct list {
    struct buffer *items;
    size_t count;
};

struct list list_begin(struct call *call);
void list_add(struct list *list, const char *text);
void reply_list(struct call *call, const struct list *list);
