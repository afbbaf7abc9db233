"""The stages of tests/run.

End-to-end tests mostly wait and everything else mostly computes, so the two kinds run side by side, each in order,
with the computing at a low priority.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Optional
from xml.etree import ElementTree

BUILD = Path("build")
CORES = len(os.sched_getaffinity(0))
SANITIZERS = "-Db_sanitize=address,undefined"
SANITIZER_ENV = {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}

# What each directory may not include. election/ also stays clear of the system's I/O.
FORBIDDEN_INCLUDES = {
    "base": '"(net|election|conf|notify|probe|sentinel)/',
    "net": '"(election|conf|notify|probe|sentinel)/',
    "election": r'"(net|conf|notify|probe|sentinel)/|<(ev|fcntl|pthread|time|unistd|sys/socket)\.h>',
    "conf": '"sentinel/',
    "notify": '"sentinel/',
    "probe": '"sentinel/',
}


@dataclass
class Stage:
    name: str
    summary: str
    action: Callable[["Stage"], None]
    needs: Optional["Stage"] = None
    waits: bool = False
    passed: int = 0
    failed: int = 0
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def log_path(self) -> Path:
        return BUILD / "logs" / f"{self.name}.log"

    def note(self, text: str) -> None:
        with self.log_path.open("a") as log:
            print(text, file=log)

    def run(self, *argv: object, env: Optional[dict[str, str]] = None) -> bool:
        command = ([] if self.waits else ["nice"]) + [str(word) for word in argv]
        with self.log_path.open("a") as log:
            return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                  env={**os.environ, **SANITIZER_ENV, **(env or {})}).returncode == 0

    def count(self, passed: bool) -> None:
        self.passed += passed
        self.failed += not passed

    def count_suite(self, succeeded: bool, total: int, failed: int) -> None:
        """A suite that ran nothing, or failed without naming a test, counts as one failure."""
        self.passed += total - failed
        self.failed += failed or int(not succeeded or total == 0)


def sources(*patterns: str) -> list[Path]:
    listing = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard", *patterns], text=True)
    return [Path(name) for name in listing.split("\0") if Path(name).is_file()]


def lint(stage: Stage) -> None:
    scripts = [path for path in sources() if re.match(rb"#!.*\b(ba)?sh\b", path.read_bytes()[:40])]
    typed = sources("*.py", ":!tests/e2e", ":!tests/sim", ":!tests/unit")
    stage.count(stage.run("clang-format-22", "--dry-run", "--Werror", *sources("*.c", "*.h")))
    stage.count(stage.run("flake8"))
    stage.count(stage.run("mypy", *typed))
    stage.count(stage.run("shellcheck", *scripts))
    wrong = [f"{path}: {line} points against the layers"
             for layer, pattern in FORBIDDEN_INCLUDES.items() for path in sources(f"{layer}/*.[ch]")
             for line in path.read_text().splitlines() if re.match(f"#include ({pattern})", line)]
    stage.note("\n".join(wrong))
    stage.count(not wrong)


def configure(stage: Stage, name: str, *options: str, env: Optional[dict[str, str]] = None) -> bool:
    again = ["--reconfigure"] if (BUILD / name / "build.ninja").exists() else []
    return stage.run("meson", "setup", *again, BUILD / name, "-Dtests=true", "-Dwerror=true", *options, env=env)


def build(stage: Stage, name: str, *options: str) -> None:
    compiler = subprocess.check_output("deploy/compiler", text=True).strip()
    stage.count(configure(stage, name, *options, env={"CC": compiler})
                and stage.run("ninja", "-C", BUILD / name, "-j", CORES, "-k", 0))


def configure_clang(stage: Stage) -> None:
    stage.count(configure(stage, "fuzz", "-Dfuzz=true", SANITIZERS, "-Db_lundef=false", "-Doptimization=1",
                          env={"CC": "clang-22"}))


def tidy(stage: Stage) -> None:
    # A file that is compiled into several programs is checked once.
    commands = {entry["file"]: entry for entry in json.loads((BUILD / "fuzz/compile_commands.json").read_text())[::-1]}
    (BUILD / "tidy").mkdir(exist_ok=True)
    (BUILD / "tidy/compile_commands.json").write_text(json.dumps(list(commands.values())))
    with ThreadPoolExecutor(CORES) as pool:
        results = list(pool.map(lambda path: stage.run("clang-tidy-22", "-p", BUILD / "tidy", "--quiet", path),
                                sources("*.c")))
    stage.count(all(results))


def meson_suite(stage: Stage, name: str, suite: str) -> None:
    """Counts each test of a Check program, and any other program as one."""
    results = BUILD / name / "meson-logs" / f"{suite}.json"
    results.unlink(missing_ok=True)
    succeeded = stage.run("meson", "test", "-C", BUILD / name, "--suite", suite, "--logbase", suite,
                          "--print-errorlogs", "--num-processes", CORES, "--timeout-multiplier", 3)
    total = failed = 0
    for line in results.read_text().splitlines() if results.exists() else []:
        result = json.loads(line)
        checks = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", result.get("stdout", ""))
        total += int(checks[1]) if checks else 1
        if result["result"] != "OK":
            failed += max(1, int(checks[2]) + int(checks[3]) if checks else 0)
    stage.count_suite(succeeded, total, failed)


def e2e(stage: Stage, name: str, options: argparse.Namespace) -> None:
    results = BUILD / name / "e2e.xml"
    for servers in options.servers or ["/usr/bin"]:
        results.unlink(missing_ok=True)
        stage.note(f"Servers from {servers}")
        succeeded = stage.run(sys.executable, "-m", "pytest", "tests/e2e", "-q", "-n", options.workers, "-k", options.k,
                              "--durations=10", f"--junitxml={results}", f"--servers={servers}",
                              f"--picket={BUILD / name / 'sentinel/picket'}")
        cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
        failed = sum(case.find("failure") is not None or case.find("error") is not None for case in cases)
        stage.count_suite(succeeded, len(cases), failed)


def all_stages(options: argparse.Namespace) -> list[Stage]:
    """In the order that they start: the builds come first, to get the end-to-end tests going."""
    release = Stage("build", "release build, warnings as errors", lambda s: build(s, "release"))
    asan = Stage("build-asan", "build with ASan and UBSan",
                 lambda s: build(s, "asan", SANITIZERS, "-Doptimization=1", "-Ddebug=true"))
    clang = Stage("configure-clang", "clang's build directory, for tidy and fuzz", configure_clang)
    return [
        release,
        Stage("e2e", "pytest with real servers", lambda s: e2e(s, "release", options), release, waits=True),
        asan,
        Stage("e2e-asan", "the same under the sanitizers", lambda s: e2e(s, "asan", options), asan, waits=True),
        Stage("lint", "clang-format, flake8, mypy, shellcheck, the direction of includes", lint),
        Stage("unit", "the Check suites", lambda s: meson_suite(s, "release", "unit"), release),
        Stage("unit-asan", "the same under the sanitizers", lambda s: meson_suite(s, "asan", "unit"), asan),
        Stage("sim", "the seeded simulator", lambda s: meson_suite(s, "release", "sim"), release),
        Stage("sim-asan", "the same under the sanitizers", lambda s: meson_suite(s, "asan", "sim"), asan),
        clang,
        Stage("fuzz", "a short seeded run of each fuzz target", lambda s: meson_suite(s, "fuzz", "fuzz"), clang),
        Stage("tidy", "clang-tidy and clang's warnings", tidy, clang),
    ]


def run_in_order(stages: list[Stage]) -> None:
    for stage in stages:
        if stage.needs:
            stage.needs.done.wait()
        started = time.monotonic()
        try:
            if stage.needs and stage.needs.failed:
                raise RuntimeError(f"not run, because {stage.needs.name} failed")
            stage.action(stage)
        except Exception as error:
            stage.note(repr(error))
            stage.count(False)
        log = stage.log_path.read_text(errors="replace") if stage.failed else ""
        print(f"{log}{stage.name:16} {'FAILED' if stage.failed else 'ok':6} {stage.passed:5} of "
              f"{stage.passed + stage.failed:<5} {time.monotonic() - started:4.0f} s   {stage.log_path}", flush=True)
        stage.done.set()


def main() -> int:
    options = argparse.Namespace()
    stages = all_stages(options)
    parser = argparse.ArgumentParser(
        prog="tests/run", formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="stages:\n" + "\n".join(f"  {stage.name:16} {stage.summary}" for stage in stages))
    parser.add_argument("names", nargs="*", metavar="STAGE", help="default: all; the build that one needs is added")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="only the end-to-end tests that match")
    parser.add_argument("--servers", action="append", metavar="DIR", help="take redis-server from here; repeatable")
    parser.add_argument("--workers", type=int, default=min(4 * CORES, 16), help="end-to-end tests to run at once")
    parser.parse_args(namespace=options)
    if unknown := set(options.names) - {stage.name for stage in stages}:
        parser.error(f"no stage is called {', '.join(sorted(unknown))}: see --help")
    if options.names:
        needed = [stage.needs.name for stage in stages if stage.name in options.names and stage.needs]
        stages = [stage for stage in stages if stage.name in options.names + needed]

    shutil.rmtree(BUILD / "logs", ignore_errors=True)
    (BUILD / "logs").mkdir(parents=True)
    waiting = threading.Thread(target=run_in_order, args=([stage for stage in stages if stage.waits],), daemon=True)
    waiting.start()
    run_in_order([stage for stage in stages if not stage.waits])
    waiting.join()
    failed = sum(stage.failed for stage in stages)
    print(f"{sum(stage.passed for stage in stages)} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
