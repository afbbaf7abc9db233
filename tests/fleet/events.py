"""A subscriber that keeps everything a supervisor publishes, with the time of arrival."""

import socket
import threading
import time
from dataclasses import dataclass

import redis

from .servers import Server
from .waiting import TIMEOUT_S


@dataclass(frozen=True)
class Event:
    time: float  # time.monotonic()
    channel: str
    message: str


class Subscriber:
    """Subscribed when the constructor returns. It does not reconnect: subscribe again after a restart."""

    def __init__(self, server: Server, pattern: str = "*") -> None:
        self.server = server
        self.events: list[Event] = []
        self._arrived = threading.Condition()
        self._connection = server.connect()
        self._connection.send_command("PSUBSCRIBE", pattern)
        self._connection.read_response()
        self._connection._sock.settimeout(None)
        self._socket = socket.fromfd(self._connection._sock.fileno(), socket.AF_INET, socket.SOCK_STREAM)
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self) -> None:
        try:
            while True:
                _, _, channel, message = self._connection.read_response()
                with self._arrived:
                    self.events.append(Event(time.monotonic(), channel, message))
                    self._arrived.notify_all()
        except redis.ConnectionError:
            pass

    def find(self, channel: str, containing: str = "", after: float = 0) -> list[Event]:
        return [event for event in self.events
                if event.channel == channel and containing in event.message and event.time >= after]

    def channels(self, after: float = 0) -> list[str]:
        return [event.channel for event in self.events if event.time >= after]

    def wait(self, channel: str, containing: str = "", after: float = 0, timeout_s: float = TIMEOUT_S) -> Event:
        """The first such event, past or future."""
        with self._arrived:
            found = self._arrived.wait_for(lambda: self.find(channel, containing, after), timeout_s)
        if not found:
            raise TimeoutError(f"waited {timeout_s:g} s for {channel} {containing} from {self.server}; "
                               f"it published {self.channels(after)[-40:]}")
        return found[0]

    def close(self) -> None:
        with self._socket:
            try:
                self._socket.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass  # The server went first.
        self._thread.join()
