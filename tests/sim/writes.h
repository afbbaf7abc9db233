/* A server's data is the set of writes that it holds. Each write of a group has a number and makes one key. */
#pragma once

#include <stdint.h>

enum {
    WRITE_WORDS = 8,
    MAX_WRITES = WRITE_WORDS * 64,
};

struct writes {
    uint64_t words[WRITE_WORDS];
};

static inline void writes_add(struct writes *writes, int number)
{
    writes->words[number / 64] |= UINT64_C(1) << (number % 64);
}

static inline bool writes_has(const struct writes *writes, int number)
{
    return (writes->words[number / 64] >> (number % 64)) & 1;
}

static inline struct writes writes_union(struct writes a, struct writes b)
{
    for (int i = 0; i < WRITE_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}

static inline struct writes writes_minus(struct writes a, struct writes b)
{
    for (int i = 0; i < WRITE_WORDS; i++)
        a.words[i] &= ~b.words[i];
    return a;
}

static inline int writes_count(struct writes writes)
{
    int count = 0;
    for (int i = 0; i < WRITE_WORDS; i++)
        count += writes.words[i] ? __builtin_popcountll(writes.words[i]) : 0;
    return count;
}

/* The lowest number, or -1 if there is none. */
static inline int writes_first(struct writes writes)
{
    for (int i = 0; i < WRITE_WORDS; i++)
        if (writes.words[i])
            return i * 64 + __builtin_ctzll(writes.words[i]);
    return -1;
}

static inline bool writes_within(struct writes part, struct writes whole)
{
    return writes_first(writes_minus(part, whole)) < 0;
}
