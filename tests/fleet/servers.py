"""Processes that speak RESP: data nodes and supervisors."""

from pathlib import Path
from typing import Any, Optional, Sequence

import redis

from .process import Host, Process
from .tls import Certificates
from .waiting import TIMEOUT_S, wait_for

Record = dict[str, str]


def record(flat: Sequence[str]) -> Record:
    return dict(zip(flat[::2], flat[1::2]))


class Server(Process):
    """`username`, `password` and `tls` are what this library's own connections use; set them to match the file."""

    def __init__(self, name: str, directory: Path, program: Path, host: Host, port: int,
                 tls: Optional[Certificates], config: Sequence[str]) -> None:
        self.config_path = directory / "server.conf"
        super().__init__(name, directory, [program, self.config_path], host)
        self.port = port
        self.tls = tls
        self.username: Optional[str] = None
        self.password: Optional[str] = None
        listen = tls.config(port) if tls else [f"port {port}"]
        self.config = [*listen, f"bind {host.address}", f'dir "{directory}"', *config]
        self.write_config()

    def __repr__(self) -> str:
        return f"{self.name} ({self.host.address}:{self.port})"

    @property
    def address(self) -> tuple[str, int]:
        return self.host.address, self.port

    def write_config(self) -> None:
        """Writes `config` over the file, as a template would. Otherwise a restart reads what the server left."""
        self.config_path.write_text("".join(f"{line}\n" for line in self.config))

    def start(self) -> None:
        self.spawn()
        self.wait_ready()

    def wait_ready(self) -> None:
        wait_for(self._answers, f"{self} to start")

    def restart(self) -> None:
        """kill -9 if it is running, then start."""
        if self.running:
            self.kill()
        self.start()

    def _answers(self) -> bool:
        assert self.running, f"{self} exited with status {self.wait_exit()}:\n{self.log()[-2000:]}"
        try:
            self.call("PING")
        except (redis.ResponseError, redis.AuthenticationError):
            pass
        return True

    def client_options(self) -> dict[str, Any]:
        """Credentials and certificates, as arguments for redis-py."""
        return {"username": self.username, "password": self.password, **(self.tls.client_options() if self.tls else {})}

    def connect(self, timeout_s: Optional[float] = TIMEOUT_S) -> Any:
        """A redis-py connection (send_command, read_response, disconnect) that the caller owns."""
        kind = redis.SSLConnection if self.tls else redis.Connection
        return kind(host=self.host.address, port=self.port, socket_timeout=timeout_s, decode_responses=True,
                    encoding_errors="surrogateescape", **self.client_options())

    def call(self, *words: object) -> Any:
        """One command on a new connection. Returns the RESP2 reply uninterpreted; an error reply is raised."""
        connection = self.connect()
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            connection.disconnect()

    def info(self, *section: str) -> Record:
        lines = self.call("INFO", *section).splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line and not line.startswith("#"))


class Node(Server):
    def is_primary(self) -> bool:
        return self.info("replication")["role"] == "master"

    def follows(self, primary: "Node") -> bool:
        """Whether it is a replica of that node with its link up."""
        info = self.info("replication")
        return info.get("master_port") == str(primary.port) and info["master_link_status"] == "up"

    def offset(self) -> int:
        return int(self.info("replication")["master_repl_offset"])


class Supervisor(Server):
    kind: str

    def myid(self) -> str:
        return str(self.call("SENTINEL", "MYID"))

    def primary_address(self, group: object) -> Optional[tuple[str, int]]:
        """`group`, here and below, is a Group or its name."""
        reply = self.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", str(group))
        return (reply[0], int(reply[1])) if reply else None

    def primary(self, group: object) -> Record:
        return record(self.call("SENTINEL", "MASTER", str(group)))

    def replicas(self, group: object) -> list[Record]:
        return [record(flat) for flat in self.call("SENTINEL", "REPLICAS", str(group))]

    def peers(self, group: object) -> list[Record]:
        return [record(flat) for flat in self.call("SENTINEL", "SENTINELS", str(group))]
