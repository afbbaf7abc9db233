#include "net/clock.h"

#include <time.h>

constexpr int64_t ORIGIN_US = (INT64_C(1) << 40) * 1000;

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
    return clock_now_us() / 1000;
}

/* Unlike CLOCK_MONOTONIC this clock runs on while the machine is suspended, so no lease outlives a suspension. */
int64_t clock_now_us(void)
{
    return ORIGIN_US + read_us(CLOCK_BOOTTIME);
}

int64_t clock_wall_ms(void)
{
    return read_us(CLOCK_REALTIME) / 1000;
}
