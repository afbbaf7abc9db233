/* Notes: one-line messages between the Pickets of a group. They carry no vote, and may be lost. */
#pragma once

#include "election/group.h"

enum {
    MAX_NOTE = 400 /* bytes of text */
};

/* Sends to every Picket member that is connected now, where it comes out as EFFECT_NOTE. The kind is one word other
 * than the core's own (fork, switch, repeat, members). The text is printable words, none of them "@". */
void supervisor_send_note(struct group *group, const char *kind, const char *text, int64_t now_ms);

/* How many Picket members that seem alive come before this supervisor in the fixed order. */
int group_turn(const struct group *group);

/* The rest is for the core. */

void note_send(struct group *group, const char *kind, const char *text);
void note_send_to(struct group *group, struct member *member, const char *kind, struct slice text);

/* False if the message is no note. */
bool note_receive(struct supervisor *supervisor, struct slice message);

/* Remembers where a node that we have promoted left its old id, and tells the others, since the nodes soon forget. */
void note_fork(struct group *group, const struct node_info *info);

/* Tells why we are about to announce a new primary. */
void note_switch(struct group *group, const struct outcome *outcome);

/* Asks for the leader's notes on our newest switch. Without them a replica that has had a full sync from the new
 * primary looks foreign, and would be passed over if that primary failed before we had read it. */
void note_ask_for_switch(struct group *group, struct member *member);
