"""A deposed primary stops taking writes, and what only it holds is saved before it is wiped."""

import os
import re
import shutil
import stat
import time
from pathlib import Path

import pytest

from fleet import wait_for
from fleet.wire import OK, encode

DOWN_AFTER_MS = 1000
MIB = 1 << 20


def watched(fleet, node_config=(), config=()):
    group = fleet.group(config=node_config)
    group.primary.fill("early")
    fleet.supervise(group, down_after_ms=DOWN_AFTER_MS, config=config)
    return group


def diverge(group, write):
    """Has the primary take writes that reach no replica, and replaces it. It is left frozen."""
    old = group.primary
    for replica in group.replicas:
        replica.cut_link()
    write(old)
    old.freeze()
    for replica in group.replicas:
        replica.mend_link()
    group.wait_for_failover()
    return old


def rejoin(group, old):
    old.thaw()
    wait_for(lambda: old.follows(group.primary), "the old primary to rejoin")
    assert old.keys() == group.primary.keys()


def test_a_frozen_primary_wakes_to_at_most_the_write_in_flight(fleet):
    group = watched(fleet)
    old = group.primary
    client = fleet.wire(old)
    client.call("PING")
    old.freeze()
    client.send(encode("SET", "in-flight", "write"))
    group.wait_for_failover()
    group.wait_for_replication()

    old.thaw()

    acknowledged = client.read() == OK
    assert fleet.wire(old).call("SET", "new-client", "write") != OK
    assert not acknowledged or client.call("SET", "next", "write") != OK
    wait_for(lambda: old.follows(group.primary), "the old primary to rejoin")
    saved = set().union(*(fleet.restore(path).keys() for path in group.salvage_files()))
    assert saved == {"in-flight"} if acknowledged else saved <= {"in-flight"}


def test_lost_writes_of_every_kind_replay_on_the_new_primary(fleet):
    group = watched(fleet)
    binary = b"\x00\r\n\xff*1\r\n"

    def write(node):
        client = fleet.wire(node)
        client.call("SET", "brief", "x", "PX", 1)
        client.call("SET", "binary", binary)
        client.call("SET", "large", "x" * 300_000)
        client.call("PUBLISH", "news", "not a write")
        for command in ["MULTI", "INCR count", "INCR count", "EXEC", "DEL early:0", "SET lasting x EX 3600"]:
            client.inline(command)
        client.call("EVAL", "return redis.call('RPUSH', 'list', 'a', 'b')", 0)
        wait_for(lambda: not node.call("EXISTS", "brief"), "a key to expire")

    old = diverge(group, write)
    new = group.primary
    new.call("INCR", "count")
    rejoin(group, old)
    assert old.full_syncs() == len(group.replicas), "reading the stream must not make the node fork"

    [path] = group.salvage_files()
    assert str(path) in group.wait_for_event("+diverged")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert b"PUBLISH" not in path.read_bytes().upper() and b"PING" not in path.read_bytes().upper()
    assert not new.call("EXISTS", "binary")
    fleet.replay(path, new)
    assert new.call("MGET", "binary", "count", "brief", "early:0", "early:1") == [
        binary.decode(errors="surrogateescape"), "3", None, None, "x"]
    assert new.call("STRLEN", "large") == 300_000 and new.call("LRANGE", "list", 0, -1) == ["a", "b"]
    assert 0 < new.call("TTL", "lasting") <= 3600


def in_database(fleet, node, number, *words):
    client = fleet.wire(node)
    client.call("SELECT", number)
    return client.call(*words)


def test_writes_replay_into_their_own_database(fleet):
    group = fleet.group()
    fleet.supervise(group, down_after_ms=DOWN_AFTER_MS)
    in_database(fleet, group.primary, 3, "SET", "early", "write")
    group.wait_for_replication()

    rejoin(group, diverge(group, lambda node: in_database(fleet, node, 3, "SET", "late", "write")))

    [path] = group.salvage_files()
    assert in_database(fleet, fleet.restore(path), 3, "KEYS", "*") == ["late"]


def test_writes_whose_database_is_unknown_are_flagged(fleet):
    group = watched(fleet)
    in_database(fleet, group.primary, 5, "SET", "elsewhere", "write")
    group.primary.call("SET", "selects", "zero")
    group.wait_for_replication()

    def write(node):
        node.call("SET", "unsure", "write")
        in_database(fleet, node, 5, "SET", "sure", "write")

    rejoin(group, diverge(group, write))

    [path] = group.salvage_files()
    assert b"unknown" in path.read_bytes().partition(b"unsure")[0]
    assert "first SELECT is unknown" in group.wait_for_event("+salvage-failed")
    assert in_database(fleet, fleet.restore(path), 5, "KEYS", "*") == ["sure"]


def test_beyond_the_backlog_a_snapshot_is_saved(fleet):
    group = watched(fleet, ["repl-backlog-size 16kb", "repl-diskless-sync yes", "repl-diskless-sync-delay 0"])
    late = set()

    def write(node):
        for batch in range(20):
            late.update(node.fill(f"late{batch}", size=100))

    rejoin(group, diverge(group, write))

    [path] = group.salvage_files()
    assert path.suffix == ".rdb" and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert fleet.restore(path).keys() == late | group.primary.keys()


def test_reading_its_writes_does_not_make_a_fenced_primary_writable(fleet):
    """The node counts the connection as a replica, which satisfies min-replicas-to-write."""
    group = watched(fleet)

    def write(node):
        node.fill("late", size=5000)
        node.call("CONFIG", "SET", "min-replicas-to-write", 1)

    old = diverge(group, write)
    group.wait_for_replication()
    old.thaw()

    while old.is_primary():
        assert fleet.wire(old).call("SET", "more", "writes") != OK
    [path] = group.salvage_files()
    assert fleet.restore(path).keys() == {f"late:{number}" for number in range(100)}


def write_a_megabyte(node):
    for number in range(10):
        node.call("SET", f"late:{number}", "x" * 100_000)


def test_a_file_is_cut_at_its_cap_between_two_writes(fleet):
    group = watched(fleet, config=["sentinel salvage-max-size 350kb"])

    rejoin(group, diverge(group, write_a_megabyte))

    assert "the later writes were not kept" in group.wait_for_event("+salvage-failed")
    [path] = group.salvage_files()
    assert path.stat().st_size <= 350 * 1024
    assert fleet.restore(path).keys() == {"late:0", "late:1", "late:2"}


@pytest.mark.parametrize("size, age_days", [(MIB, 1), (1, 31)], ids=["size", "age"])
def test_old_files_make_way(fleet, size, age_days):
    group = watched(fleet, config=["sentinel salvage-keep-size 1500kb"])
    for supervisor in group.supervisors:
        earlier = supervisor.directory / "server.conf.state/salvage/earlier.rdb"
        earlier.parent.mkdir(exist_ok=True)
        earlier.write_bytes(b"x" * size)
        os.utime(earlier, (time.time() - age_days * 86400,) * 2)
        supervisor.restart()

    rejoin(group, diverge(group, write_a_megabyte))

    path = Path(group.wait_for_event("+diverged").split()[-1])
    assert list(path.parent.iterdir()) == [path]


def with_a_small_disk(fleet, group, **options):
    """A Picket with 1 MiB more than it leaves for its state, and the disk as seen from outside."""
    picket = fleet.supervisor(group, down_after_ms=DOWN_AFTER_MS, config=["sentinel state-dir disk/state"], start=False,
                              **options)
    (picket.directory / "disk").mkdir()
    picket.argv[:0] = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=65m disk disk && exec "$0" "$@"']
    picket.start()
    return picket, Path(f"/proc/{picket.pid}/root{picket.directory}/disk")


def write_two_megabytes(node):
    node.call("CONFIG", "SET", "rdbcompression", "no")
    node.fill("late", size=20_000)


def test_salvage_leaves_room_for_the_state(fleet):
    group = fleet.group()
    _, disk = with_a_small_disk(fleet, group, quorum=1)
    group.wait_until_settled()

    rejoin(group, diverge(group, write_two_megabytes))

    assert "left for the state" in group.wait_for_event("+salvage-failed")
    assert shutil.disk_usage(disk).free >= 64 * MIB
    group.wait_until_settled()
    group.primary.kill()
    group.wait_for_failover()


def test_a_member_with_no_room_leaves_the_salvage_to_another(fleet):
    group = fleet.group()
    cramped = [with_a_small_disk(fleet, group)[0] for _ in range(2)]
    roomy = fleet.supervisor(group, down_after_ms=DOWN_AFTER_MS)
    group.wait_until_settled()
    roomy.freeze()
    old = diverge(group, write_two_megabytes)

    old.thaw()
    group.wait_for_event("+salvage-deferred")
    roomy.thaw()

    rejoin(group, old)
    [path] = roomy.salvage_files()
    assert len(fleet.restore(path).keys()) == 100
    assert not any("+salvage-failed" in picket.log() for picket in cramped)


def test_a_missing_right_is_reported_at_once_with_the_line_that_restores_it(fleet, usual_user):
    group = watched(fleet, usual_user.on_nodes, usual_user.on_supervisors)
    report = group.wait_for_event("+promise-off", f" {group.primary.port}")
    assert "its writes are not saved" in report

    rejoin(group, diverge(group, write_a_megabyte))
    assert "CLIENT PAUSE" in group.wait_for_event("+salvage-failed")
    assert not group.salvage_files()

    for node in group.nodes:
        node.call(*re.findall("Run: ([^#]*)", report)[0].split())
        node.call("CLIENT", "KILL", "USER", "watcher")
    for supervisor in group.supervisors:
        wait_for(lambda: supervisor.log().count("-promise-off") == 3, f"{supervisor} to find the rights")
    group.wait_until_settled()
    rejoin(group, diverge(group, lambda node: node.call("SET", "saved", "write")))
    [path] = group.salvage_files()
    assert fleet.restore(path).keys() == {"saved"}
