#include "notify/scripts.h"

#include "base/memory.h"
#include "election/supervisor.h"
#include "net/clock.h"
#include "notify/log.h"
#include "notify/timer.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MAX_RUNNING = 16,
    MAX_RUNS = 10,
    SMALLEST_QUEUE = 256,
    QUEUE_PER_GROUP = 32, /* a failover raises its events at once, and a site loss does so for every group */
    NOTIFY_DELAY_MS = 50, /* longer than a failover, whose steps must not compete with scripts for the processor */
    STATUS_RETRY = 1,
    STATUS_NOT_STARTED = 2,
    SIGNAL_NOT_STARTED = 99,
    PAYLOAD_SIZE = 1024,
};

static bool is_notification(const struct script_job *job)
{
    return job->argv[SCRIPT_ARGUMENTS - 1] == nullptr;
}

static void remove_job(struct scripts *scripts, struct script_job *job)
{
    DL_DELETE(scripts->jobs, job);
    scripts->count--;
    for (char **word = job->argv; *word; word++)
        free(*word);
    free(job);
}

static void report(struct scripts *scripts, enum event_type type, const char *payload, const char *reason)
{
    scripts->on_event(scripts->context, &(struct event){.type = type, .payload = payload, .reason = reason});
}

static void give_up(struct scripts *scripts, struct script_job *job, int signal, int status, const char *reason)
{
    char payload[PAYLOAD_SIZE];
    text_format(payload, sizeof payload, "%s %d %d", job->argv[0], signal, status);
    remove_job(scripts, job);
    report(scripts, EVENT_SCRIPT_ERROR, payload, reason);
}

/* Returns 0 or an error number. The script gets a process group, so that a timeout also ends what it started. */
static int spawn(struct script_job *job)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    int status = posix_spawn(&job->pid, job->argv[0], &actions, &attributes, job->argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static void start(struct scripts *scripts, struct script_job *job, int64_t now_ms)
{
    int status = spawn(job);
    if (status != 0) {
        char reason[REASON_SIZE];
        text_format(reason, sizeof reason, "the script could not be started: %s", strerror(status));
        give_up(scripts, job, SIGNAL_NOT_STARTED, STATUS_NOT_STARTED, reason);
        return;
    }
    job->runs++;
    job->start_ms = now_ms;
    job->killed = false;
    scripts->running++;
    char payload[PAYLOAD_SIZE];
    report(scripts, EVENT_SCRIPT_START, text_format(payload, sizeof payload, "%d", (int)job->pid), nullptr);
}

/* Returns when it needs looking at again. */
static int64_t enforce_time_limit(struct scripts *scripts, struct script_job *job, int64_t now_ms)
{
    int64_t limit_ms = job->start_ms + scripts->periods->script_max_runtime_ms;
    if (job->killed)
        return FOREVER_MS;
    if (now_ms < limit_ms)
        return limit_ms;
    job->killed = true;
    kill(-job->pid, SIGKILL);
    kill(job->pid, SIGKILL); /* it may have left the group */
    char payload[PAYLOAD_SIZE];
    text_format(payload, sizeof payload, "%s %d", job->argv[0], (int)job->pid);
    report(scripts, EVENT_SCRIPT_TIMEOUT, payload, nullptr);
    return FOREVER_MS;
}

/* Starts one script per iteration of the loop, so that replies are read in between. Clients wait for a
 * reconfiguration, so that goes before any notification. */
static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct scripts *scripts = timer->data;
    int64_t now_ms = clock_now_ms(), wake_ms = FOREVER_MS;
    struct script_job *chosen = nullptr;
    FOR_EACH (job, scripts->jobs) {
        if (job->pid)
            wake_ms = earliest(wake_ms, enforce_time_limit(scripts, job, now_ms));
        else if (job->start_ms > now_ms)
            wake_ms = earliest(wake_ms, job->start_ms);
        else if (!chosen || (is_notification(chosen) && !is_notification(job)))
            chosen = job;
    }
    if (chosen && scripts->running < MAX_RUNNING) {
        start(scripts, chosen, now_ms);
        wake_ms = now_ms;
    }
    if (scripts->dropped)
        log_line(LEVEL_WARNING, "The script queue is full: dropped %zu waiting runs", scripts->dropped);
    scripts->dropped = 0;
    timer_set(loop, timer, wake_ms);
}

static void finish(struct scripts *scripts, struct script_job *job, int signal, int status)
{
    job->pid = 0;
    scripts->running--;
    if ((signal || status == STATUS_RETRY) && job->runs < MAX_RUNS)
        job->start_ms = clock_now_ms() + (scripts->periods->script_retry_delay_ms << (job->runs - 1));
    else if (signal || status)
        give_up(scripts, job, signal, status, nullptr);
    else
        remove_job(scripts, job);
}

static void on_child(struct ev_loop *loop, ev_child *child, int events)
{
    (void)events;
    struct scripts *scripts = child->data;
    struct script_job *job;
    DL_SEARCH_SCALAR(scripts->jobs, job, pid, child->rpid);
    if (!job)
        return;
    int signal = WIFSIGNALED(child->rstatus) ? WTERMSIG(child->rstatus) : 0;
    int status = WIFEXITED(child->rstatus) ? WEXITSTATUS(child->rstatus) : 0;
    char payload[PAYLOAD_SIZE];
    text_format(payload, sizeof payload, "%d %d %d", child->rpid, status, signal);
    report(scripts, EVENT_SCRIPT_END, payload, nullptr);
    finish(scripts, job, signal, status);
    timer_set(loop, &scripts->timer, 0);
}

static void drop_oldest_waiting(struct scripts *scripts)
{
    struct script_job *oldest = nullptr;
    FOR_EACH (job, scripts->jobs) {
        if (job->pid || (oldest && !is_notification(job)))
            continue;
        oldest = job;
        if (is_notification(job))
            break;
    }
    if (oldest) {
        remove_job(scripts, oldest);
        scripts->dropped++;
    }
}

static void enqueue(struct scripts *scripts, const struct group *group, const char *const *words, int64_t delay_ms)
{
    size_t limit = (size_t)QUEUE_PER_GROUP * HASH_CNT(by_name, group->supervisor->groups);
    if (scripts->count >= limit && scripts->count >= SMALLEST_QUEUE)
        drop_oldest_waiting(scripts);
    struct script_job *job = memory_new(sizeof *job);
    for (size_t i = 0; words[i]; i++)
        job->argv[i] = memory_copy_text(words[i]);
    job->start_ms = clock_now_ms() + delay_ms;
    DL_APPEND(scripts->jobs, job);
    scripts->count++;
    timer_advance(scripts->loop, &scripts->timer, job->start_ms);
}

static void enqueue_reconfiguration(struct scripts *scripts, const struct group *group, const struct outcome *outcome)
{
    char from_port[sizeof "65535"], to_port[sizeof "65535"];
    const char *words[SCRIPT_ARGUMENTS + 1] = {
        group->settings.reconfig_script,
        group->name,
        outcome->led ? "leader" : "observer",
        "start",
        outcome->from.host,
        text_format(from_port, sizeof from_port, "%d", outcome->from.port),
        outcome->to.host,
        text_format(to_port, sizeof to_port, "%d", outcome->to.port),
    };
    enqueue(scripts, group, words, 1); /* after the announcement has been written */
}

void scripts_note_event(struct scripts *scripts, const struct event *event)
{
    const struct group *group = event->group;
    const struct event_kind *kind = &event_kinds[event->type];
    if (!group || group->supervisor->options.observe)
        return;
    if (event->type == EVENT_SWITCH && group->settings.reconfig_script)
        enqueue_reconfiguration(scripts, group, event->outcome);
    if (kind->origin == STOCK && kind->level == LEVEL_WARNING && group->settings.notification_script) {
        const char *words[] = {group->settings.notification_script, kind->name, event->payload, nullptr};
        enqueue(scripts, group, words, NOTIFY_DELAY_MS);
    }
}

void scripts_init(struct scripts *scripts, struct ev_loop *loop, const struct periods *periods,
                  script_event_handler *on_event, void *context)
{
    *scripts = (struct scripts){.loop = loop, .periods = periods, .on_event = on_event, .context = context};
    ev_init(&scripts->timer, on_timer);
    ev_child_init(&scripts->child, on_child, 0, 0);
    scripts->timer.data = scripts->child.data = scripts;
    ev_child_start(loop, &scripts->child);
}

void scripts_free(struct scripts *scripts)
{
    if (!scripts->loop)
        return;
    ev_timer_stop(scripts->loop, &scripts->timer);
    ev_child_stop(scripts->loop, &scripts->child);
    while (scripts->jobs)
        remove_job(scripts, scripts->jobs);
}
