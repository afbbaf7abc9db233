/* Feeds a supervisor of one group any hellos and notes, one a line. It must keep the group and stay within limits. */
#include "election/supervisor.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void step(struct supervisor *supervisor, const struct input *input, int64_t now_ms)
{
    supervisor_step(supervisor, input, now_ms);
    bool save = false;
    struct effect effect;
    while (supervisor_next_effect(supervisor, &effect))
        save |= effect.type == EFFECT_SAVE;
    if (save) {
        supervisor_begin_save(supervisor);
        step(supervisor, &(struct input){.type = INPUT_SAVED, .ok = true}, now_ms);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int64_t now_ms = CLOCK_ORIGIN_MS;
    struct supervisor_options options = {.announce_port = 26379, .resolve_hostnames = true};
    memset(options.id, 'f', ID_SIZE - 1);
    periods_init(&options.periods);
    struct supervisor *supervisor = supervisor_new(&options, 0, 1, now_ms);
    struct group_settings settings;
    group_settings_init(&settings, &options.periods);
    const struct group_record record = {.primary = {"10.0.0.1", 6379}};
    struct error error;
    const struct group *group = supervisor_add_group(supervisor, "main", &settings, &record, true, now_ms, &error);
    group_settings_free(&settings);

    struct slice rest = {(const char *)data, size};
    while (rest.length > 0) {
        step(supervisor, &(struct input){.type = INPUT_HELLO, .hello = {slice_cut(&rest, '\n'), true}}, ++now_ms);
        assert(group->primary && group->primary->link.address.port != 0);
        assert(group_listed_members(group) <= MAX_MEMBERS && supervisor->current_epoch <= MAX_EPOCH);
    }
    supervisor_free(supervisor);
    return 0;
}
