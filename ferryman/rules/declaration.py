"""`Rules`: a rules file, standing where a serializer or a handler does."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ferryman.messages import Change, Incoming
from ferryman.store.connection.link import current_link

if TYPE_CHECKING:
    from ferryman.rules.converter import Converter


class Rules:
    """Converts between tables and messages by a rules file. Use it in place of a serializer or a handler.

    The file is not opened before the first message. An option that is left out is taken from the producer or consumer.

    Args:
        path: The rules file, relative to the working directory.
        format: The format of the bodies. By default it is "json", or "xml" if there is an `xslt`.
        xslt: An XSLT 1.0 file that transforms each body after the rules have written it, or before they read it.
        contract: An XSD, a JSON Schema or an Avro schema that each body on the wire must satisfy.
    """

    takes_batch = True

    def __init__(
        self,
        path: str | Path,
        *,
        format: str | None = None,
        xslt: str | Path | None = None,
        contract: str | Path | None = None,
    ) -> None:
        self.path, self.format, self.xslt, self.contract = path, format, xslt, contract

    def __repr__(self) -> str:
        return f"Rules({str(self.path)!r})"

    def __call__(self, items: Sequence[Change] | Sequence[Incoming]) -> Any:
        """Serialize a batch of changes, or apply a batch of incoming messages in one transaction.

        Args:
            items: Either `Change`s, for each of which an `Outgoing` is returned, or `Incoming` messages.
        """
        changes = [item for item in items if isinstance(item, Change)]
        link = current_link()
        if len(changes) == len(items):
            return self._converter.serialize(changes, link)
        from ferryman.rules.converter import RulesInput

        with link.atomic():
            return self._converter.apply([RulesInput.of(item) for item in items if isinstance(item, Incoming)], link)

    @cached_property
    def _converter(self) -> "Converter":
        from ferryman.rules.converter import Converter

        return Converter(self)
