"""A failover loses no write that a reachable replica holds, whichever replica is to be promoted."""

import pytest

from fleet import NEVER_MS, wait_for


def with_one_replica_ahead(fleet, priority):
    """The primary is frozen. Its first replica has the best priority, and only its last has every key."""
    group = fleet.group(replicas=3)
    old, best, behind, ahead = group.nodes
    best.call("CONFIG", "SET", "replica-priority", 1)
    ahead.call("CONFIG", "SET", "replica-priority", priority)
    keys = old.fill("early")
    fleet.supervise(group, down_after_ms=NEVER_MS)
    best.cut_link()
    behind.cut_link()
    keys |= old.fill("late")
    wait_for(lambda: ahead.keys() == keys, "the writes to reach one replica")
    old.freeze()
    assert best.keys() < keys
    behind.mend_link()
    return group, keys


def assert_handed_over(group, keys):
    assert group.wait_for_failover() is group.nodes[1]
    group.wait_until_settled()
    assert [(node.keys(), node.full_syncs()) for node in group.nodes[1:]] == [(keys, 0)] * 3
    assert group.primary.call("SET", "new", "write")


@pytest.mark.parametrize("priority", [100, 0])
def test_the_best_priority_is_promoted_with_the_writes_of_another(fleet, priority):
    group, keys = with_one_replica_ahead(fleet, priority)
    group.nodes[1].mend_link()

    group.primary.kill()

    assert_handed_over(group, keys)
    group.wait_for_event("+donor", f":{group.nodes[3].port}")


def test_a_donor_that_an_earlier_leader_promoted_hands_over(fleet):
    group, keys = with_one_replica_ahead(fleet, priority=0)
    group.nodes[1].mend_link()
    group.nodes[3].call("REPLICAOF", "NO", "ONE")

    group.primary.kill()

    assert_handed_over(group, keys)


def test_the_donor_is_kept_if_the_best_priority_cannot_catch_up(fleet):
    group, keys = with_one_replica_ahead(fleet, priority=100)

    group.primary.kill()

    assert group.wait_for_failover().keys() == keys
    assert group.primary.call("SET", "new", "write")


def test_a_donor_that_may_not_be_kept_is_salvaged(fleet):
    group = fleet.group()
    old, best, donor = group.nodes
    donor.call("CONFIG", "SET", "replica-priority", 0)
    early = old.fill("early")
    fleet.supervise(group, down_after_ms=NEVER_MS)
    best.cut_link()
    late = old.fill("late")
    wait_for(lambda: donor.keys() == early | late, "the writes to reach the donor")

    old.kill()

    assert group.wait_for_failover() is best
    group.wait_until_settled()
    [salvaged] = group.salvage_files()
    fleet.replay(salvaged, best)
    assert best.keys() == early | late
