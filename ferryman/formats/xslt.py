"""XSLT 1.0 stylesheets. One can read the files that it names in its own folder, and nothing else."""

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ferryman.errors import FerrymanError, Reject
from ferryman.formats.safe_xml import etree, new_parser, parse, parse_file

_XSL = "{http://www.w3.org/1999/XSL/Transform}"
_DOCUMENT_CALL = re.compile(r"""\bdocument\s*\(\s*(["'])([^"']+)\1""")
_CALL = re.compile(r"(?<![\w:.$@-])(?:([A-Za-z_][\w.-]*):)?([a-z][A-Za-z-]*)\s*\(")
_LATER_NAMESPACES = ("http://www.w3.org/2005/xpath-functions", "http://www.w3.org/2001/XMLSchema")
_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")

# fmt: off
_ELEMENTS = {
    "apply-imports", "apply-templates", "attribute", "attribute-set", "call-template", "choose", "comment", "copy",
    "copy-of", "decimal-format", "element", "fallback", "for-each", "if", "import", "include", "key", "message",
    "namespace-alias", "number", "otherwise", "output", "param", "preserve-space", "processing-instruction", "sort",
    "strip-space", "stylesheet", "template", "text", "transform", "value-of", "variable", "when", "with-param",
}
_FUNCTIONS = {
    "boolean", "ceiling", "concat", "contains", "count", "current", "document", "element-available", "false", "floor",
    "format-number", "function-available", "generate-id", "id", "key", "lang", "last", "local-name", "name",
    "namespace-uri", "normalize-space", "not", "number", "position", "round", "starts-with", "string", "string-length",
    "substring", "substring-after", "substring-before", "sum", "system-property", "translate", "true",
    "unparsed-entity-uri",
    # Node tests and operators are followed by a parenthesis too.
    "comment", "node", "processing-instruction", "text", "and", "or", "div", "mod",
}
_LATER_ATTRIBUTES = {
    "separator", "tunnel", "xpath-default-namespace", "use-when", "expand-text", "use-character-maps", "collation",
    "default-collation",
}
_SELECTS_ONLY_LATER = {"attribute", "comment", "copy", "message", "number", "processing-instruction"}
# fmt: on


class Stylesheet:
    """An XSLT 1.0 file. A fault in it raises `FerrymanError`, and one in a body `Reject`.

    Args:
        path: The file. What it includes, imports or names in `document()` is read now, and never again.

    Attributes:
        files: Every file that was read.
        warnings: What may make its result wrong, although it runs.
        parameters: The names of its top-level `xsl:param` elements.
        content_type: That of its result, as `xsl:output` says.
        encoding: That of its result.
        is_text: Whether its output method is `text`.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self._folder = _Folder(Path(path).absolute().parent)
        self._parser = new_parser()
        self._parser.resolvers.add(self._folder)
        self._modules: list[Any] = []
        root = self._load(Path(path), ())
        self.files = list(self._folder.contents)
        access = etree.XSLTAccessControl(read_network=False, write_network=False, write_file=False, create_dir=False)
        try:
            self._transform = etree.XSLT(root, access_control=access)
        except (etree.XSLTError, Reject) as error:
            raise FerrymanError(f"{path} is not an XSLT 1.0 stylesheet: {error}") from None
        self._lock = threading.Lock()
        self.parameters = {each.get("name") for module in self._modules for each in module.findall(f"{_XSL}param")}
        output = dict(pair for module in self._modules for it in module.findall(f"{_XSL}output") for pair in it.items())
        usual = {"text": "text/plain", "html": "text/html"}.get(output.get("method", ""), "application/xml")
        self.content_type: str = output.get("media-type", usual)
        self.encoding: str = output.get("encoding", "UTF-8")
        self.is_text: bool = output.get("method") == "text"

    def __call__(self, body: str | bytes, /, **parameters: str) -> bytes:
        """Return the result, written as the stylesheet's `xsl:output` says."""
        return bytes(self._run(body, parameters))

    def text(self, body: str | bytes, /, **parameters: str) -> str:
        """Return the result as decoded text."""
        return str(self._run(body, parameters))

    def _run(self, body: str | bytes, parameters: dict[str, str]) -> Any:
        root = parse(body)
        try:
            with self._lock:  # the error log belongs to the stylesheet, not to the call
                return self._transform(root, **{name: etree.XSLT.strparam(text) for name, text in parameters.items()})
        except (etree.XSLTError, Reject) as error:
            raise Reject(f"the stylesheet {self.path} failed: {error}") from None

    def _load(self, path: Path, chain: tuple[Path, ...]) -> Any:
        """Read one module and the files that it names. A module is listed after those that it imports."""
        root = parse_file(path, self._parser)
        self._folder.keep(path)
        chain = (*chain, path.resolve())
        for element in root.iter(etree.Element):
            place = f"{path}:{element.sourceline}"
            for feature in _later_features(element):
                raise FerrymanError(f"{place}: {feature} is not part of XSLT 1.0; rewrite it, as no later version runs")
            if element.tag in (f"{_XSL}include", f"{_XSL}import"):
                href = element.get("href", "")
                if (linked := self._folder.find(href, path)) is None:
                    raise FerrymanError(f"{place}: {href} is outside the stylesheet's folder; copy it in")
                if linked.resolve() in chain:
                    raise FerrymanError(f"{place}: {href} includes itself")
                if _normal(linked) not in self._folder.contents:
                    self._load(linked, chain)
            for _, href in (call for text in _expressions(element) for call in _DOCUMENT_CALL.findall(text)):
                if (linked := self._folder.find(href, path)) and linked.is_file():
                    self._folder.keep(linked)
                else:
                    self.warnings.append(f"{place}: document() cannot read {href}; put it in the stylesheet's folder")
        if (version := root.get(f"{_XSL}version") or root.get("version", "1")).strip()[:1] != "1":
            self.warnings.append(
                f"{path} says version {version}, but runs as XSLT 1.0, where xsl:value-of gives only the first of "
                'several nodes; make sure that it does not rely on more, and write version="1.0"'
            )
        self._modules.append(root)
        return root


class _Folder(etree.Resolver):  # type: ignore[misc]
    """Serves a stylesheet the files that were kept for it, and refuses every other address."""

    def __init__(self, home: Path) -> None:
        self._home = home.resolve()
        self.contents: dict[Path, bytes] = {}

    def find(self, href: str, origin: Path) -> Path | None:
        """Return the file that a link in the file `origin` names, unless it is outside the folder."""
        address = urlsplit(href)
        path = origin.parent / unquote(address.path)
        is_local = address.scheme in ("", "file") and not address.netloc
        return path if is_local and path.resolve().is_relative_to(self._home) else None

    def keep(self, path: Path) -> None:
        self.contents[_normal(path)] = path.read_bytes()

    def resolve(self, url: str, public_id: str, context: Any) -> Any:
        for name in (url, unquote(urlsplit(url).path)):
            if (content := self.contents.get(_normal(Path(name)))) is not None:
                return self.resolve_string(content, context, base_url=url)
        raise Reject(f"reading {url} is denied; name a file of the stylesheet's folder, as in document('codes.xml')")


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _expressions(element: Any) -> Iterator[str]:
    """Yield the XPath expressions in an element's attributes."""
    for name, value in element.items():
        if element.tag.startswith(_XSL) and name in ("select", "test", "match", "use", "value", "count", "from"):
            yield value
        elif _is_executed(element):
            yield from re.findall(r"\{([^{}]*)\}", value.replace("{{", ""))


def _is_executed(element: Any) -> bool:
    """Return False for data at the top of a stylesheet, such as a table of codes for `document('')`."""
    root, *path = reversed([element, *element.iterancestors()])
    return not root.tag.startswith(_XSL) or (bool(path) and path[0].tag.startswith(_XSL))


def _later_features(element: Any) -> Iterator[str]:
    """Yield what an element uses of XSLT 2.0 or 3.0. The processor passes over most of that without a word."""
    guards = " ".join(each.get("test", "") for each in (element, *element.iterancestors()))
    if re.search(r"(function|element)-available|system-property", guards):
        return  # it is written for several versions
    is_instruction, name = element.tag.startswith(_XSL), element.tag.removeprefix(_XSL)
    if is_instruction and name not in _ELEMENTS and element.find(f"{_XSL}fallback") is None:
        yield f"xsl:{name}"
    for key, value in element.items():
        if (is_instruction or key.startswith(_XSL)) and key.removeprefix(_XSL) in _LATER_ATTRIBUTES:
            yield f"{key.removeprefix(_XSL)}="
        elif is_instruction and key == "select" and name in _SELECTS_ONLY_LATER:
            yield f"select= on xsl:{name}"
        elif is_instruction and key == "mode" and re.search(r"#|\S\s+\S", value):
            yield f'mode="{value}"'
    for text in _expressions(element):
        for prefix, call in _CALL.findall(_LITERAL.sub("''", text)):
            if element.nsmap.get(prefix, "").startswith(_LATER_NAMESPACES) if prefix else call not in _FUNCTIONS:
                yield f"{prefix}:{call}()".removeprefix(":")
