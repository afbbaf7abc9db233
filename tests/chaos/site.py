"""Three nodes and three supervisors, each on a host of its own."""

import os
import subprocess
from contextlib import contextmanager
from typing import Iterator, Optional, Sequence

from fleet import Fleet, Group, Node, Supervisor

# Unequal, so that the replica to promote is not always the one with the most writes.
PRIORITIES = [100, 10, 100]
# Twice what Picket leaves free for its state.
DISK = "128m"


class Site:
    """The caller has a mount namespace of its own, in which each supervisor gets a small disk."""

    def __init__(self, fleet: Fleet, kind: str, down_after_ms: int, node_config: Sequence[str]) -> None:
        self.fleet = fleet
        self.down_after_s = down_after_ms / 1000
        self.network = fleet.network()
        nodes: list[Node] = []
        for priority in PRIORITIES:
            nodes.append(fleet.node([f"replica-priority {priority}", *node_config], host=self.network.host(),
                                    replica_of=nodes[0] if nodes else None))
        self.group = Group("main", nodes)
        self.group.wait_for_replication()
        for _ in range(3):
            supervisor = fleet.supervisor(self.group, kind=kind, host=self.network.host(), down_after_ms=down_after_ms,
                                          config=["protected-mode no", "sentinel failover-timeout main 5000"],
                                          start=False)
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "disk", supervisor.directory], check=True)
            supervisor.log_path = fleet.directory / f"{supervisor.name}.log"
            supervisor.write_config()
            supervisor.start()
        self.group.wait_until_settled()

    @contextmanager
    def full_disk(self, supervisor: Supervisor) -> Iterator[None]:
        filler = supervisor.directory / "filler"
        with filler.open("wb") as file:
            while free := os.fstatvfs(file.fileno()).f_bavail * os.fstatvfs(file.fileno()).f_frsize:
                try:
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, free)
                except OSError:
                    pass  # The supervisor took some meanwhile.
        yield
        filler.unlink()

    def calm_epoch(self) -> Optional[str]:
        """The group's epoch, if all agree on it and on one primary that the others follow, and nothing is under way."""
        group = self.group
        views = {(view["port"], view["flags"], view["config-epoch"])
                 for view in (supervisor.primary(group) for supervisor in group.supervisors)}
        port, flags, epoch = views.pop()
        group.primary = next(node for node in group.nodes if node.port == int(port))
        if views or flags != "master" or not group.primary.is_primary():
            return None
        history = group.primary.info("replication")["master_replid"]
        in_sync = all(node.follows(group.primary) and node.info("replication")["master_replid"] == history
                      for node in group.replicas)
        return epoch if in_sync and all(group.is_healthy_to(each) for each in group.supervisors) else None
