"""A client of a Picket's HTTP port."""

import base64
import http.client
import json
import re
import ssl
from typing import Any, Optional

from .tls import Certificates
from .waiting import TIMEOUT_S

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Web:
    """Give `setting` to the supervisor. `login` is a user and a password, joined by a colon."""

    def __init__(self, port: int, tls: Optional[Certificates] = None) -> None:
        self.address = ("127.0.0.1", port)
        self.setting = f"sentinel http-port {port}"
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/"
        self.tls = tls
        self.login: Optional[str] = None

    def connect(self) -> http.client.HTTPConnection:
        if not self.tls:
            return http.client.HTTPConnection(*self.address, timeout=TIMEOUT_S)
        context = ssl.create_default_context(cafile=self.tls.ca)
        context.load_cert_chain(self.tls.cert, self.tls.key)
        return http.client.HTTPSConnection(*self.address, timeout=TIMEOUT_S, context=context)

    def open(self, path: str, method: str = "GET", body: Optional[bytes] = None,
             **headers: str) -> http.client.HTTPResponse:
        """On a connection of its own, which closes with the response."""
        if self.login:
            headers["Authorization"] = "Basic " + base64.b64encode(self.login.encode()).decode()
        connection = self.connect()
        connection.request(method, path, body, {"Connection": "close", **headers})
        return connection.getresponse()

    def status(self, path: str, **options: Any) -> int:
        with self.open(path, **options) as response:
            return response.status

    def text(self, path: str, status: int = 200, **options: Any) -> str:
        with self.open(path, **options) as response:
            text = response.read().decode()
        assert response.status == status, f"{path} gave {response.status}: {text}"
        return text

    def report(self, name: str) -> Any:
        return json.loads(self.text(f"/api/v1/{name}"))

    def metric(self, name: str, **labels: str) -> list[float]:
        """The values of the samples that have those labels."""
        def unescape(text: str) -> str:
            return re.sub(r"\\(.)", lambda match: match[1].replace("n", "\n"), text)

        samples = filter(None, map(SAMPLE.fullmatch, self.text("/metrics").split("\n")))
        return [float(sample[3]) for sample in samples if sample[1] == name
                and set(labels.items()) <= {(key, unescape(text)) for key, text in LABEL.findall(sample[2] or "")}]


def next_event(stream: http.client.HTTPResponse, name: str) -> Any:
    """Reads an event stream up to that event."""
    for line in stream:
        if line.startswith(b"data: ") and (event := json.loads(line[6:])).get("event") == name:
            return event
    raise EOFError(f"the stream ended before {name}")
