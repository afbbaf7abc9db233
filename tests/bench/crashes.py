"""Crashes the primary of one fleet again and again, and checks that nothing is lost and nothing grows."""

import argparse
import statistics
import sys
import time

from fleet import WARM_UP_S, Fleet, Group, Subscriber

from . import bed

# Memory grows until the history holds its 100 incidents of the group and has been compacted. Then it only wanders.
SETTLING_CRASHES = 200
MEMORY_SLACK_KIB = 128


def crash_once(group: Group, subscribers: list[Subscriber], number: int) -> float:
    """Returns the milliseconds until the last +switch-master, once the old primary is a replica in sync."""
    old = group.primary
    old.call("SADD", "crashes", number)
    group.wait_for_replication()
    killed = old.kill()
    switched = max(subscriber.wait("+switch-master", after=killed).time for subscriber in subscribers)
    group.wait_for_failover()
    old.start()
    group.wait_until_settled()
    return 1000 * (switched - killed)


def usage(group: Group) -> list[tuple[int, int]]:
    """Memory and descriptors of each supervisor: the least over a second, to miss a file that is being written."""
    readings = []
    for _ in range(10):
        time.sleep(0.1)
        readings.append([(each.anonymous_kib(), each.descriptors()) for each in group.supervisors])
    return [(min(kib for kib, _ in each), min(count for _, count in each)) for each in zip(*readings)]


def soak(fleet: Fleet, crashes: int) -> list[str]:
    """Returns what is wrong at the end."""
    group = fleet.group()
    subscribers = [fleet.subscribe(supervisor, "+switch-master") for supervisor in fleet.supervise(group)]
    time.sleep(WARM_UP_S)
    crashes += SETTLING_CRASHES
    times = []
    for number in range(1, crashes + 1):
        times.append(crash_once(group, subscribers, number))
        if number == SETTLING_CRASHES:
            before = usage(group)
        if number % 40 == 0:
            print(f"{number:4} crashes: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms, "
                  f"anonymous memory {[each.anonymous_kib() for each in group.supervisors]} KiB")

    faults = []
    for subscriber, (kib, descriptors), (kib_now, descriptors_now) in zip(subscribers, before, usage(group)):
        print(f"{subscriber.server}: from crash {SETTLING_CRASHES} to the end, anonymous memory {kib} to {kib_now} "
              f"KiB, descriptors {descriptors} to {descriptors_now}")
        if kib_now > kib + MEMORY_SLACK_KIB or descriptors_now > descriptors:
            faults.append(f"{subscriber.server} grew")
        if len(subscriber.events) != crashes:
            faults.append(f"{subscriber.server} announced {len(subscriber.events)} failovers")
    if group.primaries() != [group.primary]:
        faults.append(f"the primaries are {group.primaries()}")
    return faults + [f"{node} lacks writes" for node in group.nodes if node.call("SCARD", "crashes") != crashes]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/bench/soak", description=__doc__)
    parser.add_argument("--crashes", type=bed.positive, default=200,
                        help=f"after the first {SETTLING_CRASHES} (default 200)")
    bed.add_options(parser)
    options = parser.parse_args()
    print(bed.describe(options))
    with bed.new_fleet(options) as fleet:
        faults = soak(fleet, options.crashes)
    print("\n".join(faults) or "One primary and two replicas in sync, with every write. No Picket gained a descriptor "
          f"or more than {MEMORY_SLACK_KIB} KiB.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
