"""Grouping failed messages by the cause of their errors."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ferryman.masking import masked
from ferryman.store.connection.link import db
from ferryman.store.reports.listing import all_matches
from ferryman.store.reports.message_filter import CAUSE, DIGEST, LINE, MessageFilter, Search

VARIANTS = 10
VARIANTS_OF_ONE_CAUSE = 200


@dataclass(frozen=True)
class Variant:
    """The messages of a cause whose errors have the very same first line."""

    cause: str
    """That line. It serves as a filter's `cause`."""
    messages: int


@dataclass(frozen=True)
class Cause:
    """The messages of one endpoint and status whose errors differ at most in their numbers and values."""

    cause: str
    """The error's first line, with `…` for its numbers and values. It serves as a filter's `cause`."""
    endpoint: str
    status: str
    messages: int
    first_at: datetime
    last_at: datetime
    example: int
    """The id of the newest."""
    distinct: int
    """How many variants it has."""
    variants: list[Variant]
    """The most frequent of them. There are more when the filter names a cause."""


def causes(chosen: MessageFilter) -> list[Cause]:
    """Group the chosen messages by the first line of their error, and return the largest groups first."""
    search = Search(chosen)
    if not search.row_places:
        return []
    columns = """m.id, m.lane, {place.status} as status, m.error,
        coalesce({place.finished_at}, m.last_tried_at, m.registered_at) as at"""
    # Equal first lines are counted before the pattern, which is slow, sees them.
    rows = db.rows(
        f"""with lines as (
            select {LINE} collate "C" as line, ferryman.endpoint_of(lane) as endpoint, status,
                count(*) as messages, min(at) as first_at, max(at) as last_at, max(id) as example
            from ({all_matches(search.row_places, columns)}) m where error is not null group by 1, 2, 3
        ),
        ranked as (
            select *, row_number() over (partition by cause, endpoint, status order by messages desc, line) as rank
            from (select lines.*, {CAUSE} collate "C" as cause
                from lines, lateral (select line collate "default") m (error) offset 0) grouped
        )
        select cause, {DIGEST.format("cause")}, e.name, status, sum(messages)::bigint,
            min(first_at), max(last_at), max(example), count(*),
            array_agg(array[line, {DIGEST.format("line")}, messages::text] order by rank)
                filter (where rank <= %(variants)s)
        from ranked join ferryman.endpoint e on e.id = endpoint
        group by 1, 3, 4 order by 5 desc, 1, 3 limit %(limit)s""",
        search.parameters | {"limit": chosen.limit, "variants": VARIANTS_OF_ONE_CAUSE if chosen.cause else VARIANTS},
    )
    return [_cause(*row) for row in rows]


def _cause(cause: str, digest: str, *rest: Any) -> Cause:
    """Make a `Cause` of a row of the query."""
    *facts, lines = rest
    facts.append([Variant(_named(line, its_digest), int(messages)) for line, its_digest, messages in lines])
    return Cause(_named(cause, digest), *facts)


def _named(line: str, digest: str) -> str:
    """Return the line itself or, if it holds a secret, its masked text with the digest by which a filter finds it."""
    return line if (shown := masked(line)) == line else f"{shown} {digest}"
