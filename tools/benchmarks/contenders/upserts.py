"""The writes of the handling cases. Ferryman's handlers and the bare consumer call these same two functions."""

import json
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from psycopg2.extras import execute_values

_COLUMNS = ("id", "version", "customer", "status", "total", "currency", "placed_at", "note")
_UPSERT = "insert into orders values %s on conflict (id) do update set " + ", ".join(
    f"{name} = excluded.{name}" for name in _COLUMNS[1:]
)
_values = itemgetter(*_COLUMNS)


def upsert_one(cursor: Any, body: str | bytes) -> None:
    cursor.execute(_UPSERT, [_values(json.loads(body))])


def upsert_many(cursor: Any, bodies: Iterable[str | bytes]) -> None:
    values = [_values(json.loads(body)) for body in bodies]
    execute_values(cursor, _UPSERT, values, page_size=len(values))
