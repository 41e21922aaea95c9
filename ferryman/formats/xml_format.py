"""Writing XML bodies, and the XML format's entry points. A null is written as `xsi:nil`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ferryman import exact_json
from ferryman.findings import Finding
from ferryman.formats import paths, safe_xml, xml_reading
from ferryman.formats.plan import Convert, Field, Misfit, Name, Plan, descendants, each_item
from ferryman.formats.safe_xml import XML, XSI
from ferryman.formats.scalars import text_of
from ferryman.formats.xsd import schema_files
from ferryman.formats.yaml_file import Mistakes

CONTENT_TYPE = "application/xml"

_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n'
_FORBIDDEN = "\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
_IN_TEXT = re.compile(f"[&<>\r{_FORBIDDEN}]")
_IN_ATTRIBUTE = re.compile(f'[&<>"\r\n\t{_FORBIDDEN}]')
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;", "\n": "&#10;", "\t": "&#9;"}


def _escape(found: re.Match[str]) -> str:
    if found[0] not in _ESCAPES:
        raise Misfit(f"XML cannot hold the character U+{ord(found[0]):04X}")
    return _ESCAPES[found[0]]


def _is_name(name: str) -> bool:
    try:
        return bool(safe_xml.etree.QName(None, name).localname == name)
    except ValueError:
        return False


def dump(data: Any, name: str) -> bytes:
    """Return the default body of some data. Each field is an element, and each item of an array is a `row`."""
    return (_HEAD + _dumped(data, name, f' xmlns:xsi="{XSI}"')).encode()


def _dumped(data: Any, name: str, attributes: str = "") -> str:
    # As SQL/XML spells a name that XML would refuse.
    tag = re.sub(r"^[^A-Za-z_]|[^A-Za-z0-9_.-]", _respell, name) or "_"
    if data is None:
        return f'<{tag}{attributes} xsi:nil="true"/>'
    try:
        if isinstance(data, dict):
            inner = "".join(_dumped(value, key) for key, value in data.items())
        elif isinstance(data, list):
            inner = "".join(_dumped(value, "row") for value in data)
        else:
            inner = _IN_TEXT.sub(_escape, text_of(data))
    except Misfit as error:
        raise error if attributes else error.within(name) from None
    return f"<{tag}{attributes}>{inner}</{tag}>"


def _respell(found: re.Match[str]) -> str:
    return found[0] if _is_name("a" * bool(found.start()) + found[0]) else f"_x{ord(found[0]):04X}_"


def _check(plan: Plan) -> None:
    """Raise `Mistakes` for whatever in the rules XML cannot express."""

    def faults(fields: tuple[Field, ...]) -> Iterator[Finding]:
        for each in fields:
            for name in (each.xml, each.item):
                if name and each.place != "text" and not _is_name(name.local):
                    fix = "declare its prefix under namespaces:" if ":" in name.local else "rename the field"
                    fix = "drop the @ and add attribute: true" if name.local.startswith("@") else fix
                    yield Finding(each.location, f'"{name.local}" is not an XML name', fix)
            if each.place == "text" and any(other is not each and other.place != "attribute" for other in fields):
                yield Finding(
                    each.location, "an element with text holds only attributes beside it", "mark or move them"
                )
            if each.item and sum(other.xml == each.xml for other in fields) > 1 and each.pick:
                yield Finding(each.location, f"<{each.label}> would be written twice", "use wrap: false within a group")
            if not each.bare:
                yield from faults(each.fields)

    found = list(faults(plan.root.fields))
    for name in (plan.element.local, plan.set_element.local, *plan.prefixes):
        if not _is_name(name):
            found.append(Finding(plan.root.location, f'"{name}" is not an XML name', "give element: another"))
    if found:
        raise Mistakes(found)


def _whole(plan: Plan) -> tuple[Plan, Convert]:
    """Return the checked plan of the whole body, and the function that gives its document. Raises `Mistakes`."""
    if plan.each is None:
        _check(plan)
        return plan, lambda document: document
    if not plan.each.steps or any(step.is_attribute for step in plan.each.steps):
        raise Mistakes([Finding(plan.each.location, "in XML, each: is a path of elements", "write it as A/B/C")])
    root, steps = xml_reading.rooted(plan)
    whole, enclose = paths.enclosed(replace(plan, element=root), steps, repeats=True)
    _check(whole)
    return whole, enclose


def schema(plan: Plan, stem: str) -> dict[str, str]:
    """Return the XSD files of the rules' bodies by name, the main one first."""
    return schema_files(_whole(plan)[0], stem)


def writer(plan: Plan) -> Callable[[Any], bytes]:
    """Return the function from a document to its body."""
    plan, enclose = _whole(plan)
    names = _Prefixes(plan)
    if not plan.root.many:
        one = _element(names.of(plan.element), plan.root.fields, names, names.declarations)
        return lambda document: (_HEAD + one(enclose(document))).encode()
    rows, tag = _each(_element(names.of(plan.element), plan.root.fields, names)), names.of(plan.set_element)
    return lambda document: f"{_HEAD}<{tag}{names.declarations}>{rows(document)}</{tag}>".encode()


class _Prefixes:
    """Chooses the prefix of each namespace. All are declared on the root element.

    The root's own namespace is the default one, unless some element has no namespace.
    """

    def __init__(self, plan: Plan) -> None:
        fields = list(descendants(plan.root.fields))
        bare = {each.fields[0] for each in fields if each.bare}
        elements = [plan.element, *([plan.set_element] if plan.root.many else [])]
        elements += [name for f in fields if f.place == "element" and f not in bare for name in (f.xml, f.item) if name]
        self._by_uri = {XSI: "xsi"} | {uri: prefix for prefix, uri in plan.prefixes.items()}
        own = plan.element.namespace
        self._default = own if own not in self._by_uri and all(name.namespace for name in elements) else ""
        prefixed = [name.namespace for name in elements if name.namespace != self._default]
        for uri in filter(None, prefixed + [each.xml.namespace for each in fields if each.place == "attribute"]):
            self._by_uri.setdefault(uri, "xml" if uri == XML else f"ns{len(self._by_uri)}")
        declared = {"xmlns": self._default} | {f"xmlns:{prefix}": uri for uri, prefix in self._by_uri.items()}
        self.declarations = "".join(
            f' {key}="{_IN_ATTRIBUTE.sub(_escape, uri)}"' for key, uri in declared.items() if uri
        )

    def of(self, name: Name, attribute: bool = False) -> str:
        if not name.namespace or (name.namespace == self._default and not attribute):
            return name.local
        return f"{self._by_uri[name.namespace]}:{name.local}"


def _spelling(field: Field, special: re.Pattern[str]) -> Callable[[Any], str]:
    kind = field.scalar and field.scalar.kind
    if kind == "json":
        return lambda value: special.sub(_escape, exact_json.encode(value).decode())
    if kind == "float":
        return lambda value: text_of(value).replace("Infinity", "INF")
    return lambda value: str(value) if type(value) is int else special.sub(_escape, text_of(value))


def _each(one: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda rows: "".join(each_item(one, rows))


def _element(tag: str, fields: tuple[Field, ...], names: _Prefixes, declarations: str = "") -> Callable[[Any], str]:
    attributes = [
        (each.name, f' {names.of(each.xml, attribute=True)}="', _spelling(each, _IN_ATTRIBUTE))
        for each in fields
        if each.place == "attribute"
    ]
    children = [(each.name, *_child(each, names)) for each in fields if each.place != "attribute"]
    text = next((each.name for each in fields if each.place == "text"), None)

    def write(document: Any) -> str:
        head, inner = declarations, ""
        try:
            for name, start, spell in attributes:
                if (value := document.get(name)) is not None:
                    head += f'{start}{spell(value)}"'
            for name, start, spell, end, null in children:
                if (value := document.get(name)) is not None:
                    inner += f"{start}{spell(value)}{end}"
                elif name in document:
                    inner += null
        except Misfit as error:
            raise error.within(name) from None
        if text and document.get(text) is None:
            head += ' xsi:nil="true"'
        return f"<{tag}{head}>{inner}</{tag}>"

    return write


def _child(field: Field, names: _Prefixes) -> tuple[str, Callable[[Any], str], str, str]:
    """Return a field's opening tag, the function that writes its content, its closing tag, and its null."""
    if field.place == "text":
        return "", _spelling(field, _IN_TEXT), "", ""
    tag = names.of(field.xml)
    null = f'<{tag} xsi:nil="true"/>'
    if field.scalar:
        return f"<{tag}>", _spelling(field, _IN_TEXT), f"</{tag}>", null
    if field.item:
        return f"<{tag}>", _each(_element(names.of(field.item), field.fields, names)), f"</{tag}>", null
    one = _element(tag, field.fields, names)
    if field.is_group and (text := next((it.name for it in field.fields if it.place == "text" and it.omit_null), None)):
        return "", lambda document: one(document) if text in document else "", "", null
    return "", _each(one) if field.many else one, "", null


def reader(plan: Plan) -> Callable[[str | bytes], Any]:
    """Return the function from a body to its document."""
    _whole(plan)
    return xml_reading.reader(plan)
