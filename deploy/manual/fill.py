#!/usr/bin/env python3
"""Prints a man page or a completion script, with each @NAME@ filled in from the programs' --help.

Usage: fill.py PICKET PICKETCTL TEMPLATE
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import Iterable

Pairs = list[tuple[str, str]]


def help_of(*argv: str) -> str:
    return subprocess.check_output([*argv, "--help"], text=True)


def pairs(pattern: str, text: str) -> Pairs:
    found: Pairs = re.findall(pattern, text, re.MULTILINE)
    if not found:
        sys.exit(f"fill.py: nothing in --help matches {pattern}")
    return found


def options_in(text: str) -> str:
    return " ".join(dict.fromkeys(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)", text)))


def escape(text: str) -> str:
    """For scdoc, where these mark up, and where some characters at the start of a line begin a list or a table."""
    return re.sub(r"([\\*_]|^[-.#;\[|\]:])", r"\\\1", text)


def definitions(items: Iterable[tuple[str, str]]) -> str:
    return "\n\n".join(f"*{escape(term)}*\n\t{escape(meaning)}" for term, meaning in items)


def prose(text: str) -> str:
    """Indented paragraphs keep their layout."""
    def paragraph(lines: str) -> str:
        return f"```\n{lines}\n```" if re.search("^ ", lines, re.MULTILINE) else escape(lines)

    return "\n\n".join(map(paragraph, text.strip("\n").split("\n\n")))


def picket_values(program: str) -> dict[str, str]:
    text = help_of(program)
    flags = pairs(r"^ +((?:-\w )?--\S+) +(.+)$", text)
    directives = pairs(r"^(\S.*)\n {4}(\S.*)$", text)
    return {
        "PICKET_FLAGS": definitions((names.replace(" ", ", "), meaning) for names, meaning in flags),
        "PICKET_DIRECTIVES": definitions(directives),
        "PICKET_OPTIONS": options_in(" ".join([names for names, _ in flags] + [f"--{line}" for line, _ in directives])),
    }


def picketctl_values(program: str) -> dict[str, str]:
    divider = "\nOptions for every command:\n"
    overview, common = help_of(program).split(divider)
    verbs = [verb for verb, _ in pairs(r"^  (?!picketctl)([a-z]+) +(.+)$", overview)]
    pages = {verb: help_of(program, verb).split(divider)[0].removeprefix("Usage: picketctl ") for verb in verbs}
    options, statuses = common.split("\nExit status: ")
    return {
        "COMMAND_PAGES": "\n\n".join(f"## {prose(page)}" for page in pages.values()),
        "COMMON_HELP": prose(options),
        "EXIT_STATUS": prose(statuses),
        "COMMANDS": " ".join(verbs),
        "COMMON_OPTIONS": options_in(common + " --help --version"),
        "COMMAND_OPTIONS": " ".join(f"{verb}:{option}" for verb in verbs for option in options_in(pages[verb]).split()),
    }


def main() -> None:
    picket, picketctl, template = sys.argv[1:]
    values = picket_values(picket) | picketctl_values(picketctl)
    print(re.sub("@([A-Z_]+)@", lambda name: values[str(name[1])], Path(template).read_text()), end="")


if __name__ == "__main__":
    main()
