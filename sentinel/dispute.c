/* The question is put by a short-lived observer, so it is asked with the group's credentials, names and TLS. */
#include "sentinel/dispute.h"

#include "net/clock.h"
#include "notify/timer.h"

enum {
    PATIENCE_MS = 2000
};

struct inquiry {
    struct ev_loop *loop;
    struct supervisor *supervisor;
    struct probe *probe;
    ev_timer timer;
};

static void carry_out(struct inquiry *inquiry)
{
    struct effect effect;
    while (supervisor_next_effect(inquiry->supervisor, &effect))
        probe_apply(inquiry->probe, &effect);
}

static void deliver(void *owner, const struct input *input)
{
    struct inquiry *inquiry = owner;
    if (input->type == INPUT_HELLO) /* it could change the primary that is being asked about */
        return;
    supervisor_step(inquiry->supervisor, input, clock_now_ms());
    carry_out(inquiry);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    deliver(timer->data, &(struct input){.type = INPUT_TIME});
}

static bool all_have_answered(const struct supervisor *supervisor)
{
    for (const struct group *group = supervisor->groups; group; group = group->by_name.next)
        if (!group->primary->info_ms && group->primary->link.fault != LINK_REFUSED)
            return false;
    return true;
}

static void ask(struct inquiry *inquiry, const struct config *config)
{
    for (const struct group_config *group = config->groups; group; group = group->hh.next) {
        if (!group->disputed)
            continue;
        struct error unused; /* adding the group for good reports it */
        struct group_record record = {.primary = group->saved.primary};
        supervisor_add_group(inquiry->supervisor, group->name, &group->settings, &record, false, clock_now_ms(),
                             &unused);
        carry_out(inquiry);
    }
    int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;
    while (!all_have_answered(inquiry->supervisor) && clock_now_ms() < deadline_ms) {
        timer_set(inquiry->loop, &inquiry->timer, earliest(deadline_ms, supervisor_wake_ms(inquiry->supervisor)));
        ev_run(inquiry->loop, EVRUN_ONCE);
    }
    ev_timer_stop(inquiry->loop, &inquiry->timer);
}

void disputes_settle(struct config *config, struct store *store, struct network *network, struct resolver *resolver,
                     const struct supervisor_options *supervisor_options, const struct probe_options *probe_options)
{
    struct inquiry inquiry = {.loop = network_loop(network)};
    struct supervisor_options observer = *supervisor_options;
    observer.observe = true;
    struct probe_options options = *probe_options;
    options.salvage_directory = nullptr;
    options.deliver = deliver;
    options.owner = &inquiry;
    inquiry.supervisor = supervisor_new(&observer, 0, 1, clock_now_ms());
    inquiry.probe = probe_new(network, resolver, &options);
    ev_init(&inquiry.timer, on_timer);
    inquiry.timer.data = &inquiry;

    ask(&inquiry, config);
    for (struct group_config *group = config->groups; group; group = group->hh.next) {
        const struct group *asked = supervisor_find_group(inquiry.supervisor, slice_of(group->name));
        if (group->disputed)
            store_settle(store, group, asked && asked->primary->info.role == ROLE_PRIMARY);
    }
    probe_free(inquiry.probe);
    supervisor_free(inquiry.supervisor);
}
