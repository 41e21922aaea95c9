"""The `extract` step: values from an XML document, by XPath 1.0."""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from ferryman.errors import Reject, suggestion
from ferryman.flows import text
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.formats.safe_xml import etree, parse

_OPTIONS = ("path", "all", "optional", "values")


class _Mismatch(Exception):
    """The document does not have what a value asks for. The arguments are those of a `Fail`."""


def extract(
    step: Step,
    /,
    document: Any,
    values: Mapping[str, Any],
    namespaces: Mapping[str, str] | None = None,
    params: Mapping[str, Any] | None = None,
) -> Ok | Fail:
    """Return a mapping with one entry for each of `values`.

    Args:
        step: The step.
        document: The XML.
        values: For each name an XPath, or a mapping of `path` and any of `all`, `optional` and nested `values`.
        namespaces: The paths' prefixes. Those of the document's root element need not be given.
        params: The values of the paths' `$variables`.
    """
    try:
        root = parse(text.document(document))
    except Reject as error:
        return Fail(str(error), "invalid")
    prefixes = {prefix: uri for prefix, uri in root.nsmap.items() if prefix} | dict(namespaces or {})
    variables = {name: as_text(value) for name, value in (params or {}).items()}
    try:
        return Ok(_XPathReader(prefixes, variables, root.nsmap.get(None)).values(root, values))
    except _Mismatch as unfit:
        return Fail(*unfit.args)


def faults(values: Any, at: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the way to each mistake in a step's `values:`, and what it is."""
    if not isinstance(values, Mapping) or not values:
        yield at, "values: must map names to XPaths"
        return
    for name, value in values.items():
        wanted, here = _wanted(value), (*at, name)
        for option in wanted.keys() - _OPTIONS:
            yield here, f'a value takes no "{option}"{suggestion(option, _OPTIONS)}'
        if not all(isinstance(wanted.get(option, False), bool) for option in ("all", "optional")):
            yield here, "all: and optional: must be true or false"
        if not isinstance(path := wanted.get("path"), str):
            yield here, f'"{name}" needs an XPath, as text or under path:'
        elif "${" in path:
            yield here, "a path takes no reference; write $name there, and give the value under params:"
        else:
            try:
                etree.XPath(path)
            except etree.XPathSyntaxError as error:
                yield here, f'"{path}" is not an XPath: {error}'
        if "values" in wanted:
            yield from faults(wanted["values"], (*here, "values"))


def _wanted(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {"path": value}


class _XPathReader:
    """Evaluates a step's `values:` on one document, and compiles each path once."""

    def __init__(self, prefixes: dict[str, str], variables: dict[str, str], default_namespace: str | None) -> None:
        self._prefixes, self._variables, self._default_namespace = prefixes, variables, default_namespace
        self._compiled: dict[str, Any] = {}

    def values(self, node: Any, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._value(node, name, _wanted(value)) for name, value in values.items()}

    def _value(self, node: Any, name: str, wanted: Mapping[str, Any]) -> Any:
        path = wanted["path"]
        try:
            if path not in self._compiled:
                self._compiled[path] = etree.XPath(path, namespaces=self._prefixes, smart_strings=False, regexp=False)
            found = self._compiled[path](node, **self._variables)
        except etree.XPathError as error:
            raise Reject(f'{name}: "{path}" cannot be evaluated: {error}; see namespaces: and params:') from None
        if not isinstance(found, list):
            found = [] if isinstance(found, float) and not math.isfinite(found) else [found]
        # In XPath 1.0 a name with no prefix never matches in a default namespace, so this path could find nothing.
        if not found and self._default_namespace and not any(sign in path for sign in ":*@"):
            hint = f'give the document\'s namespace "{self._default_namespace}" a prefix under namespaces:, and use it'
            raise _Mismatch(f'{name}: nothing is at "{path}"; {hint}', "missing")
        if wanted.get("all"):
            return [self._read(it, name, wanted) for it in found]
        if len(found) > 1:
            raise _Mismatch(f'{name}: {len(found)} nodes are at "{path}"; add all: true, or choose one', "ambiguous")
        if not found and not wanted.get("optional"):
            raise _Mismatch(f'{name}: nothing is at "{path}"; add optional: true if that may be', "missing")
        return self._read(found[0], name, wanted) if found else None

    def _read(self, found: Any, name: str, wanted: Mapping[str, Any]) -> Any:
        if "values" in wanted:
            if not etree.iselement(found):
                raise Reject(f"{name}: has values: of its own, so its path must find elements")
            return self.values(found, wanted["values"])
        if isinstance(found, float):
            # XPath computes in doubles, which hold 15 digits. The rest would show 0.1 + 0.2 as 0.30000000000000004.
            return int(found) if found.is_integer() else Decimal(f"{found:.15g}")
        return "".join(found.itertext()).strip() if etree.iselement(found) else found
