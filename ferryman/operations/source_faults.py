"""Finding all the faults in a producer's tables and columns. `migrate` stops at the first."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from string import Formatter

from ferryman.config.declaration import find
from ferryman.config.endpoints import Producer
from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding
from ferryman.operations.envelope_faults import left_out_columns
from ferryman.operations.health import finding_of
from ferryman.operations.migrate import tree_of
from ferryman.pipeline import conversion
from ferryman.store.capture.catalog import quoted, relation
from ferryman.store.capture.documents import Shape, Tree


def findings(producer: Producer) -> Iterator[Finding]:
    """Yield the missing tables, columns and indexes of a producer, and the faults of its key and its topic."""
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
        yield from _missing_indexes(here, tree)
        yield from left_out_columns(producer, tree)


def _missing_indexes(here: str, tree: Tree) -> Iterator[Finding]:
    """Yield a warning for each index that is missing for reading parts, or for finding a look-up's documents."""
    wanted = [(path[-1].table, path[-1].by, "each message") for path in tree.watched()]
    for path in tree.lookups():
        reader = f'each change to "{path[-1].table.name}"'
        wanted += [(parent.table, child.to, reader) for parent, child in pairwise(path)]
    reported = set()
    for table, columns, reader in wanted:
        names = [column.name for column in columns]
        fix = f"run create index on {table.sql} ({', '.join(map(quoted, names))})"
        if fix not in reported and not any(index and index[0] in names for index in table.indexed):
            reported.add(fix)
            cause = f'"{table.name}" has no index on ({", ".join(names)}), so {reader} reads all of it'
            yield Finding(here, cause, fix, "warning")


def _missing(shape: Shape) -> Iterator[FerrymanError]:
    """Yield an error for each table or column of the shape that does not exist."""
    try:
        table = relation(shape.table)
    except FerrymanError as error:
        yield error
    else:
        pointing = [name for branch in shape.branches for name in branch.to]
        for name in dict.fromkeys((*shape.by, *(shape.columns or ()), *shape.order_by, *pointing)):
            try:
                table.column(name.removeprefix("-") if name in shape.order_by else name)
            except FerrymanError as error:
                yield error
    for branch in shape.branches:
        yield from _missing(branch)


def _template(producer: Producer, tree: Tree) -> Iterator[Finding]:
    """Yield a finding for each field in the topic's template that the row does not have."""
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
