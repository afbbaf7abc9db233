/* A fixture: a loop, a network, and an empty directory as the working one. */
#pragma once

#include "net/network.h"
#include "tests/unit/unit.h"

extern struct ev_loop *test_loop;
extern struct network *test_network;

void loop_set_up(void);
void loop_tear_down(void);

/* Sleeps until something happens, so a lost wake-up shows as the test's timeout. */
void loop_turn(void);

#define RUN_UNTIL(condition) \
    for (mark_point(); !(condition);) \
    loop_turn()
