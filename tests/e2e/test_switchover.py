"""SENTINEL FAILOVER with the primary alive loses no acknowledged write."""

import time
from contextlib import suppress

import pytest
import redis

from fleet import NEVER_MS, PICKET, STOCK, TIMEOUT_S, wait_for
from fleet.wire import Wire, encode


def preferring_the_first_replica(fleet, node_config=(), **options):
    group = fleet.group(config=node_config)
    group.replicas[0].call("CONFIG", "SET", "replica-priority", 10)
    fleet.supervise(group, down_after_ms=NEVER_MS, **options)
    return group


def full_syncs(group):
    return sum(node.full_syncs() for node in group.nodes)


def assert_nothing_was_lost(group, writer):
    writer.wait_for_writes()
    writer.close()
    wait_for(lambda: group.primaries() == [group.agreed_primary()], "one primary")
    group.wait_until_settled()
    assert [writer.missing_from(node) for node in group.nodes] == [[]] * len(group.nodes)


@pytest.mark.parametrize("node_config", [[], ["min-replicas-to-write 1"]], ids=["default", "min-replicas"])
def test_no_write_is_lost_and_no_node_needs_a_full_sync(fleet, node_config):
    group = fleet.group(config=node_config)
    fleet.supervise(group, down_after_ms=NEVER_MS)
    writer = fleet.writer(group, pause_s=0)
    before = full_syncs(group)

    for supervisor in group.supervisors:
        supervisor.switch_over(group)
        group.wait_for_failover()
        group.wait_until_settled()
        writer.wait_for_writes()

    assert_nothing_was_lost(group, writer)
    assert full_syncs(group) == before
    assert not group.salvage_files()


def test_with_the_rights_of_the_usual_sentinel_user(fleet, usual_user):
    group = preferring_the_first_replica(fleet, usual_user.on_nodes, config=usual_user.on_supervisors)
    writer = fleet.writer(group, pause_s=0)

    for supervisor in group.supervisors[:2]:
        supervisor.switch_over(group)
        group.wait_for_failover()
        group.wait_until_settled()

    assert_nothing_was_lost(group, writer)


def test_a_right_that_has_just_been_taken_away_does_not_abort_it(fleet):
    """A forbidden command dooms the whole transaction that it is in."""
    group = preferring_the_first_replica(fleet)
    writer = fleet.writer(group, pause_s=0)
    for node in group.nodes:
        node.call("ACL", "SETUSER", "default", "-client", "+client|setname", "+client|kill")

    group.supervisors[0].switch_over(group)

    group.wait_for_failover()
    assert_nothing_was_lost(group, writer)
    group.wait_for_event("+promise-off", "+client|pause")


@pytest.mark.parametrize("pause", [(600_000, "WRITE"), (700, "ALL")], ids=["writes", "all"])
def test_under_someone_elses_pause(fleet, pause):
    group = preferring_the_first_replica(fleet)
    writer = fleet.writer(group, pause_s=0)
    group.primary.call("CLIENT", "PAUSE", *pause)

    group.supervisors[0].switch_over(group)

    group.wait_for_failover()
    assert_nothing_was_lost(group, writer)


def test_the_primary_serves_on_while_a_lagging_target_catches_up(fleet):
    group = preferring_the_first_replica(fleet)
    old, target, _ = group.nodes
    writer = fleet.writer(group)
    before = full_syncs(group)
    # A paused replica applies nothing.
    target.call("CLIENT", "PAUSE", 600_000, "WRITE")
    writer.wait_for_writes()

    group.supervisors[0].switch_over(group)

    group.wait_for_event("+selected-slave", f":{target.port}")
    writer.wait_for_writes(100)
    assert group.primaries() == [old] and len(writer.missing_from(target)) >= 100
    target.call("CLIENT", "UNPAUSE")
    assert group.wait_for_failover() is target
    assert_nothing_was_lost(group, writer)
    assert full_syncs(group) == before


def test_with_stock_peers_watching(fleet):
    group = fleet.group()
    picket, *stock = fleet.supervise(group, kinds=[PICKET, STOCK, STOCK])
    # Stock keeps one epoch for all groups, and refuses a lower one without saying what its own is.
    for peer in stock:
        peer.call("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", *group.primary.address, 50, "f" * 40)
    writer = fleet.writer(group, pause_s=0.001)
    before = full_syncs(group)

    picket.switch_over(group)

    group.wait_for_failover()
    assert_nothing_was_lost(group, writer)
    assert full_syncs(group) == before


def test_when_stock_leads_at_the_same_time_the_higher_epoch_wins(fleet):
    """Stock's SENTINEL FAILOVER asks nobody, so there are two leaders, and writes can be lost."""
    group = fleet.group()
    keys = group.primary.fill("early")
    picket, _, stock = fleet.supervise(group, kinds=[PICKET, PICKET, STOCK])

    stock.switch_over(group)
    picket.switch_over(group)

    def agree():
        views = [supervisor.primary(group) for supervisor in group.supervisors]
        return len({(view["port"], view["config-epoch"], view["flags"]) for view in views}) == 1

    group.wait_for_event("+switch-master")
    wait_for(lambda: agree() and group.primaries() == [group.agreed_primary()], "one primary in one epoch")
    group.wait_until_settled()
    assert [node.keys() for node in group.nodes] == [keys] * 3


def is_paused(group):
    """Before Redis 8, INFO shows a pause only through the clients that it blocks."""
    with Wire(group.primary.address) as wire:
        wire.call("PING")
        wire.send(encode("DEL", "nothing"))
        group.primary.call("PING")
        return int(group.primary.info("clients")["blocked_clients"]) > 0


def is_parked(group):
    return group.primary.info("replication").get("master_port") == "0"


def is_promoted(group):
    return group.replicas[0].is_primary()


def step_until(reached, leader, group):
    """Runs the leader and the nodes by turns, one round trip at a time, and leaves the leader frozen."""
    deadline = time.monotonic() + TIMEOUT_S
    while not reached(group):
        assert time.monotonic() < deadline and not is_promoted(group)
        for node in group.nodes:
            node.freeze()
        leader.thaw()
        # The reply shows that it has had its turn. It is an error while the switchover is under way.
        with suppress(redis.ResponseError):
            leader.call("SENTINEL", "FAILOVER", group.name)
        leader.freeze()
        for node in group.nodes:
            node.thaw()
        for node in group.nodes:
            node.call("PING")


@pytest.mark.parametrize("reached", [is_paused, is_parked, is_promoted])
def test_when_the_leader_dies(fleet, reached):
    group = preferring_the_first_replica(fleet)
    leader = group.supervisors[-1]
    writer = fleet.writer(group, pause_s=0)
    before = full_syncs(group)

    step_until(reached, leader, group)
    leader.kill()

    assert_nothing_was_lost(group, writer)
    assert full_syncs(group) == before


def test_a_target_that_never_catches_up_leaves_the_primary_serving(fleet):
    group = preferring_the_first_replica(fleet, config=["sentinel failover-timeout main 2000"])
    old, target, _ = group.nodes
    writer = fleet.writer(group)
    target.call("CLIENT", "PAUSE", 600_000, "WRITE")
    writer.wait_for_writes()

    group.supervisors[0].switch_over(group)

    assert "did not catch up" in group.wait_for_event("-failover-abort-master-timeout")
    target.call("CLIENT", "UNPAUSE")
    assert_nothing_was_lost(group, writer)
    assert group.primary is old and not writer.errors


def test_a_target_that_refuses_its_promotion_gets_the_primary_unparked(fleet):
    group = preferring_the_first_replica(fleet)
    old, target, _ = group.nodes
    writer = fleet.writer(group, pause_s=0)
    before = full_syncs(group)
    target.call("ACL", "SETUSER", "default", "-slaveof", "-replicaof")

    group.supervisors[0].switch_over(group)

    assert "refused the promotion" in group.wait_for_event("-failover-abort-master-timeout")
    assert_nothing_was_lost(group, writer)
    assert group.primary is old and full_syncs(group) == before
