"""An HTTP server that stands for a webhook's receiver."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_to_bytes

from ferryman.transports import Record


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: bytes
    port: int
    at: float
    status: int | None = None

    @property
    def key(self):
        return unquote_to_bytes(self.headers.get("ce-subject", "")).decode()

    def record(self):
        text = {name: unquote_to_bytes(value).decode() for name, value in self.headers.items()}
        return Record(
            text["ce-fmtopic"],
            self.key.encode(),
            None if "ce-fmtombstone" in text else self.body,
            [(name, value.encode()) for name, value in text.items()],
            None,
            message_id=text["ce-id"],
            source=text["ce-source"],
            type=text["ce-type"],
            content_type=text.get("content-type"),
            correlation_id=text.get("ce-correlationid"),
        )


class Receiver(ThreadingHTTPServer):
    """`answer(call)` gives a status, or a status with headers and a body, or "trickle" or "drop"."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.answer = lambda call: 204
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def taken(self):
        return [call for call in self.calls if call.status and call.status < 300]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, self.path, headers, body, self.client_address[1], time.monotonic())
        self.server.calls.append(call)
        answer = self.server.answer(call)
        if isinstance(answer, str):
            self.close_connection = True
            with suppress(OSError):
                while answer == "trickle":
                    self.wfile.write(b"H")
                    time.sleep(0.05)
            return
        call.status, headers, body = (answer, {}, b"") if isinstance(answer, int) else answer
        self.send_response(call.status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_DELETE = do_GET = do_POST

    def log_message(self, *_):
        pass
