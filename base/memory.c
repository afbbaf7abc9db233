#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *memory_checked(void *block)
{
    if (!block) {
        fputs("picket: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *memory_new(size_t size)
{
    return memory_checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return memory_checked(reallocarray(block, count ? count : 1, size));
}

char *memory_copy_text(const char *text)
{
    return text ? memory_checked(strdup(text)) : nullptr;
}

char *memory_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_checked(length < 0 ? nullptr : text);
}
