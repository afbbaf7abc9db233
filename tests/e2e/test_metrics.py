"""/metrics, and what deploy/monitoring builds on it, with the real Prometheus."""

import json
import re
import subprocess
from urllib.parse import urlencode

from fleet import PICKET, wait_for
from fleet.fleet import ROOT

RULES = ROOT / "deploy/monitoring/alerts.yml"
RULE_TESTS = ROOT / "tests/e2e/alert_rules.yml"
DASHBOARD = ROOT / "deploy/monitoring/dashboard.json"
ODD_NAME = "<!channel>&'\"\\n}é"


def promtool(*words, stdin=None):
    done = subprocess.run(["promtool", *words], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_metrics_follow_a_failover(fleet):
    group, web = fleet.group(), fleet.web()
    fleet.supervisor(group, down_after_ms=2000, config=[
        web.setting, "sentinel zone-nodes east 127.0.0.0/8", "sentinel preferred-zone main west"])
    others = fleet.supervise(group, kinds=[PICKET] * 2, down_after_ms=2000)
    wait_for(lambda: len(web.metric("picket_node_lag_bytes")) == 2, "the replicas' lag")
    wait_for(lambda: web.metric("picket_group_failover_obstacle") == [], "no obstacle")
    assert web.metric("picket_group_replicas_in_sync") == web.metric("picket_group_votes_needed") == [2]
    assert web.metric("picket_group_outside_preferred_zone") == [1]
    old = group.primary

    old.kill()
    new = group.wait_for_failover()

    assert web.metric("picket_group_primary_info", node=f"127.0.0.1:{new.port}", zone="east") == [1]
    assert web.metric("picket_node_up", node=f"127.0.0.1:{old.port}") == [0]
    assert web.metric("picket_events_total", event="+switch-master") == [1]
    assert sum(web.metric("picket_switches_total")) == 1
    assert web.metric("picket_group_epoch") == [int(others[0].primary(group)["config-epoch"])]
    promtool("check", "metrics", stdin=web.text("/metrics"))

    for other in others:
        other.kill()
    wait_for(lambda: web.metric("picket_group_failover_obstacle", obstacle="no-majority") == [1], "no majority")
    wait_for(lambda: web.metric("picket_member_up") == [0, 0], "the members to be down")
    wait_for(lambda: web.metric("picket_group_voters_usable") == [1], "one voter")


def test_prometheus_scrapes_odd_names_fires_a_rule_and_answers_the_dashboard(fleet, tmp_path):
    def query(expression):
        return prometheus.report("query?" + urlencode({"query": expression}))["data"]["result"]

    group, web, prometheus = fleet.group(ODD_NAME, replicas=1), fleet.web(), fleet.web()
    picket = fleet.supervisor(config=[web.setting, "user prometheus on >scrape +info"], password="s3cret")
    picket.call("SENTINEL", "MONITOR", ODD_NAME, *group.primary.address, 1)
    for name in (b"bytes-\xfe", b"bytes-\xff"):
        picket.call("SENTINEL", "MONITOR", name, "127.0.0.1", fleet.ports.take(), 2)
    (tmp_path / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "picket", "basic_auth": {"username": "prometheus", "password": "scrape"},
                            "static_configs": [{"targets": [f"127.0.0.1:{web.address[1]}"]}]}]}))
    fleet.process("prometheus", ["prometheus", f"--config.file={tmp_path}/prometheus.yml", "--storage.tsdb.path=data",
                                 f"--web.listen-address=127.0.0.1:{prometheus.address[1]}"])
    wait_for(lambda: prometheus.status("/-/ready") == 200, "Prometheus to start")
    wait_for(lambda: picket.replicas(ODD_NAME), "the replica to be found")
    picket.switch_over(ODD_NAME)

    [alert] = wait_for(lambda: query('ALERTS{alertname="PicketFailover", alertstate="firing"}'), "the alert")
    assert alert["metric"]["group"] == ODD_NAME
    assert {each["metric"]["group"] for each in query("picket_group_epoch")} == {ODD_NAME, r"bytes-\xfe", r"bytes-\xff"}
    wait_for(lambda: query("picket_switch_duration_seconds_count == 1"), "the switch to be timed")
    dashboard = json.loads(re.sub(r"\$(job|group)", ".*", DASHBOARD.read_text().replace("$__rate_interval", "1m")))
    answers = {panel["title"]: query(each["expr"]) for panel in dashboard["panels"] for each in panel["targets"]}
    assert answers["Groups"][0]["value"][1] == "3" and len(answers["Primaries"]) == 3 and answers["Memory"]


def test_every_alert_rule_passes_a_test():
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", RULE_TESTS)
    tested = set(re.findall(r'"(Picket\w+)"', RULE_TESTS.read_text()))
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == tested


def test_the_docs_list_each_metric_and_the_rules_and_the_dashboard_name_no_other(fleet):
    web = fleet.web()
    fleet.supervisor(config=[web.setting])
    served = re.findall(r"^# TYPE (\w+) (\w+)", web.text("/metrics"), re.MULTILINE)
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert len(served) > 30 and sorted(listed) == sorted(served)
    for path in (RULES, DASHBOARD):
        named = set(re.findall(r"\b(?:picket|process)_\w+", path.read_text()))
        assert len(named) > 10 and named <= dict(served).keys()
    for event in re.findall(r'event="([^"]+)"', RULES.read_text()):
        assert web.metric("picket_events_total", event=event) == [0]
