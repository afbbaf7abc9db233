#include "conf/reconcile.h"

#include "base/memory.h"
#include "conf/records.h"
#include "election/message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define SHOWN(address) address_format((address).host, (address).port).text

struct merge {
    struct config *config;
    struct ledger *ledger;
    const struct journal *journal;
    struct error *error;
};

/* How the file stands to a change that was made by command. */
enum standing {
    UNSEEN,  /* it is read-only or comes from a template: only a comparison can tell whether it was edited */
    PENDING, /* the process ended between saving the change and rewriting the file */
    SEEN,    /* it was given the change, so whatever it says now is later */
};

static enum standing standing_of(const struct merge *merge, struct stamp stamp)
{
    int64_t marked = merge->config->mark.revision;
    if (!stamp.for_file || marked == 0)
        return UNSEEN;
    if (marked >= stamp.revision)
        return SEEN;
    return merge->ledger->file_revision < stamp.revision ? PENDING : UNSEEN;
}

static void note_change(struct merge *merge, const struct account *account, const struct change *change,
                        const char *verdict)
{
    config_note(merge->config, "%s%s%s: %s", change->setting->name, account->name[0] ? " of " : "", account->name,
                verdict);
}

static bool merge_change(struct merge *merge, struct account *account, struct change *change, void *object,
                         bool in_file)
{
    enum standing standing = standing_of(merge, change->stamp);
    char *filed = setting_render(change->setting, object);
    bool same = strcmp(filed, change->value) == 0;
    bool holds = !in_file || standing == PENDING || (standing == UNSEEN && !same && change_has_base(change, filed));
    free(filed);
    if (holds) {
        if (in_file && !same)
            note_change(merge, account, change, "believing the saved state: a command changed it, and no edit has");
        ledger_restamp(merge->ledger, account, change, object);
        return setting_restore(change->setting, object, change->value, merge->error);
    }
    if (!same)
        note_change(merge, account, change, "believing the file, which was edited after a command changed it");
    /* A change that the file was given is still needed when a template replaces that file. */
    if (!same || standing == UNSEEN)
        account_drop_change(account, change);
    return true;
}

static bool merge_changes(struct merge *merge, struct account *account, void *object, bool in_file)
{
    struct change *change;
    struct change *next;
    LL_FOREACH_SAFE (account->changes, change, next)
        if (!merge_change(merge, account, change, object, in_file))
            return false;
    return true;
}

static void swap_records(struct group_config *group)
{
    struct group_record record = group->record;
    group->record = group->saved;
    group->saved = record;
}

static void forget_saved(struct group_config *group)
{
    group_record_free(&group->saved);
    group->saved = (struct group_record){};
}

static void share_vote(struct group_record *a, struct group_record *b)
{
    /* On a tie b, the saved one, also knows who got the vote. */
    const struct group_record *later = a->vote_epoch > b->vote_epoch ? a : b;
    struct group_record *other = later == a ? b : a;
    other->vote_epoch = later->vote_epoch;
    memcpy(other->vote_leader, later->vote_leader, ID_SIZE);
}

static void add_lists(struct group_record *to, const struct group_record *from)
{
    for (size_t i = 0; i < from->replica_count; i++)
        record_add_replica(to, &from->replicas[i]);
    for (size_t i = 0; i < from->member_count; i++)
        record_add_member(to, &from->members[i]);
}

/* Those that SENTINEL RESET forgot were never in the file. */
static void drop_unlisted(struct group_record *saved, const struct group_record *filed)
{
    size_t kept = 0;
    for (size_t i = 0; i < saved->replica_count; i++)
        if (saved->replicas[i].forgotten || record_find_replica(filed, &saved->replicas[i].address))
            saved->replicas[kept++] = saved->replicas[i];
    saved->replica_count = kept;
    kept = 0;
    for (size_t i = 0; i < saved->member_count; i++) {
        bool listed = saved->members[i].forgotten;
        for (size_t j = 0; j < filed->member_count; j++)
            listed |= strcmp(saved->members[i].id, filed->members[j].id) == 0 &&
                      address_equals(&saved->members[i].address, &filed->members[j].address);
        if (listed)
            saved->members[kept++] = saved->members[i];
    }
    saved->member_count = kept;
}

static void believe_state(struct merge *merge, struct group_config *group, const struct account *account)
{
    const struct config *config = merge->config;
    struct group_record *filed = &group->record;
    struct group_record *saved = &group->saved;
    bool same_primary = address_equals(&filed->primary, &saved->primary);
    bool kept_current =
        !filed->cluster && config->mark.revision > 0 && merge->ledger->rewriting && group->origin == ORIGIN_MAIN;
    if (!same_primary)
        config_note(merge->config,
                    "Primary of %s: believing the saved state (%s, epoch %" PRId64 "), not the file (%s)", group->name,
                    SHOWN(saved->primary), saved->config_epoch, SHOWN(filed->primary));
    if (kept_current && config->known != config->mark.known && same_primary && group->has_epoch &&
        filed->config_epoch == saved->config_epoch) {
        size_t before = saved->replica_count + saved->member_count;
        drop_unlisted(saved, filed);
        if (saved->replica_count + saved->member_count < before)
            config_note(merge->config, "Replicas and peers of %s: believing the file, which lists fewer", group->name);
        add_lists(saved, filed);
    } else if (!kept_current && group->known != account->known) {
        add_lists(saved, filed);
    }
    swap_records(group);
    forget_saved(group);
}

/* The replicas of the saved primary stay only if the new address is one of them. Otherwise they hold other data, and
 * pointing them at the new address would wipe it. */
static void follow_edit(struct group_config *group)
{
    const struct group_record *saved = &group->saved;
    struct group_record *filed = &group->record;
    size_t kept = 0;
    for (size_t i = 0; i < filed->replica_count; i++)
        if (!record_find_replica(saved, &filed->replicas[i].address) &&
            !address_equals(&saved->primary, &filed->replicas[i].address))
            filed->replicas[kept++] = filed->replicas[i];
    filed->replica_count = kept;
    bool within_group = record_find_replica(saved, &filed->primary);
    add_lists(filed, within_group
                         ? saved
                         : &(struct group_record){.members = saved->members, .member_count = saved->member_count});
    if (within_group)
        record_add_replica(filed, &(struct replica_record){.address = saved->primary, .priority = DEFAULT_PRIORITY});
    filed->config_epoch = saved->config_epoch;
    group->disputed = !filed->cluster;
}

static bool address_was_edited(const struct group_config *group, const struct account *account)
{
    const struct group_record *filed = &group->record;
    const struct group_record *saved = &group->saved;
    if (address_equals(&filed->primary, &saved->primary))
        return false;
    if (group->has_epoch && filed->config_epoch == saved->config_epoch && saved->config_epoch > 0)
        return true;
    bool earlier_primary =
        group->has_epoch && filed->config_epoch < saved->config_epoch && record_find_replica(saved, &filed->primary);
    return !earlier_primary && !address_equals(&filed->primary, &account->listed);
}

static void merge_topology(struct merge *merge, struct group_config *group, struct account *account)
{
    struct address filed_primary = group->record.primary;
    bool operators_word = !group->has_epoch || !merge->ledger->rewriting;
    share_vote(&group->record, &group->saved);
    group->record.blank = group->saved.blank;
    group->record.hold_until_unix_ms = group->saved.hold_until_unix_ms;
    roster_free(&group->record.roster);
    roster_copy(&group->record.roster, &group->saved.roster);
    if (group->record.cluster != group->saved.cluster) {
        config_note(merge->config, "Nodes of %s: believing the file, where it is now %s", group->name,
                    group->record.cluster ? "a cluster" : "no cluster");
        add_lists(&group->record,
                  &(struct group_record){.members = group->saved.members, .member_count = group->saved.member_count});
        forget_saved(group);
    } else if (group->record.config_epoch > group->saved.config_epoch) {
        config_note(merge->config,
                    "Primary of %s: believing the file (%s), whose epoch %" PRId64 " is above the saved %" PRId64,
                    group->name, SHOWN(filed_primary), group->record.config_epoch, group->saved.config_epoch);
        forget_saved(group);
    } else if (address_was_edited(group, account)) {
        follow_edit(group);
        operators_word = true;
    } else {
        believe_state(merge, group, account);
    }
    if (operators_word)
        account->listed = filed_primary;
}

static bool read_record(struct merge *merge, struct group_config *group)
{
    char *key = ledger_group_key(group->name);
    json_t *json = journal_get(merge->journal, key);
    bool valid =
        record_decode(json, &group->saved) || error_set(merge->error, "the saved entry %s makes no sense", key);
    json_decref(json);
    free(key);
    group->remembered = true;
    return valid;
}

static void adopt(struct account *account, const struct group_config *group)
{
    account->outside_file = group->origin == ORIGIN_ELSEWHERE || group->record.cluster;
    account->elsewhere = group->set_elsewhere;
}

/* Whether SENTINEL MONITOR or REMOVE is later than what the file says; group is null if it lacks the group. */
static bool command_holds(const struct merge *merge, const struct account *account, const struct group_config *group)
{
    enum standing standing = standing_of(merge, account->stamp);
    if (account->presence == PRESENCE_LISTED || standing == SEEN)
        return false;
    if (standing == PENDING)
        return true;
    return group ? address_equals(&group->record.primary, &account->listed) : account->listed.port == 0;
}

static void merge_removed(struct merge *merge, struct account *account, struct group_config *group)
{
    if (group && command_holds(merge, account, group)) {
        config_note(merge->config, "Not watching %s: SENTINEL REMOVE dropped it, and its monitor line has not changed",
                    group->name);
        adopt(account, group);
        ledger_stamp_presence(merge->ledger, account, PRESENCE_REMOVED);
        config_remove_group(merge->config, group);
    } else if (group || standing_of(merge, account->stamp) == UNSEEN || account->listed.port == 0) {
        ledger_drop(merge->ledger, account);
    }
}

static bool restore_added(struct merge *merge, struct account *account, struct group_config *group)
{
    bool in_file = group != nullptr;
    if (!in_file && HASH_COUNT(merge->config->groups) >= MAX_GROUPS)
        return error_set(merge->error, "with those that SENTINEL MONITOR added, there are more than %d groups",
                         MAX_GROUPS);
    if (!in_file)
        group = config_add_group(merge->config, account->name);
    if (!read_record(merge, group))
        return false;
    swap_records(group);
    forget_saved(group);
    config_note(merge->config, "Watching %s at %s: SENTINEL MONITOR added it, and no edit has undone that", group->name,
                SHOWN(group->record.primary));
    adopt(account, group);
    account->outside_file |= account->elsewhere != 0;
    ledger_stamp_presence(merge->ledger, account, PRESENCE_ADDED);
    return merge_changes(merge, account, &group->settings, in_file);
}

static bool merge_account(struct merge *merge, struct account *account)
{
    struct group_config *group = config_find_group(merge->config, account->name);
    if (account->presence == PRESENCE_REMOVED) {
        merge_removed(merge, account, group);
        return true;
    }
    if (command_holds(merge, account, group))
        return restore_added(merge, account, group);
    if (!group) {
        merge->ledger->dropped++;
        config_note(merge->config, "Dropping %s: it is no longer in the file", account->name);
        ledger_drop(merge->ledger, account);
        return true;
    }
    bool written_by_operator = account->presence == PRESENCE_ADDED && standing_of(merge, account->stamp) != SEEN;
    while (written_by_operator && account->changes)
        account_drop_change(account, account->changes);
    if (written_by_operator)
        account->presence = PRESENCE_LISTED;
    if (!read_record(merge, group))
        return false;
    adopt(account, group);
    merge_topology(merge, group, account);
    account->known = group->known;
    return merge_changes(merge, account, &group->settings, true);
}

static bool merge_identity(struct merge *merge)
{
    struct config *config = merge->config;
    json_t *json = journal_get(merge->journal, SUPERVISOR_KEY);
    if (!json)
        return true;
    const char *text;
    json_int_t epoch;
    char id[ID_SIZE];
    bool valid = json_unpack(json, "{ss sI}", "id", &text, "epoch", &epoch) == 0 && id_parse(slice_of(text), id);
    json_decref(json);
    if (!valid)
        return error_set(merge->error, "the saved id makes no sense");
    if (!config->id)
        config->id = memory_copy_text(id);
    else if (strcmp(config->id, id) != 0)
        config_note(config, "Id: believing the file (%s), not the saved state (%s)", config->id, id);
    if (epoch > config->current_epoch)
        config->current_epoch = epoch;
    return true;
}

bool reconcile(struct config *config, struct ledger *ledger, const struct journal *journal, struct error *error)
{
    struct merge merge = {config, ledger, journal, error};
    if (!ledger_read(ledger, journal, error) || !merge_identity(&merge))
        return false;
    if (ledger->revision < config->mark.revision)
        ledger->revision = config->mark.revision;
    for (struct account *account = ledger->accounts, *next; account; account = next) {
        next = account->hh.next;
        if (!(account->name[0] ? merge_account(&merge, account) : merge_changes(&merge, account, config, true)))
            return false;
    }
    for (struct group_config *group = config->groups; group; group = group->hh.next) {
        if (config->id) {
            record_remove_member(&group->record, config->id);
            record_remove_member(&group->saved, config->id);
        }
        if (group->remembered)
            continue;
        struct account *account = ledger_touch(ledger, group->name);
        account->listed = group->record.primary;
        account->known = group->known;
        adopt(account, group);
    }
    return true;
}

void reconcile_settle(struct config *config, struct group_config *group, bool saved_primary_answers_as_one)
{
    if (!group->disputed)
        return;
    if (saved_primary_answers_as_one) {
        config_note(
            config,
            "Primary of %s: believing the saved state, because %s still answers as a primary; to move the group "
            "to the file's new address %s, use SENTINEL FAILOVER, or SENTINEL REMOVE and MONITOR",
            group->name, SHOWN(group->saved.primary), SHOWN(group->record.primary));
        swap_records(group);
    } else {
        config_note(
            config,
            "Primary of %s: believing the file's new address %s, because the saved %s does not answer as a primary",
            group->name, SHOWN(group->record.primary), SHOWN(group->saved.primary));
    }
    forget_saved(group);
    group->disputed = false;
}
