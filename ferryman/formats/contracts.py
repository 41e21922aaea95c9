"""A contract: the XSD or JSON Schema that a body must keep."""

from pathlib import Path

from ferryman.errors import FerrymanError, Reject

_SHOWN = 5


class Contract:
    """The kind follows from the file's name. A fault in the file raises `FerrymanError`."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        suffix = Path(path).suffix.lower()
        if suffix == ".xsd":
            from ferryman.formats.safe_xml import Xsd

            self.format, self.breaches = "xml", Xsd(path).breaches
        elif suffix == ".json":
            from ferryman.formats.json_schema import JsonSchema

            self.format, self.breaches = "json", JsonSchema(path).breaches
        else:
            raise FerrymanError(f"the contract {path} must be an .xsd or a .json file")

    def check(self, body: str | bytes | None) -> None:
        """Raises `Reject`, with the path and the reason. A tombstone keeps every contract."""
        if body is not None and (breaches := self.breaches(body)):
            more = "; and more" if len(breaches) > _SHOWN else ""
            raise Reject(f"the body breaks the contract {self.path}: {'; '.join(breaches[:_SHOWN])}{more}")
