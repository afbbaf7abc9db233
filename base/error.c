#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *error, const char *format, ...)
{
    struct error next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *error = next;
    return false;
}
