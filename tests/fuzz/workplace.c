#include "tests/fuzz/workplace.h"

#include "conf/store.h"

#include <stdlib.h>
#include <unistd.h>

static char directory[] = "/tmp/picket-fuzz-XXXXXX";
static char paths[WORKPLACE_FILES][64];

static void remove_all(void)
{
    unlink(paths[WORKPLACE_CONFIG]);
    unlink(paths[WORKPLACE_STATE]);
    rmdir(directory);
}

static FILE *create(enum workplace_file file)
{
    if (!paths[0][0]) {
        if (!mkdtemp(directory) || setenv("STATE_DIRECTORY", directory, 1) != 0 || atexit(remove_all) != 0)
            abort();
        text_format(paths[WORKPLACE_CONFIG], sizeof paths[0], "%s/sentinel.conf", directory);
        text_format(paths[WORKPLACE_STATE], sizeof paths[0], "%s/state", directory);
    }
    /* Some file systems sync a file that is truncated and written again. */
    unlink(paths[file]);
    FILE *out = fopen(paths[file], "w");
    if (!out)
        abort();
    return out;
}

void workplace_write(enum workplace_file file, struct slice bytes)
{
    FILE *out = create(file);
    if (fwrite(bytes.data, 1, bytes.length, out) != bytes.length || fclose(out) != 0)
        abort();
}

struct config *workplace_load(void)
{
    struct error error;
    return config_load(&(struct config_source){.path = paths[WORKPLACE_CONFIG]}, &error);
}

bool workplace_export(struct config *config)
{
    struct error error;
    FILE *out = create(WORKPLACE_CONFIG);
    bool exported = store_export_stock(config, out, &error);
    fclose(out);
    return exported;
}
