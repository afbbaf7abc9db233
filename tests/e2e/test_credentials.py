"""Passwords and ACL users, toward nodes and between supervisors."""

import re
import signal

import pytest

from fleet import NEVER_MS, PICKET, STOCK, holds_for, wait_for

PASSWORD = "s3cret w0rd"
STOCK_RULES = ("resetchannels &__sentinel__:hello +ping +info +subscribe +publish +multi +exec +slaveof "
               "+config|rewrite +client|setname +client|kill +script|kill")
STOCK_USER = f"user watcher on >watcher-s3cret {STOCK_RULES}"
AS_STOCK_USER = ["sentinel auth-user main watcher", "sentinel auth-pass main watcher-s3cret"]


def assert_no_secret_shown(supervisors):
    for supervisor in supervisors:
        assert "s3cret" not in supervisor.log()


@pytest.mark.parametrize("kinds", [[PICKET] * 3, [PICKET, PICKET, STOCK]], ids=["pickets", "mixed"])
def test_a_crash_fails_over_with_passwords_on_every_link(fleet, kinds):
    group = fleet.group(password=PASSWORD)
    supervisors = fleet.supervise(group, kinds=kinds, password="peer-s3cret", down_after_ms=NEVER_MS)
    group.primary.kill()
    group.wait_for_failover()
    assert_no_secret_shown(supervisors)


def test_stocks_minimal_users_are_enough_to_fail_over(fleet):
    group = fleet.group(password=PASSWORD, config=[STOCK_USER])
    peer_user = ["user peer on >peer-s3cret resetchannels &__sentinel__:hello +ping +publish +client|setname "
                 "+sentinel|is-master-down-by-addr",
                 "sentinel sentinel-user peer", "sentinel sentinel-pass peer-s3cret"]
    supervisors = fleet.supervise(group, password="admin-s3cret", config=AS_STOCK_USER + peer_user,
                                  down_after_ms=NEVER_MS)
    old = group.primary
    old.kill()
    group.wait_for_failover()
    old.start()
    group.wait_for_replication()
    assert_no_secret_shown(supervisors)
    assert not any("+refused" in supervisor.log() for supervisor in supervisors)


def test_missing_rights_are_reported_with_the_line_that_grants_them(fleet):
    group = fleet.group(replicas=0, password=PASSWORD, config=[STOCK_USER])
    supervisor = fleet.supervisor(group, quorum=1, config=AS_STOCK_USER)
    remedy = supervisor.wait_for_log(r"\+promise-off .*(ACL SETUSER watcher( \+[a-z|]+)+)").group(1)
    assert group.primary.info("stats")["sync_full"] == "0"

    group.primary.call(*remedy.split())
    group.primary.call("CLIENT", "KILL", "USER", "watcher")
    supervisor.wait_for_log(r"-promise-off ")


def test_a_refused_password_is_reported_and_is_no_reason_to_fail_over(fleet):
    group = fleet.group(replicas=1, password=PASSWORD)
    [supervisor] = fleet.supervise(group, kinds=[PICKET], quorum=1, down_after_ms=1500)
    events = fleet.subscribe(supervisor)
    primary = group.primary
    primary.call("CONFIG", "SET", "requirepass", "other-s3cret")
    primary.password = "other-s3cret"
    primary.call("CLIENT", "KILL", "TYPE", "normal")

    refusal = events.wait("+refused", f" {primary.port} ")
    assert re.search(r"AUTH.*WRONGPASS", refusal.message)
    holds_for(lambda: supervisor.primary_address(group) == primary.address and not events.find("+try-failover"),
              "the primary keeps its place", 3)

    primary.call("CONFIG", "SET", "requirepass", PASSWORD)
    primary.password = PASSWORD
    wait_for(lambda: "cmd=ping" in primary.call("CLIENT", "LIST") and primary.call("PUBLISH", "__sentinel__:hello", ""),
             "the supervisor to be let in again")
    group.wait_until_settled()
    assert_no_secret_shown([supervisor])


def test_a_peer_that_refuses_our_password_is_reported(fleet):
    group = fleet.group(replicas=0)
    ours = fleet.supervisor(group, password="our-s3cret")
    theirs = fleet.supervisor(group, password="their-s3cret")
    ours.wait_for_log(rf"\+refused sentinel \w+ 127.0.0.1 {theirs.port} .*AUTH.*WRONGPASS")
    assert_no_secret_shown([ours, theirs])


def test_sighup_reads_a_password_file_again(fleet):
    group = fleet.group(replicas=0, password=PASSWORD)
    secret = fleet.directory / "password"
    secret.write_text("stale-s3cret\n")
    supervisor = fleet.supervisor(config=[f"sentinel monitor main 127.0.0.1 {group.primary.port} 1",
                                          f'sentinel auth-pass-file main "{secret}"'])
    supervisor.wait_for_log(r"\+refused .*WRONGPASS")

    secret.write_bytes(f"{PASSWORD}\r\n".encode())
    supervisor.signal(signal.SIGHUP)
    wait_for(lambda: supervisor.primary(group)["runid"], "the node to answer INFO")
    supervisor.call("SENTINEL", "FLUSHCONFIG")
    copies = [path for path in supervisor.directory.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
    assert copies == []
