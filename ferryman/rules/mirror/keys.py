"""Reading a message's key as the values of columns, and finding out which columns those are."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.messages import Incoming
from ferryman.rules.mirror.bodies import Fields, spelling
from ferryman.rules.mirror.columns import ColumnMap
from ferryman.rules.spellings import registration_number
from ferryman.rules.writing.changes import Rows, given_rows
from ferryman.rules.writing.query import MESSAGE, Query, listed
from ferryman.rules.writing.tables import Target
from ferryman.store.connection.link import Link

KeyColumns = tuple[tuple[str, ...], ...]
"""For each value of a key, the columns that hold it. There are several until a message has told them apart."""


def _uuid(text: str) -> str:
    return format(int(text.strip("{}").replace("-", ""), 16), "032x")


_NORMAL_FORMS: dict[str, Callable[[str], Hashable]] = {
    **dict.fromkeys(("int2", "int4", "int8"), int),
    **dict.fromkeys(("text", "varchar"), str),
    "uuid": _uuid,
}


def named_by(message: Incoming, key: KeyColumns, columns: ColumnMap) -> Fields | None:
    """Return the values that a message's key gives these columns, or None if it is not of that form."""
    text, fields = message.key, message.key_fields
    if not isinstance(text, str):
        return None
    values = _parsed(text) if len(key) > 1 else [text]
    if fields is None and text.startswith(("{", '"')) and registration_number(message.message_id) is None:
        # Kafka Connect wraps a key in JSON.
        given = _parsed(text)
        given = given["payload"] if isinstance(given, dict) and given.keys() == {"schema", "payload"} else given
        fields, values = (given, values) if isinstance(given, dict) else (None, [given or text])
    if fields:
        by_column = {columns.column(name): value for name, value in fields.items()}
        if by_column.keys() == {each[0] for each in key}:
            values = [by_column[each[0]] for each in key]
        elif None not in by_column:
            return None
    if not isinstance(values, list) or len(values) != len(key) or None in values:
        return None
    return {name: value for each, value in zip(key, values, strict=True) for name in each}


def holding(text: str, rows: Sequence[Fields]) -> KeyColumns:
    """Return the columns that hold a key's values in every one of these rows, or nothing if a value is in none."""
    listed_values = _parsed(text)
    for values in ([text], listed_values if isinstance(listed_values, list) else []):
        key = tuple(
            tuple(name for name in rows[0] if all(_loosely(row.get(name)) == _loosely(value) for row in rows))
            for value in values
        )
        if key and all(key):
            return key
    return ()


def narrowed(known: KeyColumns, seen: KeyColumns) -> KeyColumns:
    """Return the columns that both allow, or nothing if they contradict each other."""
    both = tuple(tuple(name for name in one if name in other) for one, other in zip(known, seen, strict=False))
    # A column that alone holds one value does not hold another.
    certain = {each[0] for each in both if len(each) == 1}
    both = tuple(each if len(each) == 1 else tuple(n for n in each if n not in certain) for each in both)
    return both if len(known) == len(seen) and all(both) else ()


def identities(target: Target, names: Sequence[str], rows: Sequence[Mapping[str, Any]], link: Link) -> list[Hashable]:
    """Return a value for each row that is the same where these columns are, or None where they cannot hold it."""
    forms = [_NORMAL_FORMS.get(target.types[name].column.base.name) for name in names]
    if None in forms and rows:
        query = Query()
        given = given_rows(
            query, target, names, Rows([{n: row[n] for n in names} for row in rows], [*range(len(rows))])
        )
        return [
            text for (text,) in query.rows(link, f"select row({listed(names)})::text from {given} order by {MESSAGE}")
        ]
    values = [_normal(form, [row[name] for row in rows]) for name, form in zip(names, forms, strict=True) if form]
    return values[0] if len(values) == 1 else [None if None in each else each for each in zip(*values, strict=True)]


def _normal(form: Callable[[str], Hashable], values: Sequence[Any]) -> list[Hashable]:
    found: list[Hashable] = []
    for text in map(spelling, values):
        try:
            found.append(None if text is None else form(text))
        except ValueError:
            found.append(None)
    return found


def _parsed(text: str) -> Any:
    with suppress(Reject):
        return exact_json.parse(text)
    return None


def _loosely(value: Any) -> str | None:
    """A key spells a time as SQL does, and a body as JSON does."""
    text = spelling(value)
    is_time = text is not None and text[4:5] == "-" and text[10:11] == "T"
    return text.replace("T", " ", 1).replace("+00:00", "+00") if text and is_time else text
