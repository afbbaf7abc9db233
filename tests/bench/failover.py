"""How long one group is without a primary: three supervisors, quorum 2, down-after 5 s, otherwise the defaults."""

import random
import time
from contextlib import contextmanager
from functools import partial
from typing import Iterator, Sequence

from fleet import PICKET, STOCK, WARM_UP_S, Fleet, Group, Subscriber

from .row import PATIENCE_S, Row, Unfinished

# Longer than ten times down-after, past which Sentinel rules out a replica whose link is down.
LONG_AFTER_S = 60


def at_rest(fleet: Fleet, kind: str, node_config: Sequence[str] = ()) -> tuple[Group, list[Subscriber]]:
    """A settled group with a subscriber on each supervisor, at a random point of the ping period."""
    group = fleet.group(config=node_config)
    subscribers = [fleet.subscribe(supervisor) for supervisor in fleet.supervise(group, kinds=[kind] * 3)]
    time.sleep(WARM_UP_S + random.random())
    return group, subscribers


@contextmanager
def outcome() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise Unfinished() from error


def last_switch(subscribers: Sequence[Subscriber]) -> float:
    with outcome():
        return max(subscriber.wait("+switch-master", timeout_s=PATIENCE_S).time for subscriber in subscribers)


def crash(fleet: Fleet, kind: str, node_config: Sequence[str] = ()) -> float:
    group, subscribers = at_rest(fleet, kind, node_config)
    killed = group.primary.kill()
    return 1000 * (last_switch(subscribers) - killed)


def crash_with_tls(fleet: Fleet, kind: str) -> float:
    fleet.use_tls()
    return crash(fleet, kind)


def webhook(fleet: Fleet, kind: str) -> float:
    """Sentinel has no webhooks, so its notification script makes the request."""
    receiver, group = fleet.webhook_receiver(), fleet.group()
    script = fleet.directory / "notify"
    script.write_text(f'#!/bin/bash\n[[ $1 == +switch-master ]] || exit 0\nexec 3<>/dev/tcp/127.0.0.1/{receiver.port}\n'
                      r"printf 'POST / HTTP/1.0\r\nContent-Length: 18\r\n\r\nfailover.completed' >&3; cat <&3")
    script.chmod(0o700)
    line = f"webhook ops {receiver.url}" if kind == PICKET else f"notification-script {group} {script}"
    supervisors = fleet.supervise(group, kinds=[kind] * 3, config=[f"sentinel {line}"])
    subscribers = [fleet.subscribe(supervisor) for supervisor in supervisors]
    time.sleep(WARM_UP_S + random.random())
    group.primary.kill()
    with outcome():
        first = min(each.wait("+switch-master", timeout_s=PATIENCE_S).time for each in subscribers)
        return 1000 * (receiver.wait("failover.completed", PATIENCE_S).time - first)


def write_outage(fleet: Fleet, kind: str) -> float:
    group, subscribers = at_rest(fleet, kind)
    writer = fleet.writer(group, pause_s=0.001)
    killed = group.primary.kill()
    last_switch(subscribers)
    with outcome():
        writer.wait_for_writes(timeout_s=PATIENCE_S)
    stalled, resumed = writer.longest_gap(killed)
    return 1000 * (resumed - stalled)


def silence(fleet: Fleet, kind: str, from_quorum: bool) -> float:
    group, subscribers = at_rest(fleet, kind)
    frozen = group.primary.freeze()
    switched = last_switch(subscribers)
    seen_down = sorted(event.time for each in subscribers for event in each.find("+sdown", f"master {group}")[:1])
    return 1000 * (switched - (seen_down[1] if from_quorum else frozen))


def leader_dies(fleet: Fleet, kind: str, moment: str) -> float:
    group, subscribers = at_rest(fleet, kind)
    for supervisor in group.supervisors:
        supervisor.call("SENTINEL", "SIMULATE-FAILURE", moment)
    killed = group.primary.kill()
    while all(supervisor.running for supervisor in group.supervisors):
        if time.monotonic() > killed + PATIENCE_S:
            raise Unfinished()
        time.sleep(0.002)
    died = time.monotonic()
    for supervisor in group.supervisors:
        if supervisor.running:
            # Every call first clears the flags, and "help" sets none.
            supervisor.call("SENTINEL", "SIMULATE-FAILURE", "help")
        else:
            supervisor.wait_exit()
    switched = last_switch([each for each in subscribers if each.server.running])
    with outcome():
        group.wait_for_failover(PATIENCE_S)
    assert group.primaries() == [group.primary]
    return 1000 * (switched - died)


def late_start(fleet: Fleet, kind: str) -> float:
    group, _ = at_rest(fleet, kind)
    for supervisor in group.supervisors:
        supervisor.stop()
    group.primary.kill()
    time.sleep(LONG_AFTER_S)
    started = time.monotonic()
    for supervisor in group.supervisors:
        supervisor.start()
    # The switch may come before a subscription could, so this polls, to within 0.1 s.
    with outcome():
        group.wait_for_failover(PATIENCE_S)
    return 1000 * (time.monotonic() - started)


ROWS = [
    Row("crash", "kill -9 until all have published +switch-master", crash, ratio=200, overlapping=(STOCK,)),
    Row("outage", "Write outage for redis-py across that crash", write_outage, ratio=100, overlapping=(STOCK,)),
    Row("tls", "The crash with TLS everywhere", crash_with_tls, ratio=50, overlapping=(STOCK,)),
    Row("webhook", "From the first +switch-master to a webhook", webhook, at_most=50, overlapping=(STOCK,)),
    Row("freeze", "Frozen primary, from a quorum's +sdown", partial(silence, from_quorum=True), ratio=50,
        overlapping=(STOCK,)),
    Row("silent", "Silent host, from the freeze", partial(silence, from_quorum=False),
        overlapping=(STOCK, PICKET)),
    Row("append-only", "kill -9 of a primary with an append-only file", partial(crash, node_config=["appendonly yes"]),
        overlapping=(STOCK, PICKET)),
    Row("leader-elected", "The leader dies after its election", partial(leader_dies, moment="crash-after-election"),
        at_most=2000, overlapping=(STOCK,)),
    Row("leader-promoted", "The leader dies after the promotion", partial(leader_dies, moment="crash-after-promotion"),
        at_most=2000, overlapping=(STOCK,)),
    Row("late-start", "Supervisors start a minute after the crash", late_start, at_most=1000 * PATIENCE_S,
        overlapping=(STOCK, PICKET)),
]
