#!/usr/bin/python3
"""Shows that the simulator's checks can fail: each bug below is planted in a copy of one file of the core, and the
check that it names must catch it."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 20000

Bug = namedtuple("Bug", "name check file sound broken")
BUGS = [
    Bug("a vote is granted before it is saved", "saved-vote", "ballot.c",
        "group->ballot.save = save_request(group->supervisor, group);",
        "group->ballot.save = 1; save_request(group->supervisor, group); ballot_advance(group);"),
    Bug("a voter ignores its lease", "lease", "ballot.c",
        "return *wait_ms || group->failover.phase != PHASE_IDLE", "return group->failover.phase != PHASE_IDLE"),
    Bug("a leader ignores the end of its leases", "lease", "campaign.c",
        "ticket->asked_ms + LEASE_COUNTED_MS", "ticket->asked_ms + 100 * LEASE_COUNTED_MS"),
    Bug("the majority is one too few", "majority", "member.c", "strength.voters / 2 + 1", "strength.voters / 2"),
    Bug("a voter votes twice in an epoch", "one-leader", "ballot.c",
        "question->epoch <= ballot->epoch", "question->epoch < ballot->epoch"),
    Bug("an older configuration is believed", "announcements", "gossip.c",
        "hello->config_epoch > ours", "hello->config_epoch != ours"),
    Bug("a switchover does not wait for its target", "switchover", "handover.c",
        "target->info.offset >= failover->goal_offset", "true"),
    Bug("the replica that is furthest on is ignored", "failover", "choice.c", "survey_donor(&survey, target)",
        "nullptr"),
    Bug("a primary that restarts empty is trusted", "amnesia", "restart.c",
        "else if (findings.holder) {", "else if (false) {"),
    Bug("a deposed primary gets stock's 8 s", "fence", "repair.c",
        "return node->deposed || kinship == KIN_OLDER || kinship == KIN_SIBLING;", "return false;"),
    Bug("a salvage starts one write late", "salvage", "fence.c", "greater(kin.reach, 0)", "greater(kin.reach, 0) + 30"),
    Bug("a dead leader's lease lasts a minute", "stuck", "ballot.c",
        "question->detailed ? LEASE_MS :", "question->detailed ? 60 * LEASE_MS :"),
    Bug("another application's server is taken for ours", "stranger", "repair.c",
        "node->has_outside_follower : node->info.link_up", "false : false"),
    Bug("a member retires another without a majority", "retirement", "roster.c",
        "        propose(group);", "        FOR_EACH_SAFE (member, group->members)"
        " if (member->sdown_ms) { retire(group, member->peer->id); group->roster.number++; }"),
    Bug("a parked node is never brought back", "settling", "repair.c",
        "if (upstream == group->primary)", "if (upstream == group->primary || node_is_parked(node))"),
]


def build(bug, compiler, libraries, directory):
    source = (ROOT / "election" / bug.file).read_text()
    if source.count(bug.sound) != 1:
        sys.exit(f"{bug.name}: election/{bug.file} no longer has exactly one\n    {bug.sound}\n"
                 f"Update the bug in {Path(__file__).name}.")
    copy, program = directory / bug.file, directory / "picket-sim"
    copy.write_text(source.replace(bug.sound, bug.broken))
    # The copy defines every symbol of the original, so the linker leaves that in the library.
    subprocess.run([*shlex.split(compiler), "-std=gnu23", "-D_GNU_SOURCE", "-O1", "-w", f"-I{ROOT}", copy, *libraries,
                    "-o", program], check=True)
    return program


def is_caught(bug, program):
    run = subprocess.run([program, "--seeds", str(SEEDS), "--expect", bug.check], capture_output=True, text=True)
    if run.returncode != 0:
        print(f"NOT CAUGHT: {bug.name}\n{run.stdout[-2000:]}{run.stderr}")
        return False
    print(f"{bug.name}: " + next(line for line in run.stdout.splitlines() if f" fails {bug.check}:" in line))
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cc", default="cc")
    parser.add_argument("libraries", nargs="+", help="the simulator's and the core's, in link order")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        caught = [is_caught(bug, build(bug, arguments.cc, arguments.libraries, Path(directory))) for bug in BUGS]
    return 0 if all(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
