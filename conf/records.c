#include "conf/records.h"

#include "base/memory.h"

#include <string.h>

/* To save a new field of a record, add its row to a table below. A field that is zero is left out, and one that is
 * missing reads as zero. */
enum field_type {
    FIELD_INTEGER, /* int64_t, from min to max */
    FIELD_BOOL,
    FIELD_TEXT, /* an array of `size` bytes */
    FIELD_ADDRESS,
    FIELD_LIST, /* a pointer to at most max items of `size` bytes; they hold no list themselves */
};

struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    size_t size;
    int64_t min, max;
    size_t count_offset;
    const struct field *items;
};

#define FIELD(owner, key, member, kind) .name = (key), .type = (kind), .offset = offsetof(struct owner, member)
#define INTEGER(owner, key, member, low, high) {FIELD(owner, key, member, FIELD_INTEGER), .min = (low), .max = (high)}
#define BOOL(owner, key, member) {FIELD(owner, key, member, FIELD_BOOL)}
#define TEXT(owner, key, member) {FIELD(owner, key, member, FIELD_TEXT), .size = sizeof((struct owner *)0)->member}
#define ADDRESS(owner, key, member) {FIELD(owner, key, member, FIELD_ADDRESS)}
#define LIST(owner, key, member, count, most, fields) \
    {FIELD(owner, key, member, FIELD_LIST), .size = sizeof((struct owner *)0)->member[0], .max = (most), \
     .count_offset = offsetof(struct owner, count), .items = (fields)}

static const struct field replica_fields[] = {
    ADDRESS(replica_record, "address", address),
    INTEGER(replica_record, "priority", priority, INT64_MIN, INT64_MAX),
    BOOL(replica_record, "forgotten", forgotten),
    {},
};

static const struct field member_fields[] = {
    TEXT(member_record, "id", id),
    ADDRESS(member_record, "address", address),
    BOOL(member_record, "forgotten", forgotten),
    BOOL(member_record, "replaced", replaced),
    {},
};

static const struct field roster_fields[] = {
    TEXT(roster_entry, "id", id),
    BOOL(roster_entry, "retired", retired),
    {},
};

static const struct field fork_fields[] = {
    TEXT(fork, "parent", parent),
    TEXT(fork, "child", child),
    INTEGER(fork, "offset", offset, INT64_MIN, INT64_MAX),
    {},
};

static const struct field group_fields[] = {
    ADDRESS(group_record, "primary", primary),
    INTEGER(group_record, "priority", primary_priority, INT64_MIN, INT64_MAX),
    TEXT(group_record, "run_id", primary_run_id),
    TEXT(group_record, "former_run_id", former_run_id),
    TEXT(group_record, "former_history", former_history),
    INTEGER(group_record, "config_epoch", config_epoch, 0, INT64_MAX),
    INTEGER(group_record, "vote_epoch", vote_epoch, 0, INT64_MAX),
    TEXT(group_record, "vote_leader", vote_leader),
    INTEGER(group_record, "hold_until", hold_until_unix_ms, INT64_MIN, INT64_MAX),
    BOOL(group_record, "blank", blank),
    BOOL(group_record, "cluster", cluster),
    TEXT(group_record, "history", lineage.current),
    LIST(group_record, "forks", lineage.forks, lineage.fork_count, MAX_FORKS, fork_fields),
    LIST(group_record, "replicas", replicas, replica_count, MAX_REPLICAS + 1, replica_fields),
    LIST(group_record, "members", members, member_count, MAX_MEMBERS, member_fields),
    INTEGER(group_record, "roster_number", roster.number, 0, MAX_EPOCH / 2 - 1),
    TEXT(group_record, "roster_pending", roster.pending),
    LIST(group_record, "roster", roster.entries, roster.entry_count, MAX_MEMBERS + MAX_RETIRED, roster_fields),
    {},
};

const struct replica_record *record_find_replica(const struct group_record *record, const struct address *address)
{
    for (size_t i = 0; i < record->replica_count; i++)
        if (address_equals(&record->replicas[i].address, address))
            return &record->replicas[i];
    return nullptr;
}

bool record_add_replica(struct group_record *record, const struct replica_record *replica)
{
    if (address_equals(&record->primary, &replica->address) || record_find_replica(record, &replica->address))
        return true;
    if (record->replica_count >= MAX_REPLICAS)
        return false;
    record->replicas = memory_resize(record->replicas, record->replica_count + 1, sizeof *replica);
    record->replicas[record->replica_count++] = *replica;
    return true;
}

bool record_add_member(struct group_record *record, const struct member_record *member)
{
    for (size_t i = 0; i < record->member_count; i++)
        if (strcmp(record->members[i].id, member->id) == 0 ||
            address_equals(&record->members[i].address, &member->address))
            return true;
    if (record->member_count >= MAX_MEMBERS)
        return false;
    record->members = memory_resize(record->members, record->member_count + 1, sizeof *member);
    record->members[record->member_count++] = *member;
    return true;
}

void record_remove_member(struct group_record *record, const char *id)
{
    size_t kept = 0;
    for (size_t i = 0; i < record->member_count; i++)
        if (strcmp(record->members[i].id, id) != 0)
            record->members[kept++] = record->members[i];
    record->member_count = kept;
}

static json_t *encode_value(const struct field *field, const void *value)
{
    const struct address *address = value;
    switch (field->type) {
    case FIELD_INTEGER:
        return *(const int64_t *)value ? json_integer(*(const int64_t *)value) : nullptr;
    case FIELD_BOOL:
        return *(const bool *)value ? json_true() : nullptr;
    case FIELD_TEXT:
        return *(const char *)value ? json_string(value) : nullptr;
    case FIELD_ADDRESS:
        return json_pack("[si]", address->host, address->port);
    default:
        return nullptr;
    }
}

static json_t *encode_values(const struct field *fields, const char *object)
{
    json_t *json = json_object();
    for (const struct field *field = fields; field->name; field++) {
        json_t *value = encode_value(field, object + field->offset);
        if (value)
            json_object_set_new_nocheck(json, field->name, value);
    }
    return json;
}

json_t *record_encode(const struct group_record *record)
{
    const char *object = (const char *)record;
    json_t *json = encode_values(group_fields, object);
    for (const struct field *field = group_fields; field->name; field++) {
        size_t count = field->type == FIELD_LIST ? *(const size_t *)(object + field->count_offset) : 0;
        if (count == 0)
            continue;
        const char *items;
        memcpy(&items, object + field->offset, sizeof items);
        json_t *list = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(list, encode_values(field->items, items + i * field->size));
        json_object_set_new_nocheck(json, field->name, list);
    }
    return json;
}

static bool decode_value(const struct field *field, const json_t *json, void *value)
{
    const char *text = json_string_value(field->type == FIELD_ADDRESS ? json_array_get(json, 0) : json);
    int64_t number = json_integer_value(json);
    switch (field->type) {
    case FIELD_INTEGER:
        *(int64_t *)value = number;
        return !json || (json_is_integer(json) && number >= field->min && number <= field->max);
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json);
        return !json || json_is_boolean(json);
    case FIELD_TEXT:
        return !json || (text && slice_copy(slice_of(text), value, field->size));
    case FIELD_ADDRESS:
        return text && address_set(value, slice_of(text), json_integer_value(json_array_get(json, 1)));
    default:
        return !json || (json_is_array(json) && json_array_size(json) <= (size_t)field->max);
    }
}

static bool decode_values(const struct field *fields, const json_t *json, char *object)
{
    for (const struct field *field = fields; field->name; field++)
        if (!decode_value(field, json_object_get(json, field->name), object + field->offset))
            return false;
    return json_is_object(json);
}

bool record_decode(const json_t *json, struct group_record *record)
{
    char *object = (char *)record;
    bool valid = decode_values(group_fields, json, object);
    for (const struct field *field = group_fields; valid && field->name; field++) {
        const json_t *list = json_object_get(json, field->name);
        size_t count = field->type == FIELD_LIST ? json_array_size(list) : 0;
        if (count == 0)
            continue;
        char *items = memory_new(count * field->size);
        memcpy(object + field->offset, &items, sizeof items);
        *(size_t *)(object + field->count_offset) = count;
        for (size_t i = 0; valid && i < count; i++)
            valid = decode_values(field->items, json_array_get(list, i), items + i * field->size);
    }
    return valid;
}
