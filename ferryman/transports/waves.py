"""Keeping lines in order on a broker that may refuse one message and take the next."""

from collections.abc import Callable, Iterable, Sequence

from ferryman.errors import Outage
from ferryman.transports.protocol import Envelope, Report


def send_in_waves(
    envelopes: Sequence[Envelope],
    indexes: Iterable[int],
    report: Report,
    transmit: Callable[[list[int]], None],
    may_go_on: Callable[[], bool],
) -> None:
    """Send the first message of every line, then the second of each line that is still whole, and so on.

    `transmit` sends one wave, waits for the broker, and notes in the report whatever was not confirmed. A wave holds
    one message of a line at most, so it may be sent in any order, and in pieces.
    """
    broken: set[str | None] = set()
    for wave in _waves(envelopes, indexes):
        if broken:
            report.unsent.update(index for index in wave if envelopes[index].line in broken)
            wave = [index for index in wave if envelopes[index].line not in broken]
        if report.outage is not None or not may_go_on():
            report.unsent.update(wave)
        elif wave:
            transmit(wave)
            if report.refused or report.unsent:
                broken.update(envelopes[i].line for i in wave if i in report.refused or i in report.unsent)


def send_in_halves(
    wave: list[int], report: Report, attempt: Callable[[list[int]], list[int]], may_go_on: Callable[[], bool]
) -> None:
    """A broker may fail many messages for the fault of one, so those that fail are halved until each stands alone.

    `attempt` sends a group once, and returns those that may have failed through no fault of their own.
    """
    groups = [wave]
    try:
        while groups and may_go_on():
            if doubtful := attempt(groups.pop()):
                middle = len(doubtful) // 2
                groups += filter(None, (doubtful[middle:], doubtful[:middle]))
    except Outage as outage:
        report.outage = str(outage)


def _waves(envelopes: Sequence[Envelope], indexes: Iterable[int]) -> list[list[int]]:
    first: list[int] = []
    waves = [first]
    depths: dict[str, int] = {}
    for index in indexes:
        line = envelopes[index].line
        if line is None:
            first.append(index)
            continue
        depth = depths[line] = depths.get(line, -1) + 1
        if depth == len(waves):
            waves.append([])
        waves[depth].append(index)
    return waves
