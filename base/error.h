/* The one way to fail: return false and say what failed, why, and what to do about it. */
#pragma once

struct error {
    char message[512];
};

/* Fills the message, cut to fit, and returns false. The old message may be one of the arguments. */
[[gnu::format(printf, 2, 3)]] bool error_set(struct error *error, const char *format, ...);
