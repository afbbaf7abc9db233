"""A healthy primary stays the primary."""

import os

import pytest

from fleet import holds_for, wait_for


@pytest.fixture
def undisturbed(fleet, group):
    """A function that is true while no supervisor has called the primary down."""
    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    primary = group.primary
    return lambda: group.primaries() == [primary] and not any(
        each.find("+sdown", "master main") or each.find("+switch-master") for each in subscribers)


def test_client_kill_drops_every_connection_of_the_primary(group, undisturbed):
    for _ in range(5):
        wait_for(lambda: group.primary.call("CLIENT", "LIST").count("name=sentinel-") >= 6, "the links to be back")
        # The replicas go first, so that their links are down by the time the supervisors ask them.
        for kind in "slave", "pubsub", "normal":
            group.primary.call("CLIENT", "KILL", "TYPE", kind)
    group.wait_until_settled()
    assert undisturbed()


def test_every_core_is_busy(fleet, group, undisturbed):
    spinners = [fleet.process("spinner", ["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    holds_for(undisturbed, "the primary is left alone", 6)
    assert all(spinner.cpu_s() > 0 for spinner in spinners)


def test_the_primary_stalls_for_less_than_down_after(group, undisturbed):
    group.primary.freeze()
    holds_for(lambda: group.primaries() == [], "no replica is promoted", 1.5)
    group.primary.thaw()
    group.wait_until_settled()
    assert undisturbed()


def test_the_primary_is_out_of_client_slots(group, undisturbed):
    """A new connection is accepted and closed at once, much as by a dying server."""
    operator = group.primary.connect()
    for command in ["CONFIG", "SET", "maxclients", 1], ["CLIENT", "KILL", "TYPE", "normal"]:
        operator.send_command(*command)
        operator.read_response()
    holds_for(lambda: not any(node.is_primary() for node in group.replicas), "no replica is promoted", 1)
    operator.send_command("CONFIG", "SET", "maxclients", 100)
    operator.read_response()
    group.wait_until_settled()
    assert undisturbed()
