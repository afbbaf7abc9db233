"""Fixtures for the end-to-end tests. The fleet library is in tests/fleet."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from fleet import Fleet, Programs

FLEET = pytest.StashKey[Fleet]()


def pytest_addoption(parser):
    parser.addoption("--picket", type=Path, default=Programs.picket, help="the picket program to test")
    parser.addoption("--servers", type=Path, default=Programs.servers,
                     help="the directory of redis-server, redis-sentinel and redis-cli")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped:
        report.outcome, report.longrepr = "failed", "a test may not be skipped or expected to fail"
    if report.failed and FLEET in item.stash:
        report.sections.append(("logs of the fleet", item.stash[FLEET].logs()))


@pytest.fixture(scope="session")
def programs(pytestconfig):
    return Programs(pytestconfig.getoption("picket").absolute(), pytestconfig.getoption("servers").absolute())


@pytest.fixture
def fleet(request, tmp_path, programs):
    """An empty fleet. The test fails if a process exits unasked, stops uncleanly or draws a sanitizer report."""
    with Fleet(tmp_path, programs) as fleet:
        request.node.stash[FLEET] = fleet
        yield fleet


@pytest.fixture
def group(fleet):
    """The group "main": a primary, two replicas and three Pickets with quorum 2 and down-after 5 s, all settled."""
    group = fleet.group()
    fleet.supervise(group)
    return group


@pytest.fixture
def usual_user():
    """Lines that have the supervisors of "main" log in with the rights that a Sentinel needs, and no more."""
    rights = ("allchannels +multi +slaveof +ping +exec +subscribe +config|rewrite +role +publish +info +client|setname "
              "+client|kill +script|kill")
    return SimpleNamespace(on_nodes=[f"user watcher on >secret {rights}"],
                           on_supervisors=["sentinel auth-user main watcher", "sentinel auth-pass main secret"])
