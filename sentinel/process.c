#include "sentinel/process.h"

#include "base/memory.h"
#include "notify/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static bool point_at_null(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || null == fd)
        return null == fd;
    bool done = dup2(null, fd) == fd;
    close(null);
    return done;
}

/* Otherwise a socket would take one of these numbers, and be sent the log. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            point_at_null(fd);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Standard error stays open until the daemon is ready, so that whoever started it sees why it could not be. */
static bool daemonize(struct process *process, struct error *error)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return error_set(error, "cannot daemonize: %s", strerror(errno));
    if (child > 0) {
        char ready;
        close(ends[1]);
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    process->parent_fd = ends[1];
    if (setsid() < 0 || !point_at_null(STDIN_FILENO) || !point_at_null(STDOUT_FILENO))
        return error_set(error, "cannot daemonize: %s", strerror(errno));
    return true;
}

bool process_begin(struct process *process, const struct config *config, struct error *error)
{
    enum supervised mode = config->supervised;
    *process = (struct process){
        .config = config,
        .parent_fd = -1,
        .notify_socket = memory_copy_text(getenv("NOTIFY_SOCKET")),
        .upstart = (mode == SUPERVISED_UPSTART || mode == SUPERVISED_AUTO) && getenv("UPSTART_JOB"),
    };
    unsetenv("NOTIFY_SOCKET"); /* scripts do not speak for the service */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN); /* until the loop takes it */
    fill_standard_descriptors();
    raise_descriptor_limit();
    if (chdir(config->dir) != 0)
        return error_set(error, "cannot change to dir %s: %s", config->dir, strerror(errno));

    bool systemd = (mode == SUPERVISED_SYSTEMD || mode == SUPERVISED_AUTO) && process->notify_socket;
    return !config->daemonize || systemd || process->upstart || daemonize(process, error);
}

/* The protocol is one datagram. Linking libsystemd for it would load six more libraries into every supervisor. */
void process_notify(const struct process *process, const char *state)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = process->notify_socket;
    if (!path || !slice_copy(slice_of(path), address.sun_path, sizeof address.sun_path))
        return;
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address, length) < 0)
        log_line(LEVEL_WARNING, "Cannot send %s to systemd at %s: %s", state, path, strerror(errno));
    if (fd >= 0)
        close(fd);
}

static void on_watchdog(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    process_notify(timer->data, "WATCHDOG=1");
}

static int64_t number_from_environment(const char *name, int64_t fallback)
{
    const char *text = getenv(name);
    int64_t value;
    return text && slice_to_integer(slice_of(text), &value) ? value : fallback;
}

static void start_watchdog(struct process *process, struct ev_loop *loop)
{
    int64_t limit_us = number_from_environment("WATCHDOG_USEC", 0);
    if (!process->notify_socket || limit_us <= 0 || number_from_environment("WATCHDOG_PID", getpid()) != getpid())
        return;
    ev_timer_init(&process->watchdog, on_watchdog, 0, (ev_tstamp)limit_us / 1e6 / 2);
    process->watchdog.data = process;
    ev_timer_start(loop, &process->watchdog);
}

/* As with stock, a supervisor without its pid file is better than none. */
static void write_pid_file(struct process *process)
{
    const char *path = process->config->pid_file;
    if (!path)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    process->wrote_pid_file = fd >= 0 && dprintf(fd, "%d\n", (int)getpid()) > 0;
    if (!process->wrote_pid_file)
        log_line(LEVEL_WARNING, "Cannot write the pid file %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
}

void process_ready(struct process *process, struct ev_loop *loop)
{
    write_pid_file(process);
    process_notify(process, "READY=1");
    start_watchdog(process, loop);
    if (process->upstart)
        (void)raise(SIGSTOP);
    if (process->parent_fd >= 0) {
        point_at_null(STDERR_FILENO);
        if (write(process->parent_fd, "", 1) != 1)
            log_line(LEVEL_VERBOSE, "The process that started this daemon has gone");
        close(process->parent_fd);
    }
}

void process_end(struct process *process)
{
    if (process->wrote_pid_file)
        unlink(process->config->pid_file);
    free(process->notify_socket);
}
