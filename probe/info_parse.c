#include "probe/info_parse.h"

#include "base/memory.h"
#include "election/message.h"

#include <string.h>

/* Above any real offset, count or age, and low enough that the core's sums cannot overflow. */
constexpr int64_t MAX_OFFSET = INT64_C(1) << 61;
constexpr int64_t MAX_AMOUNT = INT64_C(1) << 40;

/* The fields that mean something only beside others. */
struct fields {
    struct node_info info;
    struct slice version, valkey_version, role, config_file, upstream_host, link_status;
    int64_t upstream_port, primary_offset, replica_offset, second_offset;
};

enum field_type {
    TEXT,
    FLAG,
    AMOUNT,
    OFFSET,
    ID
};

#define FIELD(name, type, member) {name, sizeof(name) - 1, type, offsetof(struct fields, member)}

static const struct field {
    const char *name;
    size_t length;
    enum field_type type;
    size_t offset;
} known_fields[] = {
    FIELD("redis_version", TEXT, version),
    FIELD("valkey_version", TEXT, valkey_version),
    FIELD("run_id", ID, info.run_id),
    FIELD("uptime_in_seconds", AMOUNT, info.uptime_s),
    FIELD("config_file", TEXT, config_file),
    FIELD("loading", FLAG, info.loading),
    FIELD("aof_enabled", FLAG, info.append_only),
    FIELD("cluster_enabled", FLAG, info.cluster_enabled),
    FIELD("role", TEXT, role),
    FIELD("master_replid", ID, info.history),
    FIELD("master_replid2", ID, info.parent_history),
    FIELD("master_repl_offset", OFFSET, primary_offset),
    FIELD("slave_repl_offset", OFFSET, replica_offset),
    FIELD("second_repl_offset", OFFSET, second_offset),
    FIELD("repl_backlog_active", FLAG, info.backlog_active),
    FIELD("repl_backlog_first_byte_offset", OFFSET, info.backlog_first_offset),
    FIELD("repl_backlog_size", OFFSET, info.backlog_size),
    FIELD("min_slaves_good_slaves", AMOUNT, info.min_replicas_good),
    FIELD("master_host", TEXT, upstream_host),
    FIELD("master_port", AMOUNT, upstream_port),
    FIELD("master_link_status", TEXT, link_status),
    FIELD("master_sync_in_progress", FLAG, info.syncing),
    FIELD("master_link_down_since_seconds", AMOUNT, info.link_down_s),
    FIELD("slave_priority", AMOUNT, info.priority),
    FIELD("replica_announced", FLAG, info.announced),
};

static bool read_number(struct slice text, int64_t least, int64_t most, int64_t *out)
{
    int64_t number;
    if (!slice_to_integer(text, &number) || number < least || number > most)
        return false;
    *out = number;
    return true;
}

static void set_field(const struct field *field, struct slice value, void *member)
{
    char id[ID_SIZE];
    switch (field->type) {
    case TEXT:
        *(struct slice *)member = value;
        break;
    case FLAG:
        *(bool *)member = !slice_equals(value, "0");
        break;
    case AMOUNT:
    case OFFSET:
        read_number(value, -1, field->type == OFFSET ? MAX_OFFSET : MAX_AMOUNT, member);
        break;
    case ID:
        if (id_parse(value, id) && strspn(id, "0") < ID_SIZE - 1)
            memcpy(member, id, ID_SIZE);
        break;
    }
}

/* From a list such as "ip=10.0.0.2,port=6379". */
static struct slice attribute(struct slice list, const char *name)
{
    while (list.length > 0) {
        struct slice value = slice_cut(&list, ',');
        if (slice_equals(slice_cut(&value, '='), name))
            return value;
    }
    return list;
}

static void add_follower(struct parsed_info *parsed, struct slice list)
{
    if (parsed->reply.follower_count == COUNT_OF(parsed->followers))
        return;
    bool named = memchr(list.data, '=', list.length);
    struct slice host = named ? attribute(list, "ip") : slice_cut(&list, ',');
    struct slice port = named ? attribute(list, "port") : slice_cut(&list, ',');
    struct follower *follower = &parsed->followers[parsed->reply.follower_count];
    follower->online = slice_equals(named ? attribute(list, "state") : list, "online");
    if (!read_number(attribute(list, "offset"), 0, MAX_AMOUNT, &follower->offset))
        follower->offset = 0;
    if (address_parse(&follower->address, host, port))
        parsed->reply.follower_count++;
}

static void add_database(struct node_info *info, int64_t number, struct slice list)
{
    int64_t keys;
    if (!read_number(attribute(list, "keys"), 1, MAX_AMOUNT, &keys))
        return;
    if (info->databases++ == 0)
        info->first_database = (int)number;
    info->keys += keys;
}

/* A name such as slave0 or db12. */
static bool is_numbered(struct slice name, const char *prefix, int64_t *number)
{
    return name.length > 0 && name.data[0] == prefix[0] && slice_starts_with(name, prefix) &&
           read_number(slice_after(name, strlen(prefix)), 0, INT32_MAX, number);
}

static void read_line(struct fields *fields, struct parsed_info *parsed, struct slice line)
{
    if (line.length > 0 && line.data[line.length - 1] == '\r')
        line.length--;
    struct slice name = slice_cut(&line, ':');
    for (const struct field *field = known_fields; field < known_fields + COUNT_OF(known_fields); field++)
        if (field->length == name.length && memcmp(field->name, name.data, name.length) == 0)
            set_field(field, line, (char *)fields + field->offset);
    int64_t number;
    if (is_numbered(name, "slave", &number))
        add_follower(parsed, line);
    else if (is_numbered(name, "db", &number))
        add_database(&fields->info, number, line);
}

static int read_version(struct slice text)
{
    int64_t major;
    int64_t minor;
    if (!read_number(slice_cut(&text, '.'), 0, 999, &major) || !read_number(slice_cut(&text, '.'), 0, 999, &minor))
        return 0;
    return (int)SERVER_VERSION(major, minor);
}

static void settle_replica(struct fields *fields)
{
    struct node_info *info = &fields->info;
    info->role = ROLE_REPLICA;
    info->offset = fields->replica_offset;
    /* Once it is offered a full synchronisation, Redis 6.2 shows 1 there, though it keeps its data until that arrives.
     */
    if (info->history[0] && fields->primary_offset > info->offset)
        info->offset = fields->primary_offset;
    info->link_up = slice_equals(fields->link_status, "up");
    /* Before 6.2, a replica that has had no link counts from 1970. */
    if (info->link_up)
        info->link_down_s = 0;
    else if (info->uptime_s > 0 && info->link_down_s > info->uptime_s + 1000000000)
        info->link_down_s = -1;
    /* A parked node follows port 0, which is no address. */
    bool parked = fields->upstream_port == 0;
    if (address_set(&info->upstream, fields->upstream_host, parked ? 1 : fields->upstream_port) && parked)
        info->upstream.port = 0;
}

void info_parse(struct slice text, struct parsed_info *parsed)
{
    struct fields fields = {.info = {.min_replicas_good = -1, .priority = 100, .announced = true}, .upstream_port = -1};
    parsed->reply = (struct info_reply){.followers = parsed->followers};
    while (text.length > 0)
        read_line(&fields, parsed, slice_cut(&text, '\n'));
    struct node_info *info = &fields.info;
    info->elects_afresh = read_version(fields.valkey_version) >= (int)SERVER_VERSION(9, 0);
    info->has_config_file = fields.config_file.length > 0;
    info->fork_offset = info->parent_history[0] && fields.second_offset > 0 ? fields.second_offset - 1 : -1;
    if (slice_equals(fields.role, "master")) {
        info->role = ROLE_PRIMARY;
        info->offset = fields.primary_offset;
    } else if (slice_equals(fields.role, "slave")) {
        settle_replica(&fields);
    }
    parsed->reply.info = *info;
    parsed->version = read_version(fields.version);
}
