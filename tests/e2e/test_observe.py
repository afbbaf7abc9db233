"""picket --observe beside a fleet of stock Sentinels."""

from fleet import STOCK, wait_for


def test_an_observer_follows_a_stock_failover_and_touches_nothing(fleet, tmp_path):
    group = fleet.group(replicas=1)
    stock = fleet.supervise(group, kinds=[STOCK] * 3, down_after_ms=1000)
    for sentinel in stock:
        sentinel.call("SENTINEL", "SET", "main", "failover-timeout", 2000)
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\ntouch ran\n")
    script.chmod(0o755)
    receiver = fleet.webhook_receiver()
    observer = fleet.supervisor(group, down_after_ms=1000, start=False, config=[
        f"sentinel client-reconfig-script main {script}", f"sentinel notification-script main {script}",
        f"sentinel webhook ops {receiver.url}", "pidfile stock.pid", "logfile stock.log"])
    observer.argv.insert(1, "--observe")
    text = observer.config_path.read_text()
    observer.start()
    wait_for(lambda: len(observer.peers(group)) == 3 and observer.replicas(group), "the observer to learn the fleet")
    assert observer.call("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", *group.primary.address, 1, "a" * 40)[1] == "*"

    group.primary.kill()
    new = group.wait_for_failover()

    observer.wait_for_log(rf"\+switch-master main .* {new.port}$")
    assert "+would-act" in observer.log() and "+vote-for-leader" not in observer.log()
    assert "calls=1," in new.info("commandstats")["cmdstat_slaveof"]
    assert all(len(sentinel.peers(group)) == 2 for sentinel in stock)
    observer.stop()
    assert sorted(path.name for path in observer.directory.iterdir()) == ["output.log", "server.conf"]
    assert observer.config_path.read_text() == text and not receiver.deliveries
