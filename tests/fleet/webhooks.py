"""An HTTP server that keeps what is posted to it."""

import json
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, Optional

from .tls import Certificates
from .waiting import TIMEOUT_S, wait_for


@dataclass(frozen=True)
class Delivery:
    time: float  # time.monotonic()
    path: str
    headers: dict[str, str]  # names in lower case
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class WebhookReceiver:
    """Replace `respond`, which returns the HTTP status and may block, to play a failing or slow receiver."""

    def __init__(self, port: int, tls: Optional[Certificates] = None) -> None:
        self.port = port
        self.url = f"https://localhost:{port}/" if tls else f"http://127.0.0.1:{port}/"
        self.reply_headers = {"Content-Length": "0"}
        self.deliveries: list[Delivery] = []
        self.respond: Callable[[Delivery], int] = lambda delivery: 200
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                delivery = Delivery(time.monotonic(), self.path, headers, body)
                receiver.deliveries.append(delivery)
                self.send_response(receiver.respond(delivery))
                for name, value in receiver.reply_headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.cert, tls.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def wait(self, containing: str = "", timeout_s: float = TIMEOUT_S) -> Delivery:
        """The first delivery, past or future, whose body has that text."""
        return wait_for(lambda: next((each for each in self.deliveries if containing.encode() in each.body), None),
                        f"a webhook containing {containing!r}", timeout_s)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
