/* Any state is merged or refused. An input that begins with '{' is a list of records, and gets valid checksums here so
 * that the fuzzer reaches what lies behind them; any other is the file itself. */
#include "base/buffer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/workplace.h"

#include <zlib.h>

static void write_state(struct slice rest)
{
    struct buffer file = {};
    if (!slice_starts_with(rest, "{")) {
        workplace_write(WORKPLACE_STATE, rest);
        return;
    }
    for (uLong checksum = 0; rest.length > 0;) {
        struct slice record = slice_cut(&rest, '\n');
        checksum = crc32_z(checksum, (const Bytef *)record.data, record.length);
        buffer_format(&file, "%08lx ", checksum);
        buffer_add_slice(&file, record);
        buffer_add_byte(&file, '\n');
    }
    buffer_add_byte(&file, '\0');
    workplace_write(WORKPLACE_STATE, buffer_slice(&file));
    buffer_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    workplace_write(WORKPLACE_CONFIG, slice_of("sentinel monitor a 10.0.0.1 1 2\nsentinel config-epoch a 2\n"
                                               "sentinel known-replica a 10.0.0.3 1\nsentinel auth-pass a secret\n"
                                               "sentinel monitor b 10.0.0.1 2 2\n"));
    write_state((struct slice){(const char *)data, size});
    struct config *config = workplace_load();
    assert(config);
    if (workplace_export(config))
        for (const struct group_config *group = config->groups; group; group = group->hh.next)
            assert(group->record.primary.port > 0 && group->settings.quorum > 0 && group->settings.down_after_ms > 0);
    config_free(config);
    return 0;
}
