"""Finding the jobs and runs that hold a copy of a message.

An incoming message reaches a job as a JSON object that begins with its `id` and `consumer`. The result of a flow's
`enqueue` step begins with `id` and `correlation_id`, and is recorded beside the step's inputs. These are looked for in
the text, because PostgreSQL's JSON operators refuse a document that has a NUL anywhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ferryman.store.connection.bulk import array, as_json
from ferryman.store.connection.link import db

_MARKS = {"incoming": '"id": ?([0-9]{1,18}), ?"consumer":', "outgoing": '"id": ?([0-9]{1,18}), ?"correlation_id":'}
_TEXTS = """
    select id, concat(params, checkpoint) as text from ferryman.job
    union all select id, concat(params, result, steps) from ferryman.job_history
    union all select job, record::text from ferryman.job_step
    union all select w.job, s.payload::text from ferryman.job_wait w join ferryman.signal s using (subject)"""
_HOLDS = """exists (select from regexp_matches({text}, %(mark)s, 'g') found
    where (found[1]::bigint in (select unnest(%(ids)s::bigint[]))) is true)"""


@dataclass(frozen=True)
class Holder:
    """A job or a flow's run that erasure does not reach."""

    id: int
    kind: str
    name: str
    status: str
    has_copy: bool
    """It holds one of the messages. Otherwise it only has their key among its values."""

    @property
    def noun(self) -> str:
        return "run" if self.kind == "flow" else "job"


def holders(direction: str, ids: Sequence[int], key: str | None) -> list[Holder]:
    """Return the jobs that hold one of these messages or, if it is given, `key` as a value. It reads every job."""
    spellings = [] if key is None else [as_json(key), *[key] * key.isdigit()]
    rows = db.rows(
        f"""set local jit = off; set local work_mem = '64MB';
        with found as materialized (
            select id, bool_or(has_copy) as has_copy from (
                select id, {_HOLDS.format(text="text")} as has_copy,
                    exists (select from unnest(%(values)s::text[]) value where strpos(text, value) > 0) as has_key
                from ({_TEXTS}) texts offset 0) judged
            where has_copy or has_key group by id)
        select id, kind, name, status, has_copy from found join ferryman.jobs using (id)
        where has_copy or kind in ('event', 'flow', 'bulk') order by not has_copy, id""",
        {
            "mark": _MARKS[direction],
            "ids": array(ids),
            "values": [f":{gap}{it}{end}" for it in spellings for gap in ("", " ") for end in ",}"],
        },
    )
    return [Holder(*row) for row in rows]


def forget_signals(ids: Sequence[int]) -> None:
    """Delete the copies of incoming messages that were kept in case a run should wait for them, unless one does."""
    db.run(
        f"""delete from ferryman.signal s where {_HOLDS.format(text="payload::text")}
            and not exists (select from ferryman.job_wait w where w.subject = s.subject)""",
        {"mark": _MARKS["incoming"], "ids": array(ids)},
    )
