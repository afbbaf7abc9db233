"""The supervisors fail too: they die, freeze, start late or lose their majority."""

import re
import signal
import time

import pytest

from fleet import NEVER_MS, PICKET, WARM_UP_S, holds_for, wait_for


@pytest.mark.parametrize("moment", ["crash-after-election", "crash-after-promotion"])
def test_the_others_finish_when_the_leader_dies(fleet, group, moment):
    leader, *others = group.supervisors
    group.leave_elections_to(leader)
    leader.call("SENTINEL", "SIMULATE-FAILURE", moment)

    group.primary.kill()

    assert leader.wait_exit() == 99
    if moment == "crash-after-promotion":
        promoted, = group.primaries()
    for supervisor in others:
        supervisor.call("SENTINEL", "SET", "main", "quorum", 2)
    new = group.wait_for_failover()
    if moment == "crash-after-promotion":
        assert new is promoted
    leader.start()
    group.wait_until_settled()
    assert group.primaries() == [new]


def test_supervisors_that_start_long_after_the_primary_died_fail_over(fleet, group):
    for supervisor in group.supervisors:
        supervisor.stop()
        text = supervisor.config_path.read_text()
        supervisor.config_path.write_text(re.sub(r"(down-after-milliseconds main) \d+", r"\1 500", text))
    group.primary.kill()
    # Sentinel rules out a replica whose link has been down for ten times down-after.
    for replica in group.replicas:
        wait_for(lambda: int(replica.info("replication").get("master_link_down_since_seconds", 0)) > 6,
                 "the link to be long down")

    for supervisor in group.supervisors:
        supervisor.start()

    group.wait_for_failover()


def test_supervisors_killed_together_remember_the_failover(fleet, group):
    def memory(supervisor):
        primary = supervisor.primary(group)
        return (supervisor.myid(), primary["port"], primary["config-epoch"],
                sorted(each["port"] for each in supervisor.replicas(group)),
                sorted(each["runid"] for each in supervisor.peers(group)))

    subscribers = [fleet.subscribe(supervisor) for supervisor in group.supervisors]
    group.primary.kill()
    for subscriber in subscribers:
        subscriber.wait("+switch-master")
    before = [memory(supervisor) for supervisor in group.supervisors]
    for process in fleet.processes[::-1]:
        if process.running:
            process.kill()

    # Each starts alone, so it can learn nothing from a node or a peer.
    for supervisor, expected in zip(group.supervisors, before):
        supervisor.start()
        assert memory(supervisor) == expected
        supervisor.kill()


@pytest.mark.parametrize("delay_ms", [1, 4, 10, 25])
def test_every_supervisor_is_killed_in_the_middle_of_a_failover(fleet, group, delay_ms):
    group.primary.call("SET", "written", "before")
    group.wait_for_replication()
    holds_for(lambda: group.agreed_primary() is group.primary, "the fleet is at rest", WARM_UP_S)

    group.primary.signal(signal.SIGKILL)
    time.sleep(delay_ms / 1000)  # Only moves the moment of the fault: the outcome must hold at any.
    for supervisor in group.supervisors:
        supervisor.signal(signal.SIGKILL)
    group.primary.wait_exit()
    for supervisor in group.supervisors:
        supervisor.wait_exit()
        supervisor.start()

    group.wait_for_failover()
    group.wait_until_settled()
    assert group.primaries() == [group.primary]
    assert group.primary.call("GET", "written") == "before"


def test_a_supervisor_that_slept_through_a_failover_follows_it(fleet, group):
    sleeper = group.supervisors[0]
    sleeper.freeze()
    group.primary.kill()
    new = group.wait_for_failover()

    sleeper.thaw()

    group.wait_until_settled()
    assert group.primaries() == [new]
    assert sleeper.primary_address(group) == new.address


@pytest.mark.parametrize("members, quorum", [(3, 1), (5, 2)])
def test_nothing_fails_over_until_there_is_a_majority(fleet, members, quorum):
    group = fleet.group()
    supervisors = fleet.supervise(group, kinds=[PICKET] * members, quorum=quorum)
    events = fleet.subscribe(supervisors[0])
    for supervisor in supervisors[quorum:]:
        supervisor.kill()

    group.primary.kill()

    events.wait("+odown")
    holds_for(lambda: group.primaries() == [], "no replica is promoted", 3)
    assert not events.find("+elected-leader")
    supervisors[quorum].start()
    group.wait_for_failover()


def test_a_majority_is_not_enough_when_the_quorum_is_larger(fleet):
    group = fleet.group()
    first, _, last = fleet.supervise(group, quorum=3)
    events = fleet.subscribe(first)
    last.kill()

    group.primary.kill()

    events.wait("+sdown", "master main")
    holds_for(lambda: group.primaries() == [], "no replica is promoted", 2)
    assert not events.find("+odown")
    last.start()
    group.wait_for_failover()


def test_a_dead_replica_does_not_delay_the_failover(fleet):
    group = fleet.group()
    fleet.supervise(group, down_after_ms=NEVER_MS)
    dead, alive = group.replicas
    dead.kill()
    group.primary.kill()
    assert group.wait_for_failover() is alive


def test_a_crash_that_the_supervisors_read_of_late_does_not_wait_for_down_after(fleet):
    group = fleet.group()
    supervisors = fleet.supervise(group, down_after_ms=NEVER_MS)
    for supervisor in supervisors:
        supervisor.freeze()
    group.primary.kill()
    for replica in group.replicas:
        wait_for(lambda: int(replica.info("replication").get("master_link_down_since_seconds", 0)) > 3,
                 "the link to be down for a while")

    for supervisor in supervisors:
        supervisor.thaw()

    group.wait_for_failover()
