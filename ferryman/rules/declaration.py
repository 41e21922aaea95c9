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
    """Converts by the file at `path`, both ways. Nothing is opened before the first message.

    `format` is "json" by default, and "xml" with `xslt`. `contract` names an XSD or a JSON Schema.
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
        """Serialize a list of `Change`, or apply a list of `Incoming`."""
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
