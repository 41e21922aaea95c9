"""What a migration would break or strand, and what a deploy or an ALTER TABLE has left to do."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ferryman.config.settings import Settings
from ferryman.findings import Finding
from ferryman.operations.status_types import Status
from ferryman.store.capture import source_changes
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.link import db
from ferryman.store.messages import endpoints
from ferryman.store.messages.endpoints import Declared
from ferryman.store.reports import overview
from ferryman.store.upkeep import deployment


def other_deployment(settings: Settings) -> Iterator[Finding]:
    """Yield a finding if the database belongs to a deployment of another name. `migrate` refuses it."""
    recorded = deployment.name()
    owners = {recorded} if recorded else _names_in_default_topics(settings)
    if owners and not owners & {settings.name, *settings.former_names}:
        owner = min(owners)
        cause = f'this database belongs to the deployment "{owner}", not "{settings.name}"'
        fix = f'give each deployment its own database or, to rename it, write Settings(formerly="{owner}")'
        yield Finding("settings", cause, fix)


def _names_in_default_topics(settings: Settings) -> set[str]:
    """Return the deployment names that stored topics suggest. Registers before version 7 have no other record of it."""
    chosen = {producer.topic for producer in settings.producers if isinstance(producer.topic, str)}
    return {
        topic.removesuffix(f".{name}")
        for name, topic in deployment.producer_topics()
        if topic.endswith(f".{name}") and topic not in chosen
    }


def refusals(declared: Sequence[Declared]) -> Iterator[Finding]:
    """Yield the changes that `migrate` refuses, because they would strand messages or put them out of order."""
    stored = endpoints.stored() | endpoints.stored(retired=True)
    by_name = {str(it): it for it in stored}
    predecessors = {str(new): old for old, new in endpoints.renames(declared)}
    for new in declared:
        old = predecessors.get(str(new)) or by_name.get(str(new))
        # A writer's open transaction would go on hashing keys to the old number of lanes.
        if old and new.kind == "producer" and old.lanes != new.lanes:
            cause = f"its lanes cannot change from {old.lanes} to {new.lanes}, as that would break each key's order"
            fix = f"write lanes={old.lanes}, or let it drain and replace it by a producer of another name"
            yield Finding(str(new), cause, fix)
        for option, value in new.default_names.items():
            if old and (before := old.default_names.get(option, value)) != value:
                cause = f'its default {option} would change from "{before}" to "{value}"'
                fix = f'write {option}="{before}" to keep it, or {option}="{value}" to change it on purpose'
                yield Finding(str(new), cause, fix)
        for name in new.former_names:
            other = by_name.get(f'{new.kind} "{name}"')
            if other and other != old and (count := _unfinished()[stored[other]]):
                cause = f'it exists beside its former name "{name}", which has {count:,} unfinished message(s)'
                fix = f'drop formerly= and declare "{name}" again until they are finished, or discard them'
                yield Finding(str(new), cause, fix)


def stranded(declared: Sequence[Declared]) -> Iterator[Finding]:
    """Yield a finding for each endpoint that the next migration would retire, with what it would leave behind."""
    stored, unfinished = endpoints.stored(), _unfinished()
    renames = list(endpoints.renames(declared))
    kept = {*map(str, declared), *(str(old) for old, _ in renames)}
    known = {*map(str, stored), *(str(new) for _, new in renames)}
    for old, number in stored.items():
        count = unfinished[number]
        # The producer of replies comes and goes with its broker's consumers.
        if str(old) in kept or (old.name == f"{old.broker}.replies" and not count):
            continue
        losses = [f"strand its {count:,} unfinished message(s)"] if count else []
        losses.append("leave unread what the broker holds for it" if old.kind == "consumer" else "refuse its enqueues")
        added = [it for it in declared if it.kind == old.kind and str(it) not in known]
        heir = str(added[0]) if len(added) == 1 else "the new one"
        yield Finding(
            str(old),
            f"is no longer in the settings, so `ferryman migrate` would {' and '.join(losses)}",
            f'if it was renamed, give {heir} formerly="{old.name}"',
            "error" if count else "warning",
        )


def _unfinished() -> Counter[int]:
    """Count the unfinished messages of each endpoint, by its id."""
    counts: Counter[int] = Counter()
    with db.atomic():
        for backlog in overview.backlogs():
            counts[backlog.endpoint] += backlog.messages
    return counts


def workers_with_other_settings(status: Status) -> Iterator[Finding]:
    """Yield a finding for each endpoint whose work waits because no running worker has its migrated settings."""
    waiting = {(it.kind, it.name) for it in status.endpoints if it.pending or it.oldest_seconds}
    reading = {it.pool for it in status.workers if it.stage == "load"}
    for kind, name, process in deployment.mismatches():
        if (kind, name) in waiting or (kind == "consumer" and name not in reading):
            cause = f"waits, because the worker {process} has settings other than those migrated"
            fix = "restart the workers on the migrated release or, if theirs is the newer, run `ferryman migrate`"
            yield Finding(f'{kind} "{name}"', cause, fix)


def backfill_due(producer: str, endpoint: int, tree: Tree) -> Iterator[Finding]:
    """Yield a finding if the producer's rows have changed with no trigger to register them."""
    if reasons := source_changes.due(endpoint, tree):
        yield backfill_finding(producer, reasons)


def backfill_finding(producer: str, reasons: Sequence[source_changes.Due]) -> Finding:
    """Return the warning that a producer needs a backfill, or a repair if keys may have been removed."""
    fix = f"run `ferryman backfill {producer}`"
    if any(reason.removes for reason in reasons):
        fix = f"run `ferryman verify {producer} --repair`, or `ferryman backfill {producer}` if no key has gone"
    cause = "a backfill is due, as " + ", and ".join(reason.cause for reason in reasons)
    return Finding(f'producer "{producer}"', cause, fix, "warning")
