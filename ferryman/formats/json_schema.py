"""A JSON Schema as a contract: numbers exact, references to local files only."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import jsonschema
from jsonschema_specifications import REGISTRY
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from ferryman.errors import FerrymanError, Reject
from ferryman.formats import exact_json


class JsonSchema:
    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        schema = _read(self._path)
        draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            draft.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise FerrymanError(f"{path} is not a valid JSON Schema: {error.json_path}: {error.message}") from None
        root = Resource.from_contents(schema, DRAFT202012)
        # Relative references resolve against the schema's own id, so its folder stands for that address.
        self._base = (root.id() or "").rpartition("/")[0]
        registry = REGISTRY.combine(Registry(retrieve=cache(self._retrieve)))  # type: ignore[call-arg]
        self._follow(root, registry.resolver_with_root(root), set())
        formats = jsonschema.FormatChecker()
        formats.checks("date-time", ValueError)(_is_instant)
        exact = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
            draft, {"multipleOf": _multiple_of}, type_checker=draft.TYPE_CHECKER.redefine("integer", _is_integer)
        )
        self._validator = exact(schema, registry=registry, format_checker=formats)

    def breaches(self, body: str | bytes) -> list[str]:
        """Each as `path: reason`."""
        try:
            errors = list(islice(self._validator.iter_errors(exact_json.parse(body)), 100))
        except RecursionError:
            raise Reject("the body is nested too deeply") from None
        best = (jsonschema.exceptions.best_match([error]) for error in errors)
        return [f"{error.json_path}: {_plain(error)}" for error in best]

    def _retrieve(self, uri: str) -> Resource[Any]:
        local = uri.removeprefix(self._base + "/") if self._base else uri
        if urlsplit(local).scheme or urlsplit(local).netloc:
            raise FerrymanError("it is never fetched; save a copy beside the contract")
        return Resource.from_contents(_read(self._path.parent / unquote(local)), DRAFT202012)

    def _follow(self, resource: Resource[Any], resolver: Any, seen: set[int]) -> None:
        """Resolve every reference now, so that a broken one is not blamed on a message."""
        if id(resource.contents) in seen or not isinstance(resource.contents, dict):
            return
        seen.add(id(resource.contents))
        if isinstance(target := resource.contents.get("$ref"), str):
            try:
                found = resolver.lookup(target)
            except Unresolvable as error:
                cause: BaseException | None = error
                while cause and not isinstance(cause, FerrymanError):
                    cause = cause.__cause__
                raise FerrymanError(f"{self._path} refers to {target}: {cause or 'there is no such part'}") from None
            self._follow(DRAFT202012.create_resource(found.contents), found.resolver, seen)
        for part in resource.subresources():
            self._follow(part, resolver.in_subresource(part), seen)


def _read(path: Path) -> Any:
    try:
        schema = exact_json.parse(path.read_bytes())
    except OSError as error:
        raise FerrymanError(f"{path} cannot be read: {error.strerror}") from None
    except Reject as error:
        raise FerrymanError(str(error).replace("the body", str(path))) from None
    if not isinstance(schema, dict | bool):
        raise FerrymanError(f"{path} is not a JSON Schema: it must hold an object")
    return schema


def _plain(error: Any) -> str:
    message: str = error.message
    if isinstance(error.instance, Decimal):
        message = message.replace(repr(error.instance), str(error.instance))
    return message if len(message) <= 300 else f"{message[:150]} ... {message[-150:]}"


def _is_instant(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None


def _is_integer(checker: object, value: object) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral_value())


def _multiple_of(validator: Any, step: Any, value: Any, schema: object) -> Iterator[Any]:
    if validator.is_type(value, "number") and (
        abs(Decimal(value).adjusted()) > 1000 or Fraction(value) % Fraction(step)
    ):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")
