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

    def take(self, also: int = 0, among: range = PORTS) -> int:
        """With `also`, the port so much higher is held too."""
        for _ in among:
            port = self._random.choice(among)
            if self._hold(port) and (not also or self._hold(port + also)):
                return port
        raise RuntimeError(f"no free port in {among}")

    def _hold(self, port: int) -> bool:
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(f"\0picket-port-{port}")
            with socket.socket() as probe:
                probe.bind(("", port))
        except OSError:
            lock.close()
            return False
        self._locks.append(lock)
        return True

    def close(self) -> None:
        while self._locks:
            self._locks.pop().close()
