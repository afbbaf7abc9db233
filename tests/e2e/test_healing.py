"""Groups that are out of shape heal with their data, and servers that are not the group's are left alone."""

import pytest

from fleet import NEVER_MS, holds_for, wait_for

# A second primary is given four of these periods, in case a newer configuration is on its way.
HELLO_PERIOD_MS = 200


@pytest.fixture
def group(fleet):
    group = fleet.group()
    group.primary.fill("early")
    for supervisor in fleet.supervise(group, down_after_ms=NEVER_MS):
        supervisor.call("SENTINEL", "DEBUG", "publish-period", HELLO_PERIOD_MS, "info-period", 500)
    return group


def assert_heals(group):
    def healed():
        group.primary = group.agreed_primary() or group.primary
        running = [node for node in group.replicas if node.responsive]
        return group.primaries() == [group.primary] and all(node.follows(group.primary) for node in running)

    wait_for(healed, "one primary that the others follow")
    assert group.primary.call("SET", "new", "write")
    group.wait_until_settled()
    assert {node.call("DBSIZE") for node in group.nodes if node.responsive} == {101}


def test_every_node_is_a_replica(group):
    group.primary.call("REPLICAOF", *group.replicas[0].address)

    assert_heals(group)


def test_every_node_is_a_replica_in_one_cycle(group):
    for node, upstream in zip(group.nodes, [*group.nodes[1:], group.nodes[0]]):
        node.call("REPLICAOF", *upstream.address)

    assert_heals(group)


def test_replicas_follow_each_other(group):
    one, other = group.replicas
    one.call("REPLICAOF", *other.address)
    other.call("REPLICAOF", *one.address)

    assert_heals(group)


def test_of_two_primaries_the_second_is_saved_and_demoted(fleet, group):
    first, second, _ = group.nodes
    second.call("REPLICAOF", "NO", "ONE")
    second.call("SET", "astray", "write")

    assert_heals(group)

    [path] = group.salvage_files()
    assert group.primary is first and fleet.restore(path).keys() == {"astray"}


def test_the_primary_dies_right_after_a_reset(group):
    group.primary.freeze()
    for supervisor in group.supervisors:
        supervisor.call("SENTINEL", "RESET", group.name)
        assert not supervisor.replicas(group)

    group.primary.kill()

    group.wait_for_failover()
    assert_heals(group)


def test_the_primary_returns_when_no_replica_was_usable(group):
    old = group.primary
    for replica in group.replicas:
        replica.call("CONFIG", "SET", "replica-priority", 0)
    old.call("SAVE")
    old.kill()
    group.wait_for_event("-failover-abort-no-good-slave")

    old.start()

    assert_heals(group)
    assert group.primary is old


def test_an_empty_primary_returns_when_no_replica_was_usable(group):
    old = group.primary
    for replica in group.replicas:
        replica.call("CONFIG", "SET", "replica-priority", 0)
    old.kill()
    group.wait_for_event("-failover-abort-no-good-slave")

    old.start()

    assert_heals(group)
    assert group.primary is old


def test_a_promotion_that_a_frozen_replica_carries_out_on_waking_is_undone(fleet, group):
    old, sleeper, other = group.nodes
    order = fleet.wire(sleeper)
    order.call("PING")
    sleeper.freeze()
    order.send(b"SLAVEOF NO ONE\r\n")
    order.__exit__()
    old.kill()
    assert group.wait_for_failover() is other

    sleeper.thaw()

    group.wait_for_event("+fenced", f":{sleeper.port}")
    assert_heals(group)
    assert group.primary is other


def take_over_address(fleet, group, node, followed):
    """Another application's primary, with its own keys, starts where the node was. The Pickets see it only then."""
    for supervisor in group.supervisors:
        supervisor.freeze()
    node.kill()
    group.nodes.remove(node)
    node.erase_files()
    node.config = [line for line in node.config if not line.startswith("replicaof")]
    node.write_config()
    node.start()
    keys = node.fill("theirs")
    if followed:
        follower = fleet.node(replica_of=node)
        wait_for(lambda: follower.follows(node), "the stranger's replica to sync")
    for supervisor in group.supervisors:
        supervisor.thaw()
    return keys


def test_a_stranger_with_replicas_is_left_alone(fleet, group):
    stranger = group.replicas[0]

    keys = take_over_address(fleet, group, stranger, followed=True)

    group.wait_for_event("+stranger", f":{stranger.port}")
    group.primary.kill()
    assert group.wait_for_failover() is not stranger
    holds_for(lambda: stranger.call("SET", "theirs:0", "x"), "the stranger takes writes", 8 * HELLO_PERIOD_MS / 1000)
    assert stranger.keys() == keys and "cmdstat_slaveof" not in {
        name for name, counts in stranger.info("commandstats").items() if not counts.startswith("calls=0,")}


def test_a_stranger_at_the_primarys_address_is_replaced_and_left_alone(fleet, group):
    stranger = group.primary
    # Or they might sync from it before the Pickets wake.
    for replica in group.replicas:
        replica.cut_link()

    keys = take_over_address(fleet, group, stranger, followed=True)

    assert group.wait_for_failover().call("DBSIZE") == 100
    group.wait_for_event("+stranger", f" {stranger.port}")
    assert stranger.is_primary() and stranger.keys() == keys


def test_a_stranger_with_no_replicas_is_saved_first(fleet, group):
    stranger = group.replicas[0]

    keys = take_over_address(fleet, group, stranger, followed=False)

    wait_for(lambda: stranger.follows(group.primary), "the stranger to be made a replica")
    [path] = group.salvage_files()
    assert fleet.restore(path).keys() == keys


def test_a_chained_replica_makes_no_stranger(fleet, group):
    old, relay, other = group.nodes
    chained = fleet.node(replica_of=relay)
    wait_for(lambda: chained.follows(relay), "the chained replica to sync")
    relay.call("CONFIG", "SET", "replica-priority", 1)

    old.kill()

    assert group.wait_for_failover() is relay
    assert_heals(group)
