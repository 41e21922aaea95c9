"""Contracts: the XSD, JSON Schema or Avro schema that a body must satisfy."""

from pathlib import Path
from typing import Protocol

from ferryman.errors import FerrymanError, Reject

_SHOWN = 5


class _Schema(Protocol):
    files: list[Path]

    def breaches(self, body: str | bytes) -> list[str]: ...


class Contract:
    """An XSD, a JSON Schema or an Avro schema, as the file's name says. A fault in the file raises `FerrymanError`.

    Args:
        path: An `.xsd`, `.json` or `.avsc` file.

    Attributes:
        files: That file, and those that it refers to.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = path
        schema: _Schema
        suffix = Path(path).suffix.lower()
        if suffix == ".xsd":
            from ferryman.formats.safe_xml import Xsd

            self.format, schema = "xml", Xsd(path)
        elif suffix == ".json":
            from ferryman.formats.json_schema import JsonSchema

            self.format, schema = "json", JsonSchema(path)
        elif suffix == ".avsc":
            from ferryman.formats.avro.contract import AvroContract

            self.format, schema = "avro", AvroContract(path)
        else:
            raise FerrymanError(f"the contract {path} must be an .xsd, a .json or an .avsc file")
        self.breaches, self.files = schema.breaches, schema.files

    def check(self, body: str | bytes | None) -> None:
        """Raise `Reject`, with the path and the reason, if a body breaks the contract. A tombstone never does."""
        if body is not None and (breaches := self.breaches(body)):
            more = "; and more" if len(breaches) > _SHOWN else ""
            raise Reject(f"the body breaks the contract {self.path}: {'; '.join(breaches[:_SHOWN])}{more}")
