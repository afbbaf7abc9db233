"""Runs picketctl against a supervisor."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from .process import SANITIZER_OPTIONS
from .servers import Server
from .waiting import TIMEOUT_S


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


class Ctl:
    """Calling it fails unless picketctl exits with `status`; None accepts any of picketctl's own."""

    def __init__(self, program: Path, server: Server, timeout_s: float = TIMEOUT_S / 2) -> None:
        self.server = server
        self.argv = [str(program), "-h", server.host.address, "-p", str(server.port), "-t", str(timeout_s)]
        if server.tls:
            self.argv += ["--tls", f"--cacert={server.tls.ca}", f"--cert={server.tls.cert}", f"--key={server.tls.key}"]

    def environment(self) -> dict[str, str]:
        return {**os.environ, **SANITIZER_OPTIONS, "REDISCLI_AUTH": self.server.password or ""}

    def __call__(self, *words: object, status: Optional[int] = 0, stdin: str = "") -> Outcome:
        done = subprocess.run([*self.argv, *map(str, words)], input=stdin, capture_output=True, text=True,
                              errors="surrogateescape", env=self.environment(), timeout=2 * TIMEOUT_S)
        assert done.returncode in (range(7) if status is None else [status]), (
            f"picketctl {words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return Outcome(done.returncode, done.stdout, done.stderr)

    def json(self, *words: object, status: Optional[int] = 0) -> Any:
        return json.loads(self(*words, "--json", status=status).out)
