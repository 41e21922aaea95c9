"""Taking, saving and freeing the lease by which one worker at a time holds a lane of a stage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ferryman.store.connection.bulk import array, as_json
from ferryman.store.connection.database import DATABASE_ERRORS, sqlstate
from ferryman.store.connection.link import Link, db
from ferryman.store.connection.session import working_as
from ferryman.store.messages.cursor import Cursor, Snapshot
from ferryman.store.messages.tables import LANES_PER_ENDPOINT, SERIALIZE, Stage

MAX_USER_BATCH = 500
"""The most messages that users' code gets in one transaction, and so how many are suspects after crashes."""

_SNAPSHOT = "pg_current_snapshot()::text || ':' || pg_current_xact_id()::text"
# Freeing a lane need not outlive a crash of the server, so it does not wait for the disk.
_UNSYNCED = "set local synchronous_commit = off;"

_TAKE = f"""
select (lane).cursor, (lane).watched::text[]::bigint[], (lane).floors, {_SNAPSHOT}, waiting, waiting_names, now()::text,
    (lane).id, name, horizon, (lane).sequence, (lane).folded_to, (lane).suspects, (lane).suspect, (lane).suspect_runs,
    (lane).verdict, has_due, has_parked, (lane).unreleased > 1, ((lane).doubt_due_at <= now()) is true
from ferryman.take_lanes(
    %s, %s::jsonb, %s, %s::jsonb, %s, make_interval(secs => %s), %s::integer[], %s::timestamptz, {MAX_USER_BATCH})
"""
_REQUIREMENT_FAILED = "FM001"
HELD_LANES = """json_to_recordset(%(lanes)s::json) as l (
    lane integer, cursor bigint, watched xid8[], floors bigint[], folded_to bigint, suspects integer, suspect bigint,
    suspect_runs integer, verdict text, fingerprint text)"""
"""SQL for a table `l` of the lanes that a worker holds, with their progress. `parameters_of` gives its parameters."""
_SAVE = f"""(select bool_and(ferryman.save_lane(%(stage)s, lane, %(token)s, fingerprint, %(release)s,
    cursor, watched, floors, folded_to, suspects, suspect, suspect_runs, verdict)) from {HELD_LANES})"""
_HELD = "where stage = %(stage)s and id = %(lane)s and holder = %(token)s"


class Overtaken(Exception):
    """Raised when the lane has another holder, or an operator has changed its messages.

    The batch is rolled back and done again.
    """


@dataclass
class Lease:
    """A worker's hold on one lane of one stage, with the lane's progress as it was when the worker took it."""

    token: str
    stage: Stage
    cursor: Cursor
    taken_under: Snapshot
    lane: int
    name: str
    """The name of the lane's producer or consumer."""
    horizon: int
    """The last position that had been given out when the lane was taken. The cursor goes no further in this turn."""
    sequence: int
    """The sequence number for the first message that this holder sends."""
    folded_to: int
    """The position up to which superseded states have been dropped."""
    suspects: int
    """How many messages are still to run one at a time, because workers crashed or hung in their batch."""
    suspect: int | None
    """The position of the message that last ran alone."""
    suspect_runs: int
    """How often that message has been started without finishing."""
    timeout_error: str | None
    """The error with which that message is to fail, if it never returned. It is stored in the column `verdict`."""
    has_due: bool
    """Some parked messages are due to re-enter the queue."""
    has_parked: bool
    """Some parked messages have a place in their key's order."""
    inherited: bool
    """The last holder died, or lost the database, before it could free the lane."""
    has_due_repeats: bool
    """It is time to follow up a send that the broker never answered."""
    caught_up: bool = field(default=False, kw_only=True)
    """This holder's batch has reached the end of the queue."""
    fingerprint: str = ""
    """A digest of the settings that the worker has for the endpoint."""

    @property
    def endpoint(self) -> int:
        """The id of the lane's producer or consumer."""
        return self.lane // LANES_PER_ENDPOINT

    @property
    def parameters(self) -> dict[str, object]:
        """The SQL parameters that name the lane and its holder."""
        return {"stage": self.stage.name, "lane": self.lane, "token": self.token}

    @property
    def cursor_parameters(self) -> dict[str, object]:
        """The SQL parameters that say where the lane reads on."""
        floors = self.cursor.floors
        return {"cursor": self.cursor.position, "watched": array(floors), "floors": array(floors.values())}

    @contextmanager
    def transaction(self, link: Link = db, *, release: bool = False) -> Iterator[None]:
        """Run the block in a transaction that commits only if the lane is still this worker's.

        It also saves the lane's progress and, with `release`, frees the lane.
        """
        with working_as(self.token), link.atomic():
            yield
            _save([self], link, release)

    def go_back_to(self, position: int) -> None:
        """Move the cursor back so that `position` is read next.

        Call it when messages have re-entered the queue there.
        """
        self.cursor = self.cursor.back_to(position - 1)
        self.folded_to = min(self.folded_to, position - 1)

    def release(self) -> None:
        """Save the lane's progress and free it, outside any transaction."""
        release([self])

    def rest(self, seconds: float, error: str | None, link: Link = db, *, broker_outage: bool = False) -> None:
        """Free the lane with its messages as they are, and keep workers off it for a while."""
        link.run(
            f"""{_UNSYNCED} update ferryman.lane set holder = null, reserved_for = null, error = %(error)s,
                broker_outage = %(outage)s, rest_until = clock_timestamp() + make_interval(secs => %(seconds)s),
                suspect_runs = case when verdict is null then 0 else suspect_runs end
            where stage = %(stage)s and id = %(lane)s and coalesce(holder, %(token)s) = %(token)s""",
            self.parameters | {"seconds": seconds, "error": error, "outage": broker_outage},
        )

    def record_timeout(self, positions: Sequence[int], error: str, link: Link) -> None:
        """Record that users' code never returned for these messages.

        The next holder fails a single message with `error`, and runs several one at a time to find the one that hangs.
        """
        blame = "suspect = %(position)s, verdict = %(verdict)s" if len(positions) == 1 else "suspects = %(suspects)s"
        link.run(
            f"update ferryman.lane set {blame} {_HELD}",
            self.parameters | {"position": positions[0], "verdict": error, "suspects": MAX_USER_BATCH},
        )

    def fold_no_sooner_than(self, seconds: float) -> None:
        """Keep the dedupe stage off this lane for some seconds."""
        db.run(
            f"update ferryman.lane set fold_after = clock_timestamp() + make_interval(secs => %(seconds)s) {_HELD}",
            self.parameters | {"seconds": seconds},
        )


def parameters_of(leases: Sequence[Lease]) -> dict[str, object]:
    """Return the parameters of `HELD_LANES`, and the stage and token, for lanes that one worker holds."""
    lanes = [
        {name: getattr(lease, name) for name in ("lane", "folded_to", "suspects", "suspect", "suspect_runs")}
        | {
            "cursor": lease.cursor.position,
            "watched": [*lease.cursor.floors],
            "floors": [*lease.cursor.floors.values()],
        }
        # After a migration the triggers may register by another key or filter, which a serializer would misread.
        | {"verdict": lease.timeout_error, "fingerprint": lease.fingerprint if lease.stage is SERIALIZE else None}
        for lease in leases
    ]
    return {"stage": leases[0].stage.name, "token": leases[0].token, "lanes": as_json(lanes)}


def run_alone(leases: Sequence[Lease], statement: str, parameters: Mapping[str, object]) -> list[Any]:
    """Run one statement as a transaction of its own. It raises `Overtaken` where it calls `ferryman.require`."""
    try:
        with working_as(leases[0].token):
            return db.rows(statement, parameters_of(leases) | dict(parameters))
    except DATABASE_ERRORS as error:
        if sqlstate(error) == _REQUIREMENT_FAILED:
            raise Overtaken from error
        raise


def commit_and_release(leases: Sequence[Lease], calls: Sequence[str], parameters: Mapping[str, object]) -> None:
    """Make the SQL calls and free the lanes, as `Lease.transaction(release=True)` would, in one round trip."""
    work = f"select {', '.join(calls)};" if calls else _UNSYNCED
    run_alone(leases, f"{work} select ferryman.require({_SAVE})", {**parameters, "release": True})


def release(leases: Sequence[Lease]) -> None:
    """Save the lanes' progress and free them, outside any transaction."""
    _save(leases, db, release=True, prefix=_UNSYNCED)


def _save(leases: Sequence[Lease], link: Link, release: bool, prefix: str = "") -> None:
    """Store the lanes' progress. Raises `Overtaken` if a lease is lost."""
    if not link.value(f"{prefix} select {_SAVE}", parameters_of(leases) | {"release": release}):
        raise Overtaken


class TakenLanes(NamedTuple):
    """The result of `take_several`."""

    leases: Sequence[Lease] = ()
    """In the order of their lanes, so that any two statements lock those in the same order."""
    waiting: Sequence[int] = ()
    """The other lanes that may have work."""
    waiting_names: Sequence[str] = ()
    """The names of their endpoints, unless the caller chose the lanes."""
    at: str | None = None
    """The database's time."""


def take(
    stage: Stage, fingerprints: Mapping[str, str], token: str, stalled_for: float | None = None, lane: int | None = None
) -> Lease | None:
    """Take the lease on a lane that has work, or return None if there is none.

    Args:
        stage: The stage.
        fingerprints: For each endpoint that may be served, the fingerprint of this process's settings.
        token: The worker's.
        stalled_for: Take instead a lane, paused or not, in which states have waited this many seconds unseen by dedupe.
        lane: Take this lane or none. By default it is the one that has waited longest.
    """
    among = None if lane is None else [lane]
    return next(iter(take_several(stage, fingerprints, token, {}, stalled_for=stalled_for, among=among).leases), None)


def take_several(
    stage: Stage,
    fingerprints: Mapping[str, str],
    token: str,
    groups: Mapping[str, str],
    *,
    reserve: bool = False,
    stalled_for: float | None = None,
    among: Sequence[int] | None = None,
    served_by: str | None = None,
) -> TakenLanes:
    """Take a lane, and those that can share its turn. The SQL function `ferryman.take_lanes` explains the arguments."""
    whose = [stage.name, as_json(fingerprints), token, as_json(groups), reserve]
    if not (found := db.rows(_TAKE, [*whose, stalled_for, among and array(among), served_by])):
        return TakenLanes()
    *rows, (_, _, _, snapshot_text, waiting, names, now, *_) = found
    snapshot, leases = Snapshot.parse(snapshot_text), []
    for position, watched, floors, _, _, _, _, *rest in rows:
        lease = Lease(token, stage, Cursor(position, dict(zip(watched, floors, strict=True))), snapshot, *rest)
        lease.fingerprint = fingerprints[lease.name]
        leases.append(lease)
    return TakenLanes(sorted(leases, key=lambda lease: lease.lane), waiting, names or (), now)
