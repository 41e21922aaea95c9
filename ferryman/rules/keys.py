"""Reading a message's key, which is all that a tombstone says of its row."""

from collections.abc import Iterator, Mapping
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.plan import Entity, Field, Misfit
from ferryman.formats.scalars import shown
from ferryman.rules.incoming import Row, constants

Leaf = tuple[tuple[Field, ...], Entity, Field]
"""One value of a key: the references that lead to it, its table and its field."""


def key_columns(entity: Entity) -> Iterator[Leaf]:
    """Yield each value of the entity's key, in the order in which a message's key lists them."""
    for each in entity.key:
        if each.entity:
            yield from (((each, *path), owner, leaf) for path, owner, leaf in key_columns(each.entity))
        elif each.value and each.value.constant is None:
            yield (), entity, each


def key_values(root: Entity, row: Row) -> list[Any]:
    """Return the values of the key that a row holds, in the order of `key_columns`."""
    values = []
    for path, _, leaf in key_columns(root):
        owner = row
        for step in path:
            owner = owner.branches[step]
        values.append(owner.values[leaf.columns[0]])
    return values


def row_of_key(root: Entity, key: str | bytes | None) -> Row:
    """Read a key as Ferryman writes it: the value itself, or a JSON array of several. Raises `Reject`."""
    leaves = list(key_columns(root))
    if not isinstance(key, str):
        cause = "is not UTF-8" if key else "has none"
        raise Reject(f"the message's key must give ({_names(leaves)}), but it {cause}")
    given = [_single(leaves[0], key)] if len(leaves) == 1 else _json(key)
    if not isinstance(given, list) or len(given) != len(leaves) or None in given:
        raise Reject(f"the key {shown(key)} is not a JSON array of ({_names(leaves)})")
    return _row(root, leaves, given)


def is_wrapped(root: Entity, key: str | bytes | None) -> bool:
    """Return whether a key is JSON around its values, as Kafka Connect writes it: `{"code":"A"}`, `["A"]` or `"A"`."""
    if not isinstance(key, str) or not key.lstrip().startswith(("{", "[", '"')):
        return False
    leaves = list(key_columns(root))
    if len(leaves) != 1:
        return isinstance(_json(key), dict)
    _, owner, leaf = leaves[0]
    kind, given = owner.types[leaf.columns[0]].kind, _json(key)
    if kind == "other":  # the text of a range, for one, can pass for a JSON array
        return isinstance(given, dict) and bool(given)
    return kind != "json" and given is not None


def row_of_wrapped_key(root: Entity, key: str) -> Row:
    """Read a key for which `is_wrapped` holds. An object names the key's fields, or their columns. Raises `Reject`."""
    leaves, given = list(key_columns(root)), _json(key)
    if isinstance(given, dict) and given.keys() == {"schema", "payload"}:
        given = given["payload"]
    if isinstance(given, dict):
        named = {name.casefold(): value for name, value in given.items()}
        values = [named.pop(leaf.name.casefold(), named.pop(leaf.columns[0].casefold(), None)) for *_, leaf in leaves]
        given = [] if named else values
    values = given if isinstance(given, list) else [given]
    if len(values) != len(leaves) or None in values:
        raise Reject(f"the key {shown(key)} must give ({_names(leaves)}) and nothing else")
    return _row(root, leaves, values)


def row_of_named_key(root: Entity, fields: Mapping[str, Any]) -> Row:
    """Read a key whose values an envelope has named. They need not be in the rules' order. Raises `Reject`."""
    return row_of_wrapped_key(root, exact_json.encode(fields).decode())


def _single(leaf: Leaf, key: str) -> Any:
    """Parse a key that is JSON text. Any other stays text, and an array may come in PostgreSQL's own text form."""
    _, owner, field = leaf
    of = owner.types[field.columns[0]]
    if of.kind != "json" or (parsed := _json(key)) is None:
        return key
    base = of.column.base
    return parsed if base.is_json or isinstance(parsed, list if base.element else dict) else key


def _json(key: str) -> Any:
    try:
        return exact_json.parse(key)
    except Reject:
        return None


def _names(leaves: list[Leaf]) -> str:
    return ", ".join(leaf.name for *_, leaf in leaves)


def _row(root: Entity, leaves: list[Leaf], given: list[Any]) -> Row:
    top = Row(constants(root), {})
    for (path, _, leaf), value in zip(leaves, given, strict=True):
        row = top
        for step in path:
            assert step.entity
            row = row.branches.setdefault(step, Row(constants(step.entity), {}))
        try:
            assert leaf.value and leaf.value.read
            if (read := leaf.value.read(value)) is None:
                raise Misfit(f"{leaf.name} is empty")
            row.values[leaf.columns[0]] = read
        except Misfit as error:
            raise Reject(f"the key: {error.reason}") from None
    return top
