import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import ferryman
from ferryman.operations.flows import find_run


class Flows:
    """A folder of flows in the test's deployment."""

    def __init__(self, shop, folder):
        self.shop, self.folder = shop, folder

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def define(self, steps, *endpoints, head="", **options):
        """The flow "f", which the event "go" triggers. Its first step is on line 5."""
        steps = textwrap.dedent(steps).strip("\n").replace("HERE.", "tests.flows.functions.")
        self.write("f.yaml", f"name: f\ntrigger: go\n{head}\nsteps:\n{steps}\n")
        return self.shop.configure(*endpoints, flows=self.folder, **options)

    def emit(self, event="go", **params):
        with ferryman.database.atomic():
            return ferryman.emit(event, params)

    def run(self, **params):
        """Start a run, and take it as far as it goes right now."""
        (run,) = self.emit(**params)
        return self.advance(run)

    def advance(self, run):
        self.shop.drain()
        return find_run(run)

    def finish(self, run):
        self.shop.drain_until(lambda: find_run(run).job.status in ("done", "failed"))
        return find_run(run)


@pytest.fixture
def flows(shop, tmp_path):
    shop.sql("create table note (id serial primary key, text text)")
    yield Flows(shop, tmp_path)
    ferryman.database.close()


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, dict(self.headers), body))
        answer = self.server.answers.get(self.path.partition("?")[0], (404, b"no such file", {}))
        answer = answer.pop(0) if isinstance(answer, list) else answer
        status, content, headers = (200, answer, {}) if isinstance(answer, bytes) else answer
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts file servers. `answers` has, by path, bytes, or a status with a body and headers, or a list of them."""
    started = []

    def start(answers):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Files)
        server.answers, server.requests, server.url = answers, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()
