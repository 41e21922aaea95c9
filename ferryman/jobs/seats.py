"""How many job workers a process has room for. Each may hold a connection for minutes."""

import threading

RESERVED_CONNECTIONS = 2
"""How many of the process's pool the message pipeline can always have."""


class Seats:
    def __init__(self) -> None:
        self._taken: list[str] = []
        self._turned_away: list[str] = []
        self._lock = threading.Lock()

    def take(self, pool: str, connections: int) -> bool:
        """The last seat is kept for a pool that has none."""
        with self._lock:
            free = max(connections - RESERVED_CONNECTIONS, 1) - len(self._taken)
            seated = pool in self._taken
            if free > seated:
                self._taken.append(pool)
                self._turned_away = [other for other in self._turned_away if other != pool]
                return True
            if not seated and pool not in self._turned_away:
                self._turned_away.append(pool)
            return False

    def wanted(self) -> bool:
        """Whether a pool has no seat, so that a worker should leave after its present job."""
        return bool(self._turned_away)

    def leave(self, pool: str) -> str | None:
        """Returns the pool that has waited longest for the seat."""
        with self._lock:
            self._taken.remove(pool)
            return self._turned_away.pop(0) if self._turned_away else None
