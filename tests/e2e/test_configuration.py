"""sentinel.conf in and out, with real Sentinels as the other reader and writer."""

import signal
import subprocess
from pathlib import Path

import redis

from fleet import PICKET, STOCK, wait_for

AWKWARD = "a \"b\" 'c' \\ #d é"


def run(programs, *arguments):
    return subprocess.run([programs.picket, *arguments], capture_output=True, text=True, timeout=60)


def test_a_bad_file_gives_its_line_and_status_1(tmp_path, programs):
    path = tmp_path / "sentinel.conf"
    path.write_bytes(b"\xef\xbb\xbfport 0\r\nrequirpass hunter2\r\n")
    for arguments in [[path], ["--check", path]]:
        result = run(programs, *arguments)
        assert result.returncode == 1
        assert f'{path}:2: unknown directive "requirpass"; did you mean "requirepass"?' in result.stderr
        assert "hunter2" not in result.stderr + result.stdout
    path.write_text("port 26379\n", encoding="utf-16")
    assert "UTF-16" in run(programs, "--check", path).stderr


def test_check_accepts_every_setting_of_the_data_server_and_writes_nothing(fleet, tmp_path, programs):
    names = set(fleet.node().call("CONFIG", "GET", "*")[::2])
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    ignored = sorted(name for name in names if f"| `{name}` |" not in manual)
    assert len(ignored) > 100
    path = tmp_path / "check" / "sentinel.conf"
    path.parent.mkdir()
    path.write_text("".join(f"{name} 1\n" for name in ignored))
    result = run(programs, "--check", path)
    assert result.returncode == 0, result.stderr
    assert list(path.parent.iterdir()) == [path]


def test_stock_and_picket_take_turns_on_one_file(fleet):
    group = fleet.group(replicas=1)
    supervisor, peer = fleet.supervise(group, kinds=[STOCK, PICKET])
    myid = supervisor.myid()
    supervisor.call("SENTINEL", "SET", group.name, "parallel-syncs", 3)
    for process in [peer, *group.nodes]:
        process.kill()

    fleet.replace_program(supervisor, PICKET)
    assert supervisor.primary(group)["parallel-syncs"] == "3"
    supervisor.call("SENTINEL", "SET", group.name, "parallel-syncs", 4, "crash-failover", "no", "auth-pass", AWKWARD,
                    "rename-command", "CONFIG", AWKWARD, "failover-timeout", 2**31 + 5)
    supervisor.call("SENTINEL", "MONITOR", AWKWARD, "127.0.0.1", fleet.ports.take(), 5)
    supervisor.call("SENTINEL", "CONFIG", "SET", "sentinel-pass", AWKWARD)
    supervisor.call("ACL", "SETUSER", "reader", "on", f">{AWKWARD}", "+ping")

    fleet.replace_program(supervisor, STOCK)
    assert supervisor.myid() == myid
    assert supervisor.primary(group)["parallel-syncs"] == "4"
    assert [record["port"] for record in supervisor.peers(group)] == [str(peer.port)]
    assert len(supervisor.replicas(group)) == 1
    assert supervisor.primary(AWKWARD)["quorum"] == "5"
    assert supervisor.call("SENTINEL", "CONFIG", "GET", "sentinel-pass") == ["sentinel-pass", AWKWARD]
    assert supervisor.call("AUTH", "reader", AWKWARD) == "OK"

    # Stock writes these without quotes, and could not read them back itself.
    supervisor.call("SENTINEL", "REMOVE", AWKWARD)
    supervisor.call("SENTINEL", "CONFIG", "SET", "sentinel-pass", "plain")
    supervisor.call("SENTINEL", "SET", group.name, "auth-pass", "", "rename-command", "CONFIG", "CONFIG",
                    "parallel-syncs", 3)
    fleet.replace_program(supervisor, PICKET)
    assert supervisor.primary(group)["parallel-syncs"] == "3"
    assert supervisor.primary_address(AWKWARD) is None
    assert supervisor.myid() == myid


def test_stock_starts_from_the_export_of_a_read_only_file(fleet, programs):
    group = fleet.group(replicas=1)
    supervisor = fleet.supervisor(group, quorum=1, start=False, config=[
        "sentinel crash-failover main yes", "sentinel parallel-syncs main 2 # it's enough"])
    template = b"\xef\xbb\xbf" + supervisor.config_path.read_bytes().replace(b"\n", b"\r\n")
    supervisor.config_path.write_bytes(template)
    supervisor.config_path.chmod(0o444)
    supervisor.start()
    group.wait_until_settled()
    supervisor.call("SENTINEL", "SET", "main", "failover-timeout", 7000)
    old, new = group.nodes
    old.kill()
    wait_for(lambda: supervisor.primary_address(group) == new.address, "the failover")
    before = supervisor.myid(), supervisor.primary(group)["config-epoch"]
    export = run(programs, "--export-stock", supervisor.config_path)
    assert export.returncode == 0 and "crash-failover" in export.stderr
    supervisor.stop()
    assert supervisor.config_path.read_bytes() == template

    stock = fleet.supervisor(kind=STOCK, start=False)
    stock.port = supervisor.port
    stock.config_path.write_text(export.stdout)
    stock.start()
    record = stock.primary(group)
    assert (stock.myid(), record["config-epoch"]) == before
    assert (record["port"], record["failover-timeout"], record["parallel-syncs"]) == (str(new.port), "7000", "2")
    assert [replica["port"] for replica in stock.replicas(group)] == [str(old.port)]


def test_passwords_are_read_from_files_and_again_on_sighup(fleet, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("first-secret\n")
    node = fleet.node(password="second-secret")
    supervisor = fleet.supervisor(start=False, config=[
        f"sentinel monitor main 127.0.0.1 {node.port} 2", f"sentinel auth-pass-file main {secret}",
        f"sentinel requirepass-file {secret}"])
    supervisor.password = "first-secret"
    supervisor.start()
    supervisor.call("ACL", "SETUSER", "reader", "on", "nopass", "+ping")
    assert supervisor.primary("main")["runid"] == ""

    secret.write_text("second-secret\n")
    supervisor.signal(signal.SIGHUP)
    supervisor.password = "second-secret"
    wait_for(lambda: accepts_password(supervisor) and supervisor.primary("main")["runid"], "the new password")
    supervisor.restart()
    assert accepts_password(supervisor)
    for path in supervisor.directory.rglob("*"):
        assert path.is_dir() or b"-secret" not in path.read_bytes(), path


def accepts_password(supervisor):
    try:
        return supervisor.call("PING") == "PONG"
    except (redis.AuthenticationError, redis.ResponseError):
        return False
