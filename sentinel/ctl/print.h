/* Output for people. Control characters are escaped, so any text may be an argument. Lines are wrapped and coloured
 * only on a terminal. With --json, only print_json and warn write anything. */
#pragma once

#include "sentinel/ctl/ctl.h"

#include <stdio.h>

enum style {
    PLAIN,
    BOLD,
    GOOD,
    DOUBTFUL,
    BAD
};

bool on_terminal(void);

/* A paragraph. */
[[gnu::format(printf, 1, 2)]] void say(const char *format, ...);

/* The same after a label, under whose end further lines start. */
[[gnu::format(printf, 3, 4)]] void say_after(enum style style, const char *label, const char *format, ...);
void blank_line(void);

/* One line on standard error. */
[[gnu::format(printf, 1, 2)]] void warn(const char *format, ...);
void prompt(const char *question);

/* Indented on a terminal, and otherwise one line. */
void print_json(const json_t *value);

/* Columns fit their widest cell, and the last one wraps. */
struct table {
    size_t columns;
    const char *indent; /* may be null */
    struct buffer cells;
};

/* The headings are separated by blanks. */
struct table table_with(const char *headings);
[[gnu::format(printf, 3, 4)]] void cell(struct table *table, enum style style, const char *format, ...);

/* "-" for empty text. */
void text_cell(struct table *table, const char *text);

/* Prints it and frees it. */
void table_print(struct table *table);

/* Returned by value, so that they can stand in an argument list. */
struct phrase {
    char text[HOST_SIZE + 96];
};

struct phrase duration_phrase(int64_t ms);
struct phrase bytes_phrase(int64_t bytes);

/* "2027-01-05 10:15:00 UTC", from a report's time. */
struct phrase time_phrase(const char *time);

/* An address, and its zone in brackets if it has one. */
struct phrase place_phrase(const json_t *object, const char *address_key, const char *zone_key);

/* "s", unless there is one. */
const char *plural(int64_t count);
