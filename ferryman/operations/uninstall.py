"""`ferryman uninstall`: removing the triggers and the registers from a database."""

from collections.abc import Iterator
from functools import partial

from ferryman.errors import FerrymanError
from ferryman.operations.migrate import LOCK_WAIT_SECONDS
from ferryman.store.capture import trigger_steps
from ferryman.store.connection.link import db
from ferryman.store.upkeep import removal, schema


def plan(*, registers: bool, force: bool) -> list[str]:
    """Return a line for each thing that `uninstall` would remove. Raises if it would refuse."""
    if not removal.is_installed():
        return []
    schema.versions()
    if registers:
        _require_removable(force)
    lines = [step.done.removeprefix("dropped ") for step in _drops()]
    return [*lines, "the registers, with every message, job and run"] if registers else lines


def uninstall(*, registers: bool, force: bool, lock_wait: float = LOCK_WAIT_SECONDS) -> Iterator[str]:
    """Remove Ferryman from the database, and yield a line for each thing removed. Writers never queue behind it.

    Args:
        registers: Drop the schema too, with every message. Otherwise only the triggers go.
        force: Drop the registers even if they hold unfinished work.
        lock_wait: How many seconds to go on trying for a table's lock.
    """
    if not plan(registers=registers, force=force):
        return
    for step in _drops():
        schema.exclusively(partial(db.run, step.sql), lock_wait)
        yield step.done

    def drop() -> None:
        _require_removable(force, lock=True)
        removal.drop_registers()

    if registers:
        schema.exclusively(drop, lock_wait)
        yield "dropped the registers"


def _drops() -> list[trigger_steps.TriggerStep]:
    return [*trigger_steps.steps([]), *trigger_steps.steps([], "event")]


def _require_removable(force: bool, lock: bool = False) -> None:
    if dependents := removal.dependents():
        raise FerrymanError(f"these depend on the registers; drop or change them first: {'; '.join(dependents)}")
    if not force and (unfinished := removal.unfinished(lock=lock)):
        counts = ", ".join(f"{kind}: {count}" for kind, count in unfinished.items())
        raise FerrymanError(
            f"the registers hold unfinished work ({counts}); let the workers finish, requeue or discard what "
            "has failed, or lose it all with --force"
        )
