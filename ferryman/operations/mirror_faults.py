"""What `check` and `status` say of mirrors."""

from collections.abc import Iterator

from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings
from ferryman.config.sources import names
from ferryman.errors import Blocked, FerrymanError
from ferryman.findings import Finding
from ferryman.rules.mirror.declaration import Mirror, mirrors_of
from ferryman.rules.mirror.states import TopicReader
from ferryman.rules.writing.tables import Target
from ferryman.store.capture import catalog, grants
from ferryman.store.connection.link import db
from ferryman.store.messages import blocked


def waiting_for_an_operator() -> Iterator[Finding]:
    """Yield what blocked messages lack that no other message will bring, such as a column."""
    for it in blocked.missing_pieces():
        count = "1 message waits" if it.messages == 1 else f"{it.messages:,} messages wait"
        yield Finding(
            f'consumer "{it.consumer}"', f"{count}, because {it.cause}", f"{it.fix}; they then go on by themselves"
        )


def findings(settings: Settings) -> Iterator[Finding]:
    """Yield the faults of each mirror's table, options and grants. It needs a migrated database."""
    tables: list[tuple[Consumer, Target]] = []
    topics: dict[int, str] = {}
    for consumer in settings.consumers:
        try:
            mirrors = mirrors_of(consumer)
        except FerrymanError:
            continue  # another check reports a handler that cannot be imported
        for topic, mirror in mirrors:
            if mirror.replica and (grant := grants.for_replica(db)):
                yield Finding(
                    str(consumer), "Mirror(replica=True) may not turn triggers off", f"as a superuser, run `{grant}`"
                )
            if mirror.table_for(topic) in ("*", "#"):
                continue
            try:
                reader = TopicReader(mirror, topic, db)
                targets = [reader.target, *(part.columns.target for part in reader.parts().values())]
            except Blocked as fault:
                yield Finding(str(consumer), fault.cause, fault.fix)
                continue
            yield from (Finding(str(consumer), *fault) for fault in _faults(mirror, reader, targets))
            tables += [(consumer, target) for target in targets if not mirror.replica]
            if mirror.table is None and (first := topics.setdefault(reader.target.root, topic)) != topic:
                cause = f'the topics "{first}" and "{topic}" both go to the table "{reader.target.name}"'
                yield Finding(str(consumer), cause, "name each one's table with Mirror(table=)", "warning")
    yield from _split_circles(tables)


def _faults(mirror: Mirror, reader: TopicReader, targets: list[Target]) -> Iterator[tuple[str, str]]:
    if not reader.key and not reader.sets:
        yield f'table "{reader.target.name}" has no primary key', "add one, or give the Mirror key= or by="
    parts = reader.parts()
    for field in mirror.parts.keys() - parts.keys() - set(names(mirror.exclude)):
        yield f'there is no table for the part "{field}"', "create it, or name it in rename="
    for field, name in mirror.rename.items():
        part, _, inner = field.rpartition(".")
        columns, own = (parts[part].columns, inner) if part in parts else (reader.columns, field)
        if mirror.table and (part in parts or not part) and not columns.column(own) and not catalog.exists(name):
            yield f'rename= names "{name}", which is no column of "{columns.target.name}" and no table', "correct it"
    for target in targets:
        sequences = [it.sequence for it in target.counters]
        for grant in grants.for_writing(target.sql, sequences, db):
            yield f'the mirror may not write "{target.name}" and move its sequences', f"run `{grant}`"


def _split_circles(tables: list[tuple[Consumer, Target]]) -> Iterator[Finding]:
    """Messages are applied together only within a consumer."""
    refers = {(it.child.root, it.parent.root) for _, target in tables for it in target.references}
    shared = {(consumer.name, target.root) for consumer, target in tables}
    for consumer, target in tables:
        for other, theirs in tables:
            mutual = {(target.root, theirs.root), (theirs.root, target.root)} <= refers
            if mutual and consumer.name < other.name and (consumer.name, theirs.root) not in shared:
                cause = f'"{target.name}" and "{theirs.name}" refer to each other, but {other} mirrors the second'
                yield Finding(str(consumer), cause, "give both topics to one consumer", "warning")
