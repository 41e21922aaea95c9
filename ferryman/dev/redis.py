"""A throw-away Redis server."""

import importlib.util
import socket
import sys
from pathlib import Path

from .errors import NotInstalled
from .ports import HOST
from .process import Process
from .programs import which
from .server import Server

_FAKE = f"""
import sys
from fakeredis import TcpFakeServer

TcpFakeServer.allow_reuse_address = True
TcpFakeServer.request_queue_size = 128
TcpFakeServer(({HOST!r}, int(sys.argv[1]))).serve_forever()
"""


class Redis(Server):
    """Runs `redis-server` if the machine has it, and otherwise fakeredis. It always restarts empty.

    Args:
        fake: Use fakeredis even if there is a real server.
        directory: Where to keep its files. By default they are temporary.
    """

    name = "Redis"

    def __init__(self, *, fake: bool = False, directory: str | Path | None = None) -> None:
        super().__init__(directory=directory)
        self._program = None if fake else which("redis-server")
        self.fake = self._program is None

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def _prepare(self) -> Process:
        if self._program:
            argv = [str(self._program), "--bind", HOST, "--port", str(self.port), "--save", "", "--appendonly", "no"]
        elif importlib.util.find_spec("fakeredis") and importlib.util.find_spec("lupa"):
            argv = [sys.executable, "-c", _FAKE, str(self.port)]
        else:
            raise NotInstalled("Redis is missing. Install redis-server, or Ferryman's `dev` extra for fakeredis.")
        return Process(argv, cwd=self.directory, log=self.log)

    def _is_ready(self) -> bool:
        try:
            with socket.create_connection((HOST, self.port), timeout=5) as connection:
                connection.sendall(b"*1\r\n$4\r\nPING\r\n")
                return connection.recv(16).startswith(b"+PONG")
        except OSError:
            return False
