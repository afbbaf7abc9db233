"""What is measured on an estate. Each scene runs one kind of supervisor, and returns figures by name."""

import contextlib
import json
import math
import signal
import socket
import statistics
import struct
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Callable, Iterator, Sequence

from fleet import PICKET, WARM_UP_S, Supervisor, wait_for
from fleet.wire import encode

from .estate import DOWN_AFTER_MS, Estate, switched
from .row import PATIENCE_S

Figures = dict[str, float]

IDLE_S = 20  # two INFO periods
SUBSCRIBERS = 9000
SO_TIMESTAMPNS = 35


@contextlib.contextmanager
def three(estate: Estate, program: Path) -> Iterator[list[Supervisor]]:
    supervisors = [estate.supervisor(program, estate.groups) for _ in range(3)]
    with estate.running(supervisors):
        estate.wait_until_calm(supervisors)
        yield supervisors


def cpu_s(supervisors: Sequence[Supervisor]) -> float:
    return sum(supervisor.cpu_s() for supervisor in supervisors)


def idle(estate: Estate, program: Path) -> Figures:
    supervisors = [estate.supervisor(program, estate.groups) for _ in range(3)]
    started = time.monotonic()
    with estate.running(supervisors):
        estate.wait_until_known(supervisors)
        figures = {"start": 1000 * (time.monotonic() - started)}
        estate.wait_until_calm(supervisors)
        before = cpu_s(supervisors)
        time.sleep(IDLE_S)
        figures["cpu"] = 100 * (cpu_s(supervisors) - before) / IDLE_S / len(supervisors)
        figures["memory"] = statistics.mean(each.anonymous_kib() for each in supervisors) / 1024
    return figures


def lose_primaries(estate: Estate, program: Path, freeze: bool) -> Figures:
    """With a crash, the supervisor that would stand first dies too."""
    with three(estate, program) as supervisors:
        lost = [] if freeze else [min(supervisors, key=Supervisor.myid)]
        survivors = [each for each in supervisors if each not in lost]
        subscribers = [estate.fleet.subscribe(each, "+switch-master") for each in survivors]
        before = cpu_s(survivors)
        victims = [*lost, *(group.primary for group in estate.groups)]
        began = min(victim.freeze() if freeze else victim.signal(signal.SIGKILL) for victim in victims)
        began += DOWN_AFTER_MS / 1000 if freeze else 0
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: all(len(each.events) >= len(estate.groups) and len(switched(each)) == len(estate.groups)
                                 for each in subscribers), "every group", PATIENCE_S)
        times = [switched(subscriber) for subscriber in subscribers]
        back = len(set(times[0]).intersection(*times))
        figures = {"back": float(back), "cpu": 1000 * (cpu_s(survivors) - before) / len(survivors)}
        figures["last"] = 1000 * (max(max(each.values()) for each in times) - began) \
            if back == len(estate.groups) else math.inf
        for victim in [] if freeze else victims:
            victim.wait_exit()
        assert back < len(estate.groups) or all(len(group.primaries()) == 1 for group in estate.groups)
    estate.restore()
    return figures


def lookups(estate: Estate, program: Path) -> Figures:
    """Thousands for each second of the supervisor's CPU time, less what it uses when idle."""
    def rate(count: int, pipeline: int, subcommand: str) -> float:
        began, before = time.monotonic(), supervisor.cpu_s()
        subprocess.run([str(word) for word in [
            estate.fleet.programs.servers / "redis-benchmark", "-p", supervisor.port, "-n", count, "-P", pipeline,
            "-q", "SENTINEL", subcommand, estate.groups[-1]]], check=True, capture_output=True)
        return count / 1000 / (supervisor.cpu_s() - before - idle_share * (time.monotonic() - began))

    with three(estate, program) as (supervisor, *_):
        before = supervisor.cpu_s()
        time.sleep(2)
        idle_share = (supervisor.cpu_s() - before) / 2
        return {"pipelined": rate(3_000_000, 100, "GET-MASTER-ADDR-BY-NAME"),
                "replicas": rate(200_000, 100, "REPLICAS"),
                "unpipelined": rate(150_000, 1, "GET-MASTER-ADDR-BY-NAME")}


def arrival(client: socket.socket) -> float:
    """The kernel's time of receipt, so that the speed of this reader plays no part."""
    data, stamps, _, _ = client.recvmsg(4096, 64)
    assert b"+switch-master" in data, data
    seconds, nanoseconds = struct.unpack("qq", stamps[0][2])
    return float(seconds + nanoseconds / 1e9)


def audience(estate: Estate, program: Path) -> Figures:
    with three(estate, program) as supervisors, contextlib.ExitStack() as stack:
        others = [estate.fleet.subscribe(each, "+switch-master") for each in supervisors[1:]]
        before = supervisors[0].anonymous_kib()
        clients = []
        for _ in range(SUBSCRIBERS):
            clients.append(stack.enter_context(socket.create_connection(supervisors[0].address, PATIENCE_S)))
            clients[-1].sendall(encode("SUBSCRIBE", "+switch-master"))
            clients[-1].recv(4096)
            clients[-1].setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        time.sleep(5)  # Sentinel trims the buffers of idle clients
        figures = {"memory": (supervisors[0].anonymous_kib() - before) / SUBSCRIBERS}
        killed_at, killed = time.time(), estate.groups[0].primary.kill()
        first = arrival(clients[0])
        time.sleep(1)
        times = [first, *map(arrival, clients[1:])]
        figures["spread"] = 1000 * (max(times) - min(times))
        figures["failover"] = 1000 * max(min(times) - killed_at,
                                         *(each.wait("+switch-master").time - killed for each in others))
    estate.restore()
    return figures


def timed(action: Callable[[], object], runs: int = 11) -> float:
    def once() -> float:
        began = time.monotonic()
        action()
        return 1000 * (time.monotonic() - began)

    return statistics.median(once() for _ in range(runs))


def exchange(supervisor: Supervisor, request: bytes) -> bytes:
    """Sends commands and reads all their replies, without the cost of parsing them."""
    with socket.create_connection(supervisor.address, 10 * PATIENCE_S) as client:
        client.sendall(request + encode("PING", "the end"))
        reply = bytearray()
        while not reply.endswith(b"the end\r\n"):
            reply += client.recv(1 << 20)
    assert not reply.startswith(b"-") and b"\r\n-ERR" not in reply, reply[:200]
    return bytes(reply)


def own_interfaces(supervisor: Supervisor, http_port: int, groups: int) -> Figures:
    def get(path: str) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{http_port}{path}") as reply:
            return bytes(reply.read())

    assert len(json.loads(get("/api/v1/status"))["groups"]) == groups
    status = [str(Path(supervisor.argv[0]).with_name("picketctl")), "-p", str(supervisor.port), "status"]
    return {"metrics": timed(lambda: get("/metrics")), "api": timed(lambda: get("/api/v1/status")),
            "picketctl": timed(lambda: subprocess.run(status, check=True, capture_output=True))}


def interfaces(estate: Estate, program: Path) -> Figures:
    supervisor = estate.supervisor(program, [])
    http_port = estate.fleet.ports.take()
    if supervisor.kind == PICKET:
        supervisor.config.append(f"sentinel http-port {http_port}")
        supervisor.write_config()
    monitors = b"".join(encode("SENTINEL", "MONITOR", group, *group.primary.address, 1) for group in estate.groups)
    with estate.running([supervisor]):
        figures = {"monitor": timed(lambda: exchange(supervisor, monitors), runs=1)}
        estate.wait_until_calm([supervisor])
        for name, words in [("masters", ["SENTINEL", "MASTERS"]), ("info", ["INFO"]),
                            ("save", ["SENTINEL", "FLUSHCONFIG"])]:
            figures[name] = timed(lambda: exchange(supervisor, encode(*words)))
        if supervisor.kind == PICKET:
            figures |= own_interfaces(supervisor, http_port, len(estate.groups))
        supervisor.stop()
        figures["restart"] = timed(supervisor.start, runs=1)
    return figures


def tls_storm(estate: Estate, program: Path) -> Figures:
    """Every connection to every node is dropped while the supervisor is stopped, and all are made again together."""
    supervisor = estate.supervisor(program, estate.groups, quorum=1)
    nodes = [node for group in estate.groups for node in group.nodes]
    with estate.running([supervisor]), contextlib.ExitStack() as stack:
        estate.wait_until_calm([supervisor])
        time.sleep(WARM_UP_S)
        connections = [node.connect() for node in nodes]
        for connection in connections:
            stack.callback(connection.disconnect)
            connection.connect()
        before = supervisor.cpu_s()
        supervisor.freeze()
        for connection in connections:
            connection.send_packed_command([encode("CLIENT", "KILL", "TYPE", "normal")
                                            + encode("CLIENT", "KILL", "TYPE", "pubsub")])
        assert all(connection.read_response() + connection.read_response() == 2 for connection in connections)
        began = supervisor.thaw()
        for connection in connections:
            def subscribed() -> bool:
                connection.send_command("PUBSUB", "NUMSUB", "__sentinel__:hello")
                return bool(connection.read_response()[1])

            wait_for(subscribed, "the subscription")
        figures = {"time": 1000 * (time.monotonic() - began), "cpu": 1000 * (supervisor.cpu_s() - before)}
    return figures
