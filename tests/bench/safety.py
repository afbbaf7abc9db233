"""What a fault costs in data, and two datacenters. The fleet is that of failover.py unless a row says otherwise."""

import random
import time
from contextlib import suppress
from functools import partial
from typing import Callable, Sequence

from fleet import PICKET, STOCK, WARM_UP_S, Fleet, Group, Node, Writer, holds_for, wait_for
from fleet.datacenters import Datacenters
from fleet.wire import OK, Wire

from .failover import at_rest, last_switch, outcome
from .row import PATIENCE_S, Row

KEYS = 1000
ROUND_TRIP_MS = 20
# Sentinel makes a second primary a replica after 8 s, at the next INFO, which comes every 10 s.
CONVERSION_S = 25


def settle(group: Group) -> None:
    with outcome():
        wait_for(lambda: group.primaries() == [group.agreed_primary()], "one primary", PATIENCE_S)
        group.wait_until_settled(PATIENCE_S)


def salvaged(fleet: Fleet, group: Group) -> list[Node]:
    return [fleet.restore(path) for path in group.salvage_files()]


def switch_over(fleet: Fleet, kind: str, *mode: str) -> tuple[Group, Writer, float]:
    group, subscribers = at_rest(fleet, kind)
    writer = fleet.writer(group, pause_s=0.001)
    ordered = time.monotonic()
    group.supervisors[0].call("SENTINEL", "FAILOVER", group.name, *mode)
    last_switch(subscribers)
    settle(group)
    writer.wait_for_writes()
    writer.close()
    return group, writer, ordered


def switchover_loss(fleet: Fleet, kind: str) -> float:
    group, writer, _ = switch_over(fleet, kind)
    return len(writer.missing_from(group.primary))


def switchover_gap(fleet: Fleet, kind: str, mode: Sequence[str] = ()) -> float:
    _, writer, ordered = switch_over(fleet, kind, *mode)
    stalled, resumed = writer.longest_gap(ordered)
    return 1000 * (resumed - stalled)


def empty_restart(fleet: Fleet, kind: str) -> float:
    group, _ = at_rest(fleet, kind)
    keys = group.primary.fill("key", KEYS)
    group.wait_for_replication()
    group.primary.kill()
    group.primary.erase_files()
    group.primary.start()
    settle(group)
    return len(keys - group.primary.keys())


def best_is_behind(fleet: Fleet, kind: str) -> float:
    group, subscribers = at_rest(fleet, kind)
    old, best, ahead = group.nodes
    best.call("CONFIG", "SET", "replica-priority", 1)
    best.cut_link()
    keys = old.fill("key", KEYS)
    wait_for(lambda: ahead.keys() == keys, "the writes to reach one replica")
    old.freeze()
    best.mend_link()
    old.kill()
    last_switch(subscribers)
    settle(group)
    return len(keys - group.primary.keys())


def write_until_refused(client: Wire, prefix: str) -> list[tuple[str, float]]:
    """The keys that were acknowledged, one a millisecond, and when."""
    written: list[tuple[str, float]] = []
    deadline = time.monotonic() + PATIENCE_S
    with outcome(), suppress(ConnectionError):
        while client.call("SET", key := f"{prefix}:{len(written)}", "x") == OK:
            written.append((key, time.monotonic()))
            if time.monotonic() > deadline:
                raise TimeoutError("it is still writable")
            time.sleep(0.001)
    return written


def frozen_wakes(fleet: Fleet, kind: str) -> float:
    group, subscribers = at_rest(fleet, kind)
    client = fleet.wire(group.primary)
    client.call("PING")
    group.primary.freeze()
    last_switch(subscribers)
    time.sleep(1 + random.random())
    group.primary.thaw()
    return len(write_until_refused(client, "woken"))


def datacenters_at_rest(fleet: Fleet, kind: str) -> Datacenters:
    sites = Datacenters(fleet, kind, ROUND_TRIP_MS)
    time.sleep(WARM_UP_S + random.random())
    return sites


def heal(fleet: Fleet, kind: str) -> tuple[Group, set[str], float]:
    """The keys that A's primary acknowledged after the partition began, and for how long after it ended."""
    sites = datacenters_at_rest(fleet, kind)
    old = sites.group.primary
    subscribers = [fleet.subscribe(supervisor) for supervisor in sites.group.supervisors[1:]]
    sites.separate()
    keys = old.fill("apart", KEYS)
    last_switch(subscribers)
    time.sleep(3 + random.random())
    client = fleet.wire(old)
    # Taken first, so the figure includes the few milliseconds that nft needs to start.
    healed = time.monotonic()
    sites.network.heal()
    written = write_until_refused(client, "healed")
    return sites.group, keys | {key for key, _ in written}, written[-1][1] - healed if written else 0


def heal_fence(fleet: Fleet, kind: str) -> float:
    return 1000 * heal(fleet, kind)[2]


def heal_loss(fleet: Fleet, kind: str) -> float:
    group, keys, _ = heal(fleet, kind)
    settle(group)
    return len(keys.difference(*(node.keys() for node in [group.primary, *salvaged(fleet, group)])))


def stranger(fleet: Fleet, kind: str, has_replica: bool) -> float:
    group, _ = at_rest(fleet, kind)
    node = group.replicas[0]
    node.kill()
    node.erase_files()
    node.config = [line for line in node.config if not line.startswith("replicaof")]
    node.write_config()
    node.start()
    keys = node.fill("theirs", KEYS)
    if has_replica:
        fleet.node(replica_of=node)
    with suppress(AssertionError):
        holds_for(lambda: not node.follows(group.primary), "it is left alone", CONVERSION_S)
    # One with replicas has to keep its keys, and a copy is not enough.
    return len(keys.difference(*(each.keys() for each in [node, *([] if has_replica else salvaged(fleet, group))])))


def distant_crash(fleet: Fleet, kind: str) -> float:
    sites = datacenters_at_rest(fleet, kind)
    subscribers = [fleet.subscribe(supervisor) for supervisor in sites.group.supervisors]
    killed = sites.group.primary.kill()
    return 1000 * (last_switch(subscribers) - killed)


def loss(name: str, title: str, measure: Callable[[Fleet, str], float], at_most: int = 0) -> Row:
    return Row(name, title, measure, unit="", at_most=at_most, every_run=True, overlapping=(STOCK, PICKET))


ROWS = [
    loss("switchover", "Writes lost in SENTINEL FAILOVER", switchover_loss),
    Row("gap", "Longest gap between writes in it", switchover_gap, at_most=20, overlapping=(STOCK,)),
    Row("coordinated", "That gap, against Valkey's COORDINATED", partial(switchover_gap, mode=["COORDINATED"]),
        ratio=20, needs_valkey=True),
    loss("empty-restart", f"Keys of {KEYS:,} lost when the primary restarts empty", empty_restart),
    loss("best-behind", f"Writes of {KEYS:,} lost when the best priority lags", best_is_behind),
    loss("wake", "Writes that a replaced primary takes on waking", frozen_wakes, at_most=1),
    Row("heal-fence", "A's primary is writable after a partition heals", heal_fence, at_most=500, every_run=True,
        overlapping=(STOCK, PICKET)),
    loss("heal-loss", "Its writes that are in no node and no file", heal_loss),
    loss("stranger", f"Keys of {KEYS:,} wiped from a stranger with a replica", partial(stranger, has_replica=True)),
    loss("lone-stranger", f"Keys of {KEYS:,} not saved from one without", partial(stranger, has_replica=False)),
    Row("distant-crash", f"kill -9 with {ROUND_TRIP_MS} ms between the datacenters", distant_crash, at_most=250,
        overlapping=(STOCK,)),
]
