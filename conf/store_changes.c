/* The operator's changes to a running supervisor. */
#include "base/memory.h"
#include "base/words.h"
#include "conf/secret.h"
#include "conf/store_private.h"

#include <stdlib.h>

bool store_set(struct store *store, struct group *group, const struct setting *setting, const struct slice *words,
               size_t count, struct error *error)
{
    void *object = group ? (void *)&group->settings : store->config;
    if (setting->type == SETTING_SCRIPT && count == 1 && !config_check_script(store->config, words[0], error))
        return false;
    char *before = setting_render(setting, object);
    bool valid = setting_parse(setting, object, words, count, error);
    if (valid)
        ledger_record(&store->ledger, store_touch(store, group ? group->name : ""), setting, before, object);
    free(before);
    return valid;
}

/* Records every live setting that differs, or that a command has changed before. */
static void record_all(struct store *store, struct account *account, const struct group_settings *from,
                       const struct group_settings *to)
{
    for (const struct setting *row = group_table.rows; row < group_table.rows + group_table.count; row++) {
        char *before = setting_render(row, from);
        char *after = setting_render(row, to);
        if ((row->flags & SETTING_LIVE) && (strcmp(before, after) != 0 || account_find_change(account, row)))
            ledger_record(&store->ledger, account, row, before, to);
        free(before);
        free(after);
    }
}

void store_note_added(struct store *store, const struct group *group)
{
    struct group_settings defaults;
    config_default_settings(&defaults);
    struct account *account = store_touch(store, group->name);
    ledger_stamp_presence(&store->ledger, account, PRESENCE_ADDED);
    record_all(store, account, &defaults, &group->settings);
}

void store_note_removed(struct store *store, const struct group *group)
{
    struct account *account = store_touch(store, group->name);
    bool kept_current = store->ledger.rewriting && !account->outside_file;
    if (!kept_current && account->listed.port == 0) {
        ledger_drop(&store->ledger, account);
        return;
    }
    ledger_stamp_presence(&store->ledger, account, PRESENCE_REMOVED);
    if (kept_current && account->outside_file) {
        struct group_record record;
        group_record_take(group, &record);
        account->listed = record.primary;
        group_record_free(&record);
    }
    /* If the group is added again, the lines that the file still has for it must not count. */
    struct group_settings defaults;
    config_default_settings(&defaults);
    record_all(store, account, &group->settings, &defaults);
}

void store_note_users(struct store *store, const char *const *lines, size_t count)
{
    const struct setting *setting = setting_find(&process_table, slice_of("user"));
    struct buffer rendered = {};
    for (size_t i = 0; i < count; i++) {
        for (struct slice rest = slice_of(lines[i]); words_skip_blanks(&rest);) {
            words_quote(&rendered, slice_cut(&rest, ' '));
            buffer_add_byte(&rendered, ' ');
        }
        buffer_add_byte(&rendered, '\n');
    }
    char *before = setting_render(setting, store->config);
    struct error error;
    if (setting_restore(setting, store->config, buffer_text(&rendered), &error)) {
        ledger_record(&store->ledger, store_touch(store, ""), setting, before, store->config);
    } else {
        error_set(&error, "The ACL users cannot be saved: %s", error.message);
        store->hooks.warn(store->hooks.context, error.message);
        setting_restore(setting, store->config, before, &error);
    }
    free(before);
    buffer_free(&rendered);
}

/* A secret that has been read again, and where it goes. */
struct reload {
    char **field;
    char *value;
    struct group *group;
};

struct reloads {
    struct reload *items;
    size_t count;
};

static bool reread(struct reloads *reloads, const char *path, char **field, struct group *group, struct error *error)
{
    if (!path)
        return true;
    char *value = secret_read(path, error);
    reloads->items = memory_resize(reloads->items, reloads->count + 1, sizeof *reloads->items);
    reloads->items[reloads->count++] = (struct reload){field, value, group};
    return value != nullptr;
}

static bool reread_table(struct reloads *reloads, const struct setting_table *table, void *object, struct error *error)
{
    for (const struct setting *row = table->rows; row < table->rows + table->count; row++) {
        if (!(row->flags & SETTING_SECRET_FILE))
            continue;
        struct secret *secret = secret_of(row, object);
        if (!reread(reloads, secret->file, &secret->value, nullptr, error))
            return false;
        bool is_url = table == &webhook_table && secret == &((struct webhook_config *)object)->url;
        if (is_url && secret->file && !secret_check_url(reloads->items[reloads->count - 1].value, error))
            return error_set(error, "%s: %s", secret->file, error->message);
    }
    return true;
}

static bool reread_all(struct store *store, struct reloads *reloads, struct error *error)
{
    struct config *config = store->config;
    bool valid = reread_table(reloads, &sentinel_table, config, error);
    for (size_t i = 0; valid && i < config->webhook_count; i++)
        valid = reread_table(reloads, &webhook_table, &config->webhooks[i], error);
    for (struct group *group = store->supervisor->groups; valid && group; group = group->by_name.next)
        valid =
            group->shard || reread(reloads, group->settings.auth_pass_file, &group->settings.auth_pass, group, error);
    return valid;
}

/* A password that a command set stands until its file changes. */
static bool yields_to_command(struct store *store, const struct reload *reload)
{
    const char *name = reload->group ? reload->group->name : "";
    if (!reload->group && reload->field != &store->config->sentinel_pass.value)
        return false;
    const struct setting *setting = reload->group ? setting_find(&group_table, slice_of("auth-pass"))
                                                  : setting_find(&sentinel_table, slice_of("sentinel-pass"));
    const struct account *account = ledger_find(&store->ledger, name);
    struct change *change = account ? account_find_change(account, setting) : nullptr;
    if (!change)
        return false;
    struct buffer rendered = {};
    words_quote(&rendered, slice_of(reload->value));
    buffer_add_byte(&rendered, '\n');
    bool unchanged = change_has_base(change, buffer_text(&rendered));
    buffer_free(&rendered);
    if (!unchanged)
        account_drop_change(store_touch(store, name), change);
    return unchanged;
}

static bool apply_reload(struct store *store, struct reload *reload)
{
    if (yields_to_command(store, reload) || (*reload->field && strcmp(*reload->field, reload->value) == 0))
        return false;
    char *old = *reload->field;
    *reload->field = reload->value;
    reload->value = old;
    return true;
}

bool store_reload_secrets(struct store *store, void (*changed)(void *context, struct group *group), void *context,
                          struct error *error)
{
    struct config *config = store->config;
    struct reloads reloads = {};
    bool valid = reread_all(store, &reloads, error);
    bool peers_changed = false;
    for (size_t i = 0; i < reloads.count; i++) {
        struct reload *reload = &reloads.items[i];
        if (valid && apply_reload(store, reload)) {
            if (reload->group)
                changed(context, reload->group);
            peers_changed |= reload->field == &config->sentinel_pass.value ||
                             (reload->field == &config->requirepass.value && !config->sentinel_pass.value);
        }
        free(reload->value);
    }
    free(reloads.items);
    if (peers_changed)
        changed(context, nullptr);
    return valid;
}
