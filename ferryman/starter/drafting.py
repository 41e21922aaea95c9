"""Drafting producers from the tables and their foreign keys."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from ferryman.errors import FerrymanError
from ferryman.rules.survey import Survey, required_keys, secret_columns
from ferryman.store.capture.catalog import Relation


def draft_producers(deployment: str) -> str:
    """Return the text of the settings' list of producers."""
    survey = Survey()
    if not (tables := survey.published()):
        raise FerrymanError("the database has no tables to draft from; check DATABASE_URL, or migrate the application")
    lines = [
        f"# {_text(it)} is left out: a dot in a name is read as the end of a schema's." for it in survey.unnameable
    ]
    used: Counter[str] = Counter()
    for table in tables:
        producer = re.sub(r"[^a-z0-9]+", "_", survey.names[table.oid].lower()).strip("_") or "table"
        used[producer] += 1
        producer += f"-{used[producer]}" if used[producer] > 1 else ""
        lines += _producer(producer, f"{deployment}.{producer}", survey, table)
    return "\n".join(f"        {line}" for line in lines)


def _producer(producer: str, topic: str, survey: Survey, table: Relation) -> Iterator[str]:
    name, key, by = survey.names[table.oid], next(iter(required_keys(table)), ()), survey.set_key(table)
    parts = {survey.names[part.oid]: owner.columns for part, owner in survey.parts(table)}
    if not key and not by:
        yield f"# {_text(name)} is left out: it has no key. Add one, or use a RecordSet."
        return
    secrets = secret_columns(table)
    if set(secrets) & set(by or key):
        yield f"# {_text(name)} is left out: its key looks like a secret."
        return
    source = [_text(name), *([f"by={_text(by)}"] if by else [])]
    if secrets:
        yield f"# These look like secrets, and are left out: {_text(secrets)}"
        source.append(f"columns={_text([column.name for column in table.columns if column.name not in secrets])}")
    if parts:
        source.append(f"parts={_text(parts)}")
    arguments = [
        _text(producer),
        f"topic={_text(topic)}",
        f"source={'RecordSet' if by else 'Table'}({', '.join(source)})",
    ]
    if not by and key != table.primary_key:
        arguments.append(f"key={_text(key)}")
    line = f"Producer({', '.join(arguments)}),"
    yield from [line] if len(line) <= 112 else ["Producer(", *(f"    {argument}," for argument in arguments), "),"]


def _text(value: object) -> str:
    """Return a value as a Python literal, on one line."""
    return json.dumps(value, ensure_ascii=False)
