"""TLS toward clients, nodes and peers."""

import shutil
import signal
import socket

import pytest
import redis

from fleet import NEVER_MS, PICKET, STOCK, Certificates, holds_for, wait_for


@pytest.mark.parametrize("kinds", [[PICKET] * 3, [PICKET, PICKET, STOCK]], ids=["pickets", "mixed"])
def test_a_crash_fails_over_with_client_certificates_on_every_link(fleet, kinds):
    fleet.use_tls()
    group = fleet.group()
    supervisors = fleet.supervise(group, kinds=kinds, down_after_ms=NEVER_MS)
    events = fleet.subscribe(supervisors[0])
    group.primary.kill()
    events.wait("+switch-master", f" {group.wait_for_failover().port}")


def ping(supervisor, **options):
    return redis.Redis(*supervisor.address, ssl=True, socket_timeout=30, **options).ping()


def test_a_client_needs_a_trusted_certificate_unless_told_otherwise(fleet):
    ours = fleet.use_tls()
    foreign = {**Certificates(fleet.directory / "foreign").client_options(), "ssl_ca_certs": str(ours.ca)}
    strict = fleet.supervisor()
    optional = fleet.supervisor(config=["tls-auth-clients optional"])

    for supervisor, options in (strict, {"ssl_ca_certs": str(ours.ca)}), (strict, foreign), (optional, foreign):
        with pytest.raises(redis.ConnectionError):
            ping(supervisor, **options)
    assert ping(optional, ssl_ca_certs=str(ours.ca))

    with socket.create_connection(strict.address), socket.create_connection(strict.address) as plain:
        plain.sendall(b"PING\r\n")
        assert ping(strict, **ours.client_options())


def test_sighup_takes_new_certificates_and_drops_no_client(fleet):
    live = fleet.use_tls()
    renewed = Certificates(fleet.directory / "renewed")
    supervisor = fleet.supervisor()
    client = supervisor.connect()
    client.connect()

    key = live.key.read_bytes()
    live.key.write_text("half written")
    supervisor.signal(signal.SIGHUP)
    supervisor.wait_for_log("cannot use tls-key-file")
    live.key.write_bytes(key)
    assert supervisor.call("PING") == "PONG"

    for name in "ca", "cert", "key":
        shutil.copy(getattr(renewed, name), getattr(live, name))
    supervisor.signal(signal.SIGHUP)
    wait_for(lambda: ping(supervisor, **renewed.client_options()), "the new certificate")
    client.send_command("PING")
    assert client.read_response() == "PONG"
    client.disconnect()


def test_a_refused_certificate_is_reported_and_is_no_reason_to_fail_over(fleet):
    fleet.use_tls()
    group = fleet.group(replicas=1)
    [supervisor] = fleet.supervise(group, kinds=[PICKET], quorum=1, down_after_ms=1500)
    events = fleet.subscribe(supervisor)
    admin = group.primary.connect()
    for command in (("CONFIG", "SET", "tls-ca-cert-file", str(Certificates(fleet.directory / "foreign").ca)),
                    ("CLIENT", "KILL", "TYPE", "normal")):
        admin.send_command(*command)
        admin.read_response()
    admin.disconnect()

    assert "TLS" in events.wait("+refused", f" {group.primary.port} ").message
    holds_for(lambda: not events.find("+try-failover"), "the primary keeps its place", 3)
