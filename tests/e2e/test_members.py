"""Supervisors that are replaced stop counting."""

from fleet import wait_for

QUICK = {"down_after_ms": 400}


def hurry(supervisor):
    supervisor.call("SENTINEL", "DEBUG", "publish-period", 200)
    return supervisor


def ids(supervisor, group):
    return {peer["runid"] for peer in supervisor.peers(group)}


def wait_for_members(group, members):
    everyone = {member.myid() for member in members}
    for member in members:
        wait_for(lambda: ids(member, group) == everyone - {member.myid()}, f"{member} to know just the others")


def replace(fleet, group, old):
    old.kill()
    group.supervisors.remove(old)
    hurry(fleet.supervisor(group, **QUICK))
    wait_for_members(group, group.supervisors)


def test_ten_replacements_leave_three_voters(fleet):
    group = fleet.group(replicas=1)
    for supervisor in fleet.supervise(group, **QUICK):
        hurry(supervisor)
    for _ in range(10):
        replace(fleet, group, group.supervisors[0])

    # Two are a majority only if no more than three count.
    group.supervisors[0].kill()
    group.primary.kill()
    group.wait_for_failover()


def test_a_member_that_is_only_down_is_not_retired(fleet):
    group = fleet.group(replicas=1)
    first, *others, last = [hurry(each) for each in fleet.supervise(group, kinds=["picket"] * 5, **QUICK)]
    events = fleet.subscribe(first)
    gone = last.myid()
    last.kill()
    events.wait("+sdown")
    group.primary.kill()
    group.wait_for_failover()
    group.wait_until_settled()

    assert all(gone in ids(each, group) for each in [first, *others])


def test_a_retired_member_stays_out_across_restarts_and_is_readmitted_when_it_returns(fleet):
    group = fleet.group(replicas=1)
    old, *_ = [hurry(each) for each in fleet.supervise(group, **QUICK)]
    old_id = old.myid()
    replace(fleet, group, old)
    for supervisor in group.supervisors:
        supervisor.stop()
        supervisor.config.append(f"sentinel known-sentinel main 127.0.0.1 {old.port} {old_id}")
        supervisor.write_config()
        supervisor.start()
        assert old_id not in ids(hurry(supervisor), group)

    old.start()

    wait_for_members(group, [*group.supervisors, hurry(old)])
