#include "notify/log.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

enum {
    TEXT_SIZE = 2048,
    PREFIX_SIZE = 64,
    ESCAPE_LENGTH = 4, /* \xNN */
    MAX_BACKLOG = 16 << 20,
    CLOSE_WAIT_S = 3,
    PREFIX_WORDS = 5, /* pid, day, month, year, time: the mark comes next */
};

static const char marks[] = ".-*#";

struct lines {
    char *data;
    size_t length, room;
};

static struct {
    enum level level;
    bool open;
    char *file;
    char *syslog_ident; /* null if syslog is off */

    struct lines fresh; /* the loop's own */
    size_t dropped;
    time_t second; /* that `stamp` shows */
    char stamp[PREFIX_SIZE];

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct lines handed; /* under the lock, as is `closing` */
    bool closing;
} sink = {.level = LEVEL_NOTICE, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static char *reserve(struct lines *lines, size_t more)
{
    if (lines->room - lines->length < more) {
        lines->room = 2 * lines->room + more;
        lines->data = memory_resize(lines->data, lines->room, 1);
    }
    return lines->data + lines->length;
}

static void discard(struct lines *lines)
{
    free(lines->data);
    *lines = (struct lines){};
}

static void write_all(int fd, const struct lines *lines)
{
    for (size_t done = 0; done < lines->length;) {
        ssize_t count = write(fd, lines->data + done, lines->length - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static int open_file(const char *file)
{
    return open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
}

static void send_to_syslog(const struct lines *lines)
{
    static const int priorities[] = {LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING};
    for (struct slice rest = {lines->data, lines->length}; rest.length;) {
        struct slice line = slice_cut(&rest, '\n');
        for (int i = 0; i < PREFIX_WORDS; i++)
            slice_cut(&line, ' ');
        char mark = slice_cut(&line, ' ').data[0];
        syslog(priorities[strchr(marks, mark) - marks], "%.*s", (int)line.length, line.data);
    }
}

static void deliver(const struct lines *lines)
{
    int fd = sink.file ? open_file(sink.file) : STDOUT_FILENO;
    write_all(fd < 0 ? STDERR_FILENO : fd, lines);
    if (sink.file && fd >= 0)
        close(fd);
    if (sink.syslog_ident)
        send_to_syslog(lines);
}

static void *run_writer(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&sink.lock);
        while (!sink.handed.length && !sink.closing)
            pthread_cond_wait(&sink.changed, &sink.lock);
        struct lines lines = sink.handed;
        sink.handed = (struct lines){};
        pthread_mutex_unlock(&sink.lock);
        if (!lines.length)
            return unused;
        deliver(&lines);
        discard(&lines);
    }
}

/* Formats the date once per second, because a site loss logs thousands of lines within one. */
static char *put_prefix(char *out, enum level level)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_sec != sink.second) {
        struct tm parts;
        char date[PREFIX_SIZE / 2];
        if (!strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&now.tv_sec, &parts)))
            date[0] = '\0';
        text_format(sink.stamp, sizeof sink.stamp, "%d:X %s.", (int)getpid(), date);
        sink.second = now.tv_sec;
    }
    out = stpcpy(out, sink.stamp);
    for (long unit_ns = 100000000; unit_ns >= 1000000; unit_ns /= 10)
        *out++ = (char)('0' + now.tv_nsec / unit_ns % 10);
    *out++ = ' ';
    *out++ = marks[level];
    *out++ = ' ';
    return out;
}

/* How many bytes at `text` a terminal or a log reader might obey: C0, DEL, C1, and Unicode's two line separators. */
static size_t control_length(const unsigned char *text)
{
    if (text[0] < 0x20 || text[0] == 0x7f)
        return 1;
    if (text[0] == 0xc2 && text[1] >= 0x80 && text[1] < 0xa0)
        return 2;
    return text[0] == 0xe2 && text[1] == 0x80 && (text[2] == 0xa8 || text[2] == 0xa9) ? 3 : 0;
}

static char *put_escaped(char *out, const char *text)
{
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t count = control_length(at);
        if (!count)
            *out++ = (char)*at++;
        for (; count; count--, at++) {
            out = stpcpy(out, "\\x");
            *out++ = digits[*at >> 4];
            *out++ = digits[*at & 15];
        }
    }
    return out;
}

static void append(enum level level, const char *text)
{
    if (sink.fresh.length >= MAX_BACKLOG) {
        sink.dropped++;
        return;
    }
    char *end = put_prefix(reserve(&sink.fresh, PREFIX_SIZE + ESCAPE_LENGTH * strlen(text) + 2), level);
    end = put_escaped(end, text);
    *end++ = '\n';
    sink.fresh.length = (size_t)(end - sink.fresh.data);
    if (!sink.open) {
        write_all(STDERR_FILENO, &sink.fresh);
        discard(&sink.fresh);
    }
}

void log_line(enum level level, const char *format, ...)
{
    if (level < sink.level)
        return;
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length >= 0)
        append(level, text);
}

void log_event(const struct event *event)
{
    const struct event_kind *kind = &event_kinds[event->type];
    log_line(kind->level, "%s %s", kind->name, event->payload);
    if (event->reason && kind->origin != PICKET)
        log_line(kind->level, "Reason: %s", event->reason);
}

static size_t count_lines(const struct lines *lines)
{
    size_t count = 0;
    for (size_t i = 0; i < lines->length; i++)
        count += lines->data[i] == '\n';
    return count;
}

/* False if the writer is too far behind. */
static bool hand_over(void)
{
    pthread_mutex_lock(&sink.lock);
    bool fits = sink.handed.length < MAX_BACKLOG;
    if (!sink.handed.length) {
        sink.handed = sink.fresh;
        sink.fresh = (struct lines){};
    } else if (fits) {
        memcpy(reserve(&sink.handed, sink.fresh.length), sink.fresh.data, sink.fresh.length);
        sink.handed.length += sink.fresh.length;
    }
    pthread_mutex_unlock(&sink.lock);
    pthread_cond_signal(&sink.changed);
    if (!fits)
        sink.dropped += count_lines(&sink.fresh);
    discard(&sink.fresh);
    return fits;
}

void log_flush(void)
{
    if (!sink.fresh.length || !hand_over() || !sink.dropped)
        return;
    size_t dropped = sink.dropped;
    log_line(LEVEL_WARNING, "%zu log lines were dropped because the log could not be written fast enough", dropped);
    if (sink.fresh.length && !hand_over())
        sink.dropped = dropped;
    else
        sink.dropped = 0;
}

static bool can_append(const char *file, struct error *error)
{
    if (!file || !*file)
        return true;
    int fd = open_file(file);
    if (fd < 0)
        return error_set(error, "cannot open the log file %s: %s", file, strerror(errno));
    close(fd);
    return true;
}

bool log_open(const struct log_options *options, struct error *error)
{
    if (!can_append(options->file, error))
        return false;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&sink.thread, nullptr, run_writer, nullptr);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (status != 0)
        return error_set(error, "cannot start the log's thread: %s", strerror(status));

    sink.file = options->file && *options->file ? memory_copy_text(options->file) : nullptr;
    if (options->syslog) {
        sink.syslog_ident = memory_copy_text(options->syslog_ident);
        openlog(sink.syslog_ident, LOG_PID | LOG_NDELAY, options->syslog_facility);
    }
    sink.level = options->level;
    sink.second = 0; /* daemonizing has changed the pid */
    sink.open = true;
    return true;
}

void log_close(void)
{
    if (!sink.open)
        return;
    log_flush();
    pthread_mutex_lock(&sink.lock);
    sink.closing = true;
    pthread_mutex_unlock(&sink.lock);
    pthread_cond_signal(&sink.changed);
    sink.open = false;

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_WAIT_S;
    if (pthread_timedjoin_np(sink.thread, nullptr, &deadline) != 0)
        return; /* it is stuck in a write, and still uses what follows */
    sink.closing = false;
    closelog();
    free(sink.file);
    free(sink.syslog_ident);
    sink.file = sink.syslog_ident = nullptr;
}

void log_set_level(enum level level)
{
    sink.level = level;
}

enum level log_level(void)
{
    return sink.level;
}
