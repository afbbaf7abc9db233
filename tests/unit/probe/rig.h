/* A fixture: a real server, and a probe with one link to it. The test plays the core.
 * The server is redis-server from the PATH, so putting another version first tests that one. */
#pragma once

#include "base/buffer.h"
#include "election/supervisor.h"
#include "probe/probe.h"
#include "tests/unit/net/loop.h"

/* The minimal user of stock's documentation. */
#define STOCK_USER \
    "ACL SETUSER stock on >hunter2 allchannels +ping +info +subscribe +publish +multi +exec +slaveof +config|rewrite " \
    "+client|setname +client|kill +script|kill"

struct rig {
    struct supervisor supervisor;
    struct group group;
    struct node node;
    struct probe_options options;
    struct probe *probe;

    int counts[INPUT_SAVED + 1];
    struct input last[INPUT_SAVED + 1]; /* its pointers are dead: see the copies below */
    struct node_info info;
    struct buffer refusals, hellos; /* one a line */
    char order_failure[300], salvage_path[300], salvage_error[600];
    void (*after_input)(const struct input *input);
};

extern struct rig rig;

void rig_set_up(void);
void rig_tear_down(void);

/* With these further lines in its file. */
void rig_start_server(const char *config);

/* Runs an inline command as the default user. The text of the reply is good until the next call. */
[[gnu::format(printf, 1, 2)]] const char *rig_call(const char *format, ...);

void rig_log_in_as(char *user);
void rig_apply(struct effect effect);

/* Applies the effect, and runs the loop until one more input of that type has come. */
void rig_await(struct effect effect, enum input_type type);

/* Until the rights are known and the subscription has been answered. */
void rig_connect(void);

/* As a restart of the supervisor would: waits for the disk, makes a new probe, and connects. */
void rig_restart_probe(void);
