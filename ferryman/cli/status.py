"""`ferryman status`, `check` and `routes`."""

import sys
import traceback

import click

from ferryman.cli.output import counted, deployment, json_option, print_findings, print_json, say, table
from ferryman.config.loading import load_settings, read_settings
from ferryman.config.validation import faults
from ferryman.errors import FerrymanError, describe
from ferryman.findings import Finding
from ferryman.operations import check as checking
from ferryman.operations import routes as routing
from ferryman.operations import status as standing
from ferryman.operations.status_types import EndpointStatus, Status, span


@click.command()
@click.option("--lag", is_flag=True, help="Ask the brokers how many messages wait there.")
@click.option("--check", "checked", is_flag=True, help="Ask the brokers too, and exit with 1 on an error.")
@click.option("--strict", is_flag=True, help="As --check, and exit with 1 on a warning too.")
@json_option
def status(lag: bool, checked: bool, strict: bool, as_json: bool) -> None:
    """Count the messages and the workers, and say what is wrong."""
    lag = lag or checked or strict
    found = standing.status(deployment(), lag=lag)
    if as_json:
        print_json(found, healthy=found.healthy)
    else:
        _describe(found, lag)
    if (checked and not found.healthy) or (strict and found.findings):
        sys.exit(1)


def _describe(found: Status, lag: bool) -> None:
    for kind in ("producer", "consumer"):
        if rows := [_row(it, lag) for it in found.endpoints if it.kind == kind]:
            table(list(rows[0]), [list(row.values()) for row in rows])
            say()
    say("workers: " + ", ".join(f"{it.name} {it.workers}/{it.maximum}" for it in found.stages))
    for job in found.jobs:
        progress = "" if job.done is None else f", {job.done:,}" + (f" of {job.total:,}" if job.total else " done")
        say(f"job {job.id}: {job.kind} {job.name} is {job.status}{progress}{', slowed' * job.slowed}")
    say()
    print_findings(found.findings)
    if not found.findings:
        say("nothing is wrong")


def _row(it: EndpointStatus, lag: bool) -> dict[str, object]:
    notes = [
        it.paused and f"paused: {', '.join(it.paused)}",
        it.held and f"{it.held} held",
        it.capped and "more wait than were counted",
        it.retired and "retired",
    ]
    unfinished = {name: it.counts[name] for name in ("new", "ready", "waiting", "delayed") if name in it.counts}
    done = "sent" if it.kind == "producer" else "processed"
    return {
        it.kind: it.name,
        **({"lag": it.lag} if lag and it.kind == "consumer" else {}),
        **unfinished,
        "failed": it.failed,
        "oldest": "-" if it.oldest_seconds is None else span(it.oldest_seconds),
        done: it.counts[done],
        "last hour": it.last_hour.get(done, 0),
        **{name: it.counts[name] for name in ("duplicate", "cancelled", "discarded") if name in it.counts},
        "": "; ".join(str(note) for note in notes if note),
    }


@click.command()
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
@click.option("--needs", is_flag=True, help="Only list the Kafka topics and groups to create. No server is asked.")
@json_option
def check(strict: bool, needs: bool, as_json: bool) -> None:
    """Report every fault in the settings, the database and the servers, each with its fix."""
    try:
        settings = read_settings()
    except (Exception, SystemExit) as error:  # importing runs the user's module
        findings = [Finding("settings", describe(error) if isinstance(error, FerrymanError) else _located(error))]
    else:
        findings = faults(settings)
        if not findings and (needs or not as_json):
            _list_needs(routing.needs(settings), as_json)
        if needs and not findings:
            return
        findings = findings if needs else checking.check(settings)
    errors = sum(it.severity == "error" for it in findings)
    if as_json:
        for finding in findings:
            print_json(finding)
    else:
        print_findings(findings)
        warnings = counted(len(findings) - errors, "warning")
        say(f"{counted(errors, 'error')}, {warnings}" if findings else "no faults found")
    if errors or (strict and findings):
        sys.exit(1)


def _list_needs(needs: list[routing.Need], as_json: bool) -> None:
    if as_json:
        for need in needs:
            print_json(need)
    elif needs:
        rows = [[it.broker, it.kind, it.name, ", ".join(it.used_by), it.heroku] for it in needs]
        say("Ferryman creates no Kafka topics or groups. Where the cluster does not either, create these:")
        table(["broker", "kind", "name", "used by", "on Heroku" * any(it.heroku for it in needs)], rows, cut=False)
        say()


def _located(error: BaseException) -> str:
    """Describe an error in the settings module, with its file and line."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {error.msg}" if error.filename else error.msg
    frames = [it for it in traceback.extract_tb(error.__traceback__) if it.name == "<module>"]
    return f"{frames[-1].filename}:{frames[-1].lineno}: {describe(error)}" if frames else describe(error)


@click.command()
@json_option
def routes(as_json: bool) -> None:
    """List which queue or consumer group gets each producer's messages, by these settings."""
    found = routing.routes(load_settings())
    if as_json:
        for it in found:
            print_json(it)
        return
    rows = [
        [it.broker, it.producer or "(another system)", it.topic, it.queue or "(another system's)", it.consumer, it.note]
        for it in found
    ]
    table(["broker", "producer", "topic", "queue or group", "consumer", ""], rows)
