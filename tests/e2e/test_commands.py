"""What the commands do, where a comparison with the stock Sentinel cannot show it."""

import itertools
import re
import resource
import socket

from fleet import holds_for, wait_for
from fleet.fleet import ROOT
from fleet.servers import record
from fleet.wire import CLOSED, OK, PONG, Typed, Wire, encode, error

CANDIDATE = "c" * 40


def monitor(fleet, wire, name="main"):
    """Watches a port where nothing listens."""
    port = fleet.ports.take()
    assert wire.call("SENTINEL", "MONITOR", name, "127.0.0.1", port, 2) == OK
    return port


def test_the_manual_and_help_list_every_command(fleet):
    picket = fleet.supervisor()
    names = picket.call("COMMAND", "LIST")
    documented = set(re.findall(r"^\| `([A-Z][A-Z-]*(?: [A-Z][A-Z-]*\b(?=[ `]))?)",
                                (ROOT / "docs/commands.md").read_text(), re.MULTILINE))
    parents = {name.split("|")[0] for name in names if "|" in name}
    assert documented >= {name.replace("|", " ").upper() for name in names if name not in parents}
    for parent in parents:
        first, *lines = picket.call(parent, "HELP")
        assert first.startswith(f"{parent.upper()} <subcommand> ")
        assert [f"{parent}|{line.split()[0].lower()}" for line in lines[::2]] == [
            name for name in names if name.startswith(f"{parent}|")]
    assert [entry[0] for entry in picket.call("COMMAND")] == picket.call("COMMAND", "DOCS")[::2] == [
        name for name in names if "|" not in name]


def test_valkeys_names_and_quit(fleet):
    wire = fleet.wire(fleet.supervisor())
    port = monitor(fleet, wire)
    assert wire.inline("sentinel get-primary-addr-by-name main") == ["127.0.0.1", str(port)]
    assert record(wire.inline("sentinel primary main"))["name"] == "main"
    assert len(wire.inline("sentinel primaries")) == 1
    assert wire.inline(f"sentinel is-primary-down-by-addr 127.0.0.1 {port} 0 *") == [0, "*", 0]
    assert wire.inline("sentinel set main primary-reboot-down-after-period 5") == OK
    assert wire.inline("sentinel failover main coordinated") == error("NOGOODSLAVE No suitable replica to promote")
    assert wire.inline("sentinel failover main now") == error("ERR Unknown failover option specified")
    assert wire.inline("QUIT\r\nSENTINEL REMOVE main") == OK
    assert wire.read() == CLOSED


def test_a_primary_that_is_down_shows_it_in_its_record_and_in_info(fleet):
    picket = fleet.supervisor()
    port = monitor(fleet, fleet.wire(picket))
    assert "s-down-time" not in picket.primary("main")
    picket.call("SENTINEL", "SET", "main", "down-after-milliseconds", 50, "quorum", 1)
    down = wait_for(lambda: (found := picket.primary("main")).get("o-down-time") and found, "o_down")
    assert down["flags"].startswith("s_down,o_down,master,disconnected")
    assert list(down)[list(down).index("last-ping-reply") + 1:][:3] == [
        "s-down-time", "o-down-time", "down-after-milliseconds"]
    assert picket.info()["master0"] == f"name=main,status=odown,address=127.0.0.1:{port},slaves=0,sentinels=1"
    assert picket.primary_address("main") == ("127.0.0.1", port)


def test_pipelined_changes_are_answered_in_order_and_are_on_disk_by_then(fleet):
    picket = fleet.supervisor()
    wire, port, names = fleet.wire(picket), fleet.ports.take(), [f"group-{i}" for i in range(200)]
    wire.send(b"".join(encode("SENTINEL", "MONITOR", name, "127.0.0.1", port, 2) + encode("PING", name) +
                       encode("SENTINEL", "SET", name, "quorum", 7, "nonsense", 1) for name in names))
    for name in names:
        assert [wire.read(), wire.read(), wire.read().kind] == [OK, name, "-"]
    picket.restart()
    assert {each["name"]: each["quorum"] for each in map(record, picket.call("SENTINEL", "MASTERS"))} == dict.fromkeys(
        names, "7")


def test_a_change_that_cannot_be_saved_stays_in_effect_and_the_reply_says_so(fleet):
    picket = fleet.supervisor()
    wire = fleet.wire(picket)
    monitor(fleet, wire)
    limits = resource.prlimit(picket.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(picket.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    assert wire.inline("SENTINEL SET main quorum 1") == error("ERR Failed to save config file. Check server logs.")
    assert picket.primary("main")["quorum"] == "1"
    assert "cannot save its state" in wire.inline("SENTINEL CKQUORUM main").value
    resource.prlimit(picket.pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: wire.inline("SENTINEL FLUSHCONFIG") == OK, "saving to work again")
    assert wire.inline("SENTINEL CKQUORUM main").value.endswith("can be reached")


def test_a_client_that_closes_its_half_still_gets_a_reply_that_waits_for_the_disk(fleet):
    wire = fleet.wire(fleet.supervisor())
    wire.send(b"SENTINEL FLUSHCONFIG\r\nPING\r\n")
    wire.socket.shutdown(socket.SHUT_WR)
    assert [wire.read(), wire.read(), wire.read()] == [OK, PONG, CLOSED]


def test_votes_are_answered_in_order_and_a_caller_may_leave_before_its_answer(fleet):
    picket = fleet.supervisor()
    wire = fleet.wire(picket)
    ports = [monitor(fleet, wire, f"group-{i}") for i in range(5)]
    assert wire.call("PING", "picket:1") == f"picket:1:{picket.myid()}"

    def ask(port, epoch):
        return encode("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", "127.0.0.1", port, epoch, CANDIDATE)

    # With no saved state, it votes only after two hello periods, and never in an epoch that it has heard of by then.
    assert wire.inline("SENTINEL DEBUG publish-period 50") == OK
    epochs = itertools.count(1)
    for port in ports:
        wait_for(lambda: wire.send(ask(port, next(epochs))) or wire.read()[1] == CANDIDATE, "the first vote")
    last = next(epochs)
    with Wire(picket.address) as leaver:
        leaver.send(b"".join(ask(port, last) for port in ports))
    wire.send(b"".join(ask(port, last + 1) + encode("PING", port) for port in ports))
    for port in ports:
        assert [wire.read(), wire.read()] == [[0, CANDIDATE, last + 1], str(port)]


def test_a_host_name_is_resolved_before_the_requests_behind_it_run(fleet):
    wire = fleet.wire(fleet.supervisor(config=["sentinel resolve-hostnames yes", "sentinel announce-hostnames yes"]))
    port = fleet.ports.take()
    wire.send(f"SENTINEL MONITOR main localhost {port} 2\r\nSENTINEL GET-MASTER-ADDR-BY-NAME main\r\n".encode())
    assert [wire.read(), wire.read()] == [OK, ["localhost", str(port)]]


def test_events_reach_channels_and_patterns_in_both_protocols(fleet):
    picket = fleet.supervisor()
    old, new, operator = (fleet.wire(picket) for _ in range(3))
    new.call("HELLO", 3)
    for wire in (old, new):
        wire.call("PSUBSCRIBE", "[-+]monitor")
        wire.call("SUBSCRIBE", "+monitor")
    payload = f"master main 127.0.0.1 {monitor(fleet, operator)} quorum 2"
    expected = [["message", "+monitor", payload], ["pmessage", "[-+]monitor", "+monitor", payload]]
    assert [old.read(), old.read()] == expected
    assert [new.read(), new.read()] == [Typed(">", message) for message in expected]

    # Its own command's event comes whole, before the reply.
    assert new.call("SENTINEL", "REMOVE", "main").value[:3] == ["pmessage", "[-+]monitor", "-monitor"]
    assert new.read() == OK


def test_passwords_reach_no_event_log_or_error(fleet):
    picket = fleet.supervisor(config=["loglevel debug"])
    wire, listener = fleet.wire(picket), fleet.wire(picket)
    monitor(fleet, wire)
    listener.call("SUBSCRIBE", "+set")
    replies = [wire.call("SENTINEL", "SET", "main", "auth-pass", "swordfish"),
               wire.call("SENTINEL", "SET", "main", "auth-pass", "swordfish\0"),
               wire.call("SENTINEL", "CONFIG", "SET", "sentinel-pass", "swordfish"),
               wire.call("SENTINEL", "CONFIG", "SET", "sentinel-pass", "swordfish\0"),
               wire.call("ACL", "SETUSER", "someone", "<swordfish"), wire.call("AUTH", "someone", "swordfish")]
    assert [reply.kind for reply in replies] == list("+-+---")
    assert listener.read()[2].endswith(" auth-pass ******")
    replies += [wire.call("ACL", "LOG"), wire.call("INFO"), wire.call("CLIENT", "LIST")]
    picket.stop()
    assert "+set" in picket.log() and "swordfish" not in picket.log() + repr(replies)


def test_commands_in_the_body_of_an_http_request_do_not_run(fleet):
    picket = fleet.supervisor()
    for start in ("POST / HTTP/1.1", "PUT / HTTP/1.1\r\nhost: example"):
        assert fleet.wire(picket).inline(f"{start}\r\n\r\nSENTINEL MONITOR main 127.0.0.1 1 2") == CLOSED
    assert picket.call("SENTINEL", "MASTERS") == []


def test_a_command_can_be_renamed_or_removed(fleet):
    wire = fleet.wire(fleet.supervisor(config=["rename-command SENTINEL hidden", 'rename-command shutdown ""']))
    assert wire.inline("HIDDEN masters") == []
    for request in ("SENTINEL MASTERS", "SHUTDOWN", '""'):
        assert wire.inline(request).value.startswith("ERR unknown command")


def test_clients_can_be_listed_paused_and_killed(fleet):
    picket = fleet.supervisor()
    operator, client, peer = (fleet.wire(picket) for _ in range(3))
    client.send(b"CLIENT SETNAME app\r\nCLIENT SETINFO LIB-NAME library\r\nCLIENT ID\r\n")
    *_, number = (client.read() for _ in range(3))
    address = "%s:%d" % client.socket.getsockname()
    fields = dict(field.split("=") for field in operator.call("CLIENT", "LIST", "ID", number).split())
    assert fields.items() >= {"addr": address, "name": "app", "lib-name": "library", "cmd": "client|id"}.items()

    assert operator.call("CLIENT", "PAUSE", 600000) == OK
    client.send(b"PING\r\n")
    assert peer.call("PING", "picket:1").startswith("picket:1:")
    holds_for(lambda: "cmd=client|id" in peer.call("CLIENT", "LIST", "ID", number), "the client is held", 0.2)
    assert operator.call("CLIENT", "UNPAUSE") == OK
    assert client.read() == PONG

    assert operator.call("CLIENT", "KILL", address) == OK
    assert client.read() == CLOSED
    assert operator.call("CLIENT", "KILL", "ID", operator.call("CLIENT", "ID"), "SKIPME", "no") == 1
    assert operator.read() == CLOSED


def test_idle_clients_time_out_but_subscribers_stay(fleet):
    picket = fleet.supervisor(config=["timeout 1"])
    subscriber = fleet.wire(picket)
    subscriber.call("SUBSCRIBE", "+switch-master")
    assert fleet.wire(picket).read() == CLOSED
    assert subscriber.call("PING") == ["pong", ""]


def test_shutdown_ends_the_process_cleanly(fleet):
    picket = fleet.supervisor()
    assert fleet.wire(picket).call("SHUTDOWN", "NOSAVE") == CLOSED
    assert picket.wait_exit() == 0
