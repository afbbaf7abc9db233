"""Each runbook, with its commands taken from docs/runbooks.md. A test does only what the page tells in words."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import redis

from fleet import NEVER_MS, TIMEOUT_S, Certificates, ShippedDatacenters, wait_for

PAGE = (Path(__file__).parents[2] / "docs/runbooks.md").read_text()
SECTIONS = dict(zip(*[re.split(r"^## (.*)$", PAGE, flags=re.M)[start::2] for start in (1, 2)]))


def address(server):
    return "%s:%d" % server.address


class Runbook:
    def __init__(self, fleet, title):
        self.fleet = fleet
        self.blocks = re.findall(r"^```sh\n(.*?)^```", SECTIONS[title], re.M | re.S)

    def run(self, supervisor, status=0, again=False, **variables):
        """Runs the next block. With `again`, it stays the next."""
        ctl = self.fleet.ctl(supervisor)
        script = f'picketctl() {{ {shlex.join(ctl.argv)} "$@"; }}; sleep() {{ command sleep 0.1; }}\n'
        script += self.blocks[0] if again else self.blocks.pop(0)
        environment = {**ctl.environment(), **{name: str(value) for name, value in variables.items()}}
        environment["PATH"] = f"{self.fleet.programs.servers}:{environment['PATH']}"
        if not environment["REDISCLI_AUTH"]:
            del environment["REDISCLI_AUTH"]
        done = subprocess.run(["bash", "-euc", script], env=environment, cwd=self.fleet.directory, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S)
        assert done.returncode == status, script + done.stdout + done.stderr
        return done.stdout


@pytest.fixture
def runbook(request, fleet):
    """The section whose title the test's name spells. The test must run all of it."""
    book = Runbook(fleet, next(title for title in SECTIONS if name_of_test(title) == request.node.name))
    yield book
    assert not book.blocks


def name_of_test(title):
    return "test_" + title.lower().replace(" ", "_")


def hurry(*supervisors):
    for supervisor in supervisors:
        supervisor.call("SENTINEL", "DEBUG", "info-period", 200, "publish-period", 200)


def test_every_runbook_has_a_test():
    assert len(SECTIONS) == 6
    assert all(name_of_test(title) in globals() for title in SECTIONS)


def test_maintain_the_primary(fleet, runbook):
    group = fleet.group()
    first, *_ = fleet.supervise(group, down_after_ms=NEVER_MS)
    node, writer = group.primary, fleet.writer(group)

    runbook.run(first)
    group.wait_for_failover()
    group.wait_until_settled()
    node.stop()
    writer.wait_for_writes()
    node.start()
    runbook.run(first, NODE=address(node))
    assert group.wait_for_failover() is node
    writer.wait_for_writes()
    assert writer.missing_from(node) == []

    runbook.run(first)
    assert all(each.call("SENTINEL", "REPORT", "summary").count('"held":true') for each in group.supervisors)
    runbook.run(first)
    assert all(each.call("SENTINEL", "REPORT", "summary").count('"held":false') for each in group.supervisors)


def test_add_and_retire_a_replica(fleet, group, runbook):
    first, old, new = group.supervisors[0], group.replicas[0], fleet.node()
    hurry(*group.supervisors)

    runbook.run(first, NEW=address(new), PRIMARY_HOST=group.primary.host.address, PRIMARY_PORT=group.primary.port)
    assert new.follows(group.primary)
    group.nodes.append(new)
    group.wait_until_settled()

    runbook.run(first, OLD=address(old))
    old.wait_exit()
    for supervisor in group.supervisors:
        assert {int(each["port"]) for each in supervisor.replicas(group)} == {group.nodes[2].port, new.port}


def test_replace_a_supervisor(fleet, runbook):
    group = fleet.group()
    first, _, old = fleet.supervise(group, down_after_ms=NEVER_MS)
    fleet.ctl(first)("set", "main", "parallel-syncs", 2)

    new = fleet.supervisor(group, down_after_ms=NEVER_MS)
    runbook.run(first, NEW=address(new))
    group.wait_until_settled()
    old.stop()
    assert "picketctl set main parallel-syncs 2" in runbook.run(first, status=1, OLD=address(old))

    for supervisor in group.supervisors:
        if supervisor is not old:
            assert fleet.ctl(supervisor).json("status", "main", status=None)["groups"][0]["voters"] == 3
    group.primary.kill()
    group.wait_for_failover()


def test_rotate_passwords_and_certificates(fleet, runbook):
    new_password, new_own_password = fleet.directory / "new", fleet.directory / "new-own"
    new_password.write_text("new $ecret\n")
    new_own_password.write_text("own 2\n")
    files = [fleet.directory / f"password-{number}" for number in range(3)]
    group = fleet.group(password="old")
    for file in files:
        file.write_text("own 1\n")
        fleet.supervisor(group, config=[f'sentinel requirepass-file "{file}"']).password = "own 1"
    group.wait_until_settled()
    first, nodes = group.supervisors[0], " ".join(map(address, group.nodes))

    runbook.run(first, NODES=nodes, NEW_PASSWORD=new_password, REDISCLI_AUTH="old")
    runbook.run(first, NEW_PASSWORD=new_password)
    runbook.run(first, NODES=nodes, NEW_PASSWORD=new_password)
    for node in group.nodes:
        with pytest.raises((redis.ResponseError, redis.AuthenticationError), match="invalid username-password"):
            node.call("PING")
        node.password = "new $ecret"
    for supervisor, file in zip(group.supervisors, files):
        runbook.run(first, again=file != files[-1], NEW_PASSWORD=new_own_password, PASSWORD_FILE=file,
                    PID=supervisor.pid)
        supervisor.wait_for_log("Reloaded")
        supervisor.password = "own 2"
    group.wait_until_settled()
    group.primary.kill()
    group.wait_for_failover()
    group.wait_for_replication()

    certificates = fleet.use_tls()
    renewed = Certificates(fleet.directory / "renewed", issuer=certificates)
    Certificates(certificates.cert.parent, issuer=certificates, days=5)
    secured = fleet.supervisor()
    assert "The certificate expires within 5 days." in fleet.ctl(secured)("doctor", status=1).out
    runbook.run(secured, NEW_CERT=renewed.cert, NEW_KEY=renewed.key, CERT_FILE=certificates.cert,
                KEY_FILE=certificates.key, PID=secured.pid)
    secured.wait_for_log("Reloaded")
    fleet.ctl(secured)("doctor")


def test_lose_a_datacenter_and_fail_back(fleet, runbook):
    sites = ShippedDatacenters(fleet)
    group, home = sites.group, sites.group.primary
    in_a, in_b, _ = group.supervisors
    fleet.ctl(in_b)("set", "main", "down-after-milliseconds", 1000)

    # The replicas are locked out, so that A holds a write of its own when it falls silent.
    replicas = group.replicas
    _, password = replicas[0].call("CONFIG", "GET", "masterauth")
    for replica in replicas:
        replica.cut_link()
    home.call("SET", "only in A", "1")
    in_a.kill()
    home.freeze()
    for replica in replicas:
        replica.call("CONFIG", "SET", "masterauth", password)
    new = group.wait_for_failover()
    assert f"{address(new)} (b) replaced {address(home)} (a), because" in runbook.run(in_b, status=6)

    home.thaw()
    in_a.start()
    listing = runbook.run(in_b)
    shown = runbook.run(in_b, FILE=re.search(r"^\S+\.resp$", listing, re.M)[0], PRIMARY=address(new),
                        NODE_PASSWORD=fleet.directory / "etc/redis.password")
    assert 'SET "only in A" 1' in shown
    assert "Salvaged from" in fleet.ctl(in_a)("history").out

    assert "No write was lost." in runbook.run(in_b)
    assert group.wait_for_failover() is home
    assert home.call("GET", "only in A") == "1"


def test_recover_with_no_majority(fleet, runbook):
    group = fleet.group()
    survivor, *lost = fleet.supervise(group, down_after_ms=1000)
    events = fleet.subscribe(survivor)
    for server in [*lost, group.primary]:
        server.kill()
    events.wait("+failover-blocked", "too few supervisors can vote")
    assert "No failover is happening, because too few supervisors can vote." in runbook.run(survivor, status=6)
    assert "--force goes without them" in fleet.ctl(survivor)("switchover", "main", status=1).err
    assert group.primaries() == []

    assert "Writes may have been lost." in runbook.run(survivor)
    group.wait_for_failover()
    runbook.run(survivor, LOST=" ".join(map(address, lost)))
    assert survivor.peers(group) == []

    for _ in lost:
        fleet.supervisor(group, down_after_ms=1000)
    runbook.run(survivor)
    group.wait_until_settled()
    group.primary.kill()
    wait_for(lambda: len(group.primaries()) == 1, "the last node to be promoted")
