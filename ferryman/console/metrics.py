"""The Prometheus metrics. They are read from the database, so every console gives the same figures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from ferryman.console.watch import StatusCache
from ferryman.errors import FerrymanError
from ferryman.operations import jobs
from ferryman.operations.controls import STAGES_OF
from ferryman.operations.status_types import Status
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.reports import overview, traffic
from ferryman.store.reports.message_filter import FINISHED, UNFINISHED

_ENDPOINT = ("kind", "name")


class Metrics(Collector):
    """The collector of all metrics. If the database cannot be read it gives only `ferryman_up`, as 0."""

    def __init__(self, watch: StatusCache) -> None:
        self._watch = watch

    def collect(self) -> list[Metric]:
        try:
            with database.borrowed():
                status = self._watch.status(probe=True)
                found = [*_waiting(status), *_finished(status), *_working(status)]
        except (FerrymanError, *DATABASE_ERRORS):
            found = []
        return [_gauge("up", "Whether the registers could be read.", (), [(bool(found),)]), *found]


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: Iterable[Sequence[object]]) -> Metric:
    """Return a gauge from rows that hold the labels' values and then the figure. A figure of None is left out."""
    gauge = GaugeMetricFamily(f"ferryman_{name}", meaning, labels=labels)
    for *values, figure in rows:
        if isinstance(figure, int | float):
            gauge.add_metric(list(map(str, values)), figure)
    return gauge


def _waiting(status: Status) -> Iterator[Metric]:
    its = status.endpoints
    counts = [(it.kind, it.name, name, it.counts[name]) for it in its for name in UNFINISHED[it.direction]]
    yield _gauge("messages", "Unfinished messages.", (*_ENDPOINT, "status"), counts)
    held = [(it.kind, it.name, it.held) for it in its]
    yield _gauge("messages_held", "Messages behind a failed or waiting one of their key.", _ENDPOINT, held)
    ages = [(it.kind, it.name, it.oldest_seconds or 0) for it in its]
    yield _gauge("oldest_message_age_seconds", "How long the oldest message has waited.", _ENDPOINT, ages)
    lags = [(it.kind, it.name, it.lag) for it in its]
    yield _gauge("broker_lag_messages", "Messages on the broker that are not loaded yet.", _ENDPOINT, lags)
    pauses = [(it.kind, it.name, stage, stage in it.paused) for it in its for stage in STAGES_OF[it.kind]]
    yield _gauge("paused", "Whether a stage is paused.", (*_ENDPOINT, "stage"), pauses)
    lost = Counter[int]()
    for error in overview.capture_errors():
        lost[error.endpoint] += error.transactions
    errors = [(it.kind, it.name, lost[it.id]) for it in overview.endpoints() if it.kind == "producer"]
    yield _gauge("capture_errors", "Transactions that lost a capture, since the last repair.", _ENDPOINT, errors)


def _finished(status: Status) -> Iterator[Metric]:
    totals = {(it.kind, it.name, it.status): (it.messages, it.delay) for it in traffic.totals()}
    finished = CounterMetricFamily("ferryman_messages_finished", "Finished messages.", labels=(*_ENDPOINT, "status"))
    delay = SummaryMetricFamily("ferryman_delay_seconds", "From registration or loading to success.", labels=_ENDPOINT)
    for it in status.endpoints:
        for name in FINISHED[it.direction]:
            count, seconds = totals.get((it.kind, it.name, name), (0, 0.0))
            finished.add_metric([it.kind, it.name, name], count)
            if name in ("sent", "processed"):
                delay.add_metric([it.kind, it.name], count, seconds)
    yield from (finished, delay)
    silences = traffic.silences()
    quiet = [(it.kind, it.name, silences[it.kind, it.name]) for it in status.endpoints]
    yield _gauge("silence_seconds", "The time since a message last finished, to the minute.", _ENDPOINT, quiet)


def _working(status: Status) -> Iterator[Metric]:
    yield _gauge("workers", "Workers that hold a lease.", ["stage"], [(it.name, it.workers) for it in status.stages])
    yield _gauge("workers_max", "The most workers.", ["stage"], [(it.name, it.maximum) for it in status.stages])
    last = max((it.dispatched_at.timestamp() for it in status.stages if it.dispatched_at), default=0)
    yield _gauge("last_dispatch_timestamp_seconds", "When a worker last took a tick of the clock.", (), [(last,)])
    counts = [(it.kind, it.name, it.status, it.jobs) for it in jobs.job_counts()]
    yield _gauge("jobs", "Unfinished jobs and flow runs.", ("kind", "name", "status"), counts)
    severities = Counter(finding.severity for finding in status.findings)
    yield _gauge("findings", "What is wrong.", ["severity"], [(it, severities[it]) for it in ("error", "warning")])
