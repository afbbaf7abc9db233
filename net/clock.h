/* The two clocks. Decide on the first; the second is only for showing. */
#pragma once

#include <stdint.h>

/* Never steps, and is at least 2^40, so that 0 can mean both "never" and "long ago". */
int64_t clock_now_ms(void);
int64_t clock_now_us(void);

/* Since 1970. */
int64_t clock_wall_ms(void);
