#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Appends it as one bulk, and takes over the reference. */
void reply_json(struct buffer *out, json_t *value);
