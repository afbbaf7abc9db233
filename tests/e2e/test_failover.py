"""A primary fails, and Pickets replace it."""

import itertools

import pytest

from fleet import NEVER_MS, holds_for, wait_for


def run_id(node):
    return node.info("server")["run_id"]


def describe_replica(replica, primary):
    return f"slave 127.0.0.1:{replica.port} 127.0.0.1 {replica.port} @ main 127.0.0.1 {primary.port}"


def assert_in_order(seen, expected):
    remaining = iter(seen)
    for channel in expected:
        assert channel in remaining, f"{channel} is missing or out of order in {seen}"


def test_a_crashed_primary_is_replaced_under_a_writer(fleet, group):
    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    writer = fleet.writer(group)
    replicated = [number for number, _ in writer.acknowledged]
    group.wait_for_replication()
    old = group.primary

    old.kill()

    new = group.wait_for_failover()
    for subscriber in subscribers:
        assert subscriber.wait("+switch-master").message == f"main 127.0.0.1 {old.port} 127.0.0.1 {new.port}"
    writer.wait_for_writes()
    group.wait_until_settled()
    assert not set(replicated) & set(writer.missing_from(new))


def test_a_crash_does_not_wait_for_down_after(fleet):
    group = fleet.group()
    fleet.supervise(group, down_after_ms=NEVER_MS)
    group.primary.kill()
    group.wait_for_failover()


def test_a_clean_shutdown_does_not_wait_for_down_after(fleet):
    group = fleet.group()
    fleet.supervise(group, down_after_ms=NEVER_MS)
    group.primary.stop()
    group.wait_for_failover()


def test_a_frozen_primary_is_replaced_and_rejoins_when_it_wakes(fleet):
    group = fleet.group()
    fleet.supervise(group, down_after_ms=3000)
    old = group.primary

    old.freeze()
    new = group.wait_for_failover()
    new.call("SET", "written", "after")
    old.thaw()

    wait_for(lambda: old.follows(new) and old.call("GET", "written") == "after", "the old primary to rejoin")
    group.wait_until_settled()
    assert group.primary is new


def test_events_come_in_the_stock_order(fleet, group):
    leader = group.supervisors[0]
    group.leave_elections_to(leader)
    led, *followed = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    old = group.primary

    old.kill()

    new = group.wait_for_failover()
    other, = [node for node in group.replicas if node is not old]
    led.wait("+failover-end")
    assert_in_order(led.channels(), [
        "+sdown", "+odown", "+new-epoch", "+try-failover", "+vote-for-leader", "+elected-leader",
        "+failover-state-select-slave", "+selected-slave", "+failover-state-send-slaveof-noone",
        "+failover-state-wait-promotion", "+promoted-slave", "+failover-state-reconf-slaves", "+slave-reconf-sent",
        "+slave-reconf-inprog", "+slave-reconf-done", "+failover-end"])
    assert led.wait("+elected-leader").message == f"master main 127.0.0.1 {old.port}"
    assert led.wait("+promoted-slave").message == describe_replica(new, old)
    for subscriber in [led, *followed]:
        for replica in old, other:
            subscriber.wait("+slave", describe_replica(replica, new))
        before = "+promoted-slave" if subscriber is led else "+config-update-from"
        assert_in_order(subscriber.channels(), [before, "+switch-master", "+slave", "+slave"])
        assert subscriber.channels().count("+switch-master") == 1


def test_every_view_has_changed_when_the_switch_is_published(fleet, group):
    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    group.primary.kill()
    for supervisor, subscriber in zip(group.supervisors, subscribers):
        port = subscriber.wait("+switch-master").message.split()[4]
        primary = supervisor.primary(group)
        assert (primary["port"], primary["flags"]) == (port, "master")
        assert supervisor.primary_address(group) == ("127.0.0.1", int(port))
        assert f"status=ok,address=127.0.0.1:{port}," in supervisor.info("sentinel")["master0"]


def test_the_best_priority_wins_and_zero_never_does(fleet):
    group = fleet.group(replicas=3)
    by_run_id = sorted(group.replicas, key=run_id)
    for replica, priority in zip(by_run_id, [0, 20, 10]):
        replica.call("CONFIG", "SET", "replica-priority", priority)
    fleet.supervise(group)
    group.primary.kill()
    assert group.wait_for_failover() is by_run_id[2]


def test_the_replica_with_more_data_wins_among_equal_priorities(fleet, group):
    behind, ahead = sorted(group.replicas, key=run_id)
    # The primary has no password, so it refuses a replica that offers one.
    behind.call("CONFIG", "SET", "masterauth", "unwanted")
    behind.call("CLIENT", "KILL", "TYPE", "master")
    group.primary.call("SET", "late", "write")
    wait_for(lambda: ahead.call("GET", "late"), "the write to reach one replica")
    assert behind.call("GET", "late") is None

    group.primary.kill()

    assert group.wait_for_failover() is ahead


def test_the_smallest_run_id_wins_among_equals(fleet):
    group = fleet.group(replicas=3, config=["repl-ping-replica-period 3600", "repl-timeout 7200"])
    fleet.supervise(group)
    # Hellos travel in the replication stream, so the offsets stay level only under a pause.
    group.primary.call("CLIENT", "PAUSE", NEVER_MS, "WRITE")
    group.wait_for_replication()
    expected = min(group.replicas, key=run_id)
    group.primary.kill()
    assert group.wait_for_failover() is expected


def test_with_no_usable_replica_it_says_so_and_fails_over_once_there_is_one(fleet):
    group = fleet.group(replicas=1, config=["replica-priority 0"])
    subscribers = [fleet.subscribe(supervisor) for supervisor in fleet.supervise(group, down_after_ms=2000)]
    replica, = group.replicas

    group.primary.kill()

    wait_for(lambda: any(each.find("-failover-abort-no-good-slave") or each.find("+failover-blocked", "replica")
                         for each in subscribers), "the reason for not failing over")
    assert not replica.is_primary()
    replica.call("CONFIG", "SET", "replica-priority", 100)
    assert group.wait_for_failover() is replica


@pytest.mark.parametrize("parallel_syncs", [1, 3])
def test_replicas_are_repointed_parallel_syncs_at_a_time(fleet, parallel_syncs):
    group = fleet.group(replicas=4)
    leader, *_ = fleet.supervise(group, config=[f"sentinel parallel-syncs main {parallel_syncs}"])
    group.leave_elections_to(leader)
    led, *followed = [fleet.subscribe(supervisor) for supervisor in group.supervisors]

    group.primary.kill()

    group.wait_for_failover()
    led.wait("+failover-end")
    steps = [{"+slave-reconf-sent": 1, "+slave-reconf-done": -1}.get(channel, 0) for channel in led.channels()]
    assert (steps.count(1), max(itertools.accumulate(steps))) == (3, parallel_syncs)
    assert not any(each.find("+fix-slave-config") or each.find("+slave-reconf-sent") for each in followed)
    group.wait_until_settled()


def test_a_restarted_old_primary_rejoins_as_a_replica(fleet, group):
    old = group.primary
    old.kill()
    new = group.wait_for_failover()
    new.call("SET", "written", "after")

    old.start()

    wait_for(lambda: old.follows(new) and old.call("GET", "written") == "after", "the old primary to rejoin")
    wait_for(lambda: f"replicaof 127.0.0.1 {new.port}" in old.config_path.read_text(), "its new role to be saved")


def test_a_second_primary_is_made_a_replica_again(fleet, group):
    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    primary, second = group.primary, group.replicas[0]
    # A role change drops the clients, as a supervisor's does, so the supervisors look at once.
    second.call("REPLICAOF", "NO", "ONE")
    second.call("CLIENT", "KILL", "TYPE", "normal")

    wait_for(lambda: second.follows(primary), "the second primary to follow the first")

    wait_for(lambda: any(each.find("+convert-to-slave", describe_replica(second, primary)) for each in subscribers),
             "+convert-to-slave")
    assert not any(each.find("+switch-master") for each in subscribers)


def test_a_primary_that_abdicates_is_replaced(fleet):
    group = fleet.group()
    fleet.supervise(group, down_after_ms=NEVER_MS)
    old, heir = group.primary, group.replicas[0]
    old.call("SET", "written", "before")
    group.wait_for_replication()

    heir.call("REPLICAOF", "NO", "ONE")
    old.call("REPLICAOF", *heir.address)

    assert group.wait_for_failover() is heir
    group.wait_until_settled()
    assert [node.call("GET", "written") for node in group.nodes] == ["before"] * 3


def test_an_append_only_primary_is_given_down_after_to_restart(fleet):
    group = fleet.group(config=["appendonly yes"])
    subscribers = [fleet.subscribe(supervisor) for supervisor in fleet.supervise(group, down_after_ms=NEVER_MS)]
    primary = group.primary
    primary.call("SET", "written", "before")

    primary.kill()
    for subscriber in subscribers:
        subscriber.wait("+failover-waiting")
    holds_for(lambda: group.primaries() == [], "no replica is promoted", 1)
    primary.start()

    group.wait_until_settled()
    assert group.primaries() == [primary]
    assert [node.call("GET", "written") for node in group.nodes] == ["before"] * 3
    assert not any(each.find("+switch-master") for each in subscribers)


def test_a_primary_that_is_loading_its_append_only_file_has_not_crashed_without_one(fleet):
    group = fleet.group(config=["appendonly yes"])
    subscribers = [fleet.subscribe(supervisor) for supervisor in fleet.supervise(group, down_after_ms=NEVER_MS)]
    primary = group.primary
    primary.call("EVAL", "for key = 1, 5000 do redis.call('SET', key, 1) end", 0)
    primary.kill()
    for subscriber in subscribers:
        subscriber.wait("+failover-waiting")

    # With no PING, its INFO is sure to be read first, and until it has loaded that shows no append-only file.
    primary.config += ['rename-command PING ""', "key-load-delay 500"]
    primary.write_config()
    primary.spawn()

    for subscriber in subscribers:
        subscriber.wait("+restart-trusted")
    assert not any(each.find("+sdown") for each in subscribers)


@pytest.mark.parametrize("node_config, mode", [(["appendonly yes"], "auto"), ([], "no")], ids=["append-only", "off"])
def test_where_a_crash_waits_it_fails_over_after_down_after(fleet, node_config, mode):
    group = fleet.group(config=node_config)
    supervisors = fleet.supervise(group, down_after_ms=NEVER_MS, config=[f"sentinel crash-failover main {mode}"])
    group.primary.kill()
    holds_for(lambda: group.primaries() == [], "no replica is promoted", 1)
    for supervisor in supervisors:
        supervisor.call("SENTINEL", "SET", "main", "down-after-milliseconds", 2000)
    group.wait_for_failover()


def test_crash_failover_yes_does_not_wait_for_an_append_only_primary(fleet):
    group = fleet.group(config=["appendonly yes"])
    fleet.supervise(group, down_after_ms=NEVER_MS, config=["sentinel crash-failover main yes"])
    group.primary.kill()
    group.wait_for_failover()


def test_crashes_in_a_row_end_with_one_primary_and_every_write(fleet, group):
    for crash in range(5):
        old = group.primary
        old.call("SADD", "crashes", crash)
        group.wait_for_replication()
        old.kill()
        group.wait_for_failover()
        old.start()
        group.wait_until_settled()
    assert group.primaries() == [group.primary]
    assert [node.call("SCARD", "crashes") for node in group.nodes] == [5] * 3


def test_many_groups_fail_together_with_a_supervisor_and_the_healthy_one_is_left_alone(fleet):
    healthy, *failing = groups = fleet.groups([f"group-{number}" for number in range(21)], replicas=1)
    lost, survivor, _ = fleet.supervise(*groups, down_after_ms=NEVER_MS)
    switches = fleet.subscribe(survivor, "+switch-master")

    lost.kill()
    for group in failing:
        group.primary.kill()

    for group in failing:
        group.wait_for_failover()
        switches.wait("+switch-master", f"{group} ")
    assert len(switches.events) == len(failing)
    assert healthy.agreed_primary() is healthy.primary
