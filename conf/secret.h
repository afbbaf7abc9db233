/* Values that stand in files of their own. */
#pragma once

#include "conf/config.h"

/* The file's text without its byte-order mark and its last line ends. Null if it is unreadable, empty or no text. */
char *secret_read(const char *path, struct error *error);

/* The secret that a row with SETTING_SECRET_FILE belongs to. */
struct secret *secret_of(const struct setting *setting, void *object);

/* Whether a webhook could be sent with this URL. The error does not quote it. */
bool secret_check_url(const char *url, struct error *error);
