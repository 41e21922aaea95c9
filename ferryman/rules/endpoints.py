"""The rules, stylesheets and contracts that producers and consumers name, each read once in a process."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.sources import names
from ferryman.errors import FerrymanError
from ferryman.formats.avro.contract import is_avro_contract
from ferryman.formats.wire_body import WireBody
from ferryman.rules.converter import Converter
from ferryman.rules.declaration import Rules
from ferryman.store.capture.documents import Shape

File = str | Path | None


def rules_of(endpoint: Endpoint) -> list[Rules]:
    """Return every rules file that a producer or consumer names, as `rules=` or in place of a function."""
    codes = [endpoint.serializer] if isinstance(endpoint, Producer) else []
    if isinstance(endpoint, Consumer):
        codes = [endpoint.handler, *endpoint.handlers.values()]
    found = [code for code in map(find, codes) if isinstance(code, Rules)]
    return [Rules(endpoint.rules), *found] if endpoint.rules else found


def producers_of(producers: Iterable[Producer], files: Iterable[str | Path]) -> list[str]:
    """Return the names of the producers that use one of these rules files, and so would echo what the files write."""
    wanted = {os.path.normpath(Path.cwd() / file) for file in files}
    return [producer.name for producer in producers if wanted and _file_of(producer) in wanted]


def _file_of(producer: Producer) -> str | None:
    try:
        rules = rules_of(producer)
    except FerrymanError:
        return None  # its own lanes report that, and it must not stop a consumer
    return os.path.normpath(Path.cwd() / rules[0].path) if rules else None


def format_of(endpoint: Endpoint) -> str:
    """Return an endpoint's format. A stylesheet works on XML, so it changes the default from JSON to XML."""
    return "xml" if endpoint.xslt and endpoint.format.lower() == "json" else endpoint.format


def converter_of(endpoint: Endpoint, rules: Rules) -> Converter:
    """Return the converter for some rules, with the options that they leave out taken from the endpoint.

    The endpoint's own contract is not passed on. It holds for all the endpoint's bodies, and is checked separately.
    """
    source = None
    if isinstance(endpoint, Producer) and endpoint.captures:
        source = endpoint.source.shape(endpoint.key) if endpoint.source else Shape("", names(endpoint.key))
    format = rules.format or ("xml" if rules.xslt else format_of(endpoint))
    xslt, spells_nulls = rules.xslt or endpoint.xslt, endpoint.envelope is not None
    return _converter(Path.cwd(), rules.path, format, xslt, rules.contract, source, spells_nulls)


def envelope_of(endpoint: Endpoint) -> WireBody:
    """Return its stylesheet and contract. An Avro contract is left out, because encoding by it is the check."""
    return _envelope(Path.cwd(), endpoint.xslt, None if is_avro_contract(endpoint.contract) else endpoint.contract)


@cache
def _converter(
    folder: Path, path: str | Path, format: str, xslt: File, contract: File, source: Shape | None, spells_nulls: bool
) -> Converter:
    return Converter(Rules(path, format=format, xslt=xslt, contract=contract), source, spells_nulls=spells_nulls)


@cache
def _envelope(folder: Path, xslt: File, contract: File) -> WireBody:
    return WireBody(xslt, contract)
