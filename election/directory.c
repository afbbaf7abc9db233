/* Finding a group: by name for clients, by serial for answers, and by its primary's address for stock peers. */
#include "election/core.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

struct address_entry {
    char *key;
    struct pointers groups;
    UT_hash_handle hh;
};

static struct address_text key_of(const char *host, int port)
{
    struct address_text key = address_format(host, port);
    for (char *letter = key.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return key;
}

static struct address_entry *find_entry(const struct supervisor *supervisor, const struct address_text *key)
{
    struct address_entry *entry;
    HASH_FIND_STR(supervisor->groups_by_address, key->text, entry);
    return entry;
}

static struct address_entry *list_at(struct group *group, const char *host)
{
    struct address_text key = key_of(host, group->primary->link.address.port);
    struct address_entry *entry = find_entry(group->supervisor, &key);
    if (!entry) {
        entry = memory_new(sizeof *entry);
        entry->key = memory_copy_text(key.text);
        HASH_ADD_KEYPTR(hh, group->supervisor->groups_by_address, entry->key, strlen(entry->key), entry);
    }
    pointers_add(&entry->groups, group);
    return entry;
}

static void unlist(struct group *group)
{
    for (size_t i = 0; i < COUNT_OF(group->addresses); i++) {
        struct address_entry *entry = group->addresses[i];
        group->addresses[i] = nullptr;
        if (!entry)
            continue;
        pointers_remove(&entry->groups, group);
        if (entry->groups.count > 0)
            continue;
        assert(group->supervisor->groups_by_address);
        HASH_DELETE(hh, group->supervisor->groups_by_address, entry);
        free(entry->groups.items);
        free(entry->key);
        free(entry);
    }
}

void directory_update(struct group *group)
{
    const struct link *link = &group->primary->link;
    unlist(group);
    if (!group_is_ordinary(group))
        return;
    group->addresses[0] = list_at(group, link->address.host);
    if (link->ip[0] && strcasecmp(link->ip, link->address.host) != 0)
        group->addresses[1] = list_at(group, link->ip);
}

void directory_add(struct group *group)
{
    struct supervisor *supervisor = group->supervisor;
    HASH_ADD_KEYPTR(by_name, supervisor->groups, group->name, strlen(group->name), group);
    HASH_ADD(by_serial, supervisor->groups_by_serial, serial, sizeof group->serial, group);
    directory_update(group);
}

void directory_remove(struct group *group)
{
    unlist(group);
    HASH_DELETE(by_name, group->supervisor->groups, group);
    HASH_DELETE(by_serial, group->supervisor->groups_by_serial, group);
}

static int compare_serials(const struct group *a, const struct group *b)
{
    return (a->serial > b->serial) - (a->serial < b->serial);
}

void directory_rename(struct group *group, char *name)
{
    struct supervisor *supervisor = group->supervisor;
    HASH_DELETE(by_name, supervisor->groups, group);
    effect_keep(supervisor, group->name);
    group->name = name;
    HASH_ADD_KEYPTR_INORDER(by_name, supervisor->groups, name, strlen(name), group, compare_serials);
}

struct group *supervisor_find_group(const struct supervisor *supervisor, struct slice name)
{
    struct group *group = nullptr;
    if (name.length > 0 && name.length <= MAX_GROUP_NAME)
        HASH_FIND(by_name, supervisor->groups, name.data, name.length, group);
    return group;
}

struct group *directory_by_serial(const struct supervisor *supervisor, uint64_t serial)
{
    struct group *group;
    HASH_FIND(by_serial, supervisor->groups_by_serial, &serial, sizeof serial, group);
    return group;
}

const struct group *supervisor_group_from(const struct supervisor *supervisor, uint64_t serial)
{
    const struct group *group = directory_by_serial(supervisor, serial);
    if (group)
        return group;
    for (group = supervisor->groups; group && group->serial < serial;)
        group = group->by_name.next;
    return group;
}

struct group *directory_by_address(const struct supervisor *supervisor, const struct address *address)
{
    struct address_text key = key_of(address->host, address->port);
    const struct address_entry *entry = find_entry(supervisor, &key);
    return entry ? entry->groups.items[0] : nullptr;
}
