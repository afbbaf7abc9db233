"""Runs the same faults against Picket and against stock Sentinel, each run on a new fleet, and prints both."""

import argparse
import json
import math
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Optional

from fleet import PICKET, STOCK

from . import bed, cluster, failover, safety, shapes
from .row import PATIENCE_S, Row, Unfinished

ROWS = {row.name: row for row in [*failover.ROWS, *safety.ROWS, *shapes.ROWS, *cluster.ROWS]}

COLUMNS = ["Case", "Stock median", "Stock p99", "Picket median", "Picket p99", "Ratio", "Target"]
WIDTHS = [max(len(row.title) for row in ROWS.values()), 13, 13, 13, 13, 7, 18]

# None is a run that did not finish.
Samples = list[Optional[float]]


def run_once(name: str, kind: str, options: argparse.Namespace) -> Optional[float]:
    with bed.new_fleet(options) as fleet:
        try:
            return ROWS[name].measure(fleet, kind)
        except Unfinished:
            if kind == PICKET:
                print(f"A run of {name} did not finish:\n{fleet.logs(30)}", file=sys.stderr)
            return None


def collect(row: Row, kind: str, options: argparse.Namespace) -> Samples:
    """Each run that overlaps has a process of its own, so that they do not share an interpreter lock."""
    workers = options.overlap if kind in row.overlapping else 1
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(run_once, *zip(*[(row.name, kind, options)] * options.runs)))


def summarize(row: Row, samples: Samples) -> tuple[float, float]:
    """The median, and the 99th percentile towards the bad end by nearest rank. Unfinished runs are the worst."""
    worst = -math.inf if row.more_is_better else math.inf
    ordered = sorted((worst if sample is None else sample for sample in samples), reverse=row.more_is_better)
    return statistics.median(ordered), ordered[math.ceil(0.99 * len(ordered)) - 1]


def figure(row: Row, value: float) -> str:
    return "unfinished" if math.isinf(value) else f"{value:,.{int(value < 100 and row.unit != '')}f} {row.unit}".strip()


def judge(row: Row, stock: Samples, picket: Samples) -> tuple[list[str], bool]:
    """The row's cells, and whether it meets its target. Every run of Picket has to finish."""
    theirs, ours = summarize(row, stock), summarize(row, picket)
    more, less = (ours[0], theirs[0]) if row.more_is_better else (theirs[0], ours[0])
    ratio = abs(more / less) if less else math.inf
    met, target = None not in picket, ""
    if row.ratio is not None:
        met, target = met and ratio >= row.ratio, f"{row.ratio:g}x"
    if row.at_most is not None:
        judged = max(sample or 0 for sample in picket) if row.every_run else ours[0]
        met, target = met and judged <= row.at_most, figure(row, row.at_most)
    return [row.title, *(figure(row, value) for value in theirs + ours),
            f"{ratio:.{1 if ratio < 100 else 0}f}x" if 0 < ratio < math.inf else "",
            f"{target} {'met' if met else 'MISSED'}" if target or not met else ""], met


def print_line(cells: list[str]) -> None:
    padded = [cells[0].ljust(WIDTHS[0])] + [cell.rjust(width) for cell, width in zip(cells[1:], WIDTHS[1:])]
    print(f"| {' | '.join(padded)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {row.name:16} {row.title}" for row in ROWS.values()))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("--runs", type=bed.positive, default=20, help="per row and kind (default 20)")
    parser.add_argument("--overlap", type=bed.positive, default=10, help="slow runs at a time (default 10)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run's figure here")
    bed.add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is called {', '.join(sorted(unknown))}: see --help")
    is_valkey = "valkey" in (options.servers / "redis-sentinel").resolve().name
    left_out = [name for name in options.rows or ROWS if ROWS[name].needs_valkey and not is_valkey]
    if options.rows and left_out:
        parser.error(f"{', '.join(left_out)} needs --servers with Valkey 9, which tests/other-servers fetches")

    print(f"{bed.describe(options)}\n{options.runs} runs each; one with no outcome in {PATIENCE_S:g} s is unfinished\n")
    print_line(COLUMNS)
    print_line(["-" * width for width in WIDTHS])
    samples: dict[str, dict[str, Samples]] = {}
    all_met = True
    for name in options.rows or [name for name in ROWS if name not in left_out]:
        samples[name] = {kind: collect(ROWS[name], kind, options) for kind in (STOCK, PICKET)}
        cells, met = judge(ROWS[name], samples[name][STOCK], samples[name][PICKET])
        print_line(cells)
        all_met &= met
        if options.json:
            options.json.write_text(json.dumps(samples, indent=1))
    print()
    for name in left_out:
        print(f"{name}: not run, because it needs --servers with Valkey 9")
    for name, kinds in samples.items():
        for kind, figures in kinds.items():
            if None in figures:
                print(f"{name}: {figures.count(None)} of {len(figures)} {kind} runs were unfinished")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
