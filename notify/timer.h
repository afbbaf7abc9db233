/* libev's timers, set by a time on clock_now_ms. */
#pragma once

#include <ev.h>
#include <stdint.h>

static inline int64_t earliest(int64_t a_ms, int64_t b_ms)
{
    return a_ms < b_ms ? a_ms : b_ms;
}

/* It fires once, and not before that millisecond has begun. A time in the past means at once; INT64_MAX stops it. */
void timer_set(struct ev_loop *loop, ev_timer *timer, int64_t at_ms);

/* The same, unless it is going to fire sooner. */
void timer_advance(struct ev_loop *loop, ev_timer *timer, int64_t at_ms);
