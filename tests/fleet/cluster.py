"""A real Redis Cluster, and a real client of it."""

import json
from contextlib import suppress
from typing import Any, Sequence

import redis.cluster
import redis.crc

from .fleet import Fleet
from .ports import PORTS
from .servers import Node, Supervisor
from .waiting import wait_for

SLOTS = 16384
BUS_OFFSET = 10000  # Redis 6.2 has no setting for the port of the cluster bus


class Cluster:
    """`shards` lists each shard's nodes as they were made, the primary first."""

    def __init__(self, fleet: Fleet, name: str = "cache", shards: int = 3, replicas: int = 1,
                 config: Sequence[str] = (), **options: Any) -> None:
        """`config` and `options` are those of Fleet.node()."""
        self.fleet = fleet
        self.name = name
        self.config = ["cluster-enabled yes", *config]
        self.options = options
        self.nodes: list[Node] = []
        self.ids: dict[Node, str] = {}
        self.supervisors: list[Supervisor] = []
        self.shards = [[self._node() for _ in range(1 + replicas)] for _ in range(shards)]
        # Valkey takes a replica's news for stale if it once had a higher epoch than its primary.
        for number, node in enumerate(reversed(self.nodes)):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, shard in enumerate(self.shards):
            shard[0].call("CLUSTER", "ADDSLOTS", *range(SLOTS * number // shards, SLOTS * (number + 1) // shards))
        for number, node in enumerate(self.nodes):
            self._meet(node, self.nodes[:number])
        for primary, *others in self.shards:
            for node in others:
                self.replicate(node, primary)
        self.wait_until_agreed()

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def take_port(fleet: Fleet) -> int:
        return fleet.ports.take(also=BUS_OFFSET, among=range(PORTS.start, PORTS.stop - BUS_OFFSET))

    def _node(self) -> Node:
        node = self.fleet.node(self.config, port=self.take_port(self.fleet), **self.options)
        self.nodes.append(node)
        self.ids[node] = node.call("CLUSTER", "MYID")
        return node

    def _meet(self, node: Node, others: Sequence[Node]) -> None:
        for other in others:
            node.call("CLUSTER", "MEET", *other.address)

    def add_node(self) -> Node:
        """A primary with no slots, once every node knows it."""
        node = self._node()
        self._meet(node, self.nodes[:-1])
        self.wait_until_agreed()
        return node

    def remove_nodes(self, leaving: Sequence[Node]) -> None:
        """As redis-cli --cluster del-node does it. They own no slots, and go on running."""
        for node in leaving:
            self.nodes.remove(node)
            id = self.ids.pop(node)
            for other in self.nodes:
                with suppress(redis.ResponseError):  # Since Redis 7.2 the others may have told it already.
                    other.call("CLUSTER", "FORGET", id)
            node.call("CLUSTER", "RESET", "SOFT")

    def kill_together(self, nodes: Sequence[Node]) -> float:
        """None can vote on the loss of another. Returns the time of the first kill."""
        for node in nodes:
            node.freeze()
        return min([node.kill() for node in nodes])

    def replicate(self, node: Node, primary: Node) -> None:
        wait_for(lambda: bool(node.call("CLUSTER", "REPLICATE", self.ids[primary])), f"{node} to know {primary}")

    def view(self, node: Node) -> dict[str, list[str]]:
        """The words of each line of its CLUSTER NODES, by id."""
        return {line.split()[0]: line.split() for line in node.read("CLUSTER", "NODES").splitlines()}

    def wait_until_agreed(self) -> None:
        """Until the running nodes have one view, links included, and serve, and their replicas are in sync."""
        def agreed() -> bool:
            running = [node for node in self.nodes if node.responsive]
            views = [{id: (words[3], words[7:]) for id, words in self.view(node).items()} for node in running]
            return (all(view == views[0] for view in views) and set(views[0]) == set(self.ids.values()) and
                    all("cluster_state:ok" in node.read("CLUSTER", "INFO") and
                        node.info("replication").get("master_link_status", "up") == "up" for node in running))
        wait_for(agreed, "the cluster's nodes to agree")

    def move_slot(self, slot: int, source: Node, target: Node) -> None:
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[source])
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[target])
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
            source.call("MIGRATE", *target.address, "", 0, 10000, "KEYS", *keys)
        target.call("CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])
        try:
            source.call("CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])
        except redis.ResponseError:
            if source.is_primary():  # One that has lost its last slot may follow the target already.
                raise

    def key_in(self, shard: int) -> str:
        """A key in the slots that this shard was made with."""
        keys = (f"key:{number}" for number in range(SLOTS))
        return next(key for key in keys
                    if (redis.crc.key_slot(key.encode()) + 1) * len(self.shards) // (SLOTS + 1) == shard)

    def client(self, seeds: Sequence[Node] = ()) -> Any:
        """redis-py's cluster client, which the caller closes. With `seeds`, it reads the slots from those alone."""
        nodes = [redis.cluster.ClusterNode(*node.address) for node in seeds or self.nodes if node.responsive]
        return redis.cluster.RedisCluster(startup_nodes=nodes, decode_responses=True, socket_timeout=5,
                                          dynamic_startup_nodes=not seeds, **self.nodes[0].client_options())

    def supervise(self, config: Sequence[str] = (), down_after_ms: int = 5000, first: Sequence[str] = ()) -> None:
        """Three Pickets, each told of another node, once all could fail every shard over. One also gets `first`."""
        for seed in self.nodes[:3]:
            lines = [f"sentinel monitor-cluster {self} {seed.host.address} {seed.port} 2",
                     f"sentinel down-after-milliseconds {self} {down_after_ms}", *config]
            if seed.password:
                lines.append(f'sentinel auth-pass {self} "{seed.password}"')
            self.supervisors.append(self.fleet.supervisor(config=[*lines, *first]))
            first = ()
        self.wait_until_watched()

    def status(self, supervisor: Supervisor) -> list[dict[str, Any]]:
        """Its report on each shard."""
        groups = json.loads(supervisor.call("SENTINEL", "REPORT", "status"))["groups"]
        return [group for group in groups if group.get("cluster") == self.name]

    def shard_of(self, node: Node) -> dict[str, Any]:
        """The first running supervisor's report on the shard that has this node, or an empty one."""
        supervisor = next(each for each in self.supervisors if each.responsive)
        return next((shard for shard in self.status(supervisor)
                     if any(each["address"].endswith(f":{node.port}") for each in shard["nodes"])), {})

    def wait_until_watched(self) -> None:
        def watched(supervisor: Supervisor) -> bool:
            shards = self.status(supervisor)
            return sum(shard["slot_count"] for shard in shards) == SLOTS and all(
                shard["failover"]["voters_at_hand"] == len(self.supervisors) and
                all(node["state"] == "ok" for node in shard["nodes"]) for shard in shards)
        wait_for(lambda: all(watched(each) for each in self.supervisors), "the supervisors to know the cluster")
