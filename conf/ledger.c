#include "conf/ledger.h"

#include "base/memory.h"
#include "base/words.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <utlist.h>

#define REVISIONS_KEY "revisions"
#define ACCOUNT_PREFIX "changes "

enum {
    SALT_LENGTH = 16
};

void ledger_init(struct ledger *ledger, const struct config *config, bool rewriting)
{
    *ledger = (struct ledger){.config = config, .rewriting = rewriting, .revision = 1, .unsaved = json_object()};
}

static void free_change(struct change *change)
{
    free(change->value);
    free(change->base);
    free(change);
}

void account_drop_change(struct account *account, struct change *change)
{
    LL_DELETE(account->changes, change);
    free_change(change);
}

static void free_account(struct account *account)
{
    for (struct change *change = account->changes, *next; change; change = next) {
        next = change->next;
        free_change(change);
    }
    free(account->name);
    free(account);
}

void ledger_free(struct ledger *ledger)
{
    struct account *account = ledger->accounts;
    HASH_CLEAR(hh, ledger->accounts);
    while (account) {
        struct account *next = account->hh.next;
        free_account(account);
        account = next;
    }
    json_decref(ledger->unsaved);
}

struct account *ledger_find(const struct ledger *ledger, const char *name)
{
    struct account *account;
    HASH_FIND_STR(ledger->accounts, name, account);
    return account;
}

struct account *ledger_touch(struct ledger *ledger, const char *name)
{
    struct account *account = ledger_find(ledger, name);
    if (!account) {
        account = memory_new(sizeof *account);
        account->name = memory_copy_text(name);
        HASH_ADD_KEYPTR(hh, ledger->accounts, account->name, strlen(name), account);
    }
    json_object_set_new_nocheck(ledger->unsaved, name, json_null());
    return account;
}

void ledger_drop(struct ledger *ledger, struct account *account)
{
    json_object_set_new_nocheck(ledger->unsaved, account->name, json_null());
    HASH_DEL(ledger->accounts, account);
    free_account(account);
}

struct change *account_find_change(const struct account *account, const struct setting *setting)
{
    struct change *change;
    LL_SEARCH_SCALAR(account->changes, change, setting, setting);
    return change;
}

/* The salt, then the digest. */
static char *hash_secret(const char *salt, const char *secret)
{
    char *salted = memory_format("%.*s%s", SALT_LENGTH, salt, secret);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)salted, strlen(salted), digest))
        abort();
    free(salted);
    char hex[2 * sizeof digest + 1];
    for (size_t i = 0; i < sizeof digest; i++)
        text_format(hex + 2 * i, 3, "%02x", digest[i]);
    return memory_format("%.*s%s", SALT_LENGTH, salt, hex);
}

static char *make_base(const struct setting *setting, const char *rendered)
{
    if (!(setting->flags & SETTING_SECRET) || !rendered[0])
        return memory_copy_text(rendered);
    char salt[SALT_LENGTH + 1];
    return hash_secret(text_format(salt, sizeof salt, "%08x%08x", arc4random(), arc4random()), rendered);
}

bool change_has_base(const struct change *change, const char *rendered)
{
    if (!(change->setting->flags & SETTING_SECRET) || !rendered[0])
        return strcmp(change->base, rendered) == 0;
    char *hash = hash_secret(change->base, rendered);
    bool same = strcmp(change->base, hash) == 0;
    free(hash);
    return same;
}

/* Stock reads numbers into 32 bits, and Redis 7.0 lacks the log level. */
static bool stock_reads(const struct setting *setting, const char *value)
{
    if (setting->type == SETTING_DURATION)
        return strtoll(value, nullptr, 10) <= INT32_MAX;
    return setting->type != SETTING_CHOICE || strcmp(value, "nothing\n") != 0;
}

/* Whether a line in the main file would be the one that counts. */
static bool main_file_decides(const struct config *config, const struct account *account, const struct setting *setting,
                              const void *object)
{
    const void *field = (const char *)object + setting->offset;
    if (account->name[0]) {
        const struct group_settings *settings = object;
        return !account->outside_file && !(account->elsewhere & setting_bit(&group_table, setting)) &&
               (field != &settings->auth_pass || !settings->auth_pass_file);
    }
    /* The file may name hosts, which it can only while they are resolved. */
    if (field == &config->resolve_hostnames && !config->resolve_hostnames)
        return false;
    return !(config->sentinel_elsewhere & setting_bit(&sentinel_table, setting)) &&
           !(config->process_elsewhere & setting_bit(&process_table, setting)) &&
           (field != &config->sentinel_pass.value || !config->sentinel_pass.file);
}

void ledger_restamp(struct ledger *ledger, const struct account *account, struct change *change, const void *object)
{
    change->stamp.revision = ++ledger->revision;
    change->stamp.for_file = ledger->rewriting && !(change->setting->flags & SETTING_PICKET) &&
                             stock_reads(change->setting, change->value) &&
                             main_file_decides(ledger->config, account, change->setting, object);
}

void ledger_record(struct ledger *ledger, struct account *account, const struct setting *setting, const char *before,
                   const void *object)
{
    struct change *change = account_find_change(account, setting);
    if (!change) {
        change = memory_new(sizeof *change);
        change->setting = setting;
        LL_APPEND(account->changes, change);
    }
    bool file_has_before = change->stamp.for_file;
    free(change->value);
    change->value = setting_render(setting, object);
    ledger_restamp(ledger, account, change, object);
    if (!change->base || (file_has_before && !change->stamp.for_file)) {
        free(change->base);
        change->base = make_base(setting, before);
    }
}

void ledger_stamp_presence(struct ledger *ledger, struct account *account, enum presence presence)
{
    /* Without its monitor line, the group's lines in other files would stop the next start. */
    if (presence == PRESENCE_REMOVED && account->elsewhere)
        account->outside_file = true;
    account->presence = presence;
    account->stamp = (struct stamp){++ledger->revision, ledger->rewriting && !account->outside_file};
}

void ledger_stop_rewriting(struct ledger *ledger)
{
    int64_t written = ledger->config->mark.revision;
    ledger->rewriting = false;
    for (struct account *account = ledger->accounts; account; account = account->hh.next) {
        account->stamp.for_file &= account->stamp.revision <= written;
        for (struct change *change = account->changes; change; change = change->next)
            change->stamp.for_file &= change->stamp.revision <= written;
    }
}

/* Quoted, because a name need not be UTF-8. */
static char *make_key(const char *prefix, const char *name)
{
    struct buffer key = {};
    buffer_add_text(&key, prefix);
    words_quote(&key, slice_of(name));
    return buffer_text(&key);
}

char *ledger_group_key(const char *name)
{
    return make_key("group ", name);
}

static const struct setting *find_changeable(const struct account *account, const char *name)
{
    const struct setting *setting = setting_find(account->name[0] ? &group_table : &sentinel_table, slice_of(name));
    if (!setting && !account->name[0])
        setting = setting_find(&process_table, slice_of(name));
    return setting && ((setting->flags & SETTING_LIVE) || strcmp(setting->name, "user") == 0) ? setting : nullptr;
}

static bool read_change(struct account *account, const char *name, json_t *json)
{
    const char *value;
    const char *base;
    json_int_t revision;
    int for_file;
    const struct setting *setting = find_changeable(account, name);
    if (!setting || json_unpack(json, "{ss ss sI sb}", "value", &value, "base", &base, "revision", &revision,
                                "for_file", &for_file) != 0)
        return false;
    struct change *change = memory_new(sizeof *change);
    *change = (struct change){setting, memory_copy_text(value), memory_copy_text(base), {revision, for_file}, nullptr};
    LL_APPEND(account->changes, change);
    return true;
}

static bool read_account(struct account *account, json_t *json)
{
    int presence;
    const char *host;
    int port;
    json_int_t known;
    json_int_t revision;
    int for_file;
    json_t *changes;
    if (json_unpack(json, "{si s[si] sI sI sb so}", "presence", &presence, "listed", &host, &port, "known", &known,
                    "revision", &revision, "for_file", &for_file, "settings", &changes) != 0 ||
        presence < PRESENCE_LISTED || presence > PRESENCE_REMOVED ||
        (port && !address_set(&account->listed, slice_of(host), port)))
        return false;
    account->presence = presence;
    account->known = (uint32_t)known;
    account->stamp = (struct stamp){revision, for_file};
    const char *name;
    json_t *change;
    json_object_foreach (changes, name, change)
        if (!read_change(account, name, change))
            return false;
    return true;
}

static bool read_entry(struct ledger *ledger, const char *key, json_t *json, struct error *error)
{
    json_int_t revision = 0;
    json_int_t file_revision = 0;
    if (strcmp(key, REVISIONS_KEY) == 0) {
        bool valid = json_unpack(json, "{sI sI}", "last", &revision, "file", &file_revision) == 0;
        ledger->revision = revision;
        ledger->file_revision = file_revision;
        return valid && revision >= 1 && revision <= MAX_EPOCH;
    }
    struct words words = {};
    bool valid = words_split(&words, slice_of(key), error) && words.count == 2 &&
                 words.items[1].length <= MAX_GROUP_NAME &&
                 read_account(ledger_touch(ledger, words.items[1].data), json);
    words_free(&words);
    return valid;
}

bool ledger_read(struct ledger *ledger, const struct journal *journal, struct error *error)
{
    for (const char *key = nullptr; (key = journal_next_key(journal, key));) {
        if (strcmp(key, REVISIONS_KEY) != 0 && !slice_starts_with(slice_of(key), ACCOUNT_PREFIX))
            continue;
        json_t *json = journal_get(journal, key);
        bool valid = read_entry(ledger, key, json, error);
        json_decref(json);
        if (!valid)
            return error_set(error, "the saved entry %s makes no sense", key);
    }
    return true;
}

static json_t *encode_account(const struct account *account)
{
    json_t *changes = json_object();
    for (const struct change *change = account->changes; change; change = change->next)
        json_object_set_new(changes, change->setting->name,
                            json_pack("{ss ss sI sb}", "value", change->value, "base", change->base, "revision",
                                      (json_int_t)change->stamp.revision, "for_file", change->stamp.for_file));
    return json_pack("{si s[si] sI sI sb so}", "presence", account->presence, "listed", account->listed.host,
                     account->listed.port, "known", (json_int_t)account->known, "revision",
                     (json_int_t)account->stamp.revision, "for_file", account->stamp.for_file, "settings", changes);
}

static bool write_account(const struct account *account, const char *name, struct journal *journal)
{
    char *key = make_key(ACCOUNT_PREFIX, name);
    char *group_key = ledger_group_key(name);
    if (!account || account->presence == PRESENCE_REMOVED)
        journal_remove(journal, group_key);
    if (!account)
        journal_remove(journal, key);
    bool fits = !account || journal_put(journal, key, encode_account(account));
    free(key);
    free(group_key);
    return fits;
}

bool ledger_write_revisions(const struct ledger *ledger, struct journal *journal)
{
    return journal_put(
        journal, REVISIONS_KEY,
        json_pack("{sI sI}", "last", (json_int_t)ledger->revision, "file", (json_int_t)ledger->file_revision));
}

bool ledger_write(struct ledger *ledger, struct journal *journal)
{
    bool fits = ledger_write_revisions(ledger, journal);
    for (void *at = json_object_iter(ledger->unsaved); at; at = json_object_iter_next(ledger->unsaved, at))
        fits &= write_account(ledger_find(ledger, json_object_iter_key(at)), json_object_iter_key(at), journal);
    if (fits) {
        json_decref(ledger->unsaved);
        ledger->unsaved = json_object();
    }
    return fits;
}
