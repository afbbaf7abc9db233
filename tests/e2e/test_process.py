"""The command line, daemonizing, service managers, signals and the log."""

import os
import re
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from fleet import wait_for

LINE = re.compile(r"\d+:X \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d\.\d{3} [-.*#] .*")
ROOT = Path(__file__).resolve().parents[2]


def run(*argv, **options):
    return subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=60, **options)


def monitor_nothing(fleet, name="main"):
    return f"sentinel monitor {name} 127.0.0.1 {fleet.ports.take()} 2"


@pytest.mark.parametrize("flag, expected", [("-v", "Picket v="), ("--version", "Picket v="), ("-h", "--export-stock"),
                                            ("--help", "down-after-milliseconds")])
def test_version_and_help_need_no_file(programs, flag, expected):
    result = run(programs.picket, flag)
    assert result.returncode == 0 and expected in result.stdout


@pytest.mark.parametrize("words, cause", [
    ([], "no configuration file"),
    (["absent.conf"], "absent.conf"),
    (["s.conf", "other.conf"], 'unexpected argument "other.conf"'),
    (["s.conf", "--prot", "1"], "prot"),
    (["--check", "--observe", "s.conf"], "only one of"),
    (["s.conf", "--logfile", "absent/log"], "cannot open the log file"),
])
def test_a_bad_command_line_names_its_fault(programs, tmp_path, words, cause):
    (tmp_path / "s.conf").write_text("port 0\n")
    result = run(programs.picket, *words, cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("name, flags", [("redis-sentinel", []), ("valkey-sentinel", []),
                                         ("redis-server", ["--sentinel"])])
def test_it_runs_under_stocks_names_with_options_that_beat_the_file(fleet, programs, name, flags):
    picket = fleet.supervisor(start=False)
    (picket.directory / name).symlink_to(programs.picket)
    picket.port = fleet.ports.take()
    picket.argv = [f"./{name}", "server.conf", *flags, "--port", str(picket.port),
                   "--sentinel", "monitor", "extra", "127.0.0.1", str(fleet.ports.take()), "3"]
    picket.start()
    assert picket.primary("extra")["quorum"] == "3"


def test_check_reads_standard_input_and_writes_nothing(fleet, programs):
    picket = fleet.supervisor(start=False)
    good = run(programs.picket, "--check", picket.config_path, "-", input=monitor_nothing(fleet) + "\n")
    bad = run(programs.picket, "--check", picket.config_path, "-", input="sentinel monitor g 127.0.0.1 1 two\n")
    assert good.returncode == 0 and "is valid" in good.stdout
    assert bad.returncode == 1 and '"two"' in bad.stderr
    assert os.listdir(picket.directory) == ["server.conf"]


def test_a_daemon_is_listening_when_its_parent_returns(fleet, programs):
    picket = fleet.supervisor(config=["daemonize yes", "pidfile picket.pid", "logfile picket.log"], start=False)
    pid_file = picket.directory / "picket.pid"
    assert run(*picket.argv).returncode == 0
    pid = int(pid_file.read_text())
    daemon = os.pidfd_open(pid)
    try:
        assert picket.info("server")["process_id"] == str(pid) and os.getsid(pid) == pid
        second = run(*picket.argv)
        assert second.returncode == 1 and second.stderr.startswith("picket: ")
        assert int(pid_file.read_text()) == pid
    finally:
        signal.pidfd_send_signal(daemon, signal.SIGTERM)
        assert select.select([daemon], [], [], 60)[0]
        os.close(daemon)
    assert not pid_file.exists()
    assert re.search(rf"^{pid}:X .* Picket is stopping$", (picket.directory / "picket.log").read_text(), re.MULTILINE)


def test_systemd_hears_of_readiness_life_and_stopping(fleet):
    picket = fleet.supervisor(config=["supervised systemd", "daemonize yes"], start=False)
    name = f"picket-test-{os.getpid()}-{picket.port}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        manager.settimeout(45)
        picket.env.update(NOTIFY_SOCKET=f"@{name}", WATCHDOG_USEC="400000")
        picket.spawn()
        assert manager.recv(100) == b"READY=1"
        assert picket.info("server")["process_id"] == str(picket.pid)
        assert [manager.recv(100), manager.recv(100)] == [b"WATCHDOG=1"] * 2
        picket.signal(signal.SIGINT)
        wait_for(lambda: manager.recv(100) == b"STOPPING=1", "systemd to be told")
    assert picket.wait_exit() == 0


def test_the_descriptor_limit_is_raised_and_no_webhook_means_no_libcurl(fleet):
    picket = fleet.supervisor(start=False)
    picket.argv = ["prlimit", "--nofile=256:2048", *picket.argv]
    picket.start()
    assert re.search(r"Max open files +2048 +2048", Path(f"/proc/{picket.pid}/limits").read_text())
    assert "libcurl" not in Path(f"/proc/{picket.pid}/maps").read_text()


def test_the_log_follows_rotation_and_its_level(fleet):
    picket = fleet.supervisor(config=["logfile picket.log", monitor_nothing(fleet)])
    log = picket.directory / "picket.log"
    wait_for(lambda: "Ready to accept" in log.read_text(), "the start to be logged")
    old = log.rename(log.with_suffix(".1")).read_text()
    assert all(LINE.fullmatch(line) for line in old.splitlines())
    assert re.search(r" # \+monitor master main 127\.0\.0\.1 \d+ quorum 2$", old, re.MULTILINE)

    picket.call("SENTINEL", "CONFIG", "SET", "loglevel", "nothing")
    picket.call("SENTINEL", "SET", "main", "quorum", "4")
    picket.call("SENTINEL", "CONFIG", "SET", "loglevel", "notice")
    picket.signal(signal.SIGHUP)
    wait_for(lambda: "Reloaded" in log.read_text(), "a new log file")
    assert "+set" not in log.read_text() and picket.log() == ""


def test_syslog_gets_each_line_with_its_facility_and_level(fleet, tmp_path, monkeypatch):
    picket = fleet.supervisor(start=False, config=[
        "syslog-enabled yes", "syslog-ident watcher", "syslog-facility local3", monitor_nothing(fleet)])
    (tmp_path / "dev").mkdir()
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind("dev/log")
        syslog.settimeout(45)
        # In a mount namespace of its own, its /dev/log is this socket.
        picket.argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" /dev && exec "$@"',
                       str(tmp_path / "dev"), *picket.argv]
        picket.start()
        wait_for(lambda: re.fullmatch(rf"<156>.* watcher\[{picket.pid}\]: \+monitor master main .* quorum 2",
                                      syslog.recv(4096).decode()), "the event at local3.warning")


def test_quoted_text_cannot_forge_a_line(fleet):
    forged = "1:X 01 Jan 2030 00:00:00.000 # +switch-master"
    picket = fleet.supervisor(config=[monitor_nothing(fleet)])
    picket.call("SENTINEL", "SET", "main", "auth-user", f"x\n{forged}")
    picket.wait_for_log(r"\+set master main")
    assert not any(line.startswith(forged) for line in picket.log().splitlines())


def test_the_docs_list_every_event_and_every_type_of_message():
    events = re.findall(r'X\(EVENT_\w+, "([^"]+)", LEVEL_(\w+)', (ROOT / "election/event.h").read_text())
    listed = re.findall(r"^\| `([-+][-\w]+)` \| (\w+) \|", (ROOT / "docs/events.md").read_text(), re.MULTILINE)
    assert len(events) > 60 and sorted(listed) == sorted((name, level.lower()) for name, level in events)

    types = re.findall(r'"([a-z]+\.[a-z]+|Picket\w+)"', (ROOT / "notify/report.c").read_text())
    page = (ROOT / "docs/webhooks.md").read_text()
    assert len(types) > 20 and [each for each in types if f"`{each}`" not in page] == []
