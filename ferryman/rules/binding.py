"""Checking a rules file against the database, and making its plan. Every mistake is collected, with its line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ferryman.errors import FerrymanError, Reject
from ferryman.findings import Finding
from ferryman.formats import scalars
from ferryman.formats.column_types import ColumnType, column_types, computed_type
from ferryman.formats.plan import PARENT, Entity, Expression, Field, Misfit, Name, Plan, Value
from ferryman.formats.yaml_file import Mistakes
from ferryman.rules import options
from ferryman.rules.matching import VIEWS, column_field, incoming_faults, with_key
from ferryman.rules.picks import each_of, with_pick
from ferryman.rules.rule_file import Spec
from ferryman.rules.selection import chosen
from ferryman.rules.values import value_of
from ferryman.store.capture import expressions
from ferryman.store.capture.catalog import Relation, relation
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link


def bind(spec: Spec, link: Link, single: bool = False) -> Plan:
    """Return the plan of a rules file for the tables as they are. Raises `Mistakes`.

    Args:
        spec: The file.
        link: The connection whose tables it describes.
        single: Read the file as one object, even where a `match` that is not unique suggests a record set.
    """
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
    above: tuple[Relation, ...] = ()
    branches: set[str] = field(default_factory=set)

    def columns(self, spec: Spec, option: str, names: Sequence[str] | None = None) -> tuple[str, ...]:
        """Return the real names of the columns that an option lists. Raises `Mistakes` for an unknown one."""
        with _at(spec, option):
            given = getattr(spec.rule, option) if names is None else names
            return tuple(dict.fromkeys(self.relation.column(name).name for name in given))

    def branch(self, name: str) -> str:
        """Return a name for a part, a reference or an expression that no column of the row has."""
        while name in self.branches or name in self.types:
            name = f"_{len(self.branches)}_{name}"[:30]
        self.branches.add(name)
        return name


@contextmanager
def _at(spec: Spec, option: str) -> Iterator[None]:
    """Report an error in the block as a mistake at the line of this option."""
    try:
        yield
    except (FerrymanError, Reject) as error:
        fault = error.reason if isinstance(error, Misfit) else error
        raise Mistakes([Finding.of(spec.places.get(option, spec.location), fault)]) from None


class _Binder:
    """Builds the plan of one file. It goes on after a mistake in a field, so that all mistakes are reported at once."""

    def __init__(self, spec: Spec, link: Link) -> None:
        self._spec, self._link = spec, link
        self._known: dict[str, tuple[Relation, dict[str, ColumnType]]] = {}
        self._prefixes = {prefix: uri for each in spec.walk() for prefix, uri in each.rule.namespaces.items()}
        self._warnings: list[Finding] = []
        self.mistakes: list[Finding] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Collect the mistakes that the block raises, and go on after it."""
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
        each = each_of(spec, self._name, namespace)
        fields = self._fields(spec, table, namespace, may_look_up=each is not None)
        match, by = table.columns(spec, "match"), table.columns(spec, "by")
        if not match and not by:
            option = "by" if rule.rows else "match"
            raise spec.mistake(option, f'"{option}" is missing', f"add {option}: [...], the columns of the key")
        root = self._entity(spec, table, fields, by=by or match, match=match)
        single = single or rule.strict or each is not None or table.relation.kind in VIEWS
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
            tuple(incoming_faults(root)),
            rule.strict,
            each,
            (*self._warnings, *options.idle_at_top(spec, root)),
        )

    def _fit(self, spec: Spec, kind: str) -> None:
        self.mistakes += options.misplaced(spec, kind)

    def _table(self, spec: Spec, option: str, parent: _TableInProgress | None = None) -> _TableInProgress:
        name = getattr(spec.rule, option)
        if name not in self._known:
            with _at(spec, option):
                found = relation(name, self._link)
            self._known[name] = found, column_types(found, self._link)
        return _TableInProgress(*self._known[name], (*parent.above, parent.relation) if parent else ())

    def _name(self, name: str, namespace: str) -> Name:
        prefix, _, local = name.partition(":")
        return Name(local, self._prefixes[prefix]) if local and prefix in self._prefixes else Name(name, namespace)

    def _fields(
        self, spec: Spec, table: _TableInProgress, namespace: str, may_look_up: bool = False
    ) -> tuple[Field, ...]:
        """Bind the fields within a rule. With `may_look_up`, a group named `..` reads the level around it."""
        if not spec.fields:
            raise spec.mistake("fields", '"fields" is missing or empty', "add fields: {Name: column}")
        found: list[Field] = []
        labels: dict[str, Field] = {}
        for name, child in spec.fields.items():
            with self.noting():
                found.append(bound := self._field(name, child, table, namespace, may_look_up and name == PARENT))
                other = labels.setdefault(bound.label, bound)
                if other is not bound and not (other.pick and bound.pick):
                    raise child.mistake("name", f'two fields are named "{bound.label}"', "give each of them a pick:")
        return tuple(found)

    def _field(self, name: str, spec: Spec, table: _TableInProgress, namespace: str, is_parent: bool) -> Field:
        rule = spec.rule
        namespace = namespace if rule.namespace is None else rule.namespace
        base = Field(
            name,
            spec.location,
            self._name(rule.name or name, "" if rule.attribute and rule.namespace is None else namespace),
            sends=rule.only != "in",
            receives=rule.only != "out",
            omit_null=rule.omit_null,
            place="parent" if is_parent else "attribute" if rule.attribute else "text" if rule.text else "element",
            alias=rule.name,
        )
        if is_parent and (rule.rows or rule.table or rule.name or not spec.fields):
            raise spec.mistake("fields", f'"{PARENT}" is a group of fields', "give it only fields:")
        if rule.ignore:
            self._fit(spec, "an ignored field")
            return replace(base, value=Value("any"), sends=False, receives=False)
        if rule.rows:
            bound = self._part(base, spec, table, namespace)
        elif rule.table:
            bound = self._reference(base, spec, table, namespace)
        elif spec.has("fields"):
            self._fit(spec, "a group of fields")
            bound = replace(base, fields=self._fields(spec, table, namespace, is_parent))
        else:
            self._fit(spec, "a plain field")
            bound = self._computed(base, spec, table) if rule.sql else self._plain_field(base, spec, table)
        has_scale = bool(bound.columns) and table.types[bound.columns[0]].scale is not None
        self._warnings += options.idle_in_field(spec, bound, has_scale)
        return with_pick(bound, spec, self._name, namespace)

    def _plain_field(self, base: Field, spec: Spec, table: _TableInProgress) -> Field:
        rule = spec.rule
        if not rule.column:
            if not spec.has("constant") and not rule.function:
                fix = "give it column:, constant:, sql: or function:"
                raise spec.mistake("column", f'"{base.name}" has no column', fix)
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

    def _computed(self, base: Field, spec: Spec, table: _TableInProgress) -> Field:
        if spec.has("column") or spec.has("constant") or not base.sends:
            raise spec.mistake("sql", "sql gives a value that is only sent", "drop column:, constant: or only: in")
        expression = Expression(table.branch("_sql"), str(spec.rule.sql), (*table.above, table.relation))
        try:
            result = expressions.result_type(expression.sql, expression.scope, self._link)
        except Exception as error:  # whichever driver's the link is
            if not (sqlstate(error) or "").startswith(("42", "22", "0A", "3F")):
                raise
            fix = f'write one value for a row of "{table.relation.name}", with a subquery for any other table'
            raise spec.mistake("sql", f"sql: {str(error).splitlines()[0]}", fix) from None
        if base.receives:
            expression = replace(expression, repeats=_column_named(expression))
        return replace(base, value=value_of(spec, computed_type(result)), receives=False, expression=expression)

    def _part(self, base: Field, spec: Spec, parent: _TableInProgress, namespace: str) -> Field:
        self._fit(spec, "a part")
        table = self._table(spec, "rows", parent)
        fields = self._fields(spec, table, namespace)
        if spec.has("item") and fields:
            if len(spec.fields) > 1 or not fields[0].scalar or fields[0].pick:
                raise spec.mistake("item", "item: is the one plain value of each row", "for more, use fields: alone")
            fields = (replace(fields[0], place="text"),)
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
        return replace(base, entity=entity, fields=entity.fields, item=item, is_list=spec.has("item"))

    def _reference(self, base: Field, spec: Spec, parent: _TableInProgress, namespace: str) -> Field:
        self._fit(spec, "a reference")
        table = self._table(spec, "table", parent)
        columns, match = parent.columns(spec, "column"), table.columns(spec, "match")
        if not columns or not match:
            option = "match" if columns else "column"
            raise spec.mistake(option, f'"{option}" is missing', "a reference needs column:, table: and match:")
        by = self._target(spec, columns, table, self._foreign_keys(parent, table))
        bare = not spec.fields and len(match) == 1
        if base.place == "attribute" and not bare:
            raise spec.mistake("attribute", "an attribute holds one value", "leave out fields:, and match one column")
        fields = (column_field(table.types, match[0], spec),) if bare else self._fields(spec, table, namespace)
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
        """Return the columns that these point to: those of `to`, of the foreign key, or else of the primary key."""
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
        # A field with a mistake is not among the entity's, and must not be reported as missing too.
        return with_key(spec, entity, top, complete=not self.mistakes)


def _column_named(expression: Expression) -> tuple[int, str] | None:
    """Return the table's index in the scope and the column, if an expression is nothing but `table.column`."""
    table, _, name = expression.sql.strip().replace('"', "").rpartition(".")
    for depth, found in enumerate(expression.scope):
        for column in found.columns if found.name in (table, table.lower()) else ():
            if column.name in (name, name.lower()):
                return depth, column.name
    return None
