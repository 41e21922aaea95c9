"""XML, XSLT and XSD with no way out to the network, and none to files for a body or a stylesheet."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ferryman.errors import FerrymanError, Reject, missing_extra
from ferryman.messages import to_bytes

try:
    from lxml import etree as etree
except ImportError:
    raise missing_extra("XML", "xml") from None

XML = "http://www.w3.org/XML/1998/namespace"
XSI = "http://www.w3.org/2001/XMLSchema-instance"
_XSL = "{http://www.w3.org/1999/XSL/Transform}"
_LARGE = 50_000
_MANY = 1000


class _Parsers(threading.local):
    """A parser serves one thread at a time. Text is decoded already, so what it declares no longer holds."""

    def __init__(self) -> None:
        self.of_bytes = _parser()
        self.of_text = _parser("utf-8")


def _parser(encoding: str | None = None) -> Any:
    return etree.XMLParser(
        encoding=encoding,
        resolve_entities="internal",
        no_network=True,
        load_dtd=False,
        remove_comments=True,
        remove_pis=True,
    )


_parsers = _Parsers()


def parse(body: str | bytes) -> Any:
    """The root element. Bytes are read as their BOM or declaration says. Raises `Reject`."""
    try:
        if isinstance(body, str):
            return etree.fromstring(to_bytes(body.lstrip("\ufeff \t\r\n")), _parsers.of_text)
        return etree.fromstring(body.lstrip(), _parsers.of_bytes)
    except etree.XMLSyntaxError as error:
        hint = "; external entities are off" if "Entity" in error.msg else ""
        raise Reject(f"the body is not well-formed XML: {error.msg}{hint}") from None


def _parse_file(path: str | Path, parser: Any) -> Any:
    try:
        return etree.fromstring(Path(path).read_bytes(), parser, base_url=str(Path(path).absolute()))
    except OSError as error:
        raise FerrymanError(f"{path} cannot be read: {error.strerror}") from None
    except etree.XMLSyntaxError as error:
        raise FerrymanError(f"{path}:{error.lineno}: not well-formed XML: {error.msg}") from None


class Stylesheet:
    """An XSLT 1.0 file. A fault in it raises `FerrymanError`, and one in a body `Reject`."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        root = _parse_file(path, _parser())
        # Access control covers a run, but these two are followed while compiling.
        for link in root.iter(f"{_XSL}include", f"{_XSL}import"):
            raise FerrymanError(
                f"{path}:{link.sourceline}: a stylesheet may not read other files; copy the templates in"
            )
        try:
            self._transform = etree.XSLT(root, access_control=etree.XSLTAccessControl.DENY_ALL)
        except etree.XSLTError as error:
            raise FerrymanError(f"{path} is not an XSLT 1.0 stylesheet: {error}") from None
        self._lock = threading.Lock()
        output = {name: value for each in root.iter(f"{_XSL}output") for name, value in each.items()}
        usual = {"text": "text/plain", "html": "text/html"}.get(output.get("method", ""), "application/xml")
        self.content_type: str = output.get("media-type", usual)

    def __call__(self, body: str | bytes, **parameters: str) -> bytes:
        """The result, written as the stylesheet's `xsl:output` says."""
        return bytes(self._run(body, parameters))

    def text(self, body: str | bytes, **parameters: str) -> str:
        return str(self._run(body, parameters))

    def _run(self, body: str | bytes, parameters: dict[str, str]) -> Any:
        root = parse(body)
        try:
            with self._lock:  # the error log belongs to the stylesheet, not to the call
                return self._transform(root, **{name: etree.XSLT.strparam(text) for name, text in parameters.items()})
        except etree.XSLTError as error:
            raise Reject(f"the stylesheet {self.path} failed: {error}") from None


class _LocalFiles(etree.Resolver):  # type: ignore[misc]
    def __init__(self) -> None:
        self.refused: list[str] = []

    def resolve(self, url: str, public_id: str, context: Any) -> Any:
        parts = urlsplit(url)
        if parts.scheme in ("", "file") and not parts.netloc:
            return None
        self.refused.append(url)
        return self.resolve_string("<refused/>", context)


class Xsd:
    """An XML Schema. It may include and import local files."""

    def __init__(self, path: str | Path) -> None:
        parser, files = _parser(), _LocalFiles()
        parser.resolvers.add(files)
        try:
            self._schema = etree.XMLSchema(_parse_file(path, parser))
        except etree.XMLSchemaParseError as error:
            if not files.refused:
                raise FerrymanError(f"{path} is not a valid XSD: {error}") from None
        if files.refused:
            raise FerrymanError(f"{path} refers to {files.refused[0]}, which is never fetched; save a copy beside it")
        self._lock = threading.Lock()

    def breaches(self, body: str | bytes) -> list[str]:
        """Each as `path: reason`."""
        root = parse(body)
        # Each fault's path costs a walk over its siblings. A stream has no paths, so it counts the faults first.
        parser = etree.XMLParser(schema=self._schema)
        if len(body) > _LARGE:
            with self._lock, suppress(etree.XMLSyntaxError):
                etree.fromstring(etree.tostring(root), parser)
        if len(parser.error_log) <= _MANY:
            return [f"{path}: {reason}" for path, reason in self._faults(root)]
        first = parser.error_log[0].message.rstrip(".")
        for element in root.xpath(f"//*[*[{_MANY}]]"):
            del element[_MANY:]
        path = next((path for path, reason in self._faults(root) if reason == first), "/")
        return [f"{path}: {first} (the first of {len(parser.error_log)})"]

    def _faults(self, root: Any) -> list[tuple[str, str]]:
        with self._lock:
            faults = [] if self._schema.validate(root) else list(self._schema.error_log)[:100]
        return [(_named(root, fault.path), fault.message.rstrip(".")) for fault in faults]


def _named(root: Any, path: str | None) -> str:
    """The validator spells an element of a default namespace as `*`."""
    if not path or "*" not in path or ":" in path:
        return path or "/"
    steps = []
    for found in root.xpath(path)[:1]:
        for element in (found, *found.iterancestors()):
            before = sum(1 for _ in element.itersiblings(element.tag, preceding=True))
            alone = not before and next(element.itersiblings(element.tag), None) is None
            steps.append(etree.QName(element).localname + ("" if alone else f"[{before + 1}]"))
    return "/" + "/".join(reversed(steps))
