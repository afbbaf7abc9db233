/* sentinel.conf as data. */
#pragma once

#include "conf/setting.h"
#include "election/record.h"
#include "election/settings.h"
#include "net/tls.h"

#include <uthash.h>

enum protected_mode {
    PROTECTED_UNSET,
    PROTECTED_YES,
    PROTECTED_NO
};
enum supervised {
    SUPERVISED_NO,
    SUPERVISED_UPSTART,
    SUPERVISED_SYSTEMD,
    SUPERVISED_AUTO
};
enum pubsub_default {
    PUBSUB_RESET_CHANNELS,
    PUBSUB_ALL_CHANNELS
};
enum output_class {
    OUTPUT_NORMAL,
    OUTPUT_REPLICA,
    OUTPUT_PUBSUB,
    OUTPUT_CLASSES
};

/* 0 is no limit. */
struct output_limit {
    int64_t hard_bytes, soft_bytes, soft_seconds;
};

/* A file-only secret or text. `value` is what to use, whether it stood in sentinel.conf or was read from `file`. */
struct secret {
    char *value;
    char *file;
};

struct webhook_config {
    char *name;
    char *place;
    struct secret url;
    int format;                /* 0 json, 1 alertmanager, 2 slack, 3 pagerduty, 4 template */
    struct names events;       /* globs; none means the default set */
    struct names groups;       /* globs; none means all */
    struct directives headers; /* each a name and a value, checked to be safe in HTTP */
    char *ca_file;
    struct secret secret;
    struct secret routing_key;
    struct secret template;
};

/* Where a value came from. Only the main file is ever rewritten. */
enum origin {
    ORIGIN_NONE,
    ORIGIN_MAIN,
    ORIGIN_ELSEWHERE /* an included file, the command line or standard input */
};

enum {
    MAX_TABLE_ROWS = 64
};

/* The comment that ends a rewritten file. */
struct file_mark {
    int64_t revision; /* of the last change by command that the file was given; 0 if there is no mark */
    uint32_t known;   /* the sum of line_fingerprint as it was written */
};

/* A group to start with. */
struct group_config {
    char *name;
    struct group_settings settings;
    struct group_record record;
    bool remembered; /* for supervisor_add_group */

    /* The monitor address was edited. `record` follows the edit and `saved` is what the state held: ask whether
     * saved.primary still answers as a primary, and tell store_settle. */
    bool disputed;
    struct group_record saved;

    /* The rest is conf's own. */
    enum origin origin;
    bool has_epoch;
    uint32_t known;         /* the sum of line_fingerprint over its lines */
    uint64_t set_elsewhere; /* a bit for each row of group_table */
    UT_hash_handle hh;
};

/* Owns everything. Text that is not set is null. It stays current: SENTINEL CONFIG SET and SIGHUP change it, and
 * replace the text that they change, so read a password from here at each use. */
struct config {
    char *path; /* of the main file, absolute */

    int64_t port;
    struct names bind; /* "*" and "-::*" by default; a leading '-' marks an address as optional */
    char *bind_source;
    char *unix_socket;
    int64_t unix_socket_mode; /* 0 leaves it to the umask */
    enum protected_mode protected_mode;
    int64_t tcp_backlog;
    int64_t tcp_keepalive_s;
    int64_t timeout_s;
    int64_t max_clients;
    struct output_limit output_limits[OUTPUT_CLASSES];

    struct secret requirepass;
    struct directives users; /* the name and the rules, without the word "user" */
    char *acl_file;
    int64_t acl_log_length;
    enum pubsub_default acl_pubsub_default;
    struct directives renames; /* of our own commands: old and new, which may be "" */

    bool daemonize;
    enum supervised supervised;
    char *pid_file;
    char *dir; /* absolute, never null. Reading does not change directory: the caller does */
    char *log_file;
    int log_level; /* enum level, and one above LEVEL_WARNING for nothing */
    bool syslog;
    char *syslog_ident;
    int syslog_facility; /* 0 is LOG_USER, and 1 to 8 are LOG_LOCAL0 to LOG_LOCAL7 */

    int64_t tls_port;
    bool tls_replication;
    struct tls_options tls;

    char *announce_ip;
    int64_t announce_port;
    char *sentinel_user;
    struct secret sentinel_pass;
    bool resolve_hostnames;
    bool announce_hostnames;
    bool deny_scripts_reconfig;

    char *state_dir; /* as configured: store_directory has the one in use */
    bool rewrite_config;
    int64_t salvage_max_bytes; /* of one file; 0 turns salvage off */
    int64_t salvage_timeout_ms;
    int64_t salvage_keep_bytes; /* of all files */
    int64_t salvage_keep_days;
    char *zone;
    struct directives zone_nodes; /* a zone, then CIDR blocks or host globs */
    int64_t http_port;
    struct names http_bind;
    struct names http_hosts;
    struct webhook_config *webhooks;
    size_t webhook_count;

    /* What to start the supervisor with, once store_open has merged the saved state in. Not kept current. */
    char *id;
    int64_t current_epoch;
    struct group_config *groups; /* in order: follow hh.next. store_start frees them */

    struct names notes; /* sentences for the log, from reading and from store_open: print them once */

    /* The rest is conf's own. */
    char *text; /* of the main file */
    struct file_mark mark;
    uint32_t known; /* the sum of line_fingerprint over the main file */
    uint64_t sentinel_elsewhere, process_elsewhere;
};

struct config_source {
    const char *path;
    const char *input;          /* lines from standard input, or null */
    const char *const *options; /* the arguments `--directive word ...`, without --sentinel and Picket's own flags */
    size_t option_count;
};

/* Reads the files that hold secrets too. Writes nothing. Null, with "file:line: cause", if anything is wrong. */
struct config *config_load(const struct config_source *source, struct error *error);
void config_free(struct config *config);

/* For conf's own use. */

void config_default_settings(struct group_settings *settings);
struct group_config *config_find_group(const struct config *config, const char *name);

/* With default settings and an empty record. */
struct group_config *config_add_group(struct config *config, const char *name);
void config_remove_group(struct config *config, struct group_config *group);
void config_free_groups(struct config *config);

[[gnu::format(printf, 2, 3)]] void config_note(struct config *config, const char *format, ...);

/* Whether a SETTING_SCRIPT with this value could be run. An empty path can. */
bool config_check_script(const struct config *config, struct slice path, struct error *error);
