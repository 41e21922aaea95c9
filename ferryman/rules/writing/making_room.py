"""Letting rows exchange unique values.

PostgreSQL checks an ordinary unique index after each row, so no statement can swap two values. The rows that hold them
first take a placeholder, which the real update then overwrites in the same transaction.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ferryman.errors import SomeBlocked
from ferryman.rules.writing.obstacles import BatchObstacles, Obstacle
from ferryman.rules.writing.query import Query, listed, place_of
from ferryman.rules.writing.tables import Target
from ferryman.store.capture.catalog import quoted
from ferryman.store.capture.constraints import Uniqueness
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link

_LARGEST = {"int2": 2**15 - 1, "int4": 2**31 - 1, "int8": 2**63 - 1}
# A value out of range, a constraint, or an exception that a trigger raised.
_REFUSED = ("22", "23", "P0")


def clear_the_way(
    link: Link, look: Callable[[], BatchObstacles], written: Callable[[Target], Collection[str]]
) -> BatchObstacles:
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


def holders(found: BatchObstacles) -> list[Obstacle]:
    """Return the obstacles that an update in the same statement would not clear in time."""
    return [it for it in found.obstacles if it.place and it.uniqueness and it.uniqueness.immediate]


def at_places(query: Query, places: Collection[str], alias: str) -> str:
    """Return SQL for whether a stored row is at one of these places. It needs no scan of the table."""
    tids = query.parameter([place[place.index("(") :] for place in places])
    return f"{alias}.ctid = any ({tids}::tid[]) and {place_of(alias)} = any ({query.parameter(list(places))}::text[])"


def unchecked_placeholders(
    stuck: Sequence[Obstacle], written: Callable[[Target], Collection[str]], untouchable: Mapping[int, Collection[str]]
) -> tuple[Query, str] | None:
    """Return a query that moves these holders aside with no regard for foreign keys, or None if one cannot be moved.

    It comes with SQL for how many rows it has moved. The real update must run before the query ends.

    Args:
        stuck: The holders that `clear_the_way` has left.
        written: As for `clear_the_way`.
        untouchable: By a table's root, the places of rows that must stay where they are.
    """
    query, counts = Query(), []
    for root, target in {it.target.root: it.target for it in stuck}.items():
        ours = [it for it in stuck if it.target.root == root]
        places, values = {it.place for it in ours if it.place}, {}
        for index in {it.uniqueness.name: it.uniqueness for it in ours if it.uniqueness}.values():
            usable = [name for name in _usable(target, index, written(target)) if name in _linking(target)]
            if not usable or not (value := next(_made_up(target, usable[0]), None)):
                return None
            values[usable[0]] = value
        if not places.isdisjoint(untouchable.get(root, ())):
            return None
        counts.append(f"(select count(*) from {query.clause(_update(query, target, places, values))})")
    return query, " + ".join(counts)


@contextmanager
def unless_refused(link: Link) -> Iterator[None]:
    """Try a block under a savepoint. If the database refuses a value, undo the block and go on after it."""
    try:
        with link.atomic():
            yield
    except Exception as error:  # whichever driver's the link is
        if not (sqlstate(error) or "").startswith(_REFUSED):
            raise


def _step_aside(link: Link, index: Uniqueness, obstacles: Sequence[Obstacle], written: Collection[str]) -> bool:
    target, places = obstacles[0].target, {it.place for it in obstacles if it.place}
    for name in _usable(target, index, written):
        for placeholder in _placeholders(target, index, name, len(places)):
            with unless_refused(link):
                query = Query()
                query.rows(link, _update(query, target, places, {name: placeholder}))
                return True
    return False


def _linking(target: Target) -> set[str]:
    return {name for it in target.references if it.child.root == target.root for name in it.child.columns}


def _usable(target: Target, index: Uniqueness, written: Collection[str]) -> list[str]:
    """Return the index's columns that may take a placeholder, the most promising first."""
    # Under "on update set null" the children would not come back from a placeholder.
    lossy = {name for it in target.referrers if it.on_update in "nd" for name in it.parent.columns}
    usable = [name for name in index.columns if name in written and name not in lossy]
    return sorted(usable, key=lambda name: (target.types[name].required, name in _linking(target)))


def _update(query: Query, target: Target, places: Collection[str], values: Mapping[str, str]) -> str:
    chosen = at_places(query, places, "t")
    return f"""update {target.sql} t set ({listed(values)}) = row({", ".join(values.values())})
        from (select {place_of("t")} as _place, row_number() over ()::integer as _n
            from {target.sql} t where {chosen}) _a
        where {chosen} and {place_of("t")} = _a._place returning 1"""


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
    yield from _made_up(target, name)


def _made_up(target: Target, name: str) -> Iterator[str]:
    of, column = target.types[name], quoted(name)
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
