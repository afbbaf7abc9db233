#include "conf/config.h"

#include "base/memory.h"

#include <limits.h>

enum {
    MAX_TEXT = 4096,
    MAX_TEMPLATE = 64 * 1024,
    MAX_WORDS = 1024,
    MAX_PORT = 65535,
};

#define CHOICES(...) \
    .choices = (const char *const[]) \
    { \
        __VA_ARGS__, nullptr \
    }
#define TABLE(name, rows) \
    static_assert(COUNT_OF(rows) <= MAX_TABLE_ROWS, "a set of rows is one integer"); \
    const struct setting_table name = {rows, COUNT_OF(rows)}

#define GROUP(field) offsetof(struct group_settings, field)
#define CONFIG(field) offsetof(struct config, field)
#define WEBHOOK(field) offsetof(struct webhook_config, field)
#define PERIOD(name, field, text) \
    {name, SETTING_DURATION, offsetof(struct periods, field), SETTING_LIVE, 1, MAX_DURATION_MS, .help = text}

static const struct setting group_rows[] = {
    {"quorum", SETTING_INTEGER, GROUP(quorum), SETTING_LIVE | SETTING_IN_MONITOR, .min = 1, .max = INT_MAX,
     .help = "Supervisors that must see the primary down."},
    {"down-after-milliseconds", SETTING_DURATION, GROUP(down_after_ms), SETTING_LIVE, .min = 1, .max = MAX_DURATION_MS,
     .help = "Silence after which a node counts as down."},
    {"failover-timeout", SETTING_DURATION, GROUP(failover_timeout_ms), SETTING_LIVE, .min = 1, .max = MAX_DURATION_MS,
     .help = "Longest wait for a promotion, and for the replicas to follow."},
    {"parallel-syncs", SETTING_INTEGER, GROUP(parallel_syncs), SETTING_LIVE, .min = 1, .max = INT_MAX,
     .help = "Replicas repointed at a time."},
    {"master-reboot-down-after-period", SETTING_DURATION, GROUP(reboot_down_after_ms), SETTING_LIVE,
     .max = MAX_DURATION_MS, .alias = "primary-reboot-down-after-period",
     .help = "Loading time after which a restarted primary counts as down; 0 is never."},
    {"auth-user", SETTING_TEXT, GROUP(auth_user), SETTING_LIVE | SETTING_RECONNECTS, .max = MAX_TEXT,
     .help = "ACL user on the data nodes."},
    {"auth-pass", SETTING_TEXT, GROUP(auth_pass), SETTING_LIVE | SETTING_RECONNECTS | SETTING_SECRET, .max = MAX_TEXT,
     .help = "Password of the data nodes."},
    {"auth-pass-file", SETTING_PATH, GROUP(auth_pass_file), SETTING_PICKET, .max = PATH_MAX,
     .help = "File that holds that password."},
    {"notification-script", SETTING_SCRIPT, GROUP(notification_script), SETTING_LIVE, .max = PATH_MAX,
     .help = "Program run for each warning event."},
    {"client-reconfig-script", SETTING_SCRIPT, GROUP(reconfig_script), SETTING_LIVE, .max = PATH_MAX,
     .help = "Program run when the primary changes."},
    {"rename-command", SETTING_RENAME, GROUP(renames), SETTING_LIVE, .min = 2, .max = 2,
     .help = "A command, and its name on the data nodes."},
    {"crash-failover", SETTING_CHOICE, GROUP(crash_failover), SETTING_LIVE | SETTING_PICKET,
     CHOICES("auto", "yes", "no"),
     .help = "Whether a crashed primary is replaced at once. With auto, one with an append-only file gets down-after."},
    {"cluster-failover", SETTING_CHOICE, GROUP(cluster_failover), SETTING_LIVE | SETTING_PICKET,
     CHOICES("force", "observe", "takeover"), .help = "What is done when a primary of a Redis Cluster is down."},
    {"preferred-zone", SETTING_TEXT, GROUP(preferred_zone), SETTING_LIVE | SETTING_PICKET, .max = ZONE_SIZE - 1,
     .help = "Zone where the primary belongs."},
    {"failback", SETTING_CHOICE, GROUP(failback), SETTING_LIVE | SETTING_PICKET, CHOICES("manual", "auto"),
     .help = "Whether the primary returns to the preferred zone by itself."},
    {"failback-after", SETTING_DURATION, GROUP(failback_after_ms), SETTING_LIVE | SETTING_PICKET, .min = 1,
     .max = MAX_DURATION_MS, .help = "How long a node there must first have been healthy."},
};
TABLE(group_table, group_rows);

static const struct setting sentinel_rows[] = {
    {"resolve-hostnames", SETTING_BOOL, CONFIG(resolve_hostnames), SETTING_LIVE, .fallback = "no",
     .help = "Accept host names as addresses."},
    {"announce-hostnames", SETTING_BOOL, CONFIG(announce_hostnames), SETTING_LIVE, .fallback = "no",
     .help = "Give out host names rather than addresses."},
    {"announce-ip", SETTING_TEXT, CONFIG(announce_ip), SETTING_LIVE | SETTING_HOST, .max = HOST_SIZE - 1,
     .help = "Address at which peers reach this supervisor."},
    {"announce-port", SETTING_INTEGER, CONFIG(announce_port), SETTING_LIVE, .max = MAX_PORT, .fallback = "0",
     .help = "Port at which they do; 0 is the one it listens on."},
    {"sentinel-user", SETTING_TEXT, CONFIG(sentinel_user), SETTING_LIVE | SETTING_RECONNECTS, .max = MAX_TEXT,
     .help = "ACL user on the peers."},
    {"sentinel-pass", SETTING_TEXT, CONFIG(sentinel_pass.value), SETTING_LIVE | SETTING_RECONNECTS | SETTING_SECRET,
     .max = MAX_TEXT, .help = "Password of the peers, if it is not requirepass."},
    {"sentinel-pass-file", SETTING_PATH, CONFIG(sentinel_pass.file), SETTING_PICKET | SETTING_SECRET_FILE,
     .max = PATH_MAX, .help = "File that holds that password."},
    {"requirepass-file", SETTING_PATH, CONFIG(requirepass.file), SETTING_PICKET | SETTING_SECRET_FILE, .max = PATH_MAX,
     .help = "File that holds the password for requirepass."},
    {"deny-scripts-reconfig", SETTING_BOOL, CONFIG(deny_scripts_reconfig), 0, .fallback = "yes",
     .help = "Refuse to set scripts with SENTINEL SET."},
    {"state-dir", SETTING_PATH, CONFIG(state_dir), SETTING_PICKET, .max = PATH_MAX,
     .help = "Directory for votes, topology and salvaged writes."},
    {"rewrite-config", SETTING_BOOL, CONFIG(rewrite_config), SETTING_PICKET, .fallback = "yes",
     .help = "Keep this file current, if it is writable."},
    {"salvage-max-size", SETTING_BYTES, CONFIG(salvage_max_bytes), SETTING_PICKET, .max = INT64_MAX,
     .fallback = "256mb", .help = "Largest file of salvaged writes; 0 turns salvage off."},
    {"salvage-timeout", SETTING_DURATION, CONFIG(salvage_timeout_ms), SETTING_PICKET, .min = 1, .max = MAX_DURATION_MS,
     .fallback = "30000", .help = "Longest time for one salvage."},
    {"salvage-keep-size", SETTING_BYTES, CONFIG(salvage_keep_bytes), SETTING_PICKET, .min = 1, .max = INT64_MAX,
     .fallback = "1gb", .help = "Size of all such files, above which the oldest go."},
    {"salvage-keep-days", SETTING_INTEGER, CONFIG(salvage_keep_days), SETTING_PICKET, .min = 1, .max = 36500,
     .fallback = "30", .help = "Age at which they go."},
    {"zone", SETTING_TEXT, CONFIG(zone), SETTING_PICKET, .max = ZONE_SIZE - 1, .help = "Zone of this supervisor."},
    {"zone-nodes", SETTING_LINES, CONFIG(zone_nodes), SETTING_PICKET, .min = 2, .max = MAX_WORDS,
     .help = "A zone, and the CIDR blocks or host patterns of its data nodes."},
    {"http-port", SETTING_INTEGER, CONFIG(http_port), SETTING_PICKET, .max = MAX_PORT, .fallback = "0",
     .help = "Port for metrics and the status page; 0 is off."},
    {"http-bind", SETTING_NAMES, CONFIG(http_bind), SETTING_PICKET, .min = 1, .max = 16, .fallback = "127.0.0.1 -::1",
     .help = "Addresses for that port."},
    {"http-hosts", SETTING_NAMES, CONFIG(http_hosts), SETTING_PICKET, .min = 1, .max = 16,
     .help = "Patterns of the host names that it answers to when there is no password."},
};
TABLE(sentinel_table, sentinel_rows);

static const struct setting process_rows[] = {
    {"port", SETTING_INTEGER, CONFIG(port), 0, .max = MAX_PORT, .fallback = "26379", .help = "TCP port; 0 is off."},
    {"bind", SETTING_NAMES, CONFIG(bind), 0, .min = 1, .max = 16, .fallback = "* -::*",
     .help = "Addresses to listen on. A leading - makes one optional."},
    {"bind-source-addr", SETTING_TEXT, CONFIG(bind_source), SETTING_HOST, .max = HOST_SIZE - 1,
     .help = "Local address of outgoing connections."},
    {"unixsocket", SETTING_PATH, CONFIG(unix_socket), 0, .max = PATH_MAX, .help = "Unix socket to listen on."},
    {"unixsocketperm", SETTING_OCTAL, CONFIG(unix_socket_mode), 0, .max = 0777, .fallback = "0",
     .help = "Its mode; 0 leaves that to the umask."},
    {"protected-mode", SETTING_CHOICE, CONFIG(protected_mode), 0, CHOICES("", "yes", "no"),
     .help = "With no password, other hosts may reconfigure only if this is no."},
    {"tcp-backlog", SETTING_INTEGER, CONFIG(tcp_backlog), 0, .max = INT_MAX, .fallback = "511",
     .help = "Connections that may wait to be accepted."},
    {"tcp-keepalive", SETTING_INTEGER, CONFIG(tcp_keepalive_s), 0, .max = INT_MAX, .fallback = "300",
     .help = "Seconds of silence before TCP probes a client; 0 is never."},
    {"timeout", SETTING_INTEGER, CONFIG(timeout_s), 0, .max = INT_MAX, .fallback = "0",
     .help = "Seconds after which an idle client is closed; 0 is never."},
    {"maxclients", SETTING_INTEGER, CONFIG(max_clients), 0, .min = 1, .max = UINT_MAX, .fallback = "10000",
     .help = "Clients at a time."},
    {"client-output-buffer-limit", SETTING_LIMITS, CONFIG(output_limits), 0, .min = 4, .max = 12,
     .fallback = "pubsub 32mb 8mb 60", .help = "Class, hard limit, soft limit and seconds for unread replies."},
    {"requirepass", SETTING_TEXT, CONFIG(requirepass.value), SETTING_SECRET, .max = MAX_TEXT,
     .help = "Password of the default user."},
    {"user", SETTING_LINES, CONFIG(users), SETTING_SECRET, .min = 1, .max = MAX_WORDS,
     .help = "An ACL user and its rules."},
    {"aclfile", SETTING_PATH, CONFIG(acl_file), 0, .max = PATH_MAX,
     .help = "File of ACL users, instead of user lines."},
    {"acllog-max-len", SETTING_INTEGER, CONFIG(acl_log_length), 0, .max = INT64_MAX, .fallback = "128",
     .help = "Entries that ACL LOG keeps."},
    {"acl-pubsub-default", SETTING_CHOICE, CONFIG(acl_pubsub_default), 0, CHOICES("resetchannels", "allchannels"),
     .fallback = "resetchannels", .help = "Channels that a new user may use."},
    {"rename-command", SETTING_LINES, CONFIG(renames), 0, .min = 2, .max = 2,
     .help = "One of Picket's own commands and its new name; an empty name removes it."},
    {"daemonize", SETTING_BOOL, CONFIG(daemonize), 0, .fallback = "no", .help = "Run in the background."},
    {"supervised", SETTING_CHOICE, CONFIG(supervised), 0, CHOICES("no", "upstart", "systemd", "auto"), .fallback = "no",
     .help = "Service manager to tell when Picket is ready."},
    {"pidfile", SETTING_PATH, CONFIG(pid_file), 0, .max = PATH_MAX, .help = "File for the process id."},
    {"dir", SETTING_PATH, CONFIG(dir), 0, .max = PATH_MAX,
     .help = "Working directory, and the base of relative paths."},
    {"logfile", SETTING_PATH, CONFIG(log_file), 0, .max = PATH_MAX, .help = "Log file; standard output if empty."},
    {"loglevel", SETTING_CHOICE, CONFIG(log_level), SETTING_LIVE,
     CHOICES("debug", "verbose", "notice", "warning", "nothing"), .fallback = "notice",
     .help = "Least level that is logged."},
    {"syslog-enabled", SETTING_BOOL, CONFIG(syslog), 0, .fallback = "no", .help = "Log to syslog too."},
    {"syslog-ident", SETTING_TEXT, CONFIG(syslog_ident), 0, .max = MAX_TEXT, .fallback = "redis",
     .help = "Name in syslog."},
    {"syslog-facility", SETTING_CHOICE, CONFIG(syslog_facility), 0,
     CHOICES("user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"),
     .fallback = "local0", .help = "Facility in syslog."},
    {"tls-port", SETTING_INTEGER, CONFIG(tls_port), 0, .max = MAX_PORT, .fallback = "0", .help = "TLS port; 0 is off."},
    {"tls-replication", SETTING_BOOL, CONFIG(tls_replication), 0, .fallback = "no",
     .help = "Use TLS to data nodes and peers."},
    {"tls-auth-clients", SETTING_CHOICE, CONFIG(tls.auth_clients), 0, CHOICES("yes", "no", "optional"),
     .fallback = "yes", .help = "Whether clients need a certificate."},
    {"tls-cert-file", SETTING_PATH, CONFIG(tls.cert_file), 0, .max = PATH_MAX, .help = "Certificate."},
    {"tls-key-file", SETTING_PATH, CONFIG(tls.key_file), 0, .max = PATH_MAX, .help = "Its key."},
    {"tls-key-file-pass", SETTING_TEXT, CONFIG(tls.key_file_pass), SETTING_SECRET, .max = MAX_TEXT,
     .help = "That key's passphrase."},
    {"tls-client-cert-file", SETTING_PATH, CONFIG(tls.client_cert_file), 0, .max = PATH_MAX,
     .help = "Certificate for outgoing connections, if it is another."},
    {"tls-client-key-file", SETTING_PATH, CONFIG(tls.client_key_file), 0, .max = PATH_MAX, .help = "Its key."},
    {"tls-client-key-file-pass", SETTING_TEXT, CONFIG(tls.client_key_file_pass), SETTING_SECRET, .max = MAX_TEXT,
     .help = "That key's passphrase."},
    {"tls-ca-cert-file", SETTING_PATH, CONFIG(tls.ca_cert_file), 0, .max = PATH_MAX, .help = "Trusted authorities."},
    {"tls-ca-cert-dir", SETTING_PATH, CONFIG(tls.ca_cert_dir), 0, .max = PATH_MAX,
     .help = "Directory of trusted authorities."},
    {"tls-dh-params-file", SETTING_PATH, CONFIG(tls.dh_params_file), 0, .max = PATH_MAX,
     .help = "Diffie-Hellman parameters."},
    {"tls-protocols", SETTING_TEXT, CONFIG(tls.protocols), 0, .max = MAX_TEXT,
     .help = "Versions allowed, in one quoted word; TLSv1.2 and TLSv1.3 if empty."},
    {"tls-ciphers", SETTING_TEXT, CONFIG(tls.ciphers), 0, .max = MAX_TEXT, .help = "Ciphers up to TLS 1.2."},
    {"tls-ciphersuites", SETTING_TEXT, CONFIG(tls.ciphersuites), 0, .max = MAX_TEXT,
     .help = "Cipher suites of TLS 1.3."},
    {"tls-prefer-server-ciphers", SETTING_BOOL, CONFIG(tls.prefer_server_ciphers), 0, .fallback = "no",
     .help = "Choose by our order rather than the client's."},
    {"tls-session-caching", SETTING_BOOL, CONFIG(tls.session_caching), 0, .fallback = "yes",
     .help = "Let clients resume sessions."},
    {"tls-session-cache-size", SETTING_INTEGER, CONFIG(tls.session_cache_size), 0, .max = INT_MAX, .fallback = "20480",
     .help = "Sessions kept; 0 is any number."},
    {"tls-session-cache-timeout", SETTING_INTEGER, CONFIG(tls.session_cache_timeout_s), 0, .max = INT_MAX,
     .fallback = "300", .help = "Seconds for which they are kept."},
};
TABLE(process_table, process_rows);

static const struct setting webhook_rows[] = {
    {"webhook", SETTING_TEXT, WEBHOOK(url.value), SETTING_PICKET | SETTING_SECRET, .max = MAX_TEXT,
     .help = "URL that receives messages."},
    {"webhook-url-file", SETTING_PATH, WEBHOOK(url.file), SETTING_PICKET | SETTING_SECRET_FILE, .max = PATH_MAX,
     .help = "File that holds the URL, instead."},
    {"webhook-format", SETTING_CHOICE, WEBHOOK(format), SETTING_PICKET,
     CHOICES("json", "alertmanager", "slack", "pagerduty", "template"), .fallback = "json",
     .help = "Shape of the body."},
    {"webhook-events", SETTING_NAMES, WEBHOOK(events), SETTING_PICKET, .min = 1, .max = MAX_WORDS,
     .help = "Patterns of the message types to send."},
    {"webhook-groups", SETTING_NAMES, WEBHOOK(groups), SETTING_PICKET, .min = 1, .max = MAX_WORDS,
     .help = "Patterns of the groups to report on."},
    {"webhook-header", SETTING_LINES, WEBHOOK(headers), SETTING_PICKET | SETTING_SECRET, .min = 2, .max = 2,
     .help = "Name and value of an extra HTTP header."},
    {"webhook-ca-file", SETTING_PATH, WEBHOOK(ca_file), SETTING_PICKET, .max = PATH_MAX,
     .help = "Authorities to trust instead of the system's."},
    {"webhook-secret", SETTING_TEXT, WEBHOOK(secret.value), SETTING_PICKET | SETTING_SECRET, .max = MAX_TEXT,
     .help = "Key that signs each message."},
    {"webhook-secret-file", SETTING_PATH, WEBHOOK(secret.file), SETTING_PICKET | SETTING_SECRET_FILE, .max = PATH_MAX,
     .help = "File that holds that key."},
    {"webhook-routing-key", SETTING_TEXT, WEBHOOK(routing_key.value), SETTING_PICKET | SETTING_SECRET, .max = MAX_TEXT,
     .help = "PagerDuty's routing key."},
    {"webhook-routing-key-file", SETTING_PATH, WEBHOOK(routing_key.file), SETTING_PICKET | SETTING_SECRET_FILE,
     .max = PATH_MAX, .help = "File that holds that key."},
    {"webhook-template", SETTING_TEXT, WEBHOOK(template.value), SETTING_PICKET, .max = MAX_TEMPLATE,
     .help = "Body of the template format."},
    {"webhook-template-file", SETTING_PATH, WEBHOOK(template.file), SETTING_PICKET | SETTING_SECRET_FILE,
     .max = PATH_MAX, .help = "File that holds that body."},
};
TABLE(webhook_table, webhook_rows);

static const struct setting period_rows[] = {
    PERIOD("info-period", info_ms, "Between INFO requests."),
    PERIOD("ping-period", ping_ms, "Between pings."),
    PERIOD("ask-period", ask_ms, "Longest gap between questions to a peer."),
    PERIOD("publish-period", publish_ms, "Between hellos."),
    PERIOD("default-down-after", default_down_after_ms, "For groups added from now on."),
    PERIOD("default-failover-timeout", default_failover_timeout_ms, "For groups added from now on."),
    PERIOD("tilt-trigger", tilt_trigger_ms, "Stall after which evidence is discarded."),
    PERIOD("tilt-period", tilt_ms, "Longest wait for fresh evidence."),
    PERIOD("slave-reconf-timeout", replica_reconf_timeout_ms, "Wait for a repointed replica to react."),
    PERIOD("min-link-reconnect-period", min_link_reconnect_ms,
           "Least age of a silent connection before it is reopened."),
    PERIOD("election-timeout", election_timeout_ms, "Longest wait for votes."),
    PERIOD("script-max-runtime", script_max_runtime_ms, "After this a script is killed."),
    PERIOD("script-retry-delay", script_retry_delay_ms, "Before a script's first retry."),
};
TABLE(period_table, period_rows);

const struct setting *setting_live_global(size_t index)
{
    const struct setting_table *tables[] = {&sentinel_table, &process_table};
    for (size_t t = 0; t < COUNT_OF(tables); t++)
        for (size_t i = 0; i < tables[t]->count; i++)
            if ((tables[t]->rows[i].flags & SETTING_LIVE) && index-- == 0)
                return &tables[t]->rows[i];
    return nullptr;
}
