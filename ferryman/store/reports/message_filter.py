"""Which messages an operator means, and the SQL condition that finds them in each kind of table."""

from dataclasses import KW_ONLY, dataclass, fields
from datetime import datetime
from typing import Any

from ferryman.errors import FerrymanError, storable, suggestion
from ferryman.masking import MASK
from ferryman.store.connection.encoding import for_database
from ferryman.store.messages import history
from ferryman.store.messages.models import EndpointRow, tuples_of
from ferryman.store.messages.tables import STAGES, Stage

FAILED = ("processing_failed", "send_failed")
MOVING = ("new", "ready", "delayed", "waiting")
"""A message with one of these goes on by itself."""
FINISHED = {
    "outgoing": ("sent", "duplicate", "cancelled", "discarded"),
    "incoming": ("processed", "duplicate", "discarded"),
}
UNFINISHED = {
    "outgoing": ("delayed", "new", "waiting", "ready", *FAILED),
    "incoming": ("new", "waiting", "processing_failed"),
}
STATUSES = {direction: (*UNFINISHED[direction], *FINISHED[direction]) for direction in FINISHED}
MAX_ID = 2**63 - 1
# An error's first line that is not blank.
LINE = r"""coalesce(nullif(rtrim(left(
    split_part(split_part(ltrim(m.error, E' \t\r\n'), E'\n', 1), E'\r', 1), 300), E' \t'), ''),
    case when m.error is not null then '(no text)' end)"""
# That line without what differs between errors of one cause: a constraint's values, and words with a digit in them.
CAUSE = rf"regexp_replace({LINE}, E'(?<==[(])[^)]+|\\m[[:alnum:]-]*\\d[[:alnum:]-]*', %(ellipsis)s, 'g')"
# An earlier release may have stored a secret in an error. Such a cause is shown masked, and named by its digest.
DIGEST = "'[' || lpad(to_hex(hashtextextended({}, 0)), 16, '0') || ']'"


@dataclass(frozen=True)
class MessageFilter:
    """A message must meet every condition that is given."""

    direction: str
    _: KW_ONLY
    ids: tuple[int, ...] = ()
    statuses: tuple[str, ...] = ()
    """`failed` stands for both kinds of failure."""
    endpoint: str | None = None
    """The name of a producer or a consumer."""
    topic: str | None = None
    key: str | None = None
    error: str | None = None
    """A part of the error's text, in any letter case. With `…` in it, it may also be a whole cause."""
    cause: str | None = None
    """A whole cause as `causes` gives it, or one of that cause's variants. Nothing longer matches."""
    since: datetime | None = None
    until: datetime | None = None
    """Both go by when a message finished, else when it was last tried, else when it was registered.

    `until` takes a message that is retried by itself from when it began to wait, or each retry would move it out.
    """
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.direction not in STATUSES:
            raise FerrymanError(f'the register is "outgoing" or "incoming", not "{self.direction}"')
        known = (*STATUSES[self.direction], "failed")
        for status in self.statuses:
            if status not in known:
                hint = suggestion(status, known) or f"; there are {', '.join(known)}"
                raise FerrymanError(f'{self.direction} messages have no status "{status}"{hint}')
        if not all(isinstance(number, int) and 0 < number <= MAX_ID for number in self.ids):
            raise FerrymanError(f"a message's id is a whole number from 1 to {MAX_ID}")
        if self.limit is not None and self.limit < 1:
            raise FerrymanError(f"the limit must be at least 1, not {self.limit}")
        if any(time and time.tzinfo is None for time in (self.since, self.until)):
            raise FerrymanError("since and until need a time zone")
        if self.since and self.until and self.since >= self.until:
            raise FerrymanError("since must be earlier than until")

    @property
    def stages(self) -> list[Stage]:
        """The stages of its direction."""
        return [stage for stage in STAGES.values() if stage.direction == self.direction]

    @property
    def kind(self) -> str:
        """Either `producer` or `consumer`, by its direction."""
        return self.stages[0].kind

    @property
    def by_error(self) -> bool:
        """Whether only messages that have an error can match."""
        return bool(self.error) or self.cause is not None

    @property
    def wanted(self) -> list[str]:
        """The statuses that a match can have."""
        given = {*self.statuses, *(FAILED if "failed" in self.statuses else ())}
        possible = [status for status in STATUSES[self.direction] if status in given or not given]
        # A message that has succeeded keeps its errors only in its journal.
        return [status for status in possible if not (self.by_error and status in ("sent", "processed", "cancelled"))]

    def __str__(self) -> str:
        words = [self.direction]
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            if isinstance(value, tuple):
                value = ",".join(map(str, value[:20])) + ",…" * (len(value) > 20) or None
            if value is not None:
                name = self.kind if field.name == "endpoint" else field.name
                words.append(f"{name}={value.isoformat() if isinstance(value, datetime) else value}")
        return " ".join(words)


@dataclass(frozen=True)
class MessageTable:
    """A table that may hold matches, called `m`, and SQL for what not every table has as a column."""

    table: str
    where: str
    status: str = "m.status"
    stage: str = "m.stage"
    due_at: str = "m.due_at"
    finished_at: str = "null::timestamptz"
    batch_where: str | None = None
    """For a view of the messages in batches: the part of `where` that whole batches must meet."""


class Search:
    """A filter, resolved against the database."""

    def __init__(self, chosen: MessageFilter) -> None:
        self.filter = chosen
        self.endpoint = None if chosen.endpoint is None else endpoint_id(chosen.kind, chosen.endpoint)
        texts = {name: getattr(chosen, name) for name in ("topic", "key", "error", "cause")}
        self.parameters: dict[str, Any] = {
            **{name: text and storable(text) for name, text in texts.items()},
            "ellipsis": "…" if for_database("…") == "…" else "...",
            "ids": list(chosen.ids),
            "since": chosen.since,
            "until": chosen.until,
            "stages": [stage.name for stage in chosen.stages],
            "unfinished": [status for status in chosen.wanted if status in UNFINISHED[chosen.direction]],
            "finished": [status for status in chosen.wanted if status in FINISHED[chosen.direction]],
        }

    def lanes(self, column: str = "m.lane") -> str:
        """Return the SQL condition that `column` is a lane of the chosen endpoint."""
        if self.endpoint is None:
            return "true"
        return f"{column} between ferryman.first_lane({self.endpoint:d}) and ferryman.last_lane({self.endpoint:d})"

    def _where(self, time: str, *more: str, until: str | None = None) -> str:
        """Return the filter as an SQL condition on the messages `m` of one table."""
        chosen = self.filter
        own_topic = """m.topic is null
            and ferryman.endpoint_of(m.lane) in (select id from ferryman.endpoint where topic = %(topic)s)"""
        cause = f" or {CAUSE} = %(error)s" if "…" in (chosen.error or "") else ""
        is_masked = MASK in (chosen.cause or "")
        digests = f" or right(%(cause)s, 18) in ({DIGEST.format(LINE)}, {DIGEST.format(CAUSE)})" if is_masked else ""
        conditions = {
            "m.id = any (%(ids)s::bigint[])": chosen.ids,
            f"(m.topic = %(topic)s or {own_topic})": chosen.topic is not None,
            "m.key_hash = hashtext(%(key)s) and m.key = %(key)s": chosen.key is not None,
            f"(strpos(lower(m.error), lower(%(error)s)) > 0{cause})": chosen.error,
            f"(%(cause)s in ({LINE}, {CAUSE}){digests})": chosen.cause is not None,
            f"{time} >= %(since)s": chosen.since,
            f"{until or time} < %(until)s": chosen.until,
        }
        return " and ".join([self.lanes(), *more, *(sql for sql, given in conditions.items() if given)])

    @property
    def queues(self) -> list[MessageTable]:
        """The queues' tables that can hold a match."""
        places = []
        for stage in self.filter.stages:
            # A ready body that has to be routed or checked waits in the serializer's queue.
            mixed = stage.name == "serialize"
            status = "case when m.ready_at is null then 'new' else 'ready' end" if mixed else f"'{stage.status}'::text"
            if {stage.status, "ready" if mixed else stage.status} & set(self.parameters["unfinished"]):
                where = self._where(_TOUCHED, f"{status} = any (%(unfinished)s)", until=_LAST_NOTED)
                places.append(MessageTable(stage.queue, where, status, f"'{stage.name}'::text", "null::timestamptz"))
        return places

    @property
    def parked(self) -> list[MessageTable]:
        """The table of parked messages, if it can hold a match."""
        where = self._where(
            _TOUCHED, "m.status = any (%(unfinished)s)", "m.stage = any (%(stages)s)", until=_WAITING_SINCE
        )
        return [MessageTable("ferryman.parked", where)] if self.parameters["unfinished"] else []

    @property
    def history(self) -> list[MessageTable]:
        """The table of finished messages that have a row of their own, if it can hold a match."""
        where = self._where("m.finished_at", "m.status = any (%(finished)s)")
        place = MessageTable(
            self.filter.stages[0].history, where, "m.status", "null", "null::timestamptz", "m.finished_at"
        )
        return [place] if self.parameters["finished"] else []

    @property
    def queued_batches(self) -> list[MessageTable]:
        """A message in a batch has never failed, so it has no error."""
        stages = [it.name for it in self.filter.stages if it.status in self.parameters["unfinished"]]
        if self.filter.by_error or not stages:
            return []
        in_stages = f"m.stage in ({', '.join(map(repr, stages))})"
        where = self._where("m.registered_at", in_stages, until="greatest(m.ready_at, m.registered_at)")
        status = "case m.stage when 'publish' then 'ready' else 'new' end"
        return [MessageTable("ferryman.queued_in_batch", where, status, due_at="null::timestamptz", batch_where="true")]

    @property
    def finished_batches(self) -> list[MessageTable]:
        """The table of finished batches, if it can hold a match."""
        chosen = self.filter
        if chosen.by_error or not set(self.parameters["finished"]) - {"discarded"}:
            return []
        conditions = {
            "m.status = any (%(finished)s)": True,
            history.batches_with_ids(chosen.direction, "%(ids)s::bigint[]"): chosen.ids,
            history.batches_with_keys("array[hashtext(%(key)s)]"): chosen.key is not None,
            "m.finished_at >= %(since)s": chosen.since,
            "m.finished_at < %(until)s": chosen.until,
        }
        batch_where = " and ".join([self.lanes(), *(sql for sql, given in conditions.items() if given)])
        table, where = f"ferryman.{chosen.direction}_in_batch", self._where("m.finished_at", batch_where)
        return [MessageTable(table, where, "m.status", "null", "null::timestamptz", "m.finished_at", batch_where)]

    @property
    def row_places(self) -> list[MessageTable]:
        """The tables that have a row for each message. Only these hold errors, journals and correlation ids."""
        return [*self.queues, *self.parked, *self.history]

    @property
    def places(self) -> list[MessageTable]:
        """Every table that can hold a match."""
        return [*self.row_places, *self.queued_batches, *self.finished_batches]


_TOUCHED = "coalesce(m.last_tried_at, m.registered_at)"
# When a message that is on its way got its status. `ready_at` is when its body was made, or when it began to wait.
_LAST_NOTED = "greatest((m.journal -> -1 ->> 'at')::timestamptz, m.ready_at, m.registered_at)"
_WAITING_SINCE = f"case when m.status in {FAILED} then {_TOUCHED} else {_LAST_NOTED} end"


def endpoint_id(kind: str, name: str) -> int:
    """Return an endpoint's id. Retired ones count too: their messages can still be found and discarded."""
    query = EndpointRow.select(EndpointRow.name, EndpointRow.id).where(EndpointRow.kind == kind)
    known: dict[str, int] = dict(tuples_of(query))
    if name not in known:
        raise FerrymanError(f'there is no {kind} "{name}"{suggestion(name, known)}')
    return known[name]
