"""A primary fails, and Pickets replace it."""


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
