"""A short run of tests/chaos, and proof that its audit can fail."""

import re
import sys
from pathlib import Path


def chaos(fleet, *options):
    process = fleet.process("chaos", [
        "env", f"PYTHONPATH={Path(__file__).parents[1]}", "unshare", "--mount", sys.executable, "-m", "chaos.main",
        "--picket", fleet.programs.picket, "--servers", fleet.programs.servers, "--directory", fleet.directory,
        "--down-after", 1000, *options])
    return process.wait_exit(timeout_s=300), process.log()


def test_every_acknowledged_write_is_accounted_for(fleet):
    status, output = chaos(fleet, "--seed", 1, "--faults", 10)

    assert status == 0 and "10 passed, 0 failed" in output, output
    assert re.search(r" [1-9]\d* changes of primary", output), output


def test_the_audit_finds_the_writes_that_stock_loses_in_a_switchover(fleet):
    status, output = chaos(fleet, "--stock", "--seed", 1, "--faults", 1, "--only", "switchover")

    assert status == 1 and "writes were lost in a switchover" in output, output
