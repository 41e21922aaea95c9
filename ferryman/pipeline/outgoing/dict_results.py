"""Lets a serializer return a dict where a schema says how to encode it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ferryman import exact_json
from ferryman.formats.avro.reading import double
from ferryman.messages import Outgoing, batch, takes_batch


def returning_json(serializer: Callable[..., Any]) -> Callable[..., Any]:
    """Return a serializer that gives JSON wherever this one gives a dict, or an `Outgoing` with a dict or a list."""

    def converted(given: Any) -> Any:
        return _result(serializer(given))

    return batch(converted) if takes_batch(serializer) else converted


def as_json(value: Any) -> bytes:
    """Return a value as JSON, with bytes and the floats that JSON lacks spelt as PostgreSQL spells them."""
    return exact_json.encode(_spelt(value))


def _result(result: Any) -> Any:
    """Return a serializer's result with each dict in it turned into JSON."""
    if isinstance(result, list | tuple):
        return [_result(each) for each in result]
    if isinstance(result, Outgoing) and isinstance(result.body, Mapping | list):
        return replace(result, body=as_json(result.body))
    return as_json(result) if isinstance(result, Mapping) else result


def _spelt(value: Any) -> Any:
    """Return a value with its bytes and non-finite floats replaced by text."""
    if isinstance(value, Mapping):
        return {name: _spelt(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_spelt(each) for each in value]
    if isinstance(value, bytes | bytearray | memoryview):
        return f"\\x{value.hex()}"
    return double(value) if isinstance(value, float) else value
