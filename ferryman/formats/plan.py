"""The plan: rules that have been checked against a database. Formats and both directions work from it.

The rules and a format exchange a document. It is made of dicts by field name, lists, text, int, Decimal, bool and None.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ferryman.errors import Reject
from ferryman.findings import Finding
from ferryman.formats.column_types import ColumnType, Kind
from ferryman.store.capture.catalog import Relation

Convert = Callable[[Any], Any]

PARENT = ".."
"""Under `each`, the group whose fields are read from the element or object around the current one."""
OWN_TEXT = "#text"
"""The field that holds the text of an element which is picked by an attribute."""


class Misfit(Reject):
    """A value that the rules cannot convert. Each level that it passes on the way up adds to its path."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason, self._path = reason, ""

    def within(self, step: str | int) -> "Misfit":
        """Put a field's name or an array's index at the start of the path, and return the error."""
        self._path = (f"[{step}]" if isinstance(step, int) else f".{step}") + self._path
        return self

    def __str__(self) -> str:
        return f"${self._path}: {self.reason}"


def each_item(convert: Convert, items: Iterable[Any]) -> list[Any]:
    """Convert each item of an array. A `Misfit` gets the item's index in its path."""
    done: list[Any] = []
    try:
        done.extend(map(convert, items))
    except Misfit as error:
        raise error.within(len(done)) from None
    return done


@dataclass(frozen=True)
class Name:
    """An XML name."""

    local: str
    namespace: str = ""

    @property
    def tag(self) -> str:
        return f"{{{self.namespace}}}{self.local}" if self.namespace else self.local


@dataclass(frozen=True)
class PathStep:
    """One name in the path of `each` or `pick`."""

    name: str
    xml: Name
    is_attribute: bool = False

    def leads_to(self, field: "Field") -> bool:
        """Return whether this names the given field."""
        is_alike = field.xml == self.xml and (field.place == "attribute") == self.is_attribute
        return field.place != "text" and (is_alike or field.label == self.name)


@dataclass(frozen=True)
class Pick:
    """Which occurrence of a repeated element, or which item of an array, a field means."""

    position: str | None
    """`first` or `last`."""
    conditions: tuple[tuple[tuple[PathStep, ...], Any], ...] = ()
    """Paths within the occurrence, each with the value that it must have."""


@dataclass(frozen=True)
class Each:
    """Where a message holds its objects."""

    steps: tuple[PathStep, ...]
    root: Name | None
    """The root element, if the file names it apart from the path."""
    may_be_empty: bool
    location: str


@dataclass(frozen=True)
class Expression:
    """The SQL that gives an outgoing field its value."""

    name: str
    """Its name in the row that is read."""
    sql: str
    scope: tuple[Relation, ...]
    """The tables whose rows it can name, from the top of the document down to its own."""
    repeats: tuple[int, str] | None = None
    """If it only names a column: its table's index in `scope`, and that column. An incoming value must equal it."""


@dataclass(frozen=True)
class Value:
    """How one scalar is converted. Neither function is called with a null."""

    kind: Kind | Literal["any"]
    """In the message."""
    write: Convert | None = None
    read: Convert | None = None
    choices: tuple[Any, ...] = ()
    length: int | None = None
    constant: Any = None
    default: Any = None
    """This and `constant` are column values."""


@dataclass(frozen=True, eq=False)
class Field:
    """One field of the rules: a plain value, a reference, a part, or a group of fields of the same row.

    A plain value has a `value`, a reference or a part has an `entity`, and a group has neither.
    """

    name: str
    location: str
    xml: Name
    columns: tuple[str, ...] = ()
    value: Value | None = None
    entity: "Entity | None" = None
    fields: tuple["Field", ...] = ()
    bare: bool = False
    """A reference that travels as the value of its one field."""
    nullable: bool = True
    required: bool = False
    sends: bool = True
    receives: bool = True
    omit_null: bool = False
    place: Literal["element", "attribute", "text", "parent"] = "element"
    item: Name | None = None
    """The element of each row of a part. With none, the field's own element repeats."""
    alias: str | None = None
    """Its name in the message, if that is not `name`."""
    pick: Pick | None = None
    is_list: bool = False
    """A part whose rows travel as the value of their one field."""
    expression: Expression | None = None

    @property
    def label(self) -> str:
        """Its name in the message."""
        return self.alias or self.name

    @property
    def is_group(self) -> bool:
        return self.value is None and self.entity is None

    @property
    def is_constant(self) -> bool:
        return self.value is not None and self.value.constant is not None

    @property
    def is_read(self) -> bool:
        """Whether its incoming value matters, to be stored or to be compared."""
        return self.receives or bool(self.expression and self.expression.repeats)

    def carries_data(self) -> bool:
        """Return whether what is sent for this field depends on the row."""
        return self.sends and (any(map(Field.carries_data, self.fields)) if self.is_group else not self.is_constant)

    @property
    def many(self) -> bool:
        """Whether it is a part."""
        return self.entity is not None and self.entity.many

    @property
    def scalar(self) -> Value | None:
        """Its conversion, if it travels as a single value."""
        return self.fields[0].value if self.bare else self.value


@dataclass(frozen=True, eq=False)
class Entity:
    """One table of the rules: the object itself, a reference or a part."""

    table: Relation
    types: dict[str, ColumnType]
    fields: tuple[Field, ...]
    many: bool = False
    by: tuple[str, ...] = ()
    """Its columns that hold the message's key, or that equal the parent's `to`."""
    to: tuple[str, ...] = ()
    match: tuple[str, ...] = ()
    key: tuple[Field, ...] = ()
    """The fields that carry `match`, or a record set's `by`."""
    branch: str = ""
    """Its name in the row that is read for the parent."""
    where: str | None = None
    order_by: tuple[str, ...] = ()
    missing: str = "reject"
    timeout: float | None = None
    location: str = ""
    follow: bool = False
    """It is a reference, and a change to its row sends the object."""

    def members(self) -> Iterator[Field]:
        """Yield the values, references and parts of this table's row."""
        return members(self.fields)

    def with_branches(self) -> list["Entity"]:
        """Return this table and every reference and part below it."""
        return [self, *(each.entity for each in descendants(self.fields) if each.entity)]

    def unique_within(self, columns: tuple[str, ...]) -> tuple[str, ...] | None:
        """Return a unique key of the table that needs only these columns, or None if there is none."""
        return next((unique for unique in self.table.unique if set(unique) <= set(columns)), None)


def members(fields: tuple[Field, ...]) -> Iterator[Field]:
    """Yield the values, references and parts among these fields, including those within groups."""
    for member in fields:
        yield from [member] if member.value or member.entity else members(member.fields)


def descendants(fields: tuple[Field, ...]) -> Iterator[Field]:
    """Yield these fields and every field below them."""
    for member in fields:
        yield member
        yield from descendants(member.fields)


@dataclass(frozen=True, eq=False)
class Plan:
    """A whole rules file, checked against its tables."""

    root: Entity
    element: Name
    set_element: Name
    prefixes: dict[str, str] = field(default_factory=dict)
    tombstone: str = "delete"
    tombstone_values: dict[str, Any] = field(default_factory=dict)
    rejects_unknown: bool = False
    groups: dict[str, list[str]] = field(default_factory=dict)
    presumed_set: bool = False
    """The file says `table`, but its `match` is not unique, so only a record set can be meant."""
    incoming_faults: tuple[Finding, ...] = ()
    """What keeps these rules from serving a consumer."""
    strict: bool = False
    each: Each | None = None
    warnings: tuple[Finding, ...] = ()
    """The options that have no effect."""


def not_unique(plan: Plan) -> str:
    """Return the error for a single object whose `by` columns have no unique index."""
    names, table = ", ".join(plan.root.by), plan.root.table.name
    return (
        f'({names}) is not unique in table "{table}", so only a record set can be applied; '
        f"for single objects, create unique index on {table} ({names})"
    )
