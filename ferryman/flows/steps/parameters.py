"""Prepares the `sql` step's parameters for the driver."""

import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID, uuid4

import psycopg2.extensions

from ferryman.flows import text
from ferryman.store.connection.link import db
from ferryman.store.jobs.job_table import to_json

QUOTED = re.compile(
    r"""(?<![\w$])e'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | (?<![\w$])(\$\w*\$).*?\1
    | --[^\n]* | /\*(?:(?!/\*).)*?\*/ | /\*.*\*/""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
"""SQL's strings, quoted names and comments."""

_WRONG_TYPE = ("42804", "42883")


def adapted(query: str, params: Any) -> dict[str, Any] | list[Any] | None:
    """Return the parameters for a query. Bytes that hold text go as text, unless the query takes `bytea` there."""
    if params is None:
        return None
    named = isinstance(params, Mapping)
    given: dict[Any, Any] = dict(params if named else enumerate(params if isinstance(params, list) else [params]))
    values = {name: value if isinstance(value, bytes) else _adapted(value) for name, value in given.items()}
    for name, value in given.items():
        if isinstance(value, bytes) and text.is_text(value):
            trial = {other: None if isinstance(it, str | bytes) else it for other, it in values.items()}
            trial[name] = psycopg2.extensions.AsIs("$1")
            if _expects_text(query, trial if named else list(trial.values()), isinstance(value, text.Text)):
                values[name] = text.decoded(value)
    return values if named else list(values.values())


def _adapted(value: Any) -> Any:
    """Return a mapping, or a list that holds one, as JSON. Any other list becomes an array."""
    if isinstance(value, Mapping) or (isinstance(value, list) and any(isinstance(it, Mapping) for it in value)):
        return to_json(text.with_strings(value))
    if isinstance(value, list):
        return [_adapted(item) for item in text.with_strings(value)]
    return str(value) if isinstance(value, UUID) else value


def _expects_text(query: str, trial: Any, otherwise: bool) -> bool:
    """Ask PostgreSQL for the type of `$1`. It would put `bytea` into a text column as hex digits, without a word.

    The statement is prepared and never run. `otherwise` is the answer for one that cannot be prepared, such as CALL.
    """
    name = f"ferryman_{uuid4().hex}"
    with db.driver().cursor() as cursor:
        sql = cursor.mogrify(query, trial).decode(psycopg2.extensions.encodings[cursor.connection.encoding])
        bare = QUOTED.sub(lambda quoted: " " * len(quoted[0]), sql)
        statement = next((sql[it.start() : it.end()] for it in re.finditer("[^;]+", bare) if "$1" in it[0]), None)
        if statement is None:
            return otherwise
        cursor.execute(f"savepoint {name}")
        try:
            cursor.execute(f"prepare {name} as {statement}")
        except (psycopg2.ProgrammingError, psycopg2.DataError, psycopg2.NotSupportedError) as error:
            cursor.execute(f"rollback to {name}; release {name}")
            return otherwise and error.pgcode not in _WRONG_TYPE
        cursor.execute(
            """select 'bytea'::regtype not in (t.oid, t.typbasetype)
            from pg_prepared_statements join pg_type t on t.oid = any (parameter_types::oid[]) where name = %s""",
            [name],
        )
        ((is_text,),) = cursor.fetchall()
        cursor.execute(f"deallocate {name}; release {name}")
    return bool(is_text)
