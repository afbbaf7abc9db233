#include "sentinel/ctl/fleet.h"

#include "sentinel/ctl/print.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_PAGES = 1000
};

struct remote *fleet_first(void)
{
    return remotes ? remotes : remote_add(&options.address);
}

struct remote *remote_with_id(const char *id)
{
    FOR_EACH_REMOTE (remote)
        if (id[0] && text_is(remote->supervisor, "id", id))
            return remote;
    return nullptr;
}

struct remote *remote_at(const struct address *address)
{
    FOR_EACH_REMOTE (remote)
        if (address_equals(&remote->address, address) && (remote != remotes || !options.socket))
            return remote;
    return nullptr;
}

void fleet_find(const char *group)
{
    struct remote *first = fleet_first();
    SEND(first, "SENTINEL", "REPORT", "members", group ? "GROUP" : nullptr, group);
    remotes_wait();
    json_t *report = keep(remote_take_json(first));
    remote_insist(first);
    FOR_EACH_JSON (member, options.only ? nullptr : json_object_get(report, "members")) {
        struct address address;
        if (remote_with_id(text_at(member, "id")) ||
            !address_set(&address, slice_of(text_at(member, "host")), number_at(member, "port")))
            continue;
        struct remote *remote = remote_add(&address);
        json_object_set(remote->supervisor, "id", json_object_get(member, "id"));
        remote->suspected = !true_at(member, "connected");
    }
    for (size_t i = 0; i < options.member_count; i++)
        if (!remote_at(&options.members[i]))
            remote_add(&options.members[i]);
}

static void ask_for_page(struct remote *remote, const char *name, const char *group, int64_t most)
{
    char cursor[INTEGER_SIZE], limit[INTEGER_SIZE];
    text_write_integer(cursor, number_at(remote->report, "next"));
    text_write_integer(limit, most);
    SEND(remote, "SENTINEL", "REPORT", name, "CURSOR", cursor, "LIMIT", limit, group ? "GROUP" : nullptr, group);
}

static void add_page(struct remote *remote, json_t *page)
{
    remote->report = remote->report ? json_join_page(remote->report, page) : keep(page);
}

static bool wants_page(const struct remote *remote, int64_t most)
{
    int64_t count = (int64_t)json_array_size(json_object_get(remote->report, "incidents"));
    return !remote->trouble && (!remote->report || (number_at(remote->report, "next") && (!most || count < most)));
}

void fleet_report(const char *first, const char *others, const char *group, int64_t most)
{
    FOR_EACH_REMOTE (remote) {
        remote->report = nullptr;
        remote_forgive(remote, false);
    }
    bool asked = true;
    for (int pages = 0; asked && pages < MAX_PAGES; pages++) {
        asked = false;
        FOR_EACH_REMOTE (remote)
            if (wants_page(remote, most)) {
                ask_for_page(remote, remote == remotes ? first : others, group, most);
                asked = true;
            }
        remotes_wait();
        FOR_EACH_REMOTE (remote) {
            json_t *page = remote_take_json(remote);
            if (page)
                add_page(remote, page);
        }
    }
    remote_insist(remotes);
    FOR_EACH_REMOTE (remote) {
        if (remote->trouble)
            remote->report = nullptr;
        json_object_del(remote->report, "next");
    }
}

static const char *field_of(const json_t *record, const char *name)
{
    for (size_t i = 0; i + 1 < json_array_size(record); i += 2) {
        const char *key = json_string_value(json_array_get(record, i));
        const char *value = json_string_value(json_array_get(record, i + 1));
        if (key && value && strcmp(key, name) == 0)
            return value;
    }
    return "";
}

static json_int_t number_of(const json_t *record, const char *name)
{
    return strtoll(field_of(record, name), nullptr, 10);
}

static json_t *summarise_record(const json_t *record)
{
    return json_pack("{so so sI sb sI sI}", "name", json_text(field_of(record, "name")), "primary",
                     json_text(address_format(field_of(record, "ip"), (int)number_of(record, "port")).text), "epoch",
                     number_of(record, "config-epoch"), "down", strstr(field_of(record, "flags"), "s_down") != nullptr,
                     "voters", number_of(record, "num-other-sentinels") + 1, "quorum", number_of(record, "quorum"));
}

void fleet_summarise_stock(const char *group)
{
    FOR_EACH_REMOTE (remote)
        if (remote->stock) {
            remote_forgive(remote, false);
            SEND(remote, "SENTINEL", group ? "MASTER" : "MASTERS", group);
        }
    remotes_wait();
    FOR_EACH_REMOTE (remote) {
        json_t *reply = remote->stock ? remote_take(remote) : nullptr;
        if (!reply)
            continue;
        json_t *groups = json_array(), *records = keep(group ? json_pack("[o]", reply) : reply);
        FOR_EACH_JSON (record, records)
            json_array_append_new(groups, summarise_record(record));
        remote->report = keep(json_pack("{so}", "groups", groups));
    }
}

const json_t *remote_group(struct remote *remote, const char *name)
{
    static json_t *indexes;
    if (!indexes)
        indexes = keep(json_object());
    char key[32];
    text_format(key, sizeof key, "%p", (void *)remote->report);
    json_t *index = json_object_get(indexes, key);
    if (!index) {
        json_object_set_new(indexes, key, index = json_object());
        FOR_EACH_JSON (group, json_object_get(remote->report, "groups"))
            json_object_set(index, text_at(group, "name"), group);
    }
    return json_object_get(index, name);
}

json_t *fleet_disagreements(const json_t *group, const char *member_id)
{
    json_t *sentences = json_array();
    struct remote *remote = remote_with_id(member_id);
    if (!remote || (!remote->report && remote->trouble != STATUS_UNKNOWN))
        return sentences;
    const char *name = remote->name.text;
    const json_t *view = remote_group(remote, text_at(group, "name"));
    if (!view) {
        json_array_append_new(sentences, json_sprintf("%s does not have the group", name));
        return sentences;
    }
    if (!text_is(view, "primary", text_at(group, "primary")))
        json_array_append_new(sentences, json_sprintf("%s has %s as the primary, in epoch %" PRId64, name,
                                                      text_at(view, "primary"), number_at(view, "epoch")));
    else if (true_at(view, "down") != true_at(group, "down"))
        json_array_append_new(sentences,
                              json_sprintf("%s sees the primary %s", name, true_at(view, "down") ? "down" : "up"));
    if (true_at(view, "held") != true_at(group, "held"))
        json_array_append_new(sentences, json_sprintf("%s has %s hold", name, true_at(view, "held") ? "a" : "no"));
    if (number_at(view, "voters") != number_at(group, "voters"))
        json_array_append_new(sentences, json_sprintf("%s counts %" PRId64 " voters", name, number_at(view, "voters")));
    if (number_at(view, "quorum") != number_at(group, "quorum"))
        json_array_append_new(sentences, json_sprintf("%s has quorum %" PRId64, name, number_at(view, "quorum")));
    return sentences;
}

enum status fleet_name_the_missing(bool with_stock)
{
    enum status status = STATUS_OK;
    FOR_EACH_REMOTE (remote)
        if (remote->trouble && (with_stock || !remote->stock)) {
            warn("%s", remote->error.message);
            status = STATUS_PARTIAL;
        }
    return status;
}

void fleet_print_json(json_t *result)
{
    json_t *members = json_array();
    FOR_EACH_REMOTE (remote)
        json_array_append_new(members,
                              json_pack("{so sO? sO? sb so?}", "address", json_text(remote->name.text), "id",
                                        json_object_get(remote->supervisor, "id"), "zone",
                                        json_object_get(remote->supervisor, "zone"), "stock", remote->stock, "error",
                                        json_text(remote->trouble ? remote->error.message : nullptr)));
    json_t *whole = keep(json_pack("{si}", "version", 1));
    json_object_update(whole, result);
    json_object_set_new(whole, "members", members);
    print_json(whole);
}
