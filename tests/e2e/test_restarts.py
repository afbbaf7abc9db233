"""Nodes that restart with less than they had cost the group nothing that another node holds."""

import itertools
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet import NEVER_MS, TIMEOUT_S, Group, wait_for

NO_CRASH_FAILOVER = ["sentinel crash-failover main no"]
SNAPSHOTS = ["save 3600 1"]
APPEND_ONLY = ["appendonly yes", "appendfsync always"]


def with_keys(fleet, node_config=(), **options):
    group = fleet.group(config=node_config)
    keys = group.primary.fill("early")
    fleet.supervise(group, down_after_ms=NEVER_MS, **options)
    return group, keys


def assert_every_node_has(group, keys):
    wait_for(lambda: group.primaries() == [group.agreed_primary()], f"one primary in {group}")
    group.wait_until_settled()
    assert [node.keys() for node in group.nodes] == [keys] * len(group.nodes), group


def lose_volume(node):
    node.kill()
    node.erase_files()
    node.write_config()


@pytest.mark.parametrize("node_config, config", [([], []), ([], NO_CRASH_FAILOVER), (APPEND_ONLY, [])],
                         ids=["default", "no-crash-failover", "append-only"])
def test_a_primary_restarts_at_once_and_empty(fleet, node_config, config):
    group, keys = with_keys(fleet, node_config, config=config)

    lose_volume(group.primary)
    group.primary.start()

    group.wait_for_failover()
    assert_every_node_has(group, keys)


def test_syncs_that_an_empty_primary_has_queued_are_cut_off_even_under_a_hold(fleet):
    group, keys = with_keys(fleet, config=NO_CRASH_FAILOVER)
    old = group.primary
    for supervisor in group.supervisors:
        supervisor.call("SENTINEL", "HOLD", group.name, 600_000)
        supervisor.freeze()
    lose_volume(old)
    old.config += ["repl-diskless-sync yes", "repl-diskless-sync-delay 600"]
    old.write_config()
    old.start()
    wait_for(lambda: old.full_syncs() == 2, "both replicas to ask for a full sync")
    # Messages move the offset too, so this one proves nothing about its keys.
    old.call("PUBLISH", "news", "x" * 100_000)
    assert old.offset() > max(replica.offset() for replica in group.replicas)

    for supervisor in group.supervisors:
        supervisor.thaw()

    group.wait_for_event("+amnesia")
    group.wait_for_failover()
    assert_every_node_has(group, keys)


def test_a_connection_that_a_dying_primary_accepts_and_resets_is_no_sign_of_life(fleet):
    group, _ = with_keys(fleet)
    for supervisor in group.supervisors:
        supervisor.freeze()
    group.primary.kill()

    with socket.create_server(group.primary.address) as listener:
        for supervisor in group.supervisors:
            supervisor.thaw()
        listener.settimeout(TIMEOUT_S)
        for _ in range(6):
            with listener.accept()[0] as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    group.wait_for_failover()


def test_a_primary_restarts_from_an_old_snapshot(fleet):
    group, keys = with_keys(fleet, config=NO_CRASH_FAILOVER)
    old = group.primary
    old.call("SAVE")
    keys |= old.fill("late")
    group.wait_for_replication()

    old.restart()

    group.wait_for_failover()
    assert_every_node_has(group, keys)


def test_a_primary_whose_snapshot_has_everything_stays_if_it_can_show_that(fleet):
    group, keys = with_keys(fleet, SNAPSHOTS, config=NO_CRASH_FAILOVER)
    old = group.primary
    # Only from Redis 7 does a restarted primary keep its old id and offset.
    can_show = not old.info("server")["redis_version"].startswith("6.")

    old.stop()
    old.start()

    group.wait_for_event("+restart-trusted" if can_show else "+switch-master")
    assert_every_node_has(group, keys)
    assert (group.primary is old) == can_show


def test_a_replica_with_the_right_id_and_no_keys_is_passed_over(fleet):
    group, keys = with_keys(fleet)
    old, hollow, full = group.nodes
    hollow.call("CONFIG", "SET", "replica-read-only", "no")
    hollow.call("FLUSHALL")
    hollow.call("SAVE")
    hollow.config += ["masterauth unwanted", "replica-priority 1"]
    hollow.write_config()
    hollow.restart()
    assert hollow.info()["master_replid"] == old.info()["master_replid"] and not hollow.keys()

    old.kill()

    assert group.wait_for_failover() is full
    assert full.keys() == keys


def test_a_replica_with_every_key_and_no_id_is_the_last_resort(fleet):
    group = fleet.group(replicas=1, config=APPEND_ONLY)
    old, replica = group.nodes
    keys = old.fill("early")
    fleet.supervise(group, down_after_ms=1000)
    wait_for(lambda: replica.info()["aof_rewrite_in_progress"] == "0", "the replica's file to be written")
    replica.stop()
    old.kill()

    replica.start()

    assert group.wait_for_failover() is replica
    assert replica.keys() == keys


def wait_until_seen(group, node):
    """Every Picket has read the new process, and so has had the chance to act on it."""
    run_id = node.info("server")["run_id"]
    for supervisor in group.supervisors:
        wait_for(lambda: run_id in [each["runid"] for each in [supervisor.primary(group), *supervisor.replicas(group)]],
                 f"{supervisor} to see {node}")


def restart_together(group):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: node.stop(), group.nodes))
        list(pool.map(lambda node: node.start(), group.nodes))


def restart_in_a_roll(group):
    for node in group.nodes:
        node.stop()
        node.start()
        wait_until_seen(group, node)
        wait_for(lambda: group.primaries() == [group.agreed_primary()], f"one primary in {group}")
        group.wait_until_settled()
        for each in group.nodes:
            wait_for(lambda: each.info()["aof_rewrite_in_progress"] == "0", f"the file of {each} to be written")


def restart_in_order(stop_place, start_place):
    """All stop, one by one, and then all start. The replicas are alike, so an order is the primary's place in it."""
    def restart(group):
        primary, *replicas = group.nodes
        for node in [*replicas[:stop_place], primary, *replicas[stop_place:]]:
            node.stop()
            if node is primary and stop_place < 2 and APPEND_ONLY[0] not in node.config:
                group.wait_for_failover()
        for node in [*replicas[:start_place], primary, *replicas[start_place:]]:
            node.start()
            wait_until_seen(group, node)

    return restart


RESTARTS = {"together": restart_together, "roll": restart_in_a_roll,
            **{f"stops-{stop}-starts-{start}": restart_in_order(stop, start)
               for stop, start in itertools.product(range(3), repeat=2)}}


@pytest.mark.parametrize("on_primary, on_replicas",
                         [([], []), (SNAPSHOTS, SNAPSHOTS), (SNAPSHOTS, []), (APPEND_ONLY, APPEND_ONLY)],
                         ids=["no-persistence", "snapshots", "snapshots-on-the-primary", "append-only"])
def test_restarting_every_node_keeps_what_waiting_would_have(fleet, on_primary, on_replicas):
    groups = [Group(name, [fleet.node(on_primary)]) for name in RESTARTS]
    for group in groups:
        keys = group.primary.fill("early")
        group.nodes += [fleet.node(on_replicas, replica_of=group.primary) for _ in range(2)]
    for group in groups:
        group.wait_for_replication()
    fleet.supervise(*groups, down_after_ms=NEVER_MS)
    for node in itertools.chain(*(group.nodes for group in groups)):
        wait_for(lambda: node.info()["aof_rewrite_in_progress"] == "0", f"the file of {node} to be written")
        if not {*SNAPSHOTS, *APPEND_ONLY} & {*node.config}:
            node.erase_files()

    def run(group):
        RESTARTS[group.name](group)
        assert_every_node_has(group, keys if on_primary or group.name == "roll" else set())

    with ThreadPoolExecutor(len(groups)) as pool:
        list(pool.map(run, groups))
