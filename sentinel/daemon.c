/* One iteration of the loop, in order: what nodes and peers sent steps the core; its timer does; one save is begun for
 * all that changed; nodes and peers are written to; clients are served; the log is handed to its thread. Scripts and
 * webhooks start from timers of their own, in a later iteration. */
#include "sentinel/daemon.h"

#include "base/memory.h"
#include "conf/store.h"
#include "net/clock.h"
#include "net/resolver.h"
#include "net/tls.h"
#include "notify/history.h"
#include "notify/log.h"
#include "notify/scripts.h"
#include "notify/timer.h"
#include "notify/webhooks.h"
#include "sentinel/commands/server.h"
#include "sentinel/dispute.h"
#include "sentinel/http/web.h"
#include "sentinel/report/reports.h"
#include "sentinel/settings.h"

#include <signal.h>
#include <unistd.h>

enum {
    SIMULATED_FAILURE_STATUS = 99
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    struct config *config;
    struct process *process;
    struct ev_loop *loop;
    struct network *network;
    struct resolver *resolver;
    struct tls *tls;
    struct store *store;
    struct supervisor *supervisor;
    struct probe_options probe_options;
    char *salvage_directory;
    struct zone_rule *zone_rules;
    struct probe *probe;
    struct server *server;
    struct web *web; /* null with no http-port */
    struct scripts scripts;
    struct webhooks *webhooks;
    struct history *history;
    struct report_sources reports;

    ev_timer wake;
    int64_t wake_ms; /* that the timer is set for */
    ev_check save;   /* never started, only fed: so it runs once for many requests */
    ev_prepare last;
    ev_signal signals[COUNT_OF(handled_signals)];
};

static void announce(void *owner, const struct event *event)
{
    struct daemon *daemon = owner;
    server_publish(daemon->server, event);
    log_event(event);
    scripts_note_event(&daemon->scripts, event);
    webhooks_note_event(daemon->webhooks, event);
    history_note_event(daemon->history, event);
    web_note_event(daemon->web, event);
}

static void crash_as_asked(struct daemon *daemon)
{
    log_line(LEVEL_WARNING, "Exiting, as SENTINEL SIMULATE-FAILURE asked");
    network_flush(daemon->network);
    log_close();
    _exit(SIMULATED_FAILURE_STATUS);
}

static void carry_out(struct daemon *daemon, const struct effect *effect)
{
    switch (effect->type) {
    case EFFECT_ANSWER:
        server_answer(daemon->server, effect->reply.caller, effect->reply.answer);
        break;
    case EFFECT_SAVE:
        ev_feed_event(daemon->loop, &daemon->save, EV_CUSTOM);
        break;
    case EFFECT_EVENT:
        announce(daemon, effect->event);
        break;
    case EFFECT_NOTE:
        webhooks_take_note(daemon->webhooks, effect->note.group, effect->note.kind, effect->note.text);
        break;
    case EFFECT_EXIT:
        crash_as_asked(daemon);
        break;
    default:
        probe_apply(daemon->probe, effect);
        break;
    }
}

static void settle(void *owner)
{
    struct daemon *daemon = owner;
    for (struct effect effect; supervisor_next_effect(daemon->supervisor, &effect);)
        carry_out(daemon, &effect);
    int64_t wake_ms = supervisor_wake_ms(daemon->supervisor);
    if (wake_ms != daemon->wake_ms && !ev_is_pending(&daemon->wake)) {
        daemon->wake_ms = wake_ms;
        timer_set(daemon->loop, &daemon->wake, wake_ms);
    }
}

static void step(void *owner, const struct input *input)
{
    struct daemon *daemon = owner;
    supervisor_step(daemon->supervisor, input, clock_now_ms());
    settle(daemon);
}

static void on_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct daemon *daemon = timer->data;
    daemon->wake_ms = -1;
    step(daemon, &(struct input){.type = INPUT_TIME});
}

static void on_save_due(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop;
    (void)events;
    struct daemon *daemon = watcher->data;
    daemon->supervisor->options.unix_offset_ms = clock_wall_ms() - clock_now_ms();
    store_save(daemon->store);
}

static void on_saved(void *owner, const char *error)
{
    step(owner, &(struct input){.type = INPUT_SAVED, .ok = !error, .text = error});
}

static void on_store_warning(void *owner, const char *message)
{
    (void)owner;
    log_line(LEVEL_WARNING, "%s", message);
}

static void on_iteration_end(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop;
    (void)watcher;
    (void)events;
    log_flush();
}

/* Changes while running. */

static void apply_settings(void *owner)
{
    struct daemon *daemon = owner;
    settings_for_supervisor(daemon->config, &daemon->supervisor->options);
    settings_for_probe(daemon->config, daemon->tls, &daemon->probe_options);
    log_set_level((enum level)daemon->config->log_level);
}

static void on_password_changed(void *owner, struct group *group)
{
    struct daemon *daemon = owner;
    apply_settings(daemon);
    supervisor_reconnect(daemon->supervisor, group, clock_now_ms());
    settle(daemon);
}

static int report_failure(bool reloaded, const char *what, const struct error *error)
{
    if (!reloaded)
        log_line(LEVEL_WARNING, "Cannot reload the %s, so the old ones stay in use: %s", what, error->message);
    return !reloaded;
}

static void reload(struct daemon *daemon)
{
    struct error error;
    int failures = 0;
    if (daemon->tls)
        failures += report_failure(tls_reload(daemon->tls, &daemon->config->tls, &error), "certificates", &error);
    failures +=
        report_failure(store_reload_secrets(daemon->store, on_password_changed, daemon, &error), "secrets", &error);
    apply_settings(daemon);
    failures += report_failure(server_reload(daemon->server, &error), "users", &error);
    struct webhook_options *options = settings_for_webhooks(daemon->config);
    failures += report_failure(webhooks_reload(daemon->webhooks, options, &error), "webhook's secrets", &error);
    free(options);
    if (!failures)
        log_line(LEVEL_NOTICE, "Reloaded the certificates, secrets and users");
}

static void stop_loop(void *owner)
{
    struct daemon *daemon = owner;
    ev_break(daemon->loop, EVBREAK_ALL);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop;
    (void)events;
    if (watcher->signum == SIGHUP) {
        reload(watcher->data);
        return;
    }
    log_line(LEVEL_WARNING, "Received %s", watcher->signum == SIGINT ? "SIGINT" : "SIGTERM");
    stop_loop(watcher->data);
}

/* Starting and stopping. */

/* The network reads links at priority 1 and clients at -1. Within a priority libev calls first what was queued last:
 * so `save`, fed by a callback, precedes the clients, and `last`, started before the network, follows its writes. */
static void open_loop(struct daemon *daemon)
{
    ev_init(&daemon->wake, on_wake);
    ev_init(&daemon->save, on_save_due);
    ev_init(&daemon->last, on_iteration_end);
    ev_set_priority(&daemon->save, -1);
    ev_set_priority(&daemon->last, EV_MINPRI);
    daemon->wake.data = daemon->save.data = daemon;
    ev_prepare_start(daemon->loop, &daemon->last);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        ev_signal_init(&daemon->signals[i], on_signal, handled_signals[i]);
        daemon->signals[i].data = daemon;
    }
    daemon->network = network_new(daemon->loop);
    daemon->resolver = resolver_new(daemon->loop);
}

static void create_core(struct daemon *daemon, bool observe)
{
    struct config *config = daemon->config;
    struct supervisor_options options = {.observe = observe, .unix_offset_ms = clock_wall_ms() - clock_now_ms()};
    TEXT_SET(options.id, config->id);
    periods_init(&options.periods);
    settings_for_supervisor(config, &options);
    options.zone_rules = daemon->zone_rules = settings_for_zones(config, &options.zone_rule_count);

    if (!observe)
        daemon->salvage_directory = memory_format("%s/salvage", store_directory(daemon->store));
    daemon->probe_options = (struct probe_options){
        .id = options.id, .salvage_directory = daemon->salvage_directory, .deliver = step, .owner = daemon};
    settings_for_probe(config, daemon->tls, &daemon->probe_options);
    disputes_settle(config, daemon->store, daemon->network, daemon->resolver, &options, &daemon->probe_options);
    for (size_t i = 0; i < config->notes.count; i++)
        log_line(LEVEL_NOTICE, "%s", config->notes.items[i]);

    uint64_t seed;
    arc4random_buf(&seed, sizeof seed);
    daemon->supervisor = supervisor_new(&options, config->current_epoch, seed, clock_now_ms());
    daemon->probe_options.id = daemon->supervisor->options.id;
    daemon->probe = probe_new(daemon->network, daemon->resolver, &daemon->probe_options);
    scripts_init(&daemon->scripts, daemon->loop, &daemon->supervisor->options.periods, announce, daemon);
}

static bool admits_anyone(void *owner)
{
    const struct daemon *daemon = owner;
    return server_admits_anyone(daemon->server);
}

static void gather_reports(struct daemon *daemon)
{
    daemon->history = history_new(daemon->loop, store_directory(daemon->store));
    daemon->reports = (struct report_sources){.supervisor = daemon->supervisor,
                                              .config = daemon->config,
                                              .tls = daemon->tls,
                                              .history = daemon->history,
                                              .salvage_directory = daemon->salvage_directory,
                                              .admits_anyone = admits_anyone,
                                              .owner = daemon};
}

static bool start_server(struct daemon *daemon, struct error *error)
{
    struct server_parts parts = {.network = daemon->network,
                                 .resolver = daemon->resolver,
                                 .supervisor = daemon->supervisor,
                                 .config = daemon->config,
                                 .store = daemon->store,
                                 .tls = daemon->config->tls_port ? daemon->tls : nullptr,
                                 .scripts = &daemon->scripts,
                                 .reports = &daemon->reports,
                                 .owner = daemon,
                                 .settle = settle,
                                 .reconfigured = apply_settings,
                                 .shutdown = stop_loop};
    daemon->server = server_start(&parts, error);
    struct web_parts web = {daemon->network, parts.tls, daemon->server, &daemon->reports};
    return daemon->server && web_start(&web, &daemon->web, error);
}

static bool load_webhooks(struct daemon *daemon, struct error *error)
{
    struct webhook_options *options = settings_for_webhooks(daemon->config);
    struct webhook_setup setup = {.loop = daemon->loop,
                                  .resolver = daemon->resolver,
                                  .supervisor = daemon->supervisor,
                                  .directory = store_directory(daemon->store),
                                  .options = options,
                                  .count = daemon->supervisor->options.observe ? 0 : daemon->config->webhook_count,
                                  .settle = settle,
                                  .owner = daemon};
    daemon->reports.webhooks = daemon->webhooks = webhooks_new(&setup, error);
    free(options);
    return daemon->webhooks != nullptr;
}

static bool add_groups(struct daemon *daemon, struct error *error)
{
    for (const struct group_config *group = daemon->config->groups; group; group = group->hh.next) {
        if (!supervisor_add_group(daemon->supervisor, group->name, &group->settings, &group->record, group->remembered,
                                  clock_now_ms(), error))
            return false;
        settle(daemon);
    }
    return true;
}

/* The state comes first, so that on a small disk it is the one that gets its reserve. */
static bool start_saving(struct daemon *daemon, struct error *error)
{
    if (!store_start(daemon->store, daemon->supervisor, daemon->loop,
                     &(struct store_hooks){on_saved, on_store_warning, daemon}, error))
        return false;
    webhooks_start(daemon->webhooks);
    history_start(daemon->history);
    return true;
}

static bool start(struct daemon *daemon, bool observe, struct error *error)
{
    log_line(LEVEL_NOTICE, "Picket " PICKET_VERSION " is starting with %s", daemon->config->path);
    if (observe)
        log_line(LEVEL_NOTICE, "Observing: no vote, hello, reconfiguration, script or webhook will come from here");
    if (!settings_load_tls(daemon->config, &daemon->tls, error))
        return false;
    daemon->store = store_open(daemon->config, observe, error);
    if (!daemon->store)
        return false;
    create_core(daemon, observe);
    gather_reports(daemon);
    log_line(LEVEL_NOTICE, "Sentinel ID is %s", daemon->supervisor->options.id);
    if (!observe)
        log_line(LEVEL_NOTICE, "State is kept in %s", store_directory(daemon->store));
    return start_server(daemon, error) && load_webhooks(daemon, error) && add_groups(daemon, error) &&
           start_saving(daemon, error);
}

static void serve(struct daemon *daemon)
{
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        ev_signal_start(daemon->loop, &daemon->signals[i]);
    process_ready(daemon->process, daemon->loop);
    log_line(LEVEL_NOTICE, "Ready to accept connections");
    settle(daemon);
    ev_run(daemon->loop, 0);
    process_notify(daemon->process, "STOPPING=1");
    log_line(LEVEL_WARNING, "Picket is stopping");
    network_flush(daemon->network);
}

static void stop(struct daemon *daemon)
{
    web_stop(daemon->web);
    server_stop(daemon->server);
    webhooks_free(daemon->webhooks);
    history_free(daemon->history);
    scripts_free(&daemon->scripts);
    store_close(daemon->store);
    if (daemon->supervisor) {
        probe_free(daemon->probe);
        supervisor_free(daemon->supervisor);
    }
    resolver_free(daemon->resolver);
    network_free(daemon->network);
    tls_free(daemon->tls);
    free(daemon->salvage_directory);
    free(daemon->zone_rules);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        ev_signal_stop(daemon->loop, &daemon->signals[i]);
        (void)signal(handled_signals[i], SIG_IGN); /* a second signal must not cut the log short */
    }
    ev_loop_destroy(daemon->loop);
}

bool daemon_run(struct config *config, bool observe, struct process *process, struct error *error)
{
    struct daemon daemon = {.config = config, .process = process, .loop = ev_default_loop(EVFLAG_NOENV)};
    if (!daemon.loop)
        return error_set(error, "cannot create the event loop");
    open_loop(&daemon);
    bool started = start(&daemon, observe, error);
    if (started)
        serve(&daemon);
    stop(&daemon);
    return started;
}
