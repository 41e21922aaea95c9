"""The `each` step: a loop whose list and position are stored with the run, so that a crash repeats no item."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ferryman.errors import Reject
from ferryman.flows import values
from ferryman.flows.results import Ok
from ferryman.flows.routing import Loop, RunCheckpoint
from ferryman.store.jobs import runs

MAX_ITEMS = 100_000


def next_item(run: int, step: str, state: RunCheckpoint, items: Callable[[], Any]) -> tuple[Ok, RunCheckpoint]:
    """Return the loop's next item or its end, and the checkpoint after that.

    Args:
        run: The run's id.
        step: The id of the `each` step.
        state: The run's checkpoint.
        items: Looks up the list. It is called only as the loop begins, so later results cannot change the list.
    """
    loop = state.loops.get(step)
    if loop is None:
        if not isinstance(given := items(), list):
            raise Reject(f"items: must be a list, not {'null' if given is None else type(given).__name__}")
        if len(given) > MAX_ITEMS:
            raise Reject(f"items: has {len(given)} items, and the limit is {MAX_ITEMS}; go through them in pages")
        runs.store_items(run, step, [values.pack(item) for item in given])
        loop = Loop(0, len(given), state.passes.get(step, 0), state.steps - state.spent)
    others = {name: it for name, it in state.loops.items() if name != step}
    # The list has an end, so only the steps of the present item count towards max_steps.
    state = replace(state, spent=state.steps - loop.steps_before)
    if loop.given == loop.count:
        return Ok({"count": loop.count}, "done"), replace(state, loops=others)
    value = {"item": values.unpack(runs.item(run, step, loop.given)), "index": loop.given, "count": loop.count}
    return Ok(value, "item"), replace(state, loops=others | {step: replace(loop, given=loop.given + 1)})
