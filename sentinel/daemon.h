/* Joins the core to the network, the disk and the notifiers, and runs the loop. */
#pragma once

#include "sentinel/process.h"

/* Returns true after SIGTERM, SIGINT or SHUTDOWN, and false if it could not start. */
bool daemon_run(struct config *config, bool observe, struct process *process, struct error *error);
