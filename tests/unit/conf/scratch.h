/* A directory of files for one test, which is also its working directory. */
#pragma once

#include "tests/unit/unit.h"

#include "base/buffer.h"

/* Gives each test a new one, and removes it afterwards. */
void scratch_register(TCase *tests);

void scratch_write(const char *path, const char *text);
void scratch_write_bytes(const char *path, struct slice bytes);

/* Good until the next call. The data ends in a zero byte. */
struct slice scratch_read(const char *path);

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.1500s", part, text)
#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "\"%s\" is in: %.1500s", part, text)
