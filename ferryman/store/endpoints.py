"""The database's copy of the producers and consumers, which SQL callers and triggers go by."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from ferryman.errors import FerrymanError
from ferryman.store.link import own
from ferryman.store.tables import STAGES


@dataclass(frozen=True)
class Declared:
    kind: str
    name: str
    broker: str
    lanes: int
    latest: bool
    topic: str | None
    captures: bool
    screened: bool
    max_body: int


def stored() -> dict[Declared, int]:
    """Each endpoint that is not retired, and its id."""
    rows = own.rows(
        """select id, kind, name, broker, lanes, latest, topic, captures, screened, max_body
        from ferryman.endpoint where not retired"""
    )
    return {Declared(*rest): number for number, *rest in rows}


def id_of(kind: str, name: str) -> int:
    number: int | None = own.value("select id from ferryman.endpoint where kind = %s and name = %s", [kind, name])
    if number is None:
        raise FerrymanError(f'{kind} "{name}" is not in the registers yet; run `ferryman migrate`')
    return number


def declare(endpoints: Sequence[Declared]) -> list[str]:
    """Make the stored endpoints these. One that is gone is only retired, and keeps its messages."""
    before = stored()
    names = {(endpoint.kind, endpoint.name) for endpoint in endpoints}
    done = []
    for endpoint, number in before.items():
        if (endpoint.kind, endpoint.name) not in names:
            own.run("update ferryman.endpoint set retired = true where id = %s", [number])
            done.append(f'{endpoint.kind} "{endpoint.name}": retired; its messages are kept')
    for endpoint in endpoints:
        if endpoint not in before:
            _store(endpoint)
            done.append(f'{endpoint.kind} "{endpoint.name}": declared')
    return done


def _store(endpoint: Declared) -> None:
    values = asdict(endpoint)
    names, marks = ", ".join(values), ", ".join(f"%({name})s" for name in values)
    this = "kind = %(kind)s and name = %(name)s"
    lanes_before = own.value(f"select lanes from ferryman.endpoint where {this} for update", values)
    if lanes_before is None:
        number = own.value(f"insert into ferryman.endpoint ({names}) values ({marks}) returning id", values)
    else:
        sql = f"update ferryman.endpoint set ({names}) = ({marks}), retired = false where {this} returning id"
        number = own.value(sql, values)
    stages = [stage.name for stage in STAGES.values() if stage.kind == endpoint.kind]
    own.run(
        """insert into ferryman.lane (stage, id, endpoint)
        select stage, %(id)s * 64 + n, %(id)s from unnest(%(stages)s) stage, generate_series(0, %(lanes)s - 1) n
        on conflict do nothing;
        insert into ferryman.stage (name) select unnest(%(stages)s) on conflict do nothing""",
        {"id": number, "stages": stages, "lanes": endpoint.lanes},
    )
    if lanes_before not in (None, endpoint.lanes):
        _spread(number, endpoint.lanes)


def _spread(consumer: int, lanes: int) -> None:
    """Deal a consumer's messages to its new number of lanes. Its workers lose their lanes, and start over."""
    moved = (
        "set lane = ferryman.lane_of(%(id)s, %(lanes)s, key_hash) where lane between %(id)s * 64 and %(id)s * 64 + 63"
    )
    own.run(
        f"""lock table ferryman.to_deserialize, ferryman.parked in share row exclusive mode;
        update ferryman.to_deserialize {moved};
        update ferryman.parked {moved};
        delete from ferryman.lane where endpoint = %(id)s and id %% 64 >= %(lanes)s;
        update ferryman.lane set holder = null, cursor = 0, folded_to = 0 where endpoint = %(id)s""",
        {"id": consumer, "lanes": lanes},
    )
