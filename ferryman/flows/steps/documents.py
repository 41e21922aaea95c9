"""The steps that check, convert and build documents: `validate`, `xslt` and `export`."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ferryman import exact_json
from ferryman.config.sources import Columns, names
from ferryman.errors import Reject
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.formats.contracts import Contract
from ferryman.rules import export as exporting

if TYPE_CHECKING:
    from ferryman.formats.xslt import Stylesheet

# A definition's files never change, so their paths are enough to remember them by.
_contract = lru_cache(256)(Contract)


@lru_cache(256)
def _stylesheet(path: Path) -> "Stylesheet":
    from ferryman.formats.xslt import Stylesheet

    return Stylesheet(path)


def validate(step: Step, /, document: Any, schema: Path) -> Ok | Fail:
    contract = _contract(schema)
    if contract.format == "json" and not isinstance(document, str | bytes):
        document = exact_json.encode(document)
    try:
        contract.check(_body(document))
    except Reject as error:
        return Fail(str(error), "invalid")
    return Ok()


def xslt(step: Step, /, document: Any, stylesheet: Path, params: Mapping[str, Any] | None = None) -> Ok | Fail:
    """Bytes, written as the stylesheet's `xsl:output` says."""
    parameters = {name: as_text(value) for name, value in (params or {}).items()}
    try:
        return Ok(_stylesheet(stylesheet)(_body(document), **parameters))
    except Reject as error:
        return Fail(str(error), "invalid")


def export(
    step: Step, /, rules: Path, key: Any, format: str | None = None, fields: Columns = (), groups: Columns = ()
) -> Ok | Fail:
    """The body that the conversion rules make of one row and its tree."""
    try:
        return Ok(exporting.export(rules, key, format=format, fields=names(fields), groups=names(groups)))
    except Reject as error:
        return Fail(str(error), "rejected")


def _body(document: Any) -> str | bytes:
    if not isinstance(document, str | bytes):
        raise Reject(f"document: must be text or bytes, not {type(document).__name__}")
    return document
