"""Notification and client reconfiguration scripts."""

import fcntl
import os
from pathlib import Path

from fleet import wait_for


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def notifier(fleet, tmp_path, body):
    """A Picket whose script runs `body` for each +set, which notify() raises."""
    path = script(tmp_path / "notify", f'[ "$1" = +set ] || exit 0\n{body}')
    picket = fleet.supervisor(fleet.group(replicas=0), quorum=1, config=[f"sentinel notification-script main {path}"])
    wait_for(lambda: not picket.call("SENTINEL", "PENDING-SCRIPTS"), "the script for +monitor to end")
    return picket, path


def notify(picket, number=1):
    picket.call("SENTINEL", "SET", "main", "parallel-syncs", number)


def test_a_failover_runs_both_scripts_with_stocks_arguments(fleet, tmp_path):
    record = script(tmp_path / "record", '''IFS='|'; echo "$*" >> "$(basename "$0").out"''')
    reconfigure = script(tmp_path / "reconfigure", record.read_text())
    group = fleet.group()
    pickets = fleet.supervise(group, config=[f"sentinel notification-script main {record}",
                                             f"sentinel client-reconfig-script main {reconfigure}"])
    old = group.primary
    old.kill()
    new = group.wait_for_failover()

    roles = []
    for picket in pickets:
        call, = wait_for(lambda: lines(picket.directory / "reconfigure.out"), "the reconfiguration script")
        name, role, *rest = call.split("|")
        assert [name, *rest] == ["main", "start", "127.0.0.1", str(old.port), "127.0.0.1", str(new.port)]
        roles.append(role)
        wait_for(lambda: f"+switch-master|main 127.0.0.1 {old.port} 127.0.0.1 {new.port}"
                 in lines(picket.directory / "record.out"), "the notification script")
        assert "+slave" not in {call.split("|")[0] for call in lines(picket.directory / "record.out")}
    assert sorted(roles) == ["leader", "observer", "observer"]


def test_pickets_own_events_run_no_script(fleet, tmp_path):
    record = script(tmp_path / "record", 'echo "$1" >> events')
    group = fleet.group(replicas=0)
    picket = fleet.supervisor(group, quorum=1, down_after_ms=300,
                              config=[f"sentinel notification-script main {record}"])
    group.primary.kill()
    picket.wait_for_log(r"\+failover-blocked")
    notify(picket)
    wait_for(lambda: {"+odown", "+set"} <= set(lines(picket.directory / "events")), "the scripts for stock's events")
    assert "+failover-blocked" not in lines(picket.directory / "events")


def test_a_script_inherits_no_socket_and_no_ignored_signal(fleet, tmp_path):
    picket, _ = notifier(fleet, tmp_path, "echo $$ > pid; exec sleep 60")
    notify(picket)
    pid = int(wait_for(lambda: lines(picket.directory / "pid"), "the script")[0])
    try:
        wait_for(lambda: sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"], "only the standard descriptors")
        status = dict(line.split(":", 1) for line in lines(Path(f"/proc/{pid}/status")))
        assert int(status["SigIgn"], 16) & 0x7fffffff == 0 and int(status["SigBlk"], 16) == 0
    finally:
        os.kill(pid, 9)


def test_status_one_is_retried_ten_times_and_any_other_is_final(fleet, tmp_path):
    picket, path = notifier(fleet, tmp_path, 'echo "${2##* }" >> runs; exit "${2##* }"')
    picket.call("SENTINEL", "DEBUG", "script-retry-delay", 1)
    events = fleet.subscribe(picket)
    notify(picket, 1)
    notify(picket, 3)
    events.wait("-script-error", f"{path} 0 3")
    events.wait("-script-error", f"{path} 0 1")
    assert sorted(lines(picket.directory / "runs")) == ["1"] * 10 + ["3"]

    path.unlink()
    notify(picket)
    events.wait("-script-error", f"{path} 99 2")


def test_a_script_that_runs_too_long_is_killed_and_retried(fleet, tmp_path):
    picket, path = notifier(fleet, tmp_path, "sleep 60")
    picket.call("SENTINEL", "DEBUG", "script-max-runtime", 100)
    events = fleet.subscribe(picket)
    notify(picket)
    events.wait("-script-timeout", str(path))
    wait_for(lambda: "scheduled" in picket.call("SENTINEL", "PENDING-SCRIPTS")[0], "the retry to be scheduled")


def test_sixteen_run_at_once_and_a_full_queue_drops_its_oldest(fleet, tmp_path):
    picket, _ = notifier(fleet, tmp_path, 'flock -s gate true; echo "${2##* }" >> runs')
    with (picket.directory / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        for number in range(1, 301):
            notify(picket, number)
            if number == 16:
                wait_for(lambda: picket.info()["sentinel_running_scripts"] == "16", "sixteen scripts to start")
        picket.wait_for_log("script queue is full")
        info = picket.info()
        assert (info["sentinel_running_scripts"], info["sentinel_scripts_queue_length"]) == ("16", "256")
    wait_for(lambda: len(lines(picket.directory / "runs")) == 256, "the queue to drain")
    assert sorted(map(int, lines(picket.directory / "runs"))) == [*range(1, 17), *range(61, 301)]
