/* Gives the lines their meaning. They may come in any order, so they are applied in passes. */
#include "base/memory.h"
#include "conf/records.h"
#include "conf/secret.h"
#include "conf/source.h"
#include "election/message.h"
#include "election/zone.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MAX_WEBHOOKS = 16,
    MAX_WEBHOOK_NAME = 64,
    FORMAT_PAGERDUTY = 3,
    FORMAT_TEMPLATE = 4,
};

enum pass {
    PASS_GLOBALS,
    PASS_DECLARATIONS, /* of groups and webhooks */
    PASS_DETAILS,
    PASS_FILES, /* of secrets, once it is known that the value is not given too */
    PASSES
};

struct loader {
    struct config *config;
    struct line line;
    const struct source_line *source;
    struct error *error;
    struct names ignored;
};

static bool parse_epoch(struct loader *loader, int64_t *epoch)
{
    struct slice word = loader->line.values[0];
    if (!slice_to_integer(word, epoch) || *epoch < 0 || *epoch > MAX_EPOCH)
        return setting_refuse("an epoch", "a whole number from 0 to 2^62", word, loader->error);
    if (*epoch > loader->config->current_epoch)
        loader->config->current_epoch = *epoch;
    return true;
}

static bool parse_id(struct slice word, char id[ID_SIZE], struct error *error)
{
    return id_parse(word, id) || setting_refuse("an id", "40 characters with no blank or comma", word, error);
}

static bool parse_address(struct loader *loader, struct address *address)
{
    const struct slice *words = loader->line.values;
    if (!address_set(address, words[0], 1))
        return setting_refuse("the host", "an address without brackets, or a name", words[0], loader->error);
    if (!address_parse(address, words[0], words[1]))
        return setting_refuse("the port", "from 1 to 65535", words[1], loader->error);
    return loader->config->resolve_hostnames || address_is_numeric(address->host) ||
           error_set(loader->error,
                     "%s is not an IP address; to use host names, add \"sentinel resolve-hostnames yes\"",
                     address->host);
}

static bool check_zone_nodes(const struct line *line, struct error *error)
{
    if (line->values[0].length == 0 || line->values[0].length >= ZONE_SIZE)
        return error_set(error, "a zone's name must have 1 to %d bytes", ZONE_SIZE - 1);
    for (size_t i = 1; i < line->value_count; i++)
        if (!zone_pattern_is_valid(line->values[i].data))
            return setting_refuse("each of zone-nodes", "a CIDR block or a host pattern", line->values[i], error);
    return true;
}

static bool is_plain_name(const char *name)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || (*end && strchr("-_.", *end)))
        end++;
    return end > name && !*end;
}

static bool check_header(const struct line *line, struct error *error)
{
    if (!is_plain_name(line->values[0].data))
        return error_set(error, "a header's name may hold only letters, digits and - _ . (and no colon)");
    for (const char *at = line->values[1].data; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(error, "a header's value must not hold a control character");
    return true;
}

static bool apply_setting(struct loader *loader, void *object)
{
    const struct line *line = &loader->line;
    if (!setting_parse(line->setting, object, line->values, line->value_count, loader->error))
        return false;
    void *field = (char *)object + line->setting->offset;
    if (line->setting->type == SETTING_LINES) {
        struct directives *lines = field;
        free(lines->items[lines->count - 1].place);
        lines->items[lines->count - 1].place = memory_copy_text(loader->source->place);
    }
    if (field == &loader->config->zone_nodes)
        return check_zone_nodes(line, loader->error);
    return line->setting->type != SETTING_SCRIPT || config_check_script(loader->config, line->values[0], loader->error);
}

static void resolve_paths(const struct config *config, const struct setting_table *table, void *object)
{
    for (size_t i = 0; i < table->count; i++) {
        char **field = (void *)((char *)object + table->rows[i].offset);
        if (table->rows[i].type != SETTING_PATH || !*field || **field == '/')
            continue;
        char *path = source_resolve(config->dir, *field);
        free(*field);
        *field = path;
    }
}

static void note_ignored(struct loader *loader)
{
    const char *name = loader->line.words.items[0].data;
    for (size_t i = 0; i < loader->ignored.count; i++)
        if (strcasecmp(loader->ignored.items[i], name) == 0)
            return;
    if (strcasecmp(name, "sentinel") != 0)
        names_add(&loader->ignored, memory_copy_text(name));
}

static bool check_shape(const struct line *line, struct error *error)
{
    if (line->setting && (line->kind == LINE_GROUP || line->kind == LINE_WEBHOOK) && line->value_count == 0)
        return error_set(error, "expected \"sentinel %s <%s> <value>\"", line->setting->name,
                         line->kind == LINE_GROUP ? "group" : "name");
    /* Before 3.2 a peer's line had no id, and stock skips it. */
    bool old_peer = line->kind == LINE_KNOWN_SENTINEL && line->value_count == 2;
    return !line->usage || line->value_count == line->values_needed || old_peer ||
           error_set(error, "expected \"%s\"", line->usage);
}

static bool apply_global(struct loader *loader)
{
    struct config *config = loader->config;
    const struct line *line = &loader->line;
    char id[ID_SIZE];
    int64_t epoch;
    if (!check_shape(line, loader->error))
        return false;
    switch (line->kind) {
    case LINE_IGNORED:
        note_ignored(loader);
        return true;
    case LINE_PROCESS:
    case LINE_SENTINEL:
        if (loader->source->origin == ORIGIN_ELSEWHERE) {
            config->process_elsewhere |= setting_bit(&process_table, line->setting);
            config->sentinel_elsewhere |= setting_bit(&sentinel_table, line->setting);
        }
        return apply_setting(loader, config);
    case LINE_MYID:
        if (!parse_id(line->values[0], id, loader->error))
            return false;
        free(config->id);
        config->id = memory_copy_text(id);
        return true;
    case LINE_CURRENT_EPOCH:
        return parse_epoch(loader, &epoch);
    default:
        return true;
    }
}

static bool declare_group(struct loader *loader)
{
    const char *name = loader->line.subject;
    if (!name[0] || strlen(name) > MAX_GROUP_NAME)
        return error_set(loader->error, "a group's name must have 1 to %d bytes", MAX_GROUP_NAME);
    bool is_cluster = line_monitors_cluster(&loader->line);
    if (is_cluster && strlen(name) > MAX_CLUSTER_NAME)
        return error_set(loader->error, "a cluster's name must have 1 to %d bytes", MAX_CLUSTER_NAME);
    if (config_find_group(loader->config, name))
        return error_set(loader->error, "the group \"%s\" is already monitored by an earlier line", name);
    if (HASH_COUNT(loader->config->groups) == MAX_GROUPS)
        return error_set(loader->error, "there are more than %d groups", MAX_GROUPS);
    struct group_config *group = config_add_group(loader->config, name);
    group->origin = loader->source->origin;
    group->record.cluster = is_cluster;
    return parse_address(loader, &group->record.primary) &&
           setting_parse(setting_find(&group_table, slice_of("quorum")), &group->settings, &loader->line.values[2], 1,
                         loader->error);
}

static struct webhook_config *find_webhook(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->webhook_count; i++)
        if (strcmp(config->webhooks[i].name, name) == 0)
            return &config->webhooks[i];
    return nullptr;
}

static bool declare_webhook(struct loader *loader)
{
    struct config *config = loader->config;
    const char *name = loader->line.subject;
    if (!is_plain_name(name) || strlen(name) > MAX_WEBHOOK_NAME)
        return error_set(loader->error, "a webhook's name must be 1 to %d letters, digits and - _ .", MAX_WEBHOOK_NAME);
    if (find_webhook(config, name))
        return error_set(loader->error, "the webhook \"%s\" already has a URL", name);
    if (config->webhook_count == MAX_WEBHOOKS)
        return error_set(loader->error, "there are more than %d webhooks", MAX_WEBHOOKS);
    config->webhooks = memory_resize(config->webhooks, config->webhook_count + 1, sizeof *config->webhooks);
    struct webhook_config *webhook = &config->webhooks[config->webhook_count++];
    *webhook =
        (struct webhook_config){.name = memory_copy_text(name), .place = memory_copy_text(loader->source->place)};
    settings_init(&webhook_table, webhook);
    return true;
}

static bool apply_declaration(struct loader *loader)
{
    const struct line *line = &loader->line;
    if (line->kind == LINE_MONITOR)
        return declare_group(loader);
    bool gives_url =
        line->kind == LINE_WEBHOOK && (line->setting->offset == offsetof(struct webhook_config, url.value) ||
                                       line->setting->offset == offsetof(struct webhook_config, url.file));
    return !gives_url || declare_webhook(loader);
}

static bool apply_webhook(struct loader *loader)
{
    const struct line *line = &loader->line;
    struct webhook_config *webhook = find_webhook(loader->config, line->subject);
    if (!webhook)
        return error_set(loader->error, "no \"sentinel webhook\" or \"sentinel webhook-url-file\" line has this name");
    return apply_setting(loader, webhook) &&
           (line->setting->type != SETTING_LINES || check_header(line, loader->error));
}

static bool apply_group_setting(struct loader *loader, struct group_config *group)
{
    const struct line *line = &loader->line;
    for (size_t i = 0; line->setting->type == SETTING_RENAME && i < group->settings.rename_count; i++)
        if (slice_equals_nocase(line->values[0], group->settings.renames[i].from))
            return error_set(loader->error, "an earlier line already renames this command");
    if (line->setting->offset == offsetof(struct group_settings, cluster_failover) && !group->record.cluster)
        return error_set(loader->error, "cluster-failover needs a \"sentinel monitor-cluster\" line");
    if (loader->source->origin == ORIGIN_ELSEWHERE)
        group->set_elsewhere |= setting_bit(&group_table, line->setting);
    return apply_setting(loader, &group->settings);
}

static bool apply_known_replica(struct loader *loader, struct group_record *record)
{
    struct replica_record replica = {.priority = DEFAULT_PRIORITY};
    return parse_address(loader, &replica.address) &&
           (record_add_replica(record, &replica) ||
            error_set(loader->error, "the group has more than %d replicas", MAX_REPLICAS));
}

static bool apply_known_sentinel(struct loader *loader, struct group_record *record)
{
    struct member_record member = {};
    if (loader->line.value_count == 2)
        return true;
    return parse_address(loader, &member.address) && parse_id(loader->line.values[2], member.id, loader->error) &&
           (record_add_member(record, &member) ||
            error_set(loader->error, "the group has more than %d other supervisors", MAX_MEMBERS));
}

static bool apply_detail(struct loader *loader)
{
    const struct line *line = &loader->line;
    if (line->kind == LINE_WEBHOOK)
        return apply_webhook(loader);
    if (line->kind < LINE_GROUP)
        return true;
    struct group_config *group = config_find_group(loader->config, line->subject);
    /* Whoever deletes a group need not hunt for the lines that were generated for it. */
    if (!group && line->kind != LINE_GROUP)
        return true;
    /* With the name left out, the word in its place is the password. */
    if (!group && (line->setting->flags & SETTING_SECRET))
        return error_set(loader->error, "no \"sentinel monitor\" line names this group");
    if (!group)
        return error_set(loader->error, "no \"sentinel monitor\" line names the group \"%s\"", line->subject);
    /* Left over from a plain monitor line of the same name. */
    if (group->record.cluster && line->kind != LINE_GROUP)
        return true;
    group->known += line_fingerprint(line);
    switch (line->kind) {
    case LINE_CONFIG_EPOCH:
        group->has_epoch = true;
        return parse_epoch(loader, &group->record.config_epoch);
    case LINE_LEADER_EPOCH:
        return parse_epoch(loader, &group->record.vote_epoch);
    case LINE_KNOWN_REPLICA:
        return apply_known_replica(loader, &group->record);
    case LINE_KNOWN_SENTINEL:
        return apply_known_sentinel(loader, &group->record);
    default:
        return apply_group_setting(loader, group);
    }
}

static bool read_secret(struct loader *loader, const char *path, char **value)
{
    const struct line *line = &loader->line;
    if (!path)
        return true;
    char *given = source_resolve(loader->config->dir, line->values[0].data);
    bool overridden = strcmp(given, path) != 0;
    free(given);
    if (overridden)
        return true;
    char *read = secret_read(path, loader->error);
    if (!read)
        return false;
    bool differs = *value && strcmp(*value, read) != 0;
    free(*value);
    *value = read;
    return !differs ||
           error_set(loader->error, "another line gives this value itself; keep either it or %s", line->setting->name);
}

static bool apply_file(struct loader *loader)
{
    struct config *config = loader->config;
    const struct line *line = &loader->line;
    if (line->kind == LINE_GROUP && line->setting->offset == offsetof(struct group_settings, auth_pass_file)) {
        struct group_settings *settings = &config_find_group(config, line->subject)->settings;
        return read_secret(loader, settings->auth_pass_file, &settings->auth_pass);
    }
    if (!line->setting || !(line->setting->flags & SETTING_SECRET_FILE))
        return true;
    void *object = line->kind == LINE_WEBHOOK ? (void *)find_webhook(config, line->subject) : config;
    struct secret *secret = secret_of(line->setting, object);
    return read_secret(loader, secret->file, &secret->value);
}

static void resolve_all_paths(struct config *config)
{
    resolve_paths(config, &process_table, config);
    resolve_paths(config, &sentinel_table, config);
    for (size_t i = 0; i < config->webhook_count; i++)
        resolve_paths(config, &webhook_table, &config->webhooks[i]);
    for (struct group_config *group = config->groups; group; group = group->hh.next)
        resolve_paths(config, &group_table, &group->settings);
}

static bool apply_lines(struct loader *loader, const struct source_lines *lines)
{
    static bool (*const passes[PASSES])(struct loader *) = {apply_global, apply_declaration, apply_detail, apply_file};
    for (enum pass pass = 0; pass < PASSES; pass++) {
        if (pass == PASS_FILES)
            resolve_all_paths(loader->config);
        for (size_t i = 0; i < lines->count; i++) {
            loader->source = &lines->items[i];
            if (!line_parse(&loader->line, slice_of(loader->source->text), loader->error) || !passes[pass](loader))
                return error_set(loader->error, "%s: %s", loader->source->place, loader->error->message);
        }
    }
    return true;
}

static bool check_webhook(const struct webhook_config *webhook, struct error *error)
{
    if (webhook->format == FORMAT_PAGERDUTY && !webhook->routing_key.value)
        return error_set(error, "the pagerduty format needs webhook-routing-key or webhook-routing-key-file");
    if ((webhook->format == FORMAT_TEMPLATE) != (webhook->template.value != nullptr))
        return error_set(error,
                         "\"webhook-format %s template\" and webhook-template or webhook-template-file go together",
                         webhook->name);
    return secret_check_url(webhook->url.value ? webhook->url.value : "", error);
}

static bool check_whole(const struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->webhook_count; i++)
        if (!check_webhook(&config->webhooks[i], error))
            return error_set(error, "%s: %s", config->webhooks[i].place, error->message);
    if (config->acl_file && config->users.count > 0)
        return error_set(error, "%s: user lines cannot be combined with aclfile; move them into that file",
                         config->users.items[0].place);
    return true;
}

static void report_ignored(struct config *config, const struct names *ignored)
{
    struct buffer list = {};
    for (size_t i = 0; i < ignored->count; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", ignored->items[i]);
    if (list.length > 0)
        config_note(config, "Ignoring directives of the data server: %s", buffer_text(&list));
    buffer_free(&list);
}

struct config *config_load(const struct config_source *source, struct error *error)
{
    struct config *config = memory_new(sizeof *config);
    settings_init(&process_table, config);
    settings_init(&sentinel_table, config);
    struct source_lines lines = {};
    struct loader loader = {.config = config, .error = error};
    bool valid =
        source_read(source, config, &lines, error) && apply_lines(&loader, &lines) && check_whole(config, error);
    report_ignored(config, &loader.ignored);
    names_free(&loader.ignored);
    line_free(&loader.line);
    source_lines_free(&lines);
    if (valid)
        return config;
    config_free(config);
    return nullptr;
}
