"""From an XML body to its document. Names are compared by namespace, never by prefix."""

from collections.abc import Callable
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject, suggestion
from ferryman.formats import safe_xml
from ferryman.formats.plan import Convert, Field, Misfit, Name, Plan, not_unique
from ferryman.formats.safe_xml import XML, XSI

_NIL = f"{{{XSI}}}nil"


def reader(plan: Plan) -> Callable[[str | bytes], Any]:
    one = _object(plan.root.fields, plan.strict)
    expected, read = (plan.set_element, _items(plan.element, one)) if plan.root.many else (plan.element, one)

    def parse(body: str | bytes) -> Any:
        root = safe_xml.parse(body)
        if plan.presumed_set and root.tag == plan.element.tag:
            raise Reject(not_unique(plan))
        if not _answers(root.tag, expected):
            raise Reject(f"the root element is {_described(root.tag)}, and the rules want {_described(expected.tag)}")
        return read(root)

    return parse


def _described(tag: str) -> str:
    namespace, _, local = tag.removeprefix("{").rpartition("}")
    return f"<{local}> in " + (f'the namespace "{namespace}"' if namespace else "no namespace")


def _answers(tag: str, name: Name) -> bool:
    namespace, _, local = tag.removeprefix("{").rpartition("}")
    return namespace == name.namespace and local.casefold() == name.local.casefold()


def _items(item: Name, one: Convert) -> Convert:
    tag = item.tag

    def read(element: Any) -> list[Any]:
        rows: list[Any] = []
        if element.text and element.text.strip():
            raise Misfit(f"expected <{item.local}> elements, not text")
        try:
            for child in element:
                # Passing over it would empty the part.
                if child.tag != tag and not _answers(child.tag, item):
                    raise Misfit(f"found {_described(child.tag)} for {_described(tag)}; name it with element:")
                rows.append(one(child))
        except Misfit as error:
            raise error.within(len(rows)) from None
        return rows

    return read


def _is_nil(element: Any) -> bool:
    return (nil := element.get(_NIL)) is not None and nil.strip() in ("true", "1")


def _from_text(field: Field, text: str) -> Any:
    if not field.scalar or field.scalar.kind != "json":
        return text
    try:
        return exact_json.parse(text, "the text") if text.strip() else None
    except Reject as error:
        raise Misfit(str(error)) from None


def _content(field: Field, strict: bool) -> Convert:
    if field.scalar:
        plain = field.scalar.kind != "json"

        def scalar(element: Any) -> Any:
            if len(element):
                raise Misfit(f"expected text, not {_described(element[0].tag)}")
            if (text := element.text) is None or text.isspace():
                return None if _is_nil(element) else _from_text(field, text or "")
            return text if plain else _from_text(field, text)

        return scalar
    one = _object(field.fields, strict)
    inner = _items(field.item, one) if field.item else one
    if any(each.place == "text" for each in field.fields):
        nullable = field.entity is not None and not field.many
        return lambda element: None if nullable and _is_nil(element) and len(element.attrib) == 1 else inner(element)
    return lambda element: None if not len(element) and _is_nil(element) else inner(element)


def _object(fields: tuple[Field, ...], strict: bool) -> Convert:
    elements = {each.xml.tag: each for each in fields if each.place == "element"}
    readers = {tag: (each.name, _content(each, strict), each.many and not each.item) for tag, each in elements.items()}
    repeated = [name for name, _, repeats in readers.values() if repeats]
    attributes = {each.xml.tag: each for each in fields if each.place == "attribute"}
    text = next(((each.name, _content(each, strict)) for each in fields if each.place == "text"), None)

    def read(element: Any) -> dict[str, Any]:
        document: dict[str, Any] = {name: [] for name in repeated} if repeated else {}
        if text:
            document[text[0]] = text[1](element)
        elif element.text and not element.text.isspace():
            raise Misfit("expected elements or attributes, not text")
        for key, value in element.items():
            if field := attributes.get(key) or _meant(key, "attribute", fields, element, strict):
                document[field.name] = _from_text(field, value)
        meanings: dict[str, Field | None] = {}
        for child in element:
            if (found := readers.get(child.tag)) is None:
                if child.tag not in meanings:
                    meanings[child.tag] = _meant(child.tag, "element", fields, element, strict)
                if (field := meanings[child.tag]) is None:
                    continue
                found = readers[field.xml.tag]
            name, content, repeats = found
            try:
                if repeats:
                    document[name].append(content(child))
                elif name in document:
                    raise Misfit("the element is given twice")
                else:
                    document[name] = content(child)
            except Misfit as error:
                raise (error.within(len(document[name])) if repeats else error).within(name) from None
        return document

    return read


def _meant(tag: str, place: str, fields: tuple[Field, ...], parent: Any, strict: bool) -> Field | None:
    """The field for a name that is not spelt as in the rules, or None for one that is no business of theirs."""
    if tag.startswith((f"{{{XSI}}}", f"{{{XML}}}")):
        return None
    local = tag.rpartition("}")[2]
    alike = [each for each in fields if each.place != "text" and each.xml.local.casefold() == local.casefold()]
    for each in alike:
        if each.place == place and _answers(tag, each.xml):
            return each
    for each in alike:
        if parent.get(each.xml.tag) is None and parent.find(each.xml.tag) is None:
            wanted = f"the {each.place} {_described(each.xml.tag)}"
            raise Misfit(f"found the {place} {_described(tag)}, and the rules want {wanted}")
    if strict:
        raise Misfit(f'the rules have no {place} "{local}"{suggestion(local, (each.xml.local for each in fields))}')
    return None
