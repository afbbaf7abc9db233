/* SENTINEL SALVAGE. The disk is read on the worker, one request of a client at a time. */
#include "base/memory.h"
#include "net/worker.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/reporting.h"
#include "sentinel/commands/slot.h"
#include "sentinel/report/reports.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 512 << 10
};

struct salvage_job {
    struct server *server;
    uint64_t slot_id;
    const char *directory;
    json_t *report; /* of LIST; null for READ */
    char name[NAME_MAX + 1];
    int64_t offset;
    struct buffer reply;
};

static void read_chunk(struct salvage_job *job)
{
    char *path = memory_format("%s/%s", job->directory, job->name);
    char *chunk = memory_new(CHUNK_BYTES);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t length = fd < 0 ? -1 : pread(fd, chunk, CHUNK_BYTES, job->offset);
    if (length < 0)
        resp_add_error(&job->reply, "ERR Cannot read %s: %s", job->name, strerror(errno));
    else
        resp_add_bulk(&job->reply, (struct slice){chunk, (size_t)length});
    if (fd >= 0)
        close(fd);
    free(chunk);
    free(path);
}

static void consult_disk(void *argument)
{
    struct salvage_job *job = argument;
    if (job->report) {
        json_object_set_new(job->report, "files", reports_salvage_files(job->directory));
        reply_json(&job->reply, job->report);
    } else {
        read_chunk(job);
    }
}

static void consulted(void *argument)
{
    struct salvage_job *job = argument;
    struct slot *slot = slot_find(job->server, job->slot_id);
    if (slot) {
        buffer_add_slice(&slot->reply, buffer_slice(&job->reply));
        client_stop_waiting(slot->client, WAIT_TASK);
        slot_finish(slot);
    }
    buffer_free(&job->reply);
    free(job);
}

static bool read_request(struct call *call, struct salvage_job *job)
{
    if (call->count == 3 && call_has(call, 2, "list")) {
        job->report = reports_begin(call->server->parts.reports, "salvage");
        return true;
    }
    if (call->count != 5 || !call_has(call, 2, "read") || !slice_to_integer(call->words[4], &job->offset) ||
        job->offset < 0) {
        reply_syntax_error(call);
        return false;
    }
    if (job->directory && slice_copy(call->words[3], job->name, sizeof job->name) && reports_is_salvage_name(job->name))
        return true;
    resp_add_error(call->out, "ERR No salvage file has such a name");
    return false;
}

void run_salvage(struct call *call)
{
    struct salvage_job request = {.server = call->server, .directory = call->server->parts.reports->salvage_directory};
    if (!call_may_also(call, "sentinel|set") || !read_request(call, &request))
        return;
    struct salvage_job *job = memory_new(sizeof *job);
    *job = request;
    job->slot_id = call_defer(call)->id;
    client_wait(call->client, WAIT_TASK);
    worker_submit(call->server->worker, consult_disk, consulted, job);
}
