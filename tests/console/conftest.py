import threading

import pytest
from werkzeug.serving import make_server

from ferryman.console import application
from tests.console.scenes import Visitor

VARIABLES = ("FERRYMAN_CONSOLE_PASSWORD", "FERRYMAN_ADMINISTRATORS", "FERRYMAN_VIEWERS", "REDIS_URL", "PORT")


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def accounts(monkeypatch):
    monkeypatch.setenv("FERRYMAN_ADMINISTRATORS", "admin:sesame, second:pä:ss")
    monkeypatch.setenv("FERRYMAN_VIEWERS", "viewer:looking")


@pytest.fixture
def visit(shop):
    """Opens the console of the shop as it is configured by then."""
    return lambda auth=None, **options: Visitor(application(shop.settings, **options), auth)


@pytest.fixture
def serve():
    servers = []

    def start(app):
        servers.append(make_server("127.0.0.1", 0, app, threaded=True))
        threading.Thread(target=servers[-1].serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].port}"

    yield start
    for server in servers:
        server.shutdown()
