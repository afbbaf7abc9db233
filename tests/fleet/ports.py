"""TCP ports that no other fleet on this machine can be given."""

import random
import socket

# Below the kernel's ephemeral range, so that no outgoing connection takes the port of a server that is down.
PORTS = range(10000, 32000)


class Ports:
    """Each port is held by an abstract Unix socket named after it, which the kernel frees when this process ends."""

    def __init__(self) -> None:
        self._locks: list[socket.socket] = []
        self._random = random.SystemRandom()

    def take(self) -> int:
        for _ in PORTS:
            port = self._random.choice(PORTS)
            lock = socket.socket(socket.AF_UNIX)
            try:
                lock.bind(f"\0picket-port-{port}")
                with socket.socket() as probe:
                    probe.bind(("", port))
            except OSError:
                lock.close()
                continue
            self._locks.append(lock)
            return port
        raise RuntimeError(f"no free port in {PORTS}")

    def close(self) -> None:
        while self._locks:
            self._locks.pop().close()
