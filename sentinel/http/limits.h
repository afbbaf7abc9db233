/* docs/limits.md states each. */
#pragma once

enum {
    WEB_MAX_CONNECTIONS = 64,
    WEB_MAX_STREAMS = 16,
    WEB_REQUEST_BYTES = 32 << 10,
    WEB_PATIENCE_S = 10,
    WEB_EVENTS_KEPT = 4096,

    /* libmicrohttpd may hold some that the gate has already closed. */
    WEB_MAX_INNER_CONNECTIONS = WEB_MAX_CONNECTIONS + 2 * WEB_MAX_STREAMS,

    /* The gate's two for each connection, libmicrohttpd's one, and the listeners. */
    WEB_DESCRIPTORS = 2 * WEB_MAX_CONNECTIONS + WEB_MAX_INNER_CONNECTIONS + 20,
};
