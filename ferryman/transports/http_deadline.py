"""Limits the time of a whole HTTP exchange, for webhooks and for the `http` step.

httpx limits each read alone, so an answer that trickles in would never time out.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self


class Interrupter:
    """Lets another thread end an httpx request, by shutting down the socket that the request uses.

    Give each request `trace` as its extension of that name. It follows the connection that was opened last.
    """

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def trace(self, event: str, info: dict[str, Any]) -> None:
        """Remember the socket of each connection that httpx opens."""
        if event.endswith((".connect_tcp.complete", ".start_tls.complete", ".start_tls.failed")):
            with self._lock:
                if self._socket and ".start_tls." in event:
                    self._socket.close()
                self._socket = info["return_value"].get_extra_info("socket") if "return_value" in info else None
        elif event.endswith(".start_tls.started") and self._socket:
            with self._lock:
                # TLS takes the descriptor away from the plain socket, so a copy stands in during the handshake.
                self._socket = socket.socket(fileno=socket.dup(self._socket.fileno()))

    def interrupt(self) -> None:
        """End the request that is under way. To its thread this looks like an error, or like the end of the body."""
        with self._lock, suppress(OSError):  # it may be closed already
            if self._socket:
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # the TLS socket's own is not thread-safe


class Deadline(Interrupter):
    """Interrupts the requests of a `with` block when its time is up. Check `passed` before trusting their outcome.

    Give each request `extensions=deadline.extensions`, on a client that keeps no connections open.

    Args:
        seconds: The time from entering the block.
    """

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.passed = False
        self._seconds = min(seconds, threading.TIMEOUT_MAX)
        self._timer = threading.Timer(self._seconds, self._expire)
        self._timer.daemon = True

    def __enter__(self) -> Self:
        self._until = time.monotonic() + self._seconds
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    @property
    def extensions(self) -> dict[str, Any]:
        """httpx's extensions for the next request. Connecting cannot be interrupted, so it gets the time left."""
        left = max(self._until - time.monotonic(), 0.001)
        return {"trace": self.trace, "timeout": dict.fromkeys(("connect", "read", "write", "pool"), left)}

    def trace(self, event: str, info: dict[str, Any]) -> None:
        """Remember each new socket, and shut it down at once if the time ran out while it was being opened."""
        super().trace(event, info)
        if self.passed:
            self.interrupt()

    def _expire(self) -> None:
        self.passed = True
        self.interrupt()
