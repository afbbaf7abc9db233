#pragma once

/* Watches that many groups at rest, then loses every primary and one Picket together. Prints the core's time and memory
 * for each group, and returns whether every group recovered with every check holding. */
bool scale_run(int groups);
