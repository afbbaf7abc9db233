#include "base/glob.h"

#include <ctype.h>

static int take_byte(struct slice *pattern, bool fold)
{
    int byte = (unsigned char)pattern->data[0];
    *pattern = slice_after(*pattern, 1);
    return fold ? tolower(byte) : byte;
}

static bool take_if(struct slice *pattern, char byte)
{
    if (pattern->length == 0 || pattern->data[0] != byte)
        return false;
    *pattern = slice_after(*pattern, 1);
    return true;
}

static bool take_escape(struct slice *pattern)
{
    return pattern->length >= 2 && take_if(pattern, '\\');
}

/* A class that is never closed runs to the end of the pattern. */
static bool take_class(struct slice *pattern, int byte, bool fold)
{
    bool negated = take_if(pattern, '^');
    bool found = false;
    while (pattern->length > 0 && !take_if(pattern, ']')) {
        bool escaped = take_escape(pattern);
        int first = take_byte(pattern, fold);
        int last = !escaped && pattern->length >= 2 && take_if(pattern, '-') ? take_byte(pattern, fold) : first;
        found |= (byte >= first && byte <= last) || (byte >= last && byte <= first);
    }
    return found != negated;
}

/* Takes one element other than a star, and says whether the byte fits it. */
static bool take_element(struct slice *pattern, int byte, bool fold)
{
    if (take_if(pattern, '?'))
        return true;
    if (take_if(pattern, '['))
        return take_class(pattern, byte, fold);
    take_escape(pattern);
    return take_byte(pattern, fold) == byte;
}

/* On a mismatch only the latest star needs to take one more byte: it can absorb whatever an earlier star could. */
static bool matches(struct slice pattern, struct slice text, bool fold)
{
    struct slice star_pattern = {};
    struct slice star_text = {};
    for (;;) {
        if (take_if(&pattern, '*')) {
            star_pattern = pattern;
            star_text = text;
        } else if (text.length == 0) {
            return pattern.length == 0;
        } else if (pattern.length == 0 || !take_element(&pattern, take_byte(&text, fold), fold)) {
            if (star_text.length == 0)
                return false;
            pattern = star_pattern;
            text = star_text = slice_after(star_text, 1);
        }
    }
}

bool glob_matches(struct slice pattern, struct slice text)
{
    return matches(pattern, text, false);
}

bool glob_matches_nocase(struct slice pattern, struct slice text)
{
    return matches(pattern, text, true);
}
