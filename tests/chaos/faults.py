"""The faults. The seed decides what each does, to which role and for how long; the machine decides the rest."""

import random
import signal
import time
from contextlib import ExitStack, contextmanager
from typing import Iterator

from fleet import Process, Server, Supervisor, wait_for

from .audit import Audit, Crash
from .site import Site
from .workloads import Writes, writes_on


@contextmanager
def dead(server: Server) -> Iterator[None]:
    server.kill()
    yield
    server.start()


@contextmanager
def frozen(process: Process) -> Iterator[None]:
    process.freeze()
    yield
    process.thaw()


class Fault:
    """One of KINDS, at times while a supervisor is out of order. It is over when run() returns."""

    def __init__(self, site: Site, writes: Writes, audit: Audit, seed: str) -> None:
        self.story: list[str] = []
        self.planned = False
        self._site = site
        self._writes = writes
        self._audit = audit
        self._random = random.Random(seed)
        self._undo = ExitStack()
        self._primary = site.group.primary
        self._replicas = self._random.sample(site.group.replicas, 2)
        self._supervisors = self._random.sample(site.group.supervisors, 3)
        self._duration_s = self._random.uniform(0, 3 * site.down_after_s)

    def run(self, kinds: list[str]) -> None:
        kind = self._random.choices(kinds, [KINDS[name][0] for name in kinds])[0]
        with self._undo:
            if self._random.random() < 0.3:
                self._impair(self._supervisors.pop())
            KINDS[kind][1](self)

    def _last(self) -> None:
        self.story.append(f"for {self._duration_s:.2f} s")
        time.sleep(self._duration_s)

    def _impair(self, supervisor: Supervisor) -> None:
        name, state = self._random.choice([("is dead", dead), ("is frozen", frozen),
                                           ("has a full disk", self._site.full_disk)])
        self.story.append(f"while {supervisor.name} {name}")
        self._undo.enter_context(state(supervisor))

    def _hold_back(self, count: int) -> None:
        """The next writes do not reach that many replicas."""
        if count:
            self.story.append(f"with {' and '.join(node.name for node in self._replicas[:count])} behind")
            self._site.network.drop([self._primary.host], [node.host for node in self._replicas[:count]])
            self._undo.callback(self._site.network.heal)
            time.sleep(0.1)

    def _end_primary(self, number: int) -> None:
        """It is stopped first, so that what the replicas have can be read before any supervisor acts."""
        self._primary.freeze()
        on_replicas = writes_on(self._replicas[0]) | writes_on(self._replicas[1])
        self._primary.signal(number)
        if number != signal.SIGKILL:
            self._primary.thaw()
        self._primary.wait_exit()
        self._audit.crashes.append(Crash(self._primary, self._writes.issued, on_replicas))
        if self._random.random() < 0.5:
            self.story.append("losing its files")
            self._primary.erase_files()

    def crash(self) -> None:
        self.story.append(f"kill the primary {self._primary.name}")
        self._hold_back(self._random.choice([0, 0, 1, 1, 2]))
        self._end_primary(signal.SIGKILL)
        self._last()
        self._primary.start()

    def restart(self) -> None:
        number = self._random.choice([signal.SIGKILL, signal.SIGTERM])
        self.story.append(f"restart the primary {self._primary.name} at once after {number.name}")
        self._end_primary(number)
        self._primary.start()

    def kill_another(self) -> None:
        victim: Server = self._random.choice([self._replicas[0], self._supervisors[0]])
        self.story.append(f"kill {victim.name}")
        self._undo.enter_context(dead(victim))
        self._last()

    def freeze(self) -> None:
        victim = self._random.choice([self._primary, self._primary, self._replicas[0], self._supervisors[0]])
        self.story.append(f"freeze {'the primary ' * (victim is self._primary)}{victim.name}")
        self._undo.enter_context(frozen(victim))
        self._last()

    def partition(self) -> None:
        others: list[Server] = [*self._replicas, *self._site.group.supervisors]
        self._random.shuffle(others)
        count = self._random.choice([0, 0, 1, 1, 2, 3, 4])
        near, far = [self._primary, *others[:count]], others[count:]
        network = self._site.network
        name = self._random.choice(["drop", "reject"])
        self.story.append(f"{name} traffic between the primary {', '.join(each.name for each in near)} and the rest")
        sides = [each.host for each in near], [each.host for each in far]
        if name == "drop":
            network.drop(*sides)
        else:
            network.reject(*sides)
        self._undo.callback(network.heal)
        self._last()

    def switchover(self) -> None:
        leader = self._supervisors[0]
        self.planned = True
        self.story.append(f"switch over from {self._primary.name} through {leader.name}")
        lags, dies = self._random.random() < 0.3, self._random.random() < 0.3
        self._hold_back(2 * lags)
        leader.switch_over(self._site.group)
        if lags:
            self._site.network.heal()
        if dies:
            after_s = self._random.uniform(0, 0.006)
            self.story.append(f"which is killed after {1000 * after_s:.1f} ms")
            time.sleep(after_s)
            self._undo.enter_context(dead(leader))
            self._last()
        else:
            wait_for(lambda: "failover_in_progress" not in leader.primary(self._site.group)["flags"], "the switchover")


# Each with its weight.
KINDS = {
    "crash": (3, Fault.crash),
    "restart": (2, Fault.restart),
    "kill-another": (1, Fault.kill_another),
    "freeze": (3, Fault.freeze),
    "partition": (4, Fault.partition),
    "switchover": (4, Fault.switchover),
}
