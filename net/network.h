/* What all connections on one loop share: the read buffer, the queue of writes and the queue of TLS handshakes. */
#pragma once

#include <ev.h>

struct network;

/* Writes go out from an ev_prepare watcher of the lowest priority, so what other prepare watchers write goes out in the
 * same turn of the loop. The program must ignore SIGPIPE. */
struct network *network_new(struct ev_loop *loop);
struct ev_loop *network_loop(const struct network *network);

/* Writes what the sockets will take now, as before an exit. Makes no callback. */
void network_flush(struct network *network);

/* Close every connection and listener first. */
void network_free(struct network *network);
