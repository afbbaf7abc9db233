/* Turns the configuration into the options of the layers that cannot see it. Results borrow the configuration's text,
 * so take them again after it changes. */
#pragma once

#include "conf/config.h"
#include "election/supervisor.h"
#include "notify/webhook_options.h"
#include "probe/probe.h"

/* These two set only the fields that come from the configuration. */
void settings_for_supervisor(const struct config *config, struct supervisor_options *options);
void settings_for_probe(const struct config *config, struct tls *tls, struct probe_options *options);

/* The caller frees the array. */
struct zone_rule *settings_for_zones(const struct config *config, size_t *count);

/* One for each of config->webhooks. The caller frees the array. */
struct webhook_options *settings_for_webhooks(const struct config *config);

/* Leaves null in *tls if nothing uses TLS. */
bool settings_load_tls(const struct config *config, struct tls **tls, struct error *error);
