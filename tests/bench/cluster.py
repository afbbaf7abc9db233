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
            attempt()
            return time.monotonic()
        time.sleep(max(0.001, waited_s / 100))
    raise Unfinished()


def crash(fleet: Fleet, kind: str) -> float:
    cluster = at_rest(fleet, kind)
    shard = random.randrange(len(cluster.shards))
    key = cluster.key_in(shard)
    with closing(cluster.client()) as client:
        # The client finds the node, but its own retries are left out: they sleep for 250 ms.
        def write() -> None:
            client.nodes_manager.initialize()
            client.get_redis_connection(client.get_node_from_key(key)).incr(key)

        write()
        killed = cluster.shards[shard][0].kill()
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
