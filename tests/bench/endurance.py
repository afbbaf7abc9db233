"""Keeps many groups under client churn and repeated failovers, and checks that nothing grows or moves by itself."""

import argparse
import math
import random
import re
import socket
import statistics
import sys
import time
from typing import Sequence

from fleet import Fleet, Group, Supervisor
from fleet.fleet import ROOT
from fleet.wire import encode

from . import bed
from .estate import Estate

ROUND_S = 2
READINGS = 10
# The heap reaches its working size in the first part of the run.
SETTLING_SHARE = 0.3
MEMORY_SLACK = 1.1


def churn(supervisor: Supervisor, group: Group) -> None:
    """Clients that look up, subscribe, leave a request half sent, and go without reading."""
    requests = [encode("SENTINEL", "GET-MASTER-ADDR-BY-NAME", group), encode("SENTINEL", "MASTERS"),
                encode("HELLO", 3) + encode("PSUBSCRIBE", "*"), encode("SENTINEL", "REPLICAS", group)[:-5]]
    for request in requests * 5:
        with socket.create_connection(supervisor.address) as client:
            client.sendall(request)


def move_primary(group: Group, by_crash: bool) -> None:
    old = group.primary
    if by_crash:
        old.kill()
    else:
        random.choice(group.supervisors).call("SENTINEL", "FAILOVER", group.name)
    group.wait_for_failover()
    if by_crash:
        old.start()
    group.wait_until_settled()


def fill_history(groups: Sequence[Group]) -> None:
    """It is kept in memory, and until it is full a leak could hide in its growth."""
    limits = dict(re.findall(r"(MAX_\w+) = (\d+),", (ROOT / "notify/history.h").read_text()))
    for _ in range(min(int(limits["MAX_INCIDENTS_OF_GROUP"]), math.ceil(int(limits["MAX_INCIDENTS"]) / len(groups)))):
        for group in groups:
            group.supervisors[0].call("SENTINEL", "FAILOVER", group.name)
        for group in groups:
            group.wait_for_failover()
        for group in groups:
            group.wait_for_replication()


def endure(fleet: Fleet, groups: int, minutes: int) -> list[str]:
    """Returns what is wrong at the end."""
    estate = Estate(fleet, groups)
    supervisors = [estate.supervisor(fleet.programs.picket, estate.groups) for _ in range(3)]
    usage: list[list[tuple[int, int]]] = []
    with estate.running(supervisors):
        estate.wait_until_calm(supervisors)
        fill_history(estate.groups)
        estate.wait_until_calm(supervisors)
        subscribers = [fleet.subscribe(supervisor, "+switch-master") for supervisor in supervisors]
        moved: list[str] = []
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            group = random.choice(estate.groups)
            for supervisor in supervisors:
                churn(supervisor, group)
            move_primary(group, by_crash=len(moved) % 2 == 0)
            moved.append(group.name)
            time.sleep(ROUND_S)
            usage.append([(each.anonymous_kib(), each.descriptors()) for each in supervisors])
        faults = [f"{each.server} announced {len(each.events)} switches for {len(moved)} faults" for each in subscribers
                  if [event.message.split()[0] for event in each.events] != moved]

    print(f"{len(moved)} crashes and switchovers in {minutes} minutes")
    start = int(len(usage) * SETTLING_SHARE)
    for supervisor, readings in zip(supervisors, zip(*usage)):
        kib, descriptors = ([statistics.median(part[at:at + READINGS]) for at in (start, len(usage) - READINGS)]
                            for part in zip(*readings))
        print(f"{supervisor}: from fault {start} to the end, anonymous memory {kib[0]:.0f} to {kib[1]:.0f} KiB, "
              f"descriptors {descriptors[0]:.0f} to {descriptors[1]:.0f}")
        if kib[1] > MEMORY_SLACK * kib[0] or descriptors[1] > descriptors[0]:
            faults.append(f"{supervisor} grew")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/bench/endure", description=__doc__)
    parser.add_argument("--groups", type=bed.positive, default=100, help="default 100")
    parser.add_argument("--minutes", type=bed.positive, default=30, help="default 30")
    bed.add_options(parser)
    options = parser.parse_args()
    print(bed.describe(options))
    with bed.new_fleet(options) as fleet:
        faults = endure(fleet, options.groups, options.minutes)
    print("\n".join(faults) or "One switch for each fault and no other, and no growth.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
