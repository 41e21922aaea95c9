"""Finding the table that a field's rows belong in, and how they point at their document."""

from dataclasses import dataclass

from ferryman.config.sources import names
from ferryman.errors import Blocked, FerrymanError
from ferryman.rules.mirror.columns import ColumnMap
from ferryman.rules.mirror.declaration import Mirror
from ferryman.rules.writing.tables import Target, target_named
from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.link import Link


@dataclass(frozen=True, eq=False)
class PartTable:
    """The table of a document's part.

    Attributes:
        columns: The table, with the mirror's options for it.
        by: Its columns that point at the document.
        to: The document's columns that they point at.
    """

    columns: ColumnMap
    by: tuple[str, ...]
    to: tuple[str, ...]


def part_for(mirror: Mirror, root: ColumnMap, field: str, link: Link) -> PartTable | None:
    """Return the part that a field stands for, or None if no table has its name.

    It raises `Blocked` if there is such a table, but nothing says how its rows point at the document.
    """
    parent, name = root.target, root.name_for(field)
    beside = (
        None if "." in name or "\0" in name else target_named(f"{quoted(parent.relation.schema)}.{quoted(name)}", link)
    )
    target = beside or ("\0" not in name and target_named(name, link))
    if not target:
        return None
    joins = {
        tuple(it.child.columns): tuple(it.parent.columns) for it in parent.referrers if it.child.root == target.root
    }
    key = parent.relation.primary_key
    try:
        by = tuple(target.relation.column(each).name for each in names(mirror.parts.get(field)))
    except FerrymanError as error:
        raise Blocked(str(error).partition("; ")[0], fix="correct parts= of the Mirror") from None
    by = by or (next(iter(joins)) if len(joins) == 1 else _by_name(parent, target))
    to = joins.get(by, key)
    if not by or len(by) != len(to) or target.root == parent.root:
        raise Blocked(
            f'the rows of "{target.name}" in the field "{field}" have no clear link to "{parent.name}"',
            fix=f'name their columns, as in Mirror(parts={{"{field}": "{parent.name}_id"}})',
        )
    return PartTable(ColumnMap(mirror, target, field), by, to)


def _by_name(parent: Target, part: Target) -> tuple[str, ...]:
    """Return the columns that are named after the parent's key: `invoice_id` for `id` or `invoice_id` of `invoice`."""
    key = parent.relation.primary_key
    for prefix in (f"{parent.name}_", f"{parent.name.removesuffix('s')}_", ""):
        by = tuple(prefix + name for name in key)
        if set(by) <= part.types.keys() and by != part.relation.primary_key and by != ("id",):
            return by
    return ()
