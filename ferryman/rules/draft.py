"""A first rules file for a table, from its columns, unique indexes and foreign keys."""

import json
import re
from collections.abc import Iterator

from ferryman.formats.column_types import column_types
from ferryman.store.capture import references
from ferryman.store.capture.catalog import ForeignKey, Relation, relation
from ferryman.store.connection.link import Link

_DEPTH = 4
_SECRET = re.compile(r"password|passwd|secret|token|api_?key|private_?key", re.IGNORECASE)


def draft(name: str, link: Link) -> str:
    table = relation(name, link)
    match = _natural_key(table, link)
    lines = [f"table: {_word(name)}", _match(table, match, link), f"element: {_word(_title(table.name))}", "fields:"]
    return "\n".join([*lines, *_indented(_fields(table, match, (), (table.oid,), link))]) + "\n"


def secret_columns(table: Relation) -> list[str]:
    """Those that a draft leaves out."""
    return [column.name for column in table.columns if _SECRET.search(column.name)]


def _word(text: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w.]*", text) and text.lower() not in ("null", "true", "false")
    return text if plain else json.dumps(text, ensure_ascii=False)


def _list(names: tuple[str, ...]) -> str:
    return f"[{', '.join(map(_word, names))}]"


def _title(name: str) -> str:
    title = "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", name))
    return title if title[:1].isalpha() else f"_{title}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _surrogate(table: Relation, link: Link) -> tuple[str, ...]:
    """The primary key, if it is a number that means nothing elsewhere."""
    key = table.primary_key
    borrowed = any(foreign.columns == key for foreign in table.foreign_keys)
    return key if len(key) == 1 and not borrowed and column_types(table, link)[key[0]].kind == "integer" else ()


def _natural_key(table: Relation, link: Link) -> tuple[str, ...]:
    surrogate = _surrogate(table, link)
    keys = [key for key in table.unique if not set(key) & set(surrogate)]
    keys.sort(key=lambda key: (any(table.column(name).nullable for name in key), key == table.primary_key, len(key)))
    return keys[0] if keys else table.primary_key or (table.columns[0].name,)


def _match(table: Relation, match: tuple[str, ...], link: Link) -> str:
    doubtful = match not in table.unique or match == _surrogate(table, link)
    return f"match: {_list(match)}" + ("  # no natural key is unique here: choose one and index it" if doubtful else "")


def _fields(
    table: Relation, match: tuple[str, ...], skip: tuple[str, ...], path: tuple[int, ...], link: Link, key: bool = False
) -> Iterator[str]:
    """With `key`, only those that carry `match`."""
    done = {*skip, *(set(_surrogate(table, link)) - set(match))}
    taken: set[str] = set()

    def named(name: str) -> str:
        title = _title(name)
        while title in taken:
            title += "_"
        taken.add(title)
        return _word(title)

    for column in table.columns:
        if column.name in done or (key and column.name not in match):
            continue
        foreign = next((each for each in table.foreign_keys if column.name in each.columns), None)
        if column.name in secret_columns(table) and column.name not in match:
            yield f"# Left out, since it looks like a secret: {_title(column.name)}: {_word(column.name)}"
        elif foreign and len(path) <= _DEPTH:
            done.update(foreign.columns)
            yield f"{named(column.name.removesuffix('_id') if len(foreign.columns) == 1 else foreign.table)}:"
            yield from _indented(_reference(foreign, path, link))
        else:
            yield f"{named(column.name)}: {_word(column.name)}"
    for name, cascades, columns in [] if key else references.pointing_at(table.oid, link):
        part, by = relation(name, link), tuple(columns)
        owned = (cascades or part.name.startswith(f"{table.name}_")) and part.oid not in path and len(path) <= _DEPTH
        fields = list(_fields(part, (), by, (*path, part.oid), link)) if owned else []
        if any(not line.startswith("#") for line in fields):
            single = part.name.removeprefix(f"{table.name}_")
            yield f"{named(single if single.endswith('s') else single + 's')}:"
            yield from (f"  rows: {_word(name)}", f"  by: {_list(by)}", "  fields:")
            yield from (f"    {line}" for line in fields)
        elif len(path) == 1:
            yield f"# To send it as a part: {_title(part.name)}: {{rows: {_word(name)}, by: {_list(by)}, fields: ...}}"


def _reference(foreign: ForeignKey, path: tuple[int, ...], link: Link) -> Iterator[str]:
    target = relation(foreign.table, link)
    match = _natural_key(target, link)
    yield f"column: {_word(foreign.columns[0]) if len(foreign.columns) == 1 else _list(foreign.columns)}"
    yield f"table: {_word(foreign.table)}"
    yield _match(target, match, link)
    yield "missing: reject  # or wait, or create"
    yield "fields:"
    yield from _indented(_fields(target, match, (), (*path, target.oid), link, key=True))
