"""Finding the newest matches among the history's batches, without opening more of them than a page needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.reports.message_filter import MessageTable, Search

MAX_BATCHES = 500
"""The most batches that one page opens, apart from those that reach across its upper bound."""
MAX_SKIPPED = 50_000
"""The most batches that one page skips without opening them, such as those of other producers."""
MAX_MESSAGES = 100_000


def newest(
    search: Search, place: MessageTable, parameters: Mapping[str, Any], ranges: Sequence[tuple[int, int]] | None
) -> tuple[list[int], int]:
    """Return the ids of the newest matches, and the id below which the search has not looked (0 if it need not).

    Args:
        search: The filter.
        place: The table of finished batches, with the filter's conditions.
        parameters: The search's parameters, with `size` for the number of matches and `before` for their ids' bound.
        ranges: Where the last ids of matching batches can lie, highest first. None if an index finds the batches.
    """
    batches, floor = _candidates(search, place, parameters, ranges)
    found: list[int] = []
    size, opened, at = parameters["size"], 0, 0
    while at < len(batches):
        # Batches overlap, so the matches are final only once no unopened batch reaches above the last of them.
        next_id = batches[at][0]
        if len(found) == size and found[-1] > next_id:
            return found, 0
        if opened >= MAX_MESSAGES and ranges is not None and next_id < parameters["before"] - 1:
            return found, next_id + 1
        first, enough = at, max(min(4 * opened, opened + MAX_MESSAGES // 2), size, opened + 1)
        while at < len(batches) and opened < enough:
            opened, at = opened + batches[at][1], at + 1
        rows = db.rows(
            f"""select m.id from {place.table} m
            where m.batch_last_id = any (%(batches)s::bigint[]) and {place.where} and m.id < %(before)s
            order by m.id desc limit %(size)s""",
            {**parameters, "batches": array(last_id for last_id, _ in batches[first:at])},
        )
        found = sorted([*found, *(number for (number,) in rows)], reverse=True)[:size]
    return found, floor


def _candidates(
    search: Search, place: MessageTable, parameters: Mapping[str, Any], ranges: Sequence[tuple[int, int]] | None
) -> tuple[list[tuple[int, int]], int]:
    """Return the last id and size of each batch that may hold a match, highest first, and the lowest id covered."""
    table = f"""(select status, finished_at, lane, messages as batch_messages, first_id as batch_first_id,
        last_id as batch_last_id, key_hash as batch_key_hashes from ferryman.{search.filter.direction}_batch) m"""
    columns = "m.batch_last_id, m.batch_messages"
    across = db.rows(
        f"""select {columns} from {table} where int8range(batch_first_id, batch_last_id, '[]') @> %(before)s::bigint
            and {place.batch_where} order by 1 desc""",
        parameters,
    )
    if ranges is None:
        below = db.rows(
            f"""select * from (
                select {columns} from {table} where m.batch_last_id + 0 < %(before)s and {place.batch_where} offset 0) m
            order by 1 desc limit {MAX_BATCHES}""",
            parameters,
        )
        return across + below, below[-1][0] if len(below) == MAX_BATCHES else 0
    rows = db.rows(
        f"""set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off;
        select * from (
            select m.*, row_number() over () as n
            from unnest(%(lows)s::bigint[], %(highs)s::bigint[]) r (low, high), lateral (
                select {columns}, {place.batch_where} as hit from {table}
                where m.status = any (%(finished)s) and m.batch_last_id between low and high
                order by m.batch_last_id desc offset 0) m
            limit {MAX_SKIPPED}) seen
        where hit or n = {MAX_SKIPPED} limit {MAX_BATCHES}""",
        {**parameters, "lows": [low for low, _ in ranges], "highs": [high for _, high in ranges]},
    )
    db.run("set local enable_seqscan = on; set local enable_bitmapscan = on; set local enable_sort = on")
    stopped = len(rows) == MAX_BATCHES or (rows and rows[-1][3] == MAX_SKIPPED)
    return across + [(last_id, messages) for last_id, messages, hit, _ in rows if hit], rows[-1][0] if stopped else 0
