"""Pickets and stock Sentinels vote in one quorum, so a fleet migrates and rolls back one process at a time."""

import pytest

from fleet import PICKET, STOCK

# Stock waits out down-after, and after a split vote twice failover-timeout.
HASTE = {"down_after_ms": 3000, "config": ["sentinel failover-timeout main 5000"]}


@pytest.mark.parametrize("leader_kind", [PICKET, STOCK])
@pytest.mark.parametrize("kinds", [(PICKET, STOCK, STOCK), (PICKET, PICKET, STOCK)], ids=["one-picket", "two-pickets"])
def test_either_kind_leads_a_mixed_fleet(fleet, kinds, leader_kind):
    group = fleet.group()
    supervisors = fleet.supervise(group, kinds=kinds, **HASTE)
    leader = supervisors[kinds.index(leader_kind)]
    group.leave_elections_to(leader)
    subscribers = [fleet.subscribe(supervisor) for supervisor in supervisors]
    old = group.primary

    old.kill()

    new = group.wait_for_failover()
    for subscriber in subscribers:
        assert subscriber.wait("+switch-master").message == f"main 127.0.0.1 {old.port} 127.0.0.1 {new.port}"
    assert [each.server for each in subscribers if each.find("+elected-leader")] == [leader]
    group.wait_until_settled()
    assert len({supervisor.primary(group)["config-epoch"] for supervisor in supervisors}) == 1


@pytest.mark.parametrize("leader_kind, voter_kind", [(PICKET, STOCK), (STOCK, PICKET)])
def test_a_vote_from_the_other_kind_makes_the_majority(fleet, leader_kind, voter_kind):
    group = fleet.group()
    leader, _, lost = fleet.supervise(group, kinds=[leader_kind, voter_kind, leader_kind], **HASTE)
    group.leave_elections_to(leader)
    lost.kill()
    group.primary.kill()
    group.wait_for_failover()


@pytest.mark.parametrize("before, after", [(STOCK, PICKET), (PICKET, STOCK)], ids=["migration", "rollback"])
def test_a_rolling_replacement_disturbs_no_writer(fleet, before, after):
    group = fleet.group()
    supervisors = fleet.supervise(group, kinds=[before] * 3, config=HASTE["config"])
    primary = group.primary
    ids = [supervisor.myid() for supervisor in supervisors]
    writer = fleet.writer(group, timeout_s=30)

    for supervisor in supervisors:
        fleet.replace_program(supervisor, after)
        group.wait_until_settled()
        writer.wait_for_writes()

    assert [supervisor.myid() for supervisor in supervisors] == ids
    assert [supervisor.primary(group)["num-other-sentinels"] for supervisor in supervisors] == ["2"] * 3
    assert not any("+try-failover" in supervisor.log() for supervisor in supervisors)
    assert (writer.errors, writer.missing_from(primary)) == ([], [])
    primary.kill()
    group.wait_for_failover()
    writer.wait_for_writes()
