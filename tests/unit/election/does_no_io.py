#!/usr/bin/python3
"""Fails unless all that the given libraries need from outside is on a short list of functions that do no I/O."""

import re
import subprocess
import sys

# A list of what is allowed, so that a new way to reach a socket, a file, a clock or libev cannot slip by.
ALLOWED = re.compile(r"""
    (__)?(
        mem(chr|cmp|cpy|mem|move|set) | bcmp | str(chr|cmp|cpy|cspn|dup|len|n?casecmp|ncmp|nlen|rchr|spn|str) |
        v?snprintf | vasprintf | malloc | calloc | realloc(array)? | free | qsort | inet_pton |
        abort | exit | assert_fail | stack_chk_fail | ctype_(b|tolower)_loc
    )(_chk)? |
    _GLOBAL_OFFSET_TABLE_ | __(asan|ubsan|sanitizer|sancov|gcov)_.* | __(start|stop)_.*
""", re.VERBOSE)


def symbols(library, which):
    listing = subprocess.run(["nm", which, "--format=just-symbols", library],
                             check=True, capture_output=True, text=True)
    return set(listing.stdout.split())


def main(core, base):
    needed = symbols(core, "-u") - symbols(core, "--defined-only")
    if not needed:
        sys.exit(f"nm lists no undefined symbol in {core}")
    forbidden = sorted(name for name in needed - symbols(base, "--defined-only") if not ALLOWED.fullmatch(name))
    if forbidden:
        sys.exit("election/ must do no I/O, but it uses: " + ", ".join(forbidden))


if __name__ == "__main__":
    main(*sys.argv[1:])
