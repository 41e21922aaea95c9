"""Which fields of a table's rules carry its key, and whether an incoming object can find its row by them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ferryman.findings import Finding
from ferryman.formats import scalars
from ferryman.formats.column_types import ColumnType
from ferryman.formats.plan import Entity, Field, Name, Value, members
from ferryman.rules.agreement import shared_columns
from ferryman.rules.rule_file import Spec

VIEWS = ("v", "m")
"""The kinds of relation that are views."""


def with_key(spec: Spec, entity: Entity, top: bool, complete: bool) -> Entity:
    """Return the entity with the fields of its key found, and marked as required. Raises `Mistakes`.

    Args:
        spec: The entity's rule.
        entity: The table, with its fields bound.
        top: Whether it is the file's own table, whose key is `by` if it is a record set.
        complete: Whether every field of the rule is among the entity's.
    """
    shared = entity.by if top and entity.many else ()
    carriers = {name: member for member in reversed(list(entity.members())) for name in member.columns}
    carriers |= {name: m for m in entity.members() for name in m.columns if m.receives and m.value}
    for name in entity.match:
        if name not in carriers and name not in shared and complete:
            raise spec.mistake("match", f'no field carries the match column "{name}"', f"add a field for {name}")
    # Where several fields carry a column, as the branches of a choice do, any one of them is enough.
    needed = {*entity.match, *shared} - shared_columns(entity).keys()
    fields = _required(entity.fields, {carriers[name] for name in needed if name in carriers})
    renewed = dict(zip(entity.members(), members(fields), strict=True))
    key = (
        renewed[carriers[name]] if name in carriers else column_field(entity.types, name, spec)
        for name in shared or entity.match
    )
    return replace(entity, fields=fields, key=tuple(dict.fromkeys(key)))


def column_field(types: Mapping[str, ColumnType], column: str, spec: Spec) -> Field:
    """Return a field with no options, for a key column that the file gives none."""
    of = types[column]
    return Field(column, spec.location, Name(column), (column,), Value(of.kind, None, scalars.reader(of), of.labels))


def _required(fields: tuple[Field, ...], key: set[Field]) -> tuple[Field, ...]:
    def marked(each: Field) -> Field:
        if each in key and not (each.value and each.value.constant is not None):
            return replace(each, required=True, nullable=False)
        if each.value or each.entity:
            return each
        inner = _required(each.fields, key)
        needed = any(member.required for member in inner)
        return replace(each, fields=inner, required=needed, nullable=not needed)

    return tuple(map(marked, fields))


def incoming_faults(entity: Entity) -> Iterator[Finding]:
    """Yield what keeps these rules from serving a consumer."""
    if not entity.many and not entity.unique_within(entity.match):
        names = ", ".join(entity.match)
        cause = f'({names}) is not unique in table "{entity.table.name}"'
        fix = f"create unique index on {entity.table.name} ({names})"
        yield Finding(entity.location, cause, "name a table, not a view" if entity.table.kind in VIEWS else fix)
    for member in entity.key:
        if not member.receives:
            yield Finding(member.location, f'"{member.name}" is in the key, but is never read', "match on another")
    for member in entity.members():
        if member.entity and member.receives:
            yield from incoming_faults(member.entity)
