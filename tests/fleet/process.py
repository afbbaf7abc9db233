"""One child process: its log, its signals, and whether it ended as it should."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

from .waiting import TIMEOUT_S, wait_for

SANITIZER_OPTIONS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:exitcode=99"}
SANITIZER_REPORT = re.compile(r"^.*(?:(?:ERROR|SUMMARY): \w+Sanitizer|: runtime error: ).*$", re.MULTILINE)

# The parent-death signal fires when the *thread* that forked ends, so one long-lived thread forks them all.
_spawner = ThreadPoolExecutor(max_workers=1)
# It starts now, because a thread inherits the network namespace of the one that starts it.
_spawner.submit(int).result()


@dataclass(frozen=True)
class Host:
    """Where a process runs: the address that it listens on, and optionally the path of a network namespace."""

    address: str = "127.0.0.1"
    namespace: Optional[str] = None

    def command(self, argv: Sequence[str]) -> list[str]:
        return ["nsenter", f"--net={self.namespace}", *argv] if self.namespace else list(argv)


class Process:
    """`argv` and `env` may be changed before any start. Standard output and error go to one log."""

    def __init__(self, name: str, directory: Path, argv: Sequence[object], host: Host = Host()) -> None:
        self.name = name
        self.directory = directory
        self.argv = [str(word) for word in argv]
        self.host = host
        self.env = dict(SANITIZER_OPTIONS)
        self.log_path = directory / "output.log"
        self.must_stop_cleanly = False
        self.frozen = False
        self._child: Optional[subprocess.Popen[bytes]] = None
        self._exit_expected = False
        self._faults: list[str] = []
        directory.mkdir(parents=True, exist_ok=True)

    def __repr__(self) -> str:
        return self.name

    @property
    def pid(self) -> int:
        assert self._child, f"{self} was never started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def responsive(self) -> bool:
        return self.running and not self.frozen

    def spawn(self) -> None:
        """Starts the process without waiting for it to be ready."""
        assert not self.running, f"{self} is already running"
        self._note_unexpected_exit()
        argv = self.host.command(["setpriv", "--pdeathsig", "KILL", *self.argv])
        with self.log_path.open("ab") as log:
            self._child = _spawner.submit(lambda: subprocess.Popen(
                argv, cwd=self.directory, env={**os.environ, **self.env}, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True)).result()
        self._exit_expected = self.frozen = False

    def signal(self, number: int) -> float:
        """Returns the monotonic time just before the signal was sent."""
        assert self.running, f"{self} is not running"
        now = time.monotonic()
        os.kill(self.pid, number)
        return now

    def kill(self) -> float:
        """kill -9. Returns the time of the signal, once the process is gone."""
        now = self.signal(signal.SIGKILL)
        self.wait_exit()
        return now

    def freeze(self) -> float:
        self.frozen = True
        return self.signal(signal.SIGSTOP)

    def thaw(self) -> float:
        self.frozen = False
        return self.signal(signal.SIGCONT)

    def stop(self) -> None:
        """SIGTERM, which must end in exit status 0."""
        self.thaw()
        self.signal(signal.SIGTERM)
        status = self.wait_exit()
        assert status == 0, f"{self} answered SIGTERM with exit status {status}"

    def wait_exit(self, timeout_s: float = TIMEOUT_S) -> int:
        """Returns the exit status. An exit that nobody waited for is reported as a fault by close()."""
        assert self._child, f"{self} was never started"
        status = self._child.wait(timeout_s)
        self._exit_expected = True
        return status

    def log(self) -> str:
        """The output of every run so far."""
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def wait_for_log(self, pattern: str, timeout_s: float = TIMEOUT_S) -> re.Match[str]:
        return wait_for(lambda: re.search(pattern, self.log(), re.MULTILINE), f"{pattern!r} from {self}", timeout_s)

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def anonymous_kib(self) -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("RssAnon:")[1].split()[0])

    def cpu_s(self) -> float:
        """User and system time of all threads."""
        return time.clock_gettime(~self.pid << 3 | 2)  # as clock_getcpuclockid(3) makes it, which Python lacks

    def close(self) -> list[str]:
        """Ends the process and returns its faults: unexpected exits, an unclean stop, sanitizer reports."""
        self._note_unexpected_exit()
        if self.running and self.must_stop_cleanly:
            try:
                self.stop()
            except (AssertionError, subprocess.TimeoutExpired) as error:
                self._faults.append(f"{self} did not stop cleanly: {error}")
        if self.running:
            self.kill()
        return self._faults + [f"{self}: {line}" for line in SANITIZER_REPORT.findall(self.log())]

    def _note_unexpected_exit(self) -> None:
        if self._child and not self.running and not self._exit_expected:
            self._faults.append(f"{self} exited by itself with status {self.wait_exit()}")
