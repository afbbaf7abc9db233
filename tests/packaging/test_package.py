"""The Debian package under a real systemd, by the commands of docs/install.md, on a machine with no source tree."""

import shutil
from pathlib import Path
from typing import Iterator

import pytest

from machine import booted, until
from roots import Root, blocks

PAGE = "install.md"
ASK = "redis-cli -p 26379 SENTINEL"


@pytest.fixture(scope="module")
def package(pytestconfig: pytest.Config) -> Path:
    """deploy/package fails if lintian finds an error."""
    if given := pytestconfig.getoption("deb"):
        return Path(given)
    builder = Root("builder")
    builder.add_checkout("/picket")
    builder.run(blocks(PAGE, "The Debian package")[0], cwd="/picket")
    return next((builder / "/tmp/packages").glob("picket_*.deb"))


@pytest.fixture(scope="module")
def image(package: Path) -> Root:
    """A machine has no network, so whatever it will install is fetched now."""
    root = Root("server")
    root.install("systemd", "systemd-sysv", "dbus", "iproute2", "redis-server", "redis-sentinel")
    (root / "/opt/packages").mkdir()
    shutil.copy(package, root / "/opt/packages")
    root.run("apt-get -qq install --download-only /opt/packages/*.deb redis-sentinel --reinstall")
    return root


@pytest.fixture
def machine(image: Root, request: pytest.FixtureRequest) -> Iterator[Root]:
    """Debian's own Redis and Sentinel are running, and the package has been installed beside them."""
    with booted(Root(request.node.originalname, image)) as machine:
        machine.run("cp -r /opt/packages /tmp")
        machine.run(blocks(PAGE, "The Debian package")[1])
        yield machine


def add_replicas_and_peers(machine: Root, name: str, address: str) -> None:
    for port in 6380, 6381:
        machine.run(f"systemd-run --uid redis -p PrivateTmp=yes --unit redis-{port} redis-server --port {port} "
                    f"--dir /tmp --protected-mode no --replicaof {address} 6379")
        machine.write(f"/etc/picket/p{port}.conf", f"port 2{port}\nsentinel monitor {name} {address} 6379 2\n")
        machine.run(f"systemctl enable --now picket@p{port}")


def wait_until_settled(machine: Root, name: str) -> None:
    for port in 26379, 26380, 26381:
        ask = f"redis-cli -p {port} SENTINEL"
        until(machine, f"[[ $({ask} CKQUORUM {name}) == 'OK 3 '* && "
                       f"$({ask} REPLICAS {name} | grep -A1 -x master-link-status | grep -cx ok) == 2 ]]")


def primary_port(machine: Root, name: str) -> str:
    return machine.run(f"{ASK} GET-MASTER-ADDR-BY-NAME {name}").split()[1]


def fail_over(machine: Root, name: str) -> str:
    """Stops the first primary, and returns the port of a new one that has its data."""
    machine.run("printf 'SET key kept\\nWAIT 2 0\\n' | timeout 45 redis-cli; systemctl stop redis-server")
    until(machine, f"[[ $({ASK} GET-MASTER-ADDR-BY-NAME {name}) == *638[01] ]]")
    port = primary_port(machine, name)
    assert machine.run(f"redis-cli -p {port} GETSET key new") == "kept\n"
    return port


def main_pid(machine: Root) -> int:
    return int(machine.run("systemctl show --value -p MainPID picket"))


@pytest.mark.parametrize("purge", [False, True])
def test_taking_over_and_going_back(machine: Root, purge: bool) -> None:
    assert main_pid(machine) == 0
    add_replicas_and_peers(machine, "mymaster", "127.0.0.1")
    wait_until_settled(machine, "mymaster")
    identity = machine.run(f"{ASK} MYID")

    machine.run(blocks(PAGE, "Taking over from Sentinel")[0])
    assert machine.run(f"ps -o user=,comm= -p {main_pid(machine)}").split() == ["picket", "picket"]
    assert machine.run(f"{ASK} MYID") == identity

    if purge:
        machine.run("apt-get purge redis-sentinel; systemctl restart picket")
        assert not (machine / "/etc/redis/sentinel.conf").exists()
    wait_until_settled(machine, "mymaster")
    port = fail_over(machine, "mymaster")

    machine.run("\n".join(blocks(PAGE, "Going back to Sentinel")))
    assert main_pid(machine) == 0
    assert machine.run(f"{ASK} MYID") == identity
    assert primary_port(machine, "mymaster") == port
    until(machine, f"[[ $({ASK} CKQUORUM mymaster) == 'OK 3 '* ]]")
    # Sentinel can write the file that it was given.
    assert machine.run(f"{ASK} FLUSHCONFIG") == "OK\n"


def test_the_life_of_a_new_fleet(machine: Root) -> None:
    machine.run("systemctl disable --now redis-sentinel; ip address add 10.0.1.10 dev lo\n"
                "redis-cli CONFIG SET bind '*' protected-mode no; install -d -o picket /srv/proxy")
    add_replicas_and_peers(machine, "main", "10.0.1.10")
    start, look = blocks(PAGE, "A new fleet")
    machine.run(start)
    wait_until_settled(machine, "main")
    until(machine, look.strip())

    # The script uses the network, and tries a directory that its user owns but the sandbox does not allow yet.
    machine.write("/etc/picket/moved", "#!/bin/sh\ntouch /srv/proxy/moved\n"
                  'echo "$(id -un) $7 $(redis-cli -h "$6" -p "$7" PING)" >>/var/log/picket/moved\n', 0o755)
    machine.run("printf 'sentinel client-reconfig-script main /etc/picket/moved\\nsentinel http-port 9479\\n' "
                ">>/etc/picket/sentinel.conf")
    machine.run("systemctl restart picket")
    wait_until_settled(machine, "main")
    port = fail_over(machine, "main")
    until(machine, f"grep -x 'picket {port} PONG' /var/log/picket/moved")
    assert not (machine / "/srv/proxy/moved").exists()
    assert " 200 " in machine.run(r"exec 3<>/dev/tcp/127.0.0.1/9479; printf 'GET / HTTP/1.0\r\n\r\n' >&3; head -1 <&3")

    daily, widen = blocks(PAGE, "The service")
    machine.run(daily)
    machine.run(widen)
    until(machine, "picketctl switchover main")
    until(machine, "test -e /srv/proxy/moved")

    pid = main_pid(machine)
    machine.run(f"systemctl reload picket; {ASK} MYID")
    until(machine, f"journalctl _PID={pid} | grep Reloaded")
    assert main_pid(machine) == pid

    # The other two have outlived the same period by the time that this one is replaced.
    machine.run(f"kill -STOP {pid}")
    until(machine, f"[[ ! $(systemctl show --value -p MainPID picket) =~ ^(0|{pid})$ ]]", 90)
    assert "Watchdog timeout" in machine.run("journalctl -u picket")
    assert machine.run("systemctl show --value -p NRestarts picket@p6380 picket@p6381").split() == ["0", "0"]

    pid, identity = main_pid(machine), machine.run(f"systemctl start picket; {ASK} MYID")
    machine.run("dpkg --install /tmp/packages/picket_*.deb")
    assert main_pid(machine) not in (0, pid)
    assert machine.run(f"{ASK} MYID") == identity

    machine.run("apt-get purge picket")
    until(machine, "! pgrep -x picket")
    assert (machine / "/etc/picket/sentinel.conf").exists() and (machine / "/var/lib/picket/state").exists()
