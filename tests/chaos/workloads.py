"""Three applications. Every write also sets a bit of its own in one key, so each can be looked for afterwards."""

import itertools
import random
import threading
import time
from dataclasses import dataclass
from typing import Any, Callable, Optional, Sequence

import redis

from fleet import Group, Node

LEDGER = "ledger"
CACHE_KEYS = 20
LOCK_MS = 400
RELEASE = """redis.call('SETBIT', KEYS[2], ARGV[2], 1)
             if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end"""


class Writes:
    """Sets of writes are integers, with bit n for write n."""

    def __init__(self, group: Group) -> None:
        self._lock = threading.Lock()
        self.issued = 0
        self.acknowledged_by = {node: 0 for node in group.nodes}

    def issue(self) -> int:
        with self._lock:
            self.issued += 1
            return self.issued - 1

    def acknowledge(self, number: int, node: Node) -> None:
        with self._lock:
            self.acknowledged_by[node] |= 1 << number

    def acknowledged(self) -> int:
        return sum(self.acknowledged_by.values())


_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def writes_on(node: Node) -> int:
    """SETBIT counts from the highest bit of each byte."""
    bitmap = (node.read("GET", LEDGER) or "").encode(errors="surrogateescape")
    return int.from_bytes(bitmap.translate(_MIRROR), "little")


class Client:
    """Like a client library, it asks a supervisor for the primary, and then stays with that node until an error."""

    def __init__(self, group: Group, writes: Writes, timeout_s: float) -> None:
        self._group = group
        self._writes = writes
        self._timeout_s = timeout_s
        self._supervisors = itertools.cycle(group.supervisors)
        self._node = group.primary
        self._connection: Any = None

    def _connect(self) -> None:
        self._connection = next(self._supervisors).connect(self._timeout_s / 10)
        address = self.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._group.name)
        self.disconnect()
        self._node = next(node for node in self._group.nodes if node.port == int(address[1]))
        self._connection = self._node.connect(self._timeout_s)
        if self.call("ROLE")[0] != "master":
            raise redis.ConnectionError("not the primary")

    def disconnect(self) -> None:
        if self._connection:
            self._connection.disconnect()
        self._connection = None

    def send(self, *commands: Sequence[object]) -> Any:
        """Returns the last reply."""
        if not self._connection:
            self._connect()
        self._connection.send_packed_command(self._connection.pack_commands(commands))
        return [self._connection.read_response() for _ in commands][-1]

    def call(self, *words: object) -> Any:
        return self.send(words)

    def write(self, commands: Callable[[int], Sequence[Sequence[object]]]) -> Any:
        """Sends the commands that the function makes of the write's number."""
        number = self._writes.issue()
        reply = self.send(*commands(number))
        self._writes.acknowledge(number, self._node)
        return reply

    def transact(self, *words: object) -> Any:
        return self.write(lambda number: [["MULTI"], words, ["SETBIT", LEDGER, number, 1], ["EXEC"]])[0]


@dataclass
class Entry:
    value: str
    earliest_end: float
    latest_end: float


class Workloads:
    """A context manager. It keeps the monotonic time of each anomaly: whether one is allowed depends on the fault."""

    def __init__(self, group: Group, seed: int, pause_s: float, timeout_s: float) -> None:
        self.writes = Writes(group)
        self.wrong_reads: list[float] = []
        self.double_holds: list[float] = []
        self.reads = self.holds = 0
        self._random = random.Random(seed)
        self._cache: dict[str, Entry] = {}
        self._holders: dict[str, float] = {}  # until when each may believe that it has the lock
        self._holders_lock = threading.Lock()
        self._pause_s = pause_s
        self._stopping = threading.Event()
        self._error: Optional[BaseException] = None
        self._threads = [threading.Thread(target=self._run, args=(step, Client(group, self.writes, timeout_s)))
                         for step in [self._add, self._use_cache, self._use_lock, self._use_lock]]

    def __enter__(self) -> "Workloads":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        if self._error:
            raise self._error

    def forget_cache(self) -> None:
        """After a fault that may have lost entries."""
        self._cache = {}

    def _run(self, step: Callable[[Client], None], client: Client) -> None:
        while not self._stopping.wait(self._pause_s):
            try:
                step(client)
            except redis.RedisError:
                client.disconnect()
            except Exception as error:
                self._error = error
                break
        client.disconnect()

    def _add(self, client: Client) -> None:
        client.write(lambda number: [["SETBIT", LEDGER, number, 1]])

    def _use_cache(self, client: Client) -> None:
        """An entry is what was last written until it expires, and is gone afterwards."""
        cache = self._cache
        key = f"cache:{self._random.randrange(CACHE_KEYS)}"
        asked = time.monotonic()
        value = client.call("GET", key)
        if entry := cache.pop(key, None):
            self.reads += 1
            if (value != entry.value or asked > entry.latest_end) if value else time.monotonic() < entry.earliest_end:
                self.wrong_reads.append(asked)
        life_ms = self._random.randrange(50, 1000)
        asked = time.monotonic()
        client.transact("SET", key, repr(asked), "PX", life_ms)
        # Before Redis 7 a replica counts the time from when it gets the write, so the end can move by its lag.
        cache[key] = Entry(repr(asked), asked + life_ms / 1000 - 0.01, time.monotonic() + life_ms / 1000 + 1)
        time.sleep(self._pause_s)

    def _use_lock(self, client: Client) -> None:
        asked = time.monotonic()
        token = f"{threading.get_ident()}:{asked}"
        if not client.transact("SET", "lock", token, "NX", "PX", LOCK_MS):
            time.sleep(self._pause_s)
            return
        with self._holders_lock:
            now = time.monotonic()
            self.holds += 1
            self._holders[token] = asked + LOCK_MS / 1000 - 0.01
            if sum(until > now for until in self._holders.values()) > 1:
                self.double_holds.append(now)
        time.sleep(10 * self._pause_s)
        with self._holders_lock:
            del self._holders[token]
        client.write(lambda number: [["EVAL", RELEASE, 2, "lock", LEDGER, token, number]])
