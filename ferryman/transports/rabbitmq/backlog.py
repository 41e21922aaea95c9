"""Buffering the deliveries that have arrived and have not yet been read."""

import os
import tempfile
from collections import deque

from ferryman.transports.protocol import Record

MEMORY_BYTES = 32 << 20


class _Spool:
    """A temporary file for bodies, which is deleted with the last entry that refers to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.size = 0

    def __del__(self) -> None:
        self._file.close()

    def write(self, body: bytes) -> int:
        place = self.size
        self.size += self._file.write(body)
        self._file.flush()
        return place

    def read(self, place: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, place)


class Deliveries:
    """A queue of deliveries, which the connection's thread fills and the reader's thread empties.

    RabbitMQ limits unacknowledged deliveries by number, never by size, so bodies beyond a limit wait in files.
    """

    def __init__(self) -> None:
        self._entries: deque[tuple[int, Record, int, _Spool | None, int]] = deque()
        self._spool: _Spool | None = None
        # Bytes held in memory, as two totals, so that each has one thread that writes it.
        self._added = self._taken = 0

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, tag: int, record: Record) -> None:
        size = len(record.body or b"")
        if not record.body or self._added - self._taken < MEMORY_BYTES:
            self._added += size
            self._entries.append((tag, record, size, None, 0))
            return
        if self._spool is None or self._spool.size > 4 * MEMORY_BYTES:
            self._spool = _Spool()
        place, record.body = self._spool.write(record.body), None
        self._entries.append((tag, record, size, self._spool, place))

    def take(self, rows: int, size: int) -> tuple[int | None, list[Record]]:
        """Remove up to `rows` records of `size` bytes in all, and return the last one's delivery tag and the records.

        The first is taken whatever its size.
        """
        tag, records = None, list[Record]()
        while self._entries and len(records) < rows and (not records or self._entries[0][2] <= size):
            tag, record, length, spool, place = self._entries.popleft()
            size -= length
            if spool is None:
                self._taken += length
            else:
                record.body = spool.read(place, length)
            records.append(record)
        return tag, records
