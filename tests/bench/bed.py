"""Where a measurement runs, and the options that choose it."""

import argparse
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from fleet import Fleet, Programs


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--picket", type=Path, default=Programs.picket, help="the picket program to measure")
    parser.add_argument("--servers", type=Path, default=Programs.servers, metavar="DIR",
                        help="the directory of redis-server and redis-sentinel")
    # Not the temporary directory: that is often in memory, where syncing a vote costs nothing.
    parser.add_argument("--directory", type=Path, default=Path("build/bench"), help="where the servers keep files")


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'must be 1 or more, found "{text}"')
    return int(text)


@contextmanager
def new_fleet(options: argparse.Namespace) -> Iterator[Fleet]:
    options.directory.mkdir(parents=True, exist_ok=True)
    programs = Programs(options.picket.absolute(), options.servers.absolute())
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        with Fleet(Path(directory).absolute(), programs) as fleet:
            try:
                yield fleet
            except Exception as error:
                raise RuntimeError(f"{error}\n{fleet.logs(30)}") from error


def describe(options: argparse.Namespace, others: Sequence[Path] = ()) -> str:
    def output(*argv: object) -> str:
        return subprocess.check_output([str(word) for word in argv], text=True).strip()

    options.directory.mkdir(parents=True, exist_ok=True)
    models = [line.split(": ")[1] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    programs = [options.picket.absolute(), options.servers / "redis-sentinel", *others]
    versions = "\n".join(output(program, "--version").split(" sha=")[0] for program in programs)
    return (f"{versions}\n"
            f"{len(os.sched_getaffinity(0))} cores ({models[0] if models else os.uname().machine}), load "
            f"{os.getloadavg()[0]:.1f}, files on {output('findmnt', '-nfo', 'FSTYPE', '-T', options.directory)}")
