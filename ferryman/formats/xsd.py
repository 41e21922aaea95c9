"""Writing the XSD of a plan. A schema file describes one namespace, so each namespace gets a file of its own."""

from collections import Counter
from itertools import count
from typing import Any

from ferryman.formats.plan import Field, Name, Plan, Value, descendants
from ferryman.formats.safe_xml import XML, etree
from ferryman.formats.scalars import text_of

_XS = "http://www.w3.org/2001/XMLSchema"
_TYPES = {
    "integer": "xs:integer",
    "decimal": "xs:decimal",
    "float": "xs:double",
    "boolean": "xs:boolean",
    "date": "xs:date",
    "timestamp": "xs:dateTime",
    "instant": "xs:dateTime",
    "time": "xs:time",
}


def schema_files(plan: Plan, stem: str) -> dict[str, str]:
    """Return the text of each XSD file by name, the main one first."""
    return _Schemas(plan, stem).files()


def _add(parent: Any, tag: str, **attributes: str | None) -> Any:
    return etree.SubElement(parent, f"{{{_XS}}}{tag}", {k: v for k, v in attributes.items() if v is not None})


class _Schemas:
    def __init__(self, plan: Plan, stem: str) -> None:
        top = plan.set_element if plan.root.many else plan.element
        names = [top, plan.element, *(n for each in descendants(plan.root.fields) for n in (each.xml, each.item) if n)]
        uris = list(dict.fromkeys([top.namespace, *(name.namespace for name in names if name.namespace)]))
        self._prefixes = {uri: "xml" if uri == XML else f"n{index}" for index, uri in enumerate(uris) if uri}
        self._files = {uri: f"{stem}-{index}.xsd" if index else f"{stem}.xsd" for index, uri in enumerate(uris)}
        self._numbers = count(1)
        self._schemas = {uri: self._schema(uri) for uri in uris}
        root = _add(self._schemas[top.namespace], "element", name=top.local)
        if plan.root.many:
            self._rows(root, top.namespace, plan.element, plan.root.fields)
        else:
            self._object(root, top.namespace, plan.root.fields)

    def files(self) -> dict[str, str]:
        head = '<?xml version="1.0" encoding="UTF-8"?>\n'
        return {
            self._files[uri]: head + etree.tostring(schema, encoding="unicode", pretty_print=True)
            for uri, schema in self._schemas.items()
        }

    def _schema(self, uri: str) -> Any:
        prefixes = {"xs": _XS} | {prefix: each for each, prefix in self._prefixes.items() if each != XML}
        schema = etree.Element(f"{{{_XS}}}schema", nsmap=prefixes, elementFormDefault="qualified")
        if uri:
            schema.set("targetNamespace", uri)
        return schema

    def _declare(self, parent: Any, home: str, kind: str, name: Name, **occurs: str | None) -> tuple[Any, str]:
        """Add a local declaration, and return it with the namespace of the file that holds it.

        A name of another namespace is declared in a group in that namespace's file. A global declaration would clash
        with any other of the same name.
        """
        if name.namespace not in ("", home):
            group, label = "group" if kind == "element" else "attributeGroup", f"{name.local}.{next(self._numbers)}"
            _add(parent, group, ref=f"{self._prefixes[name.namespace]}:{label}")
            schema, file = self._schemas[home], self._files[name.namespace]
            if all(each.get("schemaLocation") != file for each in schema):
                schema.insert(0, _add(schema, "import", namespace=name.namespace, schemaLocation=file))
            home = name.namespace
            parent = _add(self._schemas[home], group, name=label)
            parent = _add(parent, "sequence") if kind == "element" else parent
        if kind == "element":
            form = "unqualified" if home and not name.namespace else None
        else:
            form = "qualified" if name.namespace else None
        return _add(parent, kind, name=name.local, form=form, **occurs), home

    def _rows(self, element: Any, home: str, item: Name, fields: tuple[Field, ...]) -> None:
        sequence = _add(_add(element, "complexType"), "sequence")
        self._object(*self._declare(sequence, home, "element", item, minOccurs="0", maxOccurs="unbounded"), fields)

    def _object(self, element: Any, home: str, fields: tuple[Field, ...]) -> None:
        holder = _add(element, "complexType")
        if text := next((each for each in fields if each.place == "text"), None):
            assert text.scalar
            holder = _add(_add(holder, "simpleContent"), "extension", base=_TYPES.get(text.scalar.kind, "xs:string"))
            if text.nullable:
                element.set("nillable", "true")
        else:
            sequence = _add(holder, "sequence")
            elements = [each for each in fields if each.place == "element"]
            for name, count_of in Counter(each.xml for each in elements).items():
                field = next(each for each in elements if each.xml == name)
                if count_of == 1 and (field.sends or field.receives or field.columns):
                    self._field(sequence, home, field)
                else:  # an XSD gives a name one type, so an element that is read in several ways, or in none, has any
                    self._declare(
                        sequence, home, "element", name, minOccurs="0", maxOccurs="unbounded", nillable="true"
                    )
        for each in fields:
            if each.place == "attribute" and each.scalar:
                use = "required" if each.required and each.sends else None
                _scalar(self._declare(holder, home, "attribute", each.xml, use=use)[0], each.scalar)

    def _field(self, sequence: Any, home: str, field: Field) -> None:
        repeats = field.many and not field.item
        element, home = self._declare(
            sequence,
            home,
            "element",
            field.xml,
            minOccurs=None if field.required and field.sends else "0",
            maxOccurs="unbounded" if repeats or (field.pick and not field.item) else None,
            nillable="true" if field.nullable and not repeats else None,
        )
        if field.scalar:
            _scalar(element, field.scalar)
        elif field.item:
            self._rows(element, home, field.item, field.fields)
        else:
            self._object(element, home, field.fields)


def _scalar(declaration: Any, value: Value) -> None:
    base = _TYPES.get(value.kind, "xs:string")
    if not value.choices and not value.length:
        declaration.set("type", base)
        return
    restriction = _add(_add(declaration, "simpleType"), "restriction", base="xs:string" if value.choices else base)
    for choice in value.choices:
        _add(restriction, "enumeration", value=text_of(choice))
    if value.length:
        _add(restriction, "maxLength", value=str(value.length))
