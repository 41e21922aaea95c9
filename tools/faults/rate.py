"""Choosing a rate of writes that the machine can carry, so that a run judges recovery and not saturation."""

import time

from .rig import Rig
from .writers import writing

SHARE_OF_CAPACITY = 1 / 4
"""The rest of the machine is left for restarting processes and for working off the backlog of a fault."""

_BURST_SECONDS = 6
_BURST_RATE = 2000
"""It sets the size of the burst's transactions, which is about that of a run's."""


def measure_capacity(rig: Rig, seed: int, timeout: float) -> float | None:
    """Write without a pause for a few seconds, and time how long the changes take to be applied.

    Args:
        rig: The running deployments.
        seed: Chooses the writes. They are in the ledger, and are checked like all others.
        timeout: How many seconds the sink may take to catch up.

    Returns:
        The changes a second that got through from end to end, or None if the sink did not catch up.
    """
    began = time.monotonic()
    with writing(rig.source.application_url, rig.sink.url, -seed - 1, _BURST_RATE, paced=False) as traffic:
        time.sleep(_BURST_SECONDS)
    if traffic.errors:
        raise traffic.errors[0]
    return traffic.written.total() / (time.monotonic() - began) if rig.probe(timeout) else None
