"""Pausing and resuming stages, and changing their maximums of workers, with no restart."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ferryman.config.endpoints import Producer
from ferryman.config.settings import DEFAULT_WORKERS, Settings
from ferryman.errors import FerrymanError, storable, suggestion
from ferryman.jobs.kinds import UPKEEP
from ferryman.masking import masked
from ferryman.operations import audit
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db
from ferryman.store.messages import controls
from ferryman.store.messages.controls import Pause, pauses, subject_of
from ferryman.store.reports import overview

__all__ = ["PAUSABLE", "Pause", "pause", "pauses", "resume", "set_max_workers", "subject_of"]

STAGES_OF = {"producer": ("register", "serialize", "publish"), "consumer": ("load", "deserialize")}
PAUSABLE = (*STAGES_OF["producer"], *STAGES_OF["consumer"], "jobs")
SYNONYMS = {
    "registration": "register",
    "serialization": "serialize",
    "publishing": "publish",
    "loading": "load",
    "handle": "deserialize",
    "handling": "deserialize",
}
MAX_WORKERS = 1000


@dataclass(frozen=True)
class PauseTarget:
    """The whole deployment, or a broker, producer, consumer or pool, with the stages that can be paused for it."""

    name: str
    """As a pause names it, such as `producer:payments`."""
    stages: list[str]
    """Those that it has."""

    @property
    def subject(self) -> str:
        return subject_of(self.name)


def targets(settings: Settings) -> list[PauseTarget]:
    """Return everything that can be paused: the whole deployment, and each broker, endpoint and pool in use."""
    stages: dict[str, set[str]] = {"*": {"jobs"}}
    for endpoint in (*settings.producers, *settings.consumers):
        captures = isinstance(endpoint, Producer) and endpoint.captures
        its = {stage for stage in STAGES_OF[endpoint.kind] if captures or stage != "register"}
        for name in ("*", f"broker:{settings.broker_name(endpoint)}", f"{endpoint.kind}:{endpoint.name}"):
            stages.setdefault(name, set()).update(its)
    stages |= {f"pool:{pool}": {"jobs"} for pool in sorted({UPKEEP, *settings.pools, *controls.pools_in_use()})}
    names = sorted(stages, key=lambda name: (name != "*", not name.startswith("broker:")))
    return [PauseTarget(name, [stage for stage in PAUSABLE if stage in stages[name]]) for name in names]


def losing_changes(settings: Settings, stages: Sequence[str], target: str = "*") -> list[str]:
    """Return the producers whose changes a pause would drop. The operator is to be warned of them first."""
    _require(target)
    if "register" not in _stages(stages, target):
        return []
    covered = controls.producers_under(target)
    return [it.name for it in settings.producers if it.captures and it.name in covered]


def pause(stages: Sequence[str] = (), target: str = "*", *, by: str, reason: str | None = None) -> list[Pause]:
    """Pause stages, and return the pauses that are new.

    Args:
        stages: By default those that move messages. `register` has to be named, because what changes meanwhile is
            never sent. So has `jobs`, unless the target is a pool.
        target: `*`, `broker:NAME`, `producer:NAME`, `consumer:NAME` or `pool:NAME`.
        by: The operator.
        reason: Shown while the pause lasts.
    """
    _require(target)
    usual = [stage for stage in _possible(target) if stage not in ("register", "jobs")]
    chosen = _stages(stages, target) or usual or ["jobs"]
    by, reason = for_database(storable(by)), reason and for_database(storable(masked(reason)))
    with db.atomic():
        made = controls.pause(chosen, storable(target), by, reason)
        if made:
            audit.record(by, "pause", target, ", ".join(it.stage for it in made) + (f": {reason}" if reason else ""))
    return made


def matching(stages: Sequence[str] = (), target: str | None = None) -> list[Pause]:
    """Return the pauses of these stages and this target. No stages means all, and so does no target."""
    found = pauses()
    if target is not None and target not in {it.target for it in found}:
        _require(target)
    chosen = _stages(stages, target or "*") or PAUSABLE
    return [it for it in found if it.stage in chosen and target in (None, it.target)]


def resume(
    stages: Sequence[str] = (), target: str | None = None, *, by: str, shown: Collection[str] | None = None
) -> list[Pause]:
    """Lift the `matching` pauses, and return them.

    `shown` holds the stamps of the pauses that the operator saw. Any other stays, such as a colleague's newer one.
    """
    with db.atomic():
        meant = [it for it in matching(stages, target) if shown is None or it.stamp in shown]
        lifted = [it for it in meant if controls.lift(it)]
        for its in dict.fromkeys(it.target for it in lifted):
            audit.record(by, "resume", its, ", ".join(it.stage for it in lifted if it.target == its))
    return lifted


def still_holding(target: str | None, stages: Sequence[str] = ()) -> list[Pause]:
    """Return the pauses that hold a target, its own and wider ones such as its broker's. No target means any."""
    kind, _, name = (target or "*").partition(":")
    if kind == "pool":
        return controls.pauses_of_pool(name)
    if kind in STAGES_OF:
        found = controls.pauses_by_endpoint().get((kind, name), [])
    else:
        found = [it for it in pauses() if target is None or it.target in ("*", target)]
    return [it for it in found if it.stage in (_stages(stages, target or "*") or _possible(target or "*"))]


def in_words(found: Sequence[Pause]) -> list[str]:
    """Return a phrase for each target of these pauses, such as `serialize, publish for producer "cards"`."""
    in_order = sorted(found, key=lambda it: PAUSABLE.index(it.stage))
    return [
        f"{', '.join(it.stage for it in in_order if it.target == target)} for {subject_of(target)}"
        for target in dict.fromkeys(it.target for it in found)
    ]


def set_max_workers(stage: str, maximum: int | None, *, by: str) -> None:
    """Set a stage's maximum of workers. None goes back to the settings'."""
    stage = _known(stage, list(DEFAULT_WORKERS))
    if maximum is not None and not 1 <= maximum <= MAX_WORKERS:
        raise FerrymanError(f"a maximum is from 1 to {MAX_WORKERS}, not {maximum}; to stop a stage, pause it")
    with db.atomic():
        controls.set_max_workers(stage, maximum)
        audit.record(by, "workers", stage, "as in the settings" if maximum is None else f"at most {maximum}")


def _known(given: str, known: Sequence[str]) -> str:
    stage = SYNONYMS.get(given.lower(), given.lower())
    if stage not in known:
        raise FerrymanError(
            f'there is no stage "{given}"{suggestion(given, known) or "; there are " + ", ".join(known)}'
        )
    return stage


def _possible(target: str) -> Sequence[str]:
    """Return the stages that this kind of target has."""
    kinds: dict[str, Sequence[str]] = {**STAGES_OF, "broker": PAUSABLE[:-1], "pool": ["jobs"]}
    return kinds.get(target.partition(":")[0], PAUSABLE)


def _stages(given: Sequence[str], target: str) -> list[str]:
    """Return the stages by their usual names. Raises if the target does not have one of them."""
    stages = [_known(stage, PAUSABLE) for stage in given]
    for stage in stages:
        if stage not in _possible(target):
            kind = target.partition(":")[0]
            raise FerrymanError(f'a {kind} has no stage "{stage}"; it has {", ".join(_possible(target))}')
    return stages


def _require(target: str) -> None:
    """Raise unless the target exists. A pool's name is not checked, as a pool may be paused before its first use."""
    if target == "*" or target.startswith("pool:"):
        return
    kind, _, name = target.partition(":")
    if kind not in ("broker", *STAGES_OF):
        raise FerrymanError(f'a target is *, broker:NAME, producer:NAME or consumer:NAME, not "{target}"')
    known = {it.broker if kind == "broker" else it.name for it in overview.endpoints() if kind in ("broker", it.kind)}
    if name not in known:
        raise FerrymanError(f'there is no {kind} "{name}"{suggestion(name, known)}')
