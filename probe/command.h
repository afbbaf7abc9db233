/* Commands as one link's other end wants them, and its refusals as an operator may see them. */
#pragma once

#include "base/resp.h"
#include "election/link.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* The words end at the first null. The first is replaced under the group's rename-command. */
void command_add(struct buffer *out, const struct link *link, const char *const *words);

/* The node has no such command, or this user may not run it. */
bool reply_forbids(const struct resp_value *reply);

/* The connection is not authenticated. */
bool reply_wants_password(const struct resp_value *reply);

/* The node is busy or not ready, which passes by itself and shows in its state. */
bool reply_is_passing(const struct resp_value *reply);

bool reply_is_error(const struct resp_value *reply, const char *prefix);

struct safe_text {
    char text[200];
};

/* The text of an error, printable and with no secret: servers quote passwords and renamed commands back. */
struct safe_text reply_reason(const struct link *link, const char *command, const struct resp_value *reply);
