"""Measures Picket beside Sentinel on large fleets, and prints both with the ratio."""

import argparse
import math
import statistics
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Optional

from . import bed, scenes
from .estate import Estate

CONDA = Path.home() / ".cache/picket/servers"
COLUMNS = ["Best stock", "Picket median", "Picket worst", "Ratio", "Target"]


@dataclass(frozen=True)
class Line:
    figure: str
    title: str
    unit: str = "ms"
    more_is_better: bool = False
    ratio: Optional[float] = None
    at_most: Optional[float] = None


@dataclass(frozen=True)
class Case:
    name: str
    groups: int
    scene: Callable[[Estate, Path], scenes.Figures]
    lines: list[Line]
    with_stock: bool = True
    tls: bool = False


def idle(groups: int, judged: bool = False) -> Case:
    return Case(f"idle-{groups}", groups, scenes.idle, [
        Line("cpu", "Idle: CPU of one supervisor", "%", ratio=2 if judged else None),
        Line("memory", "Idle: its anonymous memory", "MiB", ratio=2 if judged else None),
        Line("start", "Start until every replica and peer is known", ratio=5 if judged else None),
    ], with_stock=groups <= 100)


def loss(groups: int, freeze: bool = False, **target: float) -> Case:
    title = "All primaries freeze: last one back, past down-after" if freeze else \
        "All primaries and a supervisor die: last one back"
    return Case(f"{'freeze' if freeze else 'loss'}-{groups}", groups, partial(scenes.lose_primaries, freeze=freeze), [
        Line("last", title, ratio=target.get("ratio"), at_most=target.get("at_most")),
        Line("back", "  groups back within 30 s", "", more_is_better=True),
        Line("cpu", "  CPU time of one supervisor until then"),
    ], with_stock=groups <= 500)


def interfaces(groups: int) -> Case:
    return Case(f"interfaces-{groups}", groups, scenes.interfaces, [
        Line("monitor", "SENTINEL MONITOR of all, pipelined"), Line("masters", "SENTINEL MASTERS"),
        Line("info", "INFO"), Line("save", "SENTINEL FLUSHCONFIG"), Line("restart", "Start until the first PONG"),
        Line("metrics", "/metrics"), Line("api", "/api/v1/status"),
        Line("picketctl", "picketctl status", at_most=50 if groups == 1 else 500),
    ])


PER_SECOND = "k/CPU-s"
CASES = {case.name: case for case in [
    interfaces(1),
    Case("subscribers", 1, scenes.audience, [
        Line("memory", f"Memory for each of {scenes.SUBSCRIBERS:,} subscribers", "KiB", ratio=2),
        Line("spread", "+switch-master from the first of them to the last", ratio=1),
        Line("failover", "The crash failover meanwhile"),
    ]),
    idle(10), loss(10),
    idle(100, judged=True),
    Case("lookups", 100, scenes.lookups, [
        Line("pipelined", "Pipelined address lookups", PER_SECOND, more_is_better=True, ratio=2),
        Line("replicas", "Pipelined SENTINEL REPLICAS", PER_SECOND, more_is_better=True, ratio=2),
        Line("unpipelined", "Unpipelined address lookups", PER_SECOND, more_is_better=True, ratio=1),
    ]),
    loss(100, ratio=20), loss(100, freeze=True, ratio=10),
    Case("tls-storm", 100, scenes.tls_storm, [
        Line("time", "TLS: every link dropped, until all are back"), Line("cpu", "  CPU time of the supervisor"),
    ], tls=True),
    loss(500, at_most=2000),
    idle(1000), interfaces(1000), loss(1000, at_most=4000),
]}


def shown(line: Line, value: Optional[float]) -> str:
    if value is None or math.isinf(value):
        return "" if value is None else "unfinished"
    return f"{value:,.{0 if value >= 100 or not line.unit else 1 if value >= 10 else 2}f} {line.unit}".strip()


def print_line(case: Case, line: Line, stocks: list[list[scenes.Figures]], picket: list[scenes.Figures]) -> bool:
    """Stock's figure is that of the best of its kinds."""
    best, worst = (max, min) if line.more_is_better else (min, max)
    medians = [statistics.median(run[line.figure] for run in runs) for runs in stocks if line.figure in runs[0]]
    theirs = best(medians) if medians else None
    ours = statistics.median(run[line.figure] for run in picket)
    ratio = math.nan if not theirs or not ours else ours / theirs if line.more_is_better else theirs / ours
    ours_worst = worst(run[line.figure] for run in picket)
    met = math.isfinite(ours_worst) and (line.at_most is None or ours_worst <= line.at_most) \
        and (line.ratio is None or theirs is None or ratio >= line.ratio)
    target = f"{line.ratio:g}x" if line.ratio and theirs else shown(line, line.at_most)
    verdict = f"{target} {'met' if met else 'MISSED'}" if target or not met else ""
    cells = [shown(line, theirs), shown(line, ours), shown(line, ours_worst),
             f"{ratio:.1f}x" if math.isfinite(ratio) else "", verdict]
    print(f"| {line.title:52} | {case.groups:6} | {' | '.join(cell.rjust(15) for cell in cells)} |", flush=True)
    return met


def run(cases: list[Case], options: argparse.Namespace) -> bool:
    """The cases are of one size, and share their nodes."""
    all_met = True
    with bed.new_fleet(options) as fleet:
        if cases[0].tls:
            fleet.use_tls()
        estate = Estate(fleet, cases[0].groups)
        for case in cases:
            stocks = [[case.scene(estate, program) for _ in range(options.stock_runs)]
                      for program in options.stock if case.with_stock]
            picket = [case.scene(estate, fleet.programs.picket) for _ in range(options.runs)]
            all_met &= all([print_line(case, line, stocks, picket) for line in case.lines])
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/bench/scale", description=__doc__, epilog=f"cases: {' '.join(CASES)}")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--runs", type=bed.positive, default=3, help="of Picket (default 3)")
    parser.add_argument("--stock-runs", type=bed.positive, default=1, help="of each Sentinel (default 1)")
    parser.add_argument("--stock", type=Path, nargs="*", metavar="PROGRAM",
                        default=[CONDA / name / "bin/redis-sentinel" for name in ("redis-8", "valkey-9")],
                        help="default: Redis 8 and Valkey 9, which tests/other-servers fetches")
    bed.add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case is called {', '.join(sorted(unknown))}: see --help")
    if missing := [program for program in options.stock if not program.exists()]:
        parser.error(f"{missing[0]} is missing: run tests/other-servers first, or give --stock")

    print(f"{bed.describe(options, options.stock)}\n")
    print(f"| {'Case':52} | Groups | {' | '.join(each.rjust(15) for each in COLUMNS)} |")
    print(f"| {'-' * 52} | ------ |{(' ' + '-' * 15 + ' |') * len(COLUMNS)}")
    batches: dict[tuple[int, bool], list[Case]] = {}
    for name in options.cases or CASES:
        batches.setdefault((CASES[name].groups, CASES[name].tls), []).append(CASES[name])
    return 0 if all([run(cases, options) for cases in batches.values()]) else 1


if __name__ == "__main__":
    sys.exit(main())
