"""`ferryman verify`."""

import sys
import time

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ferryman.cli.output import counted, deployment, json_option, plain, print_json, say
from ferryman.errors import FerrymanError
from ferryman.operations.foreground import run_here
from ferryman.operations.jobs import JobState
from ferryman.operations.verification.consumer_report import ConsumerReport
from ferryman.operations.verification.report import VerifyReport
from ferryman.operations.verify import report_of, start_verify, start_verify_consumer

DIFFERENT, UNKNOWN = 1, 3
OUTAGE_SECONDS = 30.0


@click.command()
@click.argument("producer", required=False)
@click.option("--consumer", help="Compare this consumer's tables with its topics. It needs a mirror or rules.")
@click.option("--repair", is_flag=True, help="Have the workers send, or apply, the keys that differ.")
@click.option("--delete-extra", is_flag=True, help="Let a consumer's repair delete every row that has no message.")
@json_option
def verify(producer: str | None, consumer: str | None, repair: bool, delete_extra: bool, as_json: bool) -> None:
    """Compare a producer's topic with its rows, or a consumer's tables with its topics.

    Run it again to go on after an interruption. Exits with 1 on a difference, else with 3 if some keys could not be
    compared.
    """
    if bool(producer) == bool(consumer):
        raise click.UsageError("name either a PRODUCER or, with --consumer, a consumer")
    if delete_extra and not (consumer and repair):
        raise click.UsageError("--delete-extra goes with --consumer and --repair")
    settings = deployment()
    if consumer:
        started = start_verify_consumer(settings, consumer, repair, delete_extra=delete_extra)
    else:
        started = start_verify(settings, producer or "", repair)
    if not started.new:
        say(f"going on with job {started.id}", err=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        job = run_here(settings, started.id, _Watcher(bar))
    if job.status != "done":
        cause = (job.error or "by an operator").partition("\n")[0]
        raise FerrymanError(f"job {job.id} is {job.status}: {plain(cause)}")
    report = report_of(job.result)
    if as_json:
        print_json(report, job=job.id)
    else:
        _print(report)
    sys.exit(DIFFERENT if report.differences else UNKNOWN if report.is_undecided else 0)


class _Watcher:
    """Shows the progress: as a bar on a terminal, else as a line every few seconds."""

    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("starting", total=None)
        self._step: str | None = None
        self._said_at = self._well_at = time.monotonic()

    def __call__(self, job: JobState) -> None:
        now = time.monotonic()
        if job.error is None or job.status == "failed":
            self._well_at = now
        elif now - self._well_at > OUTAGE_SECONDS:
            raise FerrymanError(f"{plain(job.error)}; job {job.id} goes on in a worker, or when this is run again")
        if job.step is None:
            return
        if job.step != self._step:
            self._bar.reset(self._task)
        self._bar.update(self._task, description=job.step, completed=job.done or 0, total=job.total)
        if not self._bar.console.is_terminal and (job.step != self._step or now - self._said_at > 5):
            say(f"{job.step}: {job.done or 0:,} of {job.total or 0:,}", err=True)
            self._said_at = now
        self._step = job.step


def _print(report: VerifyReport | ConsumerReport) -> None:
    for verdict in (*report.verdicts, "unknown", "pending"):
        keys = report.samples.get(verdict, [])
        for key in keys:
            say(f"{verdict:<8}  {plain(key)}")
        if more := getattr(report, verdict) - len(keys):
            say(f"{verdict:<8}  and {more:,} more")
    found = ", ".join(f"{getattr(report, verdict):,} {verdict}" for verdict in report.verdicts)
    say(f"{report.name}: {counted(report.keys, 'key')} against {counted(report.messages, 'message')}: {found}")
    if report.is_undecided or report.pending:
        say(report.outcome)
    for caveat in report.caveats:
        say(f"note: {plain(caveat)}")
    if isinstance(report, ConsumerReport):
        if report.queued:
            say(f"queued {counted(report.queued, 'key')}; the workers apply them between live messages")
        elif report.differences and not report.repair:
            say("--repair applies the topic's state again")
        return
    if report.registered:
        say(f"registered {counted(report.registered, 'key')}; the workers send them between live changes")
    elif report.differences and not report.repair:
        say("--repair registers them")
    if report.capture_errors_cleared:
        say(f"cleared {counted(report.capture_errors_cleared, 'capture error')}")
