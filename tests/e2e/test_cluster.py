"""A real Redis Cluster of three shards under three Pickets."""

import json
import re
import subprocess
from contextlib import closing

import pytest
import redis

from fleet import NEVER_MS, TIMEOUT_S, Cluster, holds_for, wait_for
from fleet.cluster import SLOTS
from fleet.fleet import ROOT

# The cluster's own failover would come too late for any wait. Not longer: Valkey paces its reconnections by this.
PATIENT = [f"cluster-node-timeout {TIMEOUT_S * 1200:.0f}"]
HASTY = ["cluster-node-timeout 1000"]
ALARMS = {"+sdown", "+odown", "+try-failover", "+switch-master", "+slots-uncovered", "+failover-blocked", "+refused"}


def orders(cluster):
    """How many times a node has taken a CLUSTER FAILOVER from anyone."""
    return sum(node.log().count("user request accepted") for node in cluster.nodes)


def write(cluster, key):
    def attempt():
        try:
            with closing(cluster.client()) as client:
                return client.incr(key)
        except redis.exceptions.RedisClusterException:
            return None
    return wait_for(attempt, f"a write to {key}")


def switch(old, new):
    return f" 127.0.0.1 {old.port} 127.0.0.1 {new.port}"


def types(receiver):
    return [each.json()["type"] for each in receiver.deliveries]


def test_a_crashed_primary_is_replaced_and_everyone_is_told(fleet):
    receiver = fleet.webhook_receiver()
    user, = re.findall(r"user picket on .*", (ROOT / "docs/sharding.md").read_text())
    cluster = Cluster(fleet, config=[*PATIENT, user], password="PASSWORD")
    cluster.supervise([f"sentinel webhook ops {receiver.url}", "sentinel webhook-groups ops cache",
                       "sentinel auth-user cache picket"], NEVER_MS)
    subscribers = [fleet.subscribe(each) for each in cluster.supervisors]
    ctl = fleet.ctl(cluster.supervisors[0])
    (old, new), key = cluster.shards[1], cluster.key_in(1)
    name = cluster.shard_of(old)["name"]
    assert write(cluster, key) == 1
    wait_for(lambda: new.keys() == {key}, "the key to be replicated")

    old.kill()

    assert write(cluster, key) == 2
    for events in subscribers:
        assert events.wait("+switch-master").message == name + switch(old, new)
    assert orders(cluster) == 1
    data = receiver.wait("failover.completed").json()["data"]
    assert (data["group"], data["to"], data["cause"]) == (name, f"127.0.0.1:{new.port}", "crash")
    incident, = [each for each in ctl.json("history", cluster)["incidents"] if each["result"] == "switched"]
    assert (incident["group"], incident["cause"], incident["led"]) == (name, "crash", True)
    assert "CLUSTER FAILOVER FORCE" in json.dumps(incident["timeline"])
    assert f"127.0.0.1:{new.port}" in ctl("explain", cluster).out

    old.start()
    wait_for(lambda: old.follows(new), "the old primary to rejoin")
    cluster.wait_until_watched()
    assert types(receiver).count("failover.completed") == 1
    assert all(len(events.find("+switch-master")) == 1 for events in subscribers)
    assert not any("+refused" in each.log() for each in cluster.supervisors)
    for node in cluster.nodes:
        assert not {"cmdstat_slaveof", "cmdstat_replicaof"} & set(node.info("commandstats"))


def test_a_frozen_primary_is_replaced_after_a_hold_by_the_replica_with_most_writes(fleet):
    cluster = Cluster(fleet, replicas=2, config=PATIENT)
    cluster.supervise(down_after_ms=1500)
    events, ctl = fleet.subscribe(cluster.supervisors[0]), fleet.ctl(cluster.supervisors[0])
    (old, behind, ahead), key = cluster.shards[0], cluster.key_in(0)
    behind.call("CONFIG", "SET", "replica-priority", 1)
    behind.cut_link()
    write(cluster, key)
    wait_for(lambda: ahead.keys() == {key}, "the key to be replicated")
    ctl("hold", cluster, "--for", "10m")

    old.freeze()
    events.wait("+failover-blocked", "hold")
    assert orders(cluster) == 0
    ctl("release", cluster)

    assert events.wait("+switch-master").message.endswith(switch(old, ahead))
    old.thaw()
    wait_for(lambda: old.follows(ahead), "the old primary to rejoin")


def test_a_replica_that_restarted_empty_is_not_promoted_over_one_with_the_data(fleet):
    cluster = Cluster(fleet, replicas=2, config=PATIENT)
    (old, emptied, full), key = cluster.shards[0], cluster.key_in(0)
    full.call("CONFIG", "SET", "replica-priority", 0)
    cluster.supervise(down_after_ms=1500)
    events = fleet.subscribe(cluster.supervisors[0])
    write(cluster, key)
    wait_for(lambda: full.keys() == {key}, "the key to be replicated")

    cluster.kill_together([emptied, old])
    emptied.erase_files()
    emptied.start()

    events.wait("+failover-blocked")
    holds_for(lambda: orders(cluster) == 0, "nothing is promoted", 3)
    full.call("CONFIG", "SET", "replica-priority", 100)
    assert events.wait("+switch-master").message.endswith(switch(old, full))
    assert full.keys() == {key}


def test_with_most_primaries_lost_force_says_why_not_and_takeover_serves_every_slot(fleet):
    receiver = fleet.webhook_receiver()
    cluster = Cluster(fleet, config=PATIENT)
    web = fleet.web()
    cluster.supervise([f"sentinel webhook ops {receiver.url}"], NEVER_MS, first=[web.setting])
    events, ctl = fleet.subscribe(cluster.supervisors[0]), fleet.ctl(cluster.supervisors[0])
    lost = cluster.shards[:2]

    cluster.kill_together([old for old, _ in lost])

    for old, _ in lost:
        assert "too few of the cluster's primaries" in events.wait("+failover-blocked", f" {old.port} ").message
    events.wait("+slots-uncovered", f"10922 of {SLOTS}")
    receiver.wait("slots.uncovered")
    assert web.metric("picket_cluster_uncovered_slots", group="cache") == [10922]
    assert web.metric("picket_group_failover_obstacle", obstacle="no-primaries") == [1, 1, 1]
    assert web.report("status")["clusters"][0]["uncovered_slots"] == 10922
    assert "too few of the cluster's primaries" in ctl("explain", cluster).out
    assert f"5462 of {SLOTS} slots are served" in ctl("status", status=1).out
    assert orders(cluster) == 0

    ctl("set", cluster, "cluster-failover", "takeover")

    for number, (old, new) in enumerate(lost):
        events.wait("+switch-master", switch(old, new))
        write(cluster, cluster.key_in(number))
    events.wait("-slots-uncovered")
    receiver.wait("slots.covered")
    assert web.metric("picket_cluster_uncovered_slots") == [0] and sum(web.metric("picket_group_slots")) == SLOTS
    assert web.metric("picket_switches_total", cause="crash") == [2]
    history = ctl("history", cluster).out
    assert "cache serves all its slots again" in history and "salvage" not in history
    for old, new in lost:
        old.start()
        wait_for(lambda: old.follows(new), "the old primary to rejoin")
    cluster.wait_until_agreed()
    assert len(events.find("+switch-master")) == 2


def test_two_shards_that_fail_together_are_both_elected_while_a_majority_is_left(fleet):
    cluster = Cluster(fleet, shards=5, config=PATIENT)
    cluster.supervise(["sentinel cluster-failover cache takeover"], NEVER_MS)
    events = fleet.subscribe(cluster.supervisors[0])
    cluster.kill_together([old for old, _ in cluster.shards[:2]])
    for old, new in cluster.shards[:2]:
        events.wait("+switch-master", switch(old, new))
    assert not any("TAKEOVER" in each.log() for each in cluster.supervisors)


def test_no_election_is_ordered_that_the_voters_would_refuse(fleet):
    cluster = Cluster(fleet, config=PATIENT)
    cluster.supervise(down_after_ms=NEVER_MS)
    events = fleet.subscribe(cluster.supervisors[0])
    first, second = cluster.shards[0]
    for old, new in [(first, second), (second, first)]:
        old.kill()
        events.wait("+switch-master", switch(old, new))
        old.start()
        cluster.wait_until_agreed()
        cluster.wait_until_watched()

    killed = first.kill()

    if "valkey_version" in second.info("server"):
        events.wait("+switch-master", switch(first, second), after=killed)
    else:
        events.wait("+failover-blocked", "so soon", after=killed)
        assert orders(cluster) == 2


def test_observe_reports_the_clusters_own_failover(fleet):
    receiver = fleet.webhook_receiver()
    cluster = Cluster(fleet, config=HASTY)
    cluster.supervise(["sentinel cluster-failover cache observe", f"sentinel webhook ops {receiver.url}"])
    events = fleet.subscribe(cluster.supervisors[0])
    old, new = cluster.shards[0]

    old.kill()

    events.wait("+slots-uncovered")
    events.wait("+switch-master", switch(old, new))
    events.wait("-slots-uncovered")
    assert receiver.wait("failover.completed").json()["data"]["cause"] == "cluster"
    assert orders(cluster) == 0 and not events.find("+try-failover")


def test_an_election_that_the_cluster_has_begun_is_left_alone(fleet):
    cluster = Cluster(fleet, config=HASTY)
    cluster.supervise()
    events = fleet.subscribe(cluster.supervisors[0])
    old, new = cluster.shards[0]
    for picket in cluster.supervisors:
        picket.call("SENTINEL", "HOLD", cluster.name, NEVER_MS)

    old.kill()
    wait_for(lambda: "fail" in cluster.view(new)[cluster.ids[old]][2].split(","), "the cluster's verdict")
    for picket in cluster.supervisors:
        picket.call("SENTINEL", "RELEASE", cluster.name)

    events.wait("+switch-master", switch(old, new))
    assert orders(cluster) == 0


def test_resharding_and_nodes_that_join_and_leave_raise_no_alarm(fleet):
    cluster = Cluster(fleet, config=PATIENT)
    cluster.supervise()
    subscribers = [fleet.subscribe(each) for each in cluster.supervisors]
    ctl = fleet.ctl(cluster.supervisors[0])
    source = cluster.shards[0][0]
    write(cluster, "k2")
    primary, replica = cluster.add_node(), cluster.add_node()

    for slot in range(440, 460):
        cluster.move_slot(slot, source, primary)
    cluster.replicate(replica, primary)
    wait_for(lambda: (shard := cluster.shard_of(replica)) and shard["slots"] == [[440, 459]], "the new shard")
    assert ctl.json("locate", cluster, "k2")["primary"] == f"127.0.0.1:{primary.port}"
    assert write(cluster, "k2") == 2

    for slot in range(440, 460):
        cluster.move_slot(slot, primary, source)
    cluster.remove_nodes([primary, replica])
    for picket in cluster.supervisors:
        wait_for(lambda: [len(shard["nodes"]) for shard in cluster.status(picket)] == [2, 2, 2], "the shard to go")
    primary.kill()
    replica.kill()
    holds_for(lambda: not any(ALARMS & set(events.channels()) for events in subscribers), "no alarm", 1.5)
    assert write(cluster, "k2") == 3


def test_a_switchover_loses_no_write_and_one_by_hand_is_reported(fleet):
    cluster = Cluster(fleet, config=PATIENT)
    cluster.supervise()
    events, ctl = fleet.subscribe(cluster.supervisors[0]), fleet.ctl(cluster.supervisors[0])
    (old, new), key = cluster.shards[0], cluster.key_in(0)
    assert "name one of its shards" in ctl("switchover", cluster, status=2).err

    with closing(cluster.client()) as client, subprocess.Popen(
            [*ctl.argv, "switchover", cluster.name, "--to", f"127.0.0.1:{new.port}", "--json"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=ctl.environment()) as switchover:
        count = client.incr(key)
        while switchover.poll() is None:
            count += 1
            assert client.incr(key) == count
        move, = json.loads(switchover.communicate(timeout=TIMEOUT_S)[0])["moves"]
    assert (move["result"], move["incident"]["loss"]) == ("switched", "none")
    assert new.call("GET", key) == str(count)

    cluster.wait_until_agreed()
    cluster.wait_until_watched()
    ctl("switchover", cluster, "--to", f"127.0.0.1:{old.port}")
    cluster.wait_until_agreed()
    cluster.wait_until_watched()
    third = ctl("switchover", cluster, "--to", f"127.0.0.1:{new.port}", status=None)
    if "valkey_version" in new.info("server"):
        assert third.status == 0
    else:
        assert third.status == 1 and "so soon" in third.out + third.err

    old, new = cluster.shards[1]
    new.call("CLUSTER", "FAILOVER")
    events.wait("+switch-master", switch(old, new))
    cluster.wait_until_agreed()
    assert not any(f" {event} " in each.log() for each in cluster.supervisors
                   for event in ["+sdown", "+slots-uncovered", "+forgotten"])


def test_status_locate_and_doctor_and_nothing_for_sentinel_clients(fleet):
    cluster = Cluster(fleet, config=PATIENT)
    cluster.supervise(["sentinel zone-nodes east 127.0.0.0/8"])
    picket = cluster.supervisors[0]
    ctl = fleet.ctl(picket)
    status = ctl("status", cluster).out
    assert f"{SLOTS} of {SLOTS} slots are served" in status

    assert [ctl.json("locate", cluster, key)["slot"] for key in ["k2", "city"]] == [449, 11479]
    for key in ["city", "a{k2}b", "{}k2", "{{k2}}", "a{k2", "}{a}{b}", "é", ""]:
        slot = cluster.nodes[0].call("CLUSTER", "KEYSLOT", key)
        owner = next(entry[2][1] for entry in cluster.nodes[0].call("CLUSTER", "SLOTS") if entry[0] <= slot <= entry[1])
        line = ctl("locate", cluster, key).out
        assert line.startswith(f"slot {slot}, shard cache/") and line.endswith(f"node 127.0.0.1:{owner}\n")
    ctl("locate", "other", "k2", status=5)

    shard = cluster.shard_of(cluster.shards[0][0])["name"]
    assert picket.call("SENTINEL", "MASTERS") == [] and picket.call("ROLE") == ["sentinel", []]
    assert picket.primary_address(cluster) is None and picket.primary_address(shard) is None
    with pytest.raises(redis.ResponseError, match="whole cluster"):
        picket.call("SENTINEL", "REMOVE", shard)

    cluster.remove_nodes([cluster.shards[2][1]])
    wait_for(lambda: len(cluster.shard_of(cluster.shards[2][0])["nodes"]) == 1, "the replica to go")
    bare = cluster.shard_of(cluster.shards[2][0])["name"]
    findings = {(each["check"], each["group"]) for each in ctl.json("doctor", cluster, status=1)["findings"]}
    assert findings >= {("no-replica", bare), ("one-host", shard), ("one-zone", shard)}


def test_supervisors_that_restart_find_the_cluster_without_the_configured_node(fleet):
    cluster = Cluster(fleet, config=PATIENT)
    cluster.supervise(down_after_ms=1000)
    for picket in cluster.supervisors:
        picket.stop()
    old, new = cluster.shards[0]
    old.kill()
    for picket in cluster.supervisors:
        picket.start()
    for picket in cluster.supervisors:
        wait_for(lambda: f"127.0.0.1:{new.port}" in [each["primary"] for each in cluster.status(picket)], "a failover")
    write(cluster, cluster.key_in(0))


def test_each_directive_names_the_other_for_the_wrong_kind_of_node(fleet):
    node, plain = fleet.node(["cluster-enabled yes"], port=Cluster.take_port(fleet)), fleet.node()
    picket = fleet.supervisor(config=[f"sentinel monitor main 127.0.0.1 {node.port} 1",
                                      f"sentinel monitor-cluster cache 127.0.0.1 {plain.port} 1"])
    picket.wait_for_log(r"\+cluster-node .*monitor-cluster")
    picket.wait_for_log(r"\+refused .*CLUSTER NODES.*cluster support disabled")
    checks = {each["check"] for each in fleet.ctl(picket).json("doctor", status=1)["findings"]}
    assert checks >= {"cluster-node", "no-topology"}

    node.call("CLUSTER", "ADDSLOTS", 0)
    lone = fleet.supervisor(config=[f"sentinel monitor-cluster cache 127.0.0.1 {node.port} 1"])
    lone.wait_for_log(rf"\+slots-uncovered .*{SLOTS - 1} have none")
    checks = {each["check"] for each in fleet.ctl(lone).json("doctor", status=1)["findings"]}
    assert checks >= {"slots-unassigned", "few-shards"}
