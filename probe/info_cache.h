/* Keeps INFO replies byte for byte in about a third of their size: the fields' names are stored once for all nodes. */
#pragma once

#include "base/buffer.h"

/* All zeros is empty. */
struct info_names {
    struct info_name *by_text;
    struct info_name **by_number;
    size_t count;
};

/* Replaces what packed holds. Its data is not null afterwards. */
void info_pack(struct info_names *names, struct slice text, struct buffer *packed);
void info_unpack(const struct info_names *names, struct slice packed, struct buffer *out);
void info_names_free(struct info_names *names);
