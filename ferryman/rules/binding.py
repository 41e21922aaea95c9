"""Checking a rules file against the database, and making its plan. Every mistake is collected, with its line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ferryman.errors import FerrymanError, Reject
from ferryman.findings import Finding
from ferryman.formats import scalars
from ferryman.formats.column_types import ColumnType, column_types
from ferryman.formats.plan import Entity, Field, Name, Plan, Value, members
from ferryman.formats.yaml_file import Mistakes
from ferryman.rules.rule_file import Spec
from ferryman.rules.selection import chosen
from ferryman.rules.values import value_of
from ferryman.store.capture.catalog import Relation, relation
from ferryman.store.connection.link import Link

_FIELD = {"only", "omit_null", "namespace", "namespaces"}
_ROWS = {"rows", "by", "match", "fields", "where", "order_by", "element"}
_FILE = {
    "strict",
    "table",
    "tombstone",
    "set",
    "unknown",
    "suppress",
    "groups",
    "set_element",
    "namespace",
    "namespaces",
}
_VALUE = {"column", "constant", "default", "values", "format", "decimal", "thousands", "round", "timezone", "function"}
_ALLOWED = {
    "the top of a file": _FILE | _ROWS,
    "a part": _FIELD | _ROWS | {"to", "wrap"},
    "a reference": _FIELD | {"column", "table", "to", "match", "fields", "missing", "timeout", "follow", "attribute"},
    "a group of fields": _FIELD | {"fields"},
    "a plain field": _FIELD | _VALUE | {"attribute", "text"},
}


def bind(spec: Spec, link: Link, single: bool = False) -> Plan:
    """With `single`, a `match` that is not unique does not make a record set. Raises `Mistakes`."""
    binder = _Binder(spec, link)
    with binder.noting():
        plan = binder.plan(single)
    if binder.mistakes:
        raise Mistakes(binder.mistakes)
    return plan


@dataclass
class _TableInProgress:
    """A table while its fields are being bound."""

    relation: Relation
    types: dict[str, ColumnType]
    branches: set[str] = field(default_factory=set)

    def columns(self, spec: Spec, option: str, names: Sequence[str] | None = None) -> tuple[str, ...]:
        with _at(spec, option):
            given = getattr(spec.rule, option) if names is None else names
            return tuple(dict.fromkeys(self.relation.column(name).name for name in given))

    def branch(self, name: str) -> str:
        while name in self.branches or name in self.types:
            name = f"_{len(self.branches)}_{name}"[:30]
        self.branches.add(name)
        return name


@contextmanager
def _at(spec: Spec, option: str) -> Iterator[None]:
    try:
        yield
    except (FerrymanError, Reject) as error:
        cause, _, fix = str(error).removeprefix("$: ").partition("; ")
        raise spec.mistake(option, cause, fix) from None


class _Binder:
    def __init__(self, spec: Spec, link: Link) -> None:
        self._spec, self._link = spec, link
        self._known: dict[str, tuple[Relation, dict[str, ColumnType]]] = {}
        self._prefixes = {prefix: uri for each in spec.walk() for prefix, uri in each.rule.namespaces.items()}
        self.mistakes: list[Finding] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except Mistakes as error:
            self.mistakes += error.findings

    def plan(self, single: bool) -> Plan:
        spec, rule = self._spec, self._spec.rule
        self._fit(spec, "the top of a file")
        if bool(rule.table) == bool(rule.rows):
            raise spec.mistake("rows", "the file must name one table", "give table: for an object, or rows: for a set")
        table = self._table(spec, "rows" if rule.rows else "table")
        element = self._name(rule.element or table.relation.name, rule.namespace or "")
        namespace = element.namespace if rule.namespace is None else rule.namespace
        fields = self._fields(spec, table, namespace)
        match, by = table.columns(spec, "match"), table.columns(spec, "by")
        if not match and not by:
            option = "by" if rule.rows else "match"
            raise spec.mistake(option, f'"{option}" is missing', f"add {option}: [...], the columns of the key")
        root = self._entity(spec, table, fields, by=by or match, match=match)
        presumed = not (single or rule.rows or by or root.unique_within(match))
        if rule.rows or by or presumed:
            root = replace(root, many=True, match=match if by else ())
        root = self._keyed(spec, root, top=True)
        if (rule.tombstone == "set") != bool(rule.set):
            raise spec.mistake("set", "tombstone: set and set: go together", "write both, as set: {active: false}")
        with _at(spec, "set"):
            pairs = ((table.relation.column(name).name, value) for name, value in rule.set.items())
            values = {name: v if v is None else scalars.reader(table.types[name])(v) for name, v in pairs}
        for names in () if self.mistakes else rule.groups.values():
            with self.noting(), _at(spec, "groups"):
                chosen(root.fields, names)
        return Plan(
            root,
            element,
            self._name(rule.set_element or f"{element.local}Set", element.namespace),
            self._prefixes,
            rule.tombstone,
            values,
            rule.unknown == "reject",
            rule.groups,
            presumed,
            tuple(_incoming_faults(root)),
        )

    def _fit(self, spec: Spec, kind: str) -> None:
        for option in sorted(spec.own - _ALLOWED[kind]):
            homes = " or ".join(home for home, allowed in _ALLOWED.items() if option in allowed)
            self.mistakes.append(spec.finding(option, f"{option} does not apply to {kind}", f"it belongs to {homes}"))

    def _table(self, spec: Spec, option: str) -> _TableInProgress:
        name = getattr(spec.rule, option)
        if name not in self._known:
            with _at(spec, option):
                found = relation(name, self._link)
            self._known[name] = found, column_types(found, self._link)
        return _TableInProgress(*self._known[name])

    def _name(self, name: str, namespace: str) -> Name:
        prefix, _, local = name.partition(":")
        return Name(local, self._prefixes[prefix]) if local and prefix in self._prefixes else Name(name, namespace)

    def _fields(self, spec: Spec, table: _TableInProgress, namespace: str) -> tuple[Field, ...]:
        if not spec.fields:
            raise spec.mistake("fields", '"fields" is missing or empty', "add fields: {Name: column}")
        found = []
        for name, child in spec.fields.items():
            with self.noting():
                found.append(self._field(name, child, table, namespace))
        return tuple(found)

    def _field(self, name: str, spec: Spec, table: _TableInProgress, namespace: str) -> Field:
        rule = spec.rule
        namespace = namespace if rule.namespace is None else rule.namespace
        base = Field(
            name,
            spec.location,
            self._name(name, "" if rule.attribute and rule.namespace is None else namespace),
            sends=rule.only != "in",
            receives=rule.only != "out",
            omit_null=rule.omit_null,
            place="attribute" if rule.attribute else "text" if rule.text else "element",
        )
        if rule.rows:
            return self._part(base, spec, table, namespace)
        if rule.table:
            return self._reference(base, spec, table, namespace)
        if spec.has("fields"):
            self._fit(spec, "a group of fields")
            return replace(base, fields=self._fields(spec, table, namespace))
        self._fit(spec, "a plain field")
        if not rule.column:
            if not spec.has("constant") and not rule.function:
                raise spec.mistake("column", f'"{name}" has no column', "give it column:, constant: or function:")
            value = value_of(spec, None)
            computed = bool(rule.function and rule.function.in_ in (None, rule.function.out))
            sends = base.sends and bool(value.write or not rule.function)
            return replace(base, value=value, sends=sends, receives=base.receives and not computed)
        if len(rule.column) > 1:
            raise spec.mistake("column", "only a reference has several columns", "add table: and match:")
        column = table.relation.column(table.columns(spec, "column")[0])
        value = value_of(spec, table.types[column.name])
        receives = base.receives and not column.generated
        nullable = column.nullable or bool(rule.function)
        return replace(base, columns=(column.name,), value=value, nullable=nullable, receives=receives)

    def _part(self, base: Field, spec: Spec, parent: _TableInProgress, namespace: str) -> Field:
        self._fit(spec, "a part")
        table = self._table(spec, "rows")
        fields = self._fields(spec, table, namespace)
        keys = self._foreign_keys(table, parent)
        by = table.columns(spec, "by") or (next(iter(keys)) if len(keys) == 1 else ())
        if not by:
            raise spec.mistake("by", '"by" is missing', f'name the column that points to "{parent.relation.name}"')
        to = self._target(spec, by, parent, keys)
        match = tuple(name for name in table.columns(spec, "match") if name not in by)
        branch = parent.branch(table.relation.name)
        entity = self._keyed(
            spec, self._entity(spec, table, fields, many=True, by=by, to=to, match=match, branch=branch)
        )
        single = base.xml.local.removesuffix("s") if base.xml.local[1:].endswith("s") else "Item"
        item = self._name(spec.rule.element or single, namespace) if spec.rule.wrap else None
        return replace(base, entity=entity, fields=entity.fields, item=item)

    def _reference(self, base: Field, spec: Spec, parent: _TableInProgress, namespace: str) -> Field:
        self._fit(spec, "a reference")
        table = self._table(spec, "table")
        columns, match = parent.columns(spec, "column"), table.columns(spec, "match")
        if not columns or not match:
            option = "match" if columns else "column"
            raise spec.mistake(option, f'"{option}" is missing', "a reference needs column:, table: and match:")
        by = self._target(spec, columns, table, self._foreign_keys(parent, table))
        bare = not spec.fields and len(match) == 1
        if base.place == "attribute" and not bare:
            raise spec.mistake("attribute", "an attribute holds one value", "leave out fields:, and match one column")
        fields = (_plain(table, match[0], spec),) if bare else self._fields(spec, table, namespace)
        branch = parent.branch(table.relation.name)
        entity = self._entity(spec, table, fields, by=by, to=columns, match=match, branch=branch)
        entity = self._keyed(spec, replace(entity, where=None, order_by=(), follow=spec.rule.follow))
        nullable = any(parent.relation.column(name).nullable for name in columns)
        return replace(base, columns=columns, entity=entity, fields=entity.fields, bare=bare, nullable=nullable)

    def _foreign_keys(
        self, source: _TableInProgress, target: _TableInProgress
    ) -> dict[tuple[str, ...], tuple[str, ...]]:
        name = self._link.value("select %s::oid::regclass::text", [target.relation.oid])
        return {key.columns: key.references for key in source.relation.foreign_keys if key.table == name}

    def _target(
        self, spec: Spec, columns: tuple[str, ...], table: _TableInProgress, keys: dict[Any, Any]
    ) -> tuple[str, ...]:
        pairs = next((dict(zip(own, to, strict=True)) for own, to in keys.items() if set(own) == set(columns)), {})
        to = table.columns(spec, "to") or tuple(pairs[name] for name in columns if pairs) or table.relation.primary_key
        if len(to) != len(columns):
            cause = f'it is not known where ({", ".join(columns)}) points in "{table.relation.name}"'
            raise spec.mistake("to", cause, f"name {len(columns)} column(s) with to:")
        return to

    def _entity(self, spec: Spec, table: _TableInProgress, fields: tuple[Field, ...], **shape: Any) -> Entity:
        rule = spec.rule
        table.columns(spec, "order_by", [name.removeprefix("-") for name in rule.order_by])
        shape |= {"where": rule.where, "order_by": tuple(rule.order_by), "missing": rule.missing}
        location = spec.places.get("match", spec.location)
        return Entity(table.relation, table.types, fields, timeout=rule.timeout, location=location, **shape)

    def _keyed(self, spec: Spec, entity: Entity, top: bool = False) -> Entity:
        """The entity with the fields of its key found, and marked as required."""
        shared = entity.by if top and entity.many else ()
        carriers = {name: member for member in reversed(list(entity.members())) for name in member.columns}
        carriers |= {name: m for m in entity.members() for name in m.columns if m.receives and m.value}
        for name in entity.match:
            if name not in carriers and name not in shared and not self.mistakes:
                raise spec.mistake("match", f'no field carries the match column "{name}"', f"add a field for {name}")
        fields = _required(entity.fields, {carriers[name] for name in (*entity.match, *shared) if name in carriers})
        renewed = dict(zip(entity.members(), members(fields), strict=True))
        table = _TableInProgress(entity.table, entity.types)
        key = (renewed[carriers[n]] if n in carriers else _plain(table, n, spec) for n in shared or entity.match)
        return replace(entity, fields=fields, key=tuple(dict.fromkeys(key)))


def _plain(table: _TableInProgress, column: str, spec: Spec) -> Field:
    of = table.types[column]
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


def _incoming_faults(entity: Entity) -> Iterator[Finding]:
    if not entity.many and not entity.unique_within(entity.match):
        names = ", ".join(entity.match)
        cause = f'({names}) is not unique in table "{entity.table.name}"'
        yield Finding(entity.location, cause, f"create unique index on {entity.table.name} ({names})")
    for member in entity.key:
        if not member.receives:
            yield Finding(member.location, f'"{member.name}" is in the key, but is never read', "match on another")
    for member in entity.members():
        if member.entity and member.receives:
            yield from _incoming_faults(member.entity)
