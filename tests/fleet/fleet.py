"""Creates the processes of one test, benchmark or demo, and ends them."""

import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, Sequence, TypeVar

from .ctl import Ctl
from .events import Subscriber
from .group import Group
from .network import Network
from .ports import Ports
from .process import Host, Process
from .servers import Node, Server, Supervisor
from .tls import Certificates
from .waiting import TIMEOUT_S, wait_for
from .web import Web
from .webhooks import WebhookReceiver
from .wire import Wire
from .writer import Writer

PICKET = "picket"
STOCK = "stock"

# A down-after that outlasts every wait, to show without a stopwatch that something does not wait for it.
NEVER_MS = 600_000

# A Picket grants no vote in its first second. Let this pass before a fault whose timing matters.
WARM_UP_S = 1.5

ROOT = Path(__file__).resolve().parents[2]

# No persistence, and a first sync that starts at once. A test's own lines come later and win.
NODE_DEFAULTS = ['save ""', "repl-diskless-sync no", "protected-mode no"]

P = TypeVar("P", bound=Process)


@dataclass(frozen=True)
class Programs:
    picket: Path = ROOT / "build/release/sentinel/picket"
    servers: Path = Path("/usr/bin")  # holds redis-server, redis-sentinel and redis-cli

    @property
    def picketctl(self) -> Path:
        return self.picket.with_name("picketctl")

    def supervisor(self, kind: str) -> Path:
        return {PICKET: self.picket, STOCK: self.servers / "redis-sentinel"}[kind]


class Fleet:
    """A context manager. Leaving it ends every process, and raises if one crashed or a sanitizer reported."""

    def __init__(self, directory: Path, programs: Programs = Programs()) -> None:
        self.directory = directory
        self.programs = programs
        self.ports = Ports()
        self.processes: list[Process] = []
        self.tls: Optional[Certificates] = None
        self._nearby = Host()
        self._clients = ExitStack()

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *exception: object) -> None:
        self._clients.close()
        faults = [fault for process in reversed(self.processes) for fault in process.close()]
        self.ports.close()
        if faults:
            raise AssertionError("\n".join(faults))

    def use_tls(self) -> Certificates:
        """Every server made from now on speaks only TLS and demands a client certificate."""
        self.tls = Certificates(self.directory / "tls")
        return self.tls

    def process(self, name: str, argv: Sequence[object], host: Host = Host(), start: bool = True) -> Process:
        """Starts any other program."""
        process = self._adopt(Process(*self._place(name), argv, host))
        if start:
            process.spawn()
        return process

    def node(self, config: Sequence[str] = (), *, replica_of: Optional[Node] = None, password: Optional[str] = None,
             host: Host = Host(), port: Optional[int] = None, start: bool = True) -> Node:
        lines = list(NODE_DEFAULTS)
        if replica_of:
            lines.append(f"replicaof {replica_of.host.address} {replica_of.port}")
        if password:
            lines += [f'requirepass "{password}"', f'masterauth "{password}"']
        node = self._adopt(Node(*self._place("node"), self.programs.servers / "redis-server", host,
                                port or self.ports.take(), self.tls, [*lines, *config]))
        node.password = password
        if start:
            node.start()
        return node

    def group(self, name: str = "main", replicas: int = 2, config: Sequence[str] = (), **options: Any) -> Group:
        """A primary and its replicas, in sync. `config` and `options` are those of node()."""
        return self.groups([name], replicas, config, **options)[0]

    def groups(self, names: Sequence[str], replicas: int = 2, config: Sequence[str] = (),
               **options: Any) -> list[Group]:
        """Like group(), with the first syncs overlapping."""
        groups = [Group(name, [self.node(config, **options)]) for name in names]
        for group in groups:
            group.nodes += [self.node(config, replica_of=group.primary, **options) for _ in range(replicas)]
        for group in groups:
            group.wait_for_replication()
        return groups

    def supervisor(self, *groups: Group, kind: str = PICKET, config: Sequence[str] = (), quorum: int = 2,
                   down_after_ms: int = 5000, password: Optional[str] = None, host: Host = Host(),
                   start: bool = True) -> Supervisor:
        """One supervisor of the groups. `config` comes last in its file. It does not wait for discovery."""
        lines = [f'requirepass "{password}"'] if password else []
        for group in groups:
            lines += [f"sentinel monitor {group} {group.primary.host.address} {group.primary.port} {quorum}",
                      f"sentinel down-after-milliseconds {group} {down_after_ms}"]
            if group.primary.password:
                lines.append(f'sentinel auth-pass {group} "{group.primary.password}"')
        supervisor = self._adopt(Supervisor(*self._place(kind), self.programs.supervisor(kind), host,
                                            self.ports.take(), self.tls, [*lines, *config]))
        supervisor.kind = kind
        supervisor.password = password
        supervisor.must_stop_cleanly = True
        for group in groups:
            group.supervisors.append(supervisor)
        if start:
            supervisor.start()
        return supervisor

    def supervise(self, *groups: Group, kinds: Sequence[str] = (PICKET,) * 3, **options: Any) -> list[Supervisor]:
        """One supervisor per kind, once they know every node and each other. `options` are those of supervisor()."""
        supervisors = [self.supervisor(*groups, kind=kind, **options) for kind in kinds]
        for group in groups:
            group.wait_until_settled()
        return supervisors

    def replace_program(self, supervisor: Supervisor, kind: str) -> None:
        """Stops the supervisor and starts the other kind on the same file."""
        supervisor.stop()
        supervisor.kind = kind
        supervisor.argv[0] = str(self.programs.supervisor(kind))
        supervisor.start()

    def restore(self, salvage_file: Path) -> Node:
        """A new node that holds what the file does, by the commands that the manual gives."""
        node = self.node(host=self._nearby, start=False)
        if salvage_file.suffix == ".rdb":
            shutil.copy(salvage_file, node.directory / "dump.rdb")
        node.start()
        wait_for(lambda: bool(node.call("PING")), f"{node} to load")
        if salvage_file.suffix != ".rdb":
            self.replay(salvage_file, node)
        return node

    def replay(self, salvage_file: Path, node: Node) -> None:
        argv = [str(self.programs.servers / "redis-cli"), "-h", node.host.address, "-p", str(node.port), "--pipe"]
        with salvage_file.open("rb") as commands:
            subprocess.run(argv, stdin=commands, stdout=subprocess.DEVNULL, check=True, timeout=TIMEOUT_S)

    def network(self) -> Network:
        """Moves the calling thread into a new network, until the fleet ends. Call it before making any process."""
        network = self._clients.enter_context(Network(self.directory, self.process))
        self._nearby = network.router
        return network

    def subscribe(self, server: Server, pattern: str = "*") -> Subscriber:
        subscriber = Subscriber(server, pattern)
        self._clients.callback(subscriber.close)
        return subscriber

    def ctl(self, server: Server, **options: Any) -> Ctl:
        """picketctl, pointed at that supervisor."""
        return Ctl(self.programs.picketctl, server, **options)

    def wire(self, server: Server) -> Wire:
        """A plain connection, not logged in."""
        return self._clients.enter_context(Wire(server.address))

    def writer(self, group: Group, **options: Any) -> Writer:
        """A Writer whose first writes have been acknowledged."""
        writer = Writer(group, **options)
        self._clients.callback(writer.close)
        writer.wait_for_writes()
        return writer

    def web(self) -> Web:
        """A client for an HTTP port that is still to be given to a supervisor."""
        return Web(self.ports.take(), self.tls)

    def webhook_receiver(self, port: Optional[int] = None, tls: Optional[Certificates] = None) -> WebhookReceiver:
        receiver = WebhookReceiver(port or self.ports.take(), tls)
        self._clients.callback(receiver.close)
        return receiver

    def logs(self, lines: int = 60) -> str:
        """The end of each log, last process first, and at most a dozen of them."""
        return "\n".join(f"--- {process}: {process.log_path}\n" + "\n".join(process.log().splitlines()[-lines:])
                         for process in self.processes[:-13:-1])

    def _place(self, kind: str) -> tuple[str, Path]:
        name = f"{kind}-{len(self.processes)}"
        return name, self.directory / name

    def _adopt(self, process: P) -> P:
        self.processes.append(process)
        return process
