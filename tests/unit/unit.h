/* Each test_*.c is one program: it defines unit_register, and main.c runs what that adds. */
#pragma once

#include <check.h>

void unit_register(TCase *tests);
