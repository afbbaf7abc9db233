#include "election/settings.h"

#include "base/memory.h"

#include <stdlib.h>

void periods_init(struct periods *periods)
{
    *periods = (struct periods){
        .info_ms = 10000,
        .ping_ms = 1000,
        .ask_ms = 1000,
        .publish_ms = 2000,
        .default_down_after_ms = 30000,
        .default_failover_timeout_ms = 180000,
        .tilt_trigger_ms = 2000,
        .tilt_ms = 30000,
        .replica_reconf_timeout_ms = 10000,
        .min_link_reconnect_ms = 15000,
        .election_timeout_ms = 10000,
        .script_max_runtime_ms = 60000,
        .script_retry_delay_ms = 30000,
    };
}

void group_settings_init(struct group_settings *settings, const struct periods *periods)
{
    *settings = (struct group_settings){
        .quorum = 1,
        .down_after_ms = periods->default_down_after_ms,
        .failover_timeout_ms = periods->default_failover_timeout_ms,
        .parallel_syncs = 1,
        .crash_failover = CRASH_FAILOVER_AUTO,
        .failback = FAILBACK_MANUAL,
        .failback_after_ms = 300000,
    };
}

void group_settings_copy(struct group_settings *to, const struct group_settings *from)
{
    *to = *from;
    to->preferred_zone = memory_copy_text(from->preferred_zone);
    to->auth_user = memory_copy_text(from->auth_user);
    to->auth_pass = memory_copy_text(from->auth_pass);
    to->auth_pass_file = memory_copy_text(from->auth_pass_file);
    to->notification_script = memory_copy_text(from->notification_script);
    to->reconfig_script = memory_copy_text(from->reconfig_script);
    to->renames = from->rename_count ? memory_resize(nullptr, from->rename_count, sizeof *to->renames) : nullptr;
    for (size_t i = 0; i < from->rename_count; i++)
        to->renames[i] =
            (struct rename){memory_copy_text(from->renames[i].from), memory_copy_text(from->renames[i].to)};
}

void group_settings_free(struct group_settings *settings)
{
    free(settings->preferred_zone);
    free(settings->auth_user);
    free(settings->auth_pass);
    free(settings->auth_pass_file);
    free(settings->notification_script);
    free(settings->reconfig_script);
    for (size_t i = 0; i < settings->rename_count; i++) {
        free(settings->renames[i].from);
        free(settings->renames[i].to);
    }
    free(settings->renames);
    *settings = (struct group_settings){};
}
