"""Limits how many job workers a process runs, because each may hold a database connection for minutes."""

import threading

RESERVED_CONNECTIONS = 2
"""How many of the process's connections the message pipeline can always have."""


class JobThreads:
    """Counts a process's job workers, and shares their threads among the job pools."""

    def __init__(self) -> None:
        self._running: list[str] = []
        self._waiting: list[str] = []
        self._lock = threading.Lock()

    def try_acquire(self, pool: str, connections: int) -> bool:
        """Reserve a thread for a worker, and return whether there was one. The last is kept for a pool that has none.

        Args:
            pool: The job pool that the worker will serve.
            connections: The most database connections that this process may open.
        """
        with self._lock:
            free = max(connections - RESERVED_CONNECTIONS, 1) - len(self._running)
            has_thread = pool in self._running
            if free > (1 if has_thread else 0):
                self._running.append(pool)
                self._waiting = [other for other in self._waiting if other != pool]
                return True
            if not has_thread and pool not in self._waiting:
                self._waiting.append(pool)
            return False

    def has_waiting_pool(self) -> bool:
        """Return whether a pool has been refused its first thread. If so, a worker leaves after its present job."""
        return bool(self._waiting)

    def release(self, pool: str) -> str | None:
        """Give back one of `pool`'s threads, and return the pool that has waited longest for one, if any."""
        with self._lock:
            self._running.remove(pool)
            return self._waiting.pop(0) if self._waiting else None
