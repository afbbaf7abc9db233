/* All that goes into the core and comes out of it. Pointers in an input are borrowed for the step. Pointers in an
 * effect are good until supervisor_next_effect has returned false. */
#pragma once

#include "election/event.h"
#include "election/info.h"
#include "election/link.h"
#include "election/message.h"

struct group;
struct topology;

/* What Picket may do on a node, beyond looking. */
enum right {
    RIGHT_ROLE = 1 << 0,    /* MULTI, EXEC and SLAVEOF */
    RIGHT_PAUSE = 1 << 1,   /* CLIENT PAUSE t WRITE and CLIENT UNPAUSE */
    RIGHT_SYNC = 1 << 2,    /* PSYNC */
    RIGHT_KILL = 1 << 3,    /* CLIENT KILL */
    RIGHT_REWRITE = 1 << 4, /* CONFIG REWRITE */
};

enum role_change {
    KEEP_ROLE,
    PROMOTE, /* SLAVEOF NO ONE */
    FOLLOW,  /* SLAVEOF target */
    PARK,    /* SLAVEOF 127.0.0.1 0 */

    /* For a node of a Redis Cluster, with no other part and no transaction. The role changes later, if at all. */
    CLUSTER_HANDOVER, /* CLUSTER FAILOVER */
    CLUSTER_FORCE,
    CLUSTER_TAKEOVER,
};

/* One transaction on the control link, in the order of these fields, with INFO as its last command. It is written at
 * once, with no wait for an earlier reply, so that a frozen node finds all of it on waking. A part that the node is
 * known to forbid or lack is left out. If the rights were not yet known and such a part aborts the transaction, it is
 * sent once more without it. A node has at most one order outstanding. */
struct order {
    enum role_change role;
    struct address target;
    int64_t pause_ms;   /* CLIENT PAUSE t WRITE, unless 0 */
    bool unpause;       /* CLIENT UNPAUSE */
    bool drop_clients;  /* CLIENT KILL TYPE normal, and pubsub */
    bool drop_replicas; /* CLIENT KILL TYPE slave */
    bool persist;       /* CONFIG REWRITE, sent after the reply so that the node's disk does not delay it */
};

/* Reads what only this node holds over a connection of its own, and writes it to a file. The node is paused. */
struct salvage {
    bool snapshot;         /* all of its data; the three fields below then only name the file */
    char history[ID_SIZE]; /* PSYNC <history> <from_offset + 1> */
    int64_t from_offset;   /* the last byte that the group also has */
    int64_t to_offset;     /* the last byte to read */
    int database;          /* of commands before the first SELECT, or -1 if unknown */
};

struct salvage_result {
    const char *path;  /* null if nothing was kept, as when the stream held no write */
    int64_t writes;    /* in a stream */
    int64_t bytes;     /* of the file */
    const char *error; /* null if all was kept; else what was not, and why */
    bool disk_failed;  /* the error is this supervisor's alone */
};

/* Comes back unchanged with the answer. */
struct ticket {
    uint64_t group_serial;
    enum intent intent;
    int64_t epoch;
    int64_t config_epoch;
    int64_t asked_ms;
};

enum input_type {
    INPUT_TIME,       /* the time that supervisor_wake_ms named has come */
    INPUT_RESOLVED,   /* link, text: its name now has this address. Not needed for a numeric host */
    INPUT_LINK_UP,    /* link, up. Credentials are already on their way. For a peer, after the greeting's reply */
    INPUT_LINK_DOWN,  /* link, fault, and text that says more or is null */
    INPUT_GOSSIP,     /* link, ok: the node's subscription to hellos is confirmed, or cannot be restored at once */
    INPUT_PONG,       /* link, pong */
    INPUT_INFO,       /* link, info; null if INFO was refused */
    INPUT_TOPOLOGY,   /* link, topology; null if CLUSTER NODES was refused or made no sense */
    INPUT_RIGHTS,     /* link, rights */
    INPUT_REFUSED,    /* link, refused: a command or a credential. The core limits the repeats that it reports */
    INPUT_ORDER_DONE, /* link, info, ok: it paused. If it failed, info is null and text says why */
    INPUT_SALVAGED,   /* link, salvaged */
    INPUT_HELLO,      /* hello: any message on the hello channel; link is the node it came from, or null */
    INPUT_QUESTION,   /* asked */
    INPUT_ANSWER,     /* link, answered */
    INPUT_SAVED,      /* ok, and text if not: the save that supervisor_begin_save started is over */
};

struct input {
    enum input_type type;
    struct link *link;
    bool ok;
    const char *text;
    const struct info_reply *info;
    union {
        struct {
            const char *local_ip;
            const char *picket_id; /* of a peer that is a Picket; else null */
        } up;
        enum link_fault fault;
        enum pong pong;
        const struct topology *topology;
        struct {
            unsigned forbidden; /* by the ACL, or renamed away */
            unsigned unsupported;
        } rights;
        struct {
            const char *command; /* its name, never its arguments */
            const char *reason;  /* holds no secret */
        } refused;
        struct salvage_result salvaged;
        struct {
            struct slice text;
            bool trusted; /* false if it came straight to the port from a caller who may not reconfigure */
        } hello;
        struct {
            const struct question *question;
            uint64_t caller; /* comes back in one EFFECT_ANSWER: at once, or after a save and out of order */
        } asked;
        struct {
            struct ticket ticket;
            const struct answer *answer; /* null if the reply was an error or malformed */
        } answered;
    };
};

enum effect_type {
    EFFECT_CONNECT,        /* link, connect. A node's gossip link is kept open for as long as its control link is up */
    EFFECT_DISCONNECT,     /* link: close its connections, and discard what has not been sent */
    EFFECT_FORGET,         /* link: the same, cancel its salvage and free the transport. The link is gone */
    EFFECT_PING,           /* link */
    EFFECT_INFO,           /* link */
    EFFECT_TOPOLOGY,       /* link: CLUSTER NODES */
    EFFECT_KILL_SCRIPT,    /* link: SCRIPT KILL. No reply is expected */
    EFFECT_PUBLISH,        /* link, text: on the hello channel. No reply is expected; dropped if many are outstanding */
    EFFECT_ORDER,          /* link, order */
    EFFECT_SALVAGE,        /* link, salvage: answered by one INPUT_SALVAGED, even if the control link goes down */
    EFFECT_CANCEL_SALVAGE, /* link: stop reading and keep nothing; no INPUT_SALVAGED follows */
    EFFECT_ASK,            /* link, ask */
    EFFECT_ANSWER,         /* reply */
    EFFECT_SAVE,           /* call supervisor_begin_save soon: best when all inputs at hand have been applied */
    EFFECT_EVENT,          /* event */
    EFFECT_NOTE,           /* note: another Picket has called supervisor_send_note */
    EFFECT_EXIT,           /* SIMULATE-FAILURE has struck: exit with status 99 and carry out nothing more */
};

struct effect {
    enum effect_type type;
    struct link *link;
    union {
        struct {
            int64_t timeout_ms;     /* for the TCP handshake alone */
            int64_t ack_timeout_ms; /* TCP_USER_TIMEOUT: a cut link must die, but one to a frozen process must not */
        } connect;
        const char *text;
        const struct order *order;
        const struct salvage *salvage;
        struct {
            const struct question *question;
            struct ticket ticket;
        } ask;
        struct {
            uint64_t caller;
            const struct answer *answer;
        } reply;
        const struct event *event;
        struct {
            struct group *group;
            const char *kind;
            const char *text;
        } note;
    };
};
