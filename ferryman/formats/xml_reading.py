"""Reading an XML body into its document. Names are compared by namespace, never by prefix."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject, suggestion
from ferryman.formats import paths, safe_xml
from ferryman.formats.names import is_near_miss, near_miss, squashed
from ferryman.formats.plan import Convert, Field, Misfit, Name, PathStep, Plan, Value, each_item, not_unique
from ferryman.formats.safe_xml import XML, XSI

_NIL = f"{{{XSI}}}nil"
_TWICE = "the element is given twice; choose one with pick: first, last or {Child: value}, or read them all with rows:"


def reader(plan: Plan) -> Callable[[str | bytes], Any]:
    """Return the function from a body to its document, or to those of its objects under `each`."""
    if plan.each:
        return _many_objects(plan)
    one = _object(plan.root.fields, plan)
    expected, read = (plan.set_element, _items(plan.element, one)) if plan.root.many else (plan.element, one)

    def parse(body: str | bytes) -> Any:
        root = safe_xml.parse(body)
        if plan.presumed_set and root.tag == plan.element.tag:
            raise Reject(not_unique(plan))
        _require_root(root, expected)
        return read(root)

    return parse


def rooted(plan: Plan) -> tuple[Name, Sequence[PathStep]]:
    """Return the root element of rules that have `each`, and the path from it to the objects."""
    assert plan.each
    root, steps = plan.each.root, plan.each.steps
    if len(steps) > 1 and root in (None, steps[0].xml):
        return steps[0].xml, steps[1:]
    return root or plan.set_element, steps


def _many_objects(plan: Plan) -> Callable[[str | bytes], Any]:
    assert plan.each
    each, (expected, below) = plan.each, rooted(plan)
    own, *around = paths.levels(plan)
    onward = (Field(it.name, "", it.xml, value=Value("any"), receives=False) for it in reversed(each.steps))
    readers = [_object(own, plan), *(_object((*it, step), plan) for it, step in zip(around, onward, strict=False))]

    def parse(body: str | bytes) -> Any:
        root = safe_xml.parse(body)
        if each.root is None and _local(root.tag).casefold() != expected.local.casefold():
            # The rules name no root, so the path may start within whichever the body has.
            return paths.objects(plan, root, each.steps, _children, readers)
        _require_root(root, expected)
        return paths.objects(plan, root, below, _children, readers)

    return parse


def _require_root(root: Any, expected: Name) -> None:
    if not _answers(root.tag, expected):
        raise Reject(f"the root element is {_described(root.tag)}, and the rules want {_described(expected.tag)}")


def _children(element: Any, step: PathStep) -> list[Any] | None:
    """Return the elements, or the attribute's value, that one step of a path leads to."""
    elements = [(child.tag, child) for child in element]
    pairs = element.items() if step.is_attribute else elements
    tag = step.xml.tag
    if found := [node for name, node in pairs if name == tag or _answers(name, step.xml)]:
        return found
    for place, named in (("element", elements), ("attribute", element.items())):
        for name, _ in named:
            if squashed(_local(name)) == squashed(step.xml.local):
                wanted = f"{'attribute' if step.is_attribute else 'element'} {_described(tag)}"
                hint = "; write an attribute as @name" if (place == "attribute") != step.is_attribute else ""
                raise Misfit(f"found the {place} {_described(name)}, and the rules want the {wanted}{hint}")
    return None if elements else []


def _picked(field: Field, elements: list[Any]) -> list[Any]:
    return paths.picked(field, elements, _children, lambda node: node if isinstance(node, str) else node.text or "")


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _described(tag: str) -> str:
    namespace, _, local = tag.removeprefix("{").rpartition("}")
    return f"<{local}> in " + (f'the namespace "{namespace}"' if namespace else "no namespace")


def _answers(tag: str, name: Name) -> bool:
    """Return whether a tag is this name, in any letter case."""
    namespace, _, local = tag.removeprefix("{").rpartition("}")
    return namespace == name.namespace and local.casefold() == name.local.casefold()


def _items(item: Name, one: Convert, picking: Field | None = None) -> Convert:
    tag = item.tag

    def read(element: Any) -> list[Any]:
        if element.text and element.text.strip():
            raise Misfit(f"expected <{item.local}> elements, not text")
        for index, child in enumerate(element):
            # Passing over it would empty the part.
            if child.tag != tag and not _answers(child.tag, item):
                cause = f"found {_described(child.tag)} for {_described(tag)}; name it with element:"
                raise Misfit(cause).within(index)
        return each_item(one, _picked(picking, list(element)) if picking else element)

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


def _content(field: Field, plan: Plan) -> Convert:
    if field.scalar:
        plain = field.scalar.kind != "json"

        def scalar(element: Any) -> Any:
            if len(element):
                raise Misfit(f"expected text, not {_described(element[0].tag)}")
            if (text := element.text) is None or text.isspace():
                return None if _is_nil(element) else _from_text(field, text or "")
            return text if plain else _from_text(field, text)

        return scalar
    one = _object(field.fields, plan)
    inner = _items(field.item, one, field if field.pick else None) if field.item else one
    if not field.item and any(each.place == "text" for each in field.fields):
        nullable = field.entity is not None and not field.many
        return lambda element: None if nullable and _is_nil(element) and len(element.attrib) == 1 else inner(element)
    return lambda element: None if not len(element) and _is_nil(element) else inner(element)


def _object(fields: tuple[Field, ...], plan: Plan) -> Convert:
    # For each tag: where its content goes in the document, how it is read, and whether it is collected in a list.
    readers: dict[str, tuple[Any, Convert | None, bool]] = {}
    picks: list[tuple[Field, Convert]] = []
    for each in sorted((each for each in fields if each.place == "element"), key=attrgetter("is_read")):
        if not each.is_read:
            readers[each.xml.tag] = (each.name, None, False)
        elif each.pick and not each.item:
            readers[each.xml.tag] = (each.xml, lambda element: element, True)
            picks.append((each, _content(each, plan)))
        else:
            readers[each.xml.tag] = (each.name, _content(each, plan), each.many and not each.item)
    repeated = [name for name, _, repeats in readers.values() if repeats]
    attributes = {each.xml.tag: each for each in fields if each.place == "attribute"}
    text = next(((each.name, _content(each, plan)) for each in fields if each.place == "text"), None)

    def read(element: Any) -> dict[str, Any]:
        document: dict[Any, Any] = {name: [] for name in repeated} if repeated else {}
        if text:
            document[text[0]] = text[1](element)
        elif element.text and not element.text.isspace():
            raise Misfit("expected elements or attributes, not text")
        for key, value in element.items():
            if field := attributes.get(key) or _meant(key, "attribute", fields, element, plan):
                document[field.name] = _from_text(field, value)
        meanings: dict[str, Field | None] = {}
        for child in element:
            if (found := readers.get(child.tag)) is None:
                if child.tag not in meanings:
                    meanings[child.tag] = _meant(child.tag, "element", fields, element, plan)
                if (field := meanings[child.tag]) is None:
                    continue
                found = readers[field.xml.tag]
            name, content, repeats = found
            if content is None:
                continue
            try:
                if repeats:
                    document[name].append(content(child))
                elif name in document:
                    raise Misfit(_TWICE)
                else:
                    document[name] = content(child)
            except Misfit as error:
                raise (error.within(len(document[name])) if repeats else error).within(name) from None
        return _with_picks(document, picks) if picks else document

    return read


def _with_picks(document: dict[Any, Any], picks: list[tuple[Field, Convert]]) -> dict[str, Any]:
    """Replace the elements that were collected under their `Name` with the content of those that are picked."""
    for field, content in picks:
        try:
            found = _picked(field, document[field.xml])
            if found or field.many:
                document[field.name] = each_item(content, found) if field.many else content(found[0])
        except Misfit as error:
            raise error.within(field.name) from None
    return {name: value for name, value in document.items() if isinstance(name, str)}


def _meant(tag: str, place: str, fields: tuple[Field, ...], parent: Any, plan: Plan) -> Field | None:
    """Return the field for a name that is not spelt as in the rules, or None for one that is no business of theirs."""
    if tag.startswith((f"{{{XSI}}}", f"{{{XML}}}")):
        return None
    local, named = _local(tag), [each for each in fields if each.place != "text"]
    alike = [each for each in named if squashed(each.xml.local) == squashed(local)]
    for each in alike:
        if each.place == place and _answers(tag, each.xml):
            return each
    for each in alike:
        if _lacks(parent, each):
            if len(alike) == 1 and each.place == place and tag == Name(local, each.xml.namespace).tag:
                return each
            wanted = f"the {each.place} {_described(each.xml.tag)}"
            raise Misfit(f"found the {place} {_described(tag)}, and the rules want {wanted}")
    if plan.rejects_unknown:
        raise Misfit(f'the rules have no {place} "{local}"{suggestion(local, (each.xml.local for each in fields))}')
    for each in named if plan.strict else ():
        if is_near_miss(local, each) and _lacks(parent, each):
            raise near_miss(local, each)
    return None


def _lacks(element: Any, field: Field) -> bool:
    return element.get(field.xml.tag) is None and element.find(field.xml.tag) is None
