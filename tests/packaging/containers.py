"""Stands in for a container engine: bubblewrap gives a program its mounts, its user and a read-only root.

An image is a directory whose bin/ comes first on the PATH, ahead of this machine's /usr.
"""

import os
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from fleet import TIMEOUT_S, Process

UID = 10001


def children(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def volume(path: Path) -> Path:
    """Root's, and writable through the container's group, as Kubernetes leaves one."""
    path.mkdir(parents=True, exist_ok=True)
    os.chown(path, 0, UID)
    path.chmod(0o2775)
    return path


@dataclass
class Container:
    """The mounts map a path inside to one outside."""

    process: Process
    image: Path
    env: dict[str, str] = field(default_factory=dict)
    writable: dict[str, Path] = field(default_factory=dict)
    read_only: dict[str, Path] = field(default_factory=dict)

    def start(self, argv: Sequence[str]) -> None:
        self.process.argv = self._wrap(argv)
        self.process.must_stop_cleanly = False
        self.process.spawn()

    def execute(self, argv: Sequence[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.process.host.command(self._wrap(argv)), stdin=subprocess.DEVNULL, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=2 * TIMEOUT_S)

    def stop(self) -> None:
        assert self._end(signal.SIGTERM) == 0

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def _end(self, number: int) -> int:
        [bwrap] = children(self.process.pid)
        os.kill(children(bwrap)[0], number)
        return self.process.wait_exit()

    def _wrap(self, argv: Sequence[str]) -> list[str]:
        # bwrap gives up the right to kill another user's process, so a namespace around it ends that with the test.
        words = ("unshare --pid --kill-child --mount-proc "
                 "bwrap --unshare-pid --as-pid-1 --proc /proc --dev /dev --clearenv").split()
        for name in "bin", "lib", "lib64":
            words += ["--symlink", f"usr/{name}", f"/{name}"]
        system = {path: Path(path) for path in ("/usr", "/etc/alternatives", "/etc/ld.so.cache")}
        read_only = {**system, "/image": self.image, **self.read_only}
        for flag, mounts in ("--ro-bind", read_only), ("--bind", self.writable):
            for inside, outside in mounts.items():
                # The directories that bwrap makes by itself are closed to other users.
                words += ["--dir", os.path.dirname(inside), flag, str(outside), inside]
        for name, value in {"PATH": "/image/bin:/usr/bin", **self.env}.items():
            words += ["--setenv", name, value]
        return [*words, "--remount-ro", "/", "--chdir", "/", "/usr/bin/setpriv", f"--reuid={UID}", f"--regid={UID}",
                "--clear-groups", *argv]
