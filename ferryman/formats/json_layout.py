"""Rearranging JSON where a body differs from the rules' document: under `each`, `pick`, `name` and `item`."""

from collections.abc import Container
from functools import partial
from typing import Any

from ferryman.formats import paths
from ferryman.formats.names import squashed
from ferryman.formats.plan import Convert, Field, Misfit, PathStep, Plan, descendants, each_item
from ferryman.formats.scalars import shown


def is_plain(fields: tuple[Field, ...]) -> bool:
    """Return whether the body of these fields is their document as it stands."""
    return not any(each.pick or each.is_list or each.label != each.name for each in descendants(fields))


def reader(plan: Plan) -> Convert:
    """Return the function from a parsed body to its document, or to those of its objects under `each`."""
    one = _object_reader(plan.root.fields)
    if plan.each is None:
        return partial(_items, one) if plan.root.many else one
    steps = plan.each.steps
    taken = [None, *reversed(steps)]
    readers = [partial(_members, step) for _, step in zip(paths.levels(plan), taken, strict=False)]

    def read(body: Any) -> list[Any]:
        tops = body if isinstance(body, list) else [body]
        return each_item(one, [it for top in tops for it in paths.objects(plan, top, steps, _children, readers)])

    return read


def _members(step: PathStep | None, node: Any) -> dict[str, Any]:
    """Return an object without the member through which the path of `each` goes on."""
    if not isinstance(node, dict):
        raise Misfit(f"expected an object, not {shown(node)}")
    onward = step and _key(node, step.name)
    return {name: value for name, value in node.items() if name != onward} if step else node


def _key(node: dict[str, Any], name: str, others: Container[str] = ()) -> str | None:
    """Return the name under which an object has a member, in whatever spelling."""
    if name in node:
        return name
    return next((key for key in node if key not in others and squashed(key) == squashed(name)), None)


def _children(node: Any, step: PathStep) -> list[Any] | None:
    if not isinstance(node, dict) or (key := _key(node, step.name)) is None:
        return None
    return _listed(node[key])


def _listed(value: Any) -> list[Any]:
    """Senders that convert XML to JSON write a list of one as that one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _items(one: Convert, rows: Any) -> Any:
    """Convert the items of an array. Anything else is left for the rules to refuse."""
    return each_item(one, rows) if isinstance(rows, list) else rows


def _object_reader(fields: tuple[Field, ...]) -> Convert:
    special = [(each, _value_reader(each)) for each in fields if not is_plain((each,))]
    labels, names = {each.label for each in fields}, {each.name for each, _ in special}

    def read(node: Any) -> Any:
        if not special or not isinstance(node, dict):
            return node
        document = {name: value for name, value in node.items() if name not in names}
        keys = [_key(node, field.label, labels) for field, _ in special]
        for taken in filter(None, keys):
            document.pop(taken, None)
        for (field, convert), key in zip(special, keys, strict=True):
            if key is None:
                continue
            try:
                if not field.pick or node[key] is None or not field.is_read:
                    document[field.name] = convert(node[key]) if field.is_read else None
                    continue
                found = paths.picked(field, _listed(node[key]), _children, lambda value: value)
                if found or field.many:
                    document[field.name] = convert(found if field.many else found[0])
            except Misfit as error:
                raise error.within(field.label) from None
        return document

    return read


def _value_reader(field: Field) -> Convert:
    if field.is_list:
        name = field.fields[0].name
        return partial(_items, lambda value: {name: value})
    one = _object_reader(() if field.bare else field.fields)
    return partial(_items, one) if field.many else one


def writer(fields: tuple[Field, ...]) -> Convert:
    """Return the function from the document of one object to what is encoded."""
    writers = [(each, _value_writer(each)) for each in fields]

    def write(document: dict[str, Any]) -> dict[str, Any]:
        node: dict[str, Any] = {}
        for field, convert in writers:
            if field.name not in document:
                continue
            if (value := document[field.name]) is None:
                node.setdefault(field.label, None)
            elif field.pick:
                node[field.label] = [
                    *(node.get(field.label) or ()),
                    *(convert(value) if field.many else [convert(value)]),
                ]
            else:
                node[field.label] = convert(value)
        return node

    return write


def _value_writer(field: Field) -> Convert:
    if field.is_list:
        return lambda rows: [row.get(field.fields[0].name) for row in rows]
    if field.scalar or is_plain(field.fields):
        return lambda value: value
    one = writer(field.fields)
    return partial(each_item, one) if field.many else one
