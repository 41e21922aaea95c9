"""What a writer must know of a table, read once and checked against the catalogue before each use."""

from dataclasses import dataclass

from ferryman.formats.column_types import ColumnType, column_types
from ferryman.store.capture import catalog, constraints
from ferryman.store.capture.catalog import Relation
from ferryman.store.capture.constraints import Counter, ForeignKeyConstraint, Uniqueness
from ferryman.store.connection.link import Link

_VERSION = f"""select named::bigint, ferryman.definition_version(%(exact)s::text[], %(folded)s::text[])
    || {constraints.version_sql("named")}
from (select coalesce(to_regclass((%(exact)s::text[])[1]), to_regclass((%(folded)s::text[])[1]))::oid) _found (named)"""


@dataclass(frozen=True, eq=False)
class Target:
    """A table that is written to.

    Attributes:
        relation: Its name, columns and keys.
        root: The oid by which foreign keys know it.
        types: Its columns' types, by name.
        references: The foreign keys from it and to it.
        uniquenesses: Its unique indexes and exclusion constraints.
        counters: The sequences that fill its columns.
        fixed: The identity columns that no `update` may set.
        deferred: The constraints on it that wait for the commit.
    """

    relation: Relation
    root: int
    types: dict[str, ColumnType]
    references: list[ForeignKeyConstraint]
    uniquenesses: list[Uniqueness]
    counters: list[Counter]
    fixed: list[str]
    deferred: list[str]

    @classmethod
    def read(cls, relation: Relation, link: Link) -> "Target":
        """Read the facts from the catalogue."""
        oid = relation.oid
        return cls(
            relation,
            constraints.root_of(oid, link),
            column_types(relation, link),
            constraints.references(oid, link),
            constraints.uniquenesses(oid, link),
            constraints.counters(oid, link),
            constraints.always_identities(oid, link),
            constraints.deferred([oid], link),
        )

    @property
    def sql(self) -> str:
        return self.relation.sql

    @property
    def name(self) -> str:
        return self.relation.name

    @property
    def referrers(self) -> list[ForeignKeyConstraint]:
        """The foreign keys that point at it."""
        return [it for it in self.references if it.parent.root == self.root]


_known: dict[tuple[object, ...], tuple[str, Target]] = {}


def target_named(name: str, link: Link) -> Target | None:
    """Return the table as it is now, or None if there is none. While it is unchanged, this costs one small query."""
    exact, folded = catalog.spellings([name])
    ((oid, version),) = link.rows(_VERSION, {"exact": exact, "folded": folded})
    if oid is None:
        return None
    info = link.driver().info
    place = (info.host, info.port, info.dbname, oid, name)
    if place not in _known or _known[place][0] != version:
        _known[place] = (version, Target.read(catalog.relation(name, link), link))
    return _known[place][1]
