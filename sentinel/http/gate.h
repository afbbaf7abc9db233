/* The port's connections, before any HTTP. Each is relayed to a socket pair, so that it gets the very TLS of the main
 * port, with its paced handshakes and its reloads, and so that its limits hold whatever the parser is waiting for. */
#pragma once

#include "base/error.h"
#include "conf/config.h"
#include "net/network.h"

struct gate;
struct tls;

/* The callee owns fd, which carries one caller's plain bytes. */
typedef void gate_admitted(void *owner, int fd, bool is_local);

/* Listens on http-bind. tls is null for plain. Null on failure. */
struct gate *gate_open(struct network *network, const struct config *config, struct tls *tls, gate_admitted *admitted,
                       void *owner, struct error *error);

/* Null is allowed. */
void gate_close(struct gate *gate);
