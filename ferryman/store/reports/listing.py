"""Finding messages in a register, at a cost that does not grow with its history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple
from zlib import crc32

from ferryman.masking import masked
from ferryman.store.connection.database import database
from ferryman.store.connection.link import db
from ferryman.store.messages import history
from ferryman.store.reports import batch_search
from ferryman.store.reports.message_filter import MAX_ID, MOVING, MessageFilter, MessageTable, Search

SCAN_ROWS = 100_000
"""The most rows of history that one page looks at."""
TALLY_ROWS = 500


@dataclass(frozen=True)
class Summary:
    """A message without its body, as lists show it."""

    id: int
    direction: str
    endpoint: str
    status: str
    key: str | None
    topic: str | None
    type: str | None
    message_id: str | None
    correlation_id: str | None
    reply_to: str | None
    attempts: int
    error: str | None
    held: bool
    """It waits behind an earlier message of its key."""
    stage: str | None
    partition: int | None
    offset: int | None
    size: int | None
    registered_at: datetime
    ready_at: datetime | None
    last_tried_at: datetime | None
    next_attempt_at: datetime | None
    finished_at: datetime | None

    def __post_init__(self) -> None:
        if self.error:  # an earlier release masked less, and kept a leading line break
            object.__setattr__(self, "error", masked(self.error).strip())

    @property
    def deferred(self) -> bool:
        """Whether its receiver did not take it for now, so that it will be tried again with no attempt spent."""
        return self.status == "ready" and bool(self.error and self.next_attempt_at)

    @property
    def stamp(self) -> str:
        """The id and a digest of the state. It differs once the message has failed, finished or been requeued."""
        state = "moving" if self.status in MOVING else f"{self.status} {self.at.timestamp():.6f}"
        return f"{self.id}.{crc32(state.encode()):x}"

    @property
    def at(self) -> datetime:
        """The time that filters go by."""
        return self.finished_at or self.last_tried_at or self.registered_at


_WIDTH = len(fields(Summary))


@dataclass(frozen=True)
class Page:
    messages: list[Summary]
    """Newest first. There may be fewer than were asked for, even none, although `older` is set."""
    older: int | None
    """The `before` of the next page, or None if the search has reached the end."""


class Group(NamedTuple):
    """The matches of one endpoint and status."""

    endpoint: str
    status: str
    messages: int
    digest: int
    """Of their ids."""


@contextmanager
def snapshot() -> Iterator[None]:
    """Messages move from table to table, so several queries must share one view of them."""
    outermost = not database.in_transaction()
    with db.atomic():
        if outermost:
            db.run("set transaction isolation level repeatable read, read only; set local jit = off")
        yield


def summaries(search: Search, place: MessageTable, source: str, more: str = "") -> str:
    """A query for the fields of `Summary`, and `more`, over the rows called `m` in `source`."""
    outgoing = search.filter.direction == "outgoing"
    wire_id = "ferryman.wire_id(m.id, m.ready_at)" if outgoing else "m.message_id"
    held = "m.due_at is null and m.status in ('new', 'ready')" if place.table == "ferryman.parked" else "false"
    return f"""select m.id, '{search.filter.direction}', e.name, {place.status}, m.key, coalesce(m.topic, e.topic),
        m.type, {wire_id}, m.correlation_id, m.reply_to, coalesce(m.attempts, 0), m.error, {held}, {place.stage},
        m.partition, m."offset", octet_length(m.body), m.registered_at, {"m.ready_at" if outgoing else "null"},
        m.last_tried_at, {place.due_at}, {place.finished_at} {more}
        from {source} join ferryman.endpoint e on e.id = ferryman.endpoint_of(m.lane)"""


def page(chosen: MessageFilter, before: int | None, size: int) -> Page:
    """Return the newest `size` matches whose id is below `before`, and where the next page begins."""
    with snapshot():
        search = Search(chosen)
        parameters = search.parameters | {"before": min(before or MAX_ID, MAX_ID), "size": size + 1}
        found, floor = [], 0
        for place in search.places:
            match, its_floor = _newest(search, place, parameters)
            floor = max(floor, its_floor)
            source = f"(select * from {place.table} m where {match} order by m.id desc limit %(size)s) m"
            found += [Summary(*row) for row in db.rows(summaries(search, place, source), parameters)]
    found = sorted((message for message in found if message.id >= floor), key=lambda message: -message.id)
    return Page(found[:size], found[size - 1].id if len(found) > size else floor or None)


def _newest(search: Search, place: MessageTable, parameters: dict[str, Any]) -> tuple[str, int]:
    """Return a condition for a place's newest matches, and the id below which it has not looked (0 if it need not).

    The ids are found first, because sorting whole messages would copy every body.
    """
    chosen = search.filter
    indexed = bool(chosen.ids) or chosen.key is not None
    newest = f"where {place.where} and m.id < %(before)s order by m.id desc limit %(size)s"
    if place in search.finished_batches:
        ranges, floor = (None, 0) if indexed else _ranges(search, parameters)
        parameters["found"], its_floor = batch_search.newest(search, place, parameters, ranges)
        found = "%(found)s::bigint[]"
        return f"m.id = any ({found}) and {history.batches_with_ids(chosen.direction, found)}", max(floor, its_floor)
    if place in search.queued_batches:
        parameters["found"] = [number for (number,) in db.rows(f"select id from {place.table} m {newest}", parameters)]
        return "m.id = any (%(found)s::bigint[]) and cardinality(%(found)s::bigint[]) > 0", 0
    if place not in search.history:
        return f"m.ctid = any (array(select ctid from {place.table} m {newest}))", 0
    if indexed:
        return f"{place.where} and m.id < %(before)s", 0
    parameters["found"], floor = _walk_history(search, place, parameters)
    return "m.id = any (%(found)s::bigint[])", floor


def _walk_history(search: Search, place: MessageTable, parameters: dict[str, Any]) -> tuple[list[int], int]:
    """The newest matches, and the id below which the search has not looked (0 if it need not)."""
    ranges, floor = _ranges(search, parameters)
    if not ranges:
        return [], floor
    rows = db.rows(
        f"""set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off;
        select id, hit, n from (
            select id, hit, row_number() over () as n
            from unnest(%(lows)s::bigint[], %(highs)s::bigint[]) r (low, high), lateral (
                select m.id, {place.where} as hit from {place.table} m
                where m.status = any (%(finished)s) and m.id between low and high order by m.id desc offset 0) m
            limit {SCAN_ROWS}) seen
        where hit or n = {SCAN_ROWS} limit %(size)s""",
        parameters | {"lows": [low for low, _ in ranges], "highs": [high for _, high in ranges]},
    )
    db.run("set local enable_seqscan = on; set local enable_bitmapscan = on; set local enable_sort = on")
    if rows and rows[-1][2] == SCAN_ROWS:
        floor = rows[-1][0]
    return [number for number, hit, _ in rows if hit], floor


def _ranges(search: Search, parameters: dict[str, Any]) -> tuple[list[tuple[int, int]], int]:
    """Where the tally says that matches can be, highest ids first, and the lowest id that this accounts for."""
    chosen, top = search.filter, parameters["before"] - 1
    if search.endpoint is None and not chosen.since and not chosen.until:
        return [(0, top)], 0
    # Older rows of the tally stand for a whole hour.
    rows = db.rows(
        f"""select first_id, last_id, messages from ferryman.tally
        where {search.lanes("lane")} and status = any (%(finished)s) and first_id < %(before)s
            and ferryman.endpoint_of(lane) in (select id from ferryman.endpoint where kind = '{chosen.kind}')
            and minute >= date_trunc('hour', coalesce(%(since)s::timestamptz, '-infinity'), 'UTC')
            and minute < coalesce(%(until)s::timestamptz, 'infinity')
        order by last_id desc limit {TALLY_ROWS}""",
        parameters,
    )
    floor = 0
    if len(rows) == TALLY_ROWS:
        if rows[-1][1] >= top:
            return [(0, top)], 0
        floor = rows[-1][1] + 1
    spans = [
        span
        for first, last, count in rows
        for span in ([(first, last)] if count > 2 else [(first, first), (last, last)])
    ]
    return _merged([(max(low, floor), min(high, top)) for low, high in spans]), floor


def _merged(spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Merge the ranges of ids that overlap or touch, the highest first."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted((span for span in spans if span[0] <= span[1]), key=lambda span: -span[1]):
        if merged and high >= merged[-1][0] - 1:
            merged[-1] = (min(low, merged[-1][0]), merged[-1][1])
        else:
            merged.append((low, high))
    return merged


def all_matches(places: Sequence[MessageTable], columns: str) -> str:
    """Return a query for `columns` of the matches in all the places. `{place.status}` and its like are filled in."""
    return " union all ".join(
        f"select {columns.format(place=place)} from {place.table} m where {place.where}" for place in places
    )


def count(chosen: MessageFilter, at_most: int | None = None) -> int:
    """Return how many messages match, and stop counting at `at_most`."""
    search = Search(chosen)
    if not search.places:
        return 0
    limit = min(filter(None, (chosen.limit, at_most)), default=None)
    sql = f"select count(*) from ({all_matches(search.places, '')} limit %(limit)s) m"
    number: int = db.value(sql, search.parameters | {"limit": limit})
    return number


def groups(chosen: MessageFilter) -> list[Group]:
    """Count the matches, or the oldest up to the filter's limit, by endpoint and status. The largest comes first."""
    search = Search(chosen)
    if not search.places:
        return []
    oldest = "order by id limit %(limit)s" if chosen.limit else ""
    rows = db.rows(
        f"""select e.name, status, messages, digest from (
            select ferryman.endpoint_of(lane) as endpoint, status, count(*) as messages, sum(hashint8(id)) as digest
            from ({all_matches(search.places, "m.id, m.lane, {place.status} as status")} {oldest}) m group by 1, 2
        ) counted join ferryman.endpoint e on e.id = endpoint order by 3 desc, 1, 2""",
        search.parameters | {"limit": chosen.limit},
    )
    return [Group(*row) for row in rows]


def counts_by(chosen: MessageFilter, field: str) -> list[tuple[str | None, int]]:
    """How many matches have each status, endpoint, topic or key, most frequent first."""
    search = Search(chosen)
    if not search.places:
        return []
    value = {"status": "status", "endpoint": "e.name", "topic": "coalesce(m.topic, e.topic)", "key": "key"}[field]
    matches = all_matches(search.places, "m.lane, {place.status} as status, m.topic, m.key")
    return db.rows(
        f"""select {value}, count(*) from ({matches}) m
        join ferryman.endpoint e on e.id = ferryman.endpoint_of(m.lane)
        group by 1 order by 2 desc, 1 limit %(limit)s""",
        search.parameters | {"limit": chosen.limit},
    )


def contents(chosen: MessageFilter, columns: str, also: str = "true", **values: object) -> list[tuple[Summary, Any]]:
    """The newest matches that meet `also`, oldest first, each with more of its columns.

    An index must serve the filter or `also`, which is a condition on a column that only rows have.
    """
    with snapshot():
        search = Search(chosen)
        parameters = search.parameters | values | {"limit": chosen.limit}
        found = []
        for place in search.places if also == "true" else search.row_places:
            match = f"{place.where} and {also}"
            if place.batch_where:
                parameters |= {"before": MAX_ID, "size": chosen.limit or MAX_ID}
                match, _ = _newest(search, place, parameters)
            source = f"(select * from {place.table} m where {match} order by id desc limit %(limit)s) m"
            rows = db.rows(summaries(search, place, source, f", {columns}"), parameters)
            found += [(Summary(*row[:_WIDTH]), row[_WIDTH:]) for row in rows]
    return sorted(found, key=lambda pair: pair[0].id)[-(chosen.limit or 0) :]


def one(number: int, directions: Sequence[str], columns: str) -> tuple[Summary, Any] | None:
    """A message by its id. The queues have no index on that, so they are read only if it is nowhere else."""
    with snapshot():
        searches = [Search(MessageFilter(direction, ids=(number,))) for direction in directions]
        indexed = [
            (search, place)
            for search in searches
            for place in (*search.parked, *search.history, *search.finished_batches)
        ]
        queues = [(search, place) for search in searches for place in search.queues]
        # Most often its position is still its id.
        unmoved = "m.lane = any (array(select id from ferryman.lane)) and m.position = (%(ids)s::bigint[])[1]"
        batches = [(search, place) for search in searches for place in search.queued_batches]
        for places, also in ((indexed, "true"), (queues, unmoved), (batches, "true"), (queues, "true")):
            for search, place in places:
                source = f"(select * from {place.table} m where {place.where} and {also}) m"
                for row in db.rows(summaries(search, place, source, f", {columns}"), search.parameters):
                    return Summary(*row[:_WIDTH]), row[_WIDTH:]
    return None
