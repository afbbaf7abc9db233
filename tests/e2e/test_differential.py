"""The same requests go to Picket and to the stock Sentinel. docs/commands.md lists where the replies differ."""

import re
from pathlib import Path

import pytest

from fleet import PICKET, STOCK, wait_for
from fleet.wire import CLOSED, OK, Typed

CASES = Path(__file__).with_name("differential.txt")

# Ages, offsets and the identity of the other supervisor.
VOLATILE = re.compile(r"last-.*|.*-time|info-refresh|link-pending-commands|slave-repl-offset")


def release(stock):
    info = stock.info("server")
    return float(".".join(info.get("valkey_version", info["redis_version"]).split(".")[:2]))


def shape(reply):
    if isinstance(reply, Typed):
        return reply.kind, shape(reply.value)
    return [shape(item) for item in reply] if isinstance(reply, list) else type(reply)


def comparable(reply, marks, stock_release):
    if isinstance(reply, Typed) and reply.kind == "-":
        # 7.0 reworded the errors for unknown commands and wrong numbers of arguments.
        reworded = stock_release < 7 and re.match(r"(?i)ERR (unknown (\w+ )?\w*command|wrong number)", reply.value)
        return reply.value.split()[0] if "code" in marks or reworded else reply
    if "shape" in marks:
        return shape(reply)
    return sorted(reply) if "unsorted" in marks else reply


def cases(stock_release, **fields):
    for line in CASES.read_text().splitlines():
        prefix, request = re.fullmatch(r"((?:\[\S+\] )*)(.*)", line).groups()
        marks = re.findall(r"\[(\S+)\]", prefix)
        since = max((float(mark) for mark in marks if "." in mark), default=0)
        if request and not request.startswith("#") and since <= stock_release:
            yield request.format(**fields), marks, next((int(mark) for mark in marks if mark.isdigit()), 1)


def connect(fleet, supervisor, protocol):
    wire = fleet.wire(supervisor)
    hello = wire.call("HELLO", protocol)
    flat = hello.value if protocol == 3 else hello
    assert flat[::2] == ["server", "version", "proto", "id", "mode", "modules"]
    assert (flat[5], type(flat[7]), flat[9], type(flat[11])) == (protocol, int, "sentinel", list)
    return wire


def steady(record, others):
    """A record with what must differ taken out, and its order and types kept."""
    kind, flat = (record.kind, record.value) if isinstance(record, Typed) else ("*", record)
    pairs = list(zip(flat[::2], flat[1::2]))
    assert all(re.fullmatch(r"-?\d+", value) for name, value in pairs if VOLATILE.fullmatch(name))
    return kind, [(name, None if VOLATILE.fullmatch(name) or value in others else value) for name, value in pairs]


def records(wire, supervisors):
    others = [text for supervisor in supervisors for text in (supervisor.myid(), str(supervisor.port))]
    lists = [[wire.call("SENTINEL", "MASTER", "main")], wire.call("SENTINEL", "MASTERS"),
             *(wire.call("SENTINEL", word, "main") for word in ("REPLICAS", "SLAVES", "SENTINELS"))]
    assert [len(each) for each in lists] == [1] * 5
    return [steady(each[0], others) for each in lists]


@pytest.mark.parametrize("protocol", [2, 3])
def test_replies_are_those_of_the_stock_sentinel(fleet, protocol):
    group = fleet.group(replicas=1)
    picket, stock = both = fleet.supervise(group, kinds=[PICKET, STOCK], down_after_ms=60000)
    ours, theirs = connect(fleet, picket, protocol), connect(fleet, stock, protocol)
    wait_for(lambda: all(each.replicas(group)[0]["master-link-status"] == "ok" for each in both), "the replica's INFO")

    assert records(ours, both) == records(theirs, both)
    assert picket.info("sentinel").items() >= stock.info("sentinel").items() - {("sentinel_total_tilt", "1")}

    stock_release = release(stock)
    differences, compared = [], 0
    for request, marks, count in cases(stock_release, primary_port=group.primary.port, unused_port=fleet.ports.take()):
        replies = [[comparable(reply, marks, stock_release)
                    for reply in [wire.inline(request), *(wire.read() for _ in range(count - 1))]]
                   for wire in (ours, theirs)]
        compared += 1
        if replies[0] != replies[1]:
            differences.append(f"{request}\n    picket {replies[0]}\n    stock  {replies[1]}")
    assert not differences, "\n".join(differences)
    assert compared > 150


BAD_BYTES = [b"*x\r\n", b"*1\r\nx\r\n", b"*1\r\n$x\r\n", b"*1\r\n$-5\r\n", b'PING "open\r\n',
             b"*99999999999\r\n", b"*1\r\n$99999999999\r\n"]
ODD_BYTES = [b"\r\n\r\n*0\r\n*-1\r\nPING\n", b"  UNSUBSCRIBE \t 'it\\'s'  \r\n", b'UNSUBSCRIBE "\\x41\\n"\r\n',
             b"*2\r\n$11\r\nunSUBscribe\r\n$3\r\n\0\r\n\r\n", b"CLIENT REPLY SKIP\r\nROLE\r\nPING\r\n",
             b"CLIENT REPLY OFF\r\nPING a\r\nnonsense\r\nCLIENT REPLY ON\r\n"]


def test_odd_and_bad_bytes_are_taken_as_the_stock_sentinel_takes_them(fleet):
    both = [fleet.supervisor(kind=kind) for kind in (PICKET, STOCK)]
    for data in ODD_BYTES + BAD_BYTES:
        ours, theirs = wires = [fleet.wire(supervisor) for supervisor in both]
        for wire in wires:
            wire.send(data)
        assert ours.read() == theirs.read(), data
        assert ours.read() == CLOSED if data in BAD_BYTES else ours.call("CLIENT", "SETNAME", "x") == OK


def test_acl_categories_are_those_of_the_stock_sentinel(fleet):
    picket, stock = fleet.supervisor(), fleet.supervisor(kind=STOCK)
    known = set(picket.call("COMMAND", "LIST"))
    if release(stock) < 7:
        # Its categories know no subcommands, so only the names can be compared.
        assert {entry[0] for entry in stock.call("COMMAND")} <= known
        return
    shared = known & set(stock.call("COMMAND", "LIST"))
    assert len(shared) >= 72
    for category in ("admin", "dangerous", "connection", "pubsub", "fast", "slow"):
        ours, theirs = (set(each.call("ACL", "CAT", category)) & shared for each in (picket, stock))
        assert ours == theirs, category
