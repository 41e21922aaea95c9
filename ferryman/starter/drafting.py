"""Drafting producers from the tables and their foreign keys."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ferryman.errors import FerrymanError
from ferryman.rules.draft import secret_columns
from ferryman.store.capture import catalog, references
from ferryman.store.capture.catalog import ForeignKey, Relation

_BOOKKEEPING = re.compile(r"django_\w+|auth_(group|permission|user_)\w*|alembic_version|\w*schema_(migrations|history)")


def draft_producers(deployment: str) -> str:
    """The text of the settings' list of producers."""
    tables, lines = {}, []
    for name in catalog.tables():
        try:
            if not _BOOKKEEPING.fullmatch(name.rpartition(".")[2]):
                tables[name] = catalog.relation(name)
        except FerrymanError:
            lines.append(f"# {_text(name)} is left out: a dot in a name is read as the end of a schema's.")
    if not tables:
        raise FerrymanError("the database has no tables to draft from; check DATABASE_URL, or migrate the application")
    owners = _owners(tables)
    used: Counter[str] = Counter()
    for name, table in tables.items():
        if name not in owners:
            producer = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "table"
            used[producer] += 1
            producer += f"-{used[producer]}" if used[producer] > 1 else ""
            parts = {part: key for part, (owner, key) in owners.items() if owner == name}
            lines += _producer(producer, f"{deployment}.{producer}", name, table, parts)
    return "\n".join(f"        {line}" for line in lines)


def _owners(tables: Mapping[str, Relation]) -> dict[str, tuple[str, ForeignKey]]:
    """The tables that are parts of a document: nothing points at them, and they plainly belong to one other."""
    names = {table.oid: name for name, table in tables.items()}
    ends = references.ends()
    targets = {names.get(target) for target, _ in ends.values()}
    owners = {}
    for name, table in tables.items():
        if name in targets or not table.primary_key or _links(table) or secret_columns(table):
            continue
        parents = [
            (parent, key)
            for key in table.foreign_keys
            if (parent := names.get(ends[table.oid, key.table, key.columns][0]))
            and key.references == tables[parent].primary_key
            and not any(table.column(column).nullable for column in key.columns)
            and table.name not in (column.name for column in tables[parent].columns)
        ]
        named = [it for it in parents if table.name.lower().startswith(tables[it[0]].name.lower().removesuffix("s"))]
        cascading = [(parent, key) for parent, key in parents if ends[table.oid, key.table, key.columns][1]]
        if len(chosen := named or cascading) == 1:
            owners[name] = chosen[0]
    return owners


def _links(table: Relation) -> tuple[str, ...]:
    """The first end of a table that only joins others."""
    keys = [key.columns for key in table.foreign_keys if set(key.columns) < set(table.primary_key)]
    joins = keys and {column for key in keys for column in key} == set(table.primary_key)
    return min(keys, key=lambda key: table.primary_key.index(key[0])) if joins else ()


def _producer(producer: str, topic: str, name: str, table: Relation, parts: Mapping[str, ForeignKey]) -> Iterator[str]:
    required = (key for key in table.unique if not any(table.column(column).nullable for column in key))
    key = table.primary_key or next(required, ())
    by = _links(table) or (() if key else next((foreign.columns for foreign in table.foreign_keys), ()))
    if not key and not by:
        yield f"# {_text(name)} is left out: it has no key. Add one, or use a RecordSet."
        return
    secrets = secret_columns(table)
    if set(secrets) & set(by or key):
        yield f"# {_text(name)} is left out: its key looks like a secret."
        return
    source = [_text(name), *([f"by={_text(by)}"] if by else [])]
    if secrets:
        yield f"# These look like secrets, and are left out: {_text(secrets)}"
        source.append(f"columns={_text([column.name for column in table.columns if column.name not in secrets])}")
    if parts:
        source.append(f"parts={_text({part: foreign.columns for part, foreign in parts.items()})}")
    arguments = [
        _text(producer),
        f"topic={_text(topic)}",
        f"source={'RecordSet' if by else 'Table'}({', '.join(source)})",
    ]
    if not by and key != table.primary_key:
        arguments.append(f"key={_text(key)}")
    line = f"Producer({', '.join(arguments)}),"
    yield from [line] if len(line) <= 112 else ["Producer(", *(f"    {argument}," for argument in arguments), "),"]


def _text(value: object) -> str:
    """As Python spells it, on one line."""
    return json.dumps(value, ensure_ascii=False)
