"""Which producers and consumers have their bodies framed by a schema registry, and by what contract."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ferryman.config.endpoints import Endpoint
from ferryman.errors import FerrymanError
from ferryman.formats.avro.contract import AvroContract, is_avro_contract
from ferryman.rules.declaration import Rules
from ferryman.rules.endpoints import rules_of

FORMATS = ("avro", "json_schema")


def registry_format(endpoint: Endpoint) -> str | None:
    """Return `avro` or `json_schema` if the endpoint or its `Rules` ask for one. An `.avsc` contract implies Avro."""
    for declared in _declarations(endpoint):
        if (named := (declared.format or "").lower()) in FORMATS:
            return named
        if is_avro_contract(declared.contract):
            return "avro"
    return None


def _declarations(endpoint: Endpoint) -> Iterator[Endpoint | Rules]:
    """Yield the endpoint and then its `Rules`, so that its code is imported only if the endpoint itself is silent."""
    yield endpoint
    yield from rules_of(endpoint)


def is_framed(endpoint: Endpoint) -> bool:
    """Return whether an endpoint uses a schema registry. Its stage reports code that cannot be imported."""
    try:
        return registry_format(endpoint) is not None
    except FerrymanError:
        return False


def contract_path(endpoint: Endpoint) -> Path | None:
    """Return the contract that holds for all of an endpoint's bodies: its own, or that of a producer's `Rules`."""
    rules = rules_of(endpoint) if endpoint.kind == "producer" else []
    return next((Path.cwd() / it for it in (endpoint.contract, *(each.contract for each in rules)) if it), None)


def avro_contract(endpoint: Endpoint) -> AvroContract | None:
    """Return the endpoint's `.avsc` contract, if it has one. A file is read once in a process."""
    path = contract_path(endpoint)
    return _read(path) if is_avro_contract(path) else None


_read = cache(AvroContract)
