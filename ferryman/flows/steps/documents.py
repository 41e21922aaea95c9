"""The steps that check, convert and build documents: `validate`, `xslt`, `export` and `apply`."""

from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ferryman import exact_json
from ferryman.config.sources import Columns, names
from ferryman.echo import suppress
from ferryman.errors import Reject, Wait
from ferryman.flows import text
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.flows.steps import StepContext
from ferryman.formats.contracts import Contract
from ferryman.rules import Rules
from ferryman.rules import export as exporting
from ferryman.rules.converter import Converter, RulesInput
from ferryman.rules.endpoints import producers_of
from ferryman.rules.statements import Effect
from ferryman.store.connection.link import current_link

if TYPE_CHECKING:
    from ferryman.formats.xslt import Stylesheet

# A definition's files never change, so their paths are enough to remember them by.
_contract = lru_cache(256)(Contract)


@lru_cache(256)
def _stylesheet(path: Path) -> "Stylesheet":
    from ferryman.formats.xslt import Stylesheet

    return Stylesheet(path)


def validate(step: Step, /, document: Any, schema: Path) -> Ok | Fail:
    """Check a document against an XSD or a JSON Schema, and fail with the code `invalid` if it does not fit."""
    contract = _contract(schema)
    if contract.format == "json" and not isinstance(document, str | bytes):
        document = exact_json.encode(text.with_strings(document))
    try:
        contract.check(text.document(document))
    except Reject as error:
        return Fail(str(error), "invalid")
    return Ok()


def xslt(step: Step, /, document: Any, stylesheet: Path, params: Mapping[str, Any] | None = None) -> Ok | Fail:
    """Transform a document, and return the output, encoded as the stylesheet's `xsl:output` says."""
    parameters = {name: as_text(value) for name, value in (params or {}).items()}
    try:
        sheet = _stylesheet(stylesheet)
        return Ok(text.marked(sheet(text.document(document), **parameters), sheet.encoding.lower()))
    except Reject as error:
        return Fail(str(error), "invalid")


def export(
    step: Step, /, rules: Path, key: Any, format: str | None = None, fields: Columns = (), groups: Columns = ()
) -> Ok | Fail:
    """Return the body that the conversion rules make of one row and its child rows."""
    try:
        key = text.with_strings(key)
        return Ok(text.marked(exporting.export(rules, key, format=format, fields=names(fields), groups=names(groups))))
    except Reject as error:
        return Fail(str(error), "rejected")


@lru_cache(256)
def _converter(rules: Path, format: str) -> Converter:
    return Converter(Rules(rules, format=format))


def apply(
    step: Step, context: StepContext, /, rules: Path, document: Any, format: str | None = None, key: Any = None
) -> Ok | Fail:
    """Write a document into tables by conversion rules, and return how many rows were written in each way.

    Args:
        step: The step.
        context: The deployment. Its producers that use the same rules do not send these writes back.
        rules: The rules file.
        document: XML or JSON, or a mapping or list, which is taken as JSON.
        format: By default `xml` if the document starts with `<`, and otherwise `json`.
        key: The message's key, for rules that read a value from it.
    """
    if isinstance(document, Mapping | list):
        document = exact_json.encode(text.with_strings(document))
    body = text.document(document)
    start = body[:400] if isinstance(body, str) else body[:400].decode("ascii", "ignore")
    converter = _converter(rules, format or ("xml" if start.lstrip("\0\ufeff \t\r\n").startswith("<") else "json"))
    settings, effects = context.settings, list[Effect]()
    echoes = producers_of(settings.producers, [Path(settings.flows or "", context.written["rules"])])
    try:
        with suppress(*echoes) if echoes and converter.spec.rule.suppress else nullcontext():
            converter.apply([RulesInput(None if key is None else as_text(key), body)], current_link(), effects)
    except Wait as wait:
        return Fail(str(wait), "missing")
    counts = Counter(effect.action for effect in effects)
    return Ok({"inserted": counts["insert"], "updated": counts["update"], "deleted": counts["delete"]})
