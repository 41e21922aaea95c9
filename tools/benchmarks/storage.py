"""What carrying a row costs in storage: the write-ahead log that is written, and the disk that the history takes."""

from .bench import sql

WAL = "WAL a row B"
HISTORY = "history a row B"

_WAL_POSITION = "select (pg_current_wal_insert_lsn() - '0/0')::bigint"
_HISTORY_SIZE = """
    select coalesce(sum(pg_total_relation_size(relid)), 0)::bigint
    from unnest(array['ferryman.outgoing_history', 'ferryman.outgoing_batch']) name,
        pg_partition_tree(to_regclass(name))"""


class StorageMeter:
    """Counts bytes from the moment it is made.

    The log is the whole server's, so it includes the application's own insert. The history includes its indexes.

    Args:
        url: The database that holds the history.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._before = self._read()

    def for_each(self, rows: int) -> dict[str, float]:
        """Return the bytes so far, divided by `rows`. A contender that keeps no history has no figure for it."""
        return {name: (size - self._before[name]) / rows for name, size in self._read().items() if size}

    def _read(self) -> dict[str, int]:
        return {WAL: sql(self._url, _WAL_POSITION)[0][0], HISTORY: sql(self._url, _HISTORY_SIZE)[0][0]}
