"""IPv6, source addresses and host names."""

import functools
import os
import socket
import struct
import subprocess
import sys
import threading

from fleet import NEVER_MS, PICKET, STOCK, Host, wait_for

NAMES = ["sentinel resolve-hostnames yes"]


def test_a_mixed_fleet_fails_over_on_ipv6(fleet):
    group = fleet.group(host=Host("::1"))
    supervisors = fleet.supervise(group, kinds=[PICKET, PICKET, STOCK], host=Host("::1"), down_after_ms=NEVER_MS)
    assert {each["name"] for each in supervisors[0].replicas(group)} == {f"[::1]:{n.port}" for n in group.replicas}
    group.primary.kill()
    successor = group.wait_for_failover()
    assert supervisors[0].primary_address(group) == ("::1", successor.port)
    group.wait_for_replication()


def test_connections_leave_from_the_source_address(fleet):
    group = fleet.group(replicas=0)
    fleet.supervise(group, kinds=[PICKET], config=["bind-source-addr 127.0.0.7"])
    wait_for(lambda: group.primary.call("CLIENT", "LIST").count(" addr=127.0.0.7:") == 2, "both connections")


class NameServer:
    """Answers on 127.0.0.1:53 from `addresses`, unless `silent`."""

    def __init__(self):
        self.addresses = {}
        self.silent = False
        self.asked = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 53))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            query, sender = self._socket.recvfrom(512)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode())
                at += 1 + query[at]
            self.asked.append(".".join(labels))
            address = self.addresses.get(".".join(labels))
            record = b""
            if address and query[at + 1:at + 3] == b"\0\1":
                record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
            header = query[:2] + struct.pack("!5H", 0x8180 if address else 0x8183, 1, bool(record), 0, 0)
            if not self.silent:
                self._socket.sendto(header + query[12:at + 5] + record, sender)


def with_own_dns(test):
    """Runs the test in network and mount namespaces of its own, where resolv.conf names a NameServer."""
    def outer(fleet, request):
        if os.environ.get("PICKET_TEST_NAMESPACE"):
            resolv = fleet.directory / "resolv.conf"
            resolv.write_text("nameserver 127.0.0.1\n")
            subprocess.run(["mount", "--bind", resolv, "/etc/resolv.conf"], check=True)
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            test(fleet, NameServer())
            return
        inner = subprocess.run(
            ["unshare", "--map-root-user", "--mount", "--net", sys.executable, "-m", "pytest", "-q",
             f"{__file__}::{request.node.name}", f"--picket={fleet.programs.picket}",
             f"--servers={fleet.programs.servers}", f"--basetemp={fleet.directory / 'inner'}"],
            env={**os.environ, "PICKET_TEST_NAMESPACE": "1"}, capture_output=True, text=True)
        assert inner.returncode == 0, inner.stdout + inner.stderr

    functools.update_wrapper(outer, test)
    del outer.__wrapped__  # or pytest would take the fixtures from the inner signature
    return outer


@with_own_dns
def test_a_name_that_appears_late_and_then_moves_is_followed(fleet, dns):
    node = fleet.node(host=Host("127.0.0.2"))
    supervisor = fleet.supervisor(config=[*NAMES, f"sentinel monitor main db.test {node.port} 2"])
    wait_for(lambda: "db.test" in dns.asked, "a first lookup")

    for address in "127.0.0.2", "127.0.0.3":
        node.host = Host(address)
        node.config.append(f"bind {address}")
        node.write_config()
        node.restart()
        dns.addresses["db.test"] = address
        wait_for(lambda: supervisor.primary_address("main") == (address, node.port)
                 and supervisor.primary("main")["runid"] == node.info("server")["run_id"], f"the node at {address}")


@with_own_dns
def test_a_group_known_by_names_fails_over_while_dns_is_dead(fleet, dns):
    dns.addresses = {"first.test": "127.0.0.1", "second.test": "127.0.0.1"}
    group = fleet.group(replicas=1, config=["replica-announce-ip second.test"])
    supervisor = fleet.supervisor(config=[*NAMES, "sentinel announce-hostnames yes",
                                          f"sentinel monitor main first.test {group.primary.port} 1",
                                          f"sentinel down-after-milliseconds main {NEVER_MS}"])
    group.supervisors.append(supervisor)
    group.wait_until_settled()
    assert supervisor.primary_address(group) == ("first.test", group.primary.port)

    dns.silent = True
    dns.asked.clear()
    for node in group.nodes:
        assert node.call("CLIENT", "KILL", "TYPE", "normal") >= 1
        wait_for(lambda: "-cmd " in node.call("CLIENT", "LIST"), f"a new connection to {node}")
    assert "first.test" in dns.asked
    group.wait_until_settled()
    group.primary.kill()
    successor = group.wait_for_failover()
    assert supervisor.primary_address(group) == ("second.test", successor.port)


@with_own_dns
def test_a_webhook_whose_name_does_not_resolve_holds_up_nothing_and_is_delivered_later(fleet, dns):
    dns.silent = True
    named, plain, group = fleet.webhook_receiver(), fleet.webhook_receiver(), fleet.group(replicas=1)
    [supervisor] = fleet.supervise(group, kinds=[PICKET], quorum=1, down_after_ms=NEVER_MS, config=[
        f"sentinel webhook named {named.url.replace('127.0.0.1', 'hooks.test')}",
        "sentinel webhook-events named +monitor failover.completed", f"sentinel webhook plain {plain.url}"])
    wait_for(lambda: "hooks.test" in dns.asked, "a lookup that gets no answer")

    group.primary.kill()

    sent = plain.wait("failover.completed")
    supervisor.wait_for_log("Webhook named failed: cannot resolve hooks.test")
    dns.addresses["hooks.test"], dns.silent = "127.0.0.1", False
    assert named.wait("failover.completed").headers["webhook-id"] == sent.headers["webhook-id"]
