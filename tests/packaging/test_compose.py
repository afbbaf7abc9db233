"""The Compose file: docker-compose resolves it, and its services run as it says, in a network of the test's own."""

import json
import shlex
import shutil
import urllib.request
from pathlib import Path
from typing import Any

from containers import Container, volume
from fleet import Fleet, Host, Network, wait_for
from roots import PROJECT, blocks, output_of


def host_at(network: Network, address: str) -> Host:
    host = network.host()
    output_of(*host.command(["ip", "-batch", "-"]), stdin=f"address add {address} dev uplink\n"
              f"route add 10.0.0.0/22 via {network.router.address} src {address}\n")
    output_of("ip", "route", "add", address, "via", host.address)
    return Host(address, host.namespace)


def ask_prometheus(path: str) -> Any:
    with urllib.request.urlopen(f"http://10.0.2.30:9090/api/v1/{path}", timeout=5) as response:
        return json.load(response)["data"]


def test_the_services_fail_over_and_prometheus_sees_it(fleet: Fleet, tools: Path, picket_image: Path,
                                                       valkey_image: Path) -> None:
    deploy = shutil.copytree(PROJECT / "deploy", fleet.directory / "deploy", ignore=shutil.ignore_patterns("secrets"))
    make_passwords, use = blocks("install.md", "Compose")
    output_of("bash", "-ec", make_passwords, cwd=fleet.directory)
    model = json.loads(output_of(tools / "docker-compose", "config", "--format=json", cwd=deploy / "container"))
    # What each image supplies: its programs, its entry point and its variables.
    images: dict[str, tuple[Path, list[str], dict[str, str]]] = {
        "picket": (picket_image, ["picket"], {"STATE_DIRECTORY": "/var/lib/picket/state"}),
        "valkey/valkey": (valkey_image, [], {}),
        "prom/prometheus": (Path("/usr"), ["prometheus"], {})}

    network = fleet.network()
    containers, commands = {}, {}
    for name, service in model["services"].items():
        image, entrypoint, env = images[service["image"].partition(":")[0]]
        host = host_at(network, service["networks"]["sites"]["ipv4_address"])
        containers[name] = Container(
            fleet.process(name, [], host, start=False), image, env,
            writable={each["target"]: volume(fleet.directory / each["source"]) for each in service["volumes"]},
            read_only={each["target"]: Path(model[kind][each["source"]]["file"])
                       for kind in ("configs", "secrets") for each in service[kind]})
        commands[name] = (service.get("entrypoint") or entrypoint) + (service.get("command") or [])
        containers[name].start(commands[name])

    def picketctl(words: str) -> str:
        script = f"REDISCLI_AUTH=$(cat /etc/picket/picket.password) picketctl {words}"
        return containers["picket-b1"].execute(["sh", "-c", script]).stdout

    def targets_up() -> list[str]:
        return sorted(each["value"][1] for each in ask_prometheus("query?query=up")["result"])

    healthy = "main  ok", "3 of 3", "10.0.2.10:", "10.0.2.11:"
    wait_for(lambda: all(words in picketctl("status main") for words in healthy), "the group to settle")
    assert all(containers[f"picket-{name}"].execute(["picket-health"]).returncode == 0 for name in ("a", "b1", "b2"))
    wait_for(lambda: targets_up() == ["1", "1", "1"], "Prometheus to scrape all three")
    assert ask_prometheus("rules")["groups"]

    _, kill, explain = (shlex.split(line) for line in use.splitlines())
    for name in kill[3:]:
        containers[name].kill()
    wait_for(lambda: "+switch-master main 10.0.1.10" in containers["picket-b1"].process.log(), "a failover")
    assert "10.0.2.1" in containers[explain[3]].execute(explain[4:]).stdout
    wait_for(lambda: targets_up() == ["0", "1", "1"], "Prometheus to miss A")

    for name in kill[3:]:
        containers[name].start(commands[name])
    wait_for(lambda: "main  ok" in picketctl("status main"), "A to rejoin")
