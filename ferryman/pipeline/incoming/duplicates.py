"""Finding the stored messages that must not reach a handler: repeats, outdated states and unchanged bodies."""

from collections.abc import Collection, Sequence

from ferryman.store.messages import erasure, folding, queues, receipts
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.message import Message
from ferryman.store.messages.receipts import Receipt


class Duplicates:
    """Finds the duplicates in a batch, and makes the receipts by which later repeats of the others will be known."""

    def __init__(self, endpoint: int, rows: Sequence[Message], skip_unchanged: bool) -> None:
        self.duplicates: dict[int, str] = {}
        self.originals: dict[int, int] = {}
        """By the id of a duplicate, the id of the message that it repeats or that has overtaken it."""
        self._earned: dict[int, tuple[str, Receipt]] = {}
        self._bodies: dict[int, tuple[str, Receipt]] = {}
        for row in rows:
            if row.state:
                # One receipt for the key serves for all its states.
                subject = receipts.digest("state", endpoint, row.origin, row.state_of, row.topic, row.key)
                self._earned[row.position] = (subject, Receipt(receipts.digest(row.message_id), row.sequence, row.id))
            elif row.message_id is not None:
                subject = _id_subject(endpoint, row.origin, row.message_id)
                self._earned[row.position] = (subject, Receipt(None, None, row.id))
            if skip_unchanged and row.key is not None:
                subject = receipts.digest("body", endpoint, row.topic, row.key)
                mark = receipts.digest(row.state_of, row.type, receipts.body_digest(row.body))
                self._bodies[row.position] = (subject, Receipt(mark))
        known = receipts.read([subject for subject, _ in (*self._earned.values(), *self._bodies.values())])
        in_batch: set[str] = set()
        self.deferred: list[int] = []
        """Whether these are unchanged depends on how an earlier message of the batch fares."""
        self._positions = [row.position for row in rows]
        # Usually no message has been seen before, in this batch or an earlier one.
        if known or self._bodies or len(dict(self._earned.values())) < len(self._earned):
            for row in rows:
                self._judge(row, known, in_batch)

    def _judge(self, row: Message, known: dict[str, Receipt], in_batch: set[str]) -> None:
        """Decide whether one message is a duplicate, given the stored receipts and those of the messages before it."""
        body_subject, body = self._bodies.get(row.position, ("", None))
        if body and (self.deferred or (body_subject in in_batch and known.get(body_subject) == body)):
            self.deferred.append(row.position)
            return
        if earned := self._earned.get(row.position):
            subject, receipt = earned
            if reason := _repeat(receipt, known.get(subject)):
                del self._earned[row.position]
                if not row.forced:
                    self.duplicates[row.position] = reason
                    self.originals[row.id] = known[subject].message or 0
                    self._bodies.pop(row.position, None)
                    return
            else:
                known[subject] = receipt
        if body:
            if known.get(body_subject) == body and not row.requeued and not row.forced:
                self.duplicates[row.position] = "the same body was handled last"
            else:
                in_batch.add(body_subject)
            known[body_subject] = body

    def receipts(self, processed: Collection[int], stopped: Collection[int]) -> dict[str, Receipt]:
        """Return the receipts to store for the messages that were `processed`, or `stopped` by a failure or a wait.

        A failed message gets one too, or its repeat would be an automatic retry.
        """
        if len(processed) == len(self._positions) and not self._bodies:
            return dict(self._earned.values())
        earned: dict[str, Receipt] = {}
        for position in filter({*processed, *stopped, *self.duplicates}.__contains__, self._positions):
            if position in self._earned:
                earned.update([self._earned[position]])
            if position in self._bodies and position not in self.duplicates:
                subject, body = self._bodies[position]
                earned[subject] = Receipt(None) if position in stopped else body
        return earned


def drop_repeats(lease: Lease, first: int, last: int) -> set[int]:
    """Move the repeats between two positions to the history before a fold, and return their positions.

    The other messages get their receipts now, because those that the fold supersedes are never tried.
    """
    dropped: set[int] = set()
    for rows in folding.known_by_id(lease, first, last):
        subjects = [_id_subject(lease.endpoint, source, message_id) for *_, source, message_id in rows]
        known = receipts.read(subjects)
        earned, repeats, originals = {}, {}, {}
        for subject, (position, number, *_) in zip(subjects, rows, strict=True):
            receipt = Receipt(None, None, number)
            if subject not in known:
                known[subject] = earned[subject] = receipt
            elif reason := _repeat(receipt, known[subject]):
                repeats[position], originals[number] = reason, known[subject].message or 0
        receipts.write(earned)
        queues.mark_duplicate(lease, repeats)
        erasure.erase_repeats(originals)
        dropped.update(repeats)
    return dropped


def _id_subject(endpoint: int, source: str | None, message_id: str) -> str:
    """Return the subject of the receipt for a sender's message id."""
    return receipts.digest("id", endpoint, source, message_id)


def _repeat(receipt: Receipt, held: Receipt | None) -> str | None:
    """Return why a message is a duplicate, given the receipt that is `held` for its subject, or None if it is not."""
    if held is None or held.message == receipt.message:
        return None
    if held.mark == receipt.mark:
        return f"a repeat of message {held.message}"
    if (receipt.sequence or 0) <= (held.sequence or 0):
        return f"an older state than message {held.message}"
    return None
