#include "base/memory.h"
#include "conf/store.h"
#include "net/file.h"
#include "net/worker.h"
#include "notify/log.h"
#include "sentinel/commands/call.h"
#include "sentinel/commands/client.h"
#include "sentinel/commands/slot.h"
#include "sentinel/commands/users.h"

#include <stdlib.h>

enum {
    PASSWORD_BITS = 256,
    MAX_PASSWORD_BITS = 4096,
};

void run_acl_whoami(struct call *call)
{
    resp_add_bulk_text(call->out, call->client->user->name);
}

void run_acl_cat(struct call *call)
{
    if (call->count > 3) {
        reply_extra_arguments(call);
        return;
    }
    if (call->count == 3 && !command_category_exists(call->words[2])) {
        resp_add_error(call->out, "ERR Unknown category '%.*s'", QUOTED(call->words[2]));
        return;
    }
    struct list list = list_begin(call);
    if (call->count == 2) {
        for (const char *const *category = command_categories; *category; category++)
            list_add(&list, *category);
    } else {
        FOR_EACH_COMMAND (command)
            if (command_is_in(command, call->words[2]))
                list_add(&list, command->name);
    }
    reply_list(call, &list);
}

void run_acl_genpass(struct call *call)
{
    int64_t bits = PASSWORD_BITS;
    if (call->count > 3) {
        reply_extra_arguments(call);
    } else if (call->count == 3 && !call_integer(call, 2, &bits)) {
        return;
    } else if (bits <= 0 || bits > MAX_PASSWORD_BITS) {
        resp_add_error(call->out,
                       "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number "
                       "up to %d",
                       MAX_PASSWORD_BITS);
    } else {
        char password[MAX_PASSWORD_BITS / 4 + 1];
        random_hex(password, (size_t)(bits + 3) / 4);
        resp_add_bulk_text(call->out, password);
    }
}

void run_acl_users(struct call *call)
{
    struct list list = list_begin(call);
    FOR_EACH (user, call->server->acl.users)
        list_add(&list, user->name);
    reply_list(call, &list);
}

void run_acl_list(struct call *call)
{
    size_t count = 0;
    FOR_EACH (user, call->server->acl.users)
        count++;
    resp_add_array(call->out, count);
    for (const struct user *user = call->server->acl.users; user && !call_is_full(call); user = user->next) {
        struct buffer *text = call_scratch(call);
        user_describe(user, text);
        resp_add_bulk(call->out, buffer_slice(text));
    }
}

static void write_selector(struct call *call, const struct selector *selector)
{
    static const struct {
        const char *name;
        void (*describe)(const struct selector *selector, struct buffer *out);
    } fields[] = {{"commands", selector_describe_commands},
                  {"keys", selector_describe_keys},
                  {"channels", selector_describe_channels}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct buffer *text = call_scratch(call);
        fields[i].describe(selector, text);
        resp_add_bulk_text(call->out, fields[i].name);
        resp_add_bulk(call->out, buffer_slice(text));
    }
}

void run_acl_getuser(struct call *call)
{
    struct buffer *out = call->out;
    const struct user *user = acl_find(&call->server->acl, call->words[2]);
    if (!user) {
        resp_add_null(out, call->version);
        return;
    }
    resp_add_map(out, call->version, 6);
    resp_add_bulk_text(out, "flags");
    resp_add_set(out, call->version, user->no_password ? 2 : 1);
    resp_add_bulk_text(out, user->enabled ? "on" : "off");
    if (user->no_password)
        resp_add_bulk_text(out, "nopass");
    resp_add_bulk_text(out, "passwords");
    resp_add_array(out, user->hashes.count);
    for (size_t i = 0; i < user->hashes.count; i++)
        resp_add_bulk_text(out, user->hashes.items[i]);
    write_selector(call, &user->selectors[0]);
    resp_add_bulk_text(out, "selectors");
    resp_add_array(out, user->selector_count - 1);
    for (size_t i = 1; i < user->selector_count; i++) {
        resp_add_map(out, call->version, 3);
        write_selector(call, &user->selectors[i]);
    }
}

/* With an ACL file, only ACL SAVE makes a change last. */
static void keep_users(struct call *call)
{
    if (call->server->parts.config->acl_file)
        return;
    struct buffer text = {};
    users_export(call->server, &text);
    const char **lines = memory_resize(nullptr, MAX_USERS, sizeof(char *));
    size_t count = 0;
    char *rest = nullptr;
    for (char *line = strtok_r(buffer_text(&text), "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest))
        lines[count++] = line + strlen("user ");
    store_note_users(call->server->parts.store, lines, count);
    free(lines);
    buffer_free(&text);
}

void run_acl_setuser(struct call *call)
{
    struct error error;
    if (!acl_set_user(&call->server->acl, call->words[2], call->words + 3, call->count - 3, false, &error)) {
        resp_add_error(call->out, "ERR %s", error.message);
        return;
    }
    keep_users(call);
    call_save(call, false, nullptr);
    users_enforce(call->server, nullptr);
}

void run_acl_deluser(struct call *call)
{
    struct acl *acl = &call->server->acl;
    for (size_t i = 2; i < call->count; i++) {
        if (slice_equals(call->words[i], "default")) {
            resp_add_error(call->out, "ERR The 'default' user cannot be removed");
            return;
        }
    }
    /* The slot comes first: it keeps a caller who deletes itself open until the reply. */
    struct slot *slot = call_defer(call);
    int64_t deleted = 0;
    for (size_t i = 2; i < call->count; i++) {
        struct user *user = acl_find(acl, call->words[i]);
        if (!user)
            continue;
        users_enforce(call->server, user);
        acl_delete_user(acl, user);
        deleted++;
    }
    keep_users(call);
    resp_add_integer(&slot->reply, deleted);
    call_save_into(call, slot, false);
}

void run_acl_dryrun(struct call *call)
{
    const struct slice *words = call->words + 3;
    size_t count = call->count - 3;
    const struct user *user = acl_find(&call->server->acl, call->words[2]);
    const struct command *parent, *command = call_find(call->server, words, count, &parent);
    if (!user) {
        resp_add_error(call->out, "ERR User '%.*s' not found", QUOTED(call->words[2]));
        return;
    }
    if (!command) {
        resp_add_error(call->out, "ERR Command '%.*s' not found", QUOTED(words[0]));
        return;
    }
    if (!command_takes(command, count)) {
        reply_wrong_arity(call, command);
        return;
    }
    struct slice channel;
    struct buffer *text = call_scratch(call);
    enum denial denial = user_check(user, command, words, count, &channel);
    if (denial == DENIED_NOTHING) {
        reply_ok(call);
        return;
    }
    if (denial == DENIED_CHANNEL)
        buffer_format(text, "User %s has no permissions to access the '%.*s' channel", user->name, QUOTED(channel));
    else
        buffer_format(text, "User %s has no permissions to run the '%s' command", user->name, command->name);
    resp_add_bulk(call->out, buffer_slice(text));
}

/* Reading or writing the ACL file, off the loop. The caller's later requests wait for it. */
struct file_job {
    struct server *server;
    uint64_t slot_id;
    bool saves;
    char *path;
    struct buffer text;
    bool ok;
    struct error error;
};

static void transfer(void *argument)
{
    struct file_job *job = argument;
    job->ok = job->saves ? file_replace(job->path, buffer_slice(&job->text), 0600, &job->error)
                         : file_read(job->path, MAX_ACL_FILE_BYTES, &job->text, &job->error);
}

static void transferred(void *argument)
{
    struct file_job *job = argument;
    if (job->ok && !job->saves)
        job->ok = users_replace(job->server, buffer_slice(&job->text), &job->error);
    if (!job->ok)
        log_line(LEVEL_WARNING, "ACL %s failed: %s", job->saves ? "SAVE" : "LOAD", job->error.message);
    struct slot *slot = slot_find(job->server, job->slot_id);
    if (slot) {
        if (job->ok)
            resp_add_status(&slot->reply, "OK");
        else
            resp_add_error(&slot->reply, "ERR %s. Nothing has changed", job->error.message);
        client_stop_waiting(slot->client, WAIT_TASK);
        slot_finish(slot);
    }
    buffer_free(&job->text);
    free(job->path);
    free(job);
}

static void start_file_job(struct call *call, bool saves)
{
    const char *path = call->server->parts.config->acl_file;
    if (!path) {
        resp_add_error(call->out, "ERR This Redis instance is not configured to use an ACL file. Set 'aclfile', or "
                                  "keep using ACL SETUSER, whose changes are saved with the configuration.");
        return;
    }
    struct file_job *job = memory_new(sizeof *job);
    *job = (struct file_job){call->server, call_defer(call)->id, saves, .path = memory_copy_text(path)};
    if (saves)
        users_export(call->server, &job->text);
    client_wait(call->client, WAIT_TASK);
    worker_submit(call->server->worker, transfer, transferred, job);
}

void run_acl_load(struct call *call)
{
    start_file_job(call, false);
}

void run_acl_save(struct call *call)
{
    start_file_job(call, true);
}
