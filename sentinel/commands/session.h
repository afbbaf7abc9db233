/* How a connection begins and ends, and what it calls itself. */
#pragma once

#include "sentinel/commands/state.h"

/* The Redis release whose Sentinel commands are all here. Clients choose features by it. */
#define COMPATIBLE_VERSION "7.2.4"

/* Writes the error, naming `what`, unless the label can stand in a line of CLIENT LIST. */
bool session_check_label(struct call *call, struct slice label, const char *what);

/* An empty label clears the field. */
void session_set_label(char **field, struct slice label);
