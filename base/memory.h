/* Allocation that cannot fail. Every size is bounded before it gets here, so running out of memory aborts. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For what a library allocated. */
[[gnu::returns_nonnull]] void *memory_checked(void *block);
/* Zeroed. */
[[gnu::returns_nonnull]] void *memory_new(size_t size);
[[gnu::returns_nonnull]] void *memory_resize(void *block, size_t count, size_t size);
/* Null stays null. */
char *memory_copy_text(const char *text);
[[gnu::returns_nonnull, gnu::format(printf, 1, 2)]] char *memory_format(const char *format, ...);
