"""Where every acknowledged write is, after each fault."""

import time
from dataclasses import dataclass
from pathlib import Path

from fleet import Node, wait_for

from .site import Site
from .workloads import Workloads, writes_on


@dataclass
class Crash:
    node: Node
    issued: int  # the writes that had been sent when it was gone
    on_replicas: int  # the writes that they held when it had stopped running


class Audit:
    """Each set below is an integer, as in Writes. An acknowledged write is in one of the four that follow it."""

    def __init__(self, site: Site, workloads: Workloads) -> None:
        self.acknowledged = 0
        self.present = self.salvaged = self.lost_in_crashes = self.unaccounted = 0
        self.crashes: list[Crash] = []  # during the present fault
        self.files: set[Path] = set()
        self._in_files = 0
        self._site = site
        self._workloads = workloads
        self._since = time.monotonic()

    def _read_when_calm(self) -> tuple[int, int]:
        """The acknowledged writes, and those that every node holds."""
        site, writes = self._site, self._workloads.writes

        def read() -> tuple[int, int] | None:
            epoch = site.calm_epoch()
            if not epoch:
                return None
            primary = site.group.primary
            before = writes.acknowledged_by[primary]
            wait_for(lambda: writes.acknowledged_by[primary] != before or site.calm_epoch() != epoch, "a write")
            acknowledged, offset = writes.acknowledged(), primary.offset()
            wait_for(lambda: all(node.offset() >= offset for node in site.group.replicas) or site.calm_epoch() != epoch,
                     "the replicas to catch up")
            first, second, third = map(writes_on, site.group.nodes)
            return (acknowledged, first & second & third) if site.calm_epoch() == epoch else None

        return wait_for(read, "the group to heal")

    def _read_new_files(self) -> None:
        for path in set(self._site.group.salvage_files()) - self.files:
            node = self._site.fleet.restore(path)
            self._in_files |= writes_on(node)
            node.kill()
            self.files.add(path)

    def check(self, planned: bool) -> list[str]:
        """Waits for the group to heal, and returns what went wrong since the last check. A planned fault allows none
        of the losses that asynchronous replication otherwise does."""
        acknowledged, held = self._read_when_calm()
        self._read_new_files()
        missing = acknowledged & ~held & ~(self.salvaged | self.lost_in_crashes | self.unaccounted)
        replicated, excused = self.present, 0
        for crash in self.crashes:
            replicated |= crash.on_replicas
            excused |= self._workloads.writes.acknowledged_by[crash.node] & ((1 << crash.issued) - 1)
        # A salvaged snapshot also holds the writes that the group should have kept, and must not excuse their loss.
        wrongly_lost = missing if planned else missing & replicated
        salvaged = missing & ~wrongly_lost & self._in_files
        lost_in_crashes = missing & ~wrongly_lost & ~salvaged & excused
        vanished = missing & ~wrongly_lost & ~salvaged & ~lost_in_crashes
        self.acknowledged = acknowledged
        self.present = acknowledged & held
        self.salvaged |= salvaged
        self.lost_in_crashes |= lost_in_crashes
        self.unaccounted |= wrongly_lost | vanished
        counts = {"writes were lost in a switchover" if planned else "writes that a replica held were lost":
                  wrongly_lost.bit_count(),
                  "writes are in no node and no salvage file": vanished.bit_count()}
        if planned:
            counts["times the lock was held twice"] = sum(when > self._since for when in self._workloads.double_holds)
            counts["reads of the cache were wrong"] = sum(when > self._since for when in self._workloads.wrong_reads)
        self._workloads.forget_cache()
        self.crashes = []
        return [f"{count} {what}" for what, count in counts.items() if count]

    def begin_fault(self) -> None:
        self._since = time.monotonic()
