"""A first rules file for a table, from its columns, unique indexes and foreign keys.

A draft must be safe as it is. Its fields have the names that the default body has, and it replaces an id with a natural
key only if the draft of that id's table does the same.
"""

import json
import re
from collections.abc import Iterable, Iterator

from ferryman.rules.survey import Survey, secret_columns
from ferryman.store.capture.catalog import Relation, relation
from ferryman.store.capture.references import Reference
from ferryman.store.connection.link import Link


def draft(name: str, link: Link) -> str:
    """Return the text of a rules file for the table of this name."""
    table, survey = relation(name, link), Survey(link)
    lines = []
    if whole := survey.tables.get(survey.keys.root(table.oid)):
        if whole.oid != table.oid:
            name = survey.names[whole.oid]
            lines.append(f"# {_word(table.name)} is a partition, so these are the rules of {_word(name)}.")
        table = whole
    if owner := survey.owners.get(table.oid):
        lines.append(
            f"# The draft of {_word(survey.names[owner.target])} has these rows as a part. Use only one of the two."
        )
    lines += _head(survey, table, name)
    lines += [f"element: {_word(_title(table.name))}", "strict: true", "unknown: reject", "fields:"]
    return "\n".join([*lines, *_indented([*_fields(survey, table), *_parts(survey, table)])]) + "\n"


def _head(survey: Survey, table: Relation, name: str) -> list[str]:
    if by := survey.set_key(table):
        return [f"rows: {_word(name)}", f"by: {_list(by)}"]
    if not (match := survey.identity(table)):
        secrets = secret_columns(table)
        by = tuple(it.name for it in sorted(table.columns, key=lambda it: (it.name in secrets, it.nullable))[:1])
        return [f"rows: {_word(name)}", f"by: {_list(by)}  # the table has no key, so these rows travel together"]
    note = "  # ids are copied, so the receiver must not give out the same ones" * (match == (survey.own_id(table),))
    return [f"table: {_word(name)}", f"match: {_list(match)}{note}"]


def _fields(
    survey: Survey, table: Relation, only: Iterable[str] | None = None, by: Iterable[str] = ()
) -> Iterator[str]:
    """Yield the fields for a table's columns, or for `only` some. `by` are those that point at a part's document."""
    taken = {column.name for column in table.columns} | {part.name for part, _ in survey.parts(table)}
    key = survey.set_key(table) or survey.identity(table)
    for column in [it.name for it in table.columns] if only is None else only:
        foreign = next((it for it in survey.references(table) if it.columns == (column,)), None)
        is_local = survey.is_local(table, column)
        if column in by:
            yield from [] if is_local else [f"{_word(column)}: {{column: {_word(column)}, only: out}}"]
        elif column in secret_columns(table) and column not in key and only is None:
            yield f"# Left out, since it looks like a secret: {_word(column)}: {_word(column)}"
        elif foreign:
            # A natural key is not what the column holds, so it must not pass for the default body's field.
            name = _unused(re.sub(r"(?<=.)(_id|_ID|Id)$", "", column), taken) if is_local else column
            yield f"{_word(name)}:"
            yield from _indented(_reference(survey, foreign, is_local))
        elif not is_local:
            yield f"{_word(column)}: {_word(column)}"


def _reference(survey: Survey, foreign: Reference, is_local: bool) -> Iterator[str]:
    target = survey.tables[foreign.target]
    match = survey.identity(target) if is_local and foreign.to == (survey.own_id(target),) else foreign.to
    yield f"column: {_word(foreign.columns[0])}"
    yield f"table: {_word(survey.names[target.oid])}"
    if foreign.to != target.primary_key:
        yield f"to: {_list(foreign.to)}"
    yield f"match: {_list(match)}"
    yield "missing: wait  # or reject, or create"
    if is_local:
        yield "fields:"
        yield from _indented(_fields(survey, target, match))


def _parts(survey: Survey, table: Relation) -> Iterator[str]:
    for part, owner in survey.parts(table):
        match, columns = survey.identity(part), None
        # Nothing points at a part, so its own id is needed only where the whole document is copied with its ids.
        if match == (survey.own_id(part),) and any(survey.is_local(part, name) for name in owner.columns):
            match, columns = (), [column.name for column in part.columns if column.name not in match]
        fields = list(_fields(survey, part, columns, owner.columns))
        yield f"{_word(part.name)}:"
        yield from _indented([f"rows: {_word(survey.names[part.oid])}", f"by: {_list(owner.columns)}"])
        if match := tuple(name for name in match if name not in owner.columns):
            yield f"  match: {_list(match)}"
        yield "  fields:"
        yield from _indented(_indented(fields or ["present: {constant: true}"]))


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_key"
    taken.add(name)
    return name


def _word(text: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w.]*", text) and text.lower() not in ("null", "true", "false")
    return text if plain else json.dumps(text, ensure_ascii=False)


def _list(names: tuple[str, ...]) -> str:
    return f"[{', '.join(map(_word, names))}]"


def _title(name: str) -> str:
    title = "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", name))
    return title if title[:1].isalpha() else f"_{title}"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
