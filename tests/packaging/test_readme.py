"""The README's two commands, on a Debian 12 that has nothing else but, for the tests, Node.js."""

import re
from pathlib import Path

import pytest

from roots import Root, output_of


@pytest.fixture(scope="module")
def root() -> Root:
    root = Root("readme")
    root.add_checkout("/picket")
    return root


def test_the_demo_shows_a_failover(root: Root) -> None:
    assert "+switch-master" in root.run("deploy/demo", cwd="/picket")


def test_the_suite_passes(root: Root, pytestconfig: pytest.Config) -> None:
    prefix = Path(output_of("node", "-p", "process.execPath").strip()).parents[1]
    output_of("cp", "-a", "--parents", "bin/node", "bin/npm", "lib/node_modules/npm", root / "/usr/local", cwd=prefix)
    output = root.run(f"tests/run {pytestconfig.getoption('stages')}", cwd="/picket")
    assert re.search(r"^[1-9]\d* passed, 0 failed$", output, re.MULTILINE)


def test_the_release_archive_builds_with_clang_and_no_warning(root: Root) -> None:
    root.run("""deploy/setup build
                CC=clang-22 meson setup build/dist
                meson dist -C build/dist --no-tests --formats gztar""", cwd="/picket")
    root.run("""tar -xf /picket/build/dist/meson-dist/picket-*.tar.gz
                cd picket-[0-9]*/
                CC=clang-22 meson setup build -Dwerror=true
                meson install -C build --destdir /tmp/staged
                /tmp/staged/usr/local/bin/picket --version""", cwd="/tmp")
