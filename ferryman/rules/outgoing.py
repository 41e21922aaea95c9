"""Turning stored rows into an outgoing document and its key, and working out which columns to read for them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.plan import Convert, Entity, Field, Misfit, Plan, descendants, each_item, members
from ferryman.formats.scalars import shown, text_of
from ferryman.store.capture import documents
from ferryman.store.capture.catalog import quoted
from ferryman.store.capture.documents import Shape
from ferryman.store.connection.link import Link, undone


def shape_of(entity: Entity, key_only: bool = False) -> Shape:
    """Return what is read, and watched for changes, to send an object or with `key_only` to tell its key."""
    sent = [] if key_only else [each for each in descendants(entity.fields) if each.sends]
    return _shape(entity, key_only, "\n".join(each.expression.sql for each in sent if each.expression))


def _shape(entity: Entity, key_only: bool, sql: str) -> Shape:
    sent = list(dict.fromkeys([*entity.key, *([] if key_only else _sent(entity.fields))]))
    whole_row = any(each.value and each.value.write and not (each.columns or each.expression) for each in sent)
    # A column that an expression may read is watched like one that is sent.
    whole_row = whole_row or _mentions(sql, entity.table.name, before=r"[(,]\s*", after=r"\s*[,):]")
    whole_row = whole_row or _mentions(sql, entity.table.name, after=r"\.\*")
    columns = [name for each in sent for name in each.columns] + [it for it in entity.types if _mentions(sql, it)]
    branches = {each.entity.branch: each.entity for each in sent if each.entity}
    return Shape(
        entity.table.sql,
        entity.by,
        entity.to,
        entity.many,
        entity.branch,
        None if whole_row else tuple(dict.fromkeys(columns)),
        entity.where,
        entity.order_by,
        tuple(_shape(branch, key_only, sql) for branch in branches.values()),
        entity.follow,
        expressions=tuple((each.expression.name, each.expression.sql) for each in sent if each.expression),
    )


def _mentions(sql: str, name: str, before: str = r"(?<!\w)", after: str = r"(?!\w)") -> bool:
    return bool(sql and re.search(f'{before}"?{re.escape(name)}"?{after}', sql, re.IGNORECASE))


def _sent(fields: Iterable[Field]) -> Iterator[Field]:
    for each in fields:
        if each.sends:
            yield from [each] if each.value or each.entity else _sent(each.fields)


def renderer(plan: Plan) -> Convert:
    """Return the function from the data of a change to its document."""
    one = _object(plan.root.fields)
    return _array(one) if plan.root.many else one


def _object(fields: tuple[Field, ...]) -> Convert:
    getters = [(each.name, _getter(each)) for each in fields if each.sends]
    omitted = [each.name for each in fields if each.sends and each.omit_null and not (each.is_group or each.many)]
    emptied = [
        (each.name, _emptiness(each))
        for each in fields
        if each.omit_null and (each.is_group or each.many) and each.carries_data()
    ]

    def render(row: Any) -> dict[str, Any]:
        document = {}
        try:
            for name, get in getters:
                document[name] = get(row)
        except Misfit as error:
            raise error.within(name) from None
        except KeyError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise  # from a function of the user's
            raise Misfit(f"the data has no {error}").within(name) from None
        for name in omitted:
            if document[name] is None:
                del document[name]
        for name, is_empty in emptied:
            if is_empty(row):
                del document[name]
        return document

    return render


def _emptiness(field: Field) -> Callable[[Any], bool]:
    """Return a test of whether a row has nothing to say in this field.

    Constants and defaults say nothing of the row, and neither do the attributes of a text that is null.
    """
    if entity := field.entity:
        return lambda row: row[entity.branch] in (None, [])
    if field.value:
        get = _getter(replace(field, value=replace(field.value, default=None)))
        return lambda row: get(row) is None
    telling = [each for each in field.fields if each.carries_data()]
    tests = [_emptiness(each) for each in [each for each in telling if each.place == "text"] or telling]
    return lambda row: all(test(row) for test in tests)


def _array(one: Convert) -> Convert:
    def render(rows: Any) -> list[Any]:
        if not isinstance(rows, list):
            raise Misfit(f"the rules want an array of rows, and the data has {shown(rows)}")
        return each_item(one, rows)

    return render


def _getter(field: Field) -> Convert:
    """Return the function from a row to this field's value."""
    value = field.value
    if field.entity:
        inner = _getter(field.fields[0]) if field.bare else _object(field.fields)
        return _through(field.entity.branch, _array(inner) if field.many else inner, None)
    if value is None:
        return _object(field.fields)
    if value.constant is not None:
        constant = value.write(value.constant) if value.write else value.constant
        return lambda row: constant
    if not (field.columns or field.expression):
        assert value.write
        return value.write
    name = field.expression.name if field.expression else field.columns[0]
    if value.write is None and value.default is None:
        return itemgetter(name)
    return _through(name, value.write or (lambda same: same), value.default)


def _through(name: str, convert: Convert, default: Any) -> Convert:
    def get(row: Any) -> Any:
        if name not in row:
            raise Misfit(f"the data has no {name!r}")
        found = default if (found := row[name]) is None else found
        return None if found is None else convert(found)

    return get


def key_writer(root: Entity) -> Callable[[Any], str] | None:
    """Return the function from a row to its key as the rules spell it, or None if the registered key is that."""
    if all(each.value and not each.value.write and each.value.constant is None for each in root.key):
        return None
    values = _key_values(root)

    def write(row: Any) -> str:
        found = values(row)
        return text_of(found[0] if len(found) == 1 else found)

    return write


def _key_values(entity: Entity) -> Callable[[Any], list[Any]]:
    steps = [
        (each, _key_values(each.entity) if each.entity else _getter(each))
        for each in members(entity.key)
        if each.entity or (each.value and each.value.constant is None)
    ]

    def values(row: Any) -> list[Any]:
        found = []
        for each, get in steps:
            if not each.entity:
                found.append(get(row))
            elif (target := row[each.entity.branch]) is not None:
                found += get(target)
            else:
                raise Reject(
                    f'the key cannot be told, because the row of "{each.entity.table.name}" that "{each.name}" named '
                    "is gone too; discard this if that deletion covers it, or send these rows as a part of that table"
                )
        return found

    return values


def key_rows(root: Entity, keys: Sequence[str], link: Link) -> list[Any]:
    """Return what is still known of deleted rows: the columns of each key, and the rows that those refer to."""
    shape = shape_of(root, key_only=True)
    tree = documents.resolve(Shape(shape.table, root.by, many=True, columns=root.by, branches=shape.branches), link)
    values = zip(documents.values_of(tree.by, "_key"), tree.by, strict=True)
    columns = ", ".join(f"{value} as {quoted(column.name)}" for value, column in values)
    row = documents.verbatim(f"(select {tree.row_json} from (select {columns}) as {tree.alias})")
    with undone(link.atomic()):
        rows = link.rows(
            f"""{documents.PIN_OUTPUT}
            select {row}::text from unnest(%s::text[]) with ordinality _k (_key, _i) order by _i""",
            [list(keys)],
        )
    return [_with_deleted_targets(root, exact_json.parse(text)) for (text,) in rows]


def _with_deleted_targets(entity: Entity, row: dict[str, Any]) -> dict[str, Any]:
    """Stand in for a referenced row that is gone too, where the columns that pointed at it are all of its key."""
    for target in (each.entity for each in members(entity.key) if each.entity):
        if row[target.branch] is None and set(target.match) <= set(target.by):
            known = {name: row[own] for name, own in zip(target.by, target.to, strict=True)}
            row[target.branch] = None if any(each.entity for each in target.key) else known
    return row
