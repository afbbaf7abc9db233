"""Who may do what on the RESP port: passwords, ACL rules and the protected default."""

import hashlib
import itertools
import re
import signal
import subprocess

import pytest
from redis.sentinel import Sentinel

from fleet import NEVER_MS, STOCK, TIMEOUT_S, Host, wait_for
from fleet.fleet import ROOT
from fleet.servers import record
from fleet.wire import CLOSED, OK, PONG, error

NOAUTH = error("NOAUTH Authentication required.")


def logged_in(fleet, picket, *credentials):
    wire = fleet.wire(picket)
    assert wire.call("AUTH", *credentials) == OK
    return wire


def test_requirepass_guards_everything_but_logging_in(fleet):
    wire = fleet.wire(fleet.supervisor(password="secret"))
    assert [wire.inline(line) for line in ("PING", "INFO", "SUBSCRIBE x", "SENTINEL MASTERS")] == [NOAUTH] * 4
    assert wire.call("HELLO", 3).value.startswith("NOAUTH ")
    assert wire.call("AUTH", "wrong").value.startswith("WRONGPASS ")
    assert wire.call("PING") == NOAUTH
    assert wire.call("HELLO", 3, "AUTH", "default", "secret").kind == "%"
    assert wire.call("PING") == PONG


def test_user_lines_limit_commands_and_channels_and_refusals_are_logged(fleet):
    digest = hashlib.sha256(b"lookup").hexdigest()
    picket = fleet.supervisor(config=[
        "user default off", "user admin on >admin ~* &* +@all",
        f"user app on #{digest} alldbs &+switch-master +@pubsub +sentinel|get-master-addr-by-name (+info|sentinel)"])
    assert fleet.wire(picket).call("PING") == NOAUTH
    app = logged_in(fleet, picket, "app", "lookup")
    assert app.inline("SENTINEL GET-PRIMARY-ADDR-BY-NAME main").kind == "*"
    assert app.inline("INFO sentinel").startswith("# Sentinel")
    assert app.inline("INFO").value.startswith("NOPERM")
    for _ in range(2):
        assert app.inline("SENTINEL REMOVE x") == error(
            "NOPERM User app has no permissions to run the 'sentinel|remove' command")
    assert app.inline("SUBSCRIBE +switch-master +sdown") == error("NOPERM No permissions to access a channel")
    assert app.inline("SUBSCRIBE +switch-master") == ["subscribe", "+switch-master", 1]

    admin = logged_in(fleet, picket, "admin", "admin")
    assert [(entry["reason"], entry["object"], entry["count"]) for entry in map(record, admin.inline("ACL LOG 2"))] == [
        ("channel", "+sdown", 1), ("command", "sentinel|remove", 2)]
    assert admin.inline("ACL SETUSER app resetchannels") == OK
    assert app.read() == CLOSED
    assert admin.inline("ACL DELUSER admin") == 1
    assert admin.read() == CLOSED


def test_the_manuals_users_are_enough_to_find_a_primary_and_to_fail_over(fleet):
    users = re.findall(r"^    (user .*)", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    group = fleet.group(replicas=1)
    config = [*users, "sentinel sentinel-user peer", "sentinel sentinel-pass votes"]
    for _ in range(2):
        picket = fleet.supervisor(group, config=config, down_after_ms=NEVER_MS, start=False)
        picket.username, picket.password = "admin", "secret"
        picket.start()
    group.wait_until_settled()
    replica = group.replicas[0]
    group.primary.kill()
    client = Sentinel([picket.address], sentinel_kwargs={"username": "app", "password": "lookup"})
    wait_for(lambda: client.discover_master("main") == replica.address, "the new primary")
    assert picket.call("ACL", "LOG") == []


def test_users_made_by_command_survive_a_restart_and_a_rollback(fleet):
    picket = fleet.supervisor(password="secret")
    picket.call("ACL", "SETUSER", "app", "on", ">lookup", "&it's\"odd", "+ping")
    users = picket.call("ACL", "LIST")
    picket.restart()
    assert picket.call("ACL", "LIST") == users
    picket.call("SENTINEL", "FLUSHCONFIG")
    fleet.replace_program(picket, STOCK)
    assert logged_in(fleet, picket, "app", "lookup").call("PING") == PONG
    assert fleet.wire(picket).call("PING") == NOAUTH


def test_a_change_to_users_from_an_included_file_survives_a_restart(fleet, tmp_path):
    (tmp_path / "users.conf").write_text("user app on >lookup +ping\n")
    picket = fleet.supervisor(config=[f"include {tmp_path}/users.conf"])
    picket.call("ACL", "SETUSER", "app", "+role")
    users = picket.call("ACL", "LIST")
    picket.restart()
    assert picket.call("ACL", "LIST") == users


def test_the_acl_file_is_loaded_saved_and_reloaded(fleet, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(b"\xef\xbb\xbf# people\r\nUSER one\ton >1 +ping\r\n\r\nuser two on >2 +ping # the second\r\n")
    picket = fleet.supervisor(config=[f"aclfile {path}"], password="secret")
    one, two = logged_in(fleet, picket, "one", 1), logged_in(fleet, picket, "two", 2)
    admin = logged_in(fleet, picket, "secret")
    assert fleet.wire(picket).call("PING") == NOAUTH

    path.write_text("user one on >1 +ping\nuser three on +nonsense\n")
    assert f"{path}:2: " in admin.inline("ACL LOAD").value
    assert two.call("PING") == PONG

    path.write_text("user one on >1 +role\n")
    assert [admin.inline("ACL LOAD\r\nACL USERS"), admin.read()] == [OK, ["default", "one"]]
    assert [one.call("ROLE"), one.call("PING").kind, two.read()] == [["sentinel", []], "-", CLOSED]

    assert [admin.inline("ACL SETUSER four on nopass +ping"), admin.inline("ACL SAVE")] == [OK, OK]
    assert "user four on nopass resetchannels -@all +ping\n" in path.read_text()

    path.write_text("user one on >1 +ping\n")
    picket.signal(signal.SIGHUP)
    wait_for(lambda: one.call("PING") == PONG, "the new rules")


@pytest.mark.parametrize("line, cause", [("user app on +nonsense", "Unknown command"),
                                         ("rename-command FLUSHALL x", "no command")])
def test_a_bad_rule_stops_the_start_with_its_line(fleet, line, cause):
    picket = fleet.supervisor(config=[line], start=False)
    picket.spawn()
    assert picket.wait_exit() == 1
    assert f"server.conf:{len(picket.config)}: " in picket.log() and cause in picket.log()


class Elsewhere:
    """A Picket in a network namespace of its own, where a caller can have an address that is not a loopback one."""

    ADDRESS = "198.51.100.1"

    def __init__(self, fleet, *config):
        self.cli = fleet.programs.servers / "redis-cli"
        self.picket = fleet.supervisor(host=Host("0.0.0.0"), start=False,
                                       config=["sentinel monitor main 127.0.0.1 1 2", *config])
        self.picket.argv[:0] = ["unshare", "--map-root-user", "--net", "sh", "-c",
                                f'ip link set lo up && ip address add {self.ADDRESS} dev lo && exec "$@"', "sh"]
        self.picket.spawn()
        self.picket.wait_for_log(r"\+monitor")
        wait_for(lambda: self.local("PING").startswith(("PONG", "NOAUTH")), "the port to open")

    def run(self, host, lines):
        return subprocess.run(["nsenter", "--target", str(self.picket.pid), "--user", "--net", "--preserve-credentials",
                               self.cli, "-h", host, "-p", str(self.picket.port)], input="\n".join(lines), text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIMEOUT_S).stdout.strip()

    def local(self, *lines):
        return self.run("127.0.0.1", lines)

    def remote(self, *lines):
        return self.run(self.ADDRESS, lines)


CHANGES = ["SENTINEL SET main quorum 1", "SENTINEL MONITOR other 127.0.0.1 2 2", "SENTINEL REMOVE main",
           "SENTINEL RESET *", "SENTINEL FAILOVER main", "SENTINEL CONFIG SET loglevel debug", "SENTINEL FLUSHCONFIG",
           "SENTINEL DEBUG ping-period 5", "SENTINEL SIMULATE-FAILURE crash-after-election",
           "ACL SETUSER x on >x +@all", "ACL LIST", "CLIENT KILL TYPE normal", "CLIENT PAUSE 100000", "SHUTDOWN"]


def test_without_a_password_other_hosts_look_up_and_vote_but_do_not_reconfigure(fleet):
    host = Elsewhere(fleet, "sentinel sentinel-pass swordfish", "user guest on nopass +@all")
    refusals = [line for line in host.remote("AUTH guest x", *CHANGES).splitlines() if line.startswith("DENIED")]
    assert len(refusals) == len(CHANGES)
    assert all("requirepass" in line and "protected-mode no" in line for line in refusals)
    assert host.remote("SENTINEL CONFIG GET sentinel-pass").split() == ["sentinel-pass", "******"]
    assert host.local("SENTINEL CONFIG GET sentinel-pass").split() == ["sentinel-pass", "swordfish"]

    hello = f"PUBLISH __sentinel__:hello 127.0.0.1,3,{'a' * 40},9,main,127.0.0.1,4,9"
    assert host.remote(hello) == "1"
    assert host.local("SENTINEL FLUSHCONFIG") == "OK"
    assert host.remote("SENTINEL GET-MASTER-ADDR-BY-NAME main").split() == ["127.0.0.1", "1"]
    assert host.local("SENTINEL DEBUG publish-period 50") == "OK"
    questions = (f"SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 1 {epoch} {'c' * 40}" for epoch in itertools.count(20))
    wait_for(lambda: "c" * 40 in host.remote(next(questions)), "a vote")
    assert host.local(CHANGES[0]) == "OK"
    assert host.local(hello, "SENTINEL FLUSHCONFIG").split() == ["1", "OK"]
    wait_for(lambda: host.remote("SENTINEL GET-MASTER-ADDR-BY-NAME main").endswith("4"), "a trusted hello to count")


@pytest.mark.parametrize("line, login", [("requirepass secret", ["AUTH secret"]), ("protected-mode no", []),
                                         ("user admin on >secret +@all", ["AUTH admin secret"])])
def test_a_password_or_an_explicit_no_lets_other_hosts_reconfigure(fleet, line, login):
    assert Elsewhere(fleet, line).remote(*login, CHANGES[0]).split() == ["OK"] * (len(login) + 1)


def test_an_explicit_yes_without_a_password_refuses_other_hosts_altogether(fleet):
    host = Elsewhere(fleet, "protected-mode yes")
    assert "PONG" not in host.remote("PING")
    assert host.local("PING") == "PONG"
    assert "rejected_connections:0" not in host.local("INFO stats")
