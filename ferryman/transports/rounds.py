"""Keeping the messages of each key in order on a broker that may refuse one message and take the next."""

from collections.abc import Callable, Iterable, Sequence

from ferryman.errors import Outage
from ferryman.narrowing import Narrowing
from ferryman.transports.protocol import Envelope, Report


def send_in_rounds(
    envelopes: Sequence[Envelope],
    indexes: Iterable[int],
    report: Report,
    transmit: Callable[[list[int]], None],
    may_go_on: Callable[[], bool],
) -> None:
    """Send the first message of every ordering key, then the second of each key that has not failed, and so on.

    Args:
        envelopes: The batch.
        indexes: Those of the envelopes to send, in order.
        report: The batch's report. The messages that are held back are added to its `unsent`.
        transmit: Sends one round, waits for the broker, and notes in the report whatever was not confirmed. A round
            holds one message of a key at most, so it may be sent in any order, and in pieces.
        may_go_on: Asked before each round, as `Sender.send` explains.
    """
    failed_keys: set[str | None] = set()
    for round_ in _rounds(envelopes, indexes):
        if failed_keys:
            report.unsent.update(index for index in round_ if envelopes[index].ordering_key in failed_keys)
            round_ = [index for index in round_ if envelopes[index].ordering_key not in failed_keys]
        if report.outage is not None or not may_go_on():
            report.unsent.update(round_)
        elif round_:
            transmit(round_)
            if report.refused or report.unsent:
                failed_keys.update(
                    envelopes[i].ordering_key for i in round_ if i in report.refused or i in report.unsent
                )


def send_in_halves(
    round_: list[int], report: Report, attempt: Callable[[list[int]], list[int]], may_go_on: Callable[[], bool]
) -> None:
    """Send a round, and retry the messages that fail in ever smaller groups, until each is tried alone.

    A broker may fail many messages for the fault of one. `attempt` sends a group once, and returns the messages that
    may have failed only because of another.
    """
    groups = Narrowing(round_)
    try:
        for group in groups:
            if not may_go_on():
                break
            failed = attempt(group)
            # The last one left of a larger group is tried alone too, because the error may have been another's.
            if not groups.split(failed) and failed and may_go_on():
                attempt(failed)
    except Outage as outage:
        report.outage = str(outage)


def _rounds(envelopes: Sequence[Envelope], indexes: Iterable[int]) -> list[list[int]]:
    """Group the indexes into rounds, of which the nth holds the nth message of each ordering key."""
    keys = [envelope.ordering_key for envelope in envelopes if envelope.ordering_key is not None]
    if len(set(keys)) == len(keys):
        return [list(indexes)]
    first: list[int] = []
    rounds = [first]
    depths: dict[str, int] = {}
    for index in indexes:
        key = envelopes[index].ordering_key
        if key is None:
            first.append(index)
            continue
        depth = depths[key] = depths.get(key, -1) + 1
        if depth == len(rounds):
            rounds.append([])
        rounds[depth].append(index)
    return rounds
