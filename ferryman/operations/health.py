"""The findings of `ferryman status`, `/healthz` and the console's banner."""

import shlex
from collections.abc import Iterator
from datetime import datetime

import redis

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, describe
from ferryman.findings import Finding
from ferryman.masking import masked
from ferryman.operations import deploy_faults, migrate, mirror_faults, redis_tls, server_checks
from ferryman.operations.gaps import gap_findings
from ferryman.operations.jobs import job_findings
from ferryman.operations.status_types import Status, span
from ferryman.store.capture import trigger_steps
from ferryman.store.messages import endpoints
from ferryman.store.reports import overview

SILENT_INTERVALS, SILENT_SECONDS = 5, 10
LONG_TRANSACTION_SECONDS = 300.0
_MIGRATE = "run `ferryman migrate`"
DEFERRED_SECONDS = 30
"""A message that its broker has put off becomes a finding at this age."""


def findings(settings: Settings, status: Status) -> Iterator[Finding]:
    """Yield what is wrong with a running deployment, from the counts in `status` and from the database."""
    yield from _processes(settings, status)
    yield from redis_tls.findings(settings)
    yield from _waits(status)
    yield from mirror_faults.waiting_for_an_operator()
    yield from deploy_faults.workers_with_other_settings(status)
    yield from _endpoints(settings, status)
    yield from _pauses(status)
    yield from server_checks.postgres_faults()
    yield from server_checks.dead_workers()
    yield from job_findings()
    yield from capture_errors()
    yield from gap_findings()
    yield from drift(settings)
    for it in overview.open_transactions(LONG_TRANSACTION_SECONDS):
        who = ", ".join(filter(None, (it.user, it.application)))
        cause = f"pid {it.pid} ({who}) has had a transaction open for {span(it.seconds)}, which holds up vacuum"
        yield Finding("PostgreSQL", cause, f"end it, or run select pg_terminate_backend({it.pid})", "warning")


def finding_of(location: str, error: FerrymanError) -> Finding:
    """Turn an error into a finding. The error's text gives the cause and then, after a semicolon, the fix."""
    return Finding.of(location, describe(error))


def last_tick(settings: Settings) -> datetime | None:
    """Return when the clock last ticked, or None if it never has. Raises if Redis cannot be reached."""
    try:
        with redis.Redis.from_url(settings.redis_address, socket_timeout=2, socket_connect_timeout=2) as client:
            tick = client.get(f"ferryman:{settings.name}:clock")
    except (redis.RedisError, ValueError) as error:
        raise FerrymanError(
            f"cannot be reached: {describe(error).removesuffix('.')}; see that it runs, and that REDIS_URL is right"
        ) from error
    return datetime.fromisoformat(tick.decode()) if isinstance(tick, bytes) else None


def _processes(settings: Settings, status: Status) -> Iterator[Finding]:
    """Yield a finding if Redis, the clock or the workers have stopped.

    A recent dispatch proves that all three run. Only without one is Redis asked, to tell which has stopped.
    """

    def silence(since: datetime | None) -> str | None:
        if since is None:
            return "yet"
        seconds = (status.at - since).total_seconds()
        return f"for {span(seconds)}" if seconds > SILENT_SECONDS + SILENT_INTERVALS * settings.interval else None

    undispatched = silence(max((it.dispatched_at for it in status.stages if it.dispatched_at), default=None))
    if not undispatched:
        return
    no_worker = Finding("workers", f"no worker has taken a tick {undispatched}", "start `dramatiq actors`")
    try:
        if unfit := list(server_checks.redis_faults(settings)):
            yield from unfit
            return
        unticked = silence(last_tick(settings))
    except FerrymanError as error:
        yield finding_of("Redis", error)
        return
    if unticked:
        fix = "start `python scheduler.py`" + ("" if status.workers else ", and `dramatiq actors` if no worker runs")
        yield Finding("clock", f"the clock has not ticked {unticked}", fix)
    else:
        yield no_worker


def _waits(status: Status) -> Iterator[Finding]:
    """Yield a finding for each endpoint whose work waits for a broker, or cannot be done for another reason."""
    stored = {it.id: it for it in overview.endpoints()}
    pending = {(it.kind, it.name) for it in status.endpoints if it.pending or it.oldest_seconds}
    for number, stage, error, broker_outage in overview.lane_errors():
        if (it := stored.get(number)) and (it.kind, it.name) in pending:
            waits = f'waits for broker "{it.broker}"' if broker_outage else f"cannot {stage}"
            cause = error.partition("\n")[0]
            yield Finding(f'{it.kind} "{it.name}"', f"{waits}: {cause}", "it goes on by itself once that is mended")
    for number, count, error in overview.deferred_sends(DEFERRED_SECONDS):
        if it := stored.get(number):
            cause = f'{_messages(count, "is", "are")} not getting through to broker "{it.broker}": {error}'
            fix = f"retries go on by themselves; see `ferryman messages outgoing --producer {it.name} --status ready`"
            yield Finding(f'{it.kind} "{it.name}"', cause, fix)
    for pool, error in {it.pool: it.error for it in status.workers if it.stage == "load" and it.error}.items():
        yield Finding(f'consumer "{pool}"', error.partition("\n")[0], "it goes on by itself once that is mended")


def _endpoints(settings: Settings, status: Status) -> Iterator[Finding]:
    """Yield findings for failed messages, and for messages whose endpoint is no longer in the settings."""
    for it in status.endpoints:
        option = f"{it.direction} --{it.kind} {it.name}"
        if it.failed:
            held = f", with {it.held:,} more held behind" if it.held else ""
            fix = f"see `ferryman messages {option} --group-by error`, then requeue or discard them"
            yield Finding(str(it), f"{_messages(it.failed, 'has', 'have')} failed{held}", fix)
        left = it.pending + it.counts.get("delayed", 0)
        if left and (it.retired or it.name not in settings.endpoints[it.kind]):
            statuses = ["new", "ready"] if it.kind == "producer" else ["new"]
            statuses += [status for status in ("waiting", "delayed") if it.counts.get(status)]
            fix = f"put it back and migrate, or run `ferryman discard {option} --status {','.join(statuses)}`"
            yield Finding(str(it), f"is not in the settings, and {_messages(left, 'waits', 'wait')}", fix)


def _messages(count: int, one: str, several: str) -> str:
    return f"1 message {one}" if count == 1 else f"{count:,} messages {several}"


def _pauses(status: Status) -> Iterator[Finding]:
    """Yield a finding for each paused target. It is an error if `pause_after` made the pause, and else a warning."""
    for target in dict.fromkeys(it.target for it in status.pauses):
        its = [it for it in status.pauses if it.target == target]
        kind, _, name = target.partition(":")
        first, stages = its[0], [it.stage for it in its]
        cause = f"{', '.join(stages)} paused for {span((status.at - first.paused_at).total_seconds())}"
        cause += f" by {first.paused_by}" + (f" ({first.reason})" if first.reason else "")
        cause += ", so changes are not being recorded" if "register" in stages else ""
        fix = f"run `ferryman resume --{kind} {shlex.quote(name)}`" if target != "*" else "run `ferryman resume`"
        unasked = any(it.paused_by == "pause_after" for it in its)
        yield Finding(first.subject, cause, fix, "error" if unasked else "warning")


def capture_errors() -> Iterator[Finding]:
    """Yield a finding for each table whose trigger let a write through without registering it."""
    names = {it.id: it.name for it in overview.endpoints() if not it.retired}
    for it in overview.capture_errors():
        if name := names.get(it.endpoint):
            cause = (
                f'changes to "{it.table}" were not captured in {it.transactions:,} transaction(s): {masked(it.error)}'
            )
            fix = f"mend that, then run `ferryman verify {name} --repair`, or `ferryman backfill {name}`"
            yield Finding(f'producer "{name}"', cause, f"{fix} if no row was deleted")


def drift(settings: Settings, sources: bool = True) -> Iterator[Finding]:
    """Yield a finding wherever the database's endpoints, tables and triggers differ from the settings.

    With `sources=False` it says nothing of a producer whose tables cannot be read, as the caller reports that.
    """
    if foreign := list(deploy_faults.other_deployment(settings)):
        yield from foreign
        return
    stored, declared = endpoints.stored(), migrate.declared(settings)
    yield from deploy_faults.refusals(declared)
    migrated = {it: it.fingerprint for it in stored}
    names = {(it.kind, it.name): number for it, number in stored.items()}
    for it in declared:
        if not endpoints.fingerprints_agree(migrated.get(it), it.fingerprint):
            cause = "has changed since the last migration" if (it.kind, it.name) in names else "is not migrated yet"
            yield Finding(f'{it.kind} "{it.name}"', cause, _MIGRATE)
    captures, broken = [], set()
    for producer in settings.producers:
        try:
            if (tree := migrate.tree_of(producer)) and ("producer", producer.name) in names:
                captures.append(migrate.capture_of(settings, producer, tree))
        except FerrymanError as error:
            broken.add(names.get(("producer", producer.name)))
            if sources:
                yield finding_of(str(producer), error)
    places = {number: f'{kind} "{name}"' for (kind, name), number in names.items()}
    for each in captures:
        yield from deploy_faults.backfill_due(each.producer, each.endpoint, each.tree)
    for step in trigger_steps.steps(captures):
        if step.endpoint not in broken:
            yield Finding(places.get(step.endpoint, "registers"), step.fault, _MIGRATE)
