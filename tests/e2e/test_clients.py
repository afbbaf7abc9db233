"""Client libraries and tools that were written for Sentinel, unchanged, across a crash. redis-py is the Writer."""

import http.client
from pathlib import Path

import pytest
import redis

from fleet import wait_for

CLIENTS = Path(__file__).parent / "clients"


@pytest.mark.parametrize("command", [
    "node ioredis.js", "node ioredis.js detector", "node node-redis.js 2", "node node-redis.js 3", "ruby redis.rb",
    "php predis.php", "php phpredis.php"])
def test_a_client_rides_through_a_crash(fleet, group, command):
    """Each program makes one client for the ports in SUPERVISORS, and increments a counter through it for ever."""
    interpreter, script, *arguments = command.split()
    ports = ",".join(str(supervisor.port) for supervisor in group.supervisors)
    client = fleet.process(script, ["env", f"SUPERVISORS={ports}", interpreter, CLIENTS / script, *arguments])

    def wait_for_writes(node):
        def count():
            assert client.running, "the client gave up"
            return int(node.call("GET", "counter") or 0)

        goal = count() + 5
        wait_for(lambda: count() >= goal, f"the client to write to {node}")

    wait_for_writes(group.primary)
    group.primary.kill()
    wait_for_writes(group.wait_for_failover())


def haproxy_config(group, port):
    """The usual arrangement: a node gets the traffic while two supervisors, asked with inline commands, name it."""
    lines = ["global", "maxconn 100", "nbthread 1", "defaults", "mode tcp", "timeout connect 5s", "timeout client 60s",
             "timeout server 60s", "timeout check 5s"]
    for node in group.nodes:
        lines += [f"backend names_{node.name}", "option tcp-check", "tcp-check connect",
                  r'tcp-check send "PING\r\n"', "tcp-check expect string +PONG",
                  rf'tcp-check send "SENTINEL get-master-addr-by-name {group}\r\n"',
                  "tcp-check expect min-recv 30 string " + str(node.port), r'tcp-check send "QUIT\r\n"']
        lines += [f"server {each.name} 127.0.0.1:{each.port} check inter 200ms rise 1 fall 1"
                  for each in group.supervisors]
        lines += [f"backend {node.name}", f"server node 127.0.0.1:{node.port}"]
    lines += ["frontend primary", f"bind 127.0.0.1:{port}"]
    lines += [f"use_backend {node.name} if {{ nbsrv(names_{node.name}) ge 2 }}" for node in group.nodes]
    return "\n".join(lines) + "\n"


def test_haproxy_follows_the_primary(fleet, group, tmp_path):
    port = fleet.ports.take()
    (tmp_path / "haproxy.cfg").write_text(haproxy_config(group, port))
    fleet.process("haproxy", ["/usr/sbin/haproxy", "-db", "-f", tmp_path / "haproxy.cfg"])

    def wait_for_route(node):
        wait_for(lambda: redis.Redis("127.0.0.1", port, socket_timeout=5).info("server")["tcp_port"] == node.port,
                 f"HAProxy to route to {node}")

    # HAProxy counts every server as up until its first check, so only a change of route proves anything.
    wait_for_route(group.primary)
    for _ in range(2):
        group.wait_until_settled()
        group.primary.kill()
        wait_for_route(group.wait_for_failover())


def test_the_prometheus_exporter_reads_a_picket(fleet, group):
    port = fleet.ports.take()
    fleet.process("exporter", ["prometheus-redis-exporter", f"-redis.addr=127.0.0.1:{group.supervisors[0].port}",
                               f"-web.listen-address=127.0.0.1:{port}"])

    def scrape():
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", "/metrics")
        return set(connection.getresponse().read().decode().splitlines())

    def expected(healthy_replicas):
        labels = f'master_address="127.0.0.1:{group.primary.port}",master_name="main"'
        return {"redis_up 1", "redis_sentinel_masters 1", "redis_sentinel_tilt 0",
                f'redis_sentinel_master_status{{{labels},master_status="ok"}} 1',
                f"redis_sentinel_master_sentinels{{{labels}}} 3", f"redis_sentinel_master_ok_sentinels{{{labels}}} 3",
                f"redis_sentinel_master_slaves{{{labels}}} 2",
                f"redis_sentinel_master_ok_slaves{{{labels}}} {healthy_replicas}"}

    assert expected(2) - wait_for(scrape, "the exporter to start") == set()
    group.primary.kill()
    group.wait_for_failover()
    wait_for(lambda: expected(1) <= scrape(), "the exporter to show the new primary and one replica down")
