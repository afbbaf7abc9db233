/* Reads a deposed primary's own writes, or all of its data, as a replica would, and has them written to a file.
 * The node counts this connection as a replica, so it is closed the moment the last byte is in. */
#include "base/memory.h"
#include "net/clock.h"
#include "net/worker.h"
#include "probe/stream_filter.h"
#include "probe/transport.h"
#include "probe/vault.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <utlist.h>

enum {
    MAX_ACTIVE = (PROBE_SPARE_DESCRIPTORS - 1) / 2, /* a socket and a file each, and one directory; others wait */
    MAX_LINE = 8192,
    SWEEP_PERIOD_S = 600,
};

enum step {
    STEP_WAITING,
    STEP_LOGIN,
    STEP_ANSWER, /* to PSYNC */
    STEP_SIZE,   /* of the snapshot */
    STEP_DATA,
    STEP_OVER,    /* nothing more will be read */
    STEP_KEEPING, /* the file is being finished */
};

struct salvage_run {
    struct salvager *salvager;
    struct transport *transport; /* null once cancelled */
    struct salvage_run *prev, *next;
    struct salvage wanted;
    struct salvage_limits limits;
    enum step step;
    struct connection *connection;
    ev_timer deadline;
    int replies_due;
    int64_t bytes_due;
    struct stream_filter filter;
    struct stream_mark written; /* what is whole and in the file */
    struct error error;         /* the first; empty if there is none */

    /* The worker's, while writing is set. */
    bool writing;
    struct vault_file file;
    struct buffer chunk;
    struct stream_mark chunk_mark;
    struct error disk_error;
};

struct salvager {
    struct probe *probe;
    struct ev_loop *loop;
    struct worker *worker;
    struct vault vault;
    struct salvage_run *waiting;
    int active;
    uint64_t files;
    ev_timer starter, sweeper;
};

struct sweep {
    struct vault *vault;
    char *directory;
    struct salvage_limits limits;
};

static void start_soon(struct salvager *salvager)
{
    ev_timer_stop(salvager->loop, &salvager->starter);
    ev_timer_set(&salvager->starter, 0, 0);
    ev_timer_start(salvager->loop, &salvager->starter);
}

static void keep(void *job)
{
    struct salvage_run *run = job;
    if (!vault_keep(&run->file, run->written.bytes, &run->disk_error))
        run->written = (struct stream_mark){};
}

static void report(struct salvage_run *run)
{
    if (run->disk_error.message[0])
        run->error = run->disk_error;
    bool some = run->written.bytes > 0;
    if (run->error.message[0])
        error_set(&run->error, "%s: %s", some ? "the later writes were not kept" : "nothing was kept",
                  run->error.message);
    else if (some && run->filter.guessed_database)
        error_set(&run->error, "the database of the writes before the file's first SELECT is unknown");
    struct salvage_result result = {.path = some ? run->file.path : nullptr,
                                    .writes = run->written.writes,
                                    .bytes = run->written.bytes,
                                    .error = run->error.message[0] ? run->error.message : nullptr,
                                    .disk_failed = run->disk_error.message[0] != '\0'};
    run->transport->salvage = nullptr;
    transport_deliver(run->transport, (struct input){.type = INPUT_SALVAGED, .salvaged = result});
}

static void kept(void *job)
{
    struct salvage_run *run = job;
    if (run->transport)
        report(run);
    run->salvager->active--;
    start_soon(run->salvager);
    vault_file_free(&run->file);
    buffer_free(&run->chunk);
    free(run);
}

/* Reads no more. The file is finished once the worker has done with the last chunk. */
static void stop(struct salvage_run *run)
{
    connection_abort(run->connection);
    run->connection = nullptr;
    ev_timer_stop(run->salvager->loop, &run->deadline);
    if (run->step == STEP_KEEPING)
        return;
    run->step = run->writing ? STEP_OVER : STEP_KEEPING;
    if (run->writing)
        return;
    if (!run->transport)
        run->written = (struct stream_mark){};
    worker_submit(run->salvager->worker, keep, kept, run);
}

static void fail(struct salvage_run *run, const char *reason)
{
    if (!run->error.message[0])
        error_set(&run->error, "%s", reason);
    stop(run);
}

static void write_chunk(void *job)
{
    struct salvage_run *run = job;
    vault_write(&run->file, buffer_slice(&run->chunk), &run->disk_error);
}

static void chunk_written(void *job)
{
    struct salvage_run *run = job;
    run->writing = false;
    run->chunk.length = 0;
    if (!run->disk_error.message[0])
        run->written = run->chunk_mark;
    if (run->step == STEP_OVER || run->disk_error.message[0])
        stop(run);
    else
        connection_resume(run->connection);
}

static void fail_at_cap(struct salvage_run *run)
{
    struct error error;
    error_set(&error, "a salvage file may have at most %" PRId64 " bytes", run->limits.file_bytes);
    fail(run, error.message);
}

static size_t read_data(struct salvage_run *run, struct slice bytes)
{
    bool last = (uint64_t)run->bytes_due <= bytes.length;
    struct slice rest = {bytes.data, last ? (size_t)run->bytes_due : bytes.length};
    bool sound = true;
    if (run->wanted.snapshot) {
        buffer_add_slice(&run->chunk, rest);
        run->chunk_mark.bytes = last ? run->file.bytes + (int64_t)rest.length : 0;
        rest = slice_after(rest, rest.length);
    } else {
        sound = stream_filter_feed(&run->filter, &rest, &run->chunk);
        sound &= !last || (rest.length == 0 && stream_filter_is_settled(&run->filter));
        run->chunk_mark = run->filter.whole;
    }
    size_t used = (size_t)(rest.data - bytes.data);
    run->bytes_due -= (int64_t)used;
    if (run->chunk.length > 0) {
        run->writing = true;
        connection_pause(run->connection);
        worker_submit(run->salvager->worker, write_chunk, chunk_written, run);
    }
    if (run->filter.full)
        fail_at_cap(run);
    else if (!sound)
        fail(run, "the replication stream is malformed");
    else if (last)
        stop(run);
    return used;
}

static void name_file(struct salvage_run *run)
{
    const struct link *link = run->transport->link;
    time_t now = (time_t)(clock_wall_ms() / 1000);
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
    char name[256];
    text_format(name, sizeof name, "%s-%.64s-%.64s-%d-%" PRId64 "-%" PRIu64 "%s", stamp, link->node->group->name,
                link->address.host, link->address.port, run->wanted.to_offset, ++run->salvager->files,
                run->wanted.snapshot ? SNAPSHOT_SUFFIX : STREAM_SUFFIX);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(".-", *at))
            *at = '_';
    vault_file_init(&run->file, &run->salvager->vault, run->salvager->probe->options->salvage_directory, name,
                    &run->limits);
}

/* Sent only now: a server refuses PSYNC while it has a reply to send. With no REPLCONF before it, a snapshot comes
 * with its size first, and without the delay of a diskless one. */
static void ask_for_data(struct salvage_run *run)
{
    char offset[INTEGER_SIZE];
    text_write_integer(offset, run->wanted.from_offset + 1);
    command_add(connection_output(run->connection), run->transport->link,
                run->wanted.snapshot ? WORDS("PSYNC", "?", "-1") : WORDS("PSYNC", run->wanted.history, offset));
    run->step = STEP_ANSWER;
}

static void read_answer(struct salvage_run *run, struct slice line)
{
    if (slice_starts_with(line, "+FULLRESYNC")) {
        /* The backlog has moved on, and the server has already forked. */
        run->wanted.snapshot = true;
        run->step = STEP_SIZE;
    } else if (slice_starts_with(line, "+CONTINUE") && !run->wanted.snapshot) {
        run->bytes_due = run->wanted.to_offset - run->wanted.from_offset;
        stream_filter_init(&run->filter, run->wanted.database, run->limits.file_bytes);
        run->step = STEP_DATA;
        name_file(run);
    } else {
        fail(run, "the answer to PSYNC is malformed");
    }
}

static void read_size(struct salvage_run *run, struct slice line)
{
    if (line.data[0] != '$' || !slice_to_integer(slice_after(line, 1), &run->bytes_due) || run->bytes_due < 1) {
        fail(run, "the size of the snapshot is malformed");
    } else if (run->bytes_due > run->limits.file_bytes) {
        fail_at_cap(run);
    } else {
        run->step = STEP_DATA;
        name_file(run);
    }
}

static void read_line(struct salvage_run *run, struct slice line)
{
    if (run->step == STEP_LOGIN) {
        /* If these were refused, PSYNC will say so. */
        if (--run->replies_due == 0)
            ask_for_data(run);
    } else if (line.data[0] == '-') {
        const struct resp_value refusal = {.type = RESP_ERROR, .text = slice_after(line, 1)};
        struct error error;
        error_set(&error, "PSYNC: %s", reply_reason(run->transport->link, "PSYNC", &refusal).text);
        fail(run, error.message);
    } else if (run->step == STEP_ANSWER) {
        read_answer(run, line);
    } else {
        read_size(run, line);
    }
}

static size_t received(void *owner, struct slice bytes)
{
    struct salvage_run *run = owner;
    struct slice rest = bytes;
    while (run->step < STEP_DATA && memchr(rest.data, '\n', rest.length)) {
        struct slice line = slice_cut(&rest, '\n');
        line = slice_cut(&line, '\r');
        /* A server that is busy with the snapshot sends empty lines. */
        if (line.length > 0)
            read_line(run, line);
    }
    if (run->step < STEP_DATA && rest.length > MAX_LINE)
        fail(run, "the answer to PSYNC is too long");
    return bytes.length - rest.length + (run->step == STEP_DATA ? read_data(run, rest) : 0);
}

static void ended(void *owner, enum connection_end end, const char *reason)
{
    (void)end;
    struct salvage_run *run = owner;
    run->connection = nullptr;
    fail(run, reason);
}

static void expired(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct salvage_run *run = timer->data;
    struct error error;
    error_set(&error, "a salvage may take at most %" PRId64 " ms", run->limits.timeout_ms);
    fail(run, error.message);
}

static void begin(struct salvage_run *run)
{
    static const struct connection_handler handler = {.received = received, .ended = ended};
    const struct probe_options *options = run->salvager->probe->options;
    run->step = STEP_LOGIN;
    run->limits = options->salvage;
    if (run->limits.file_bytes > run->limits.total_bytes)
        run->limits.file_bytes = run->limits.total_bytes;
    if (!options->salvage_directory || run->limits.file_bytes <= 0) {
        fail(run, "salvage is turned off");
    } else if (!run->wanted.snapshot && run->wanted.to_offset <= run->wanted.from_offset) {
        stop(run);
    } else {
        ev_timer_set(&run->deadline, (double)run->limits.timeout_ms / 1000, 0);
        ev_timer_start(run->salvager->loop, &run->deadline);
        run->connection = transport_dial(run->transport, &handler, run);
        run->replies_due = 1 + transport_add_auth(run->transport, connection_output(run->connection));
        transport_add_name(run->transport, "salvage", connection_output(run->connection));
    }
}

static void start_waiting(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct salvager *salvager = timer->data;
    while (salvager->waiting && salvager->active < MAX_ACTIVE) {
        struct salvage_run *run = salvager->waiting;
        DL_DELETE(salvager->waiting, run);
        salvager->active++;
        begin(run);
    }
}

void salvage_start(struct transport *transport, const struct salvage *salvage)
{
    salvage_cancel(transport);
    struct salvager *salvager = transport->probe->salvager;
    struct salvage_run *run = memory_new(sizeof *run);
    run->salvager = salvager;
    run->transport = transport;
    run->wanted = *salvage;
    run->file.fd = -1;
    ev_init(&run->deadline, expired);
    run->deadline.data = run;
    transport->salvage = run;
    DL_APPEND(salvager->waiting, run);
    start_soon(salvager);
}

void salvage_cancel(struct transport *transport)
{
    struct salvage_run *run = transport->salvage;
    if (!run)
        return;
    transport->salvage = nullptr;
    run->transport = nullptr;
    if (run->step == STEP_WAITING) {
        DL_DELETE(run->salvager->waiting, run);
        free(run);
    } else {
        stop(run);
    }
}

static void sweep(void *job)
{
    struct sweep *wanted = job;
    vault_sweep(wanted->vault, wanted->directory, &wanted->limits, 0);
    free(wanted->directory);
    free(wanted);
}

static void sweep_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct salvager *salvager = timer->data;
    const struct probe_options *options = salvager->probe->options;
    if (!options->salvage_directory)
        return;
    struct sweep *job = memory_new(sizeof *job);
    *job = (struct sweep){&salvager->vault, memory_copy_text(options->salvage_directory), options->salvage};
    worker_submit(salvager->worker, sweep, nullptr, job);
}

struct salvager *salvager_new(struct probe *probe)
{
    struct salvager *salvager = memory_new(sizeof *salvager);
    salvager->probe = probe;
    salvager->loop = network_loop(probe->network);
    salvager->worker = worker_new(salvager->loop);
    ev_timer_init(&salvager->starter, start_waiting, 0, 0);
    ev_timer_init(&salvager->sweeper, sweep_due, 0, SWEEP_PERIOD_S);
    salvager->starter.data = salvager->sweeper.data = salvager;
    ev_timer_start(salvager->loop, &salvager->sweeper);
    return salvager;
}

void salvager_free(struct salvager *salvager)
{
    worker_free(salvager->worker);
    ev_timer_stop(salvager->loop, &salvager->starter);
    ev_timer_stop(salvager->loop, &salvager->sweeper);
    free(salvager);
}
