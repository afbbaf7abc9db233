"""deploy/demo, without the build that its shell script does first."""

import re
import signal
import sys
from pathlib import Path

import redis

ROOT = Path(__file__).parents[2]


def demo(fleet, picket, *options):
    return fleet.process("demo", ["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, ROOT / "deploy/demo.py",
                                  f"--picket={picket}", *options])


def test_the_demo_shows_a_failover_and_keeps_the_fleet_until_it_is_told_to_stop(fleet, programs):
    process = demo(fleet, programs.picket, "--keep")

    port = int(process.wait_for_log(r"redis-cli -p (\d+) SHUTDOWN")[1])
    directory = Path(process.wait_for_log(r"Its files are in (\S+)\. ")[1])
    assert len(re.findall(rf"^ +[\d.]+ ms  picket \d+ +\+switch-master main .* {port}$", process.log(), re.M)) == 3
    assert re.search(rf"ms  webhook +{{.*{port}", process.log())
    redis.Redis("127.0.0.1", port).shutdown()
    process.wait_for_log(rf"^\+switch-master main 127.0.0.1 {port} ")

    process.signal(signal.SIGTERM)
    assert process.wait_exit() == 0
    assert not directory.exists()


def test_the_demo_fails_when_picket_does(fleet):
    process = demo(fleet, "/bin/false")
    assert process.wait_exit() == 1
    assert "The failover did not work" in process.log()


def test_the_demo_plays_two_datacenters(fleet, programs):
    process = demo(fleet, programs.picket, "--two-datacenters")
    assert process.wait_exit(120) == 0, process.log()
    scenes = process.log().split("\n=== ")[1:]
    expected = [r" a +primary +ok", r" b +primary +ok", r"\(b\) replaced \S+ \(a\)",
                r"acknowledged writes, 0 are gone", r"too few supervisors can vote(.|\n)*answered with OK"]
    assert len(scenes) == len(expected)
    for scene, pattern in zip(scenes, expected):
        assert re.search(pattern, scene), scene
