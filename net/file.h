/* Files that survive a crash. All of these block: call them at start-up or from a worker. Errors name the path, and
 * errno is left as the failing call set it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the whole file to out. A file longer than max_bytes is an error (EFBIG). */
bool file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *error);

/* Writes all of it at the descriptor's position. The path is for the message. */
bool file_write(int fd, const char *path, struct slice bytes, struct error *error);

/* Makes the creation, renaming or removal of this path durable. */
bool file_sync_parent(const char *path, struct error *error);

/* After a crash the path holds either the old contents or the new, and after success the new. A file that exists keeps
 * its mode, and its owner where that is allowed; a new one gets `mode`. A symbolic link is followed, not replaced. */
bool file_replace(const char *path, struct slice contents, unsigned mode, struct error *error);
