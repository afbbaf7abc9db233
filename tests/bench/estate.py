"""Many groups on one machine. Starting them takes long, so one set of nodes serves every kind of supervisor in turn."""

import resource
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

from fleet import PICKET, STOCK, Fleet, Group, Subscriber, Supervisor, wait_for
from fleet.servers import record

from .row import PATIENCE_S

DOWN_AFTER_MS = 5000

# Thousands of servers that each wake ten times a second would leave no core for the measurement.
QUIET_NODE = ["hz 1", "maxclients 64", "loglevel warning", "jemalloc-bg-thread no"]


class Estate:
    def __init__(self, fleet: Fleet, size: int) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.fleet = fleet
        self.replicas = 2 if size <= 100 else 1
        self.groups = fleet.groups([f"group-{number}" for number in range(size)], self.replicas, QUIET_NODE)

    def supervisor(self, program: Path, groups: Sequence[Group], **options: Any) -> Supervisor:
        """Not yet started."""
        kind = PICKET if program == self.fleet.programs.picket else STOCK
        supervisor = self.fleet.supervisor(*groups, kind=kind, down_after_ms=DOWN_AFTER_MS, start=False, **options)
        supervisor.argv[0] = str(program)
        return supervisor

    @contextmanager
    def running(self, supervisors: list[Supervisor]) -> Iterator[None]:
        try:
            for supervisor in supervisors:
                supervisor.spawn()
            for supervisor in supervisors:
                supervisor.wait_ready()
            yield
        finally:
            for supervisor in supervisors:
                if supervisor.running:
                    supervisor.kill()
            for group in self.groups:
                group.supervisors.clear()

    def wait_until_known(self, supervisors: Sequence[Supervisor], timeout_s: float = 4 * PATIENCE_S) -> None:
        """Until each has found every replica and peer."""
        line_end = f"slaves={self.replicas},sentinels={len(supervisors)}"
        for supervisor in supervisors:
            wait_for(lambda: str(supervisor.call("INFO", "sentinel")).count(line_end) == len(self.groups),
                     f"{supervisor} to know everything", timeout_s)

    def wait_until_calm(self, supervisors: Sequence[Supervisor]) -> None:
        self.wait_until_known(supervisors)
        for supervisor in supervisors:
            wait_for(lambda: all(record(flat)["flags"] == "master" for flat in supervisor.call("SENTINEL", "MASTERS"))
                     and "sentinel_tilt:0" in supervisor.call("INFO", "sentinel"), f"{supervisor} to be calm", 120)
        time.sleep(3)

    def restore(self) -> None:
        """Puts every group back as it began. No supervisor may be running."""
        for group in self.groups:
            group.primary = group.nodes[0]
            if group.primary.frozen:
                group.primary.thaw()
            elif not group.primary.running:
                group.primary.erase_files()
                group.primary.write_config()
                group.primary.start()
            group.primary.call("REPLICAOF", "NO", "ONE")
            for replica in group.replicas:
                replica.call("REPLICAOF", *group.primary.address)
        for group in self.groups:
            group.wait_for_replication()


def switched(subscriber: Subscriber) -> dict[str, float]:
    """When each group's first +switch-master came."""
    return {event.message.split()[0]: event.time for event in reversed(subscriber.events)}
