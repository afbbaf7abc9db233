/* For the targets that read files: a temporary directory, removed at exit, with a configuration and its state. */
#pragma once

#include "conf/config.h"

enum workplace_file {
    WORKPLACE_CONFIG,
    WORKPLACE_STATE,
    WORKPLACE_FILES
};

void workplace_write(enum workplace_file file, struct slice bytes);

/* Null if the configuration is refused. */
struct config *workplace_load(void);

/* Merges the state into config, and writes the export over the configuration. False if the state is refused. */
bool workplace_export(struct config *config);
