"""A throwaway certificate authority and one certificate that serves both ends of a link."""

import subprocess
from pathlib import Path
from typing import Any, Optional


class Certificates:
    def __init__(self, directory: Path, names: str = "DNS:localhost,IP:127.0.0.1,IP:::1", *,
                 issuer: Optional["Certificates"] = None, days: int = 30) -> None:
        """With an issuer, its authority signs the certificate, and no new one is made."""
        directory.mkdir(parents=True, exist_ok=True)
        self.ca: Path = issuer.ca if issuer else directory / "ca.crt"
        self.ca_key: Path = issuer.ca_key if issuer else directory / "ca.key"
        self.cert, self.key = directory / "fleet.crt", directory / "fleet.key"
        if not issuer:
            _request("-subj", "/CN=Picket test CA", "-keyout", self.ca_key, "-out", self.ca)
        _request("-subj", "/CN=fleet", "-keyout", self.key, "-out", self.cert, "-CA", self.ca, "-CAkey", self.ca_key,
                 "-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}", days=days)

    def config(self, port: int) -> list[str]:
        """Lines that make a data node or a supervisor speak nothing but TLS."""
        return ["port 0", f"tls-port {port}", "tls-replication yes", f'tls-cert-file "{self.cert}"',
                f'tls-key-file "{self.key}"', f'tls-ca-cert-file "{self.ca}"']

    def client_options(self) -> dict[str, Any]:
        """Arguments for redis-py."""
        return {"ssl_ca_certs": str(self.ca), "ssl_certfile": str(self.cert), "ssl_keyfile": str(self.key)}


def _request(*arguments: object, days: int = 30) -> None:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-days", str(days), *map(str, arguments)], check=True, capture_output=True)
