"""Starts a Redis primary, two replicas and three Pickets on loopback, kills the primary, and shows what follows."""

import argparse
import shlex
import signal
import sys
import tempfile
import time
from pathlib import Path

from fleet import WARM_UP_S, ShippedDatacenters, Fleet, Group, Programs, Server, Subscriber, Supervisor, wait_for

SHOWN = {"+sdown", "+odown", "+elected-leader", "+promoted-slave", "+switch-master", "+failover-end"}


def show_failover(fleet: Fleet) -> tuple[Group, Subscriber]:
    webhook = fleet.webhook_receiver()
    group = fleet.group()
    fleet.supervise(group, config=[f"sentinel webhook demo {webhook.url}"])
    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    old = group.primary
    print(f"\nPrimary on port {old.port}, replicas on {' and '.join(str(node.port) for node in group.replicas)}.")
    print(f"Pickets on {', '.join(str(each.port) for each in group.supervisors)}: quorum 2, down-after 5 s.")
    print("A redis-py client is writing through them.\n", flush=True)
    writer = fleet.writer(group, pause_s=0.001)
    time.sleep(WARM_UP_S)

    killed = old.kill()
    switched = max(subscriber.wait("+switch-master").time for subscriber in subscribers)
    delivery = webhook.wait()
    new = group.wait_for_failover()
    writer.wait_for_writes()
    group.wait_until_settled()
    writer.close()

    stalled, resumed = writer.longest_gap(killed)
    timeline = [(killed, "demo", f"kill -9 of the primary on {old.port}"),
                (delivery.time, "webhook", delivery.body.decode().strip()),
                (resumed, "client", f"a write is acknowledged by {new.port}")]
    timeline += [(event.time, f"picket {subscriber.server.port}", f"{event.channel} {event.message}")
                 for subscriber in subscribers for event in subscriber.events if event.channel in SHOWN]
    for when, who, what in sorted(timeline):
        print(f"{(when - killed) * 1000:8.1f} ms  {who:12}  {what}")
    print(f"\nAll three Pickets announced the new primary {(switched - killed) * 1000:.1f} ms after the crash.")
    print(f"The client could not write for {(resumed - stalled) * 1000:.1f} ms. Of its "
          f"{len(writer.acknowledged)} acknowledged writes, {len(writer.missing_from(new))} went with the old primary.")
    return group, subscribers[0]


def show_two_datacenters(fleet: Fleet) -> tuple[Group, Subscriber]:
    def picketctl(supervisor: Supervisor, *words: str) -> None:
        outcome = fleet.ctl(supervisor, timeout_s=1 if words[0] == "status" else 10)(*words, status=None)
        print(f"\n$ picketctl -h {supervisor.host.address} -p {supervisor.port} {' '.join(words)}")
        print(outcome.out + outcome.err, end="", flush=True)

    def scene(title: str) -> None:
        print(f"\n=== {title} ".ljust(80, "="), flush=True)

    sites = ShippedDatacenters(fleet)
    group, home = sites.group, sites.group.primary
    in_a, in_b, _ = group.supervisors
    scene("A has the primary and one Picket; B has two replicas and two Pickets")
    picketctl(in_b, "status", "main")

    scene("A is lost: its processes are frozen, so it falls silent")
    for server in sites.a:
        server.freeze()
    group.wait_for_failover()
    group.wait_until_settled()
    picketctl(in_b, "status", "main")

    scene("A is back, and its node rejoins as a replica")
    for server in sites.a:
        server.thaw()
    group.wait_until_settled()
    picketctl(in_b, "explain", "main")

    scene("Failback, while a client writes")
    writer = fleet.writer(group, pause_s=0.001)
    picketctl(in_b, "failback", "main")
    assert group.wait_for_failover() is home, "the primary did not return to A"
    writer.wait_for_writes()
    writer.close()
    print(f"Of the client's {len(writer.acknowledged)} acknowledged writes, {len(writer.missing_from(home))} are gone.")
    group.wait_until_settled()

    scene("B is lost: the primary serves on, but could not be replaced")
    subscriber = fleet.subscribe(in_a)
    for server in sites.b:
        server.freeze()
    subscriber.wait("+no-majority")
    wait_for(lambda: all("s_down" in each["flags"] for each in in_a.replicas(group)), "B's replicas to be seen down")
    picketctl(in_a, "status", "main")
    print(f"\nA write to the primary is answered with {home.call('SET', 'demo', 'on')}.")
    for server in sites.b:
        server.thaw()
    return group, subscriber


def keep(fleet: Fleet, group: Group, subscriber: Subscriber) -> None:
    """Shows events until interrupted, and restarts whatever the user kills."""
    def cli(server: Server) -> str:
        password = f"REDISCLI_AUTH={shlex.quote(server.password)} " if server.password else ""
        host = "" if server.host.address == "127.0.0.1" else f"-h {server.host.address} "
        return f"{password}redis-cli {host}-p {server.port}"

    print(f"""
The fleet stays up until Ctrl-C, and restarts a process 3 s after it dies. Its files are in {fleet.directory}. Try:
    {cli(subscriber.server)} SENTINEL MASTER {group}
    {cli(subscriber.server)} SENTINEL FAILOVER {group}
    {cli(group.primary)} SHUTDOWN
""", flush=True)
    shown = len(subscriber.events)
    dead_since: dict[str, float] = {}
    try:
        while True:
            for event in subscriber.events[shown:]:
                print(f"{event.channel} {event.message}", flush=True)
                shown += 1
            for server in [*group.nodes, *group.supervisors]:
                if not server.running:
                    server.wait_exit()
                    if time.monotonic() - dead_since.setdefault(server.name, time.monotonic()) > 3:
                        del dead_since[server.name]
                        server.start()
                        print(f"Restarted {server}.", flush=True)
                        if server is subscriber.server:
                            subscriber, shown = fleet.subscribe(server), 0
            time.sleep(0.1)
    except KeyboardInterrupt:
        print()


def main() -> int:
    parser = argparse.ArgumentParser(prog="deploy/demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the fleet up to play with, until Ctrl-C")
    parser.add_argument("--two-datacenters", action="store_true",
                        help="play deploy/two-datacenters instead: A lost, A back, failback, B lost")
    parser.add_argument("--picket", type=Path, default=Programs.picket, help="the picket program to show")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="picket-demo-") as directory:
        with Fleet(Path(directory), Programs(options.picket.absolute())) as fleet:
            try:
                group, subscriber = (show_two_datacenters if options.two_datacenters else show_failover)(fleet)
            except KeyboardInterrupt:
                return 130
            except (AssertionError, TimeoutError) as error:
                print(f"{fleet.logs(20)}\nThe failover did not work: {error}", file=sys.stderr)
                return 1
            if options.keep:
                keep(fleet, group, subscriber)
    return 0


if __name__ == "__main__":
    sys.exit(main())
