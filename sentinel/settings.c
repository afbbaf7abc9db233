#include "sentinel/settings.h"

#include "base/memory.h"
#include "net/tls.h"

constexpr int64_t DAY_MS = INT64_C(24) * 3600 * 1000;

static int64_t announced_port(const struct config *config)
{
    if (config->announce_port)
        return config->announce_port;
    return config->tls_port && (config->tls_replication || !config->port) ? config->tls_port : config->port;
}

void settings_for_supervisor(const struct config *config, struct supervisor_options *options)
{
    TEXT_SET(options->announce_host, config->announce_ip ? config->announce_ip : "");
    options->announce_port = (uint16_t)announced_port(config);
    options->announce_hostnames = config->announce_hostnames;
    options->resolve_hostnames = config->resolve_hostnames;
}

void settings_for_probe(const struct config *config, struct tls *tls, struct probe_options *options)
{
    options->tls = config->tls_replication ? tls : nullptr;
    options->source_ip = config->bind_source;
    options->peer_user = config->sentinel_user;
    options->peer_pass = config->sentinel_pass.value ? config->sentinel_pass.value : config->requirepass.value;
    options->salvage.reserve_bytes = SALVAGE_RESERVE_BYTES;
    options->salvage.file_bytes = config->salvage_max_bytes;
    options->salvage.total_bytes = config->salvage_keep_bytes;
    options->salvage.timeout_ms = config->salvage_timeout_ms;
    options->salvage.retention_ms = config->salvage_keep_days * DAY_MS;
}

struct zone_rule *settings_for_zones(const struct config *config, size_t *count)
{
    struct zone_rule *rules = nullptr;
    *count = 0;
    for (size_t i = 0; i < config->zone_nodes.count; i++) {
        const struct directive *line = &config->zone_nodes.items[i];
        rules = memory_resize(rules, *count + line->count, sizeof *rules);
        for (size_t word = 1; word < line->count; word++)
            rules[(*count)++] = (struct zone_rule){.zone = line->words[0], .pattern = line->words[word]};
    }
    return rules;
}

struct webhook_options *settings_for_webhooks(const struct config *config)
{
    struct webhook_options *all = memory_new((config->webhook_count + 1) * sizeof *all);
    for (size_t i = 0; i < config->webhook_count; i++) {
        const struct webhook_config *webhook = &config->webhooks[i];
        all[i] = (struct webhook_options){
            .name = webhook->name,
            .place = webhook->place,
            .url = webhook->url.value,
            .format = (enum webhook_format)webhook->format,
            .events = {webhook->events.items, webhook->events.count},
            .groups = {webhook->groups.items, webhook->groups.count},
            .ca_file = webhook->ca_file,
            .secret = webhook->secret.value,
            .routing_key = webhook->routing_key.value,
            .template = webhook->template.value,
            .header_count = webhook->headers.count,
        };
        for (size_t h = 0; h < webhook->headers.count && h < MAX_WEBHOOK_HEADERS; h++)
            all[i].headers[h] = (struct header){webhook->headers.items[h].words[0], webhook->headers.items[h].words[1]};
    }
    return all;
}

bool settings_load_tls(const struct config *config, struct tls **tls, struct error *error)
{
    bool needed = config->tls_port || config->tls_replication;
    *tls = needed ? tls_new(&config->tls, error) : nullptr;
    return *tls || !needed;
}
