"""A throwaway certificate authority and one certificate that serves both ends of a link."""

import subprocess
from pathlib import Path
from typing import Any


class Certificates:
    def __init__(self, directory: Path, names: str = "DNS:localhost,IP:127.0.0.1,IP:::1") -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.ca, self.ca_key = directory / "ca.crt", directory / "ca.key"
        self.cert, self.key = directory / "fleet.crt", directory / "fleet.key"
        _request("-subj", "/CN=Picket test CA", "-keyout", self.ca_key, "-out", self.ca)
        _request("-subj", "/CN=fleet", "-keyout", self.key, "-out", self.cert, "-CA", self.ca, "-CAkey", self.ca_key,
                 "-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}")

    def config(self, port: int) -> list[str]:
        """Lines that make a data node or a supervisor speak nothing but TLS."""
        return ["port 0", f"tls-port {port}", "tls-replication yes", f'tls-cert-file "{self.cert}"',
                f'tls-key-file "{self.key}"', f'tls-ca-cert-file "{self.ca}"']

    def client_options(self) -> dict[str, Any]:
        """Arguments for redis-py."""
        return {"ssl_ca_certs": str(self.ca), "ssl_certfile": str(self.cert), "ssl_keyfile": str(self.key)}


def _request(*arguments: object) -> None:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-days", "30", *map(str, arguments)], check=True, capture_output=True)
