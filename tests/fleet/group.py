"""A primary, its replicas, and the supervisors that watch them."""

import re
from pathlib import Path
from typing import Optional

from .servers import Node, Supervisor
from .waiting import TIMEOUT_S, wait_for

# A Valkey 9 Sentinel that follows a failover keeps master_down on its peers for good.
HEALTHY_PEER = ("sentinel", "sentinel,master_down")


class Group:
    """`primary` is the node last seen in that role by wait_for_failover or wait_until_settled."""

    def __init__(self, name: str, nodes: list[Node]) -> None:
        self.name = name
        self.nodes = nodes
        self.primary = nodes[0]
        self.supervisors: list[Supervisor] = []

    def __repr__(self) -> str:
        return self.name

    @property
    def replicas(self) -> list[Node]:
        return [node for node in self.nodes if node is not self.primary]

    def primaries(self) -> list[Node]:
        """The responsive nodes that call themselves a primary."""
        return [node for node in self.nodes if node.responsive and node.is_primary()]

    def salvage_files(self) -> list[Path]:
        return [path for supervisor in self.supervisors for path in supervisor.salvage_files()]

    def wait_for_event(self, channel: str, containing: str = "") -> str:
        """The first such event in the log of any supervisor, past or future, with its reason."""
        def find() -> Optional[str]:
            logs = (supervisor.log() for supervisor in self.supervisors)
            events = (event for log in logs for event in re.sub(r"\n.* Reason: ", " #", log).splitlines())
            return next((event for event in events if f" {channel} " in event and containing in event), None)

        return wait_for(find, f"{channel} {containing} from a supervisor of {self}")

    def leave_elections_to(self, leader: Supervisor) -> None:
        """Puts the quorum of the other supervisors out of reach: they still vote, but never stand."""
        for supervisor in self.supervisors:
            if supervisor is not leader:
                supervisor.call("SENTINEL", "SET", self.name, "quorum", len(self.supervisors) + 1)

    def agreed_primary(self) -> Optional[Node]:
        """The node that every responsive supervisor names, if they all name the same."""
        addresses = [each.primary_address(self) for each in self.supervisors if each.responsive]
        ports = {address[1] if address else None for address in addresses}
        return next((node for node in self.nodes if ports == {node.port}), None)

    def wait_for_failover(self, timeout_s: float = TIMEOUT_S) -> Node:
        """Waits until the supervisors agree on another node and that node is a primary."""
        def successor() -> Optional[Node]:
            node = self.agreed_primary()
            return node if node and node is not self.primary and node.responsive and node.is_primary() else None

        self.primary = wait_for(successor, f"{self} to fail over from {self.primary}", timeout_s)
        return self.primary

    def wait_for_replication(self, timeout_s: float = TIMEOUT_S) -> None:
        """Waits until every responsive replica follows the primary and holds all that it has now."""
        offset = self.primary.offset()
        for node in self.replicas:
            if node.responsive:
                wait_for(lambda: node.follows(self.primary) and node.offset() >= offset,
                         f"{node} to be in sync with {self.primary}", timeout_s)

    def wait_until_settled(self, timeout_s: float = TIMEOUT_S) -> None:
        """Waits until the responsive processes agree on a primary, replicate it, and all see each other as healthy."""
        self.primary = wait_for(self.agreed_primary, f"the supervisors of {self} to agree", timeout_s)
        self.wait_for_replication(timeout_s)
        for supervisor in self.supervisors:
            if supervisor.responsive:
                wait_for(lambda: self.is_healthy_to(supervisor), f"{supervisor} to see all of {self}", timeout_s)

    def is_healthy_to(self, supervisor: Supervisor) -> bool:
        primary = supervisor.primary(self)
        replicas = {int(each["port"]) for each in supervisor.replicas(self)
                    if each["flags"] == "slave" and each["master-link-status"] == "ok"
                    and int(each["master-port"]) == self.primary.port}
        peers = {int(each["port"]) for each in supervisor.peers(self) if each["flags"] in HEALTHY_PEER}
        return (primary["flags"] == "master" and bool(primary["runid"])
                and replicas >= {node.port for node in self.replicas if node.responsive}
                and peers >= {each.port for each in self.supervisors if each.responsive and each is not supervisor})
