"""Processes that speak RESP: data nodes and supervisors."""

import shutil
from contextlib import suppress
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

    def read(self, *words: object) -> Any:
        """call() for a command that can be repeated, since a supervisor's CLIENT KILL may close any connection."""
        for _ in range(3):
            with suppress(redis.ConnectionError):
                return self.call(*words)
        return self.call(*words)

    def info(self, *section: str) -> Record:
        lines = self.read("INFO", *section).splitlines()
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

    def full_syncs(self) -> int:
        """How many it has served since it started."""
        return int(self.info("stats")["sync_full"])

    def fill(self, prefix: str, count: int = 100, size: int = 1) -> set[str]:
        """Writes that many keys, each with a value of that size, and returns their names."""
        keys = {f"{prefix}:{number}" for number in range(count)}
        self.call("MSET", *[word for key in keys for word in (key, "x" * size)])
        return keys

    def keys(self) -> set[str]:
        return set(self.read("KEYS", "*"))

    def erase_files(self) -> None:
        """Its snapshot, which a full sync leaves even with no persistence, and its append-only file."""
        for path in [*self.directory.glob("*.rdb"), *self.directory.glob("appendonly*")]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def cut_link(self) -> None:
        """Keeps a replica from its primary until mend_link. A primary with no password refuses one that offers one."""
        self.call("CONFIG", "SET", "masterauth", "unwanted")
        self.call("CLIENT", "KILL", "TYPE", "master")

    def mend_link(self) -> None:
        self.call("CONFIG", "SET", "masterauth", "")


class Supervisor(Server):
    kind: str

    def myid(self) -> str:
        return str(self.call("SENTINEL", "MYID"))

    def primary_address(self, group: object) -> Optional[tuple[str, int]]:
        """`group`, here and below, is a Group or its name."""
        reply = self.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", str(group))
        return (reply[0], int(reply[1])) if reply else None

    def switch_over(self, group: object) -> None:
        """SENTINEL FAILOVER, again for as long as it is refused. It does not wait for the result."""
        wait_for(lambda: bool(self.call("SENTINEL", "FAILOVER", str(group))), f"{self} to take the order")

    def salvage_files(self) -> list[Path]:
        """Oldest first."""
        files = self.directory.glob(f"{self.config_path.name}.state/salvage/*")
        return sorted((path for path in files if path.suffix != ".partial"), key=lambda path: path.stat().st_mtime_ns)

    def primary(self, group: object) -> Record:
        return record(self.call("SENTINEL", "MASTER", str(group)))

    def replicas(self, group: object) -> list[Record]:
        return [record(flat) for flat in self.call("SENTINEL", "REPLICAS", str(group))]

    def peers(self, group: object) -> list[Record]:
        return [record(flat) for flat in self.call("SENTINEL", "SENTINELS", str(group))]
