"""The limits on clients in docs/limits.md. No client may take the memory, descriptors or time that a failover needs."""

import contextlib
import random
import resource
import socket
from pathlib import Path

import pytest

from fleet import NEVER_MS, wait_for
from fleet.wire import CLOSED, OK, PONG, Wire, encode, error

FULL = error("ERR max number of clients reached")
MIB = 1 << 20


def start_capped(fleet, cap_mib=32, **options):
    """A Picket that aborts if it allocates that much more than it needs at rest."""
    picket = fleet.supervisor(start=False, **options)
    # AddressSanitizer maps terabytes, so there its own limit on resident memory stands in for the kernel's.
    picket.env["ASAN_OPTIONS"] += f":quarantine_size_mb=1:hard_rss_limit_mb={128 + 2 * cap_mib}"
    picket.start()
    picket.call("SENTINEL", "FLUSHCONFIG")
    at_rest = int(Path(f"/proc/{picket.pid}/status").read_text().split("VmData:")[1].split()[0]) * 1024
    picket.sanitized = at_rest > 1 << 40
    if not picket.sanitized:
        resource.prlimit(picket.pid, resource.RLIMIT_DATA, (at_rest + cap_mib * MIB,) * 2)
    return picket


def client_field(picket, number, name):
    return int(picket.call("CLIENT", "LIST", "ID", number).split(f" {name}=")[1].split()[0])


@pytest.mark.parametrize("password, request_bytes, complaint", [
    (None, b"*4097\r\n", "invalid multibulk length"),
    (None, b"*1\r\n$1048576\r\n", "invalid bulk length"),
    (None, b"*4096\r\n" + (b"$1000\r\n" + b"x" * 1000 + b"\r\n") * 1039 + b"$1000\r\n", "invalid bulk length"),
    (None, b"x" * 65537, "too big inline request"),
    ("secret", b"*11\r\n", "invalid multibulk length"),
    ("secret", b"*2\r\n$16384\r\n", "invalid bulk length"),
], ids=["words", "word", "bytes", "inline", "anonymous words", "anonymous bytes"])
def test_a_request_that_is_too_large_costs_only_its_connection(fleet, password, request_bytes, complaint):
    picket = start_capped(fleet, password=password)
    wire = fleet.wire(picket)
    wire.send(request_bytes)
    assert [wire.read(), wire.read()] == [error(f"ERR Protocol error: {complaint}"), CLOSED]
    assert picket.call("PING") == "PONG"


def test_names_and_subscriptions_are_bounded(fleet):
    wire = fleet.wire(start_capped(fleet))
    assert wire.call("PING", "x" * 1_000_000) == "x" * 1_000_000
    assert wire.call("CLIENT", "SETNAME", "x" * 256) == OK
    for request in (["CLIENT", "SETNAME"], ["SUBSCRIBE"], ["PSUBSCRIBE"], ["SENTINEL", "RESET"]):
        assert "at most 256 bytes" in wire.call(*request, "x" * 257).value
    assert "at most 128" in wire.call("COMMAND", "INFO", *["sentinel"] * 4000).value
    assert "at most 16384" in wire.call("ACL", "SETUSER", "x", *[f">{i}" for i in range(300)]).value
    assert "16 KiB" in wire.call("CLIENT", "TRACKING", "on", "BCAST", "PREFIX", "x" * 17000).value
    wire.send(encode("PSUBSCRIBE", *(f"*{'?' * i}" for i in range(256)), "one too many"))
    assert [wire.read()[2] for _ in range(256)] == list(range(1, 257))
    assert "at most 256 subscriptions" in wire.read().value


def test_a_client_that_does_not_read_is_made_to_wait_and_loses_nothing(fleet):
    picket = start_capped(fleet)
    wire = fleet.wire(picket)
    number, before_kib = wire.call("CLIENT", "ID"), picket.anonymous_kib()
    wire.send(b"COMMAND DOCS\r\n" * 5000 + b"PING\r\n")  # about 50 MB of replies
    wait_for(lambda: client_field(picket, number, "omem") > MIB, "its replies to pile up")
    assert picket.sanitized or picket.anonymous_kib() - before_kib < 16 * 1024

    received, tail = 0, b""
    while not tail.endswith(b"+PONG\r\n"):
        data = wire.socket.recv(MIB)
        assert data
        received, tail = received + len(data), (tail + data)[-7:]
    assert received > 40 * MIB and (received - 7) % 5000 == 0


def test_a_subscriber_that_does_not_read_is_dropped(fleet):
    picket = start_capped(fleet, config=["loglevel nothing"])
    stuck, operator = fleet.wire(picket), fleet.wire(picket)
    stuck.send(encode("PSUBSCRIBE", *("*" * i for i in range(1, 257))))
    wait_for(lambda: picket.info()["pubsub_patterns"] == "256", "the subscriptions")
    assert operator.call("SENTINEL", "MONITOR", "main", "127.0.0.1", fleet.ports.take(), 2) == OK
    for _ in range(10):
        assert operator.call("SENTINEL", "SET", "main", *["quorum", 2] * 100) == OK  # 100 events, 256 times each
    assert picket.info().items() >= {"pubsub_patterns": "0", "client_output_buffer_limit_disconnections": "1"}.items()


def test_users_and_the_size_of_a_reply_are_bounded(fleet, tmp_path):
    (tmp_path / "users.acl").touch()
    wire = fleet.wire(start_capped(fleet, cap_mib=48, config=[f"aclfile {tmp_path}/users.acl"]))
    for i in range(1023):
        assert wire.call("ACL", "SETUSER", i, "&" + "x" * 11000) == OK
    assert "at most 1024 users" in wire.call("ACL", "SETUSER", "one-more").value
    assert "would exceed 10 MiB" in wire.call("ACL", "LIST").value
    assert wire.call("PING") == PONG


def test_many_greedy_clients_share_one_budget(fleet):
    picket = start_capped(fleet, cap_mib=640)  # the cap also counts the untouched half of a buffer that has doubled
    modest = fleet.wire(picket)
    unfinished = encode("PING", "x" * 1_000_000)[:-2]
    for _ in range(420):
        with contextlib.suppress(ConnectionError):
            fleet.wire(picket).send(unfinished)
    wait_for(lambda: int(picket.info()["client_output_buffer_limit_disconnections"]) > 100, "the excess to be dropped")
    assert picket.sanitized or picket.anonymous_kib() < 340 * 1024
    assert modest.call("PING") == PONG


def test_peers_are_admitted_when_clients_are_not(fleet):
    picket = fleet.supervisor(config=["maxclients 3"], password="secret")
    seated = []

    def take_seat():
        wire = fleet.wire(picket)
        return wire.call("AUTH", "secret") == OK and wire.call("PING") == PONG and not seated.append(wire)

    for _ in range(3):
        wait_for(take_seat, "a seat")
    assert not take_seat()
    silent = [fleet.wire(picket) for _ in range(100)]
    for introduction in (b"PING picket:1", b"CLIENT SETNAME sentinel-0123abcd-cmd"):
        peer = fleet.wire(picket)
        peer.send(b"AUTH secret\r\n%s\r\nPING\r\n" % introduction)
        assert [peer.read() for _ in range(3)][::2] == [OK, PONG]
    assert [wire.read() for wire in silent] == [FULL] * 100
    assert [wire.call("PING") for wire in (peer, *seated)] == [PONG] * 4


def test_a_failover_succeeds_while_clients_hold_every_descriptor_they_can_get(fleet):
    group = fleet.group()
    pickets = [fleet.supervisor(group, down_after_ms=NEVER_MS, start=False) for _ in range(2)]
    for picket in pickets:
        picket.argv[:0] = ["prlimit", "--nofile=280"]
        picket.start()
    group.wait_until_settled()
    watchers = [fleet.subscribe(picket) for picket in pickets]
    crowd = [fleet.wire(picket) for picket in pickets for _ in range(300)]
    assert all(wire.call("PING") == FULL for wire in (crowd[299], crowd[-1]))
    assert all(picket.descriptors() < 180 for picket in pickets)
    pickets[0].wait_for_log("Raise its limit")

    group.primary.kill()
    for watcher in watchers:
        watcher.wait("+switch-master")


def test_a_flood_of_requests_holds_up_neither_a_peer_nor_other_clients(fleet):
    picket = fleet.supervisor()
    peer = fleet.wire(picket)
    peer.call("PING", "picket:1")
    flooders = [fleet.wire(picket) for _ in range(20)]
    assert [wire.call("PING") for wire in flooders] == [PONG] * 20

    def commands_so_far(wire):
        return int(wire.read().split("total_commands_processed:")[1].split()[0])

    # All of it is waiting when the process wakes. The server's count of commands shows the order in which it ran.
    before = int(picket.info()["total_commands_processed"])
    picket.freeze()
    for wire in flooders:
        wire.send(b"CLIENT REPLY OFF\r\n" + b"COMMAND\r\n" * 100 + b"CLIENT REPLY ON\r\nINFO stats\r\n")
        if wire is flooders[10]:
            peer.send(b"INFO stats\r\n")
    picket.thaw()
    assert commands_so_far(peer) - before < 100
    assert [wire.read() for wire in flooders] == [OK] * 20
    assert min(map(commands_so_far, flooders)) - before > 300, "one client was served to its end while others waited"


def test_random_requests_and_bytes_do_no_harm(fleet):
    picket = start_capped(fleet, config=["user default on nopass ~* &* +@all -shutdown -client|pause -acl|setuser"])
    chance = random.Random(1)
    names = [name.split("|") for name in picket.call("COMMAND", "LIST") if not name.endswith(("monitor", "debug"))]
    words = ["main", "main", "", "*", "0", "1", "-1", "9" * 19, "9223372036854775807", "a\0b", "\r\n", "%s%n", "[",
             "\\", "x" * 300, "on", "off", "get", "set", "id", "type", "quorum", "rename-command", "default", "3",
             "auth", "__sentinel__:hello", "filterby", "pattern", "prefix", "bcast", "c" * 40, "ping", "sentinel"]
    port = fleet.ports.take()
    for _ in range(150):
        data = bytearray(encode("SENTINEL", "MONITOR", "main", "127.0.0.1", port, 2))
        for _ in range(60):
            data += encode(*chance.choice(names), *chance.choices(words, k=chance.choice([0, 1, 1, 2, 2, 3, 4, 6])))
        data[chance.randrange(len(data) // 2, len(data))] = chance.randrange(256)
        with Wire(picket.address) as wire:
            wire.send(data)
            wire.socket.shutdown(socket.SHUT_WR)
            while wire.read() != CLOSED:
                pass
    assert int(picket.info()["total_commands_processed"]) > 1000


def test_a_crowd_of_subscribers_gets_every_event_once_and_in_order(fleet):
    picket = fleet.supervisor(fleet.group(replicas=0))
    crowd = [fleet.wire(picket) for _ in range(600)]
    for subscriber in crowd:
        subscriber.call("SUBSCRIBE", "+set")

    for quorum in (3, 4):
        crowd.pop(quorum).socket.shutdown(socket.SHUT_RDWR)
        picket.call("SENTINEL", "SET", "main", "quorum", quorum)

    for subscriber in crowd:
        assert [subscriber.read()[2][-8:] for _ in range(2)] == ["quorum 3", "quorum 4"]
        assert subscriber.call("PING") == ["pong", ""]
