"""Debian 12 roots under build/packaging, in which commands run as they would on a new machine."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Optional

PROJECT = Path(__file__).resolve().parents[2]
WORK = PROJECT / "build/packaging"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# pivot_root rather than chroot, under which the kernel refuses the user namespaces that some tests make.
ENTER = """mount --bind "$0" "$0" && cd "$0" && mount -t proc proc proc && mount --rbind /dev dev &&
mount -t sysfs -o ro sysfs sys && pivot_root . mnt && umount -l mnt && exec "$@" """


def output_of(*argv: object, stdin: Optional[str] = None, cwd: Path = PROJECT) -> str:
    """Standard output and error together. Fails with them unless the status is 0."""
    done = subprocess.run([str(word) for word in argv], input=stdin or "", stdout=subprocess.PIPE, cwd=cwd,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    assert done.returncode == 0, f"status {done.returncode} from {argv[-1]}\n{done.stdout[-6000:]}"
    return done.stdout


def blocks(page: str, heading: str) -> list[str]:
    """The shell blocks in that section of the manual, so that a test runs what the reader is told to."""
    section = (PROJECT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n##")[0]
    return re.findall(r"^```sh\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)


def bootstrap() -> Path:
    """Made once, and then only copied."""
    bare = WORK / "bare"
    if not (bare / "etc/os-release").exists() or (bare / "debootstrap").exists():
        shutil.rmtree(bare, ignore_errors=True)
        WORK.mkdir(parents=True, exist_ok=True)
        output_of("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", bare)
    return bare


class Root:
    """A new copy of the bare root, or of another. It stays afterwards, with a log of every command beside it."""

    def __init__(self, name: str, origin: Optional["Root"] = None) -> None:
        self.path = WORK / name
        self.log_path = WORK / f"{name}.log"
        self.log_path.unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)
        output_of("cp", "-a", origin.path if origin else bootstrap(), self.path)
        self.env = {"PATH": PATH, "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        self.entry = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", ENTER, str(self.path)]
        self.write("/etc/dpkg/dpkg.cfg.d/unsafe-io", "force-unsafe-io\n")
        self.write("/etc/apt/apt.conf.d/yes", 'APT::Get::Assume-Yes "true";\n')
        # debootstrap leaves these to an installer.
        self.write("/etc/hosts", f"127.0.0.1 localhost {os.uname().nodename}\n::1 localhost\n")
        self.write("/etc/apt/sources.list.d/security.list",
                   "deb http://deb.debian.org/debian-security bookworm-security main\n")
        shutil.copy("/etc/resolv.conf", self / "/etc/resolv.conf")
        if authorities := os.environ.get("NODE_EXTRA_CA_CERTS"):
            self.env["NODE_EXTRA_CA_CERTS"] = "/etc/extra-authorities.pem"
            shutil.copy(authorities, self / "/etc/extra-authorities.pem")

    def __truediv__(self, inside: str) -> Path:
        return self.path / inside.lstrip("/")

    def write(self, inside: str, text: str, mode: int = 0o644) -> None:
        (self / inside).parent.mkdir(parents=True, exist_ok=True)
        (self / inside).write_text(text)
        (self / inside).chmod(mode)

    def command(self, script: str, user: str = "root", cwd: str = "/") -> list[str]:
        uid, _, gid = user.partition(":")
        return [*self.entry, "setpriv", f"--reuid={uid}", f"--regid={gid or uid}", "--clear-groups",
                "env", "-i", "-C", cwd, *(f"{name}={value}" for name, value in self.env.items()),
                "bash", "-e", "-o", "pipefail", "-c", script]

    def run(self, script: str, user: str = "root", cwd: str = "/") -> str:
        """Runs a bash script, which fails at its first failing command."""
        with self.log_path.open("a+", errors="replace") as log:
            print(f"$ {script}", file=log, flush=True)
            start = log.tell()
            status = subprocess.call(self.command(script, user, cwd), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            log.seek(start)
            output = log.read()
        assert status == 0, f"status {status} from {script}\n{output[-6000:]}\nSee {self.log_path}"
        return output

    def install(self, *packages: str) -> None:
        self.run(f"apt-get -qq update; apt-get -qq install --no-install-recommends {shlex.join(packages)}")

    def add_checkout(self, inside: str) -> None:
        """A repository of one commit, with the files as they are in this checkout."""
        names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard").split("\0")
        (self / inside).mkdir(parents=True)
        output_of("xargs", "-0", "cp", "--parents", "--preserve=mode", "-t", self / inside,
                  stdin="\0".join(name for name in names if (PROJECT / name).is_file()))
        for words in "init -q", "add -A", "-c user.name=test -c user.email=test@invalid commit -q -m Checkout":
            output_of("git", *words.split(), cwd=self / inside)
