"""Passing many rows as the parameters of one statement, in the form that PostgreSQL reads fastest."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from operator import attrgetter

import msgspec

from ferryman.errors import storable


def array(values: Iterable[object]) -> str:
    """Return the values as an array literal, with text made storable.

    The driver would write a list as an expression, which is slow to parse.
    """
    values = list(values)
    with suppress(UnicodeEncodeError):
        # A JSON array is written like a PostgreSQL array, as long as it has no escapes.
        if b"\\" not in (encoded := msgspec.json.encode(values)):
            return "{" + encoded[1:-1].decode() + "}"
    escaped = (
        None if text is None else storable(str(text)).replace("\\", "\\\\").replace('"', '\\"') for text in values
    )
    return "{" + ",".join("null" if text is None else f'"{text}"' for text in escaped) + "}"


def as_table(rows: Sequence[object], types: Mapping[str, str], binary: Sequence[str]) -> tuple[str, dict[str, object]]:
    """Return a subquery that selects the rows' attributes and their `index`, in order, and its parameters.

    Each column is passed as an array, or as a constant if all its values are equal. A binary column is passed as one
    value, which the subquery cuts up.
    """
    columns, parameters = [f"generate_series(0, {len(rows) - 1}) as index"], dict[str, object]()
    selected = ["index"]
    for name, kind in types.items():
        values = list(map(attrgetter(name), rows))
        if values.count(values[0]) == len(values):
            parameters[name] = storable(values[0]) if isinstance(values[0], str) else values[0]
            selected.append(f'%({name})s::{kind} as "{name}"')
        else:
            parameters[name] = array(values)
            columns.append(f'unnest(%({name})s::{kind}[]) as "{name}"')
            selected.append(f'"{name}"')
    for name in binary:
        values = list(map(attrgetter(name), rows))
        if values.count(None) == len(values):
            selected.append(f"null::bytea as {name}")
            continue
        parameters[name] = b"".join(filter(None, values))
        parameters[f"{name}_at"] = array(list(accumulate([len(value or b"") for value in values[:-1]], initial=1)))
        parameters[f"{name}_size"] = array([None if value is None else len(value) for value in values])
        columns += [f"unnest(%({name}_{part})s::integer[]) as {name}_{part}" for part in ("at", "size")]
        # The value has a subquery of its own, or the planner would copy it at every step.
        selected.append(f"substr((select %({name})s::bytea), {name}_at, {name}_size) as {name}")
    return f"(select {', '.join(selected)} from (select {', '.join(columns)}) arrays)", parameters


def as_json(rows: object) -> str:
    """Return rows of any shape as JSON text, for use as one parameter. Bytes are encoded as base64."""
    return msgspec.json.encode(rows).decode()
