"""Storing the settings' producers and consumers in the database, where triggers and SQL callers read them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields

from peewee import Value, fn

from ferryman.errors import FerrymanError
from ferryman.store.connection.link import db
from ferryman.store.messages.models import EndpointRow, PauseRow, tuples_of
from ferryman.store.messages.tables import STAGES


@dataclass(frozen=True)
class Declared:
    """The options of a producer or consumer that the database needs."""

    kind: str
    name: str
    broker: str
    lanes: int
    latest: bool
    topic: str | None
    captures: bool
    screened: bool
    """Even a ready body must pass the serialize stage, to be routed, checked or encoded."""
    max_body: int
    fingerprint: str | None = field(default=None, compare=False)
    """A digest of its settings. Compare two with `fingerprints_agree`."""
    former_names: Sequence[str] = field(default=(), compare=False)
    default_names: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The value of each option that is left to a default made from its name, such as `topic` or `group`."""

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


def fingerprints_agree(one: str | None, other: str | None) -> bool:
    """Return whether two fingerprints are of the same settings. One with no part for its files fits any files."""
    return one is not None and other is not None and (one.startswith(other) or other.startswith(one))


def stored(*, retired: bool = False) -> dict[Declared, int]:
    """Return each endpoint that is in use, or with `retired` each that is not, with its id."""
    columns = [getattr(EndpointRow, it.name) for it in fields(Declared)]
    query = EndpointRow.select(EndpointRow.id, *columns).where(EndpointRow.retired == retired)
    return {Declared(*rest): number for number, *rest in tuples_of(query)}


def id_of(kind: str, name: str) -> int:
    """Return the id of a producer or a consumer. Raises if it has never been migrated."""
    query = EndpointRow.select(EndpointRow.id).where(EndpointRow.kind == kind, EndpointRow.name == name)
    number: int | None = query.scalar()
    if number is None:
        raise FerrymanError(f'{kind} "{name}" is not in the registers yet; run `ferryman migrate`')
    return number


def renames(endpoints: Sequence[Declared]) -> Iterator[tuple[Declared, Declared]]:
    """Yield each stored endpoint that one of these is to take over under a new name, with that one.

    A stored endpoint also goes back to one of its own former names, so that a deploy can be rolled back.
    """
    known = [*stored(), *stored(retired=True)]
    taken, wanted = set(map(str, known)), set(map(str, endpoints))
    for new in endpoints:
        if str(new) not in taken:
            for old in known:
                related = old.name in new.former_names or new.name in old.former_names
                if old.kind == new.kind and related and str(old) not in wanted:
                    wanted.add(str(old))
                    yield old, new
                    break


def declare(endpoints: Sequence[Declared]) -> list[str]:
    """Bring the stored endpoints in line with these, and return a line for each change.

    An endpoint that is no longer declared is only retired, and keeps its messages.
    """
    done = []
    for old, new in list(renames(endpoints)):
        _rename(old, new.name)
        done.append(f'{new}: renamed from "{old.name}"')
    before = stored()
    names = set(map(str, endpoints))
    for endpoint, number in before.items():
        if str(endpoint) not in names:
            EndpointRow.update(retired=True).where(EndpointRow.id == number).execute()
            done.append(f"{endpoint}: retired; its messages are kept")
    unchanged = {(it, it.fingerprint) for it in before}
    for endpoint in endpoints:
        if (endpoint, endpoint.fingerprint) not in unchanged:
            _store(endpoint)
            done.append(f"{endpoint}: declared")
    return done


def _rename(endpoint: Declared, name: str) -> None:
    """Rename an endpoint and its pauses. Its messages, receipts and offsets go by its id, and so follow it."""
    old, new = (f"{endpoint.kind}:{it}" for it in (endpoint.name, name))
    EndpointRow.update(name=name).where(*_named(endpoint)).execute()
    paused_already = PauseRow.select(PauseRow.stage).where(PauseRow.target == new)
    PauseRow.update(target=new).where(PauseRow.target == old, PauseRow.stage.not_in(paused_already)).execute()
    PauseRow.delete().where(PauseRow.target == old).execute()


def _named(endpoint: Declared) -> tuple[object, object]:
    """Return the conditions that select an endpoint's row."""
    return EndpointRow.kind == endpoint.kind, EndpointRow.name == endpoint.name


def _store(endpoint: Declared) -> None:
    """Insert or update an endpoint, and give it its lanes."""
    values = asdict(endpoint)
    values["former_names"] = Value(list(endpoint.former_names), converter=False, unpack=False)
    values["default_names"] = json.dumps(endpoint.default_names)
    before = EndpointRow.select(EndpointRow.id, EndpointRow.lanes).where(*_named(endpoint)).for_update().first()
    if before:
        number = before.id
        EndpointRow.update(**values, retired=False, migrated_at=fn.now()).where(EndpointRow.id == number).execute()
    else:
        number = EndpointRow.insert(**values).execute()
    stages = [stage.name for stage in STAGES.values() if stage.kind == endpoint.kind]
    db.run(
        """insert into ferryman.lane (stage, id, endpoint)
        select stage, ferryman.first_lane(%(id)s) + n, %(id)s
        from unnest(%(stages)s) stage, generate_series(0, %(lanes)s - 1) n
        on conflict do nothing;
        insert into ferryman.stage (name) select unnest(%(stages)s) on conflict do nothing""",
        {"id": number, "stages": stages, "lanes": endpoint.lanes},
    )
    if before and before.lanes != endpoint.lanes:
        _spread(number, endpoint.lanes)


def _spread(consumer: int, lanes: int) -> None:
    """Redistribute a consumer's unfinished messages over its new number of lanes. Its workers lose their leases."""
    moved = """set lane = ferryman.lane_of(%(id)s, %(lanes)s, key_hash)
        where lane between ferryman.first_lane(%(id)s) and ferryman.last_lane(%(id)s)"""
    db.run(
        f"""lock table ferryman.to_deserialize, ferryman.parked in share row exclusive mode;
        select ferryman.unpack_deserialize(lane, array_agg(first_position)) from ferryman.queued_batch
        where lane between ferryman.first_lane(%(id)s) and ferryman.last_lane(%(id)s) group by lane;
        update ferryman.to_deserialize {moved};
        update ferryman.parked {moved};
        delete from ferryman.lane where endpoint = %(id)s and id >= ferryman.first_lane(%(id)s) + %(lanes)s;
        update ferryman.lane set holder = null, cursor = 0, folded_to = 0 where endpoint = %(id)s""",
        {"id": consumer, "lanes": lanes},
    )
