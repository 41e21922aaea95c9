"""Building the text of the SQL functions and views that `migrate` installs.

They are written in the files `sql/routines_*.sql`. A placeholder in braces there stands for a constant or a list of
columns, so that the columns of a message are listed once. In psql, `\\sf ferryman.NAME` shows a function as it was
installed.
"""

import re
from importlib.resources import files

from ferryman.store.capture.catalog import DEFINITION_QUERY
from ferryman.store.messages.message import COLUMNS
from ferryman.store.messages.tables import (
    BATCH_BYTES,
    BATCH_ROWS,
    ENCODED_ROWS,
    LANES_PER_ENDPOINT,
    LARGEST_BATCHED_MESSAGE,
    SMALLEST_QUEUED_BATCH,
    SMALLEST_UNINDEXED_BATCH,
    STAGES,
)

_ARRAYS = [name for name in COLUMNS if name != "lane"]
_BATCH_COLUMNS = ["lane", "messages", "first_id", "last_id", "first_position", "last_position", *_ARRAYS, "body_prefix"]
_ALWAYS_USED = ("id", "position", "key_hash", "registered_at")
_SEARCHED = ("id", "key_hash", "key")
_SHORT_TEXTS = ("topic", "type", "content_type", "origin", "via", "message_id")

# Aggregates the messages `m`, which are of one lane, into a batch.
_BOUNDS = "min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), "
_PACKED = _BOUNDS + ", ".join(
    f'array_agg(m."{name}")' if name in _ALWAYS_USED else f'ferryman.null_if_unused(array_agg(m."{name}"))'
    for name in _ARRAYS
)
_PACKED += ", null::bytea"
# Goes in front of an element of `b.body`, to give the whole body.
_PREFIXES = {"body": "(select coalesce(b.body_prefix || '', '')) || "}
# Selects the messages of the batch `b`.
_MEMBERS = ", ".join(
    "b.lane" if name == "lane" else f'{_PREFIXES.get(name, "")}unnest(b."{name}") as "{name}"' for name in COLUMNS
)


def _lazy_member(name: str) -> str:
    """Return SQL for one column of the message `n` of the batch `b`. Its `(select ...)` runs at most once a batch."""
    if name in _SEARCHED:
        return f'searched."{name}"'
    if name in _SHORT_TEXTS:
        # PostgreSQL finds an element of a text array by walking past those before it. In jsonb it looks it up.
        return f'(select to_jsonb(b."{name}")) ->> (n - 1) as "{name}"'
    element = f"""(select b."{name}" || '{{}}')[n]"""
    return f'{_PREFIXES.get(name, "")}{element} as "{name}"'


# The same as `_MEMBERS`, as a subquery for views. It decompresses an array only if a row that passes the query's
# conditions needs it. The `order by` keeps the planner from merging it away.
_LAZY_MEMBERS = "select {} from (select generate_series(1, b.messages) as n, {}) searched order by b.first_id".format(
    ", ".join(map(_lazy_member, _ARRAYS)), ", ".join(f'unnest(b."{name}") as "{name}"' for name in _SEARCHED)
)

_CONSTANTS = {
    "packed": _PACKED,
    "members": _MEMBERS,
    "lazy_members": _LAZY_MEMBERS,
    "batch_rows": str(BATCH_ROWS),
    "encoded_rows": str(ENCODED_ROWS),
    "definition_query": DEFINITION_QUERY % ("$1", "$2"),
    "batch_bytes": str(BATCH_BYTES),
    "largest_batched_message": str(LARGEST_BATCHED_MESSAGE),
    "lanes_per_endpoint": str(LANES_PER_ENDPOINT),
    "smallest_unindexed_batch": str(SMALLEST_UNINDEXED_BATCH),
    "smallest_queued_batch": str(SMALLEST_QUEUED_BATCH),
}
_LISTS = {"columns": COLUMNS, "batch_columns": _BATCH_COLUMNS}
_COPIES: dict[str, list[dict[str, str]]] = {
    "routines_enqueue.sql": [
        {"producer_type": "text", "timing_parameters": "", "timing_fields": "", "timing_arguments": ""},
        {
            "producer_type": "ferryman.producer_name",
            "timing_parameters": ", delay interval default null, at timestamptz default null",
            "timing_fields": "'delay', date_part('epoch', now() + delay - now()), 'at', at,",
            "timing_arguments": ", delay => $4, at => $5",
        },
    ],
    "routines_each_direction.sql": [{"direction": "outgoing"}, {"direction": "incoming"}],
    "routines_each_stage.sql": [{"stage": stage.name, "direction": stage.direction} for stage in STAGES.values()],
}


def text() -> str:
    """Return the statements that define every function and view, in the order of their files' names."""
    sources = sorted(files("ferryman.store.sql").iterdir(), key=lambda file: file.name)
    return "\n".join(
        _expand(file.read_text("utf-8"), _CONSTANTS | constants)
        for file in sources
        if file.name.startswith("routines_")
        for constants in _COPIES.get(file.name, [{}])
    )


def _expand(sql: str, constants: dict[str, str]) -> str:
    """Replace each `{placeholder}`. A list of columns may name its table, as in `{columns:m}`."""

    def replacement(match: re.Match[str]) -> str:
        placeholder, table = match.groups()
        if placeholder in _LISTS:
            return ", ".join(f'{table}."{name}"' if table else f'"{name}"' for name in _LISTS[placeholder])
        return constants.get(placeholder, match[0])

    return re.sub(r"\{(\w+)(?::(\w+))?\}", replacement, sql)
