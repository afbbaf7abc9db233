#include "tests/unit/net/loop.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ev_loop *test_loop;
struct network *test_network;

static const char pattern[] = "/tmp/picket-unit-XXXXXX";
static char directory[sizeof pattern];

void loop_set_up(void)
{
    signal(SIGPIPE, SIG_IGN);
    memcpy(directory, pattern, sizeof pattern);
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    test_loop = ev_loop_new(0);
    test_network = network_new(test_loop);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void loop_tear_down(void)
{
    network_free(test_network);
    ev_loop_destroy(test_loop);
    ck_assert(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

void loop_turn(void)
{
    ev_run(test_loop, EVRUN_ONCE);
}
