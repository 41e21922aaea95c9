"""What drafts conclude from a database's keys: which tables are parts, and what identifies a row.

`rules new` and `init --from-database` both ask here, so their drafts agree with each other, whichever table each
starts from.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from ferryman.errors import FerrymanError
from ferryman.store.capture import catalog
from ferryman.store.capture.catalog import Column, Relation
from ferryman.store.capture.references import ForeignKeys, Reference
from ferryman.store.connection.link import Link, db

_SECRET = re.compile(r"password|passwd|secret|token|api_?key|private_?key", re.IGNORECASE)
_BOOKKEEPING = re.compile(r"django_\w+|auth_(group|permission|user_)\w*|alembic_version|\w*schema_(migrations|history)")
_INTEGERS = ("int2", "int4", "int8")


def secret_columns(table: Relation) -> list[str]:
    """Return the columns that a draft leaves out, because they are named like secrets."""
    return [column.name for column in table.columns if _SECRET.search(column.name)]


class Survey:
    """The application's tables, with partitions counted as their partitioned table.

    Attributes:
        keys: Their foreign keys.
        tables: The tables by oid, in the order of their names.
        names: By oid, each one's name as settings and rules spell it.
        unnameable: The names of tables that settings cannot spell.
    """

    def __init__(self, link: Link = db) -> None:
        self.keys = ForeignKeys(link)
        self.tables: dict[int, Relation] = {}
        self.names: dict[int, str] = {}
        self.unnameable: list[str] = []
        for name in catalog.tables(link):
            try:
                table = catalog.relation(name, link)
            except FerrymanError:
                self.unnameable.append(name)
                continue
            if self.keys.root(table.oid) == table.oid:
                self.tables[table.oid], self.names[table.oid] = table, name

    def published(self) -> list[Relation]:
        """Return the tables that get messages of their own: all but the parts and a framework's bookkeeping."""
        return [it for it in self.tables.values() if it.oid not in self.owners and not _BOOKKEEPING.fullmatch(it.name)]

    def references(self, table: Relation) -> list[Reference]:
        """Return a table's foreign keys to the application's tables."""
        return [key for key in self.keys.of(table.oid) if key.target in self.tables]

    @cached_property
    def owners(self) -> dict[int, Reference]:
        """For each part, its foreign key to its document. Nothing points at a part, and it belongs to one table."""
        targets = {key.target for table in self.tables.values() for key in self.references(table)}
        targets |= self._undeclared_targets
        return {oid: key for oid, table in self.tables.items() if oid not in targets and (key := self._owner(table))}

    def parts(self, table: Relation) -> list[tuple[Relation, Reference]]:
        """Return the tables that are parts of this one, each with its foreign key to it."""
        return [(self.tables[oid], key) for oid, key in self.owners.items() if key.target == table.oid]

    def set_key(self, table: Relation) -> tuple[str, ...]:
        """Return the columns by which a table travels as record sets, if it only joins others or has no key."""
        keys = [key.columns for key in self.references(table)]
        if not required_keys(table):
            return min(keys, key=lambda key: not _is_required(table, key), default=())
        ends = [key for key in keys if set(key) < set(table.primary_key)]
        joins = ends and {column for key in ends for column in key} == set(table.primary_key)
        return min(ends, key=lambda key: table.primary_key.index(key[0])) if joins else ()

    def identity(self, table: Relation) -> tuple[str, ...]:
        """Return the columns by which rules find a row: a natural key if one is safe, and otherwise the table's key."""
        own_id, owner = self.own_id(table), self.owners.get(table.oid)
        is_in_copied_document = owner and not any(self.is_local(table, name) for name in owner.columns)
        if own_id and table.oid not in self._needs_id and not is_in_copied_document:
            natural = [key for key in required_keys(table) if own_id not in key and self._identifies(table, key)]
            return min(natural, key=len, default=table.primary_key)
        return next(iter(required_keys(table)), ())

    def own_id(self, table: Relation) -> str | None:
        """Return the primary key's column, if it is a number that the table gives out itself."""
        key = table.primary_key
        is_borrowed = any(foreign.columns == key for foreign in self.references(table))
        return key[0] if len(key) == 1 and not is_borrowed and table.column(key[0]).base.name in _INTEGERS else None

    def is_local(self, table: Relation, column: str) -> bool:
        """Return whether a column holds an id that is not sent with its own row, and so means nothing elsewhere."""
        return any(
            name == self.own_id(owner) and name not in self.identity(owner)
            for owner, name in self._origins(table, column)
        )

    def _origins(self, table: Relation, column: str) -> list[tuple[Relation, str]]:
        """Return a column, and every column whose values it holds by way of foreign keys."""
        found = [(table, column)]
        for owner, name in found:
            for key in self.references(owner):
                origin = (self.tables[key.target], key.to[key.columns.index(name)]) if name in key.columns else None
                if origin and origin not in found:
                    found.append(origin)
        return found

    @cached_property
    def _needs_id(self) -> set[int]:
        """The tables whose ids are held where no reference can replace them, and which must therefore send them."""
        held = [
            (table, column)
            for table in self.tables.values()
            for key in self.references(table)
            for column in key.columns
            if len(key.columns) > 1 or sum(column in other.columns for other in self.references(table)) > 1
        ]
        origins = (origin for table, column in held for origin in self._origins(table, column))
        return self._undeclared_targets | {owner.oid for owner, name in origins if name == self.own_id(owner)}

    @cached_property
    def _undeclared_targets(self) -> set[int]:
        """The tables that some column points at by its name alone, as `manager_staff_id` does at `staff`."""
        pointers = set()
        for table in self.tables.values():
            declared = {name for key in self.references(table) for name in key.columns}
            for column in table.columns:
                if column.name not in declared and _looks_like_pointer(column):
                    pointers.add((table.oid, column.name, _plain(column.name).removesuffix("s")))
        found = set()
        for table in self.tables.values():
            if own_id := self.own_id(table):
                endings = tuple(_id_names(table, own_id))
                for oid, spelt, name in pointers:
                    is_parent = oid == table.oid and name == "parentid"
                    if (oid, spelt) != (table.oid, own_id) and (is_parent or name.endswith(endings)):
                        found.add(table.oid)
        return found

    def _identifies(self, table: Relation, key: tuple[str, ...]) -> bool:
        """Return whether a unique key says which row this is."""
        involved = [it for it in self.references(table) if set(it.columns) & set(key)]
        # One unique reference says that no two stores share a manager. It does not say which store this is.
        is_one_reference = any(set(key) <= set(it.columns) for it in involved)
        if is_one_reference or (len(key) == 1 and _looks_like_pointer(table.column(key[0]))):
            return False
        # A key that leads back to its own table could be spelt out for ever.
        is_circular = table.oid in self.keys.ancestors(it.target for it in involved)
        return not is_circular and not set(key) & set(secret_columns(table))

    def _owner(self, table: Relation) -> Reference | None:
        if not table.primary_key or self.set_key(table) or secret_columns(table) or _BOOKKEEPING.fullmatch(table.name):
            return None
        possible = [
            (key, parent)
            for key in self.references(table)
            if key.to == (parent := self.tables[key.target]).primary_key
            and _is_required(table, key.columns)
            and not (self.set_key(parent) or _BOOKKEEPING.fullmatch(parent.name))
            and table.name not in (column.name for column in parent.columns)
        ]
        named = [
            key for key, parent in possible if table.name.lower().startswith(parent.name.lower().removesuffix("s"))
        ]
        chosen = named or [key for key, _ in possible if key.cascades]
        return chosen[0] if len(chosen) == 1 else None


def required_keys(table: Relation) -> list[tuple[str, ...]]:
    """Return the unique keys that every row has, the primary key first."""
    return sorted((key for key in table.unique if _is_required(table, key)), key=lambda key: key != table.primary_key)


def _is_required(table: Relation, columns: tuple[str, ...]) -> bool:
    return not any(table.column(name).nullable for name in columns)


def _looks_like_pointer(column: Column) -> bool:
    return (column.base.element or column.base).name in _INTEGERS and _plain(column.name).endswith(("id", "ids"))


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _id_names(table: Relation, own_id: str) -> Iterator[str]:
    """Yield the names that other tables would give to this one's id."""
    name = _plain(table.name)
    singulars = (name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name))
    yield from (f"{singular}id" for singular in singulars if singular)
    if _plain(own_id) != "id":
        yield _plain(own_id)
