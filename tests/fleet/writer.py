"""An application that writes through redis-py's Sentinel support and remembers what was acknowledged."""

import itertools
import threading
import time
from typing import Any

import redis
import redis.sentinel

from .group import Group
from .servers import Node, Server
from .waiting import TIMEOUT_S, wait_for


class Writer:
    """Adds 0, 1, 2... to one set. `acknowledged` holds (number, monotonic time) for each write that succeeded."""

    def __init__(self, group: Group, key: str = "writes", pause_s: float = 0.005, timeout_s: float = 1.0) -> None:
        self.key = key
        self.acknowledged: list[tuple[int, float]] = []
        self.errors: list[str] = []
        self._pause_s = pause_s
        self._sentinel: Any = redis.sentinel.Sentinel(
            [each.address for each in group.supervisors], sentinel_kwargs=_options(group.supervisors[0], timeout_s))
        self._client = self._sentinel.master_for(group.name, **_options(group.primary, timeout_s))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def _write(self) -> None:
        for number in itertools.count():
            try:
                self._client.sadd(self.key, number)
                self.acknowledged.append((number, time.monotonic()))
            except redis.RedisError as error:
                self.errors.append(repr(error))
            if self._stopping.wait(self._pause_s):
                return

    def wait_for_writes(self, count: int = 10, timeout_s: float = TIMEOUT_S) -> None:
        """Waits for that many more acknowledgements."""
        goal = len(self.acknowledged) + count
        wait_for(lambda: len(self.acknowledged) >= goal, f"{count} more acknowledged writes", timeout_s)

    def longest_gap(self, after: float = 0) -> tuple[float, float]:
        """The times of the two acknowledgements in a row that are furthest apart, the second of them after `after`."""
        times = [when for _, when in self.acknowledged]
        return max((gap for gap in zip(times, times[1:]) if gap[1] >= after), key=lambda gap: gap[1] - gap[0])

    def missing_from(self, node: Node) -> list[int]:
        """The acknowledged writes that the node lacks."""
        expected = [number for number, _ in self.acknowledged]
        present = set(map(int, node.read("SMEMBERS", self.key)))
        return [number for number in expected if number not in present]

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        for client in [self._client, *self._sentinel.sentinels]:
            client.connection_pool.disconnect()


def _options(server: Server, timeout_s: float) -> dict[str, Any]:
    return {"socket_timeout": timeout_s, **server.client_options(), **({"ssl": True} if server.tls else {})}
