"""Looking again at keys that differed: what their rows produce now, and whether a message is on its way."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ferryman.messages import stored_key
from ferryman.operations.verification.entries import Suspect
from ferryman.operations.verification.rows import Product, SourceRows
from ferryman.store.reports import verify_keys
from ferryman.store.reports.verify_keys import Unsent

TRACE_SECONDS = 2.0
"""How long to wait for the serialize stage to find the documents of changed parts."""
VOLATILE = "its body differs from one call of the serializer to the next"


@dataclass(frozen=True)
class Examiner:
    """Reads the rows of differing keys again, and finds out whether a message of each is on its way."""

    rows: SourceRows
    endpoint: int
    topics: Sequence[str]
    own_keys: bool
    """The serializer has given some row's message a key of its own."""

    def examine(self, suspects: Sequence[Suspect]) -> list[Suspect]:
        """Return the keys that still differ. Rows are read before queues, so a change is in both or has been sent."""
        guesses = self._trace(suspects)
        possible = self.rows.possible(list({key for key in guesses if key is not None}))
        keys = list({*possible, *(key for it in suspects for key in it.sources)})
        recipients = defaultdict(list)
        for suspect, guess in zip(suspects, guesses, strict=True):
            for key in (suspect.sources or [guess or ""]) if suspect.seen else ():
                recipients[key].append(self.topics[suspect.topic])
        now = datetime.now(UTC)
        products = again = dict(zip(keys, self.rows.products(keys, now, recipients), strict=True))
        if self.rows.renderer.serializer:
            earlier = now - timedelta(days=400, seconds=3661)
            # A body that says when or how its row changed cannot be compared.
            as_update = self.rows.renderer.producer.keeps_before
            again = dict(zip(keys, self.rows.products(keys, earlier, recipients, as_update=as_update), strict=True))
        differing = [
            suspect
            for suspect, guess in zip(suspects, guesses, strict=True)
            if self._differs(suspect, suspect.sources or ([guess] if guess in products else []), products, again)
        ]
        if differing:
            self._note_unsent(differing)
        return differing

    def _trace(self, suspects: Sequence[Suspect]) -> list[str | None]:
        """Add to each suspect the rows that the history names. For one with none, return the row key that it may be."""
        numbers = [(it, int(text)) for it in suspects if (text := _number(it))]
        sources = verify_keys.source_keys(self.endpoint, [number for _, number in numbers]) if numbers else {}
        for suspect, number in numbers:
            if (key := sources.get((number, suspect.key))) is not None and key not in suspect.sources:
                suspect.sources.append(key)
        if self.rows.renderer.events:
            unknown = [it for it in suspects if not it.sources]
            for suspect, key in zip(unknown, self.rows.keys_in_envelope([it.key for it in unknown]), strict=True):
                suspect.sources += [] if key is None else [key]
        spelt = ((it, *stored_key(it.key)) for it in suspects)
        return [None if it.sources or raw is not None else text for it, text, raw in spelt]

    def _differs(
        self, suspect: Suspect, keys: Sequence[str], products: Mapping[str, Product], again: Mapping[str, Product]
    ) -> bool:
        """Return whether the key still differs from what its rows produce, and set its verdict and remedy."""
        place = (self.topics[suspect.topic], suspect.key)
        made = [products[key] for key in keys]
        producing = [key for key in keys if place in products[key].messages]
        suspect.digests = [products[key].messages[place] for key in producing] or [None]
        suspect.verdict, suspect.error = "orphaned", None
        if suspect.last in suspect.digests or any(not it.messages and not it.error for it in made):
            return False
        if error := next((it.error for it in made if it.error and it.exists), None):
            suspect.verdict, suspect.error, suspect.remedy = "unknown", error, "register"
            # A row that raised when the table was read has been counted.
            return suspect.expected
        if producing:
            suspect.sources, suspect.remedy = producing, "register"
        else:
            suspect.remedy = "none" if keys or self.own_keys else "tombstone"
        live = [key for key in producing if products[key].exists and products[key].messages[place] is not None]
        if suspect.last is None:
            suspect.verdict = "missing"
            return bool(live)
        if any(again[key].messages.get(place) != products[key].messages[place] for key in producing):
            suspect.verdict, suspect.error = "unknown", VOLATILE
        # What a row sends to a topic that it has left is a farewell, and no state.
        elif live and (suspect.expected or not self.rows.renderer.producer.routed):
            suspect.verdict = "stale"
        return True

    def _note_unsent(self, suspects: Sequence[Suspect]) -> None:
        keys = [it.sources or [stored_key(it.key)[0]] for it in suspects]
        unsent = self._unsent({key for its in keys for key in its})
        for suspect, its in zip(suspects, keys, strict=True):
            # Any row's change may be the one that removes a key of the serializer's own.
            unseen = unsent.untraced or (unsent.earlier and self.own_keys and not suspect.sources)
            suspect.moving = unseen or not unsent.moving.isdisjoint(its)
            suspect.unread = unsent.unread.issuperset(its)
            suspect.failed = not unsent.failed.isdisjoint(its)

    def _unsent(self, keys: Collection[str]) -> Unsent:
        number, deadline = verify_keys.last_number(), time.monotonic() + TRACE_SECONDS
        while (unsent := verify_keys.unsent(self.endpoint, keys, number)).untraced and time.monotonic() < deadline:
            time.sleep(0.1)
        return unsent


def _number(suspect: Suspect) -> str | None:
    """Return the register's id of the key's last message, as it is written in the id on the wire."""
    text = ((suspect.seen and suspect.seen.id) or "").partition("-")[0]
    return text if text.isascii() and text.isdigit() and len(text) < 19 else None
