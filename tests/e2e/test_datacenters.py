"""Two datacenters in network namespaces: either is lost, or they lose each other."""

import os
import time

import pytest
import redis

from fleet import NEVER_MS, Fleet, holds_for, wait_for
from fleet.datacenters import Datacenters
from fleet.wire import OK

MIN_REPLICAS = ["min-replicas-to-write 1", "min-replicas-max-lag 1"]
DOWN_AFTER_MS = 1000

with_and_without_min_replicas = pytest.mark.parametrize("node_config", [[], MIN_REPLICAS],
                                                        ids=["default", "min-replicas"])


def takes_a_write(node, key="probe"):
    try:
        return node.call("SET", key, "x") == "OK"
    except redis.ResponseError as error:
        assert str(error).startswith("NOREPLICAS")
        return False


@pytest.mark.parametrize("node_config, failback", [([], "auto"), (MIN_REPLICAS, "manual")],
                         ids=["default-auto", "min-replicas-manual"])
def test_a_is_lost_and_returns(fleet, node_config, failback):
    sites = Datacenters(fleet, down_after_ms=DOWN_AFTER_MS, node_config=node_config,
                        config=[f"sentinel failback main {failback}", "sentinel failback-after main 1000"])
    group, home = sites.group, sites.group.primary
    wait_for(lambda: takes_a_write(home, "early"), "the first write")
    group.wait_for_replication()

    sites.lose(sites.in_a)

    stand_in = group.wait_for_failover()
    writer = fleet.writer(group, pause_s=0.001)

    sites.bring_back(sites.in_a)

    home.wait_for_log("REPLICA sync: Finished")
    if failback == "manual":
        group.wait_until_settled()
        assert group.primary is stand_in
        control = fleet.process("picketctl", [fleet.programs.picket.with_name("picketctl"), "-h", home.host.address,
                                              "-p", group.supervisors[0].port, "failback", group, "--yes"], home.host)
        assert control.wait_exit() == 0, control.log()
    assert group.wait_for_failover() is home
    writer.wait_for_writes()
    assert not writer.missing_from(home) and "early" in home.keys()


@with_and_without_min_replicas
def test_b_is_lost(fleet, node_config):
    sites = Datacenters(fleet, down_after_ms=DOWN_AFTER_MS, node_config=node_config)
    primary, picket = sites.in_a
    events = fleet.subscribe(picket)

    sites.lose(sites.in_b)

    events.wait("+no-majority")
    wait_for(lambda: takes_a_write(primary) != bool(node_config), "the primary to serve on, or stop as it was set to")
    assert picket.primary_address(sites.group) == primary.address

    sites.bring_back(sites.in_b)

    events.wait("-no-majority")
    sites.group.wait_until_settled()
    assert sites.group.primary is primary and not events.find("+switch-master")
    wait_for(lambda: takes_a_write(primary), "the primary to take writes")


@with_and_without_min_replicas
def test_a_and_b_lose_each_other(fleet, node_config):
    sites = Datacenters(fleet, round_trip_ms=20, down_after_ms=4000 if node_config else DOWN_AFTER_MS,
                        node_config=node_config)
    group = sites.group
    old, picket = sites.in_a
    events = fleet.subscribe(picket)
    wait_for(lambda: takes_a_write(old, "early"), "the first write")
    group.wait_for_replication()

    sites.separate()

    takes_a_write(old, "at-once")
    new = wait_for(lambda: next(filter(lambda node: node.is_primary(), group.replicas), None), "B to promote")
    events.wait("+no-majority")
    assert takes_a_write(old, "meanwhile") != bool(node_config)
    wait_for(lambda: takes_a_write(new, "in-b"), "B to take writes")
    only_in_a = old.keys() - {"early"}

    sites.network.heal()

    client = fleet.wire(old)
    while client.call("SET", key := f"healed:{len(only_in_a)}", "x") == OK:
        only_in_a.add(key)
    assert group.wait_for_failover() is new
    group.wait_until_settled()
    assert old.keys() == {"early", "in-b"}
    saved = set().union(*(fleet.restore(path).keys() for path in group.salvage_files()))
    assert only_in_a <= saved <= only_in_a | {key}


def test_a_crash_across_a_slow_link_does_not_wait_for_down_after(fleet):
    sites = Datacenters(fleet, round_trip_ms=20, down_after_ms=NEVER_MS)
    began = time.monotonic()
    sites.group.primary.call("PING")
    assert time.monotonic() - began >= 0.02

    sites.group.primary.kill()

    sites.group.wait_for_failover()


def test_no_failover_when_5_percent_of_packets_are_lost(fleet):
    sites = Datacenters(fleet, round_trip_ms=20, down_after_ms=2000)
    group = sites.group
    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    writer = fleet.writer(group)

    sites.network.drop(sites.a, sites.b, percent=5)

    holds_for(lambda: not any(each.find("+try-failover") for each in subscribers), "nobody stands", 8)
    assert sites.network.packets_hit() > 0
    writer.close()
    group.wait_until_settled()
    assert group.primary is group.nodes[0] and not writer.missing_from(group.replicas[0])


def test_resets_that_only_the_supervisors_get_are_no_crash(fleet):
    network = fleet.network()
    far, near, supervisors = network.host(), network.host(), network.host()
    group = fleet.group(replicas=0, host=far)
    group.nodes.append(fleet.node(replica_of=group.primary, host=near))
    group.wait_for_replication()
    events = fleet.subscribe(fleet.supervise(group, host=supervisors, down_after_ms=NEVER_MS)[0])

    network.reject([supervisors], [far])

    for supervisor in group.supervisors:
        wait_for(lambda: "disconnected" in supervisor.primary(group)["flags"], f"{supervisor} to lose the primary")
    holds_for(lambda: not events.find("+sdown"), "the primary is not taken for dead", 1)
    group.primary.kill()
    group.wait_for_failover()


def test_a_network_ends_with_its_fleet(tmp_path, programs):
    before = os.readlink("/proc/thread-self/ns/net"), len(os.listdir("/proc/self/fd"))
    with Fleet(tmp_path, programs) as fleet:
        fleet.node(host=fleet.network().host(round_trip_ms=2))
        assert os.readlink("/proc/thread-self/ns/net") != before[0]
    assert os.readlink("/proc/thread-self/ns/net") == before[0] and len(os.listdir("/proc/self/fd")) <= before[1]
