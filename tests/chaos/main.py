"""Runs real servers in network namespaces under seeded faults, and accounts for every acknowledged write."""

import argparse
import random
import shutil
import sys
import time
from pathlib import Path

from bench.bed import add_options, positive
from fleet import PICKET, STOCK, Fleet, Programs

from .audit import Audit
from .faults import KINDS, Fault
from .site import Site
from .workloads import Workloads

PERSISTENCE: dict[str, list[str]] = {"none": [], "snapshots": ["save 1 1"], "append-only": ["appendonly yes"]}
WRITE_PAUSE_S = 0.01


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/chaos/run", description=__doc__)
    parser.add_argument("--faults", type=positive, default=500, help="how many (default 500)")
    parser.add_argument("--seed", type=positive, default=random.randrange(1, 1_000_000), help="default: any")
    parser.add_argument("--stock", dest="kind", action="store_const", const=STOCK, default=PICKET,
                        help="supervise with redis-sentinel")
    parser.add_argument("--only", action="append", choices=KINDS, help="this kind of fault; repeatable")
    parser.add_argument("--persistence", choices=PERSISTENCE, default="none", help="of the nodes (default none)")
    parser.add_argument("--down-after", type=positive, default=500, metavar="MS", help="default 500")
    add_options(parser)
    parser.set_defaults(directory=Path("build/chaos"))
    return parser.parse_args()


def run_faults(site: Site, workloads: Workloads, audit: Audit, options: argparse.Namespace) -> tuple[int, int]:
    """Returns how many faults passed and failed. One that the group does not recover from ends the run."""
    failed = 0
    for number in range(1, options.faults + 1):
        fault = Fault(site, workloads.writes, audit, f"{options.seed}/{number}")
        began = time.strftime("%H:%M:%S")
        audit.begin_fault()
        stuck = False
        try:
            fault.run(options.only or list(KINDS))
            problems = audit.check(fault.planned)
        except TimeoutError as error:
            problems, stuck = [str(error)], True
        print(f"{number:4} {began} {', '.join(fault.story)}", *(f"\n     FAILED: {each}" for each in problems),
              flush=True)
        failed += bool(problems)
        if stuck:
            break
    return number - failed, failed


def report(site: Site, workloads: Workloads, audit: Audit) -> None:
    places = {"present on every node": audit.present, f"in {len(audit.files)} salvage files": audit.salvaged,
              "lost with a crashed primary before any replica had them": audit.lost_in_crashes,
              "lost otherwise": audit.unaccounted}
    print(f"\n{audit.acknowledged.bit_count():9,} writes were acknowledged")
    for place, writes in places.items():
        print(f"{writes.bit_count():9,} {place}")
    print(f"{site.group.supervisors[0].log().count(' +switch-master '):9,} changes of primary")
    print(f"{workloads.holds:9,} holds of the lock, {len(workloads.double_holds)} of them while another held it")
    print(f"{workloads.reads:9,} reads of the cache, {len(workloads.wrong_reads)} of them missing or out of date")


def main() -> int:
    options = parse()
    directory = (options.directory / f"{options.kind}-{options.seed}").absolute()
    shutil.rmtree(directory, ignore_errors=True)
    print(f"Seed {options.seed}, logs in {directory}", flush=True)
    began = time.monotonic()
    with Fleet(directory, Programs(options.picket.absolute(), options.servers.absolute())) as fleet:
        site = Site(fleet, options.kind, options.down_after, PERSISTENCE[options.persistence])
        with Workloads(site.group, options.seed, WRITE_PAUSE_S, timeout_s=2 * site.down_after_s) as workloads:
            audit = Audit(site, workloads)
            passed, failed = run_faults(site, workloads, audit, options)
        report(site, workloads, audit)
    print(f"\nSeed {options.seed} took {time.monotonic() - began:.0f} s\n{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
