"""What is wrong with a producer's tables and columns: all of it, where `migrate` would stop at the first."""

from collections.abc import Iterator
from dataclasses import replace
from string import Formatter

from ferryman.config.declaration import find
from ferryman.config.endpoints import Producer
from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding
from ferryman.operations.health import finding_of
from ferryman.operations.migrate import tree_of
from ferryman.pipeline import conversion
from ferryman.store.capture.catalog import quoted, relation
from ferryman.store.capture.documents import Shape, Tree


def findings(producer: Producer) -> Iterator[Finding]:
    here = str(producer)
    try:
        find(producer.serializer)
    except FerrymanError:  # which is reported apart, and must not hide what is wrong with the tables
        producer = replace(producer, serializer=None)
    shape = producer.source.shape(producer.key) if producer.source else conversion.shape_of(producer)
    if missing := [finding_of(here, error) for error in _missing(shape)] if shape else []:
        yield from missing
    elif tree := tree_of(producer):
        yield from _template(producer, tree)
        for column in tree.by:
            if column.nullable:
                cause = f'the key column "{column.name}" can be null, and such a row is never sent'
                yield Finding(here, cause, "make it not null", "warning")
        for *_, part in [(tree,), *tree.parts()]:
            names = [column.name for column in part.by]
            if not any(index and index[0] in names for index in part.table.indexed):
                cause = f'"{part.table.name}" has no index on ({", ".join(names)}), so each message reads all of it'
                fix = f"run create index on {part.table.sql} ({', '.join(map(quoted, names))})"
                yield Finding(here, cause, fix, "warning")


def _missing(shape: Shape) -> Iterator[FerrymanError]:
    try:
        table = relation(shape.table)
    except FerrymanError as error:
        yield error
    else:
        for name in dict.fromkeys((*shape.by, *(shape.columns or ()), *shape.order_by)):
            try:
                table.column(name.removeprefix("-") if name in shape.order_by else name)
            except FerrymanError as error:
                yield error
    for branch in shape.branches:
        yield from _missing(branch)


def _template(producer: Producer, tree: Tree) -> Iterator[Finding]:
    if not isinstance(producer.topic, str) or not producer.routed:
        return
    known = ["key", *(it.name for it in tree.columns or tree.table.columns), *(it.shape.name for it in tree.branches)]
    try:
        fields = [field for _, field, _, _ in Formatter().parse(producer.topic) if field is not None]
    except ValueError as error:
        yield Finding(str(producer), f'the topic "{producer.topic}" is no template: {error}', 'write "name.{column}"')
        return
    for field in (field.partition("[")[0].partition(".")[0] for field in fields):
        if field not in known:
            fix = suggestion(field, known).removeprefix("; ") or "name a published column"
            yield Finding(str(producer), f'the topic needs "{field}", which the row does not have', fix)
