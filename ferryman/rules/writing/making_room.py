"""Letting rows exchange unique values.

PostgreSQL checks an ordinary unique index after each row, so no statement can swap two values. The rows that hold them
first take a placeholder, which the real update then overwrites in the same transaction.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from ferryman.errors import SomeBlocked
from ferryman.rules.writing.obstacles import Obstacle, Survey
from ferryman.rules.writing.query import Query, place_of
from ferryman.rules.writing.tables import Target
from ferryman.store.capture.catalog import quoted
from ferryman.store.capture.constraints import Uniqueness
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link

_LARGEST = {"int2": 2**15 - 1, "int4": 2**31 - 1, "int8": 2**63 - 1}
# A value out of range, a constraint, or an exception that a trigger raised.
_REFUSED = ("22", "23", "P0")


def clear_the_way(link: Link, look: Callable[[], Survey], written: Callable[[Target], Collection[str]]) -> Survey:
    """Move aside the rows that hold a value which another row of the batch is about to take.

    It returns the last survey, whose `holders` are those that no placeholder fits. It raises `SomeBlocked` if some
    messages must wait, and the caller then undoes everything.

    Args:
        link: The connection, inside a transaction.
        look: Surveys the batch.
        written: Gives the columns that the batch sets in each row of a table. Only these can take a placeholder.
    """
    tried: set[tuple[int, str]] = set()
    while True:
        found = look()
        if blocked := found.blocked():
            raise SomeBlocked(blocked)
        places: dict[tuple[int, str], list[Obstacle]] = defaultdict(list)
        for it in holders(found):
            places[it.target.root, it.uniqueness.name if it.uniqueness else ""].append(it)
        for name in sorted(places.keys() - tried):
            tried.add(name)
            first = places[name][0]
            if first.uniqueness and _step_aside(link, first.uniqueness, places[name], written(first.target)):
                break  # the rows have new places now
        else:
            return found


def holders(found: Survey) -> list[Obstacle]:
    """Return the obstacles that an update in the same statement would not clear in time."""
    return [it for it in found.obstacles if it.place and it.uniqueness and it.uniqueness.immediate]


def at_places(query: Query, places: Collection[str], alias: str) -> str:
    """Return SQL for whether a stored row is at one of these places. It needs no scan of the table."""
    tids = query.parameter([place[place.index("(") :] for place in places])
    return f"{alias}.ctid = any ({tids}::tid[]) and {place_of(alias)} = any ({query.parameter(list(places))}::text[])"


def _step_aside(link: Link, index: Uniqueness, obstacles: Sequence[Obstacle], written: Collection[str]) -> bool:
    target, places = obstacles[0].target, {it.place for it in obstacles if it.place}
    # Under "on update set null" the children would not come back from a placeholder.
    lossy = {name for it in target.referrers if it.on_update in "nd" for name in it.parent.columns}
    linking = {name for it in target.references if it.child.root == target.root for name in it.child.columns}
    usable = [name for name in index.columns if name in written and name not in lossy]
    for name in sorted(usable, key=lambda name: (target.types[name].required, name in linking)):
        for placeholder in _placeholders(target, index, name, len(places)):
            query = Query()
            rows = f"select {place_of('t')} as place, row_number() over ()::integer as _n from {target.sql} t"
            sql = f"""update {target.sql} t set {quoted(name)} = {placeholder}
                from ({rows} where {at_places(query, places, "t")}) _aside
                where {at_places(query, places, "t")} and {place_of("t")} = _aside.place"""
            try:
                with link.atomic():
                    query.rows(link, sql)
                return True
            except Exception as error:  # whichever driver's the link is
                if not (sqlstate(error) or "").startswith(_REFUSED):
                    raise
    return False


def _placeholders(target: Target, index: Uniqueness, name: str, count: int) -> Iterator[str]:
    """Yield SQL for values that are probably free, the cheapest first. `_n` numbers the rows from 1."""
    of, column = target.types[name], quoted(name)
    if not of.required and not index.nulls_conflict:
        yield "null"
    for it in target.references:
        if it.child.root == target.root and it.child.columns == [name]:
            to = quoted(it.parent.columns[0])
            unused = f"not exists (select from {target.sql} c where p.{to} {it.operators[0]} c.{column})"
            yield f"(array(select p.{to} from {it.parent.table} p where {unused} limit {count}))[_n]"
    base = of.column.base.name
    if base in _LARGEST:
        yield f"{_LARGEST[base]} - _n"
    if of.kind in ("integer", "decimal", "float", "date", "timestamp", "instant", "time"):
        step = "_n" if of.kind in ("integer", "decimal", "float", "date") else "_n * interval '1 second'"
        yield f"(select max({column}) from {target.sql}) + {step}"
        yield f"(select min({column}) from {target.sql}) - {step}"
    elif of.kind == "text":
        yield f"left(md5(random()::text), {of.length or 32})"
        yield f"'x' || _n || t.{column}"  # for a check on the value's form, as on an e-mail address
    elif of.kind == "boolean":
        yield f"not t.{column}"
    elif base == "uuid":
        yield "gen_random_uuid()"
    elif base.endswith("range"):
        yield "'empty'"
