"""The HTTP port: health, the JSON API, the event stream, who may read them, and its limits."""

import http.client
import json
import signal
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from fleet import NEVER_MS, PICKET, wait_for
from fleet.tls import Certificates
from fleet.web import next_event

ODD_NAME = "<!channel>&'\"é?#%2F+"
MAX_CONNECTIONS = 64
MAX_STREAMS = 16


def lone_picket(fleet, config=(), **options):
    web = fleet.web()
    return fleet.supervisor(config=[web.setting, *config], **options), web


def many_groups(port, count):
    return [f"sentinel monitor g{number} 127.0.0.1 {port} 2" for number in range(count)]


def timeless(value):
    """A report without what changes from one reading to the next."""
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items()
                if key not in ("time", "unix_ms", "age_ms", "ago_ms", "offset", "lag_bytes")}
    return [timeless(each) for each in value] if isinstance(value, list) else value


def is_closed(connection):
    connection.setblocking(False)
    try:
        return connection.recv(1) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def test_the_stream_and_the_api_tell_of_a_failover_as_picketctl_does(fleet):
    def agrees_with_picketctl():
        told = fleet.ctl(picket).json("status", status=None)["groups"][0]
        return timeless(told) == timeless({**web.report("status")["groups"][0], "disagreements": []})

    group, web = fleet.group(), fleet.web()
    [picket] = fleet.supervise(group, kinds=[PICKET], quorum=1, config=[web.setting])
    old = group.primary
    with web.open("/api/v1/events") as stream:
        assert stream.headers["Content-Type"] == "text/event-stream"
        old.kill()
        assert next_event(stream, "+sdown")["reason"]
        switch = next_event(stream, "+switch-master")
    new = group.wait_for_failover()

    assert (switch["group"], switch["payload"]) == ("main", f"main 127.0.0.1 {old.port} 127.0.0.1 {new.port}")
    assert web.report("status")["groups"][0]["primary"] == f"127.0.0.1:{new.port}"
    assert web.report("history?group=main")["incidents"][0]["result"] == "switched"
    wait_for(agrees_with_picketctl, "picketctl's data")
    for name in ["members", "status", "summary", "explain", "doctor", "history", "webhooks"]:
        wait_for(lambda: timeless(web.report(name)) == timeless(json.loads(picket.call("SENTINEL", "REPORT", name))),
                 f"the same {name} on both ports")


def test_a_long_report_comes_whole_or_in_pages_and_a_group_by_any_name(fleet):
    port = fleet.ports.take()
    picket, web = lone_picket(fleet, many_groups(port, 120))
    picket.call("SENTINEL", "MONITOR", ODD_NAME, "127.0.0.1", port, 2)
    names = [each["name"] for each in web.report("status")["groups"]]
    assert sorted(names) == sorted([ODD_NAME, *(f"g{number}" for number in range(120))])
    assert {each["group"] for each in web.report("doctor")["findings"]} >= set(names)

    first = web.report("summary?limit=70")
    second = web.report(f"summary?limit=70&cursor={first['next']}")
    assert [each["name"] for each in first["groups"] + second["groups"]] == names and second["next"] is None
    assert [each["name"] for each in web.report(f"status?group={quote(ODD_NAME)}")["groups"]] == [ODD_NAME]


def test_a_bad_request_is_refused_with_its_cause(fleet):
    _, web = lone_picket(fleet)
    for path, options, status, cause in [
            ("/nothing", {}, 404, "No such path"), ("/api/v2/status", {}, 404, "No such path"),
            ("/api/v1/nothing", {}, 404, "members status"), ("/api/v1/status?group=none", {}, 404, "No such group"),
            ("/api/v1/status?limit=0", {}, 400, "'limit'"), ("/api/v1/status?%ff%22", {}, 400, "'\ufffd\"'"),
            ("/api/v1/status", {"method": "DELETE"}, 405, "only reads"), ("/metrics", {"body": b"x"}, 413, "body")]:
        assert cause in json.loads(web.text(path, status, **options))["error"]
    assert web.status("/healthz", Padding="x" * 40_000) == 431
    assert web.status("/" + "x" * 40_000) == 414
    assert web.text("/metrics", method="HEAD") == ""
    assert web.text("/healthz") == "ok\n"


def test_it_is_first_ready_once_it_has_listened_for_peers_and_a_new_group_leaves_it_so(fleet):
    def monitor(name, publish_period_ms):
        picket.call("SENTINEL", "DEBUG", "publish-period", publish_period_ms)
        picket.call("SENTINEL", "MONITOR", name, *node.address, 2)

    node = fleet.node()
    picket, web = lone_picket(fleet)
    monitor("first", NEVER_MS)
    assert "listened for its peers" in web.text("/readyz", 503)
    assert web.status("/healthz") == 200
    monitor("second", 100)
    wait_for(lambda: web.status("/readyz") == 200, "it to be ready")
    monitor("third", NEVER_MS)
    assert web.status("/readyz") == 200


def test_users_have_the_rights_that_they_have_on_the_main_port(fleet):
    picket, web = lone_picket(fleet, [*many_groups(fleet.ports.take(), 1), "user scraper on >s +info",
                                      "user reader on >r resetchannels &+set +subscribe +sentinel|report"],
                              password="s3cret")
    paths = ["/healthz", "/metrics", "/api/v1/status", "/api/v1/events", "/"]
    for web.login, statuses in [(None, [200, 401, 401, 401, 401]), ("default:wrong", [200, 401, 401, 401, 401]),
                                ("default:s3cret", [200] * 5), ("scraper:s", [200, 200, 403, 403, 403]),
                                ("reader:r", [200, 403, 200, 200, 200])]:
        assert [web.status(path) for path in paths] == statuses, web.login

    with web.open("/api/v1/events") as stream:
        picket.call("SENTINEL", "MONITOR", "unheard", "127.0.0.1", fleet.ports.take(), 2)
        picket.call("SENTINEL", "SET", "g0", "auth-pass", "s3cret")
        heard = next(line for line in stream if line.startswith(b"data: "))
        assert json.loads(heard[6:])["event"] == "+set" and b"s3cret" not in heard
        picket.call("ACL", "SETUSER", "reader", "off")
        assert b"data" not in stream.read()


def test_with_no_password_it_answers_only_on_loopback_and_to_its_own_names(fleet):
    _, web = lone_picket(fleet, ["sentinel http-hosts *.example.com"])
    for host, status in [("localhost:80", 200), ("[::1]:80", 200), ("a.EXAMPLE.com", 200), ("example.org", 421)]:
        assert web.status("/api/v1/status", Host=host) == status
    assert web.status("/healthz", Host="example.org") == 200
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", web.address[1]))


@pytest.mark.parametrize("config, status", [([], 200), (["protected-mode yes"], 403)])
def test_another_host_is_served_on_http_bind_unless_the_mode_is_protected(fleet, config, status):
    host, web = fleet.network().host(), fleet.web()
    picket = fleet.supervisor(host=host, start=False,
                              config=[web.setting, f"sentinel http-bind {host.address}", *config])
    picket.spawn()
    web.address = host.address, web.address[1]
    wait_for(lambda: web.status("/healthz") == 200, "the port to open")
    assert web.status("/metrics") == status


def test_it_has_the_tls_of_the_main_port_and_renews_with_it(fleet, tmp_path):
    def expiry():
        connection = web.connect()
        connection.connect()
        with connection.sock:
            return ssl.cert_time_to_seconds(connection.sock.getpeercert()["notAfter"])

    certificates = fleet.use_tls()
    picket, web = lone_picket(fleet, many_groups(fleet.ports.take(), 100))
    assert len(web.report("status")["groups"]) == 100
    anonymous = ssl.create_default_context(cafile=certificates.ca)
    for connection in [http.client.HTTPConnection(*web.address),
                       http.client.HTTPSConnection(*web.address, context=anonymous)]:
        with pytest.raises((OSError, http.client.HTTPException)):
            connection.request("GET", "/healthz")
            connection.getresponse()

    before = expiry()
    assert web.metric("picket_certificate_expiry_timestamp_seconds")[0] == pytest.approx(before, abs=60)
    Certificates(tmp_path / "tls", issuer=certificates, days=5)
    picket.signal(signal.SIGHUP)
    wait_for(lambda: expiry() < before, "the new certificate")
    assert web.metric("picket_certificate_expiry_timestamp_seconds") == [expiry()]


def test_with_no_port_no_library_is_loaded_and_a_taken_port_stops_the_start(fleet):
    plain = fleet.supervisor()
    serving, web = lone_picket(fleet)
    assert "libmicrohttpd" in Path(f"/proc/{serving.pid}/maps").read_text()
    assert "libmicrohttpd" not in Path(f"/proc/{plain.pid}/maps").read_text()

    second = fleet.supervisor(config=[web.setting], start=False)
    second.spawn()
    assert second.wait_exit() == 1 and "http-port" in second.log() and "in use" in second.log()


def test_callers_that_stall_are_dropped_and_a_stream_is_not(fleet):
    def is_dropped_while_sending():
        with suppress(ConnectionError):
            slow.send(b"x")
        return is_closed(slow)

    picket, web = lone_picket(fleet)
    at_rest = picket.descriptors()
    with web.open("/api/v1/events") as stream, ExitStack() as stack:
        silent, slow, deaf = (stack.enter_context(socket.create_connection(web.address)) for _ in range(3))
        slow.sendall(b"GET /healthz HTTP/1.1\r\nPadding: ")
        deaf.sendall(b"GET /page.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        wait_for(is_dropped_while_sending, "the slow caller to be dropped")
        wait_for(lambda: is_closed(silent), "the silent caller to be dropped")
        wait_for(lambda: picket.descriptors() <= at_rest + 3, "only the stream to be left")
        picket.call("SENTINEL", "MONITOR", "main", "127.0.0.1", fleet.ports.take(), 2)
        assert next_event(stream, "+monitor")["group"] == "main"


def test_streams_are_limited_and_a_closed_one_frees_its_place(fleet):
    picket, web = lone_picket(fleet)
    streams = [web.open("/api/v1/events") for _ in range(MAX_STREAMS)]
    assert "limit" in web.text("/api/v1/events", 503) and {each.status for each in streams} == {200}
    streams.pop().close()
    wait_for(lambda: web.status("/api/v1/events") == 200, "a free place")
    picket.stop()


def test_a_stream_that_falls_behind_is_told_how_much_it_missed(fleet):
    picket, web = lone_picket(fleet, many_groups(fleet.ports.take(), 1))
    with web.open("/api/v1/events") as stream:
        wire = fleet.wire(picket)
        for _ in range(40):
            wire.call("SENTINEL", "SET", "g0", *["parallel-syncs", "2"] * 2000)
        assert b"event: gap\n" in stream
        assert json.loads(stream.readline()[6:])["missed"] > 4096


def test_a_crowd_of_callers_takes_neither_the_descriptors_nor_the_time_of_a_failover(fleet):
    def read_on(path):
        while not over.is_set():
            with suppress(OSError, http.client.HTTPException), web.open(path) as response:
                readings.append(len(response.read()))

    group, web = fleet.group(), fleet.web()
    picket = fleet.supervisor(group, quorum=1, down_after_ms=NEVER_MS, start=False, config=[web.setting])
    picket.argv[:0] = ["prlimit", "--nofile=512"]
    picket.start()
    group.wait_until_settled()
    wait_for(lambda: web.status("/readyz") == 200, "it to be ready")
    at_rest, over, readings = picket.descriptors(), threading.Event(), []
    with ExitStack() as stack:
        crowd = [stack.enter_context(socket.create_connection(web.address)) for _ in range(600)]
        for caller in crowd:
            with suppress(ConnectionError):
                caller.send(b"GET /metrics HTTP/1.1\r\n")
        wait_for(lambda: sum(not is_closed(each) for each in crowd) <= MAX_CONNECTIONS, "the crowd to be thinned")
        assert web.status("/healthz") == 200
        assert picket.descriptors() <= at_rest + 3.5 * MAX_CONNECTIONS
        for path in ["/metrics", "/api/v1/doctor"] * 2:
            reader = threading.Thread(target=read_on, args=(path,))
            reader.start()
            stack.callback(reader.join)
        stack.callback(over.set)
        wait_for(lambda: len(readings) > 20, "the readers to be served")

        group.primary.kill()
        group.wait_for_failover()

    wait_for(lambda: picket.descriptors() <= at_rest, "the descriptors to be given back")
