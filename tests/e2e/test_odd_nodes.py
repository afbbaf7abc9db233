"""Nodes that are old, that have renamed commands, or that are not Redis at all."""

import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress

from fleet import NEVER_MS, PICKET, wait_for

NEWER_COMMANDS = ["HELLO", "ACL", "REPLICAOF", "ROLE", "FAILOVER", "WAIT", "CLIENT", "RESET"]

GARBAGE = [
    b"HTTP/1.1 400 Bad Request\r\n\r\n",
    bytes(range(256)),
    b"$2000000000\r\n" + b"x" * 100_000,
    b"*2000000000\r\n",
    b"*1\r\n" * 1_100_000,
    b"+" + b"x" * 100_000,
    b"+OK\r\n" * 1000,
    b":1\r\n*-1\r\n%1\r\n_\r\n_\r\n>1\r\n#t\r\n" * 3,
    b"-ERR \x1b[2J\x00%n%s\r\n" * 20,
    b"+OK\r\n" + b"$28\r\nrole:slave\nmaster_port:99999\r\n" * 20,
]


def test_nodes_without_the_newer_commands_fail_over_and_rejoin(fleet):
    group = fleet.group(config=[f'rename-command {name} ""' for name in NEWER_COMMANDS])
    fleet.supervise(group, down_after_ms=NEVER_MS)
    old = group.primary
    old.call("SET", "kept", "yes")
    group.wait_for_replication()
    old.kill()
    group.wait_for_failover()
    old.start()
    group.wait_until_settled()
    assert old.call("GET", "kept") == "yes"


def test_renamed_commands_are_sent_by_their_new_names_and_never_logged(fleet):
    names = {name: f"hidden-{name.lower()}" for name in ("SLAVEOF", "CONFIG", "CLIENT", "MULTI", "EXEC", "SUBSCRIBE")}
    group = fleet.group(replicas=1, config=[f"rename-command {old} {new}" for old, new in names.items()])
    [supervisor] = fleet.supervise(group, kinds=[PICKET], quorum=1, down_after_ms=NEVER_MS,
                                   config=[f"sentinel rename-command main {old} {new}" for old, new in names.items()])
    group.primary.kill()
    successor = group.wait_for_failover()
    wait_for(lambda: "replicaof" not in successor.config_path.read_text(), "the new role to be saved")
    assert not any(word in supervisor.log() for word in ("hidden-", "+refused", "+promise-off"))


@contextmanager
def garbage_server(port, payload):
    """Answers each connection with the payload, and counts those that the other end then closes."""
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                self.request.recv(4096)
                self.request.sendall(payload)
                while self.request.recv(4096):
                    pass
            self.server.dropped += 1

    class Server(socketserver.ThreadingMixIn, socketserver.TCPServer):
        allow_reuse_address = daemon_threads = True
        dropped = 0

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_garbage_from_nodes_and_peers_costs_only_those_connections(fleet):
    group = fleet.group(replicas=1)
    other = fleet.group("other", replicas=0)
    with ExitStack() as stack:
        servers, config = [], []
        for number, payload in enumerate(GARBAGE):
            node_port, peer_port = fleet.ports.take(), fleet.ports.take()
            servers += [stack.enter_context(garbage_server(port, payload)) for port in (node_port, peer_port)]
            config += [f"sentinel known-replica main 127.0.0.1 {node_port}",
                       f"sentinel known-sentinel other 127.0.0.1 {peer_port} {number:040}"]
        supervisor = fleet.supervisor(group, other, quorum=1, down_after_ms=NEVER_MS, config=config)
        wait_for(lambda: all(server.dropped >= 2 for server in servers), "each to be dropped and tried again")
        group.wait_until_settled()
        group.primary.kill()
        group.wait_for_failover()
    assert not {"\x1b", "\x00"} & set(supervisor.log())
