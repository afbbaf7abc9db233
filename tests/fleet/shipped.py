"""The deployment in deploy/two-datacenters, from its own files, with 10.0.x.x moved to loopback."""

from typing import Optional, Sequence

from .fleet import ROOT, Fleet
from .group import Group
from .process import Host
from .servers import Node, Server, Supervisor

FILES = ROOT / "deploy/two-datacenters"
PASSWORDS = {"picket.password": "secret-of-the-supervisors", "redis.password": "secret-of-the-nodes"}


class ShippedDatacenters:
    """`a` and `b` hold each one's processes, the nodes first. `config` comes last in each supervisor's file."""

    def __init__(self, fleet: Fleet, config: Sequence[str] = ()) -> None:
        self._fleet = fleet
        self._etc = fleet.directory / "etc"
        self._etc.mkdir()
        for name, password in PASSWORDS.items():
            (self._etc / name).write_text(password + "\n")
        primary = self._node("127.0.1.10", None)
        self.group = Group("main", [primary, self._node("127.0.2.10", primary), self._node("127.0.2.11", primary)])
        common = "\n".join(self._lines("common.conf")).replace(" 6379 ", f" {primary.port} ")
        (self._etc / "common.conf").write_text(common + "\n")
        self.group.wait_for_replication()
        self.group.supervisors = [self._supervisor(name, address, config) for name, address in [
            ("sentinel-a.conf", "127.0.1.20"), ("sentinel-b.conf", "127.0.2.20"), ("sentinel-b.conf", "127.0.2.21")]]
        self.a: list[Server] = [primary, self.group.supervisors[0]]
        self.b: list[Server] = [*self.group.nodes[1:], *self.group.supervisors[1:]]
        self.group.wait_until_settled()

    def _lines(self, name: str) -> list[str]:
        text = (FILES / name).read_text()
        return text.replace("10.0.", "127.0.").replace("/etc/picket", str(self._etc)).splitlines()

    def _node(self, address: str, primary: Optional[Node]) -> Node:
        return self._fleet.node([*self._lines("redis.conf"), f"replica-announce-ip {address}"], replica_of=primary,
                                password=PASSWORDS["redis.password"], host=Host(address))

    def _supervisor(self, name: str, address: str, config: Sequence[str]) -> Supervisor:
        supervisor = self._fleet.supervisor(config=[*self._lines(name), f"sentinel announce-ip {address}", *config],
                                            host=Host(address), start=False)
        supervisor.password = PASSWORDS["picket.password"]
        supervisor.start()
        return supervisor
