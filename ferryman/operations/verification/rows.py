"""What a producer's rows would produce now."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

import msgspec

from ferryman.config.endpoints import Producer
from ferryman.errors import describe
from ferryman.jobs.turn import Turn
from ferryman.operations.verification.topics import digest_of
from ferryman.pipeline.outgoing.change_events import ChangeEvents
from ferryman.pipeline.outgoing.changes import unchanged_update
from ferryman.pipeline.outgoing.encoding import encoder_of
from ferryman.pipeline.outgoing.rendering import Rendered, Renderer
from ferryman.store.capture import documents
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.database import DATABASE_ERRORS, database, is_outage, sqlstate
from ferryman.store.connection.link import db, undone
from ferryman.store.connection.user_settings import users_code
from ferryman.store.messages import endpoints, outbox
from ferryman.store.messages.leases import MAX_USER_BATCH
from ferryman.store.messages.message import Message
from ferryman.store.messages.tables import BATCH_BYTES
from ferryman.store.reports import verify_keys

Item = TypeVar("Item")
Made = TypeVar("Made")


class Product(msgspec.Struct, gc=False):
    """The messages that one key's row would produce."""

    exists: bool
    messages: dict[tuple[str, bytes], str | None]
    """The digest of the last for each topic and key. None at all means that the serializer cancels it."""
    error: str | None = None


class SourceRows:
    """Renders a producer's rows as its serialize stage would, and sends nothing."""

    def __init__(self, turn: Turn, producer: Producer, tree: Tree) -> None:
        self.tree = tree
        self.renderer = Renderer.of(producer, turn.settings.max_body)
        if producer.envelope:
            events = ChangeEvents(turn.settings, producer, endpoints.id_of("producer", producer.name), tree)
            self.renderer = replace(self.renderer, events=events)
        self._digest = digest_of(producer)
        if encoder := encoder_of(turn.settings, producer, tree):
            encoder.register()
            self.renderer = replace(self.renderer, encoder=encoder)
        self._turn = turn
        self._topic = turn.settings.topic_of(producer)
        self._timeout = producer.timeout or turn.settings.handler_timeout

    def possible(self, keys: Sequence[str]) -> list[str]:
        """Return those of the keys that are valid values of the key's columns."""

        def cast(some: Sequence[str]) -> Sequence[str | None]:
            verify_keys.cast(self.tree, some)
            return some

        return [key for key in _apart(keys, cast, _no_key) if key is not None]

    def keys_in_envelope(self, wire_keys: Sequence[bytes]) -> list[str | None]:
        """Return the key of the row that each key in Debezium's envelope names, or None if it names none."""
        assert self.renderer.events
        return _apart(wire_keys, self.renderer.events.row_keys, lambda key, error: None)

    def products(
        self,
        keys: Sequence[str],
        at: datetime,
        recipients: Mapping[str, Sequence[str]] | None = None,
        *,
        as_update: bool = False,
    ) -> list[Product]:
        """Return what each key would produce if it had been registered `at` that time.

        `recipients` gives the topics that hold each routed key. With `as_update`, a serializer is given an update that
        changes nothing, and not a read.
        """
        if not self.renderer.needs_python:
            digests = verify_keys.default_digests(self.tree, keys)
            return [
                Product(digest is not None, {(self._topic, key.encode()): digest})
                for key, digest in zip(keys, digests, strict=True)
            ]
        products: list[Product] = []
        while some := keys[len(products) : len(products) + MAX_USER_BATCH]:
            with db.atomic():
                db.run(outbox.READING)
                texts = documents.read(self.tree, some, size=BATCH_BYTES)
            texts = [text and unchanged_update(text) for text in texts] if as_update else texts
            rows = [
                Message(position=0, id=0, key=key, reads=True, registered_at=at, data=text)
                for key, text in zip(some, texts, strict=False)
            ]
            products += _apart(rows, lambda rows: self._render(rows, recipients or {}), _failure)
        return products

    def _render(self, rows: Sequence[Message], recipients: Mapping[str, Sequence[str]]) -> list[Product]:
        """Run the serializer on the rows, and roll back whatever it writes."""
        products: list[Product] = []
        with undone(db.atomic()), database.sealed():
            for group in [rows] if self.renderer.takes_batch else [[row] for row in rows]:
                with users_code(documents.OUTPUT_SETTINGS), self._turn.limited(self._timeout):
                    rendered = self.renderer.render(group, recipients)
                products += map(self._product, group, rendered)
        return products

    def _product(self, row: Message, rendered: Rendered) -> Product:
        messages = {}
        for it in rendered.messages:
            key = (row.key or "").encode() if it.raw_key is None else it.raw_key
            messages[it.topic or self._topic, key] = self._digest(it.body)
        return Product(row.data is not None, messages)


def _apart(
    items: Sequence[Item],
    work: Callable[[Sequence[Item]], Sequence[Made]],
    failed: Callable[[Item, BaseException], Made],
) -> list[Made]:
    """Return a result for each item. If `work` raises, the items are halved until the one at fault is alone."""
    try:
        return list(work(items)) if items else []
    except (Exception, SystemExit) as error:  # users' code
        if is_outage(error):
            raise
        if len(items) == 1:
            return [failed(items[0], error)]
    half = len(items) // 2
    return _apart(items[:half], work, failed) + _apart(items[half:], work, failed)


def _no_key(key: str, error: BaseException) -> None:
    # A bad value, or one that a domain refuses.
    if not isinstance(error, DATABASE_ERRORS) or not (sqlstate(error) or "").startswith(("22", "23")):
        raise error


def _failure(row: Message, error: BaseException) -> Product:
    return Product(row.data is not None, {}, describe(error).partition("\n")[0])
