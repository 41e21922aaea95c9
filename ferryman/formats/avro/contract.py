"""An `.avsc` file as a contract."""

from functools import cached_property
from pathlib import Path

import msgspec

from ferryman import exact_json
from ferryman.errors import FerrymanError
from ferryman.formats.avro import schemas
from ferryman.formats.avro.writing import AvroWriter, Leniency
from ferryman.formats.plan import Misfit


class AvroContract:
    """The schema in a file. A fault in the file raises `FerrymanError`.

    Attributes:
        text: The schema without white space, as it is registered.
        schema: The parsed schema.
    """

    def __init__(self, path: str | Path) -> None:
        library = schemas.fastavro()
        self.path = Path(path)
        self.files = [self.path]
        try:
            text = Path(path).read_text("utf-8-sig")
            self.schema = schemas.parse(text)
            self.text = exact_json.encode(exact_json.parse(text)).decode()
            library.parse_schema(msgspec.json.decode(text))
        except OSError as error:
            raise FerrymanError(f"{path} cannot be read: {error.strerror}") from None
        except (FerrymanError, ValueError, library.schema.SchemaParseException) as error:
            raise FerrymanError(f"{path} is not a valid Avro schema: {error}") from None

    def breaches(self, body: str | bytes) -> list[str]:
        """Return the first value of a JSON body that the schema cannot hold, if there is one."""
        try:
            self._writer(exact_json.parse(body))
        except Misfit as error:
            return [str(error)]
        return []

    @cached_property
    def _writer(self) -> AvroWriter:
        return AvroWriter(self.schema, Leniency(any_as_text=True))


def is_avro_contract(path: str | Path | None) -> bool:
    """Return whether a `contract=` names an Avro schema."""
    return Path(path or "").suffix.lower() == ".avsc"
