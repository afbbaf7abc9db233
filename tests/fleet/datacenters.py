"""The reference deployment: the primary and one supervisor in A, two replicas and two supervisors in B."""

from typing import Sequence

from .fleet import PICKET, Fleet
from .group import Group
from .servers import Server


class Datacenters:
    """Three hosts, each with a node and a supervisor, settled. The caller is close to B, and reaches both."""

    def __init__(self, fleet: Fleet, kind: str = PICKET, round_trip_ms: int = 0, down_after_ms: int = 5000,
                 node_config: Sequence[str] = (), config: Sequence[str] = ()) -> None:
        self.network = fleet.network()
        self.a = [self.network.host(round_trip_ms)]
        self.b = [self.network.host(), self.network.host()]
        primary = fleet.node(node_config, host=self.a[0])
        self.group = Group("main", [primary, *(fleet.node(node_config, replica_of=primary, host=host)
                                               for host in self.b)])
        self.group.wait_for_replication()
        zones = {"a": self.a, "b": self.b}
        places = [f"sentinel zone-nodes {zone} {host.address}/32" for zone in zones for host in zones[zone]]
        for zone, hosts in zones.items():
            lines = [f"sentinel zone {zone}", *places, "sentinel preferred-zone main a"] if kind == PICKET else []
            for host in hosts:
                fleet.supervisor(self.group, kind=kind, host=host, down_after_ms=down_after_ms,
                                 config=["protected-mode no", *lines, *config])
        self.group.wait_until_settled()
        servers: list[Server] = [*self.group.nodes, *self.group.supervisors]
        self.in_a = [server for server in servers if server.host in self.a]
        self.in_b = [server for server in servers if server.host in self.b]

    def separate(self) -> None:
        self.network.drop(self.a, self.b)

    def lose(self, servers: Sequence[Server]) -> None:
        """A power cut in A or B: the other side sees no connection close."""
        self.separate()
        for server in servers:
            server.kill()

    def bring_back(self, servers: Sequence[Server]) -> None:
        self.network.heal()
        for server in servers:
            server.start()
