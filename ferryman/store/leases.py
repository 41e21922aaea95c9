"""A worker's hold on one lane of one stage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ferryman.store.bulk import array
from ferryman.store.cursor import Cursor, Snapshot
from ferryman.store.link import Link, own
from ferryman.store.session import working_as
from ferryman.store.tables import BY_INDEX, SERIALIZE, Stage

MAX_USER_BATCH = 500
"""The most messages that users' code gets in one transaction, and so how many are suspects after crashes."""

SNAPSHOT = "pg_current_snapshot()::text || ':' || pg_current_xact_id()::text"
# Freeing a lane need not outlive a crash of the server, so it does not wait for the disk.
_UNSYNCED = "set local synchronous_commit = off;"

# As `endpoints.fingerprints_agree` has it.
_AGREES = "(starts_with(e.fingerprint, {0}) or starts_with({0}, e.fingerprint))"
_MIGRATED = f"""array(
    select e.name from ferryman.endpoint e join unnest(%s::text[], %s::text[]) as ours (name, fingerprint) using (name)
    where e.kind = %s and not e.retired and {_AGREES.format("ours.fingerprint")})"""
_STILL_MIGRATED = f"""and exists (
    select from ferryman.endpoint e where e.id = lane.endpoint and {_AGREES.format("%(fingerprint)s")})"""
_TAKE = f"""
select (lane).cursor, (lane).watched::text[]::bigint[], (lane).floors, {SNAPSHOT}, (lane).id, name, (lane).sequence,
    (lane).folded_to, (lane).suspects, (lane).suspect, (lane).suspect_runs, (lane).verdict, has_due, has_parked,
    (lane).unreleased > 1, ((lane).doubt_due_at <= now()) is true
from ferryman.take_lane(%s, {_MIGRATED}, %s, make_interval(secs => %s), %s, {MAX_USER_BATCH})
"""
_HELD = "where stage = %(stage)s and id = %(lane)s and holder = %(token)s"


class Overtaken(Exception):
    """The lane has another holder, or an operator has changed its messages. The work is rolled back and done afresh."""


@dataclass
class Lease:
    token: str
    stage: Stage
    cursor: Cursor
    taken_under: Snapshot
    lane: int
    name: str
    """The producer's or consumer's."""
    sequence: int
    folded_to: int
    suspects: int
    suspect: int | None
    suspect_runs: int
    verdict: str | None
    has_due: bool
    has_parked: bool
    inherited: bool
    """The last holder died, or lost the database, before it could free the lane."""
    has_due_doubts: bool
    fingerprint: str = ""
    """Of the settings that the worker has for the endpoint."""

    @property
    def endpoint(self) -> int:
        return self.lane // 64

    @property
    def parameters(self) -> dict[str, object]:
        return {"stage": self.stage.name, "lane": self.lane, "token": self.token}

    @contextmanager
    def transaction(self, link: Link = own, *, release: bool = False) -> Iterator[None]:
        """A transaction that commits only if the lane is still this worker's. With `release`, it frees the lane."""
        with working_as(self.token), link.atomic():
            yield
            self._save(link, release)

    def go_back_to(self, position: int) -> None:
        """Messages have come back into the queue from there on, and later states may wait behind them."""
        self.cursor = self.cursor.back_to(position - 1)
        self.folded_to = min(self.folded_to, position - 1)

    def release(self) -> None:
        self._save(own, release=True, prefix=_UNSYNCED)

    def _save(self, link: Link, release: bool, prefix: str = "") -> None:
        # After a migration the triggers may register by another key or filter, which this worker would misread.
        fence = _STILL_MIGRATED if self.stage is SERIALIZE else ""
        saved = link.run(
            f"""{prefix}{BY_INDEX} update ferryman.lane set
                cursor = %(cursor)s, watched = %(watched)s::xid8[], floors = %(floors)s::bigint[],
                folded_to = %(folded_to)s, suspects = %(suspects)s, suspect = %(suspect)s,
                suspect_runs = %(suspect_runs)s, verdict = %(verdict)s
                {", holder = null, crashes = 0, unreleased = 0, error = null" if release else ""}
            {_HELD} {fence}""",
            self.parameters
            | {name: getattr(self, name) for name in ("folded_to", "suspects", "suspect", "suspect_runs", "verdict")}
            | {
                "fingerprint": self.fingerprint,
                "cursor": self.cursor.position,
                "watched": array(self.cursor.floors),
                "floors": array(self.cursor.floors.values()),
            },
        )
        if not saved:
            raise Overtaken

    def rest(self, seconds: float, error: str | None, link: Link = own) -> None:
        """Free the lane with its messages as they are, and keep workers off it for a while."""
        link.run(
            f"""{_UNSYNCED} update ferryman.lane set holder = null, error = %(error)s,
                rest_until = clock_timestamp() + make_interval(secs => %(seconds)s),
                suspect_runs = case when verdict is null then 0 else suspect_runs end
            where stage = %(stage)s and id = %(lane)s and coalesce(holder, %(token)s) = %(token)s""",
            self.parameters | {"seconds": seconds, "error": error},
        )

    def accuse(self, positions: Sequence[int], verdict: str, link: Link) -> None:
        """Have the next holder fail the message that never returned or, if it was one of several, run them alone."""
        blame = "suspect = %(position)s, verdict = %(verdict)s" if len(positions) == 1 else "suspects = %(suspects)s"
        link.run(
            f"update ferryman.lane set {blame} {_HELD}",
            self.parameters | {"position": positions[0], "verdict": verdict, "suspects": MAX_USER_BATCH},
        )

    def fold_no_sooner_than(self, seconds: float) -> None:
        own.run(
            f"update ferryman.lane set fold_after = clock_timestamp() + make_interval(secs => %(seconds)s) {_HELD}",
            self.parameters | {"seconds": seconds},
        )


def take(
    stage: Stage,
    names: Sequence[str] | Mapping[str, str],
    token: str,
    standing: float | None = None,
    lane: int | None = None,
) -> Lease | None:
    """The longest unserved lane that has work, of the endpoints that this process has the migrated settings of.

    `names` maps each endpoint to the fingerprint of its settings. A bare list of names takes them under any settings.
    With `standing`, a lane, paused or not, in which states have waited that many seconds unseen by dedupe.
    With `lane`, that one or none.
    """
    fingerprints = names if isinstance(names, Mapping) else dict.fromkeys(names, "")
    ours = [list(fingerprints), list(fingerprints.values()), stage.kind]
    for position, watched, floors, snapshot, *rest in own.rows(_TAKE, [stage.name, *ours, token, standing, lane]):
        cursor = Cursor(position, dict(zip(watched, floors, strict=True)))
        lease = Lease(token, stage, cursor, Snapshot.parse(snapshot), *rest)
        lease.fingerprint = fingerprints[lease.name]
        return lease
    return None
