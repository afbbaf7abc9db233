"""Webhooks: one message per incident from a fleet, whatever the receiver does, and in each receiver's format."""

import base64
import json
import os
import re
import signal
import subprocess
import threading
import urllib.request
from pathlib import Path

import pytest

from fleet import holds_for, wait_for
from fleet.tls import Certificates

ODD_NAME = "<!channel>&'\"*b*é{{id}}"
# Longer than any member waits for its turn, or stands back for another.
ALL_TURNS_S = 2


def of_type(receiver, kind):
    return [each for each in receiver.deliveries if each.json()["type"] == kind]


def types(receiver):
    return [each.json()["type"] for each in receiver.deliveries]


def lone_picket(fleet, config, name="main"):
    """One Picket with a group of one node, which it finds down in 200 ms."""
    node = fleet.node()
    picket = fleet.supervisor(config=config)
    picket.call("SENTINEL", "MONITOR", name, *node.address, 1)
    picket.call("SENTINEL", "SET", name, "down-after-milliseconds", 200)
    wait_for(lambda: picket.primary(name)["runid"], "the node to be read")
    return picket, node


def raise_event(picket, number):
    picket.call("SENTINEL", "SET", "main", "parallel-syncs", number)


def test_a_fleet_tells_once_of_a_failover_a_node_and_a_member(fleet):
    receiver = fleet.webhook_receiver()
    group = fleet.group()
    pickets = fleet.supervise(group, down_after_ms=2000, config=[
        f"sentinel webhook ops {receiver.url}", "sentinel zone-nodes east 127.0.0.0/8"])
    old = group.primary

    old.kill()
    new = group.wait_for_failover()
    data = receiver.wait("failover.completed").json()["data"]
    assert (data["group"], data["from"], data["to"]) == ("main", f"127.0.0.1:{old.port}", f"127.0.0.1:{new.port}")
    assert (data["cause"], data["to_zone"]) == ("crash", "east") and data["reason"] and data["duration_ms"] >= 0

    pickets[0].kill()
    down = receiver.wait("node.down").json()["data"]
    assert receiver.wait("member.down").json()["data"]["address"] == f"127.0.0.1:{pickets[0].port}"
    old.start()
    pickets[0].start()
    up = receiver.wait("node.up").json()["data"]
    receiver.wait("member.up")
    assert (up["incident"], up["address"]) == (down["incident"], data["from"]) and up["duration_ms"] > 0
    expected = ["failover.completed", "member.down", "member.up", "node.down", "node.up"]
    holds_for(lambda: sorted(types(receiver)) == expected, "one message per incident", ALL_TURNS_S)


def test_one_message_outlives_a_dead_receiver_and_the_death_of_every_picket(fleet):
    port = fleet.ports.take()
    group = fleet.group()
    pickets = fleet.supervise(group, config=[f"sentinel webhook ops http://127.0.0.1:{port}/"])
    group.primary.kill()
    group.wait_for_failover()
    for picket in pickets:
        picket.wait_for_log("Webhook ops failed")
        wait_for(lambda: b"failover.completed" in (picket.directory / "server.conf.state/webhooks").read_bytes(),
                 "the queue to be on disk")
    for picket in pickets:
        picket.kill()

    receiver = fleet.webhook_receiver(port)
    for picket in pickets:
        picket.spawn()

    receiver.wait("failover.completed")
    receiver.wait("node.down")  # it is in every queue too, before or after
    holds_for(lambda: len(of_type(receiver, "failover.completed")) == 1, "exactly one message", ALL_TURNS_S)


def test_members_that_reach_different_receivers_use_one_id_and_a_hung_one_delays_nothing(fleet):
    hung, release = fleet.webhook_receiver(), threading.Event()
    hung.respond = lambda delivery: release.wait(60) and 200
    receivers = [fleet.webhook_receiver() for _ in range(3)]
    group = fleet.group()
    for number, receiver in enumerate(receivers):
        fleet.supervisor(group, config=[f"sentinel webhook hung {hung.url}", "sentinel webhook-events hung +monitor *",
                                        f"sentinel webhook own{number} {receiver.url}"])
    group.wait_until_settled()
    hung.wait("+monitor")
    group.primary.kill()
    try:
        assert len({each.wait("failover.completed").headers["webhook-id"] for each in receivers}) == 1
        assert not of_type(hung, "failover.completed")
    finally:
        release.set()


def test_retries_keep_the_order_and_the_id_and_a_refusal_is_final(fleet):
    receiver = fleet.webhook_receiver()
    statuses = iter([429, 503, 200, 400, 307, 200])
    receiver.respond = lambda delivery: next(statuses)
    receiver.reply_headers.update({"Retry-After": "1", "Location": f"{receiver.url}elsewhere"})
    picket, _ = lone_picket(fleet, [f"sentinel webhook ops {receiver.url}s3cret", "sentinel webhook-events ops +set"])
    for number in (2, 3, 4):
        raise_event(picket, number)

    receiver.wait("parallel-syncs 4")
    first, second, third = receiver.deliveries[:3]
    assert [each.json()["data"]["payload"].split()[-1] for each in receiver.deliveries] == ["200"] * 3 + ["2", "3", "4"]
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == third.headers["webhook-id"]
    assert second.time - first.time >= 0.99 and {each.path for each in receiver.deliveries} == {"/s3cret"}
    picket.wait_for_log(r"Webhook ops dropped event msg_\w+: HTTP status 400")
    picket.wait_for_log(r"Webhook ops dropped .* redirects are not followed")
    assert "s3cret" not in picket.log()


def test_standardwebhooks_verifies_messages_over_tls_and_sighup_changes_the_secret(fleet, tmp_path):
    def verifies(delivery, secret):
        return subprocess.run(["node", Path(__file__).parent / "clients/verify-webhook.js", secret,
                               json.dumps(delivery.headers), delivery.body], capture_output=True).returncode == 0

    old, new = ("whsec_" + base64.b64encode(os.urandom(size)).decode() for size in (32, 25))
    secret_file = tmp_path / "secret"
    secret_file.write_text(old + "\n")
    certificates = Certificates(tmp_path / "tls")
    receiver = fleet.webhook_receiver(tls=certificates)
    picket, _ = lone_picket(fleet, [
        f"sentinel webhook ops {receiver.url}", f"sentinel webhook-secret-file ops {secret_file}",
        f"sentinel webhook-ca-file ops {certificates.ca}", 'sentinel webhook-header ops Authorization "Bearer t"',
        "sentinel webhook-events ops +set",
        f"sentinel webhook wary {receiver.url}wary", "sentinel webhook-events wary +set"])
    delivery = receiver.wait("down-after")
    assert verifies(delivery, old) and not verifies(delivery, new) and delivery.headers["authorization"] == "Bearer t"

    secret_file.write_text(new)
    picket.signal(signal.SIGHUP)
    picket.wait_for_log("Reloaded")
    raise_event(picket, 2)
    assert verifies(receiver.wait("parallel-syncs"), new)
    picket.wait_for_log("Webhook wary failed: .*certificate")
    assert {each.path for each in receiver.deliveries} == {"/"}


def test_alertmanager_fires_an_alert_keeps_it_firing_and_resolves_it(fleet, tmp_path):
    def alerts():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v2/alerts") as reply:
            return {each["labels"]["alertname"]: each for each in json.load(reply)}

    port = fleet.ports.take()
    pager = fleet.webhook_receiver()
    (tmp_path / "alertmanager.yml").write_text(json.dumps({
        "route": {"receiver": "pager", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "pager", "webhook_configs": [{"url": pager.url, "send_resolved": True}]}]}))
    fleet.process("alertmanager", ["prometheus-alertmanager", f"--config.file={tmp_path}/alertmanager.yml",
                                   "--storage.path=.", f"--web.listen-address=127.0.0.1:{port}",
                                   "--cluster.listen-address="])
    wait_for(lambda: alerts() == {}, "Alertmanager to start")
    picket, node = lone_picket(fleet, [f"sentinel webhook am http://127.0.0.1:{port}/api/v2/alerts",
                                       "sentinel webhook-format am alertmanager"], ODD_NAME)
    picket.call("SENTINEL", "DEBUG", "info-period", 300)

    node.kill()
    first = wait_for(lambda: alerts().get("PicketFailoverBlocked"), "the alert to fire")
    assert (first["labels"]["group"], first["labels"]["severity"]) == (ODD_NAME, "critical")
    assert pager.wait("PicketFailoverBlocked").json()["status"] == "firing"
    picket.restart()
    picket.call("SENTINEL", "DEBUG", "info-period", 300)
    wait_for(lambda: alerts()["PicketFailoverBlocked"]["endsAt"] > first["endsAt"], "the alert to be repeated")

    node.start()
    resolved = wait_for(lambda: [each.json() for each in pager.deliveries if each.json()["status"] == "resolved"
                                 and b"PicketFailoverBlocked" in each.body], "the alert to resolve")
    assert "working primary again" in resolved[0]["commonAnnotations"]["summary"]
    wait_for(lambda: alerts() == {}, "no alert to remain")


def as_pagerduty(delivery):
    body = delivery.json()
    payload = body["payload"]
    valid = (len(delivery.body) <= 512000 and body["routing_key"] == "R0UTE" and 0 < len(body["dedup_key"]) <= 255
             and body["event_action"] in ("trigger", "resolve") and 0 < len(payload["summary"]) <= 1024
             and payload["source"] and payload["severity"] in ("critical", "error", "warning", "info")
             and isinstance(payload["custom_details"], dict))
    return 202 if valid else 400


class Slack:
    def __init__(self, receiver):
        self.texts = []
        self.refusals = 0
        self._last = float("-inf")
        receiver.respond = self._respond
        receiver.reply_headers["Retry-After"] = "1"

    def _respond(self, delivery):
        text = delivery.json()["text"]
        status = 400 if re.search("[<>]|&(?!amp;|lt;|gt;)", text) else 429 if delivery.time < self._last + 0.9 else 200
        if status == 200:
            self._last = delivery.time
            self.texts.append(text)
        self.refusals += status != 200
        return status


def test_an_odd_name_stays_text_in_every_format(fleet, tmp_path):
    plain, chat, pager, custom, other = (fleet.webhook_receiver() for _ in range(5))
    slack = Slack(chat)
    pager.respond = as_pagerduty
    (tmp_path / "template").write_text('{"what": "{{type}} in {{group}}"}')
    picket, node = lone_picket(fleet, [
        f"sentinel webhook plain {plain.url}",
        f"sentinel webhook chat {chat.url}", "sentinel webhook-format chat slack",
        f"sentinel webhook pager {pager.url}", "sentinel webhook-format pager pagerduty",
        "sentinel webhook-routing-key pager R0UTE", "sentinel webhook-events pager failover.*",
        f"sentinel webhook custom {custom.url}", "sentinel webhook-format custom template",
        f"sentinel webhook-template-file custom {tmp_path}/template",
        f"sentinel webhook other {other.url}", "sentinel webhook-groups other cache-*"], ODD_NAME)

    node.kill()
    trigger = pager.wait("trigger")
    node.start()
    resolve = pager.wait('"resolve"')

    assert as_pagerduty(trigger) == as_pagerduty(resolve) == 202 and len(pager.deliveries) == 2
    assert trigger.json()["dedup_key"] == resolve.json()["dedup_key"]
    assert ODD_NAME in trigger.json()["payload"]["summary"]
    assert plain.wait("node.down").json()["data"]["group"] == ODD_NAME
    assert custom.wait("node.down").json() == {"what": f"node.down in {ODD_NAME}"}
    assert "&lt;!channel&gt;&amp;'\"*b*é" in chat.wait("is back").json()["text"] and slack.refusals == 0
    assert not other.deliveries


def test_a_site_loss_is_a_few_digests_in_chat(fleet):
    def told():
        return sum(int(match[1]) if (match := re.match(r"(\d+) updates", text)) else 1 for text in slack.texts)

    chat = fleet.webhook_receiver()
    slack = Slack(chat)
    nodes = [fleet.node() for _ in range(2)]
    config = [f"sentinel webhook chat {chat.url}", "sentinel webhook-format chat slack",
              "sentinel webhook-events chat node.down"]
    names = [f"g{number}" for number in range(60)]
    for number, name in enumerate(names):
        config += [f"sentinel monitor {name} 127.0.0.1 {nodes[number % 2].port} 2",
                   f"sentinel down-after-milliseconds {name} 2000"]
    pickets = [fleet.supervisor(config=config) for _ in range(3)]
    for picket in pickets:
        wait_for(lambda: picket.call("INFO", "sentinel").count("sentinels=3") == len(names), "the members to meet")

    for node in nodes:
        node.kill()

    wait_for(lambda: told() >= len(names), "every node to be reported")
    holds_for(lambda: told() == len(names), "each to be reported once", ALL_TURNS_S)
    assert len(slack.texts) <= 6


@pytest.mark.parametrize("line, cause", [("webhook-events ops failover.complete", "matches no incident"),
                                         ("webhook-secret ops s3cret!", "base64")])
def test_check_refuses_a_webhook_that_would_not_work(programs, tmp_path, line, cause):
    (tmp_path / "s.conf").write_text(f"sentinel webhook ops http://127.0.0.1:1/\nsentinel {line}\n")
    result = subprocess.run([programs.picket, "--check", tmp_path / "s.conf"], capture_output=True, text=True)
    assert result.returncode == 1 and "s.conf:1" in result.stderr and cause in result.stderr
    assert "s3cret" not in result.stderr


def test_a_damaged_queue_is_set_aside_and_the_supervisor_starts(fleet):
    receiver = fleet.webhook_receiver()
    picket, _ = lone_picket(fleet, [f"sentinel webhook ops {receiver.url}", "sentinel webhook-events ops +set"])
    picket.stop()
    (picket.directory / "server.conf.state/webhooks").write_text("not a journal\n" * 10)
    picket.start()
    picket.wait_for_log("webhook queues were dropped")
    raise_event(picket, 2)
    receiver.wait("parallel-syncs 2")
