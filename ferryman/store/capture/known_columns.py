"""What Debezium's envelope needs to know of a table's columns, now and in the past."""

from collections.abc import Sequence

from ferryman.store.capture.catalog import Relation, quoted
from ferryman.store.capture.documents import PIN_OUTPUT, Tree, values_of, verbatim
from ferryman.store.connection.link import db


def database_name() -> str:
    """Return the database's own name, which a pooler may present under another."""
    return str(db.value("select current_database()::text"))


def enum_labels(sql_type: str) -> tuple[str, ...]:
    """Return an enum's values, in order."""
    return tuple(db.value(f"select enum_range(null::{sql_type})::text[]"))


def identity_columns(table: Relation) -> set[str]:
    """Return the names of the table's identity columns."""
    rows = db.rows("select attname::text from pg_attribute where attrelid = %s and attidentity <> ''", [table.oid])
    return {name for (name,) in rows}


def constant(expression: str, sql_type: str) -> str:
    """Return the JSON of a constant SQL expression, as a value of a type."""
    return str(db.value(f"select to_json(({expression})::{sql_type})::text"))


def key_object(tree: Tree, key: str) -> str:
    """Return the JSON object of a key's columns."""
    values = zip(values_of(tree.by, "_key"), tree.by, strict=True)
    columns = verbatim(", ".join(f"{value} as {quoted(column.name)}" for value, column in values))
    found = f"select row_to_json(_values.*)::text from (select {columns} from cast(%s as text) _key) _values"
    return str(db.value(f"{PIN_OUTPUT} {found}", [key]))


def keys_of_objects(tree: Tree, objects: Sequence[str]) -> list[str | None]:
    """The reverse of `key_object`, for several. An object that lacks a column gives None."""
    columns = ", ".join(f"{quoted(column.name)} {column.type}" for column in tree.by)
    key = verbatim(f"select {tree.key} from json_to_record(_object) as {tree.alias} ({columns})")
    with db.atomic():
        sql = f"{PIN_OUTPUT} select ({key}) from unnest(%s::json[]) with ordinality _all (_object, _i) order by _i"
        return [found for (found,) in db.rows(sql, [list(objects)])]


def remember(endpoint: int, definitions: Sequence[str]) -> list[str]:
    """Store the present definitions of a producer's columns, and return all that they have had, the latest first."""
    rows = db.rows(
        """insert into ferryman.known_column (endpoint, digest, definition)
        select %(endpoint)s, md5(it), it from unnest(%(definitions)s::text[]) it order by 2
        on conflict (endpoint, digest) do update set seen_at = now();
        select definition from ferryman.known_column where endpoint = %(endpoint)s order by seen_at desc""",
        {"endpoint": endpoint, "definitions": list(definitions)},
    )
    return [definition for (definition,) in rows]
