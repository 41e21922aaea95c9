"""Messages that are `waiting`: for a row, after `Wait`, or for their next try, after `Again`.

A waiting message is parked, and `awaits` says for what: `{"table", "match", "timeout"}` or `{"retry_at", "timeout"}`.
After `Blocked` it is `{"blocked", "fix", "writes", "needs", "timeout"}`, and the module `blocked` takes over.
Its `due_at` is when the lane's holder looks at it next.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from ferryman.errors import Again, Blocked, FerrymanError, Wait, describe, storable
from ferryman.narrowing import Narrowing
from ferryman.store.capture.catalog import literal, quoted, relation
from ferryman.store.capture.documents import verbatim
from ferryman.store.connection.bulk import array
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.parking import HELD, IN_LANE, LONGEST_DUE
from ferryman.store.messages.queues import each, park
from ferryman.store.messages.tables import BY_INDEX

SHORTEST_PAUSE = 0.1
LONGEST_BACKOFF = 600
TIMED_OUT = "'waited ' || (awaits ->> 'timeout') || ' s in vain: ' || error"
"""SQL for the error of a message that has waited too long."""

_RETRY_AT = "(awaits ->> 'retry_at')::timestamptz"
# The time limit runs from the first wait since the message was registered or requeued. `awaits` is lost each time that
# the message goes back into its queue, so that moment is kept as `ready_at` or, after `Again`, in the journal.
_DEADLINE = """case when awaits ? 'retry_at' then (journal -> -1 ->> 'at')::timestamptz else ready_at end
    + make_interval(secs => (awaits ->> 'timeout')::float8)"""
_NEXT_LOOK = f"""case when awaits ? 'retry_at' then least({_RETRY_AT}, {_DEADLINE})
    else now() + least(greatest((now() - ready_at) / 10, interval '0.5 seconds'), interval '10 seconds') end"""


def mark_waiting(
    lease: Lease,
    waits: Mapping[int, Wait | Again | Blocked],
    timeout: float,
    logs: Mapping[int, str] | None = None,
    link: Link = db,
) -> None:
    """Park messages as waiting.

    Args:
        lease: The lane's.
        waits: By position, what the handler or serializer raised.
        timeout: The endpoint's `wait_timeout`.
        logs: By position, what the handler has logged.
        link: The connection that the handler wrote on.
    """

    def park_each(positions: list[int], changes: Mapping[str, str], **values: object) -> None:
        tried = {"last_tried_at": "now()", "error": each("reasons", "text"), "log": each("logs", "text")}
        values["reasons"] = [for_database(describe(waits[position]), link) for position in positions]
        values["logs"] = [text and for_database(text, link) for text in map((logs or {}).get, positions)]
        park(lease, positions, "waiting", tried | dict(changes), values, link)

    in_order = sorted(waits.items())
    if rows := {position: wait for position, wait in in_order if not isinstance(wait, Again)}:
        changes = {
            "ready_at": "coalesce(m.ready_at, now())",
            "awaits": each("awaits", "jsonb"),
            "due_at": "clock_timestamp() + interval '0.5 seconds'",
        }
        park_each(list(rows), changes, awaits=[awaits_of(it, timeout, link) for it in rows.values()])
    if retries := {position: wait for position, wait in in_order if isinstance(wait, Again)}:
        pauses = [None if it.backs_off else max(it.after, SHORTEST_PAUSE) for it in retries.values()]
        park_each(list(retries), _retry_changes(), pauses=pauses, timeout=timeout)


def awaits_of(wait: Wait | Blocked, timeout: float, link: Link) -> str:
    """Return the JSON that says what a message waits for. `timeout` is its consumer's `wait_timeout`."""
    if isinstance(wait, Wait):
        awaits = _storable({"table": wait.table, "match": wait.match, "timeout": wait.timeout or timeout})
    else:
        cause, fix = (for_database(storable(text), link) if wait.fix else "" for text in (wait.cause, wait.fix))
        awaits = {"blocked": cause, "fix": fix, "writes": wait.writes, "needs": wait.needs, "timeout": timeout}
    return msgspec.json.encode(awaits).decode()


def _retry_changes() -> dict[str, str]:
    """Return the column changes for a message that raised `Again`.

    However often it is tried, its wait takes one entry of its journal, which holds the last cause.
    """
    backoff = f"least(2 ^ least(coalesce(m.attempts, 0), 20), {LONGEST_BACKOFF})"
    retry_at = f"statement_timestamp() + make_interval(secs => coalesce({each('pauses', 'float8')}, {backoff}))"
    journal = f"""case when m.journal -> -1 ->> 'event' = 'waiting'
        then jsonb_set(m.journal, '{{-1,detail}}', to_jsonb({each("reasons", "text")}))
        else ferryman.noted(m.journal, 'waiting', {each("reasons", "text")}) end"""
    return {
        "attempts": "coalesce(m.attempts, 0) + 1",
        "journal": journal,
        "awaits": f"jsonb_build_object('retry_at', {retry_at}, 'timeout', %(timeout)s)",
        "due_at": f"least({retry_at}, ({journal} -> -1 ->> 'at')::timestamptz + make_interval(secs => %(timeout)s))",
    }


def check_waiting(lease: Lease, rows: int, only: Sequence[int] | None = None) -> None:
    """Let each waiting message go on whose row or time has come, fail those out of time, and leave the rest for later.

    It looks at the `rows` messages that have been due for longest or, with `only`, at those that have these ids.
    """
    due = db.rows(
        f"""{BY_INDEX} select id, {_RETRY_AT} <= now(), awaits ->> 'table',
            array(select jsonb_object_keys(awaits -> 'match') order by 1)
        from ({LONGEST_DUE}) due where status = 'waiting'""",
        lease.parameters | {"rows": rows, "only": only and array(only)},
    )
    if not due:
        return
    by_table = defaultdict(list)
    for number, _, table, columns in due:
        if table is not None:
            by_table[table, tuple(columns)].append(number)
    arrived = [number for number, is_time, *_ in due if is_time]
    arrived += [number for (table, columns), group in by_table.items() for number in _arrived(table, columns, group)]
    parameters = lease.parameters | {"ids": array(row[0] for row in due), "arrived": array(arrived)}
    has_arrived = "id = any (%(arrived)s::bigint[])"
    # One that can go on gets a last call, however late. A handler that waits on regardless gets no more.
    timed_out = db.rows(
        f"""update ferryman.parked set status = 'processing_failed', due_at = null,
            ready_at = case when stage = 'serialize' then ready_at end,
            attempts = coalesce(attempts, 0) + (not awaits ? 'retry_at')::integer, error = {TIMED_OUT},
            journal = ferryman.noted(journal, 'processing_failed', {TIMED_OUT})
        where id = any (%(ids)s::bigint[]) and {_DEADLINE} <= case when {has_arrived} then last_tried_at else now() end
        returning key_hash""",
        parameters,
    )
    db.run(
        f"""update ferryman.parked set status = case when {has_arrived} then 'new' else status end,
            due_at = case when {has_arrived} then due_at else {_NEXT_LOOK} end
        where id = any (%(ids)s::bigint[]) and status = 'waiting'""",
        parameters,
    )
    if timed_out:
        # Whether a failed message holds its key is the stage's decision, so those behind it go back to the stage.
        db.run(
            f"""update ferryman.parked set due_at = now() where id = any (array(
                select distinct on (key_hash) id from ferryman.parked
                where {IN_LANE} and {HELD} and key_hash = any (%(hashes)s::integer[]) order by key_hash, position))""",
            lease.parameters | {"hashes": array(key_hash for (key_hash,) in timed_out)},
        )


def _arrived(table: str, columns: Sequence[str], ids: Sequence[int]) -> list[int]:
    """Return the waiting messages whose row now exists.

    A value that its column cannot hold does not keep the others waiting: its message waits until its time is up.
    """
    arrived = []
    for group in (narrowing := Narrowing(ids)):
        try:
            with db.atomic():
                arrived += _with_matching_row(table, columns, group)
        except (FerrymanError, *DATABASE_ERRORS) as error:
            if is_outage(error):
                raise
            narrowing.split(group)
    return arrived


def _with_matching_row(table: str, columns: Sequence[str], ids: list[int]) -> list[int]:
    """Return those of the waits for which the table has a row with the awaited values."""
    target = relation(table)
    match = " and ".join(
        verbatim(
            column.compare(f"t.{quoted(column.name)}", "=", f"(p.awaits -> 'match' ->> {literal(name)})::{column.type}")
        )
        for name, column in zip(columns, map(target.column, columns), strict=True)
    )
    found = db.rows(
        f"""select id from (select id, awaits from ferryman.parked where id = any (%s) offset 0) p
        where exists (select from {verbatim(target.sql)} t where {match or "true"})""",
        [ids],
    )
    return [number for (number,) in found]


def _storable(value: object) -> object:
    """Return a handler's values in a form that `jsonb` takes."""
    if isinstance(value, Mapping):
        return {storable(str(name)): _storable(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_storable, value))
    if isinstance(value, bytes | bytearray | memoryview):
        return "\\x" + value.hex()
    if isinstance(value, str):
        return storable(value)
    plain = msgspec.to_builtins(value, enc_hook=str)
    return _storable(plain) if isinstance(plain, str | dict | list | tuple) else plain
