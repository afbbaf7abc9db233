/* --check and --export-stock. */
#include "conf/directory.h"
#include "conf/rewrite.h"
#include "conf/store_private.h"

#include <errno.h>
#include <stdlib.h>

static bool load(struct config *config, struct ledger *ledger, struct error *error)
{
    char *directory = directory_choose(config);
    struct journal *journal = store_load(config, directory, ledger, error);
    bool loaded = journal != nullptr;
    journal_close(journal);
    free(directory);
    for (struct group_config *group = config->groups; loaded && group; group = group->hh.next) {
        const struct address *filed = &group->record.primary;
        const struct address *saved = &group->saved.primary;
        if (group->disputed)
            config_note(config,
                        "Primary of %s: the file's new address %s counts, unless at the next start the saved %s "
                        "still answers as a primary",
                        group->name, address_format(filed->host, filed->port).text,
                        address_format(saved->host, saved->port).text);
    }
    return loaded;
}

bool store_check(struct config *config, struct error *error)
{
    struct ledger ledger;
    ledger_init(&ledger, config, directory_allows_rewrite(config));
    bool valid = load(config, &ledger, error);
    ledger_free(&ledger);
    return valid;
}

static void plan_account(struct plan *plan, struct config *config, const struct ledger *ledger,
                         const struct account *account)
{
    const struct group_config *group = config_find_group(config, account->name);
    if (group && group->record.cluster)
        return;
    for (const struct change *change = account->changes; change; change = change->next)
        if (!change->stamp.for_file && account->presence != PRESENCE_REMOVED)
            config_note(config, "Left out: the change that a command made to %s%s%s", change->setting->name,
                        group ? " of " : "", account->name);
    if (!account->name[0])
        return;
    plan_set_group(plan, ledger, account, group ? &group->record : nullptr, group ? &group->settings : nullptr);
    if (account->outside_file && group)
        config_note(config, "Left out: the state of %s, which has lines outside the main file. Its primary is %s",
                    group->name, address_format(group->record.primary.host, group->record.primary.port).text);
}

static bool print(struct config *config, const struct ledger *ledger, FILE *out, struct error *error)
{
    struct plan plan = {};
    for (const struct account *account = ledger->accounts; account; account = account->hh.next)
        plan_account(&plan, config, ledger, account);
    plan_set_supervisor(&plan, ledger, config->id, config->current_epoch);
    struct buffer current = {};
    struct buffer stock = {};
    struct names left_out = {};
    rewrite_text(&plan, slice_of(config->text), &current);
    rewrite_for_stock(config, buffer_slice(&current), &stock, &left_out);
    for (size_t i = 0; i < left_out.count; i++)
        config_note(config, "Left out: sentinel %s, which stock lacks%s", left_out.items[i],
                    strstr(left_out.items[i], "pass-file") ? ". Add that password before you start stock" : "");
    bool printed = (fputs(buffer_text(&stock), out) >= 0 && fflush(out) == 0) ||
                   error_set(error, "cannot write the exported file: %s", strerror(errno));
    names_free(&left_out);
    buffer_free(&stock);
    buffer_free(&current);
    plan_free(&plan);
    return printed;
}

bool store_export_stock(struct config *config, FILE *out, struct error *error)
{
    struct ledger ledger;
    ledger_init(&ledger, config, true);
    bool done = load(config, &ledger, error) && print(config, &ledger, out, error);
    ledger_free(&ledger);
    return done;
}
