"""What survives kill -9, templates, edits, damage and a full disk."""

import errno
import itertools
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
import redis

from fleet import wait_for

CANDIDATE = "c" * 40


def state_path(supervisor):
    return Path(f"{supervisor.config_path}.state") / "state"


def vote(supervisor, node, epoch, candidate=CANDIDATE):
    """Returns whom the supervisor says that it backs, and in which epoch."""
    return tuple(supervisor.call("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", *node.address, epoch, candidate)[1:])


def win_vote(supervisor, node, above=0):
    """Asks in ever higher epochs, as a candidate does, and returns the one in which the vote was granted."""
    epochs = itertools.count(above + 1)

    def attempt():
        epoch = next(epochs)
        return vote(supervisor, node, epoch) == (CANDIDATE, epoch) and epoch

    return wait_for(attempt, "a vote")


def change_until_killed(supervisor, node, numbers, acknowledged):
    try:
        for number in numbers:
            supervisor.call("SENTINEL", "SET", "main", "failover-timeout", number)
            acknowledged["timeout"] = number
            if vote(supervisor, node, number) == (CANDIDATE, number):
                acknowledged["vote"] = number
    except redis.ConnectionError:
        pass


@pytest.mark.parametrize("mode", [0o644, 0o444], ids=["writable", "read-only"])
def test_kill_9_loses_no_vote_and_no_setting(fleet, mode):
    group = fleet.group(replicas=0)
    supervisor = fleet.supervisor(group, start=False)
    supervisor.config_path.chmod(mode)
    supervisor.start()
    myid = supervisor.myid()
    numbers = itertools.count(1000)
    for _ in range(2):
        acknowledged = {}
        client = threading.Thread(target=change_until_killed, args=(supervisor, group.primary, numbers, acknowledged))
        client.start()
        wait_for(lambda: "vote" in acknowledged, "a vote")
        supervisor.kill()
        client.join()
        supervisor.start()
        assert supervisor.myid() == myid
        assert int(supervisor.primary(group)["failover-timeout"]) >= acknowledged["timeout"]
        backed, epoch = vote(supervisor, group.primary, acknowledged["vote"], candidate="d" * 40)
        assert backed == CANDIDATE and epoch >= acknowledged["vote"]


def test_a_failover_outlives_templates_and_edits(fleet):
    group = fleet.group(replicas=1)
    supervisor, = fleet.supervise(group, kinds=["picket"], quorum=1)
    old, new = group.nodes
    old.kill()
    monitor = f"sentinel monitor main 127.0.0.1 {new.port} 1"
    wait_for(lambda: monitor in supervisor.config_path.read_text(), "the file to name the new primary")

    supervisor.kill()
    supervisor.write_config()
    supervisor.start()
    assert supervisor.primary_address(group) == new.address
    assert [replica["port"] for replica in supervisor.replicas(group)] == [str(old.port)]
    supervisor.wait_for_log("Primary of main: believing the saved state")

    other = fleet.node()

    def start_with_edited_address():
        supervisor.stop()
        text = supervisor.config_path.read_text()
        supervisor.config_path.write_text(text.replace(monitor, f"sentinel monitor main 127.0.0.1 {other.port} 1"))
        supervisor.start()

    start_with_edited_address()
    assert supervisor.primary_address(group) == new.address
    supervisor.wait_for_log("still answers as a primary")

    new.kill()
    start_with_edited_address()
    assert supervisor.primary_address(group) == other.address
    assert supervisor.replicas(group) == []


def test_a_locked_or_damaged_state_stops_the_start(fleet, programs):
    supervisor = fleet.supervisor()
    myid = supervisor.myid()
    state = state_path(supervisor)
    assert state.parent.stat().st_mode & 0o777 == 0o700

    def refusal():
        result = subprocess.run([programs.picket, supervisor.config_path, "--port", str(fleet.ports.take())],
                                capture_output=True, text=True, timeout=60)
        assert result.returncode == 1
        return result.stdout + result.stderr

    assert "another Picket is using the state directory" in refusal()
    supervisor.stop()
    damaged = state.read_bytes().replace(b"epoch", b"epoca", 1)
    state.write_bytes(damaged)
    message = refusal()
    assert f"{state} is damaged at line" in message and "move the file away" in message
    assert state.read_bytes() == damaged

    state.unlink()
    supervisor.start()
    assert supervisor.myid() == myid


def fill(path):
    with pytest.raises(OSError) as failure, open(path, "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    assert failure.value.errno == errno.ENOSPC


def test_a_full_disk_still_takes_votes_and_restarts(fleet, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    holder = fleet.process("disk", ["unshare", "--map-root-user", "--mount", "sh", "-c",
                                    'mount -t tmpfs -o size=1m disk "$0" && echo mounted && exec sleep infinity', disk])
    holder.wait_for_log("^mounted")
    seen_from_here = Path(f"/proc/{holder.pid}/root{disk}")
    group = fleet.group(replicas=0)
    webhook = f"sentinel webhook alerts {fleet.webhook_receiver().url}"  # its queue wants space too, like the history
    supervisor = fleet.supervisor(group, config=[webhook], start=False)
    (seen_from_here / "sentinel.conf").write_text(supervisor.config_path.read_text())
    supervisor.argv = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials",
                       supervisor.argv[0], str(disk / "sentinel.conf")]
    (seen_from_here / "filler").write_bytes(bytes(400 * 1024))
    supervisor.start()
    fill(seen_from_here / "filler")

    assert supervisor.call("SENTINEL", "SET", "main", "parallel-syncs", 7) == "OK"
    with pytest.raises(redis.ResponseError, match="Failed to save"):
        supervisor.call("SENTINEL", "FLUSHCONFIG")
    supervisor.wait_for_log("is falling behind the state")
    # Several times the journal's size, so it has to be compacted, while something takes any space that comes free.
    for number in range(200):
        supervisor.call("SENTINEL", "SET", "main", "auth-user", str(number).ljust(4000, "x"))
        fill(seen_from_here / "filler")
    supervisor.call("SENTINEL", "SET", "main", "auth-user", "")
    epoch = win_vote(supervisor, group.primary)

    supervisor.restart()
    assert supervisor.primary(group)["parallel-syncs"] == "7"
    assert vote(supervisor, group.primary, epoch, candidate="d" * 40) == (CANDIDATE, epoch)
    win_vote(supervisor, group.primary, above=epoch)
    assert "cannot-save" not in supervisor.log()

    (seen_from_here / "filler").unlink()
    wait_for(lambda: "parallel-syncs main 7" in (seen_from_here / "sentinel.conf").read_text(), "the file to catch up")


def test_no_vote_is_granted_while_the_state_cannot_be_saved(fleet):
    group = fleet.group(replicas=0)
    supervisor = fleet.supervisor(group)
    epoch = win_vote(supervisor, group.primary)
    directory = state_path(supervisor).parent
    shutil.rmtree(directory)
    assert vote(supervisor, group.primary, epoch + 1) != (CANDIDATE, epoch + 1)
    supervisor.wait_for_log(r"\+cannot-save")

    directory.mkdir(0o700)
    epoch = win_vote(supervisor, group.primary, above=epoch + 1)
    supervisor.restart()
    assert vote(supervisor, group.primary, epoch, candidate="d" * 40) == (CANDIDATE, epoch)
