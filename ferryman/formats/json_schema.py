"""A JSON Schema as a contract. Numbers are compared exactly, and references lead only to local files."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import UUID

import jsonschema_rs
from jsonschema_rs import ValidationError, ValidationErrorKind

from ferryman import exact_json
from ferryman.errors import FerrymanError, Reject

_DRAFT = re.compile(r"https?://json-schema\.org/(?:(draft-0[0-7])|(draft/(?:2019-09|2020-12)))/schema#?")
_UNCHECKED_FORMATS = (
    *("duration", "hostname", "idn-hostname", "json-pointer", "relative-json-pointer"),
    *("iri", "iri-reference", "uri", "uri-reference", "uri-template"),
)


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            return parse(text.upper()) is not None
        except ValueError:
            return False

    return check


_FORMATS: dict[str, Callable[[str], bool]] = {
    **dict.fromkeys(_UNCHECKED_FORMATS, lambda text: True),
    **dict.fromkeys(("email", "idn-email"), lambda text: "@" in text),
    "date-time": _parses(lambda text: datetime.fromisoformat(text).tzinfo),
    "time": _parses(lambda text: time.fromisoformat(text) if re.match(r"\d\d:\d\d:\d\d", text) else None),
    "uuid": _parses(lambda text: str(UUID(text)).upper() == text or None),
}


class JsonSchema:
    """A JSON Schema file, with the files that it refers to. A fault in any of them raises `FerrymanError`.

    Args:
        path: The file. It is read as draft 2020-12 unless its `$schema` names another.

    Attributes:
        files: Every file that was read.
    """

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        self.files: list[Path] = []
        self._faults: list[str] = []
        self._schema = schema = self._read(self._path)
        self._id = str(schema.get("$id", schema.get("id", ""))).partition("#")[0] if isinstance(schema, dict) else ""
        if self._id and not urlsplit(self._id).netloc:
            # No file name can be resolved against an id such as urn:shop:order, so the file's address replaces it.
            schema = {name: value for name, value in schema.items() if name not in ("$id", "id")}
        try:
            self._validator = jsonschema_rs.validator_for(
                schema,
                formats=_FORMATS,
                validate_formats=True,
                retriever=self._retrieve,
                base_uri=self._path.absolute().as_uri(),
            )
        except ValidationError as error:
            cause = self._faults[0] if self._faults else f"is not a valid JSON Schema: {_described(error)}"
            raise FerrymanError(f"{path} {cause}") from None

    def breaches(self, body: str | bytes) -> list[str]:
        """Return how the body breaks the schema, each as `path: reason`. Raises `Reject` if it is not JSON."""
        return [_described(error) for error in islice(self._validator.iter_errors(exact_json.parse(body)), 100)]

    def _retrieve(self, uri: str) -> Any:
        """Return a schema that is referred to. The contract's folder stands for the folder of its `$id`."""
        if uri == self._id:
            return self._schema
        local = uri.removeprefix(self._id.rpartition("/")[0] + "/") if urlsplit(self._id).netloc else uri
        address = urlsplit(local)
        try:
            if address.netloc or address.scheme not in ("", "file"):
                raise FerrymanError("it is never fetched; save a copy beside the contract")
            return self._read(self._path.parent / unquote(address.path))
        except FerrymanError as error:
            self._faults.append(f"refers to {uri}: {error}")  # the validator does not pass the exception on
            raise

    def _read(self, path: Path) -> Any:
        try:
            schema = exact_json.parse(path.read_bytes(), subject=str(path))
        except OSError as error:
            raise FerrymanError(f"{path} cannot be read: {error.strerror}") from None
        except Reject as error:
            raise FerrymanError(str(error)) from None
        if not isinstance(schema, dict | bool):
            raise FerrymanError(f"{path} is not a JSON Schema: it must hold an object")
        self.files.append(path)
        if isinstance(schema, dict) and (draft := _DRAFT.fullmatch(str(schema.pop("$schema", "")))):
            if draft[1] and draft[1] < "draft-04":
                raise FerrymanError(f"{path} is of {draft[1]}, which is not supported; convert it to draft-04 or later")
            schema["$schema"] = f"http{'' if draft[1] else 's'}://json-schema.org/{draft[1] or draft[2]}/schema"
        return schema


def _causes(error: ValidationError) -> Iterator[ValidationError]:
    yield error
    if isinstance(error.kind, ValidationErrorKind.AnyOf | ValidationErrorKind.OneOfNotValid):
        for alternative in error.kind.context:
            for each in alternative:
                yield from _causes(each)


def _described(error: ValidationError) -> str:
    """Return `path: reason`. Of several alternatives, the one that got furthest into the body explains it best."""
    cause = max(_causes(error), key=lambda each: len(each.instance_path))
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in cause.instance_path)
    message = cause.message
    return f"${path}: {message if len(message) <= 300 else f'{message[:150]} ... {message[-150:]}'}"
