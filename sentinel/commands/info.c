#include "base/memory.h"
#include "net/clock.h"
#include "notify/scripts.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/pubsub.h"
#include "sentinel/commands/session.h"

#include <limits.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static void add_text(struct buffer *out, const char *name, const char *text)
{
    buffer_format(out, "%s:%.*s\r\n", name, (int)strcspn(text, "\r\n"), text);
}

static void add_number(struct buffer *out, const char *name, int64_t number)
{
    buffer_add_text(out, name);
    buffer_add_byte(out, ':');
    buffer_add_integer(out, number);
    buffer_add_text(out, "\r\n");
}

static void add_server(const struct call *call, struct buffer *out)
{
    const struct config *config = call->server->parts.config;
    int64_t uptime_s = (call->now_ms - call->server->started_ms) / 1000;
    struct utsname system = {};
    uname(&system);
    add_text(out, "redis_version", COMPATIBLE_VERSION);
    add_text(out, "server_name", "picket");
    add_text(out, "picket_version", PICKET_VERSION);
    add_text(out, "redis_git_sha1", "00000000");
    add_number(out, "redis_git_dirty", 0);
    add_text(out, "redis_build_id", "picket-" PICKET_VERSION);
    add_text(out, "redis_mode", "sentinel");
    add_text(out, "server_mode", "sentinel");
    buffer_format(out, "os:%s %s %s\r\n", system.sysname, system.release, system.machine);
    add_number(out, "arch_bits", (int64_t)sizeof(void *) * CHAR_BIT);
    add_number(out, "process_id", getpid());
    add_text(out, "run_id", call->server->run_id);
    add_number(out, "tcp_port", config->port ? config->port : config->tls_port);
    add_number(out, "server_time_usec", clock_wall_ms() * 1000);
    add_number(out, "uptime_in_seconds", uptime_s);
    add_number(out, "uptime_in_days", uptime_s / 86400);
    add_text(out, "config_file", config->path);
}

static void add_clients(const struct call *call, struct buffer *out)
{
    const struct server *server = call->server;
    add_number(out, "connected_clients", server->stats.clients);
    add_number(out, "maxclients", server->seats[SEAT_CLIENT]);
    add_number(out, "blocked_clients", 0);
    add_number(out, "pubsub_clients", server->stats.subscribers);
}

static void add_stats(const struct call *call, struct buffer *out)
{
    const struct server_stats *stats = &call->server->stats;
    add_number(out, "total_connections_received", stats->connections);
    add_number(out, "total_commands_processed", stats->commands);
    add_number(out, "total_net_input_bytes", stats->bytes_in);
    add_number(out, "total_net_output_bytes", stats->bytes_out);
    add_number(out, "rejected_connections", stats->rejected_connections);
    add_number(out, "pubsub_channels", (int64_t)pubsub_count_topics(call->server, false));
    add_number(out, "pubsub_patterns", (int64_t)pubsub_count_topics(call->server, true));
    add_number(out, "total_error_replies", stats->errors);
    add_number(out, "client_output_buffer_limit_disconnections", stats->dropped_for_output);
    add_number(out, "acl_access_denied_auth", stats->denied_logins);
    add_number(out, "acl_access_denied_cmd", stats->denied_commands);
    add_number(out, "acl_access_denied_channel", stats->denied_channels);
}

static void add_usage(struct buffer *out, int who, const char *suffix)
{
    struct rusage usage = {};
    getrusage(who, &usage);
    buffer_format(out, "used_cpu_sys%s:%ld.%06ld\r\nused_cpu_user%s:%ld.%06ld\r\n", suffix, (long)usage.ru_stime.tv_sec,
                  (long)usage.ru_stime.tv_usec, suffix, (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec);
}

static void add_cpu(const struct call *call, struct buffer *out)
{
    (void)call;
    add_usage(out, RUSAGE_SELF, "");
    add_usage(out, RUSAGE_CHILDREN, "_children");
    add_usage(out, RUSAGE_THREAD, "_main_thread");
}

static void add_group(struct buffer *out, const struct group *group, int64_t index)
{
    const struct node *primary = group->primary;
    buffer_add_text(out, "master");
    buffer_add_integer(out, index);
    buffer_add_text(out, ":name=");
    buffer_add(out, group->name, strcspn(group->name, "\r\n"));
    buffer_add_text(out, group->doubt.odown_ms ? ",status=odown" : primary->sdown_ms ? ",status=sdown" : ",status=ok");
    buffer_add_text(out, ",address=");
    buffer_add_text(out, link_host(group->supervisor, &primary->link));
    buffer_add_byte(out, ':');
    buffer_add_integer(out, primary->link.address.port);
    buffer_add_text(out, ",slaves=");
    buffer_add_integer(out, group_listed_replicas(group));
    buffer_add_text(out, ",sentinels=");
    buffer_add_integer(out, group_listed_members(group) + 1);
    buffer_add_text(out, "\r\n");
}

/* Tools take any line that starts with "master" for a group, and the first "status=" for its state. */
static void add_sentinel(const struct call *call, struct buffer *out)
{
    const struct supervisor *supervisor = call->supervisor;
    const struct scripts *scripts = call->server->parts.scripts;
    add_number(out, "sentinel_masters", (int64_t)call_ordinary_count(call));
    add_number(out, "sentinel_tilt", supervisor->tilt_ms != 0);
    add_number(out, "sentinel_tilt_since_seconds",
               supervisor->tilt_ms ? (call->now_ms - supervisor->tilt_ms) / 1000 : -1);
    add_number(out, "sentinel_total_tilt", supervisor->tilts);
    add_number(out, "sentinel_running_scripts", (int64_t)scripts->running);
    add_number(out, "sentinel_scripts_queue_length", (int64_t)scripts->count);
    add_number(out, "sentinel_simulate_failure_flags", supervisor->options.simulated_failures);
    int64_t index = 0;
    for (const struct group *group = supervisor->groups; group; group = group->by_name.next)
        if (group_is_ordinary(group))
            add_group(out, group, index++);
}

static bool is_wanted(const struct call *call, const char *section)
{
    for (size_t i = 1; i < call->count; i++)
        if (call_has(call, i, section) || call_has(call, i, "default") || call_has(call, i, "all") ||
            call_has(call, i, "everything"))
            return true;
    return call->count == 1;
}

void run_info(struct call *call)
{
    static const struct {
        const char *name;
        void (*add)(const struct call *call, struct buffer *out);
    } sections[] = {
        {"Server", add_server}, {"Clients", add_clients},   {"Stats", add_stats},
        {"CPU", add_cpu},       {"Sentinel", add_sentinel},
    };
    struct buffer *text = call_scratch(call);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (!is_wanted(call, sections[i].name))
            continue;
        buffer_format(text, "%s# %s\r\n", text->length > 0 ? "\r\n" : "", sections[i].name);
        sections[i].add(call, text);
    }
    resp_add_bulk(call->out, buffer_slice(text));
}
