"""The recipe in deploy/twemproxy, with a real nutcracker in front of three groups."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import redis

from fleet import PICKET, TIMEOUT_S, wait_for

RECIPE = Path(__file__).resolve().parents[2] / "deploy/twemproxy"


class Proxy:
    """The hook's restart command only asks, by adding a line to a file. serves() then plays the service manager."""

    def __init__(self, fleet, groups):
        self.port = fleet.ports.take()
        self.config = fleet.directory / "nutcracker.yml"
        text = (RECIPE / "nutcracker.yml").read_text().replace(":22121", f":{self.port}")
        for number, group in enumerate(groups, 1):
            text = text.replace(f"10.0.{number}.10:6379", f"127.0.0.1:{group.primary.port}")
        self.config.write_text(text)
        self.requests = fleet.directory / "restarts"
        self.requests.touch()
        self.restart = fleet.directory / "restart"
        self.restart.write_text(f"#!/bin/sh\necho >> {self.requests}\n")
        self.restart.chmod(0o755)
        self.restarts = 0
        self.process = fleet.process("nutcracker", ["/usr/sbin/nutcracker", "-c", self.config, "-a", "127.0.0.1",
                                                    "-s", fleet.ports.take()])

    def environment(self, picket):
        return {"NUTCRACKER_CONFIG": str(self.config), "NUTCRACKER_RESTART": str(self.restart),
                "PICKET_CLI": f"redis-cli -p {picket.port}"}

    def run_hook(self, picket, *words, **variables):
        return subprocess.run([RECIPE / "repoint", *map(str, words)], capture_output=True, text=True, timeout=TIMEOUT_S,
                              env={**os.environ, **self.environment(picket), **variables})

    def requested(self):
        return len(self.requests.read_text())

    def serves(self, values):
        """Writes the values."""
        if (requested := self.requested()) > self.restarts:
            self.restarts = requested
            self.process.kill()
            self.process.spawn()
        with closing(self.client()) as client:
            return all(client.set(key, value) for key, value in values.items())

    def client(self):
        return redis.Redis(host="127.0.0.1", port=self.port, decode_responses=True, socket_timeout=TIMEOUT_S)


def test_two_groups_fail_together_and_no_key_moves_or_is_lost(fleet):
    groups = fleet.groups(["shard-1", "shard-2", "shard-3"], replicas=1)
    proxy = Proxy(fleet, groups)
    hooks = [f"sentinel client-reconfig-script {group} {RECIPE / 'repoint'}" for group in groups]
    picket = fleet.supervisor(*groups, config=hooks, start=False)
    picket.env.update(proxy.environment(picket))
    picket.start()
    fleet.supervise(*groups, kinds=[PICKET] * 2)
    values = {f"{number * 7919}:key": str(number) for number in range(300)}
    wait_for(lambda: proxy.serves(values), "the proxy")
    for group in groups:
        group.wait_until_settled()
    placement = [group.primary.keys() for group in groups]
    assert all(placement)
    old = groups[0].primary

    for group in groups[:2]:
        group.primary.kill()
    for group in groups[:2]:
        group.wait_for_failover()

    later = {f"{{{key}}}:later": value for key, value in values.items()}
    wait_for(lambda: proxy.serves(later), "the proxy to follow both failovers")
    with closing(proxy.client()) as client:
        assert {key: client.get(key) for key in values} == values
    for group, keys in zip(groups, placement):
        assert group.primary.keys() == keys | {f"{{{key}}}:later" for key in keys}

    wait_for(lambda: not picket.call("SENTINEL", "PENDING-SCRIPTS"), "the hooks to end")
    before = proxy.config.read_text(), proxy.requested()
    stale = proxy.run_hook(picket, groups[0], "observer", "start", *groups[0].primary.address, *old.address)
    assert stale.returncode == 0 and (proxy.config.read_text(), proxy.requested()) == before


def test_a_hook_that_fails_says_why_and_the_next_run_finishes(fleet):
    groups = fleet.groups(["shard-1", "shard-2", "shard-3"], replicas=0)
    proxy = Proxy(fleet, groups)
    picket = fleet.supervisor(*groups)
    good = proxy.config.read_text()
    outdated = good.replace(f":{groups[0].primary.port}:", f":{fleet.ports.take()}:")

    for text, cause in [(outdated.replace(" shard-3", ""), "its keys would move"),
                        (outdated.replace("shard-3", "other"), "no primary for the group other"),
                        (outdated.replace("ketama", "nonsense"), "nutcracker refuses")]:
        proxy.config.write_text(text)
        outcome = proxy.run_hook(picket)
        assert outcome.returncode == 1 and cause in outcome.stderr
        assert (proxy.config.read_text(), proxy.requested()) == (text, 0)

    proxy.config.write_text(outdated)
    assert proxy.run_hook(picket, NUTCRACKER_RESTART="false").returncode == 1
    assert proxy.run_hook(picket).returncode == 0
    assert (proxy.config.read_text(), proxy.requested()) == (good, 1)
