/* The simulator's command line. docs/simulator.md describes it. */
#include "base/memory.h"
#include "tests/sim/checks.h"
#include "tests/sim/faults.h"
#include "tests/sim/scale.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define USAGE \
    "usage: picket-sim [--from SEED] [--seeds COUNT] [--dense] [--keep-going] [--expect CHECK]\n" \
    "       picket-sim --seed SEED [--dense] [--packets]\n" \
    "       picket-sim --scale GROUPS\n"

struct options {
    int64_t from, seeds, scale;
    bool trace, packets, keep_going, dense;
    const char *expect; /* succeed only if some seed fails this check */
};

static const char *const statistic_names[STATISTICS] = {
    "steps of the core",
    "faults",
    "acknowledged writes",
    "promotions",
    "switchovers checked",
    "failovers checked",
    "wipes of a demoted node checked",
    "salvages",
    "outages timed",
    "retirements, counted at each member",
};

/* Ready before each run, for a signal handler to write. */
static char replay[512];

static void report_crash(int signal_number)
{
    if (write(STDERR_FILENO, replay, strlen(replay)) >= 0)
        (void)raise(signal_number);
}

/* Settled, and still so a while later. Stock may sit out a tilt of 30 s and then two failover timeouts. */
static void settle(struct world *world)
{
    int64_t limit_us = world->now_us + (world->plan.stock ? 120 : 40) * SECOND;
    for (int settled = 0; settled < 4 && !world->failed_check;) {
        world_run(world, world->now_us + 700 * MS);
        const char *amiss = checks_unsettled(world);
        settled = amiss ? 0 : settled + 1;
        if (amiss && world->now_us > limit_us)
            world_fail(world, "settling", "long after the last fault, %s", amiss);
    }
}

static void run(struct world *world, bool dense)
{
    struct plan plan = plan_draw(world);
    if (dense)
        plan_make_dense(&plan);
    fleet_start(world, &plan);
    world_run(world, world->now_us + (plan.discover ? 5 * SECOND : random_between(world, 0, 2 * SECOND)));
    faults_start(world, random_between(world, 2 * SECOND, 12 * SECOND) + plan.spares * 5 * SECOND);
    world_run(world, world->faults_end_us);
    settle(world);
}

static void print_totals(int64_t seeds, int64_t failures, const int64_t *statistics)
{
    printf("%" PRId64 " seeds, %" PRId64 " failed, %.2f ms a seed\n", seeds, failures,
           (double)clock() * 1000 / CLOCKS_PER_SEC / (double)seeds);
    for (int i = 0; i < STATISTICS; i++)
        printf("%12" PRId64 " %s\n", statistics[i], statistic_names[i]);
}

static bool run_seeds(const char *program, const struct options *options)
{
    int64_t statistics[STATISTICS] = {};
    int64_t failures = 0;
    int64_t done = 0;
    bool caught = false;
    for (; done < options->seeds && !caught && (failures == 0 || options->keep_going); done++) {
        int64_t seed = options->from + done;
        text_format(replay, sizeof replay, "  replay: %s --seed %" PRId64 "%s\n", program, seed,
                    options->dense ? " --dense" : "");
        struct world *world = world_new((uint64_t)seed);
        world->trace = options->trace ? stdout : nullptr;
        world->trace_packets = options->packets;
        run(world, options->dense);
        if (world->failed_check) {
            printf("seed %" PRId64 " fails %s: %s\n%s", seed, world->failed_check, world->failure, replay);
            failures++;
            caught = options->expect && strcmp(options->expect, world->failed_check) == 0;
        }
        for (int i = 0; i < STATISTICS; i++)
            statistics[i] += world->statistics[i];
        fleet_free(world);
    }
    print_totals(done, failures, statistics);
    return options->expect ? caught : failures == 0;
}

static bool read_count(int64_t *count, int64_t most)
{
    return slice_to_integer(slice_of(optarg), count) && *count > 0 && *count <= most;
}

static bool read_option(int option, struct options *options)
{
    const int64_t most_seeds = INT64_MAX / 2;
    switch (option) {
    case 's':
        options->trace = true;
        options->seeds = 1;
        return read_count(&options->from, most_seeds);
    case 'f':
        return read_count(&options->from, most_seeds);
    case 'n':
        return read_count(&options->seeds, most_seeds);
    case 'g':
        return read_count(&options->scale, MAX_GROUPS);
    case 'p':
        options->packets = true;
        return true;
    case 'e':
        options->expect = optarg;
        options->keep_going = true;
        return true;
    case 'd':
        options->dense = true;
        return true;
    case 'k':
        options->keep_going = true;
        return true;
    default:
        return false;
    }
}

int main(int count, char **arguments)
{
    static const struct option known[] = {
        {"seed", required_argument, nullptr, 's'},
        {"from", required_argument, nullptr, 'f'},
        {"seeds", required_argument, nullptr, 'n'},
        {"scale", required_argument, nullptr, 'g'},
        {"packets", no_argument, nullptr, 'p'},
        {"expect", required_argument, nullptr, 'e'},
        {"keep-going", no_argument, nullptr, 'k'},
        {"dense", no_argument, nullptr, 'd'},
        {},
    };
    struct options options = {.from = 1, .seeds = 1000};
    bool understood = true;
    for (int option = 0; understood && (option = getopt_long(count, arguments, "", known, nullptr)) != -1;)
        understood = read_option(option, &options);
    if (!understood || optind < count) {
        (void)fputs(USAGE, stderr);
        return 2;
    }
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    struct sigaction on_crash = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
    sigaction(SIGABRT, &on_crash, nullptr);
    sigaction(SIGSEGV, &on_crash, nullptr);
    return (options.scale ? scale_run((int)options.scale) : run_seeds(arguments[0], &options)) ? 0 : 1;
}
