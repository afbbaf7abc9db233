#include "base/words.h"
#include "net/file.h"
#include "sentinel/ctl/fleet.h"
#include "sentinel/ctl/print.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_COMMAND_BYTES = 1 << 30
};

/* Sets each remote's report, and returns all their files. */
static json_t *list_files(void)
{
    fleet_find(nullptr);
    FOR_EACH_REMOTE (remote)
        SEND(remote, "SENTINEL", "SALVAGE", "LIST");
    remotes_wait();
    json_t *files = keep(json_array());
    FOR_EACH_REMOTE (remote) {
        remote->report = keep(remote_take_json(remote));
        FOR_EACH_JSON (file, json_object_get(remote->report, "files")) {
            json_object_set_new(file, "member", json_text(remote->name.text));
            json_array_append(files, file);
        }
    }
    remote_insist(remotes);
    return files;
}

static enum status list(void)
{
    json_t *files = list_files();
    fleet_print_json(keep(json_pack("{ss sO}", "report", "salvage", "files", files)));
    FOR_EACH_JSON (file, files) {
        say("%s", text_at(file, "name"));
        say_after(PLAIN, "  ", "%s, %s, saved at %s by %s", text_at(file, "kind"),
                  bytes_phrase(number_at(file, "bytes")).text, time_phrase(text_at(file, "time")).text,
                  text_at(file, "member"));
    }
    if (json_array_size(files) == 0)
        say("No writes have been salvaged.");
    return fleet_name_the_missing(false);
}

struct download {
    struct remote *remote;
    json_t *file;
    int64_t offset;
};

static struct download locate(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    list_files();
    FOR_EACH_REMOTE (remote)
        FOR_EACH_JSON (file, json_object_get(remote->report, "files"))
            if (text_is(file, "name", name))
                return (struct download){remote, file, 0};
    fleet_name_the_missing(false);
    fail(STATUS_UNKNOWN, "no member that answers has a file named \"%s\". picketctl salvage lists them", name);
}

/* Appends the next part. False at the end, and on a failure, which is the remote's trouble. */
static bool read_more(struct download *download, struct buffer *out)
{
    if (download->offset >= number_at(download->file, "bytes"))
        return false;
    char offset[INTEGER_SIZE];
    text_write_integer(offset, download->offset);
    SEND(download->remote, "SENTINEL", "SALVAGE", "READ", text_at(download->file, "name"), offset);
    remotes_wait();
    json_t *chunk = remote_take(download->remote);
    size_t length = json_string_length(chunk);
    buffer_add(out, json_string_value(chunk), length);
    json_decref(chunk);
    download->offset += (int64_t)length;
    if (length == 0 && !download->remote->trouble) {
        download->remote->trouble = STATUS_TROUBLE;
        error_set(&download->remote->error, "the file ended early");
    }
    return length > 0;
}

/* In redis-cli's quoting, which keeps every byte. */
static void print_command(struct slice command, bool is_first)
{
    struct buffer line = {};
    json_t *words = json_array();
    for (struct resp_value value; resp_next(&command, &value);) {
        if (value.type != RESP_BULK)
            continue;
        size_t start = line.length + (line.length > 0);
        buffer_add(&line, " ", line.length > 0);
        words_quote(&line, value.text);
        json_array_append_new(words, json_text(buffer_text(&line) + start));
    }
    if (options.json) {
        line.length = 0;
        buffer_add(&line, ",", !is_first);
        json_append(&line, json_incref(words));
    }
    json_decref(words);
    puts(buffer_text(&line));
    buffer_free(&line);
}

static enum status show(const char *name)
{
    struct download download = locate(name);
    if (!text_is(download.file, "kind", "writes"))
        fail(STATUS_TROUBLE,
             "that is a snapshot. Get it with picketctl salvage fetch, and load it into a spare server");
    if (options.json)
        puts("{\"version\":1,\"report\":\"writes\",\"commands\":[");
    struct buffer bytes = {};
    struct resp_progress progress = {};
    enum resp_status status = RESP_INCOMPLETE;
    for (size_t count = 0; status != RESP_INVALID && !ferror(stdout) && read_more(&download, &bytes);) {
        struct slice rest = buffer_slice(&bytes), command;
        struct error error;
        while ((status = resp_read_reply(&progress, rest, MAX_COMMAND_BYTES, &command, &error)) == RESP_COMPLETE) {
            print_command(command, count++ == 0);
            rest = slice_after(rest, command.length);
        }
        buffer_drop(&bytes, bytes.length - rest.length);
    }
    bool is_whole = bytes.length == 0 || ferror(stdout);
    buffer_free(&bytes);
    if (options.json)
        puts("]}");
    options.json = false;
    remote_insist(download.remote);
    if (!is_whole)
        fail(STATUS_TROUBLE, "the rest of the file is not a stream of commands");
    return STATUS_OK;
}

static enum status fetch(const char *name)
{
    struct download download = locate(name);
    const char *own_name = text_at(download.file, "name"), *path = options.output ? options.output : own_name;
    bool to_output = strcmp(path, "-") == 0;
    if (to_output && (options.json || on_terminal()))
        fail(STATUS_USAGE, "-o - writes the file's own bytes: send them to a pipe, without --json");
    int fd = to_output ? STDOUT_FILENO : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        fail(STATUS_TROUBLE, "cannot create %s: %s. Give another path with -o", path, strerror(errno));
    struct buffer chunk = {};
    struct error error;
    bool written = true;
    for (; written && read_more(&download, &chunk); chunk.length = 0)
        written = file_write(fd, path, buffer_slice(&chunk), &error);
    buffer_free(&chunk);
    if (written && !to_output && (fsync(fd) != 0 || close(fd) != 0))
        written = error_set(&error, "cannot write %s: %s", path, strerror(errno));
    if (!to_output && (!written || download.remote->trouble))
        unlink(path);
    remote_insist(download.remote);
    if (!written)
        fail(STATUS_TROUBLE, "%s", error.message);
    print_json(keep(
        json_pack("{si ss sO so}", "version", 1, "report", "fetched", "file", download.file, "path", json_text(path))));
    if (!to_output)
        say("Saved %s to %s", bytes_phrase(download.offset).text, path);
    return STATUS_OK;
}

enum status run_salvage(void)
{
    const char *verb = options.word_count ? options.words[0] : "list";
    if (options.word_count == 2 && strcmp(verb, "fetch") == 0)
        return fetch(options.words[1]);
    if (options.word_count == 2 && !options.output && strcmp(verb, "show") == 0)
        return show(options.words[1]);
    if (options.word_count == 2 || options.output || strcmp(verb, "list") != 0)
        fail(STATUS_USAGE, "usage: picketctl salvage [list | show <file> | fetch <file> [-o <path>]]");
    return list();
}
