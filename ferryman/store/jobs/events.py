"""Storing the declared events and flows, and starting an event."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace

from ferryman.store.capture.catalog import literal
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.link import Link, db

START = "select ferryman.start_event(%s, %s::json)"
"""Takes an event's name and its parameters. It gives the new jobs' ids, or null if there is no such event."""
NAMES = "select ferryman.event_names()"


@dataclass(frozen=True)
class Reaction:
    """A job that an event starts."""

    event: str
    kind: str
    name: str
    pool: str
    priority: int
    position: int = 0
    definition: str | None = None
    step: str | None = None
    key: tuple[str, ...] | None = None
    """The pieces of a flow's business key, as `ferryman.run_key` takes them."""


def start_many(link: Link, event: str, params: Sequence[str], arrivals: Sequence[str]) -> bool:
    """Start an event once for each JSON text in `params`. Return False if there is no such event.

    Args:
        link: The connection on whose transaction the jobs are added.
        event: The event's name.
        params: Each start's parameters, as JSON.
        arrivals: When each message arrived, as `ferryman.arrival()` reads it.
    """
    sql = """select bool_and(case when set_config('ferryman.arrival', arrival, true) is not null
            then ferryman.start_event(%s, params::json) is not null end)
        from unnest(%s::text[], %s::text[]) it (params, arrival)"""
    return bool(link.value(sql, [event, list(params), list(arrivals)]))


def names(link: Link = db) -> list[str]:
    """Return the names of the events that can be started."""
    return [name for (name,) in link.rows(NAMES)]


def ids() -> dict[str, int]:
    """Return each stored event's id, by name."""
    return dict(db.rows("select name, id from ferryman.event"))


def reactions() -> set[Reaction]:
    """Return the stored list of which jobs each event starts."""
    sql = "select event, kind, name, pool, priority, position, definition, step, key from ferryman.reaction"
    return {replace(Reaction(*row), key=row[-1] and tuple(row[-1])) for row in db.rows(sql)}


def declare(events: Iterable[str], wanted: Iterable[Reaction]) -> None:
    """Store these events and reactions. Other events are marked as retired, and other reactions are deleted."""
    db.run(
        """insert into ferryman.event (name)
        select unnest(%(names)s::text[]) except select name from ferryman.event;
        update ferryman.event set retired = not retired where retired = (name = any (%(names)s::text[]));
        delete from ferryman.reaction""",
        {"names": list(events)},
    )
    for reaction in wanted:
        *columns, key = astuple(reaction)
        db.run("insert into ferryman.reaction values %s", [(*columns, key and list(key))])


def store_definition(digest: str, name: str, body: str, awaited: Iterable[tuple[str, Sequence[str]]]) -> None:
    """Store a version of a flow under its digest, with the events and fields that it waits for."""
    db.run("insert into ferryman.flow_definition values (%s, %s, %s) on conflict do nothing", [digest, name, body])
    for event, fields in awaited:
        db.run("insert into ferryman.awaited values (%s, %s) on conflict do nothing", [event, list(fields)])


def definition(digest: str) -> str:
    """Return the JSON text of a stored version of a flow."""
    body: str = db.value("select body::text from ferryman.flow_definition where digest = %s", [digest])
    return body


def definition_age(digest: str) -> float:
    """Return how many seconds ago a version of a flow was stored."""
    sql = "select extract(epoch from now() - declared_at)::float8 from ferryman.flow_definition where digest = %s"
    return float(db.value(sql, [digest]))


def signal_replies(link: Link, correlation_ids: Sequence[str], payloads: Sequence[str]) -> None:
    """Pass incoming replies to the runs that wait for their correlation ids."""
    link.run("select ferryman.signal_replies(%s, %s)", [list(correlation_ids), list(payloads)])


def capture_sink(event: str, tree: Tree, departures: bool) -> str:
    """Return the statement with which a trigger starts an event for each row that it has collected.

    A row that was deleted, or no longer passes the filter, is the text 'null'. It starts the event only with
    `departures`.
    """
    texts = ["_key"] if len(tree.by) == 1 else [f"(_key::json ->> {index})" for index in range(len(tree.by))]
    key = ", ".join(f"{literal(c.name)}, {text}::{c.type}" for text, c in zip(texts, tree.by, strict=True))
    return f"""perform ferryman.start_event({literal(event)},
            case _row when 'null' then json_build_object({key}, 'deleted', true) else _row::json end)
        from unnest(_keys, _rows) as _changed (_key, _row) where {"true" if departures else "_row <> 'null'"};"""


def capture_errors(*, clear: bool = False) -> list[tuple[str, int, str]]:
    """Return each event whose trigger has failed, in how many transactions, and one of the errors."""
    theirs = "from ferryman.capture_error where endpoint in (select id from ferryman.event)"
    return db.rows(
        f"""with errors as ({f"delete {theirs} returning *" if clear else f"select * {theirs}"})
        select name, count(*), max(error) from errors join ferryman.event e on e.id = endpoint group by 1 order by 1"""
    )
