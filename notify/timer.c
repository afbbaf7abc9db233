#include "notify/timer.h"

#include "net/clock.h"

static ev_tstamp seconds_until(struct ev_loop *loop, int64_t at_ms)
{
    int64_t left_us = at_ms * 1000 - clock_now_us();
    if (left_us <= 0)
        return 0;
    ev_now_update(loop); /* libev counts from the start of the iteration */
    return (ev_tstamp)left_us / 1e6;
}

void timer_set(struct ev_loop *loop, ev_timer *timer, int64_t at_ms)
{
    ev_timer_stop(loop, timer);
    if (at_ms >= INT64_MAX / 1000)
        return;
    ev_timer_set(timer, seconds_until(loop, at_ms), 0);
    ev_timer_start(loop, timer);
}

void timer_advance(struct ev_loop *loop, ev_timer *timer, int64_t at_ms)
{
    if (ev_is_pending(timer) || at_ms >= INT64_MAX / 1000)
        return;
    if (!ev_is_active(timer) || seconds_until(loop, at_ms) < ev_timer_remaining(loop, timer))
        timer_set(loop, timer, at_ms);
}
