"""Exporting one object, with its references and parts, as a body."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import psycopg2

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.scalars import text_of
from ferryman.messages import to_bytes
from ferryman.rules import outgoing
from ferryman.rules.converter import Converter
from ferryman.rules.declaration import Rules
from ferryman.rules.matching import VIEWS
from ferryman.rules.selection import narrowed_to
from ferryman.store.capture import documents
from ferryman.store.connection.link import Link, db, undone


def export(
    rules: Rules | str | Path,
    key: str | int | Sequence[object],
    *,
    format: str | None = None,
    fields: Iterable[str] = (),
    groups: Iterable[str] = (),
    link: Link = db,
) -> bytes:
    """Return the body of one row or record set, as its rules write it.

    It raises `Reject` if there is no such row, and `FerrymanError` for a mistake in the file or in the choice of
    fields.

    Args:
        rules: The rules, or the path of their file.
        key: The value of the `match` column, or a list of values if there are several.
        format: The body's format, in place of that of the rules.
        fields: The fields to include, such as `Number`, `Lines` or `Lines.Sku`. With no `groups` either, all are.
        groups: Names from the file's `groups`, whose fields are included too.
        link: The connection to read on.
    """
    rules = rules if isinstance(rules, Rules) else Rules(rules)
    converter = Converter(Rules(rules.path, format=format or rules.format, xslt=rules.xslt, contract=rules.contract))
    plan = narrowed_to(converter.compiled(link).plan, fields, groups)
    shape = outgoing.shape_of(plan.root)
    # A view has no unique index, so only its rows can show whether the key names one.
    tree = documents.resolve(replace(shape, many=True) if plan.root.table.kind in VIEWS else shape, link)
    text = text_of(key[0] if isinstance(key, list | tuple) and len(key) == 1 else key)
    named = f'({", ".join(plan.root.by)}) = {text} in table "{plan.root.table.name}"'
    found = tree.equals(tree.by, "\0")
    query = f"select {tree.row_json}::text from {tree.source} where {found} and {tree.condition} order by {tree.order}"
    try:
        with undone(link.atomic()):
            rows = link.rows(documents.PIN_OUTPUT + documents.verbatim(query).replace("\0", "%(key)s"), {"key": text})
    except psycopg2.DataError as error:
        hint = "; give a JSON array" if len(tree.by) > 1 else ""
        raise Reject(f"there can be no {named}: {error.diag.message_primary}{hint}") from None
    if not rows:
        raise Reject(f"no row has {named}")
    if len(rows) > 1 and not plan.root.many:
        raise Reject(f"{len(rows)} rows have {named}; to send them as an array, write rows: and by: in the rules")
    data = [exact_json.parse(row) for (row,) in rows]
    document = outgoing.renderer(plan)(data if plan.root.many else data[0])
    return to_bytes(converter.envelope.seal(converter.syntax.writer(plan)(document)))
