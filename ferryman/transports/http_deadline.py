"""One time limit for a whole HTTP exchange. httpx limits each read alone, so a slow drip would never time out."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self


class Deadline:
    """Cuts the connections of httpx requests when the time is up, wherever they are in the exchange.

    Give each request `extensions=deadline.extensions`, on a client that has no open connection yet. A cut connection
    may look like an error or like the end of a body, so ask `passed` before believing either.

    Args:
        seconds: The time from entering the block.
    """

    def __init__(self, seconds: float) -> None:
        self.passed = False
        self._seconds = min(seconds, threading.TIMEOUT_MAX)
        self._timer = threading.Timer(self._seconds, self._cut)
        self._timer.daemon = True
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._until = time.monotonic() + self._seconds
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()

    @property
    def extensions(self) -> dict[str, Any]:
        """httpx's extensions for the next request. Connecting has no socket to cut yet, so it gets the time left."""
        left = max(self._until - time.monotonic(), 0.001)
        return {"trace": self._trace, "timeout": dict.fromkeys(("connect", "read", "write", "pool"), left)}

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            with self._lock:
                # A copy, because starting TLS takes the descriptor away from the original.
                self._sockets.append(info["return_value"].get_extra_info("socket").dup())
            if self.passed:
                self._cut()

    def _cut(self) -> None:
        with self._lock:
            self.passed = True
            for connection in self._sockets:
                with suppress(OSError):  # the server has closed it already
                    connection.shutdown(socket.SHUT_RDWR)
