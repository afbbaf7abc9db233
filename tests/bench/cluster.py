"""A Redis Cluster of three shards with default settings. Its "stock" runs have no supervisor at all."""

import random
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any, Callable, Sequence

import redis

from fleet import PICKET, STOCK, WARM_UP_S, Cluster, Fleet

from .row import PATIENCE_S, Row, Unfinished


def at_rest(fleet: Fleet, kind: str, config: Sequence[str] = ()) -> Cluster:
    cluster = Cluster(fleet)
    if kind == PICKET:
        cluster.supervise(config)
    time.sleep(WARM_UP_S + random.random())
    return cluster


def first_success(attempt: Callable[[], Any], since: float) -> float:
    """Tries at intervals of a hundredth of the time that has passed."""
    while (waited_s := time.monotonic() - since) < PATIENCE_S:
        with suppress(redis.RedisError, redis.exceptions.RedisClusterException):
            if attempt():
                return time.monotonic()
        time.sleep(max(0.001, waited_s / 100))
    raise Unfinished()


def crash(fleet: Fleet, kind: str) -> float:
    cluster = at_rest(fleet, kind)
    shard = random.randrange(len(cluster.shards))
    primary, key, bystander = cluster.shards[shard][0], cluster.key_in(shard), cluster.shards[shard - 1][0]
    with closing(cluster.client([bystander])) as client:
        # redis-py's own retries sleep for 250 ms, so it is told when to read the slots again.
        def write() -> bool:
            if primary.port in [entry[2][1] for entry in bystander.call("CLUSTER", "SLOTS")]:
                return False
            client.nodes_manager.initialize()
            return bool(client.incr(key))

        client.incr(key)
        killed = primary.kill()
        return 1000 * (first_success(write, killed) - killed)


def takeover(fleet: Fleet, kind: str, silent: bool) -> float:
    cluster = at_rest(fleet, kind, ["sentinel cluster-failover cache takeover"])
    subscribers = [fleet.subscribe(each) for each in cluster.supervisors]
    lost = [shard[0] for shard in cluster.shards[:2]]
    owners = [cluster.shards[0][1], cluster.shards[1][1], cluster.shards[2][0]]
    keys = [cluster.key_in(number) for number in range(3)]
    struck = min([node.freeze() for node in lost]) if silent else cluster.kill_together(lost)
    served = first_success(lambda: [node.call("INCR", key) for node, key in zip(owners, keys)], struck)
    if silent:
        struck = max(sorted(event.time for each in subscribers for event in each.find("+sdown", f" {node.port}")[:1])[1]
                     for node in lost)
    return 1000 * (served - struck)


ROWS = [
    Row("cluster-crash", "Cluster: kill -9 until the slots take a write", crash, ratio=100, overlapping=(STOCK,)),
    Row("takeover", "Cluster: 2 of 3 primaries killed, until served", partial(takeover, silent=False), at_most=1000,
        every_run=True, overlapping=(STOCK,)),
    Row("takeover-silent", "The same frozen, from a quorum's +sdown", partial(takeover, silent=True), at_most=1000,
        every_run=True, overlapping=(STOCK,)),
]
