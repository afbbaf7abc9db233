#include "tests/unit/conf/scratch.h"

#include "net/file.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char directory[] = "/tmp/picket-unit-XXXXXX";
static struct buffer last_read;

static void enter(void)
{
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    unsetenv("STATE_DIRECTORY");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void leave(void)
{
    buffer_free(&last_read);
    ck_assert_int_eq(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    memset(directory + strlen(directory) - 6, 'X', 6);
}

void scratch_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter, leave);
}

void scratch_write_bytes(const char *path, struct slice bytes)
{
    unlink(path);
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    size_t written = fwrite(bytes.data, 1, bytes.length, file);
    ck_assert(fclose(file) == 0 && written == bytes.length);
}

void scratch_write(const char *path, const char *text)
{
    scratch_write_bytes(path, slice_of(text));
}

struct slice scratch_read(const char *path)
{
    struct error error;
    buffer_free(&last_read);
    ck_assert_msg(file_read(path, 64 << 20, &last_read, &error), "%s", error.message);
    buffer_text(&last_read);
    return buffer_slice(&last_read);
}
