/* Any text is read or refused, and what is read survives being rewritten. */
#include "conf/line.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/workplace.h"

/* The machine's own files are no input. */
static bool opens_a_file(struct slice rest)
{
    struct line line = {};
    struct error error;
    bool opens = false;
    while (!opens && rest.length > 0)
        opens = line_parse(&line, line_take(&rest), &error) &&
                (line.kind == LINE_INCLUDE ||
                 (line.setting && line.setting->type == SETTING_PATH && line.kind != LINE_PROCESS));
    line_free(&line);
    return opens;
}

static void assert_same_groups(const struct config *before, const struct config *after)
{
    assert(after && HASH_COUNT(after->groups) == HASH_COUNT(before->groups));
    for (const struct group_config *old = before->groups; old; old = old->hh.next) {
        const struct group_config *new = config_find_group(after, old->name);
        assert(new && address_equals(&new->record.primary, &old->record.primary));
        assert(new->record.config_epoch == old->record.config_epoch &&
               new->record.vote_epoch == old->record.vote_epoch);
        assert(new->record.replica_count == old->record.replica_count);
        assert(new->record.member_count == old->record.member_count);
        assert(new->settings.reboot_down_after_ms == old->settings.reboot_down_after_ms);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    if (opens_a_file(text))
        return 0;
    workplace_write(WORKPLACE_CONFIG, text);
    struct config *before = workplace_load();
    if (!before)
        return 0;
    bool exported = workplace_export(before);
    assert(exported);
    struct config *after = workplace_load();
    assert_same_groups(before, after);
    config_free(before);
    config_free(after);
    return 0;
}
