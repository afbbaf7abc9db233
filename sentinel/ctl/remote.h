/* The connection to one supervisor. Requests to all remotes go out together, so a dead one costs one timeout in all. */
#pragma once

#include "base/error.h"
#include "base/resp.h"
#include "sentinel/ctl/ctl.h"

struct remote {
    struct remote *next;
    struct address address;
    struct address_text name;
    bool suspected; /* the first supervisor has no link to it, so it gets less time */
    bool stock;     /* it has turned one of Picket's own commands down as unknown */
    enum status trouble;
    struct error error;  /* the cause and the remedy, if there is trouble */
    json_t *supervisor;  /* its id, and once it has given a report, what that says of it */
    json_t *report;      /* see fleet_report */
    json_t *replies;     /* not yet taken, oldest first */
    bool subscribed;     /* its messages join the replies */
    int64_t patience_ms; /* for each reply */

    /* The rest is remote.c's own. */
    struct connection *connection;
    struct lookup *lookup;
    struct buffer unsent; /* until the name is resolved */
    struct resp_progress progress;
    bool lost, logging_in, has_answered;
    int pending;
    int64_t active_ms;
};

/* The first is the one on the command line. They last until the exit. */
extern struct remote *remotes;

#define FOR_EACH_REMOTE(remote) for (struct remote *remote = remotes; remote; remote = remote->next)

/* Connects when it is first sent something. */
struct remote *remote_add(const struct address *address);

/* Any but the first. Null is allowed. */
void remote_drop(struct remote *remote);

/* The words end at the first null. Nothing is sent to a remote whose connection was lost. */
void remote_send(struct remote *remote, const char *const *words);
#define SEND(remote, ...) remote_send(remote, (const char *const[]){__VA_ARGS__, nullptr})

/* Until every request is answered or given up. */
void remotes_wait(void);

/* Until something has arrived, or for this long at most. */
void remotes_listen(int64_t longest_ms);

/* The oldest reply, as a string of any bytes, a number, an array or JSON's null, which the caller releases. Null, with
 * the trouble set, if it is an error or never came. */
json_t *remote_take(struct remote *remote);

/* The same for a reply that holds JSON. */
json_t *remote_take_json(struct remote *remote);

/* Clears the trouble. After a lost connection that lasts only if `redial` is set. */
void remote_forgive(struct remote *remote, bool redial);

/* Exits with its trouble, if it has any. */
void remote_insist(const struct remote *remote);
