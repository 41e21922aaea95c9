"""Parsing XML and validating it against an XSD. Nothing reaches the network, and a body can read no file."""

import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ferryman.errors import FerrymanError, Reject, missing_extra
from ferryman.messages import to_bytes

try:
    from lxml import etree as etree
except ImportError:
    raise missing_extra("XML", "xml") from None

XML = "http://www.w3.org/XML/1998/namespace"
XSI = "http://www.w3.org/2001/XMLSchema-instance"
_UNKNOWN_ENTITY = (etree.ErrorTypes.ERR_UNDECLARED_ENTITY, etree.ErrorTypes.WAR_UNDECLARED_ENTITY)
_LISTED = 20
_LARGE = 50_000
_MANY = 1000


class _Parsers(threading.local):
    """Each thread's parsers, since a parser serves one thread at a time.

    Text is decoded already, so its parser ignores the encoding that the text declares.
    """

    def __init__(self) -> None:
        self.of_bytes = new_parser()
        self.of_text = new_parser("utf-8")


def new_parser(encoding: str | None = None) -> Any:
    """Return a parser that loads no external entity or DTD."""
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
    """Return a body's root element. Bytes are read as their BOM or declaration says. Raises `Reject`."""
    try:
        if isinstance(body, str):
            return etree.fromstring(to_bytes(body.lstrip("\ufeff \t\r\n")), _parsers.of_text)
        return etree.fromstring(body.lstrip(), _parsers.of_bytes)
    except etree.XMLSyntaxError as error:
        hint = "; external entities are off" if error.code in _UNKNOWN_ENTITY else ""
        raise Reject(f"the body is not well-formed XML: {error.msg}{hint}") from None


def parse_file(path: str | Path, parser: Any) -> Any:
    """Return the root element of a file of the deployment. Raises `FerrymanError`."""
    try:
        return etree.fromstring(Path(path).read_bytes(), parser, base_url=str(Path(path).absolute()))
    except OSError as error:
        raise FerrymanError(f"{path} cannot be read: {error.strerror}") from None
    except etree.XMLSyntaxError as error:
        raise FerrymanError(f"{path}:{error.lineno}: not well-formed XML: {error.msg}") from None


class _LocalFiles(etree.Resolver):  # type: ignore[misc]
    """Lets an XSD read local files and notes which. Any other address is refused."""

    def __init__(self) -> None:
        self.refused: list[str] = []
        self.read: list[Path] = []

    def resolve(self, url: str, public_id: str, context: Any) -> Any:
        parts = urlsplit(url)
        if parts.scheme in ("", "file") and not parts.netloc:
            self.read += [path for path in (Path(url), Path(unquote(parts.path))) if path.is_file()][:1]
            return None
        self.refused.append(url)
        return self.resolve_string("<refused/>", context)


class Xsd:
    """An XML Schema. It may include and import local files, which `files` lists after its own."""

    def __init__(self, path: str | Path) -> None:
        parser, files = new_parser(), _LocalFiles()
        parser.resolvers.add(files)
        try:
            self._schema = etree.XMLSchema(parse_file(path, parser))
        except etree.XMLSchemaParseError as error:
            if not files.refused:
                raise FerrymanError(f"{path} is not a valid XSD: {error}") from None
        if files.refused:
            raise FerrymanError(f"{path} refers to {files.refused[0]}, which is never fetched; save a copy beside it")
        self.files = [Path(path), *files.read]
        self._lock = threading.Lock()

    def breaches(self, body: str | bytes) -> list[str]:
        """Return how the body breaks the schema, each as `path: reason`. Raises `Reject` if it is not XML."""
        root = parse(body)
        # Each fault's path costs a walk over its siblings. A stream has no paths, so it counts the faults first.
        parser = etree.XMLParser(schema=self._schema)
        if len(body) > _LARGE:
            with self._lock, suppress(etree.XMLSyntaxError):
                etree.fromstring(etree.tostring(root), parser)
        if len(parser.error_log) <= _MANY:
            return [": ".join(_described(root, fault)) for fault in self._faults(root)]
        first = parser.error_log[0]
        for element in root.xpath(f"//*[*[{_MANY}]]"):
            del element[_MANY:]
        first = next((fault for fault in self._faults(root) if fault.message == first.message), first)
        return [f"{': '.join(_described(root, first))} (the first of {len(parser.error_log)})"]

    def _faults(self, root: Any) -> list[Any]:
        with self._lock:
            return [] if self._schema.validate(root) else list(self._schema.error_log)[:_LISTED]


def _described(root: Any, fault: Any) -> tuple[str, str]:
    """Return a fault's path and reason, with names spelt as the document spells them."""
    element, steps = None, []
    for step in (fault.path or "").split("/")[1:]:
        # The validator writes `*` for an element of a default namespace, and then counts all its siblings.
        name, _, number = step.removesuffix("]").partition("[")
        siblings = [root] if element is None else list(element.iterchildren(etree.Element))
        matching = [each for each in siblings if name in ("*", _spelt(each))][int(number or 1) - 1 :]
        if not matching:
            steps.append(step)
            break
        element = matching[0]
        alike = [each for each in siblings if each.tag == element.tag]
        steps.append(_spelt(element) + (f"[{alike.index(element) + 1}]" if len(alike) > 1 else ""))
    scope = root if element is None else element
    declared = sorted(scope.nsmap.items(), key=lambda pair: pair[0] == scope.prefix)  # its own prefix wins
    prefixes = {uri: f"{prefix}:" if prefix else "" for prefix, uri in declared}
    reason = re.sub(r"\{([^{}]+)\}", lambda found: prefixes.get(found[1], found[0]), fault.message.rstrip("."))
    return "/" + "/".join(steps), reason


def _spelt(element: Any) -> str:
    return (f"{element.prefix}:" if element.prefix else "") + str(etree.QName(element).localname)
