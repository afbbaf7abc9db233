"""picketctl against real fleets, and the holds, zones and history behind it."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
import redis

from fleet import NEVER_MS, PICKET, STOCK, ShippedDatacenters, holds_for, wait_for

ROOT = Path(__file__).parents[2]


def address(server):
    return "%s:%d" % server.address


def zones(**nodes):
    return [f"sentinel zone-nodes {zone} {' '.join(map(address, inside))}" for zone, inside in nodes.items()]


def on_terminal(ctl, *words, typed="\n"):
    """The exit status and all that a terminal of 80 columns is sent."""
    ours, theirs = pty.openpty()
    environment = {**ctl.environment(), "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([*ctl.argv, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError):
            while True:
                screen += os.read(ours, 65536)
                if screen.endswith(b"[y/N] "):
                    os.write(ours, typed.encode())
    os.close(ours)
    return process.returncode, screen.decode()


def widest(screen):
    return max(map(len, re.sub(r"\x1b\[[\d;]*m", "", screen).splitlines()))


def test_every_command_has_help_with_an_example_and_is_documented(fleet):
    ctl = fleet.ctl(fleet.supervisor(start=False))
    overview = ctl("--help").out
    names = re.findall(r"^  ([a-z]+)  +[A-Z]", overview, re.M)
    page = (ROOT / "docs/picketctl.md").read_text()
    assert len(names) == 16 and widest(overview) <= 80
    for name in names:
        text = ctl(name, "--help").out
        assert f"Example:\n  picketctl {name}" in text and "Exit status" in text and widest(text) <= 80
        assert f"| `{name}" in page
        assert all(flag in page for flag in re.findall(r"--[a-z-]+", text))


def test_a_mistake_gets_one_line_with_the_cause_and_the_remedy(fleet):
    node, stock, absent = fleet.node(), fleet.supervisor(kind=STOCK), fleet.supervisor(start=False)
    socket = fleet.directory / "picket.sock"
    picket = fleet.supervisor(password="p@ss", config=[f'unixsocket "{socket}"'])
    picket.call("SENTINEL", "MONITOR", "main", *node.address, 1)
    ctl = fleet.ctl(picket)
    for server, words, status, text in [
        (picket, ["status", "mian"], 5, 'no group named "mian". picketctl status lists the groups'),
        (picket, ["status", "-a", "wrong"], 4, "refused the password. Check REDISCLI_AUTH"),
        (picket, ["status", "-a", ""], 4, "needs a password. Set REDISCLI_AUTH"),
        (picket, ["status", "--tls", "-t", "0.3"], 3, "cannot reach"),
        (absent, ["status"], 3, "refused. Start it, or give another supervisor"),
        (node, ["status"], 3, "is not a supervisor"),
        (stock, ["status"], 3, "is a stock Sentinel"),
        (picket, ["statis"], 2, 'unknown command "statis"'),
        (picket, ["status", "--for", "1m"], 2, "status does not take --for"),
        (picket, ["status", "--pasword=hunter2"], 2, "unknown option --pasword. "),
        (picket, ["hold", "main"], 2, "such as --for 10m"),
        (picket, ["hold", "main", "--for", "10"], 2, "such as 90s"),
        (picket, ["hold", "main", "--for", "31d"], 1, "to 30 days"),
        (picket, ["set", "main", "quorum", "two"], 1, "Invalid argument 'two'"),
        (picket, ["set", "main", "quorum", "1", "failback"], 2, "each setting needs a value"),
        (picket, ["switchover", "main"], 1, "no replica is known"),
        (picket, ["switchover", "--all"], 2, "--all needs a zone"),
        (picket, ["switchover", "--all", "--from", "mars"], 5, 'no node is in a zone named "mars"'),
        (picket, ["failback", "main"], 1, "picketctl set main preferred-zone"),
        (picket, ["forget", "main", address(node)], 1, "is the primary"),
        (picket, ["salvage", "show", "none.resp"], 5, "picketctl salvage lists them"),
        (picket, ["webhooks", "test", "none"], 5, "picketctl webhooks lists them"),
    ]:
        outcome = fleet.ctl(server)(*words, status=status)
        assert text in outcome.err and outcome.err.count("\n") == 1 and outcome.out == "", words
    assert ctl.json("status", "mian", status=5)["status"] == 5

    for flags in [["-u", f"redis://default:p%40ss@{address(picket)}/0"], ["-s", socket, "--pass", "p@ss"]]:
        assert ctl.json("-a", "wrong", "-p", absent.port, *flags, "history")["incidents"] == []


def test_a_change_reaches_every_member_and_names_one_that_it_misses(fleet):
    group, other = fleet.groups(["main", "other"], replicas=1)
    first, _, stock = fleet.supervise(group, kinds=[PICKET, PICKET, STOCK])
    ctl, name = fleet.ctl(first), 'q"\x1b[2J é'
    assert re.search(rf"^{address(stock)} .* ok \(stock Sentinel\)$", ctl("status").out, re.M)
    assert "is a stock Sentinel" in ctl("hold", "main", "--for", "1m", status=6).err
    ctl("release", "main", status=6)

    assert "on 3 of 3 members" in ctl("add", "other", address(other.primary), "parallel-syncs", 4).out
    assert [each.primary(other)["parallel-syncs"] for each in group.supervisors] == ["4"] * 3
    assert stock.primary(other)["quorum"] == "2"
    assert "already has other" in ctl("add", "other", address(group.primary), status=1).err
    ctl("remove", "other")
    assert [each.primary_address(other) for each in group.supervisors] == [None] * 3

    stock.stop()
    assert f"cannot reach {address(stock)}" in ctl("set", "main", "quorum", 1, status=6).err
    stock.start()
    assert f"Disagrees: {address(stock)} has quorum 2." in ctl("status", "main", status=1).out
    ctl("set", "main", "quorum", 1)
    wait_for(lambda: ctl("status", "main", status=None).status == 0, "the members to agree")

    ctl("add", "--only", name, address(other.primary))
    assert 'q"\\x1b[2J é' in ctl("status", status=None).out
    assert ctl.json("status", name, status=None)["groups"][0]["name"] == name


def test_status_and_doctor_page_through_many_groups(fleet):
    port = fleet.ports.take()
    names = [f"group-{number}" for number in range(120)]
    picket = fleet.supervisor(config=[f"sentinel monitor {name} 127.0.0.1 {port} 1" for name in names])
    ctl = fleet.ctl(picket)
    assert [group["name"] for group in ctl.json("status", status=1)["groups"]] == names
    assert "group-3 and 116 more" in ctl("doctor", status=1).out
    _, screen = on_terminal(ctl, "status")
    assert len(screen.splitlines()) < 30 and widest(screen) <= 80


def test_a_hold_survives_restarts_stops_a_failover_and_expires(fleet):
    group = fleet.group()
    first, *_ = fleet.supervise(group, down_after_ms=NEVER_MS)
    ctl, old = fleet.ctl(first), group.primary
    assert "main is held for 90 min on 3 of 3 members." in ctl("hold", "main", "--for", "1h30m").out
    for supervisor in group.supervisors:
        supervisor.restart()
    group.wait_until_settled()
    assert "Held:      for another 90 min." in ctl("status", status=1).out

    events = fleet.subscribe(first)
    old.kill()
    events.wait("+failover-blocked", "holds the group")
    assert "No failover is happening, because an operator holds the group." in ctl("explain", "main").out
    assert [incident["result"] for incident in ctl.json("history")["incidents"]] == ["down"]
    assert group.primaries() == []

    ctl("hold", "main", "--for", "200ms")
    group.wait_for_failover()
    [incident] = ctl.json("history")["incidents"]
    assert "+failover-blocked" in [step["event"] for step in incident["timeline"]]


def test_history_explain_and_watch_tell_of_a_failover_once(fleet):
    group = fleet.group()
    old, shunned, heir = group.nodes
    shunned.call("CONFIG", "SET", "replica-priority", 0)
    first, _, last = fleet.supervise(group, down_after_ms=NEVER_MS)
    ctl = fleet.ctl(first)
    watch = fleet.process("watch", [*ctl.argv, "watch", "main", "--json"])
    wait_for(lambda: watch.log().count("listening to") == 3, "watch to subscribe")
    assert f"{address(heir)} is the choice.\n" in ctl("explain", "main").out

    old.kill()
    group.wait_for_failover()
    [incident] = ctl.json("history")["incidents"]
    assert (incident["result"], incident["cause"], incident["loss"]) == ("switched", "crash", "possible")
    assert (incident["from"], incident["to"], len(incident["seen_by"])) == (address(old), address(heir), 3)
    assert incident["led"] and incident["leader"] in incident["voters"] and len(incident["voters"]) >= 2
    assert sorted(incident["timings"].values()) == list(incident["timings"].values())
    assert {each["address"]: each["chosen"] for each in incident["replicas"]} == {
        address(shunned): False, address(heir): True}
    assert [step["event"] for step in incident["timeline"]][:1] in (["+sdown"], ["+vote-for-leader"])

    for supervisor in group.supervisors:
        journal = Path(f"{supervisor.config_path}.state/history")
        wait_for(lambda: b'"switched"' in journal.read_bytes(), "the history to be saved")
        supervisor.restart()
    explanation = ctl("explain", "main").out
    assert f"{address(heir)} replaced {address(old)}, because the primary refuses connections" in explanation
    assert f"{address(shunned)}: its priority is 0" in explanation
    for command in ["status", "explain", "history", "doctor"]:
        assert widest(on_terminal(ctl, command, "main")[1]) <= 80

    wait_for(lambda: watch.log().count("listening to") == 6, "watch to subscribe again")
    ctl("hold", "main", "--for", "1m")
    ctl("hold", "main", "--for", "1m")
    for supervisor in group.supervisors:
        supervisor.call("SENTINEL", "SET", "main", "parallel-syncs", supervisor.port)
        watch.wait_for_log(f"parallel-syncs {supervisor.port}")
    shown = [json.loads(line)["event"] for line in watch.log().splitlines() if line.startswith("{")]
    assert (shown.count("+switch-master"), shown.count("+hold")) == (1, 2)

    last.stop()
    Path(f"{last.config_path}.state/history").write_text("not a journal\n" * 3)
    last.start()
    last.wait_for_log("The past incidents were dropped")
    assert len(ctl.json("history")["incidents"][0]["seen_by"]) == 2


def test_history_keeps_the_newest_incidents_of_a_group(fleet):
    group = fleet.group(replicas=1)
    [picket] = fleet.supervise(group, kinds=[PICKET], quorum=1)
    events = fleet.subscribe(picket, "+failover-end")
    for count in range(1, 104):
        wait_for(lambda: picket.call("SENTINEL", "SWITCHOVER", "main"), "a switchover to be taken")
        wait_for(lambda: len(events.events) == count, "it to end")
    picket.stop()
    picket.start()
    incidents = fleet.ctl(picket).json("history", "--limit", 1000)["incidents"]
    assert [incident["id"] for incident in incidents] == list(range(103, 3, -1))


def test_switchover_asks_on_a_terminal_and_drains_a_zone_without_loss(fleet):
    groups = one, two = fleet.groups(["one", "two"])
    east, west = [*one.nodes[:2], *two.nodes[:2]], [one.nodes[2], two.nodes[2]]
    for node in west:
        node.call("CONFIG", "SET", "replica-priority", 200)
    first, *_ = fleet.supervise(*groups, config=zones(east=east, west=west))
    ctl, writers = fleet.ctl(first), [fleet.writer(group) for group in groups]

    plan = ctl("switchover", "one", "--dry-run").out
    assert f"one: {address(one.primary)} (east) -> {address(east[1])} (east)" in plan and "\x1b" not in plan
    status, screen = on_terminal(ctl, "switchover", "one")
    assert status == 1 and "[y/N]" in screen and "nothing was changed" in screen
    assert ctl.json("history")["incidents"] == []

    status, screen = on_terminal(ctl, "switchover", "--all", "--from", "east", typed="y\n")
    assert status == 0 and "Move 2 primaries?" in screen and "\x1b[32m[2/2] " in screen and widest(screen) <= 80
    assert [group.wait_for_failover() for group in groups] == west
    assert "0 moved, 0 could not, and 2 did not need to." in ctl("switchover", "--all", "--from", "EAST").out

    one.wait_until_settled()
    status, screen = on_terminal(ctl, "switchover", "one", "--to", address(east[1]), "--yes")
    assert status == 0 and "[y/N]" not in screen and "+promoted-slave" in screen
    assert one.wait_for_failover() is east[1]
    for group, writer in zip(groups, writers):
        writer.wait_for_writes()
        assert writer.missing_from(group.primary) == []
    assert {each["loss"] for each in fleet.ctl(one.supervisors[2]).json("history", "--only")["incidents"]} == {"none"}


def test_a_switchover_that_finds_no_majority_is_given_up_and_not_forced(fleet):
    group = fleet.group(replicas=1)
    first, *others = fleet.supervise(group, down_after_ms=NEVER_MS, config=["sentinel failover-timeout main 2000"])
    for supervisor in others:
        supervisor.freeze()
    assert "did not give their votes" in fleet.ctl(first)("switchover", "main", status=1).err
    assert group.primaries() == [group.primary]


def test_failback_is_automatic_only_when_asked_for_and_not_under_a_hold(fleet):
    group = ShippedDatacenters(fleet).group
    ctl, home = fleet.ctl(group.supervisors[1]), group.primary
    notes = {(each["check"], each["severity"]) for each in ctl.json("doctor")["findings"]}
    assert notes == {("zone-majority", "note"), ("partition", "note")}
    assert "Nothing to do" in ctl("failback", "main").out

    ctl("switchover", "main", "--to", "b")
    away = group.wait_for_failover()
    assert "The primary is there too" in ctl("doctor", status=1).out
    ctl("hold", "main", "--for", "1h")
    ctl("set", "main", "failback", "auto", "failback-after", 100)
    group.wait_until_settled()
    holds_for(lambda: group.primaries() == [away], "the primary stays in B", 1)

    writer = fleet.writer(group)
    ctl("release", "main")
    assert group.wait_for_failover() is home
    writer.wait_for_writes()
    assert writer.missing_from(home) == []
    assert [each["cause"] for each in ctl.json("history")["incidents"]] == ["failback", "switchover"]


def test_doctor_finds_what_will_hurt_and_its_fixes_work(fleet):
    group = fleet.group(replicas=1, config=["user picket on >hunter2 allchannels +@all -psync"])
    lines = ["sentinel auth-user main picket", "sentinel auth-pass main hunter2", "sentinel crash-failover main no",
             "sentinel rename-command main SCRIPT hunter2", "sentinel preferred-zone main mars"]
    first, second = fleet.supervise(group, kinds=[PICKET] * 2, config=lines)
    second.call("SENTINEL", "SET", "main", "parallel-syncs", 3)
    ctl = fleet.ctl(first)

    def checks():
        return {each["check"]: each for each in ctl.json("doctor", status=1)["findings"]}

    found = wait_for(lambda: "acl" in checks() and checks(), "the rights to be known")
    assert set(found) == {"acl", "backlog", "crash-path", "drift", "no-spare-vote", "preferred-zone"}
    assert found["acl"]["fix"] == "On the node: ACL SETUSER picket +psync"
    for report in ["members", "status", "summary", "explain", "doctor", "history", "webhooks"]:
        assert "hunter2" not in first.call("SENTINEL", "REPORT", report)
    for check in "drift", "crash-path":
        ctl(*found[check]["fix"].split("picketctl ")[1].split())
    assert set(checks()) == {"acl", "backlog", "no-spare-vote", "preferred-zone"}

    group.primary.config_path.unlink()
    group.primary.config_path.mkdir()
    ctl("switchover", "main")
    wait_for(lambda: "rewrite" in checks(), "the failed rewrite to be known")
    group.primary.kill()
    wait_for(lambda: "no-replica" in checks(), "the last replica to be missed")


def test_salvage_files_are_only_for_those_who_may_reconfigure(fleet):
    picket = fleet.supervisor(config=["user reader on >pw +@all allchannels -sentinel|set -sentinel|failover "
                                      "-sentinel|reset"])
    directory = Path(f"{picket.config_path}.state/salvage")
    directory.mkdir()
    value = os.urandom(700_000)
    stream = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\n*2\r\n$3\r\nDEL\r\n$2\r\n\x1b\xff\r\n" % (len(value), value)
    (directory / "big.resp").write_bytes(stream)
    (directory / "link.resp").symlink_to(picket.config_path)
    ctl, copy = fleet.ctl(picket), fleet.directory / "copy"

    assert [(each["name"], each["bytes"]) for each in ctl.json("salvage")["files"]] == [("big.resp", len(stream))]
    assert ctl("salvage", "show", "big.resp").out.endswith('\nDEL "\\x1b\\xff"\n')
    assert ctl.json("salvage", "show", "big.resp")["commands"][1] == ["DEL", '"\\x1b\\xff"']
    ctl("salvage", "fetch", "big.resp", "-o", copy)
    assert copy.read_bytes() == stream and copy.stat().st_mode & 0o777 == 0o600
    assert "File exists" in ctl("salvage", "fetch", "big.resp", "-o", copy, status=1).err
    assert copy.read_bytes() == stream

    for name in ["link.resp", "../state", "../salvage/big.resp"]:
        with pytest.raises(redis.ResponseError, match="Cannot read|No salvage file"):
            picket.call("SENTINEL", "SALVAGE", "READ", name, 0)
    assert "'sentinel|set'" in ctl("--user", "reader", "-a", "pw", "salvage", status=4).err
    picket.username, picket.password = "reader", "pw"
    picket.call("SENTINEL", "REPORT", "status")
    for words in ["SALVAGE READ big.resp 0", "SWITCHOVER g", "HOLD g 1", "RELEASE g", "FORGET g MEMBER x",
                  "TEST-WEBHOOK w"]:
        with pytest.raises(redis.exceptions.NoPermissionError):
            picket.call("SENTINEL", *words.split())


def test_webhooks_shows_queues_and_sends_a_trial(fleet):
    receiver, group = fleet.webhook_receiver(), fleet.group(replicas=1)
    [picket] = fleet.supervise(group, kinds=[PICKET], quorum=1, config=[f"sentinel webhook ops {receiver.url}secret"])
    ctl = fleet.ctl(picket)
    assert "with HTTP status 200" in ctl("webhooks", "test", "ops").out
    assert len(receiver.deliveries) == 1

    receiver.respond = lambda delivery: 503
    assert ctl.json("webhooks", "test", "ops", status=1)["trials"][0]["status"] == 503
    ctl("switchover", "main")
    wait_for(lambda: ctl("webhooks", status=None).status == 1, "the webhook to fail")
    table = ctl("webhooks", status=1).out
    assert re.search(r"^ops .* json +1 +0 +0 +failing\nLast error: .*503", table, re.M) and "secret" not in table
