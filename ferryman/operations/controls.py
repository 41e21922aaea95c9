"""Pausing and resuming stages, and changing their maximums of workers, with no restart."""

from collections.abc import Sequence

from ferryman.config.settings import DEFAULT_WORKERS
from ferryman.errors import FerrymanError, storable, suggestion
from ferryman.store.connection.link import db
from ferryman.store.messages import controls
from ferryman.store.messages.controls import Pause, pauses
from ferryman.store.reports import audit, overview

__all__ = ["PAUSABLE", "Pause", "pause", "pauses", "resume", "set_max_workers"]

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


def pause(stages: Sequence[str] = (), target: str = "*", *, by: str, reason: str | None = None) -> list[Pause]:
    """Returns the pauses that are new. The target is `*`, `broker:NAME`, `producer:NAME` or `consumer:NAME`.

    No stages means those that move messages. `register` has to be named: what changes meanwhile is never sent.
    So has `jobs`, but for the target `pool:NAME`.
    """
    _require(target)
    usual = [stage for stage in _possible(target) if stage not in ("register", "jobs")]
    chosen = _stages(stages, target) or usual or ["jobs"]
    with db.atomic():
        made = controls.pause(chosen, storable(target), storable(by), reason and storable(reason))
        if made:
            audit.record(by, "pause", target, ", ".join(it.stage for it in made) + (f": {reason}" if reason else ""))
    return made


def resume(stages: Sequence[str] = (), target: str | None = None, *, by: str) -> list[Pause]:
    """Returns the pauses that it has lifted. No stages means all, and no target lifts the pauses of every target."""
    if target is not None and target not in {it.target for it in pauses()}:
        _require(target)
    with db.atomic():
        chosen = _stages(stages, target or "*") or PAUSABLE
        lifted = [it for it in pauses() if it.stage in chosen and target in (None, it.target) and controls.lift(it)]
        for its in dict.fromkeys(it.target for it in lifted):
            audit.record(by, "resume", its, ", ".join(it.stage for it in lifted if it.target == its))
    return lifted


def set_max_workers(stage: str, maximum: int | None, *, by: str) -> None:
    """None goes back to the settings' maximum."""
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
    kinds: dict[str, Sequence[str]] = {**STAGES_OF, "broker": PAUSABLE[:-1], "pool": ["jobs"]}
    return kinds.get(target.partition(":")[0], PAUSABLE)


def _stages(given: Sequence[str], target: str) -> list[str]:
    stages = [_known(stage, PAUSABLE) for stage in given]
    for stage in stages:
        if stage not in _possible(target):
            kind = target.partition(":")[0]
            raise FerrymanError(f'a {kind} has no stage "{stage}"; it has {", ".join(_possible(target))}')
    return stages


def _require(target: str) -> None:
    if target == "*" or target.startswith("pool:"):
        return
    kind, _, name = target.partition(":")
    if kind not in ("broker", *STAGES_OF):
        raise FerrymanError(f'a target is *, broker:NAME, producer:NAME or consumer:NAME, not "{target}"')
    known = {it.broker if kind == "broker" else it.name for it in overview.endpoints() if kind in ("broker", it.kind)}
    if name not in known:
        raise FerrymanError(f'there is no {kind} "{name}"{suggestion(name, known)}')
