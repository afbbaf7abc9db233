/* What the operator can set for one group, and the periods that SENTINEL DEBUG changes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum crash_failover {
    CRASH_FAILOVER_AUTO,
    CRASH_FAILOVER_YES,
    CRASH_FAILOVER_NO
};
enum failback {
    FAILBACK_MANUAL,
    FAILBACK_AUTO
};

enum cluster_failover {
    CLUSTER_FAILOVER_FORCE,
    CLUSTER_FAILOVER_OBSERVE,
    CLUSTER_FAILOVER_TAKEOVER
};

struct rename {
    char *from;
    char *to;
};

/* Owns its text. Text that is not set is null. */
struct group_settings {
    int64_t quorum;
    int64_t down_after_ms;
    int64_t failover_timeout_ms;
    int64_t parallel_syncs;
    int64_t reboot_down_after_ms; /* 0 is off */
    enum crash_failover crash_failover;
    enum cluster_failover cluster_failover;
    char *preferred_zone;
    enum failback failback;
    int64_t failback_after_ms;
    char *auth_user;
    char *auth_pass;
    char *auth_pass_file; /* where auth_pass was read from */
    char *notification_script;
    char *reconfig_script;
    struct rename *renames;
    size_t rename_count;
};

struct periods {
    int64_t info_ms;
    int64_t ping_ms;
    int64_t ask_ms;
    int64_t publish_ms;
    int64_t default_down_after_ms;
    int64_t default_failover_timeout_ms;
    int64_t tilt_trigger_ms;
    int64_t tilt_ms;
    int64_t replica_reconf_timeout_ms;
    int64_t min_link_reconnect_ms;
    int64_t election_timeout_ms;
    int64_t script_max_runtime_ms;
    int64_t script_retry_delay_ms;
};

void periods_init(struct periods *periods);

/* Every default. The quorum is 1. */
void group_settings_init(struct group_settings *settings, const struct periods *periods);
void group_settings_copy(struct group_settings *to, const struct group_settings *from);
void group_settings_free(struct group_settings *settings);
