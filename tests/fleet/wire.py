"""A RESP client that interprets nothing, for tests of exact replies and of requests that no library would send."""

import socket
from typing import Any, NamedTuple, Union

from .waiting import TIMEOUT_S


class Typed(NamedTuple):
    """Any value but a bulk (str), an integer (int) or an array (list), with its type byte. A map's value is flat."""

    kind: str
    value: Any


OK = Typed("+", "OK")
PONG = Typed("+", "PONG")
CLOSED = Typed("", "the connection was closed")


def error(text: str) -> Typed:
    return Typed("-", text)


def encode(*words: object) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts)


class Wire:
    """A context manager. The address is a host and a port, or the path of a unix socket."""

    def __init__(self, address: Union[tuple[str, int], str]) -> None:
        if isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(TIMEOUT_S)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(address, TIMEOUT_S)
        self._reader = self.socket.makefile("rb")

    def __enter__(self) -> "Wire":
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def call(self, *words: object) -> Any:
        self.send(encode(*words))
        return self.read()

    def inline(self, line: str) -> Any:
        self.send(line.encode() + b"\r\n")
        return self.read()

    def read(self) -> Any:
        try:
            line = self._reader.readline().decode(errors="surrogateescape")
        except ConnectionResetError:
            return CLOSED
        if not line:
            return CLOSED
        assert line.endswith("\r\n"), line
        kind, rest = line[0], line[1:-2]
        if kind == ":":
            return int(rest)
        if kind in "+-_," or rest == "-1":
            return Typed(kind, rest)
        if kind in "$=":
            text = self._reader.read(int(rest) + 2)[:-2].decode(errors="surrogateescape")
            return text if kind == "$" else Typed(kind, text)
        assert kind in "*%~>", line
        items = [self.read() for _ in range(int(rest) * (2 if kind == "%" else 1))]
        return items if kind == "*" else Typed(kind, items)
