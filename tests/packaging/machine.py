"""A root that is booted, with its own systemd and a network of nothing but loopback."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from containers import children
from fleet import TIMEOUT_S, wait_for
from roots import Root


def until(root: Root, condition: str, timeout_s: float = TIMEOUT_S) -> None:
    """Waits for a shell command to succeed."""
    root.run(f"until {condition}; do ((SECONDS < {timeout_s:.0f})); sleep 0.3; done")


@contextmanager
def control_groups() -> Iterator[list[Path]]:
    """New ones below this process's own, in each hierarchy that systemd manages, so that it touches no other."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    mounts = {"name=systemd": "/systemd", "": "/unified"} if "name=systemd" in own else {"": ""}
    made = [Path(f"/sys/fs/cgroup{mount}{own[name]}/picket-test-{os.getpid()}") for name, mount in mounts.items()]
    for group in made:
        group.mkdir()
    try:
        yield made
    finally:
        for group in made:
            for directory, _, _ in os.walk(group, topdown=False):
                os.rmdir(directory)


@contextmanager
def booted(root: Root) -> Iterator[Root]:
    """Meanwhile the root's commands run inside the machine."""
    # Files are handed in through /tmp, so that stays on the disk.
    environment = {**os.environ, "SYSTEMD_NSPAWN_TMPFS_TMP": "0", "SYSTEMD_NSPAWN_LOCK": "0"}
    with control_groups() as groups, root.log_path.with_suffix(".console").open("w") as console:
        join = "".join(f"echo $$ >{group}/cgroup.procs; " for group in groups)
        nspawn = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", join + 'mount -t tmpfs run /run; exec "$@"', "sh",
             "systemd-nspawn", "--boot", "--directory", root.path, "--private-network", "--register=no", "--keep-unit",
             "--link-journal=no", "--resolv-conf=off", "--console=passive"],
            stdin=subprocess.DEVNULL, stdout=console, stderr=console, env=environment)
        outside = root.entry
        try:
            init = wait_for(lambda: [pid for pid in children(nspawn.pid)
                                     if Path(f"/proc/{pid}/comm").read_text() == "systemd\n"], "systemd to start")[0]
            root.entry = ["nsenter", "--all", f"--target={init}"]
            until(root, "[[ $(systemctl is-system-running) =~ running|degraded ]]")
            try:
                yield root
            finally:
                root.run("journalctl --no-pager --lines 400")
        finally:
            root.entry = outside
            nspawn.send_signal(signal.SIGTERM)
            nspawn.wait(3 * TIMEOUT_S)
