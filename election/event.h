/* Every event, declared once. The name is the pub/sub channel. */
#pragma once

struct group;
struct link;
struct outcome;

enum level {
    LEVEL_DEBUG,
    LEVEL_VERBOSE,
    LEVEL_NOTICE,
    LEVEL_WARNING
};

enum event_origin {
    STOCK,        /* Sentinel has it. At warning level it runs the notification script */
    STOCK_SILENT, /* Sentinel has it, and runs no script for it */
    PICKET,       /* Picket's own: runs no script, and its payload ends with " #<reason>" */
};

/* X(type, name, level, origin, help) */
#define EVENT_TABLE(X) \
    X(EVENT_SWITCH, "+switch-master", LEVEL_WARNING, STOCK, "The group has a new primary.") \
    X(EVENT_SDOWN, "+sdown", LEVEL_WARNING, STOCK, "This supervisor sees a node or a peer down.") \
    X(EVENT_SDOWN_OVER, "-sdown", LEVEL_WARNING, STOCK, "It is back.") \
    X(EVENT_ODOWN, "+odown", LEVEL_WARNING, STOCK, "A quorum sees the primary down.") \
    X(EVENT_ODOWN_OVER, "-odown", LEVEL_WARNING, STOCK, "The quorum no longer agrees.") \
    X(EVENT_MONITOR, "+monitor", LEVEL_WARNING, STOCK, "A group is now watched.") \
    X(EVENT_MONITOR_OVER, "-monitor", LEVEL_WARNING, STOCK, "A group was removed.") \
    X(EVENT_RESET, "+reset-master", LEVEL_WARNING, STOCK, "The group's lists were emptied.") \
    X(EVENT_SET, "+set", LEVEL_WARNING, STOCK, "A setting was changed.") \
    X(EVENT_NEW_EPOCH, "+new-epoch", LEVEL_WARNING, STOCK, "The current epoch rose.") \
    X(EVENT_VOTE, "+vote-for-leader", LEVEL_WARNING, STOCK, "A vote was saved and granted.") \
    X(EVENT_TRY_FAILOVER, "+try-failover", LEVEL_WARNING, STOCK, "This supervisor stands for election.") \
    X(EVENT_ELECTED, "+elected-leader", LEVEL_WARNING, STOCK, "It won.") \
    X(EVENT_STATE_SELECT, "+failover-state-select-slave", LEVEL_WARNING, STOCK, "The leader reads the replicas.") \
    X(EVENT_SELECTED, "+selected-slave", LEVEL_WARNING, STOCK, "It chose one.") \
    X(EVENT_STATE_PROMOTE, "+failover-state-send-slaveof-noone", LEVEL_NOTICE, STOCK, "It orders the promotion.") \
    X(EVENT_STATE_WAIT, "+failover-state-wait-promotion", LEVEL_NOTICE, STOCK, "The order is on its way.") \
    X(EVENT_PROMOTED, "+promoted-slave", LEVEL_WARNING, STOCK, "The promotion is confirmed.") \
    X(EVENT_STATE_REPOINT, "+failover-state-reconf-slaves", LEVEL_WARNING, STOCK, "The other replicas are next.") \
    X(EVENT_REPOINT_SENT, "+slave-reconf-sent", LEVEL_NOTICE, STOCK, "A replica was pointed at the new primary.") \
    X(EVENT_REPOINT_BEGUN, "+slave-reconf-inprog", LEVEL_NOTICE, STOCK, "It is syncing.") \
    X(EVENT_REPOINT_DONE, "+slave-reconf-done", LEVEL_NOTICE, STOCK, "It is in sync.") \
    X(EVENT_REPOINT_RUSHED, "+slave-reconf-sent-be", LEVEL_NOTICE, STOCK, \
      "It was repointed out of turn: time was up.") \
    X(EVENT_REPOINT_TIMEOUT, "-slave-reconf-sent-timeout", LEVEL_NOTICE, STOCK, "It did not react.") \
    X(EVENT_END, "+failover-end", LEVEL_WARNING, STOCK, "Every reachable replica follows the new primary.") \
    X(EVENT_END_TIMEOUT, "+failover-end-for-timeout", LEVEL_WARNING, STOCK, "Repointing outlasted failover-timeout.") \
    X(EVENT_ABORT_NOT_ELECTED, "-failover-abort-not-elected", LEVEL_WARNING, STOCK, "The votes were not given.") \
    X(EVENT_ABORT_NO_REPLICA, "-failover-abort-no-good-slave", LEVEL_WARNING, STOCK, "No replica was usable.") \
    X(EVENT_ABORT_REPLICA, "-failover-abort-slave-timeout", LEVEL_WARNING, STOCK, "The promotion did not succeed.") \
    X(EVENT_ABORT_PRIMARY, "-failover-abort-master-timeout", LEVEL_WARNING, STOCK, \
      "It was called off, and the primary stays.") \
    X(EVENT_CONFIG_UPDATE, "+config-update-from", LEVEL_WARNING, STOCK, "A peer has a newer configuration.") \
    X(EVENT_REPLICA, "+slave", LEVEL_NOTICE, STOCK, "A replica was found, or is listed again after a switch.") \
    X(EVENT_CONVERT, "+convert-to-slave", LEVEL_NOTICE, STOCK, "A second primary was made a replica.") \
    X(EVENT_FIX, "+fix-slave-config", LEVEL_NOTICE, STOCK, "A replica followed the wrong node and was repointed.") \
    X(EVENT_REBOOT, "+reboot", LEVEL_NOTICE, STOCK, "A node's run id changed.") \
    X(EVENT_PEER, "+sentinel", LEVEL_NOTICE, STOCK, "A peer was found.") \
    X(EVENT_PEER_REPLACED, "+sentinel-invalid-addr", LEVEL_NOTICE, STOCK, "Another id has taken this peer's address.") \
    X(EVENT_PEER_MOVED, "+sentinel-address-switch", LEVEL_NOTICE, STOCK, "A peer has a new address.") \
    X(EVENT_PEER_UPDATED, "+sentinel-address-update", LEVEL_NOTICE, STOCK, "The same, for its other groups.") \
    X(EVENT_ROLE_EXPECTED, "+role-change", LEVEL_VERBOSE, STOCK, "A node took the role that it should have.") \
    X(EVENT_ROLE_UNEXPECTED, "-role-change", LEVEL_VERBOSE, STOCK, "A node took the other role.") \
    X(EVENT_TILT, "+tilt", LEVEL_WARNING, STOCK_SILENT, "This process stalled, and discards its evidence.") \
    X(EVENT_TILT_OVER, "-tilt", LEVEL_WARNING, STOCK_SILENT, "It has fresh answers.") \
    X(EVENT_SCRIPT_ERROR, "-script-error", LEVEL_WARNING, STOCK_SILENT, "A script failed for good.") \
    X(EVENT_SCRIPT_TIMEOUT, "-script-timeout", LEVEL_WARNING, STOCK_SILENT, "A script ran too long and was killed.") \
    X(EVENT_SCRIPT_START, "+script-child", LEVEL_DEBUG, STOCK, "A script started.") \
    X(EVENT_SCRIPT_END, "-script-child", LEVEL_DEBUG, STOCK, "A script ended.") \
    X(EVENT_LINK_LOST, "-cmd-link-reconnection", LEVEL_DEBUG, STOCK, "A connection was lost.") \
    X(EVENT_GOSSIP_LOST, "-pubsub-link-reconnection", LEVEL_DEBUG, STOCK, "A subscription to hellos was lost.") \
    X(EVENT_BLOCKED, "+failover-blocked", LEVEL_WARNING, PICKET, "The primary is down and cannot be replaced now.") \
    X(EVENT_BLOCKED_OVER, "-failover-blocked", LEVEL_NOTICE, PICKET, "That is over.") \
    X(EVENT_WAITING, "+failover-waiting", LEVEL_NOTICE, PICKET, "The primary has stopped, and down-after must pass.") \
    X(EVENT_HOLD, "+hold", LEVEL_WARNING, PICKET, "The operator has stopped automatic failover for a time.") \
    X(EVENT_HOLD_OVER, "-hold", LEVEL_WARNING, PICKET, "The hold was released, or has expired.") \
    X(EVENT_FORGOTTEN, "+forgotten", LEVEL_NOTICE, PICKET, "A replica or a member was dropped.") \
    X(EVENT_RETIRED, "+retired", LEVEL_WARNING, PICKET, "A member that was replaced no longer counts.") \
    X(EVENT_WOULD, "+would-act", LEVEL_WARNING, PICKET, "What an observer would do now.") \
    X(EVENT_NO_MAJORITY, "+no-majority", LEVEL_WARNING, PICKET, "Too few supervisors are reachable for a failover.") \
    X(EVENT_NO_MAJORITY_OVER, "-no-majority", LEVEL_WARNING, PICKET, "Enough are back.") \
    X(EVENT_PASSED_OVER, "+passed-over", LEVEL_NOTICE, PICKET, "The leader did not choose this replica.") \
    X(EVENT_DONOR, "+donor", LEVEL_WARNING, PICKET, "This replica first hands its extra writes to the chosen one.") \
    X(EVENT_AMNESIA, "+amnesia", LEVEL_WARNING, PICKET, "The primary restarted with less than another node holds.") \
    X(EVENT_RESTART_TRUSTED, "+restart-trusted", LEVEL_NOTICE, PICKET, "The primary restarted and stays the primary.") \
    X(EVENT_FENCED, "+fenced", LEVEL_WARNING, PICKET, "Writes to a deposed primary are paused.") \
    X(EVENT_DIVERGED, "+diverged", LEVEL_WARNING, PICKET, "Writes that only this node held were saved to a file.") \
    X(EVENT_SALVAGE_DEFERRED, "+salvage-deferred", LEVEL_WARNING, PICKET, "No room for them here: another may try.") \
    X(EVENT_SALVAGE_FAILED, "+salvage-failed", LEVEL_WARNING, PICKET, "Such writes could not all be kept.") \
    X(EVENT_STRANGER, "+stranger", LEVEL_WARNING, PICKET, "Another application's server has this address.") \
    X(EVENT_STRANGER_OVER, "-stranger", LEVEL_NOTICE, PICKET, "It no longer does.") \
    X(EVENT_REFUSED, "+refused", LEVEL_WARNING, PICKET, "A node or a peer refused a credential or a command.") \
    X(EVENT_PROMISE_OFF, "+promise-off", LEVEL_WARNING, PICKET, "A node forbids a command that a guarantee needs.") \
    X(EVENT_PROMISE_ON, "-promise-off", LEVEL_NOTICE, PICKET, "It now allows them all.") \
    X(EVENT_UNCOVERED, "+slots-uncovered", LEVEL_WARNING, PICKET, "More of a cluster's slots are not served.") \
    X(EVENT_UNCOVERED_OVER, "-slots-uncovered", LEVEL_WARNING, PICKET, "All of them are served again.") \
    X(EVENT_CLUSTER_ORDER, "+cluster-failover", LEVEL_WARNING, PICKET, \
      "The leader sent a shard's replica this order.") \
    X(EVENT_CLUSTER_NODE, "+cluster-node", LEVEL_WARNING, PICKET, "A plain monitor line names a Redis Cluster node.") \
    X(EVENT_LIMIT, "+limit-reached", LEVEL_WARNING, PICKET, "A replica or a peer was ignored: there are too many.") \
    X(EVENT_CANNOT_SAVE, "+cannot-save", LEVEL_WARNING, PICKET, "State cannot be written, so no vote is granted.") \
    X(EVENT_CANNOT_SAVE_OVER, "-cannot-save", LEVEL_WARNING, PICKET, "State is being written again.")

#define EVENT_ENUMERATOR(type, name, level, origin, help) type,
enum event_type {
    EVENT_TABLE(EVENT_ENUMERATOR) EVENT_TYPES
};

struct event_kind {
    const char *name;
    enum level level; /* a debug event is logged but not published */
    enum event_origin origin;
    const char *help;
};

extern const struct event_kind event_kinds[EVENT_TYPES];

struct event {
    enum event_type type;
    const char *payload;
    const char *reason;            /* a sentence for the log, or null. It may quote a node or a user */
    const struct group *group;     /* null if it is about the whole supervisor */
    const struct link *link;       /* the node or peer that it is about, or null */
    const struct outcome *outcome; /* of EVENT_SWITCH */
};
